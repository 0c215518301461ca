"""JSON for programs, with the keys that the command line prints."""

from __future__ import annotations

from typing import Literal

from starlette.responses import Response

from tasktree.admin.bodies import RefusalError
from tasktree.admin.pages.overview import all_trouble
from tasktree.admin.pages.report import period_of
from tasktree.admin.request import AdminRequest, json_answer
from tasktree.admin.routes import ApiRoutes
from tasktree.admin.selection import STATUSES, chosen_schedules, disabled_until, job_filter
from tasktree.admin.shapes import (
    Count,
    Feature,
    Job,
    JobDetails,
    Run,
    Schedule,
    Server,
    TaskReport,
    Trouble,
    WorkItem,
)
from tasktree.content.names import path_key
from tasktree.host import clock
from tasktree.site.access import tokens
from tasktree.site.health import servers
from tasktree.site.owed import dismissing, report, requeueing, retrying
from tasktree.site.runs import cancelling, job_lists, jobs, running, work_items
from tasktree.site.tree import features, schedules

_USUAL = 100
_MOST = 10_000
_STATES = ("running", "queued", "finished")
_JOB_FILTERS = ("state", "outcome", "q", "since", "until", "schedule", "server")

ROUTES = ApiRoutes()


@ROUTES.add("GET /api/status", "What needs a person.", list[Trouble])
def _status(request: AdminRequest) -> Response:
    return json_answer([each.as_json() for each in all_trouble(request)])


@ROUTES.add(
    "GET /api/jobs",
    "Running, queued and finished jobs.",
    list[Job],
    (*_JOB_FILTERS, "limit", "offset", "before"),
)
def _jobs(request: AdminRequest) -> Response:
    """Running, queued, then finished; `limit` holds for each. The Link header leads to older ones."""
    wanted, site = job_filter(request), request.site
    limit, before, offset = _limit(request), request.number("before"), request.number("offset")
    state = request.choice("state", _STATES) or ("finished" if before else "")
    rows, headers = [], {}
    with job_lists.snapshot(site, wanted) as lists:
        for each in ("running", "queued"):
            if state in ("", each):
                rows += lists.active(started=each == "running", start=offset, size=limit).rows
        if state in ("", "finished"):
            past = lists.finished(size=limit, before=before)
            rows += past.rows
            if past.older:
                headers["Link"] = f'<{request.here(before=past.older, state="finished")}>; rel="next"'
    return json_answer([row.as_json() for row in rows], headers=headers)


@ROUTES.add("GET /api/jobs/{handle}", "A job.", JobDetails, starters=True)
def _job(request: AdminRequest) -> Response:
    request.check_started(request["handle"])
    return job_in_full(request, request["handle"])


def job_in_full(request: AdminRequest, handle: str) -> Response:
    row, status = jobs.one(request.site, handle)
    return json_answer(row.as_json() | {"messages": status.messages, "result": status.result})


@ROUTES.add("GET /api/jobs/{handle}/log", "A job's output.", str, ("position",), starters=True)
def _log(request: AdminRequest) -> Response:
    request.check_started(request["handle"])
    part = jobs.log(request.site, request["handle"], request.number("position"))
    return Response(part.data, headers={"X-Log-Position": str(part.position)}, media_type="text/plain")


@ROUTES.add("POST /api/jobs/{handle}/cancel", "Cancel a job.", JobDetails)
def _cancel(request: AdminRequest) -> Response:
    cancelling.cancel_active(
        request.site, cancelling.of_handles(request.site, [request["handle"]]), request.who
    )
    return _job(request)


@ROUTES.add("POST /api/jobs/{handle}/again", "Queue a further attempt.", list[Job])
def _again(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        queued = [requeueing.retry_one(site, request["handle"], request.who)]
    return json_answer([row.as_json() for row in jobs.rows(request.site, queued)])


@ROUTES.add("POST /api/jobs/{handle}/dismiss", "Dismiss a job that is owed.", JobDetails)
def _dismiss_job(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        dismissing.dismiss(site, dismissing.of_handles(site, [request["handle"]]), request.who)
    return _job(request)


@ROUTES.add("GET /api/report", "Each task's runs by verdict.", list[TaskReport], ("name", "since", "until"))
def _report(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        rows = report.report(site, request["name"] or None, period_of(request).or_last_day(clock.now()))
    return json_answer([row.as_json() for row in rows])


@ROUTES.add("POST /api/retry", "Retry what is owed.", list[Run], ("name", "since", "until", "all", "dry_run"))
def _retry(request: AdminRequest) -> Response:
    everything, dry_run = request.flag("all"), request.flag("dry_run")
    with request.cache.reading() as site:
        plan = retrying.of_period(site, request["name"] or None, period_of(request), everything=everything)
        if dry_run:
            return json_answer(plan.as_json())
        queued = requeueing.carry_out(site, plan, request.who)
    return json_answer([row.as_json() for row in jobs.rows(request.site, queued)])


@ROUTES.add("POST /api/dismiss", "Dismiss what a task owes.", Count, ("name",))
def _dismiss(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        owed = dismissing.of_name(site, request.needed("name"))
        return json_answer({"count": dismissing.runs_in(dismissing.dismiss(site, owed, request.who))})


@ROUTES.add("POST /api/cancel", "Cancel a task's active jobs.", Count, ("name",))
def _cancel_all(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        active = cancelling.of_name(site, request.needed("name"))
        return json_answer({"count": len(cancelling.cancel_active(site, active, request.who))})


@ROUTES.add("POST /api/schedules/{name:path}/run", "Run a schedule now.", list[Job], starters=True)
def _run(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        schedule = request.allowed_schedule(site, request.needed("name"))
        queued = running.start(site, schedule, request.who)
    if request.token:
        tokens.note_started(request.site, request.token, queued)
    return json_answer([row.as_json() for row in jobs.rows(request.site, queued)])


@ROUTES.add("GET /api/schedules", "The schedules.", list[Schedule], ("q", "folder", "status"))
def _schedules(request: AdminRequest) -> Response:
    status = request.choice("status", STATUSES)
    with request.cache.reading() as site:
        chosen = sorted(chosen_schedules(request, site), key=lambda each: (path_key(each.path), each.key))
        rows = schedules.rows(site, wanted=chosen)
    return json_answer([row.as_json() for row in rows if status in ("", row.status)])


@ROUTES.add("POST /api/schedules/{name:path}/enable", "Enable a schedule or a folder.", list[Schedule])
@ROUTES.add(
    "POST /api/schedules/{name:path}/disable", "Disable a schedule or a folder.", list[Schedule], ("until",)
)
def _switch(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        name, until = request.needed("name"), disabled_until(request)
        switched = schedules.switch(
            site, name, enabled=request.action == "enable", who=request.who, until=until
        )
        concerned = [each.schedule for each in switched]
        return json_answer([row.as_json() for row in schedules.rows(site, wanted=concerned)])


@ROUTES.add("GET /api/work", "The work items.", list[WorkItem], ("type", "state", "limit"))
def _work(request: AdminRequest) -> Response:
    set_aside = bool(request.choice("state", ("set_aside",)))
    found = work_items.listing(
        request.site, request["type"] or None, set_aside=set_aside, limit=_limit(request)
    )
    return json_answer([work_items.as_json(item) for item in found])


@ROUTES.add("POST /api/work/retry", "Retry work items that were set aside.", Count, ("type", "id", "state"))
@ROUTES.add("POST /api/work/drop", "Drop work items.", Count, ("type", "id"))
def _mend(request: AdminRequest) -> Response:
    action: Literal["retry", "drop"] = "drop" if request.action == "drop" else "retry"
    request.choice("state", ("set_aside",))
    item_type, ids = request["type"] or None, [request.number("id")] if request["id"] else None
    if action == "drop" and not (item_type or ids):
        raise RefusalError(400, "Give the `id` of an item, or a `type` to drop all of it that are set aside.")
    return json_answer({"count": work_items.mend(request.site, action, item_type, ids, request.who)})


@ROUTES.add("GET /api/features", "The features.", list[Feature])
def _features(request: AdminRequest) -> Response:
    return json_answer([row.as_json() for row in features.rows(request.site)])


@ROUTES.add("POST /api/features/{name}/activate", "Activate a feature.", list[Feature])
@ROUTES.add("POST /api/features/{name}/deactivate", "Deactivate a feature.", list[Feature])
def _turn_feature(request: AdminRequest) -> Response:
    turn = features.activate if request.action == "activate" else features.deactivate
    turn(request.site, request["name"], request.who)
    return _features(request)


@ROUTES.add("GET /api/servers", "The servers.", list[Server])
def _servers(request: AdminRequest) -> Response:
    return json_answer([row.as_json() for row in servers.rows(request.site)])


@ROUTES.add("POST /api/servers/{name}/drain", "Have a server take no new jobs.", list[Server])
@ROUTES.add("POST /api/servers/{name}/resume", "Have a drained server take jobs again.", list[Server])
def _drain(request: AdminRequest) -> Response:
    servers.drain(request.site, request["name"], request.who, draining=request.action == "drain")
    return _servers(request)


def _limit(request: AdminRequest) -> int:
    return request.number("limit", most=_MOST) or _USUAL
