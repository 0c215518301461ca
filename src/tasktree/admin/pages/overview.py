"""The first page: the list of `tasktree status`, each entry with the action that mends it."""

from __future__ import annotations

from starlette.responses import Response

from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import page
from tasktree.site import StoreError, jobs, trouble
from tasktree.site.trouble import Kind, Trouble

_PAGE = 50


def all_trouble(request: AdminRequest) -> list[Trouble]:
    """With a broken config among it, as in `tasktree status`."""
    problem = request.cache.config_problem
    found = (
        [Trouble(Kind.INVALID, f"The config is broken, so the old one stays in force. {problem}")]
        if problem
        else []
    )
    try:
        with request.cache.reading() as site:
            return found + trouble.current(site)
    except StoreError as error:
        return [*found, Trouble(Kind.STORE, str(error))]


def _overview(request: AdminRequest) -> Response:
    found, start = all_trouble(request), request.number("start")
    shown = found[start : start + _PAGE]
    try:
        with request.cache.reading() as site:
            summary = trouble.summary(site)
        records = jobs.records(request.site, [each.job for each in shown if each.job])
    except StoreError:  # The list says so.
        summary, records = None, {}
    return request.page(
        "overview",
        entries=[(each, records.get(each.job or "")) for each in shown],
        paging={"total": len(found), "start": start, "size": _PAGE},
        summary=summary,
        # Running their jobs again would succeed without touching the items.
        with_items_set_aside={
            each.schedule.key for each in found if each.kind is Kind.SET_ASIDE and each.schedule
        },
        refresh=request.number("refresh", 10, most=86400),
    )


ROUTES = [page("overview", _overview)]
