"""The first page: the list of `tasktree status`, each entry with the action that mends it."""

from __future__ import annotations

import functools

from starlette.responses import Response

from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import page
from tasktree.site import Site, StoreError
from tasktree.site.health import trouble
from tasktree.site.health.trouble import Trouble, TroubleKind
from tasktree.site.runs import job_lists, jobs
from tasktree.site.runs.jobs import JobRow
from tasktree.site.tree import schedules

_PAGE = 50
_AGAIN_SHOWN = 10
_BROKEN_CONFIG = "The config is broken, so the old one stays in force."


def all_trouble(request: AdminRequest) -> list[Trouble]:
    """The list of trouble, with an entry for a broken config, as in `tasktree status`."""
    try:
        with request.cache.reading() as site:
            found = trouble.current(site)
    except StoreError as error:
        found = [Trouble(TroubleKind.STORE, str(error))]
    problem, here = request.cache.config_problem, (request.site.settings.server,)
    reported_by_agent = any(each.servers == here and _BROKEN_CONFIG in each.message for each in found)
    if problem and not reported_by_agent:
        found.insert(0, Trouble(TroubleKind.INVALID, f"{_BROKEN_CONFIG} {problem}"))
    return found


def _active_job(site: Site, entry: Trouble) -> JobRow | None:
    """A job that is running or queued for the task that has failed."""
    if entry.kind is not TroubleKind.FAILING or not entry.series:
        return None
    with job_lists.snapshot(site, job_lists.JobFilter(series=[entry.series])) as lists:
        return next((row for each in (True, False) for row in lists.active(started=each, size=1).rows), None)


def _overview(request: AdminRequest) -> Response:
    found, start = all_trouble(request), request.number("start")
    shown = found[start : start + _PAGE]
    try:
        with request.cache.reading() as site:
            summary = trouble.summary(site)
            consumers = [
                each.schedule for each in shown if each.kind is TroubleKind.UNCONSUMED and each.schedule
            ]
            states, _ = schedules.surveyed(site, consumers)
        records = jobs.records(request.site, [each.job for each in shown if each.job])
        again = job_lists.run_again(request.site, _AGAIN_SHOWN)
    except StoreError:  # The list of trouble already reports the store.
        summary, records, states, again = None, {}, [], None
    return request.page(
        "overview",
        entries=[(each, records.get(each.job or "")) for each in shown],
        paging={"total": len(found), "start": start, "size": _PAGE},
        summary=summary,
        again=again,
        switched_off={each.schedule.key for each in states if not each.situation.enabled},
        active_job=functools.partial(_active_job, request.site),
        # These get no "Run again" button, since a new job would succeed without touching the items.
        with_items_set_aside={
            each.schedule.key for each in found if each.kind is TroubleKind.SET_ASIDE and each.schedule
        },
        refresh=request.number("refresh", 10, most=86400),
    )


ROUTES = [page("overview", _overview)]
