"""JSON for programs, with the keys that the command line prints."""

from __future__ import annotations

import functools

from starlette.responses import Response

from tasktree.admin.request import AdminRequest, json_answer
from tasktree.admin.routes import call
from tasktree.admin.selection import STATUSES, chosen_schedules, job_filter
from tasktree.content.names import path_key
from tasktree.site import features, jobs, running, schedules, servers, work_items
from tasktree.store import browsing
from tasktree.store.records import JobRecord

_USUAL = 100
_MOST = 10_000
_STATES = ("running", "queued", "finished")


def _jobs(request: AdminRequest) -> Response:
    """Running, queued, then finished; `limit` holds for each. The Link header leads to older ones."""
    wanted, store = job_filter(request), request.cache.site.store
    limit, before = _limit(request), request.number("before")
    state = request.choice("state", _STATES) or ("finished" if before else "")
    found, headers = [], {}
    with store.read() as tx:
        for each in ("running", "queued"):
            if state in ("", each):
                offset = request.number("offset")
                found += browsing.active(tx, wanted, started=each == "running", limit=limit, offset=offset)[0]
        if state in ("", "finished"):
            past = browsing.finished(tx, wanted, limit=limit, before=before)
            found += past.jobs
            if past.older:
                headers["Link"] = f'<{request.here(before=past.older, state="finished")}>; rel="next"'
        rows = jobs.rows_of(store, tx, found)
    return json_answer([row.as_json() for row in rows], headers=headers)


def _job(request: AdminRequest, handle: str | None = None) -> Response:
    row, status = jobs.one(request.cache.site, handle or request["handle"])
    return json_answer(row.as_json() | {"messages": status.messages, "result": status.result})


def _log(request: AdminRequest) -> Response:
    part = jobs.log(request.cache.site, request["handle"], request.number("position"))
    return Response(part.data, headers={"X-Log-Position": str(part.position)}, media_type="text/plain")


def _cancel(request: AdminRequest) -> Response:
    return _job(request, jobs.cancel(request.cache.site, request["handle"], request.who).handle)


def _again(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        return _queued(request, running.repeat(site, request["handle"], request.who))


def _run(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        return _queued(request, running.start(site, site.catalog.find(request.needed("name")), request.who))


def _queued(request: AdminRequest, records: list[JobRecord]) -> Response:
    store = request.cache.site.store
    with store.read() as tx:
        return json_answer([row.as_json() for row in jobs.rows_of(store, tx, records)])


def _schedules(request: AdminRequest) -> Response:
    status = request.choice("status", STATUSES)
    with request.cache.reading() as site:
        chosen = sorted(chosen_schedules(request, site), key=lambda each: (path_key(each.path), each.key))
        rows = schedules.rows(site, wanted=chosen)
    return json_answer([row.as_json() for row in rows if status in ("", row.status)])


def _switch(enabled: bool, request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        concerned = schedules.switch(site, request.needed("name"), enabled=enabled, who=request.who)
        return json_answer([row.as_json() for row in schedules.rows(site, wanted=concerned)])


def _work(request: AdminRequest) -> Response:
    set_aside = bool(request.choice("state", ("set_aside",)))
    found = work_items.listing(
        request.cache.site, request["type"] or None, set_aside=set_aside, limit=_limit(request)
    )
    return json_answer([work_items.as_json(item) for item in found])


def _retry(request: AdminRequest) -> Response:
    ids = [request.number("id")] if request["id"] else None
    return json_answer(
        {"count": work_items.mend(request.cache.site, "retry", request["type"] or None, ids, request.who)}
    )


def _features(request: AdminRequest) -> Response:
    return json_answer([row.as_json() for row in features.rows(request.cache.site)])


def _turn_feature(active: bool, request: AdminRequest) -> Response:
    (features.activate if active else features.deactivate)(request.cache.site, request["name"], request.who)
    request.cache.expire()
    return _features(request)


def _servers(request: AdminRequest) -> Response:
    return json_answer([row.as_json() for row in servers.rows(request.cache.site)])


def _drain(draining: bool, request: AdminRequest) -> Response:
    servers.drain(request.cache.site, request["name"], request.who, draining)
    return _servers(request)


def _limit(request: AdminRequest) -> int:
    return request.number("limit", most=_MOST) or _USUAL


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
