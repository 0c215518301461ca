"""What a reader makes of one file, whatever its format."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from tasktree.content.names import field_key, parse_guid
from tasktree.errors import Problem

Value: TypeAlias = "str | list[Value] | dict[str, Value]"

HANDWRITTEN_LIMIT = 1 << 20
SERIALIZED_LIMIT = 256 << 20
TOO_LARGE_BY_HAND = "the file is over the limit of 1 MiB for a hand-written file; keep large data elsewhere."
TOO_LARGE = "the file is over the limit of 256 MiB for a serialized Sitecore file; move it out of the tree."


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

    def setting(self, name: str) -> Value:
        """A field of tasktree's own, in which a bare `null` or `~` is empty: YAML tools write that for none."""
        key = field_key(name)
        spelled = next((each for each in self.fields if field_key(each) == key), None)
        return "" if spelled is None or spelled in self.nulls else self.fields[spelled]


def record_of(
    fields: dict[str, Value], lines: dict[str, int], file: Path | None, nulls: tuple[str, ...] = ()
) -> Record:
    """The record of a hand-written item, whose ID and template are among its fields."""
    record = Record(fields, lines, nulls=nulls)
    for name, key in _identifying(tuple(fields)):
        value = "" if name in nulls else fields[name]
        if key == "id" and value:
            record.id = parse_guid(value) if isinstance(value, str) else None
            if record.id is None:
                message = (
                    f"{name}: {value!r:.80} is not a GUID; write one like "
                    "{0DE95AE4-41AB-4D01-9EB0-67441B7C2450}, or give this field another name."
                )
                record.problems += (Problem(file, lines.get(name), message),)
        elif key == "template" and isinstance(value, str) and value.strip():
            guid = parse_guid(value)
            record.template = guid or value.strip()
            record.template_name = None if guid else value.strip(" /").rpartition("/")[2]
    return record


@lru_cache(maxsize=256)
def _identifying(names: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    return tuple((name, key) for name in names if (key := field_key(name)) in ("id", "template"))
