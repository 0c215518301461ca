"""The queues of work items, and one item."""

from __future__ import annotations

import json

from starlette.responses import Response

from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import page
from tasktree.errors import TasktreeError
from tasktree.site import Site, schedules, work_items
from tasktree.timewords import counted

_PAGE = 50
_LONGEST_PAYLOAD = 300


def _queues(request: AdminRequest) -> Response:
    depths = work_items.counts(request.site)
    item_type = request["type"] or max(depths, key=lambda name: depths[name]["set_aside"], default="")
    state = request.choice("state", tuple(work_items.STATES)) or next(
        (state for state, count in depths.get(item_type, {}).items() if count), "waiting"
    )
    items = work_items.page(
        request.site,
        item_type,
        state,
        after=request.number("after"),
        limit=_PAGE + 1,
        longest=_LONGEST_PAYLOAD,
    )
    with request.cache.reading() as site:
        obstacles = {name: _why_not_taken(site, name) for name in depths}
    return request.page(
        "work",
        depths=depths,
        obstacles=obstacles,
        item_type=item_type,
        state=state,
        items=items[:_PAGE],
        more=len(items) > _PAGE,
        longest=_LONGEST_PAYLOAD,
        refresh=10,
    )


def _item(request: AdminRequest) -> Response:
    item, state, job = work_items.one(request.site, request.number("id"))
    with request.cache.reading() as site:
        consumers, obstacle = work_items.consumers(site, item.type), _why_not_taken(site, item.type)
    return request.page(
        "work_item",
        item=item,
        state=state,
        job=job,
        consumers=consumers,
        obstacle=obstacle,
        payload=json.dumps(json.loads(item.payload), indent=2, ensure_ascii=False),
        refresh=10,
    )


def _why_not_taken(site: Site, item_type: str) -> str | None:
    rows = schedules.rows(site, wanted=work_items.consumers(site, item_type))
    if not rows:
        return f"No schedule takes work items of type {item_type}."
    if all(row.status in ("disabled", "invalid", "expired") for row in rows):
        which = ", ".join(f"{row.schedule.title} is {row.status}" for row in rows[:5])
        return f"Nothing takes work items of type {item_type} now: {which}."
    return None


def _retry(request: AdminRequest) -> Response:
    item_type, ids = request.needed("type"), [request.number("id")] if request["id"] else None
    with request.cache.reading() as site:
        obstacle = _why_not_taken(site, item_type)
    question = f"{obstacle} What you retry will only wait. Retry all the same?"
    if obstacle and not request.has_confirmed(question):
        return request.ask(question, "Retry")
    count = work_items.mend(request.site, "retry", item_type, ids, request.who)
    if not count:
        which = f"work item {ids[0]} is not" if ids else f"no work item of type {item_type} is"
        raise TasktreeError(f"Nothing was retried: {which} set aside any more.")
    then = "waiting again" if obstacle else "queued for another try"
    return request.done(
        f"{counted(count, 'work item')} of type {item_type} {'is' if count == 1 else 'are'} {then}."
    )


def _drop(request: AdminRequest) -> Response:
    item_type, ids = request.needed("type"), [request.number("id")] if request["id"] else None
    if not ids:  # Asked here, so that the count is that of this moment and not of the page.
        found = counted(work_items.set_aside_count(request.site, item_type), "set-aside work item")
        if not request.has_confirmed(question := f"Delete {found} of type {item_type} for good?"):
            return request.ask(question, "Drop")
    count = work_items.mend(request.site, "drop", item_type, ids, request.who)
    if not count:
        cause = f"work item {ids[0]} is gone, or a job holds it" if ids else "none is set aside any more"
        raise TasktreeError(f"Nothing was dropped: {cause}.")
    which = f"work item {ids[0]}" if ids else counted(count, "work item")
    return request.done(f"Dropped {which} of type {item_type}.", request.url("work", type=item_type))


ROUTES = [
    page("work", _queues),
    page("work/item", _item),
    page("work/retry", _retry, "POST"),
    page("work/drop", _drop, "POST"),
]
