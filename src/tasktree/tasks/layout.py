"""Fields of a command or a schedule that YAML read otherwise than they were meant: cut, joined or wrongly indented."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator

from tasktree.content import internals
from tasktree.content.formats.slips import LISTS, MAPS, TEXTS
from tasktree.content.item import Item
from tasktree.content.names import field_key
from tasktree.errors import Problem
from tasktree.tasks.fields import SCHEDULE_WITH_OWN_COMMAND, problem_at

_POLICY = frozenset(field.name for field in SCHEDULE_WITH_OWN_COMMAND.fields) - {"ID"}
_NAME_AND_MORE = re.compile(r"([\w ]*\w)\s*[:={\[]")
_FIELD_LINE = re.compile(r"^([A-Z][a-z]+(?: [a-z]+)*): \S", re.MULTILINE)


def layout_problems(item: Item) -> Iterator[Problem]:
    record = internals.own_record(item)
    if record.serialized:
        return
    for place, line, message, severity in record.slips:
        label = ": ".join(part[:80] for part in place if isinstance(part, str))
        yield Problem(item.file, line, f"{label}: {message}", severity)
    for name, following in itertools.pairwise([*record.fields, ""]):
        key, value = field_key(name), record.fields[name]
        if head := _field_at_start(name[:100]):
            message = f"YAML takes all this for a name; write `{head}: `, with one colon and a space."
            yield problem_at(item, name, message)
        elif key in MAPS and not value and _belongs_below(name, following):
            message = (
                f"is empty, and {following!r:.80} is not indented below it; indent that, or remove {name}."
            )
            yield problem_at(item, name, message)
        elif inner := [each for each in _fields_within(key, value) if each not in item]:
            message = f"{inner[0]} is indented, which makes it a part of {name}; move it to the left edge."
            yield problem_at(item, name, message)


@functools.lru_cache(maxsize=256)
def _field_at_start(name: str) -> str | None:
    """The field that a name begins with, if more follows, as in `Timeout=5m`."""
    head = _NAME_AND_MORE.match(name)
    return head[1] if head and _is_field(head[1]) else None


def _is_field(name: str) -> bool:
    return SCHEDULE_WITH_OWN_COMMAND.knows(name) or field_key(name) in (*MAPS, *TEXTS, *LISTS)


def _belongs_below(name: str, following: str) -> bool:
    """Whether the field `following` was meant to be indented below `name`, as `timeout` below `Parameters`.

    Letter case tells such a key, or `SHELL` below `Environment`, from a field of the schedule.
    """
    if not following or following.startswith("_"):
        return False
    return not _is_field(following) or following == "SHELL" or (name.istitle() and following.islower())


def _fields_within(key: str, value: object) -> list[str]:
    """The names of a schedule's fields that appear inside this value, probably through wrong indentation."""
    if key == "shell" and isinstance(value, str) and "<<" not in value and not value.startswith("#!"):
        return [name for name in _FIELD_LINE.findall(value) if name in _POLICY]
    if key in MAPS and isinstance(value, dict):
        # `Title`, `Server` and the like are plausible as a parameter, a property or a header.
        return [name for name in value if name in (_POLICY if key == "environment" else ("Schedule",))]
    return []
