"""What a reader makes of one file, whatever its format."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from tasktree.content.names import field_key, parse_guid
from tasktree.errors import Problem, Severity

Value: TypeAlias = "str | list[Value] | dict[str, Value]"
Place = tuple[str | int, ...]

HANDWRITTEN_LIMIT = 1 << 20
SERIALIZED_LIMIT = 256 << 20
TOO_LARGE_BY_HAND = "the file is over the limit of 1 MiB for a hand-written file; keep large data elsewhere."
TOO_LARGE = "the file is over the limit of 256 MiB for a serialized Sitecore file; move it out of the tree."


_LONGEST_SHARED = 60
_same_text = lru_cache(maxsize=1024)(str)
_NOTHING_INHERITED: Mapping[str, Origin] = {}
ReadLater = Callable[[str], Value]
"""Reads the field of this name from the file."""

LONGEST_KEPT = 1 << 15
"""The most characters of one value that are kept in memory."""
MOST_KEPT = 1 << 20
"""The most characters of all values together. After that, only values as short as ALWAYS_KEPT are kept."""
ALWAYS_KEPT = 256


class Origin(NamedTuple):
    """Where an inherited field stands: the path of the standard values item, its file and the line."""

    path: str
    file: Path | None
    line: int | None


class Slip(NamedTuple):
    """A value that YAML may have read otherwise than it was meant."""

    place: Place
    line: int
    message: str
    severity: Severity = "error"


@dataclass(slots=True)
class Record:
    """An item's content. `readable` is off if the fields are only what could be saved from a broken file."""

    fields: dict[str, Value] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    id: str | None = None
    template: str | None = None
    template_name: str | None = None
    path: str | None = None
    parent_id: str | None = None
    database: str | None = None
    serialized: bool = False
    readable: bool = True
    problems: tuple[Problem, ...] = ()
    nulls: tuple[str, ...] = ()  # The fields that hold a bare `null` or `~`.
    # Where a list or map has text in quotes that would be a number, true, false or null without them.
    quoted: tuple[Place, ...] = ()
    slips: tuple[Slip, ...] = ()
    branch_id: str | None = None  # The branch template from which Sitecore made the item.
    inherited: Mapping[str, Origin] = field(default_factory=lambda: _NOTHING_INHERITED)
    _names: dict[str, str] | None = field(default=None, init=False, repr=False, compare=False)

    def names(self) -> dict[str, str]:
        """The fields' names as spelled, by their keys. Not to be changed, and no field may be added afterwards."""
        if self._names is None:
            self._names = _names_by_key(tuple(self.fields))
        return self._names

    def spelling(self, name: str) -> str | None:
        """The field's name as it is spelled here; None if there is no such field."""
        return name if name in self.fields else self.names().get(field_key(name))

    def setting(self, name: str) -> Value:
        """A field of tasktree's own, in which a bare `null` or `~` is empty: YAML tools write that for none."""
        spelled = self.spelling(name)
        return "" if spelled is None or spelled in self.nulls else self.fields[spelled]


def shared(text: str) -> str:
    """One object for equal short texts: thousands of files repeat the same names and values."""
    return _same_text(text) if len(text) <= _LONGEST_SHARED else text


@lru_cache(maxsize=32)
def layout(names: tuple[str, ...], lines: tuple[int, ...]) -> dict[str, int]:
    """A record's `lines`, shared by all files that have the same fields on the same lines."""
    return dict(zip(names, lines, strict=True))


def record_of(
    fields: dict[str, Value], lines: dict[str, int], file: Path | str | None, nulls: tuple[str, ...] = ()
) -> Record:
    """The record of a hand-written item, whose ID and template are among its fields."""
    record = Record(fields, lines, nulls=nulls)
    names = record.names()
    if "id" in names and (value := record.setting(name := names["id"])):
        record.id = parse_guid(value) if isinstance(value, str) else None
        if record.id is None:
            message = (
                f"{name}: {value!r:.80} is not a GUID; write one like "
                "{0DE95AE4-41AB-4D01-9EB0-67441B7C2450}, or give this field another name."
            )
            record.problems = (Problem(Path(file) if file else None, lines.get(name), message),)
    if "template" in names and isinstance(value := record.setting("Template"), str) and value.strip():
        guid = parse_guid(value)
        record.template = guid or value.strip()
        record.template_name = None if guid else value.strip(" /").rpartition("/")[2]
    return record


@lru_cache(maxsize=256)
def _names_by_key(names: tuple[str, ...]) -> dict[str, str]:
    """Shared by all records that have the same field names."""
    return {field_key(name): name for name in reversed(names)}


class PartlyReadFields(UserDict[str, Any]):
    """The fields of a large file, whose long values are read only when they are asked for.

    Every agent reads every item, and would otherwise hold hundreds of megabytes that no schedule uses.
    """

    def __getitem__(self, name: str) -> Value:
        value: Value | ReadLater = self.data[name]
        return value(name) if callable(value) else value
