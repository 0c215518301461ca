"""The OpenAPI description, made from the routes that the server has."""

from __future__ import annotations

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec
from starlette.responses import Response

from tasktree.admin import shapes
from tasktree.admin.request import STATUSES, AdminRequest, json_answer
from tasktree.admin.routes import ApiRoute
from tasktree.site.runs.job_lists import OUTCOMES

Json = dict[str, Any]

_TEXT = {"type": "string"}
_NUMBER = {"type": "integer", "minimum": 0}
_FLAG = {"type": "boolean"}
_ARGUMENTS: dict[str, tuple[Json, str]] = {
    "all": (_FLAG, "Take each run, also those that a later one would cover."),
    "before": (_NUMBER, "Where to go on among the finished jobs, as the Link header gives it."),
    "dry_run": (_FLAG, "Only tell what would be done."),
    "folder": (_TEXT, "Only the schedules in and below this folder."),
    "handle": (_TEXT, "A job's handle."),
    "id": (_NUMBER, "A work item's id."),
    "limit": (_NUMBER | {"maximum": 10_000}, "The most rows. Default: 100."),
    "name": (_TEXT, "A name. A schedule's may also be its path or GUID."),
    "offset": (_NUMBER, "How many running and queued jobs to pass over."),
    "outcome": (_TEXT | {"enum": OUTCOMES}, "Only the jobs that ended so."),
    "path": (_TEXT, "A path from the schedule root on, such as Tenants/7/Digest."),
    "position": (_NUMBER, "Where to go on, as the X-Log-Position header gave it."),
    "q": (_TEXT, "Words to search for."),
    "recursive": (_FLAG, "Also all that is saved below the path."),
    "schedule": (_TEXT, "Only the jobs of this schedule."),
    "server": (_TEXT, "Only the jobs of this server."),
    "since": (_TEXT, "A time, as the command line takes it."),
    "state": (_TEXT, "For jobs: running, queued or finished. For work items: set_aside."),
    "status": (_TEXT | {"enum": STATUSES}, "Only the schedules with this status."),
    "type": (_TEXT, "A work item type."),
    "until": (_TEXT, "A time, as the command line takes it."),
    "Idempotency-Key": (
        _TEXT | {"minLength": 1, "maxLength": 200},
        "For 24 hours, this token gets its first job or work items again for the same key, whatever became of them.",
    ),
}
_ERRORS = (
    "400: a bad argument. 401: no valid token. 403: not for this token. 404: not found. 409: refused. "
    "413: too large. 503: the store is away."
)


def route(others: Sequence[ApiRoute]) -> ApiRoute:
    def handler(request: AdminRequest) -> Response:
        return json_answer(_description([*others, own], request.admin.url or request.shared.prefix or "/"))

    own = ApiRoute("GET /api/openapi.json", handler, "This description.", Json, starters=True)
    return own


def _description(calls: Sequence[ApiRoute], root: str) -> Json:
    types = [shapes.Error, *(each.answer for each in calls), *(each.body for each in calls)]
    schemas, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    error, answers, bodies = schemas[0], schemas[1 : len(calls) + 1], schemas[len(calls) + 1 :]
    paths: dict[str, Json] = {}
    for each, answer, body in zip(calls, answers, bodies, strict=True):
        paths.setdefault(each.path_format, {})[each.method.lower()] = _operation(each, answer, body, error)
    return {
        "openapi": "3.1.0",
        "info": {"title": "tasktree", "version": version("tasktree-scheduler")},
        "servers": [{"url": root}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(each: ApiRoute, answer: Json, body: Json, error: Json) -> Json:
    places = {"path": each.param_convertors, "query": each.arguments or (), "header": each.headers}
    operation: Json = {
        "operationId": "_".join(
            [each.method.lower(), *re.findall(r"\w+", each.path_format.removeprefix("/api"))]
        ),
        "summary": each.summary,
        "description": f"Roles: {', '.join(sorted(each.roles))}.",
        "parameters": [
            {"name": name, "in": place, "required": place == "path", "schema": schema, "description": meaning}
            for place, names in places.items()
            for name in names
            for schema, meaning in [_ARGUMENTS[name]]
        ],
        "responses": {
            "200": {"description": "Done.", "content": _content(answer, is_text=each.answer is str)},
            "default": {"description": _ERRORS, "content": _content(error)},
        },
    }
    if each.body:
        operation["requestBody"] = {"required": True, "content": _content(body)}
    return operation


def _content(schema: Json, *, is_text: bool = False) -> Json:
    return {"text/plain" if is_text else "application/json": {"schema": schema}}
