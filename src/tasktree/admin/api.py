"""The calls of the HTTP API. Their JSON has the keys that the command line prints."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from starlette.responses import Response

from tasktree.admin import shapes
from tasktree.admin.bodies import RefusalError
from tasktree.admin.pages.overview import all_trouble
from tasktree.admin.request import STATUSES, AdminRequest, json_answer
from tasktree.admin.routes import ApiRoutes
from tasktree.content.names import field_key, fold, path_key
from tasktree.host import clock
from tasktree.site.access import tokens
from tasktree.site.access.tokens import AccessRole
from tasktree.site.health import servers
from tasktree.site.owed import dismissing, report, requeueing, retrying
from tasktree.site.runs import cancelling, job_lists, jobs, run_parameters, running, work_items
from tasktree.site.tree import checking, features, saving, schedules, switching
from tasktree.tasks.commands import COMMANDS

_USUAL = 100
_MOST = 10_000
_STATES = ("running", "queued", "finished")
_JOB_FILTERS = ("state", "outcome", "q", "since", "until", "schedule", "server")
_LONGEST_IDEMPOTENCY_KEY = 200
_SAVED = "/api/schedules/{path:path}"

ROUTES = ApiRoutes()


@ROUTES.add("GET /api/status", "What needs a person.", list[shapes.Trouble])
def _status(request: AdminRequest) -> Response:
    return _listed(all_trouble(request))


@ROUTES.add(
    "GET /api/jobs",
    "Running, queued and finished jobs.",
    list[shapes.Job],
    (*_JOB_FILTERS, "limit", "offset", "before"),
)
def _jobs(request: AdminRequest) -> Response:
    """Running, queued, then finished; `limit` holds for each. The Link header leads to older ones."""
    wanted, site = request.job_filter(), request.site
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
    return _listed(rows, headers)


@ROUTES.add("GET /api/jobs/{handle}", "A job.", shapes.JobDetails, starters=True)
def _job(request: AdminRequest) -> Response:
    request.check_started(request["handle"])
    return _job_in_full(request, request["handle"])


def _job_in_full(request: AdminRequest, handle: str) -> Response:
    row, status = jobs.one(request.site, handle)
    return json_answer(row.as_json() | {"messages": status.messages, "result": status.result})


@ROUTES.add("GET /api/jobs/{handle}/log", "A job's output.", str, ("position",), starters=True)
def _log(request: AdminRequest) -> Response:
    request.check_started(request["handle"])
    part = jobs.log(request.site, request["handle"], request.number("position"))
    return Response(part.data, headers={"X-Log-Position": str(part.position)}, media_type="text/plain")


@ROUTES.add("POST /api/jobs/{handle}/cancel", "Cancel a job.", shapes.JobDetails)
def _cancel(request: AdminRequest) -> Response:
    active = cancelling.of_handles(request.site, [request["handle"]])
    cancelling.cancel_active(request.site, active, request.who)
    return _job(request)


@ROUTES.add("POST /api/jobs/{handle}/again", "Queue a further attempt.", list[shapes.Job])
def _again(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        queued = [requeueing.retry_one(site, request["handle"], request.who)]
    return _listed(jobs.rows(request.site, queued))


@ROUTES.add("POST /api/jobs/{handle}/dismiss", "Dismiss a job that is owed.", shapes.JobDetails)
def _dismiss_job(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        dismissing.dismiss(site, dismissing.of_handles(site, [request["handle"]]), request.who)
    return _job(request)


@ROUTES.add(
    "GET /api/report", "Each task's runs by verdict.", list[shapes.TaskReport], ("name", "since", "until")
)
def _report(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        rows = report.report(site, request["name"] or None, request.period().or_last_day(clock.now()))
    return _listed(rows)


@ROUTES.add(
    "POST /api/retry", "Retry what is owed.", list[shapes.Run], ("name", "since", "until", "all", "dry_run")
)
def _retry(request: AdminRequest) -> Response:
    everything, dry_run = request.flag("all"), request.flag("dry_run")
    with request.cache.reading() as site:
        plan = retrying.of_period(site, request["name"] or None, request.period(), everything=everything)
        if dry_run:
            return json_answer(plan.as_json())
        queued = requeueing.carry_out(site, plan, request.who)
    return _listed(jobs.rows(request.site, queued))


@ROUTES.add("POST /api/dismiss", "Dismiss what a task owes.", shapes.Count, ("name",))
def _dismiss(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        owed = dismissing.of_name(site, request.needed("name"))
        return json_answer({"count": dismissing.runs_in(dismissing.dismiss(site, owed, request.who))})


@ROUTES.add("POST /api/cancel", "Cancel a task's active jobs.", shapes.Count, ("name",))
def _cancel_all(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        active = cancelling.of_name(site, request.needed("name"))
        return json_answer({"count": len(cancelling.cancel_active(site, active, request.who))})


@ROUTES.add("POST /api/schedules/{name:path}/run", "Run a schedule now.", list[shapes.Job], starters=True)
def _run(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        schedule = request.allowed_schedule(site, request.needed("name"))
        queued = running.start(site, schedule, request.who)
    if request.token:
        tokens.note_started(request.site, request.token, queued)
    return _listed(jobs.rows(request.site, queued))


@ROUTES.add("GET /api/schedules", "The schedules.", list[shapes.Schedule], ("q", "folder", "status"))
def _schedules(request: AdminRequest) -> Response:
    status = request.choice("status", STATUSES)
    with request.cache.reading() as site:
        chosen = sorted(request.chosen_schedules(site), key=lambda each: (path_key(each.path), each.key))
        rows = schedules.rows(site, wanted=chosen)
    return _listed(row for row in rows if status in ("", row.status))


@ROUTES.add("POST /api/schedules/{name:path}/enable", "Enable a schedule or a folder.", list[shapes.Schedule])
@ROUTES.add(
    "POST /api/schedules/{name:path}/disable",
    "Disable a schedule or a folder.",
    list[shapes.Schedule],
    ("until",),
)
def _switch(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        name, until, enabled = request.needed("name"), request.disabled_until(), request.action == "enable"
        switched = switching.switch(site, name, enabled=enabled, who=request.who, until=until)
        return _listed(schedules.rows(site, wanted=[each.schedule for each in switched]))


@ROUTES.add("GET /api/work", "The work items.", list[shapes.WorkItem], ("type", "state", "limit"))
def _work(request: AdminRequest) -> Response:
    set_aside = bool(request.choice("state", ("set_aside",)))
    found = work_items.listing(
        request.site, request["type"] or None, set_aside=set_aside, limit=_limit(request)
    )
    return json_answer([work_items.as_json(item) for item in found])


@ROUTES.add(
    "POST /api/work/retry", "Retry work items that were set aside.", shapes.Count, ("type", "id", "state")
)
@ROUTES.add("POST /api/work/drop", "Drop work items.", shapes.Count, ("type", "id"))
def _mend(request: AdminRequest) -> Response:
    action: Literal["retry", "drop"] = "drop" if request.action == "drop" else "retry"
    request.choice("state", ("set_aside",))
    item_type, ids = request["type"] or None, [request.number("id")] if request["id"] else None
    if action == "drop" and not (item_type or ids):
        raise RefusalError(400, "Give the `id` of an item, or a `type` to drop all of it that are set aside.")
    return json_answer({"count": work_items.mend(request.site, action, item_type, ids, request.who)})


@ROUTES.add("GET /api/features", "The features.", list[shapes.Feature])
def _features(request: AdminRequest) -> Response:
    return _listed(features.rows(request.site))


@ROUTES.add("POST /api/features/{name}/activate", "Activate a feature.", list[shapes.Feature])
@ROUTES.add("POST /api/features/{name}/deactivate", "Deactivate a feature.", list[shapes.Feature])
def _turn_feature(request: AdminRequest) -> Response:
    turn = features.activate if request.action == "activate" else features.deactivate
    turn(request.site, request["name"], request.who)
    return _features(request)


@ROUTES.add("GET /api/servers", "The servers.", list[shapes.Server])
def _servers(request: AdminRequest) -> Response:
    return _listed(servers.rows(request.site))


@ROUTES.add("POST /api/servers/{name}/drain", "Have a server take no new jobs.", list[shapes.Server])
@ROUTES.add("POST /api/servers/{name}/resume", "Have a drained server take jobs again.", list[shapes.Server])
def _drain(request: AdminRequest) -> Response:
    servers.drain(request.site, request["name"], request.who, draining=request.action == "drain")
    return _servers(request)


def _idempotency_key(request: AdminRequest) -> str | None:
    key = request.http.headers.get("idempotency-key")
    if key is not None and not 0 < len(key) <= _LONGEST_IDEMPOTENCY_KEY:
        raise RefusalError(400, f"An Idempotency-Key has 1 to {_LONGEST_IDEMPOTENCY_KEY} characters.")
    return key


@ROUTES.add(
    "POST /api/jobs",
    "Start a job of a task.",
    shapes.JobDetails,
    body=shapes.NewJob,
    headers=("Idempotency-Key",),
    starters=True,
)
def _start(request: AdminRequest) -> Response:
    new: shapes.NewJob = request.body
    key = _idempotency_key(request)

    def task() -> str:
        with request.cache.reading() as site:
            schedule = request.allowed_schedule(site, new.task)
            offered = run_parameters.editable(site, schedule)
            catalog = site.catalog
            call = checking.call_of(catalog, schedule, new.parameters) if offered and new.parameters else None
        if schedule.item is None:
            raise RefusalError(404, f"{schedule.name} has no file, so it cannot be started over HTTP.")
        if schedule.error:
            raise RefusalError(409, f"{schedule.name} cannot run: {schedule.error}")
        if unknown := (new.parameters or {}).keys() - offered.keys():
            takes = f"it takes {', '.join(offered)}" if offered else "its files declare none"
            raise RefusalError(400, f"{schedule.name} has no parameter {min(unknown)!r:.80}; {takes}.")
        if call and (fault := request.cache.callers.parameters.fault_in_run(catalog, call)):
            raise RefusalError(400, f"{fault} Nothing was started.")
        return f"{schedule.database}:{schedule.id or schedule.path}"

    options = {"key": new.key, "unique_for": new.unique_for, "start_at": new.start_at}
    handle = request.cache.callers.start(
        task, options | {"parameters": new.parameters or {}}, request.who, request.token, key
    )
    return _job_in_full(request, handle)


@ROUTES.add(
    "POST /api/work",
    "Add a work item, or all of a list or none.",
    shapes.AddedWorkItem | list[shapes.AddedWorkItem],
    body=shapes.NewWork,
    headers=("Idempotency-Key",),
    starters=True,
)
def _add_work(request: AdminRequest) -> Response:
    items: list[shapes.NewWorkItem] = request.body if isinstance(request.body, list) else [request.body]
    for item_type in {each.type for each in items}:
        request.check_only(request.site, item_type)
    given = [(each.type, each.payload, each.key, each.deliver_at) for each in items]
    ids = request.cache.callers.add_work(given, request.who, request.token, _idempotency_key(request))
    added = [{"id": number} for number in ids]
    return json_answer(added if isinstance(request.body, list) else added[0])


def _path(request: AdminRequest) -> str:
    """The saved schedule's full path. Raises if the token may not use it."""
    path = request.http.path_params["path"]
    # Routing drops a final slash. With an empty last name, a delete would then take the whole folder above.
    if request.http.scope["raw_path"].lower().endswith((b"/", b"%2f")):
        path += "/"
    path = request.cache.callers.schedules.full_path(path)
    request.check_only(request.site, path)
    return path


@ROUTES.add(
    f"PUT {_SAVED}",
    "Create or replace a saved schedule.",
    shapes.SavedSchedule,
    body=shapes.ScheduleFields,
    starters=True,
)
def _save(request: AdminRequest) -> Response:
    path, manager = _path(request), request.cache.callers.schedules
    for name, value in request.body.items():
        if field_key(name) == "command":
            typed = str(value).strip()
            command = path_key(typed).removeprefix(f"{fold(COMMANDS)}/") if typed[:1] == "/" else typed
            request.check_only(request.site, command)
    if manager.save_fields(path, request.body, request.token and request.token.name):
        saving.note(request.site, request.who, "save", path)
    return _described(request, path)


@ROUTES.add(f"GET {_SAVED}", "A saved schedule.", shapes.SavedSchedule, starters=True)
def _get(request: AdminRequest) -> Response:
    path, token, manager = _path(request), request.token, request.cache.callers.schedules
    if token and token.role == AccessRole.STARTER and manager.is_of_another(path, token.name):
        raise RefusalError(403, f"The token {token.name} may read only the schedules that it saved.")
    return _described(request, path)


def _described(request: AdminRequest, path: str) -> Response:
    if (found := request.cache.callers.schedules.get(path)) is None:
        raise RefusalError(404, f"No schedule is saved at {path}.")
    return json_answer(found.as_json())


@ROUTES.add(f"DELETE {_SAVED}", "Delete saved schedules.", shapes.Count, ("recursive",), starters=True)
def _delete(request: AdminRequest) -> Response:
    path = _path(request)
    if count := request.cache.callers.schedules.delete(path, recursive=request.flag("recursive")):
        saving.note(request.site, request.who, "delete", path)
    return json_answer({"count": count})


def _limit(request: AdminRequest) -> int:
    return request.number("limit", most=_MOST) or _USUAL


def _listed(rows: Iterable[Any], headers: dict[str, str] | None = None) -> Response:
    """An array of records that have the method `as_json`."""
    return json_answer([row.as_json() for row in rows], headers=headers)
