"""From a schedule's fields to the values of its attributes, worked out once for schedules that are alike."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

from tasktree.content import internals
from tasktree.content.formats.record import Record
from tasktree.content.item import Item
from tasktree.content.names import field_key
from tasktree.errors import Problem
from tasktree.host import clock
from tasktree.planner import Timing
from tasktree.recurrence import RecurrenceError, load_zone, parse_moment
from tasktree.settings import Settings
from tasktree.tasks.commands import Reference
from tasktree.tasks.fields import (
    SCHEDULE,
    SCHEDULE_WITH_OWN_COMMAND,
    SITECRON_JOB,
    Form,
    has_template,
    is_blank,
    problem_at,
)
from tasktree.tasks.policy import apply_policy
from tasktree.tasks.schedule import Schedule
from tasktree.tasks.what_runs import add_command, check_command

_SITECRON_TEMPLATE = "{7F2C8881-6AE4-48CF-A499-7745CC4B2EB2}"
_NO_DATE = "00010101"  # .NET's DateTime.MinValue, which Sitecore writes for a cleared date.
# The fields in which schedules that are otherwise alike differ: their keys, and their attributes.
_INDIVIDUAL = {"id": "id", "title": "title", "schedule": "text", "lastrun": "last_run"}
_MOST_SHARED = 1000
_TIMING = "catch_up", "overlap", "holidays", "on_holiday"
_BY_HAND = Timing(None)


def is_sitecron_job(item: Item) -> bool:
    return "Command" not in item and (
        "CronExpression" in item
        or "ExecuteExactlyAtDateTime" in item
        or has_template(item, _SITECRON_TEMPLATE, "sitecronjob")
    )


class Reading(NamedTuple):
    """What schedules that are alike have in common."""

    schedule: Schedule
    """A pattern to copy. It lacks what each has of its own: key, path, item, individual fields and timing."""
    form: Form
    command: str | None  # As typed.
    timing: dict[str, Any]  # The arguments of its Timing.
    individual: list[str]  # The names of its individual fields that are not empty.
    parameters: bool  # Whether it has `Parameters` of its own, which are the last of `schedule.parameters`.


class SharedReadings:
    """A cache of parsed fields for schedules that are alike. It is valid only until the tree or the settings change."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._known: dict[object, Reading] = {}

    def read(
        self, item: Item, resolve: Callable[[str], Reference], problems: list[Problem]
    ) -> tuple[Reading, dict[str, Any]]:
        """What the item has in common with others, and the values of its individual fields by attribute."""
        record = internals.record(item)
        likeness = _likeness(record)
        if reading := self._known.get(likeness):
            if reading.command:
                resolve(reading.command)  # So that this file, too, is read again when the command changes.
            return reading, reading.form.read(item, problems, only=reading.individual)
        form = _form_of(item)
        values = form.read(item, problems, self.settings.defaults)
        command, has_parameters = values.get("command"), "parameters" in values and form is not SITECRON_JOB
        _settle(item, form, values, self.settings, resolve, problems)
        own = {name: values.pop(name) for name in _INDIVIDUAL.values() if name in values}
        timing = {name: values.pop(name) for name in _TIMING if name in values}
        schedule = Schedule(key="", path="", name="", title="", database="", timing=_BY_HAND, **values)
        individual = [
            name for name in _individual(tuple(record.fields)) if not is_blank(record.setting(name))
        ]
        reading = Reading(schedule, form, command, timing, individual, has_parameters)
        # Do not share a reading with problems, which name their file, or one whose times are not in `Schedule`.
        if likeness and not problems and form is not SITECRON_JOB and "Scheduler" not in item:
            if len(self._known) >= _MOST_SHARED:
                self._known.clear()
            self._known[likeness] = reading
        return reading, own


def _likeness(record: Record) -> object:
    """Equal for records that differ at most in the values of their individual fields and `Parameters`.

    None for a record that must be read by itself.
    """
    if record.slips or type(record.fields) is not dict:
        return None
    fields: dict[str, object] = {**record.fields}
    names = tuple(fields)
    for name in _individual(names):
        fields[name] = is_blank(record.fields[name])
    if (name := record.names().get("parameters", "")) and isinstance(parameters := fields[name], dict):
        fields[name] = tuple(parameters)
    return names, record.serialized, record.template, record.nulls, repr([*fields.values()])


@functools.lru_cache(maxsize=256)
def _individual(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if field_key(name) in _INDIVIDUAL]


def _form_of(item: Item) -> Form:
    record = internals.record(item)
    if is_sitecron_job(item):
        return SITECRON_JOB
    return (
        SCHEDULE
        if record.serialized or not is_blank(record.setting("Command"))
        else SCHEDULE_WITH_OWN_COMMAND
    )


def _settle(
    item: Item,
    form: Form,
    values: dict[str, Any],
    settings: Settings,
    resolve: Callable[[str], Reference],
    problems: list[Problem],
) -> None:
    """Turn the values that the form read into those of a Schedule, all but its times."""
    # The config's zone is loaded again, since its rules may have been updated after the config was read.
    values.setdefault("zone", load_zone(settings.time_zone.key))
    if form is SITECRON_JOB:
        _adapt_sitecron(item, values, problems)
    else:
        add_command(item, values, problems, resolve if form is SCHEDULE else None)
    apply_policy(item, values, settings, problems)
    if form is not SITECRON_JOB:
        check_command(item, values, settings, problems)
    values.pop("template", None)
    if (text := values.pop("scheduler", None)) and "Schedule" not in item:
        values["text"] = text
    values["kind"] = "sitecron" if form is SITECRON_JOB else "item"
    values["writes_last_run"] = settings.write_last_run and "Last run" in item


def moment_in(item: Item, field: str, text: str, zone: ZoneInfo, problems: list[Problem]) -> int | None:
    if text and not text.startswith(_NO_DATE):
        try:
            return parse_moment(text, zone)
        except RecurrenceError as error:
            problems.append(problem_at(item, field, str(error)))
    return None


def _adapt_sitecron(item: Item, values: dict[str, Any], problems: list[Problem]) -> None:
    """Say in a schedule's terms what SiteCron's own fields say."""
    values["command"] = item
    values.setdefault("is_async", True)  # Quartz runs its jobs side by side.
    query = dict(parse_qsl(values.pop("parameters", ""), keep_blank_values=True))
    values["properties"] = query | values.get("properties", {})
    if values.pop("disable", False):
        values["enabled"] = False
    if is_blank(internals.record(item).setting("Type")):
        problems.append(problem_at(item, "Type", "is missing; name the code to run, as pkg.mod.Class."))
    field = "ExecuteExactlyAtDateTime"
    moment = moment_in(item, field, values.pop("moment", ""), values["zone"], problems)
    if moment is not None and "text" in values:
        problems.append(
            problem_at(item, field, "cannot be used beside CronExpression; empty one of the two.")
        )
    elif moment is not None:
        values["text"] = f"once at {clock.iso(moment)}"
    if values.pop("archive", False):
        values["auto_remove"] = True
        if moment is None and "text" in values:
            message = (
                "SiteCron removes this job after its first run, but here it runs for as long as its "
                f"CronExpression fires; to run it once, use {field} instead."
            )
            problems.append(problem_at(item, "ArchiveAfterExecution", message, "warning"))
