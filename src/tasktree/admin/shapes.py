"""The JSON that the API takes and gives. Bodies are read by these types, and a test holds the answers to them."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, get_type_hints

from msgspec import Meta, Struct, defstruct, field

from tasktree.site.health.servers import ServerRow
from tasktree.site.tree import saving
from tasktree.site.tree.features import FeatureRow
from tasktree.tasks.saved import FIELDS

Time = Annotated[datetime, Meta(tz=True)]
Key = Annotated[str, Meta(min_length=1, max_length=200)] | int


class NewJob(Struct, forbid_unknown_fields=True):
    """A job to start."""

    task: Annotated[str, Meta(min_length=1, description="A schedule's path, GUID or unique name.")]
    parameters: Annotated[dict[str, Any], Meta(description="Only those that its files declare.")] | None = (
        None
    )
    key: Key | None = None
    unique_for: Annotated[str, Meta(description="A duration, such as 1h.")] | float | None = None
    start_at: Time | None = None


class NewWorkItem(Struct, forbid_unknown_fields=True):
    """A work item to add."""

    type: Annotated[str, Meta(min_length=1, max_length=200)]
    payload: Any = None
    key: Key | None = None
    deliver_at: Time | None = None


NewWork = NewWorkItem | Annotated[list[NewWorkItem], Meta(max_length=1000)]


def _field_schema(name: str) -> dict[str, Any]:
    if name == "Parameters":
        return {"type": ["object", "null"]}
    if name == "Command":
        return {"type": "string"}
    return {"type": ["string", "integer", "boolean", "array", "null"], "items": {"type": "string"}}


ScheduleFields = Annotated[
    dict[str, Any],
    Meta(
        description="A schedule's fields. As in a file, their names ignore case, spaces and underscores.",
        extra_json_schema={
            "properties": {name.lower().replace(" ", "_"): _field_schema(name) for name in FIELDS},
            "required": ["command"],
        },
    ),
]


class Error(Struct):
    error: str


class Count(Struct):
    count: int


class AddedWorkItem(Struct):
    id: Annotated[int | None, Meta(description="Null if an item with its key was waiting already.")]


class Job(Struct):
    handle: str
    name: str
    category: str
    schedule: str | None
    database: str | None
    server: str | None
    priority: str
    state: str
    outcome: str | None
    verdict: str
    reason: str | None
    attempt: int | None
    count: int
    due: Time | None
    started: Time | None
    ended: Time | None
    processed: int | None
    total: int | None
    cpu_seconds: float | None
    peak_memory: int | None


class JobDetails(Job):
    messages: list[str]
    result: Any


class Schedule(Struct):
    path: str
    id: str | None
    schedule: str | None
    command: str | None
    is_async: bool = field(name="async")
    auto_remove: bool
    status: str
    last_run: Time | None
    next_run: Time | None
    problem: str | None
    trouble: str | None
    last_outcome: str | None
    source: str


class Trouble(Struct):
    kind: str
    schedule: str | None
    job: str | None
    since: Time | None
    message: str
    count: int | None


class Cause(Struct):
    verdict: str
    cause: str
    count: int


class TaskReport(Struct):
    task: str
    done: int
    pending: int
    waived: int
    covered: int
    owed: int
    causes: list[Cause]
    deadlines: Annotated[dict[str, int], Meta(description="`met` and `missed`, with a Finish by.")] | None = (
        None
    )


class Run(Struct):
    """A run that is retried. With `dry_run` it has only these keys; otherwise it is a whole job."""

    handle: str
    due: Time | None
    reason: str | None
    task: str | None = None


class WorkItem(Struct):
    id: int
    type: str
    key: str | None
    state: str
    added: Time
    deliver_at: Time | None
    attempts: int
    error: str | None
    payload: Any


def _shape_of(name: str, record: type, **in_json: object) -> Any:
    """The shape of a record of `site`, with the types that its `as_json` changes."""
    return defstruct(name, (get_type_hints(record) | in_json).items())


Feature: Any = _shape_of("Feature", FeatureRow)
Server: Any = _shape_of("Server", ServerRow, status=str, started=Time, seen=Time)
SavedSchedule: Any = _shape_of(
    "SavedSchedule", saving.SavedSchedule, last_run=Time | None, next_run=Time | None
)
