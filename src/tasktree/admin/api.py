"""JSON for programs, with the keys that the command line prints."""

from __future__ import annotations

import functools

from starlette.responses import Response

from tasktree.admin.routes import call
from tasktree.admin.selection import STATUSES, chosen_schedules, job_filter
from tasktree.admin.visit import Visit, json_answer
from tasktree.content.names import path_key
from tasktree.site import features, jobs, running, schedules, servers, work_items
from tasktree.store import browsing
from tasktree.store.records import JobRecord

_USUAL = 100
_MOST = 10_000
_STATES = ("running", "queued", "finished")


def _jobs(visit: Visit) -> Response:
    """Running, queued, then finished; `limit` holds for each. The Link header leads to older ones."""
    wanted, store = job_filter(visit), visit.live.site.store
    limit, before = _limit(visit), visit.number("before")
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


def _work(visit: Visit) -> Response:
    set_aside = bool(visit.choice("state", ("set_aside",)))
    found = work_items.listing(
        visit.live.site, visit["type"] or None, set_aside=set_aside, limit=_limit(visit)
    )
    return json_answer([work_items.as_json(item) for item in found])


def _retry(visit: Visit) -> Response:
    ids = [visit.number("id")] if visit["id"] else None
    return json_answer(
        {"count": work_items.mend(visit.live.site, "retry", visit["type"] or None, ids, visit.who)}
    )


def _features(visit: Visit) -> Response:
    return json_answer([row.as_json() for row in features.rows(visit.live.site)])


def _turn_feature(active: bool, visit: Visit) -> Response:
    (features.activate if active else features.deactivate)(visit.live.site, visit["name"], visit.who)
    visit.live.expire()
    return _features(visit)


def _servers(visit: Visit) -> Response:
    return json_answer([row.as_json() for row in servers.rows(visit.live.site)])


def _drain(draining: bool, visit: Visit) -> Response:
    servers.drain(visit.live.site, visit["name"], visit.who, draining)
    return _servers(visit)


def _limit(visit: Visit) -> int:
    return visit.number("limit", most=_MOST) or _USUAL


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
    call("/api/work", _work),
    call("/api/work/retry", _retry, "POST"),
    call("/api/features", _features),
    call("/api/features/{name}/activate", functools.partial(_turn_feature, True), "POST"),
    call("/api/features/{name}/deactivate", functools.partial(_turn_feature, False), "POST"),
    call("/api/servers", _servers),
    call("/api/servers/{name}/drain", functools.partial(_drain, True), "POST"),
    call("/api/servers/{name}/resume", functools.partial(_drain, False), "POST"),
]
