"""The queues of work items."""

from __future__ import annotations

from starlette.responses import Response

from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import page
from tasktree.site import work_items
from tasktree.store import browsing, work
from tasktree.store.work import ItemState

_PAGE = 50
_LONGEST_PAYLOAD = 300
_STATES = {
    "set_aside": (ItemState.SET_ASIDE.value,),
    "waiting": (ItemState.WAITING.value, ItemState.SUSPECT.value),
    "taken": (ItemState.TAKEN.value,),
}


def _queues(request: AdminRequest) -> Response:
    with request.cache.site.store.read() as tx:
        depths = {
            name: {state: sum(counts.get(each, 0) for each in among) for state, among in _STATES.items()}
            for name, counts in work.depths(tx).items()
        }
        item_type = request["type"] or max(depths, key=lambda name: depths[name]["set_aside"], default="")
        state = request.choice("state", tuple(_STATES)) or next(
            (state for state, count in depths.get(item_type, {}).items() if count), "waiting"
        )
        items = browsing.items(
            tx,
            item_type,
            _STATES[state],
            after=request.number("after"),
            limit=_PAGE + 1,
            longest=_LONGEST_PAYLOAD,
        )
    return request.page(
        "work",
        depths=depths,
        item_type=item_type,
        state=state,
        items=items[:_PAGE],
        more=len(items) > _PAGE,
        longest=_LONGEST_PAYLOAD,
        refresh=10,
    )


def _retry(request: AdminRequest) -> Response:
    item_type, ids = request.needed("type"), [request.number("id")] if request["id"] else None
    count = work_items.mend(request.cache.site, "retry", item_type, ids, request.who)
    return request.done(f"{count:,} work item{'' if count == 1 else 's'} will be tried again.")


ROUTES = [page("work", _queues), page("work/retry", _retry, "POST")]
