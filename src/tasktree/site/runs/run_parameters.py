"""The `Parameters` that a page may give other values for one run."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from tasktree.content.names import field_key
from tasktree.errors import TasktreeError
from tasktree.site.core import Site
from tasktree.site.tree.checking import check_overrides
from tasktree.tasks.foreign import BUILT_IN, SAY_WHAT_RUNS
from tasktree.tasks.parameters import parse_overrides
from tasktree.tasks.schedule import Schedule
from tasktree.worker.loading import mapped_type


def editable(site: Site, schedule: Schedule) -> dict[str, str]:
    """Those that its files declare by name, each with its value as it would be typed.

    A built-in command has none, since its parameters choose programs, files and addresses.
    Neither has a plain agent, whose parameters may hold secrets.
    """
    built_in = mapped_type(schedule.type, site.settings.types).replace(":", ".").startswith(BUILT_IN)
    if schedule.item is None or schedule.error or built_in:
        return {}
    maps = (layer for layer in schedule.parameters if isinstance(layer, dict))
    return {
        name: _as_typed(value)
        for layer in maps
        for name, value in layer.items()
        if field_key(name) not in SAY_WHAT_RUNS
    }


def overrides(site: Site, schedule: Schedule, typed: Mapping[str, str]) -> dict[str, Any]:
    """The typed values that differ from the files', read as `--with` reads them and checked against the method."""
    declared = editable(site, schedule)
    if unknown := typed.keys() - declared.keys():
        raise TasktreeError(
            f"{min(unknown)!r:.80} is not a parameter of {schedule.title} that can be set here."
        )
    found = parse_overrides(f"{name}={text}" for name, text in typed.items() if text != declared[name])
    if found:
        check_overrides(site, schedule, found)
    return found


def _as_typed(value: Any) -> str:
    if isinstance(value, str) and value.isprintable():
        with contextlib.suppress(TasktreeError):
            read = parse_overrides([f"name={value}"])["name"]
            if read == value and type(read) is type(value):
                return value
    return json.dumps(value, ensure_ascii=False)
