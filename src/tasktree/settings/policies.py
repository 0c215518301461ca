"""The policy fields: those that a schedule may have, and that the config's `defaults` may give to all."""

from __future__ import annotations

import enum
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from tasktree.content.formats.record import Place, Value
from tasktree.errors import TasktreeError
from tasktree.planner import CatchUp, OnHoliday, Overlap
from tasktree.recurrence import parse_finish_by, parse_holidays
from tasktree.settings.kinds import (
    ANY_SCALAR,
    DURATION,
    FOLDED_NAME,
    NAME,
    SIZE,
    SWITCH,
    TEXT,
    ZONE,
    Schema,
    ValueKind,
    choice,
    is_address,
    is_url,
    number,
    parse_exception_name,
    shown,
    suggestion,
    text_of,
)
from tasktree.settings.shapes import WITH_VARIABLE, DocumentReader, Key, Section, SectionValues

# A URL may hold the separators itself, so it ends only at a space or before the next URL.
_SCHEME = r"[A-Za-z][\w+.-]{0,30}://"
_ENTRY = re.compile(rf"{_SCHEME}\S*?(?=[,;|]?(?:\s|$)|[,;|]{_SCHEME})|[^,;|\s][^,;|\n]*")

# How a field is treated in a file that Sitecore wrote. There, a site may use one of our names for its own data.
#   strict:  it is Sitecore's or SiteCron's own field, so a bad value is an error.
#   lenient: a bad value gets a warning and is ignored.
#   unread:  the field is never read.
InSerialized = Literal["strict", "lenient", "unread"]


class Lock(enum.StrEnum):
    JOB = "Job"
    NONE = "None"
    CONTENT_DATABASE = "ContentDatabase"


@dataclass(slots=True, eq=False)
class PolicyField:
    """`parse` gets a value that is not empty, and raises ValueError or a TasktreeError."""

    name: str
    parse: Callable[[Value], Any]
    schema: Schema
    help: str
    in_serialized: InSerialized = "lenient"
    aliases: tuple[str, ...] = ()
    attribute: str = ""
    """The name of its value in a Schedule or a Command. By default `Retry delay` gives `retry_delay`."""

    def __post_init__(self) -> None:
        self.attribute = self.attribute or self.name.lower().replace(" ", "_")


def entries_of(value: Value, wanted: str) -> list[str]:
    """A YAML list, or entries in one text with commas, semicolons, bars or line breaks between them."""
    texts = [text_of(each, wanted) for each in (value if isinstance(value, list) else [value])]
    return [entry.strip() for text in texts for entry in _ENTRY.findall(text.strip())]


def single(name: str, kind: ValueKind, help: str, schema: Schema | None = None, **more: Any) -> PolicyField:
    """A field that holds one value."""

    def parse(value: Value) -> Any:
        return kind.parse(text_of(value, kind.wanted).strip())

    return PolicyField(name, parse, schema or kind.schema, help, **more)


def several(
    name: str, kind: ValueKind, collect: Callable[[tuple[Any, ...]], Any], help: str, **more: Any
) -> PolicyField:
    """A field that holds any number of entries."""

    def parse(value: Value) -> Any:
        return collect(tuple(dict.fromkeys(map(kind.parse, entries_of(value, kind.wanted)))))

    schema = {"anyOf": [{"type": "array", "items": kind.schema}, ANY_SCALAR]}
    return PolicyField(name, parse, schema, help, **more)


def _members(members: Iterable[Any], prefix: str | None = None) -> ValueKind:
    return choice({member.value: member for member in members}, prefix)


def _memory_limit(text: str) -> int:
    size: int = SIZE.parse(text)
    if 0 < size < 1 << 20:
        raise ValueError(f"{size} bytes are too few for any job; write a size such as 512M or 2G.")
    return size


_PRIORITIES = ("Lowest", "BelowNormal", "Normal", "AboveNormal", "Highest")
_PRIORITY = choice({name: rank for rank, name in enumerate(_PRIORITIES)}, prefix="ThreadPriority")
_LOCK = _members(Lock, prefix="SPJobLockType")
OCCASIONS = "failure", "success", "recovery", "late", "stuck", "invalid", "owed", "at_risk", "overdue"
_OCCASION = choice({name: name for name in OCCASIONS})

POLICY_FIELDS = (
    single(
        "Async",
        SWITCH,
        "On: runs beside other jobs. Off (default): takes its turn.",
        in_serialized="strict",
        attribute="is_async",
    ),
    single(
        "Auto remove", SWITCH, "On: once expired, the file goes to the recycle bin.", in_serialized="strict"
    ),
    single("Enabled", SWITCH, "Off: does not run by itself. Default: on."),
    several(
        "Only in",
        FOLDED_NAME,
        tuple,
        "The environments in which it is enabled. Default: all.",
        in_serialized="unread",
    ),
    single("Category", NAME, "Shown to people. Default: schedule."),
    single("Time zone", ZONE, "An IANA or Windows name. Default: the config's.", attribute="zone"),
    single("Overlap", _members(Overlap), "When due while its last job is active. Default: skip."),
    single("Catch up", _members(CatchUp), "Which missed occurrences run. Default: once."),
    several("Holidays", TEXT, parse_holidays, "Countries (US), regions (DE-BY) and dates."),
    single("On holiday", _members(OnHoliday), "Skip the run (default), or move it to a working day."),
    single("Priority", _PRIORITY, "Which waiting job starts first. Default: Normal."),
    single("Timeout", DURATION, "How long a job may run. Default: no limit."),
    single(
        "Expires",
        DURATION,
        "A job that has not begun so long after its time is cancelled. Default: never.",
        in_serialized="unread",
    ),
    single(
        "Stuck after",
        DURATION,
        "When a running job is reported as stuck. Default: three times its longest recent success.",
        in_serialized="unread",
    ),
    single(
        "Finish by",
        ValueKind(
            parse_finish_by, "a time of day, such as 06:00, or a duration, such as 2h", DURATION.schema
        ),
        "When a run must have succeeded: a time of day, or a duration from its due time. Default: no deadline.",
        in_serialized="unread",
    ),
    single(
        "Memory limit",
        ValueKind(_memory_limit, SIZE.wanted, SIZE.schema),
        "The most memory that a job's processes may use together, as 2G. Default: no limit.",
        in_serialized="unread",
    ),
    single("Retries", number(0, 1000000), "Further attempts after a failed one. Default: 0."),
    single("Retry delay", DURATION, "The first wait, doubled each time. Default: 10s."),
    single(
        "Max retry delay",
        DURATION,
        "The most that the wait doubles to. Default: a day.",
        in_serialized="unread",
    ),
    several(
        "Retry on",
        ValueKind(parse_exception_name, "an exception's name", TEXT.schema),
        tuple,
        "Only these exceptions are retried, besides timeouts and interruptions. Default: every failure.",
        in_serialized="unread",
    ),
    several("Notify", TEXT, tuple, "Mail addresses, Apprise URLs, or names from the config."),
    several("Notify on", _OCCASION, frozenset, "Default: all but success."),
    single(
        "Lock", _LOCK, "One job in all (Job, default), per server, or per database.", aliases=("LockType",)
    ),
    single("Server", NAME, "The name or tag of the servers that may run it. Default: any."),
    single("Mutex", NAME, "Jobs that share this name never run together."),
    single(
        "Pool",
        FOLDED_NAME,
        "One of the config's `pools`, which limits how many of its jobs run at once.",
        in_serialized="unread",
    ),
)

NO_ENVIRONMENT = (
    "this site has no environment; add `environment: NAME` to the config, or set $TASKTREE_ENVIRONMENT."
)


class _Default(Struct):
    """A policy field's value. It is checked and kept as text, with one line for each entry of a list."""

    field: PolicyField

    def read(self, value: Value, at: Place, reader: DocumentReader) -> Any:
        before = len(reader.problems)
        expanded = reader.expand(value, at)
        if len(reader.problems) > before or not (expanded.strip() if isinstance(expanded, str) else expanded):
            return None
        try:
            self.field.parse(expanded)
        except (ValueError, TasktreeError) as error:
            from_environment = f"cannot use the value that comes from the environment. {self.field.help}"
            return reader.report(at, str(error) if expanded == value else from_environment)
        return expanded.strip() if isinstance(expanded, str) else "\n".join(expanded)

    def schema(self) -> Schema:
        return {"anyOf": [self.field.schema, WITH_VARIABLE]}


DEFAULTS = Section(
    {each.name: Key(_Default(each), each.help, aliases=each.aliases) for each in POLICY_FIELDS}
)


def check_defaults(config: SectionValues, reader: DocumentReader) -> None:
    """Report defaults that name something which the config does not have."""
    defaults = config.get("defaults", {})
    if "Pool" in defaults and (fault := pool_fault(defaults["Pool"], config.get("pools", {}))):
        reader.report(defaults.places["Pool"], fault)
    if "Only in" in defaults and "environment" not in config:
        reader.report(defaults.places["Only in"], NO_ENVIRONMENT)
    environments = entries_of(list(config.get("environments", ())), "text")
    if fault := environments_fault(entries_of(defaults.get("Only in", ""), "text"), environments):
        reader.report(defaults.places["Only in"], fault)
    for entry in entries_of(defaults.get("Notify", ""), "text"):
        if fault := recipient_fault(entry, config.get("notifications", {})):
            reader.report(defaults.places["Notify"], fault)


def environments_fault(names: Iterable[str], environments: Collection[str]) -> str | None:
    """What is wrong with names of environments, if the config lists those that there are."""
    for name in names if environments else ():
        if name.casefold() not in map(str.casefold, environments):
            return (
                f"{shown(name)} is not among the config's `environments`, which are {', '.join(environments)}; "
                f"correct it, or add it there.{suggestion(name, environments)}"
            )
    return None


def pool_fault(pool: str, pools: Collection[str]) -> str | None:
    """What is wrong with the name of a pool, if anything."""
    if pool.casefold() in map(str.casefold, pools):
        return None
    return (
        f"there is no pool {shown(pool)}; declare it in the config, as in `pools: {{NAME: 3}}`."
        f"{suggestion(pool, pools)}"
    )


def recipient_fault(entry: str, names: Collection[str]) -> str | None:
    """What is wrong with an entry of Notify, if anything. `names` are those under `notifications`."""
    if is_address(entry) or is_url(entry) or entry.lower() in map(str.lower, names):
        return None
    return (
        f"{shown(entry)} is no mail address, no Apprise URL and no name under `notifications` in the "
        f"config; add it there, or correct it.{suggestion(entry, names)}"
    )
