"""The fields of commands and schedules, defined once for reading, for spotting typos and for editors."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from tasktree.content.item import Item, Value
from tasktree.content.names import field_key
from tasktree.content.selection import check_items
from tasktree.errors import Problem, Severity, TasktreeError
from tasktree.planner import CatchUp, OnHoliday, Overlap
from tasktree.recurrence import parse_holidays
from tasktree.settings.kinds import (
    ANY_SCALAR,
    DURATION,
    METHOD,
    NAME,
    SWITCH,
    TEXT,
    TYPE,
    ZONE,
    Kind,
    Schema,
    choice,
    number,
)
from tasktree.tasks.priority import Priority
from tasktree.tasks.schedule import Lock
from tasktree.tasks.typos import meant

# To YAML, a GUID in braces without quotes is a map with one key.
_BARE_GUID: Schema = {"type": "object", "propertyNames": {"pattern": "^[0-9A-Fa-f-]{32,36}$"}}
_CURLY_QUOTES = tuple(map(chr, range(0x2018, 0x2020)))
_REFERENCE: Schema = {"anyOf": [ANY_SCALAR, _BARE_GUID]}
# A URL may hold the separators itself, so it ends only at a space or before the next URL.
_SCHEME = r"[A-Za-z][\w+.-]{0,30}://"
_ENTRY = re.compile(rf"{_SCHEME}\S*?(?=[,;|]?(?:\s|$)|[,;|]{_SCHEME})|[^,;|\s][^,;|\n]*")


@dataclass(frozen=True, slots=True)
class Field:
    """`parse` gets a value that is not empty, and raises ValueError or a TasktreeError."""

    name: str
    attribute: str
    parse: Callable[[Value], Any]
    schema: Schema
    help: str


def _text(value: Value, wanted: str) -> str:
    if not isinstance(value, str):
        found = "list" if isinstance(value, list) else "map"
        raise ValueError(f"is a {found}; write {wanted}, in quotes if it begins with [ or {{.")
    return value.strip()


def _one(name: str, attribute: str, kind: Kind, help: str, schema: Schema | None = None) -> Field:
    def parse(value: Value) -> Any:
        return kind.parse(_text(value, kind.wanted))

    return Field(name, attribute, parse, schema or kind.schema, help)


def _many(
    name: str, attribute: str, kind: Kind, collect: Callable[[tuple[Any, ...]], Any], help: str
) -> Field:
    """A YAML list, or entries in one text with commas, semicolons or bars between them."""

    def parse(value: Value) -> Any:
        texts = [_text(each, kind.wanted) for each in (value if isinstance(value, list) else [value])]
        entries = (entry.strip() for text in texts for entry in _ENTRY.findall(text))
        return collect(tuple(dict.fromkeys(kind.parse(entry) for entry in entries if entry)))

    return Field(
        name, attribute, parse, {"anyOf": [{"type": "array", "items": kind.schema}, ANY_SCALAR]}, help
    )


def _items(value: Value) -> Value:
    check_items(value)
    return value


def _properties(value: Value) -> Value:
    if not isinstance(value, dict):
        raise ValueError("must be a map; put each `name: value` on an indented line of its own.")
    return value


def _options(members: Iterable[Any]) -> Kind:
    return choice({member.value: member for member in members})


class Form:
    """The fields that one sort of item may have."""

    def __init__(self, *fields: Field) -> None:
        self.fields = fields
        self._by_key = {field_key(field.name): field for field in fields}
        self._names = tuple(field.name for field in fields)
        self._parse_text = functools.lru_cache(maxsize=1024)(self._parse)  # Items repeat each other.

    def read(self, item: Item, problems: list[Problem]) -> dict[str, Any]:
        """The item's values by attribute, without empty ones. Bad ones are added to `problems` instead."""
        values = {}
        nulls = item.record.nulls
        for name, value in item.record.fields.items():
            if name in nulls:
                value = ""
            try:
                if type(value) is str and len(value) < 500:
                    attribute, parsed = self._parse_text(name, value)
                else:
                    attribute, parsed = self._parse(name, value)
            except (ValueError, TasktreeError) as error:
                problems.append(problem_at(item, self._by_key[field_key(name)].name, str(error)))
                continue
            if parsed is not None:
                values[attribute] = parsed
            elif not attribute and (known := self.mistyped(item, name)):
                advice = f"Did you mean {known}? If it is your own, give it a less similar name."
                problems.append(problem_at(item, name, f"is not a known field. {advice}"))
        return values

    def _parse(self, name: str, value: Value) -> tuple[str, Any]:
        """No attribute for a field that is not known, and no value for one that is empty."""
        field = self._by_key.get(field_key(name))
        if field is None:
            return "", None
        return field.attribute, None if is_blank(value) else field.parse(value)

    def mistyped(self, item: Item, name: str) -> str | None:
        """The known field that a hand-written item's field is a near miss of."""
        return None if item.serialized else meant(name, self._names, item)

    def misses(self, item: Item, *known: str) -> bool:
        """Whether the item has a near miss of one of these fields."""
        return any(self.mistyped(item, name) in known for name in item)


def problem_at(item: Item, field: str, message: str, severity: Severity = "error") -> Problem:
    value = item.get(field)
    if severity == "error" and isinstance(value, str) and value.startswith(_CURLY_QUOTES):
        message += ' Its quotes are curly ones, which YAML takes for part of the value; type " instead.'
    return Problem(item.file, item.line(field) or 1, f"{field}: {message}", severity)


def is_blank(value: Value) -> bool:
    return not (value.strip() if isinstance(value, str) else value)


def has_template(item: Item, guid: str, name: str) -> bool:
    return item.template is not None and (item.template == guid or field_key(item.template) == name)


_IDENTITY = (
    _one("ID", "id", TEXT, "A GUID by which it is known wherever its file moves.", _REFERENCE),
    _one("Template", "template", TEXT, "The name or GUID of its template.", _REFERENCE),
)
_TYPE = _one("Type", "type", TYPE, "The class or module to run, or a name listed under `types`.")
_METHOD = _one("Method", "method", METHOD, "The method to call. Default: Execute.")
_PRIORITY = choice({each.label: each for each in Priority})
_OCCASION = choice({name: name for name in ("failure", "success", "recovery", "late")})
_SHARED = (
    *_IDENTITY,
    Field(
        "Items",
        "items",
        _items,
        {"anyOf": [{"type": "array", "items": _REFERENCE}, _REFERENCE]},
        "What the method gets as `items`: paths, GUIDs or a Sitecore query.",
    ),
    _one("Last run", "last_run", TEXT, "Kept current by the agent if present, even when empty."),
    _one("Async", "is_async", SWITCH, "On: runs beside other jobs. Off (default): takes its turn."),
    _one("Auto remove", "auto_remove", SWITCH, "On: once expired, the file goes to the recycle bin."),
    _one("Enabled", "enabled", SWITCH, "Off: does not run by itself. Default: on."),
    _one("Title", "title", TEXT, "Shown to people. Default: the item's name."),
    _one("Category", "category", NAME, "Shown to people. Default: schedule."),
    _one("Time zone", "zone", ZONE, "An IANA name. Default: the config's."),
    _one("Overlap", "overlap", _options(Overlap), "When due while its last job is active. Default: skip."),
    _one("Catch up", "catch_up", _options(CatchUp), "Which missed occurrences run. Default: once."),
    _many(
        "Holidays",
        "holidays",
        TEXT,
        functools.lru_cache(maxsize=256)(parse_holidays),
        "Countries (US), regions (DE-BY) and dates.",
    ),
    _one("On holiday", "on_holiday", _options(OnHoliday), "Drop the run (skip, default) or move it (next)."),
    _one("Priority", "priority", _PRIORITY, "Which waiting job starts first. Default: Normal."),
    _one("Timeout", "timeout", DURATION, "How long a job may run. Default: no limit."),
    _one("Retries", "retries", number(0, 1_000_000), "Further attempts after a failed one. Default: 0."),
    _one("Retry delay", "retry_delay", DURATION, "The first wait, doubled each time. Default: 10s."),
    Field("Properties", "properties", _properties, {"type": ["object", "null"]}, "The property bag."),
    _many("Notify", "notify", TEXT, tuple, "Mail addresses, Apprise URLs, or names from the config."),
    _many("Notify on", "notify_on", _OCCASION, frozenset, "Default: failure, recovery, late."),
    _one("Lock", "lock", _options(Lock), "One job in all (Job, default), per server, or per database."),
    _one("Server", "server", NAME, "The only server that runs it. Default: any."),
    _one("Mutex", "mutex", NAME, "Jobs that share this name never run together."),
    _one("Work item type", "work_item_type", NAME, "Runs only when such work items wait.", _REFERENCE),
)

COMMAND = Form(*_IDENTITY, _TYPE, _METHOD)
SCHEDULE = Form(
    _one("Command", "command", TEXT, "The command's path, GUID or name.", _REFERENCE),
    _one("Schedule", "text", TEXT, "start|end|days|when, or a when alone. Empty: runs only by hand."),
    *_SHARED,
)
SITECRON_JOB = Form(
    _TYPE,
    _METHOD,
    _one("CronExpression", "text", TEXT, "A Quartz expression."),
    _one("ExecuteExactlyAtDateTime", "moment", TEXT, "The time of its only run."),
    _one("Parameters", "parameters", TEXT, "As a=1&b=2."),
    _one("Disable", "disable", SWITCH, "On: does not run by itself."),
    _one("ArchiveAfterExecution", "archive", SWITCH, "On: removed after it has run."),
    *_SHARED,
)
