"""The queues of work items, and one item."""

from __future__ import annotations

import json

from starlette.responses import Response

from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import page
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.site import Site
from tasktree.site.access import audit
from tasktree.site.runs import work_items
from tasktree.site.runs.work_items import UnknownItemError
from tasktree.site.tree import schedules
from tasktree.text.timewords import counted, distance, when

_PAGE = 50
_LONGEST_PAYLOAD = 300
_NOT_TAKING = ("disabled", "invalid", "expired")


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
    item_id = request.number("id")
    seen = request["seen"] or sum(act.id for act in audit.latest(request.site, 1))
    try:
        item, state, job = work_items.one(request.site, item_id)
    except UnknownItemError:
        if not (request["seen"] and request["type"]):
            raise
        drop = work_items.drop_since(request.site, item_id, request["type"], request.number("seen"))
        return request.page("work_item", item={"id": item_id, "type": request["type"]}, gone=True, drop=drop)
    with request.cache.reading() as site:
        consumers, obstacle = work_items.consumers(site, item.type), _why_not_taken(site, item.type)
        next_try = _next_try(site, item.type) if state == "waiting" and not obstacle else None
    return request.page(
        "work_item",
        item=item,
        state=state,
        job=job,
        consumers=consumers,
        obstacle=obstacle,
        next_try=next_try,
        payload=json.dumps(json.loads(item.payload), indent=2, ensure_ascii=False),
        # An item leaves no record when it is done. With these, the page can still say what became of it.
        this_page=request.here(type=item.type, seen=seen),
        refresh=2,
    )


def _next_try(site: Site, item_type: str) -> str:
    """Completes "It will be tried …"."""
    rows = schedules.rows(site, wanted=work_items.consumers(site, item_type))
    rows = [row for row in rows if row.status not in _NOT_TAKING]
    if any(row.schedule.on_arrival or row.status == "due" for row in rows):
        return "as soon as a worker is free"
    if coming := [(row.next_run, row.schedule) for row in rows if row.next_run]:
        due, schedule = min(coming, key=lambda each: each[0])
        return (
            f"at the next run of {schedule.title}: {when(due, schedule.zone)}, {distance(due, clock.now())}"
        )
    return f"when someone runs {' or '.join(row.schedule.title for row in rows[:5])} by hand"


def _why_not_taken(site: Site, item_type: str) -> str | None:
    rows = schedules.rows(site, wanted=work_items.consumers(site, item_type))
    if not rows:
        return f"No schedule takes work items of type {item_type}."
    if all(row.status in _NOT_TAKING for row in rows):
        which = ", ".join(f"{row.schedule.title} is {row.status}" for row in rows[:5])
        return f"Nothing takes work items of type {item_type} now: {which}."
    return None


def _retry(request: AdminRequest) -> Response:
    item_type, ids = request.needed("type"), [request.number("id")] if request["id"] else None
    with request.cache.reading() as site:
        obstacle = _why_not_taken(site, item_type)
        then = "waiting again" if obstacle else f"queued for another try, {_next_try(site, item_type)}"
    question = f"{obstacle} What you retry will only wait. Retry all the same?"
    if obstacle and not request.has_confirmed(question):
        return request.ask(question, "Retry")
    count = work_items.mend(request.site, "retry", item_type, ids, request.who)
    if not count:
        which = f"work item {ids[0]} is not" if ids else f"no work item of type {item_type} is"
        raise TasktreeError(f"Nothing was retried: {which} set aside any more.")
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


def _drop_waiting(request: AdminRequest) -> Response:
    """Drop only the items that were counted in the question, however many have been added since."""
    item_type = request.needed("type")
    count, last = work_items.waiting(request.site, item_type, request.number("last") or None)
    if not count:
        raise TasktreeError(f"Nothing was dropped: no work item of type {item_type} is waiting any more.")
    question = f"Delete {counted(count, 'waiting work item')} of type {item_type} for good?"
    if not request.has_confirmed(question):
        request.form["last"] = str(last)
        return request.ask(question, "Drop")
    count = work_items.drop_waiting(request.site, item_type, last, request.who)
    return request.done(f"Dropped {counted(count, 'work item')} of type {item_type}.")


ROUTES = [
    page("work", _queues),
    page("work/item", _item),
    page("work/retry", _retry, "POST"),
    page("work/drop", _drop, "POST"),
    page("work/drop-waiting", _drop_waiting, "POST"),
]
