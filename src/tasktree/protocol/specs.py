"""What a job calls. It is stored as JSON, in which `kind` names one of these classes."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import msgspec

_encode = json.JSONEncoder(separators=(",", ":")).encode
_decode = json.JSONDecoder().raw_decode


class _Spec(msgspec.Struct, tag_field="kind", omit_defaults=True, kw_only=True):
    type: str
    method: str | None = None


class OneOffSpec(_Spec, tag="job", kw_only=True):
    arguments: list[Any] = []
    keywords: dict[str, Any] = {}
    properties: dict[str, Any] = {}
    types: Any = None
    trace: dict[str, str] = {}
    enqueued: Any = None
    secret_places: list[int] = []
    """These seven are as in `CallerValues`."""


class AgentSpec(_Spec, tag="agent", kw_only=True):
    agent: str
    """The plain agent's name. Its parameters may hold secrets, so workers take them from the config."""


class ScheduleSpec(_Spec, tag="schedule", kw_only=True):
    """Its paths are relative to the database's folder, so they hold on any server."""

    database: str
    zone: str
    schedule: dict[str, Any]
    command: dict[str, Any] | None = None
    """None if the schedule holds its own command."""
    parameters: list[Any] = []
    own_fields: list[str] = []
    """The names of the fields in its files that tasktree does not read."""
    properties: dict[str, Any] = {}
    items: Any = None
    places: dict[str, str] = {}
    """Where the items that are named by path or ID were last seen."""


class ConsumerSpec(ScheduleSpec, tag="consumer", kw_only=True):
    work: str
    """The type of its work items."""


Spec = OneOffSpec | AgentSpec | ScheduleSpec | ConsumerSpec


class Enqueued(NamedTuple):
    """What `django.tasks` knows of a job, besides its arguments."""

    id: str
    function: str
    backend: str
    queue_name: str
    priority: int
    run_after: float | None
    settings: str | None
    """The caller's settings module, for a site whose config names none."""


class CallerValues(NamedTuple):
    """What code gave a job that it started by its task. It is stored as the job's `overrides`, as a JSON list."""

    arguments: list[Any]
    keywords: dict[str, Any]
    properties: dict[str, Any]
    types: Any = None
    """The note of the types in `[arguments, keywords]`. See `api.typed_values`."""
    trace: dict[str, str] = {}  # noqa: RUF012 (a default that nothing changes)
    """The headers that name the caller's trace."""
    enqueued: Any = None
    """The fields of `Enqueued`, if it came through `django.tasks`."""
    secret_places: list[int] = []  # noqa: RUF012 (a default that nothing changes)
    """Which of the `arguments` are for a parameter whose name looks secret."""

    def dump(self) -> str:
        return _encode(self)

    @staticmethod
    def load(overrides: str | None) -> CallerValues | None:
        """None for the overrides of `run --with`, which are a JSON object."""
        return CallerValues(*_decode(overrides)[0]) if overrides and overrides[0] == "[" else None


class _Stored(msgspec.Struct):
    """msgspec prepares a class's conversion once, but a bare union's at every call."""

    spec: Spec


# The standard library reads and writes the JSON, because it keeps text that is not valid UTF-8.
def dump(spec: Spec) -> str:
    given = {name: value for name in spec.__struct_fields__ if (value := getattr(spec, name))}
    return _encode({"kind": spec.__struct_config__.tag, "type": spec.type, **given})


def load(text: str) -> Spec:
    return msgspec.convert({"spec": _decode(text)[0]}, _Stored).spec
