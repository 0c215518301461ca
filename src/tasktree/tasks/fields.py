"""The fields of commands and schedules, defined once for reading, for spotting typos and for editors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tasktree.content import internals
from tasktree.content.item import Item, Value
from tasktree.content.names import field_key
from tasktree.content.selection import check_items
from tasktree.errors import Problem, Severity, TasktreeError
from tasktree.recurrence import join_rules
from tasktree.settings.kinds import ANY_SCALAR, METHOD, NAME, SWITCH, TEXT, TYPE, Schema, number, text_of
from tasktree.settings.policies import POLICY_FIELDS, PolicyField, single
from tasktree.tasks.typos import meant

# To YAML, a GUID in braces without quotes is a map with one key.
_BARE_GUID: Schema = {"type": "object", "propertyNames": {"pattern": "^[0-9A-Fa-f-]{32,36}$"}}
_CURLY_QUOTES = tuple(map(chr, range(0x2018, 0x2020)))
# Nearly any text is valid in these, so a value in curly quotes would name something else without an error.
_NAMES_SOMETHING = ("Items", "Notify", "Server", "Mutex", "Work item type", "Only in")
# In Sitecore's files `Parameters` or `Pool` is often the site's own data, but these were probably added for tasktree.
_UNLIKELY_IN_SITECORE = (
    "Only in",
    "After",
    "Finish by",
    "Stuck after",
    "Memory limit",
    "Retry on",
    "Max retry delay",
)
_POLICY = {field.name: field for field in POLICY_FIELDS}
_REFERENCE: Schema = {"anyOf": [ANY_SCALAR, _BARE_GUID]}
_REFERENCES: Schema = {"anyOf": [{"type": "array", "items": _REFERENCE}, _REFERENCE]}


class Form:
    """The fields that one sort of item may have."""

    def __init__(self, *fields: PolicyField) -> None:
        self.fields = fields
        self._by_key = {field_key(name): field for field in fields for name in (field.name, *field.aliases)}
        # A misspelling of Scheduler more probably means Schedule.
        self._names = tuple(field.name for field in fields if field.name != "Scheduler")

    def read(
        self,
        item: Item,
        problems: list[Problem],
        defaults: Mapping[str, str] | None = None,
        only: Iterable[str] | None = None,
    ) -> dict[str, Any]:
        """The item's values by attribute, without empty ones. Bad ones are added to `problems` instead.

        `defaults` are the config's. They apply to the fields that the item does not have.
        With `only`, no other fields are read.
        """
        values = {}
        present: dict[str, str] = {}
        record = internals.record(item)
        nulls, serialized = record.nulls, record.serialized
        for name in record.fields if only is None else only:
            value = record.fields[name]
            field = self._by_key.get(field_key(name))
            if field is None:
                if known := self.mistyped(item, name):
                    advice = f"Did you mean {known}? If it is your own, give it a less similar name."
                    problems.append(problem_at(item, name, f"is not a known field. {advice}"))
                continue
            if serialized and field.in_serialized == "unread":
                if field.name in _UNLIKELY_IN_SITECORE and not is_blank(value):
                    advice = "has no effect in a file that Sitecore wrote; write the schedule as plain YAML."
                    problems.append(problem_at(item, field.name, advice, "warning"))
                continue
            label = name if field.aliases and field_key(name) != field_key(field.name) else field.name
            try:
                if field.name in present:
                    raise ValueError(f"is the same field as {present[field.name]}; remove one of the two.")
                if name in nulls or is_blank(value):
                    parsed = None
                elif field.name in _NAMES_SOMETHING and str(value).startswith(_CURLY_QUOTES):
                    raise ValueError("cannot begin with a quote.")
                else:
                    parsed = field.parse(value)
            except (ValueError, TasktreeError) as error:
                strict = field.in_serialized == "strict"
                problems.append((problem_at if strict else misfit_at)(item, label, str(error)))
                continue
            present[field.name] = label
            if parsed is not None:
                values[field.attribute] = parsed
        if defaults:
            # Sitecore leaves an unticked Async out of its files, so there its absence means off.
            decided = {*present, "Async"} if serialized else present
            values |= read_defaults({name: text for name, text in defaults.items() if name not in decided})
        return values

    def knows(self, name: str) -> bool:
        return field_key(name) in self._by_key

    def mistyped(self, item: Item, name: str) -> str | None:
        """The known field that this hand-written field name is probably a misspelling of, if any."""
        return None if internals.is_serialized(item) else meant(name, self._names, item)

    def misses(self, item: Item, *known: str) -> bool:
        """Whether the item has a misspelling of one of these fields."""
        return any(self.mistyped(item, name) in known for name in item)


def read_defaults(defaults: Mapping[str, str]) -> dict[str, Any]:
    """The config's `defaults`, by attribute."""
    return {_POLICY[name].attribute: _POLICY[name].parse(text) for name, text in defaults.items()}


def problem_at(item: Item, field: str, message: str, severity: Severity = "error") -> Problem:
    value = item.get(field)
    if severity == "error" and isinstance(value, str) and value.startswith(_CURLY_QUOTES):
        message += ' Its quotes are curly ones, which YAML takes for part of the value; type " instead.'
    file, line = internals.place(item, field)
    return Problem(file, line or 1, f"{field}: {message}", severity)


def misfit_at(item: Item, field: str, message: str) -> Problem:
    """A bad value in a field that Sitecore does not have: an error, but only a warning in Sitecore's files."""
    if internals.is_serialized(item):
        return problem_at(
            item, field, f"{message} It is taken for the site's own field and ignored.", "warning"
        )
    return problem_at(item, field, message)


def is_blank(value: Value) -> bool:
    return not (value.strip() if isinstance(value, str) else value)


def has_template(item: Item, guid: str, name: str) -> bool:
    return item.template is not None and (item.template == guid or field_key(item.template) == name)


def _rules(value: Value) -> str:
    if isinstance(value, list):
        return join_rules(_rules(text_of(entry, "a rule")) for entry in value)
    text: str = TEXT.parse(text_of(value, "a rule").strip())
    return text


def _items(value: Value) -> Value:
    check_items(value)
    return value


def _properties(value: Value) -> Value:
    if not isinstance(value, dict):
        raise ValueError("must be a map; put each `name: value` on an indented line of its own.")
    return value


def _parameters(value: Value) -> Value:
    if isinstance(value, str):
        raise ValueError("must be a map, such as {days: 14}, or a list, such as [14].")
    for name in value if isinstance(value, dict) else ():
        if ":" in name or "=" in name:
            raise ValueError(
                f"YAML takes {name!r:.80} for a name; write `name: value`, with a space after the colon."
            )
    return value


def _schedule_names(value: Value) -> tuple[str, ...]:
    entries = value if isinstance(value, list) else text_of(value, "a list of schedules").split(",")
    names = (text_of(each, "a schedule's name").strip() for each in entries)
    return tuple(dict.fromkeys(TEXT.parse(name) for name in names if name))


def _sitecore(*args: Any, **more: Any) -> PolicyField:
    """A field of Sitecore's or SiteCron's own templates."""
    return single(*args, in_serialized="strict", **more)


_IDENTITY = (
    _sitecore("ID", TEXT, "A GUID by which it is known wherever its file moves.", _REFERENCE),
    _sitecore("Template", TEXT, "The name or GUID of its template.", _REFERENCE),
)
_TYPE = _sitecore("Type", TYPE, "The function, class or module to run, or a name listed under `types`.")
_METHOD = _sitecore("Method", METHOD, "The method to call. Default: Execute.")
_SHARED = (
    *_IDENTITY,
    PolicyField(
        "Items",
        _items,
        _REFERENCES,
        "What the method gets as `items`: paths, GUIDs or a Sitecore query.",
        "strict",
    ),
    _sitecore("Last run", TEXT, "Kept current by the agent if present, even when empty."),
    single("Title", TEXT, "Shown to people. Default: the item's name."),
    single("IsDisabled", SWITCH, "SharePoint's opposite of Enabled.", attribute="is_disabled"),
    PolicyField("Properties", _properties, {"type": ["object", "null"]}, "The property bag."),
    single("Work item type", NAME, "Runs only when such work items wait.", _REFERENCE),
    single(
        "Concurrency",
        number(1, 1024),
        "How many jobs may share the waiting work items (default: 1), or run at once if code starts them.",
        in_serialized="unread",
    ),
    PolicyField("After", _schedule_names, _REFERENCES, "The schedules that must succeed first.", "unread"),
    *POLICY_FIELDS,
)

_PARAMETERS = PolicyField(
    "Parameters",
    _parameters,
    {"type": ["object", "array", "null"]},
    "The method's arguments: a map goes by name, a list by position.",
    "unread",
)
_RUN_AS = single("Run as", NAME, "The user that a Shell or Program runs as.", in_serialized="unread")
_WHAT_RUNS = (
    _TYPE,
    _METHOD,
    single("Program", TEXT, "A program to run, with Arguments.", in_serialized="unread"),
    single("Shell", TEXT, "A text for bash, exactly as typed.", in_serialized="unread"),
)
_EVERY_SCHEDULE = (
    _sitecore("Command", TEXT, "The command's path, GUID or name.", _REFERENCE),
    PolicyField(
        "Schedule",
        _rules,
        {"anyOf": [TEXT.schema, {"type": "array", "items": TEXT.schema}]},
        "An interval, a clock rule, start|end|days|when, or a list of clock rules. Empty: runs only by hand.",
        "strict",
        attribute="text",
    ),
    PolicyField("Scheduler", _rules, {}, "Read as Schedule, if there is none.", "unread"),
    _PARAMETERS,
    _RUN_AS,
    *_SHARED,
)

COMMAND = Form(*_IDENTITY, *_WHAT_RUNS, _PARAMETERS, _RUN_AS)
SCHEDULE = Form(*_EVERY_SCHEDULE)
SCHEDULE_WITH_OWN_COMMAND = Form(*_WHAT_RUNS, *_EVERY_SCHEDULE)
SITECRON_JOB = Form(
    _TYPE,
    _METHOD,
    _sitecore("CronExpression", TEXT, "A Quartz expression.", attribute="text"),
    _sitecore("ExecuteExactlyAtDateTime", TEXT, "The time of its only run.", attribute="moment"),
    _sitecore("Parameters", TEXT, "As a=1&b=2."),
    _sitecore("Disable", SWITCH, "On: does not run by itself."),
    _sitecore("ArchiveAfterExecution", SWITCH, "On: removed after it has run.", attribute="archive"),
    *_SHARED,
)
