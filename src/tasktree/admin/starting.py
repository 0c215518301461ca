"""The calls by which an application starts jobs, adds work items and saves schedules."""

from __future__ import annotations

from starlette.responses import Response

from tasktree.admin import shapes
from tasktree.admin.api import job_in_full
from tasktree.admin.bodies import RefusalError
from tasktree.admin.request import AdminRequest, json_answer
from tasktree.admin.routes import ApiRoutes
from tasktree.content.names import field_key, fold, path_key
from tasktree.site.access.tokens import AccessRole
from tasktree.site.runs import run_parameters
from tasktree.site.tree import checking, saving
from tasktree.tasks.commands import COMMANDS

_LONGEST_IDEMPOTENCY_KEY = 200
_SAVED = "/api/schedules/{path:path}"

ROUTES = ApiRoutes()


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
    return job_in_full(request, handle)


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
            request.check_only(
                request.site,
                path_key(typed).removeprefix(f"{fold(COMMANDS)}/") if typed[:1] == "/" else typed,
            )
    if manager.save_fields(path, request.body, request.token and request.token.name):
        saving.note(request.site, request.who, "save", path)
    return _described(request, path)


@ROUTES.add(f"GET {_SAVED}", "A saved schedule.", shapes.SavedSchedule, starters=True)
def _get(request: AdminRequest) -> Response:
    path, token = _path(request), request.token
    if (
        token
        and token.role == AccessRole.STARTER
        and request.cache.callers.schedules.is_of_another(path, token.name)
    ):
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
