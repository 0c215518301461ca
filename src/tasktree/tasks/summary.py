"""What a schedule runs, in a form for people: for `list`, `show` and the pages."""

from __future__ import annotations

import json
from typing import Any

from tasktree.content import internals
from tasktree.content.names import field_key
from tasktree.settings import Settings
from tasktree.tasks.foreign import RUNS_A_PROGRAM
from tasktree.tasks.schedule import Schedule

_OF_PROGRAMS = ("Shell", "Program", "Arguments", "Folder", "Environment", "Input", "Run as")
_LONGEST_LABEL = 60


def command_label(schedule: Schedule) -> str:
    """One short line: the command's name, or else the Type, the shell line or the program."""
    if schedule.command is not None and not schedule.owns_command:
        return schedule.command.name
    facts = command_fields(schedule)
    lines = str(facts.get("Shell") or facts.get("Program") or schedule.type or "-").strip().splitlines()
    first = next((line for line in lines if line.strip() and not line.startswith("#")), lines[0])
    cut = len(lines) > 1 or len(first) > _LONGEST_LABEL
    return first[: _LONGEST_LABEL - 3] + "..." if cut else first


def command_fields(schedule: Schedule) -> dict[str, str]:
    """The fields that say what a schedule runs, with its command's merged in. Each value is one line.

    A plain agent's parameters are left out, as they may hold secrets.
    """
    facts: dict[str, Any] = {"Type": schedule.type, "Method": schedule.method}
    if schedule.item is not None and schedule.command is not None:
        if schedule.type in RUNS_A_PROGRAM:
            facts = {
                name: laid_over(
                    [internals.record(each).setting(name) for each in (schedule.command, schedule.item)]
                )
                for name in _OF_PROGRAMS
            }
        layers = schedule.parameters
        if all(isinstance(layer, dict) for layer in layers):
            facts["Parameters"] = laid_over(list(layers))
        else:
            facts["Parameters"] = ", then ".join(map(_on_one_line, layers))
    return {
        name: each if isinstance(each, str) else _on_one_line(each) for name, each in facts.items() if each
    }


def defaults_used(schedule: Schedule, settings: Settings) -> dict[str, str]:
    """The config's `defaults` that reach the schedule."""
    if schedule.item is None:
        return {}
    record = internals.record(schedule.item)
    present = {{"locktype": "lock", "isdisabled": "enabled"}.get(key, key) for key in record.names()}
    present |= {"async"} if record.serialized else set()
    return {name: text for name, text in settings.defaults.items() if field_key(name) not in present}


def laid_over(values: list[Any]) -> Any:
    """Lay values over each other. Maps are merged; of anything else the last that is not empty counts."""
    given = [value for value in values if value]
    if all(isinstance(value, dict) for value in given):
        return {name: part for value in given for name, part in value.items()}
    return given[-1]


def _on_one_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
