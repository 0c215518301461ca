"""What a saved schedule may be: its path and its fields, from what code gives to the record of an item."""

from __future__ import annotations

import enum
import functools
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec

from tasktree.content.formats.literals import as_typed, literal
from tasktree.content.formats.record import Place, Record, Value, shared
from tasktree.content.item import Item
from tasktree.content.names import field_key, fold, path_key
from tasktree.errors import Problem, TasktreeError
from tasktree.host import clock
from tasktree.settings.kinds import is_address, is_url, shown, suggestion
from tasktree.settings.policies import POLICY_FIELDS
from tasktree.store.saved_schedules import SavedRow
from tasktree.tasks.fields import problem_at
from tasktree.tasks.foreign import BUILT_IN, NO_PARAMETERS, SAY_WHAT_RUNS
from tasktree.tasks.schedule import Schedule

# `Retry on` names modules to import.
_POLICY = [field.name for field in POLICY_FIELDS if field.name != "Retry on"]
FIELDS = ("Command", "Schedule", "After", "Title", "Parameters", *_POLICY)
LONGEST_PATH = 400
MOST_FOLDERS = 10
LONGEST_TEXT = 1000
LARGEST_FIELDS = 16 << 10
DEEPEST_PARAMETERS = 20
FROM_CODE = "from code:"
"""Stands before each address in a saved schedule's `Notify`, which may be a customer's and gets shorter messages."""

_BY_KEY = {field_key(name): name for name in FIELDS} | {"isasync": "Async", "locktype": "Lock"}
_TIMING = ("Schedule", "Time zone", "Enabled")
_GIVEN_BY_TASKTREE = {"items", "command", "schedule", "workitem"}
_ZONE_NAME = re.compile(r"UTC|\w+/[\w/+-]+")
_UNUSABLE = re.compile("[\0\ud800-\udfff]")


class ScheduleError(TasktreeError, ValueError):
    """A schedule that cannot be saved or deleted. The message can be shown to whoever typed the values."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        head = message.partition(":")[0]
        self.field = head if head in FIELDS else None
        """The field at fault, as a file would name it. None if it is the path, or no single field."""


def checked_path(path: object, root: str) -> str:
    """The path from the schedule root on. It may be given in full, as `list` shows it."""
    if not isinstance(path, str):
        raise ScheduleError("The path must be text, such as Tenants/7/Digest.")
    for start in (f"{root}/", f"{root}/".removeprefix("/sitecore")):
        if fold(path[: len(start)]) == fold(start):
            path = path[len(start) :]
            break
    if len(path) > LONGEST_PATH:
        raise ScheduleError(f"The path is too long; it may have {LONGEST_PATH} characters.")
    names = path.split("/")
    if len(names) > MOST_FOLDERS + 1:
        raise ScheduleError(f"The path is too deep; it may have {MOST_FOLDERS} folders.")
    for name in names:
        if name in ("", ".", ".."):
            fault = f"has the part {name!r}" if name else "has an empty part"
        elif name != name.strip():
            fault = "has a space at the start or end of a part"
        elif "\\" in name or not _is_one_line(name):
            fault = "has a backslash or a control character"
        elif "\ufffd" in name:  # Two names that were decoded wrongly would become the same path.
            fault = "has a character that was not sent as UTF-8"
        elif name.startswith("__"):
            fault = "has a part that begins with __"
        else:
            continue
        raise ScheduleError(f"The path {path!r:.100} {fault}; write names with one / between them.")
    return path


def checked_fields(given: Mapping[str, object]) -> dict[str, Any]:
    """The fields as JSON data, under the names and in the order of `FIELDS`. One that is None is left out."""
    found: dict[str, Any] = {}
    for typed, value in given.items():
        if (name := _BY_KEY.get(field_key(typed))) is None:
            advice = suggestion(typed[:100], FIELDS) or f" It takes {', '.join(FIELDS)}."
            raise ScheduleError(f"A saved schedule cannot have the field {shown(typed)}.{advice}")
        if name in found:
            raise ScheduleError(f"{name}: is given twice.")
        if value is not None:
            found[name] = _parameters(value) if name == "Parameters" else _setting(name, value)
    if not found.get("Command"):
        raise ScheduleError("Command: is missing; name the command that this schedule runs.")
    return {name: found[name] for name in FIELDS if name in found and found[name] != {}}


def dump(fields: Mapping[str, Any]) -> str:
    text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
    if len(text.encode()) > LARGEST_FIELDS:
        raise ScheduleError(
            f"The schedule is too large; its fields may take {LARGEST_FIELDS >> 10} KiB together."
        )
    return text


def may_have(row: SavedRow, field: str) -> bool:
    """Whether the row may have the field, without parsing its JSON. A parameter of that name also makes it true."""
    return f'"{field}":' in (row.fields or "")


def timing_of(fields: Mapping[str, Any]) -> str:
    return json.dumps([fields.get(name) for name in _TIMING])


def record_from(path: str, fields: str) -> Record:
    """What a reader would make of a file with these fields, in which all text stands in quotes."""
    quoted: list[Place] = []
    read = msgspec.json.decode(fields)
    for name, value in read.items():
        read[name] = shared(value) if type(value) is str else _as_read(value, (name,), quoted)
    return Record(read, path=path, quoted=tuple(quoted))


def _as_read(value: Any, at: Place, quoted: list[Place]) -> Value:
    """Adds to `quoted` the place of each text that would be a number, true, false or null without quotes."""
    if isinstance(value, dict):
        return {name: _as_read(each, (*at, name), quoted) for name, each in value.items()}
    if isinstance(value, list):
        return [_as_read(each, (*at, index), quoted) for index, each in enumerate(value)]
    if isinstance(value, str) and literal(value) is not value:
        quoted.append(at)
    return as_typed(value)


def restrict(item: Item, schedule: Schedule, types: Mapping[str, str]) -> None:
    """Add problems for what a file may have and a saved schedule may not, and mark its addresses as FROM_CODE."""
    names = schedule.type, schedule.method, types.get(schedule.type)
    if _runs_its_parameters(*names) and "Parameters" in item:
        schedule.problems += (Problem(None, None, NO_PARAMETERS),)
    if schedule.notify and "Notify" in item:
        if any(map(is_url, schedule.notify)):
            schedule.problems += (problem_at(item, "Notify", "takes mail addresses, and no URL."),)
        schedule.notify = tuple(FROM_CODE + each if is_address(each) else each for each in schedule.notify)


@functools.lru_cache(maxsize=256)
def _runs_its_parameters(*names: str | None) -> bool:
    return any(
        each.replace(":", ".").startswith(BUILT_IN) or each.endswith("call_command") for each in names if each
    )


def labelled(schedules: Iterable[Schedule]) -> list[Problem]:
    """The problems of saved schedules, each once, with the path of the first that has it in place of a file."""
    paths: dict[Problem, list[str]] = {}
    for schedule in schedules:
        for problem in schedule.problems:
            paths.setdefault(problem, []).append(schedule.path)
    return [
        each if each.file else Problem(None, None, f"{label(found)}: {each.message}", each.severity)
        for each, found in paths.items()
    ]


def label(paths: list[str]) -> str:
    first = min(paths, key=path_key)
    return f"The saved schedule {first}" + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")


def _is_one_line(text: str) -> bool:
    return text.isprintable() or not any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in text)


def _setting(name: str, value: object, *, in_list: bool = False) -> Any:
    if isinstance(value, list | tuple) and not in_list:
        return [_setting(name, each, in_list=True) for each in value]
    if isinstance(value, enum.Enum):
        value = value.value if isinstance(value.value, str) else value.name
    elif isinstance(value, timedelta):
        if value.microseconds or value < timedelta(0):
            raise ScheduleError(f"{name}: must be a whole number of seconds, and not negative.")
        value = f"{value // timedelta(seconds=1)}s"
    elif isinstance(value, datetime) and name == "Schedule":
        if value.tzinfo is None:
            raise ScheduleError("Schedule: a datetime needs a time zone.")
        if not 1 < value.year < 9999:
            raise ScheduleError("Schedule: give a time in the years 2 to 9998.")
        value = f"once at {clock.iso(math.ceil(value.timestamp()))}"
    elif isinstance(value, date | time) and name == "Schedule":
        raise ScheduleError("Schedule: give a rule such as `daily at 07:00`, or a datetime with a time zone.")
    elif isinstance(value, tzinfo):
        if not (isinstance(value, ZoneInfo) or _ZONE_NAME.fullmatch(str(value))):
            raise ScheduleError(f"{name}: give a zone that has a name, such as Europe/Oslo or UTC.")
        value = str(value)
    elif isinstance(value, float) and value.is_integer():  # As some JSON writers give a whole number.
        value = int(value)
    elif isinstance(value, date):
        value = str(value)
    if isinstance(value, str):
        if len(value) > LONGEST_TEXT:
            raise ScheduleError(f"{name}: is too long; it may have {LONGEST_TEXT:,} characters.")
        if not _is_one_line(value := value.strip()):
            raise ScheduleError(f"{name}: must be one line, without control characters.")
    elif not (isinstance(value, int) and abs(value) < 2**63):
        raise ScheduleError(f"{name}: must be text, a whole number, true or false.")
    return value


def _parameters(value: object) -> Any:
    if not isinstance(value, Mapping):
        raise ScheduleError("Parameters: must be a map of names and values.")
    room = LARGEST_FIELDS

    def plain(each: object, depth: int) -> Any:
        nonlocal room
        room -= 1 + (len(each) if isinstance(each, str) else 0)
        if room < 0 or depth > DEEPEST_PARAMETERS:
            raise ScheduleError(
                f"Parameters: are too large; they may take {LARGEST_FIELDS >> 10} KiB, in {DEEPEST_PARAMETERS} levels."
            )
        if isinstance(each, enum.Enum):
            return plain(each.value if isinstance(each.value, str | int) else each.name, depth)
        if isinstance(each, timedelta):
            return _setting("Parameters", each)
        if isinstance(each, Mapping):
            if not all(isinstance(name, str) for name in each):
                raise ScheduleError("Parameters: every name in a map must be text.")
            return {plain(name, depth): plain(inner, depth + 1) for name, inner in each.items()}
        if isinstance(each, list | tuple):
            return [plain(inner, depth + 1) for inner in each]
        if isinstance(each, date | time | UUID | Decimal):
            return each.isoformat() if isinstance(each, date | time) else str(each)
        if isinstance(each, str) and _UNUSABLE.search(each):
            raise ScheduleError("Parameters: a text holds a NUL character, or is not valid Unicode.")
        if isinstance(each, int | float) and not abs(each) < (1e100 if isinstance(each, int) else math.inf):
            raise ScheduleError("Parameters: a number is too large, or is not a number.")
        if each is None or isinstance(each, str | int | float):
            return each
        raise ScheduleError(f"Parameters: a value of the type {type(each).__name__} cannot be saved.")

    found = plain(value, 0)
    for name in found:
        if field_key(name) in _GIVEN_BY_TASKTREE | SAY_WHAT_RUNS:
            raise ScheduleError(f"Parameters: {shown(name)} cannot be set by a saved schedule.")
    return dict(sorted(found.items()))  # So that the same parameters in another order are no change.
