"""JSON for programs, with the keys that the command line prints."""

from __future__ import annotations

import functools

from starlette.responses import Response

from tasktree.admin.routes import call
from tasktree.admin.selection import STATUSES, chosen_schedules, job_filter
from tasktree.admin.visit import Visit, json_answer
from tasktree.content.names import path_key
from tasktree.site import jobs, running, schedules
from tasktree.store import browsing
from tasktree.store.records import JobRecord

_USUAL = 100
_MOST = 10_000
_STATES = ("running", "queued", "finished")


def _jobs(visit: Visit) -> Response:
    """Running, queued, then finished; `limit` holds for each. The Link header leads to older ones."""
    wanted, store = job_filter(visit), visit.live.site.store
    limit, before = visit.number("limit", _USUAL, _MOST) or _USUAL, visit.number("before")
    state = visit.choice("state", _STATES) or ("finished" if before else "")
    found, headers = [], {}
    with store.read() as tx:
        for each in ("running", "queued"):
            if state in ("", each):
                offset = visit.number("offset")
                found += browsing.active(tx, wanted, started=each == "running", limit=limit, offset=offset)[0]
        if state in ("", "finished"):
            past = browsing.finished(tx, wanted, limit=limit, before=before)
            found += past.jobs
            if past.older:
                headers["Link"] = f'<{visit.here(before=past.older, state="finished")}>; rel="next"'
        rows = jobs.rows_of(store, tx, found)
    return json_answer([row.as_json() for row in rows], headers=headers)


def _job(visit: Visit, handle: str | None = None) -> Response:
    row, status = jobs.one(visit.live.site, handle or visit["handle"])
    return json_answer(row.as_json() | {"messages": status.messages, "result": status.result})


def _log(visit: Visit) -> Response:
    part = jobs.log(visit.live.site, visit["handle"], visit.number("position"))
    return Response(part.data, headers={"X-Log-Position": str(part.position)}, media_type="text/plain")


def _cancel(visit: Visit) -> Response:
    return _job(visit, jobs.cancel(visit.live.site, visit["handle"], visit.who).handle)


def _again(visit: Visit) -> Response:
    with visit.live.reading() as site:
        return _queued(visit, running.repeat(site, visit["handle"], visit.who))


def _run(visit: Visit) -> Response:
    with visit.live.reading() as site:
        return _queued(visit, running.start(site, site.catalog.find(visit.needed("name")), visit.who))


def _queued(visit: Visit, records: list[JobRecord]) -> Response:
    store = visit.live.site.store
    with store.read() as tx:
        return json_answer([row.as_json() for row in jobs.rows_of(store, tx, records)])


def _schedules(visit: Visit) -> Response:
    status = visit.choice("status", STATUSES)
    with visit.live.reading() as site:
        chosen = sorted(chosen_schedules(visit, site), key=lambda each: (path_key(each.path), each.key))
        rows = schedules.rows(site, wanted=chosen)
    return json_answer([row.as_json() for row in rows if status in ("", row.status)])


def _switch(enabled: bool, visit: Visit) -> Response:
    with visit.live.reading() as site:
        concerned = schedules.switch(site, visit.needed("name"), enabled=enabled, who=visit.who)
        return json_answer([row.as_json() for row in schedules.rows(site, wanted=concerned)])


ROUTES = [
    call("/api/jobs", _jobs),
    call("/api/jobs/{handle}", _job),
    call("/api/jobs/{handle}/log", _log),
    call("/api/jobs/{handle}/cancel", _cancel, "POST"),
    call("/api/jobs/{handle}/again", _again, "POST"),
    call("/api/schedules", _schedules),
    call("/api/schedules/{name:path}/run", _run, "POST"),
    call("/api/schedules/{name:path}/enable", functools.partial(_switch, True), "POST"),
    call("/api/schedules/{name:path}/disable", functools.partial(_switch, False), "POST"),
]
