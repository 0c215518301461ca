"""The fields in which two versions of a schedule differ.

Every field counts unless it is left out here by name, so one that is added to schedules later is compared too.
"""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from tasktree.content import internals
from tasktree.content.formats.literals import with_texts
from tasktree.content.names import field_key
from tasktree.settings import Settings
from tasktree.tasks.fields import SCHEDULE_WITH_OWN_COMMAND
from tasktree.tasks.schedule import Schedule
from tasktree.tasks.summary import laid_over
from tasktree.text.secrets import looks_secret

_LABELS = ("ID", "Template", "Title", "Category", "Last run", "LastRunUTC")
# These show as a change of its times, its switch or the command's own fields.
_SHOWN_OTHERWISE = (
    *("Schedule", "Scheduler", "CronExpression", "ExecuteExactlyAtDateTime"),
    *("Enabled", "IsDisabled", "Disable", "Command"),
)
_LEFT_OUT = frozenset(map(field_key, (*_LABELS, *_SHOWN_OTHERWISE)))
_FIELDS = {
    field_key(name): field
    for field in SCHEDULE_WITH_OWN_COMMAND.fields
    for name in (field.name, *field.aliases)
}


class _Setting(NamedTuple):
    name: str
    typed: Any


def changed_fields(
    old: Schedule, new: Schedule, settings: tuple[Settings, Settings]
) -> dict[str, tuple[str | None, str | None]]:
    """The old and new value of each field that differs, without secrets. `2h` and `120m` do not differ."""
    was, now = _typed(old, settings[0]), _typed(new, settings[1])
    found = {}
    for key, (name, _) in (was | now).items():
        before, after = (side[key].typed if key in side else None for side in (was, now))
        # Compare their JSON, since Python takes 1 and True for equal.
        if _text(before) != _text(after) and not _mean_the_same(key, old, new):
            found[name] = _shown(name, before, old, settings[0]), _shown(name, after, new, settings[1])
    return found


def _typed(schedule: Schedule, settings: Settings) -> dict[str, _Setting]:
    """The fields in force, by key: the schedule's own, over its command's, over the config's `defaults`."""
    layers: list[dict[str, Any]] = []
    if schedule.item is not None:
        layers.append({"Time zone": settings.time_zone.key} | settings.defaults)
        for record in (
            internals.record(item) for item in (schedule.command, schedule.item) if item is not None
        ):
            layers.append({name: record.setting(name) for name in record.fields})
    parameters = schedule.parameters
    merged = laid_over(list(parameters)) if all(isinstance(each, dict) for each in parameters) else parameters
    layers.append({"Type": settings.types.get(schedule.type, schedule.type), "Method": schedule.method})
    layers.append({"Parameters": merged[0] if isinstance(merged, tuple) and len(merged) == 1 else merged})
    found: dict[str, _Setting] = {}
    for layer in layers:
        for name, value in layer.items():
            if field := _FIELDS.get(field_key(name)):
                name = field.name
            key = field_key(name)
            if key not in _LEFT_OUT and not name.startswith("_"):
                # tasktree's own fields replace what lies below them, and a command's options are merged.
                is_merged = not field or key in ("shell", "program", "runas")
                below = found[key].typed if is_merged and key in found else None
                found[key] = _Setting(name, laid_over([below, value]) or None)
    return found


def _mean_the_same(key: str, old: Schedule, new: Schedule) -> bool:
    """Whether both were read into the same value. Where no attribute holds the value, the text decides."""
    if key not in _FIELDS or key in ("type", "parameters"):
        return False
    attribute = _FIELDS[key].attribute
    for one, other in ((old, new), (old.timing, new.timing)):
        if hasattr(one, attribute):
            values = [getattr(each, attribute) for each in (one, other)]
            first, second = (sorted(map(str, each)) if isinstance(each, tuple) else each for each in values)
            return bool(first == second)
    return False


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _shown(name: str, value: Any, schedule: Schedule, settings: Settings) -> str | None:
    if schedule.item is None and name == "Parameters" and value:
        # A plain agent's parameters come from the config, with their variables already filled in.
        hidden = [json.dumps(text)[1:-1] for text in (*settings.secrets, *settings.variable_values)]
        value = {
            key: "***" if looks_secret(key) or any(text in json.dumps(each) for text in hidden) else each
            for key, each in value.items()
        }
    return _text(with_texts(value, _without_secret, name))


def _without_secret(text: str, under: str) -> str:
    if under == "Notify":
        return re.sub(r"://\S+", "://***", text)
    if "${" in text:
        return text
    return "***" if looks_secret(under) else re.sub(r"(://[^/\s:@]*:)[^/\s@]+@", r"\1***@", text)
