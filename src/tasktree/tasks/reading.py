"""Turns one item, or one plain agent, into a Schedule with all its problems."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

from tasktree import clock
from tasktree.content import internals
from tasktree.content.item import Item
from tasktree.content.names import field_key
from tasktree.content.standard_values import is_standard_values
from tasktree.errors import Problem
from tasktree.planner import Timing
from tasktree.recurrence import RecurrenceError, load_zone, parse, parse_moment
from tasktree.settings import PlainAgent, Settings
from tasktree.tasks.commands import Reference
from tasktree.tasks.fields import (
    SCHEDULE,
    SCHEDULE_WITH_OWN_COMMAND,
    SITECRON_JOB,
    has_template,
    is_blank,
    problem_at,
)
from tasktree.tasks.policy import apply_policy
from tasktree.tasks.schedule import Schedule
from tasktree.tasks.what_runs import add_command, check_command

_SCHEDULE_TEMPLATE = "{70244923-FA84-477C-8CBD-62F39642C42B}"
_SITECRON_TEMPLATE = "{7F2C8881-6AE4-48CF-A499-7745CC4B2EB2}"
_NO_DATE = "00010101"  # .NET's DateTime.MinValue, which Sitecore writes for a cleared date.
_TIMING = frozenset({"catch_up", "overlap", "holidays", "on_holiday"})


def is_schedule(item: Item) -> bool:
    """Whether it is meant as one, wherever it lies."""
    if is_standard_values(item):
        return False
    return (
        "Command" in item
        or "Schedule" in item
        or has_template(item, _SCHEDULE_TEMPLATE, "schedule")
        or _is_sitecron_job(item)
        or SCHEDULE.misses(item, "Command", "Schedule")
    )


def _is_sitecron_job(item: Item) -> bool:
    return "Command" not in item and (
        "CronExpression" in item
        or "ExecuteExactlyAtDateTime" in item
        or has_template(item, _SITECRON_TEMPLATE, "sitecronjob")
    )


def read_schedule(
    item: Item, key: str, database: str, settings: Settings, resolve: Callable[[str], Reference]
) -> Schedule:
    record = internals.record(item)
    problems = list(record.problems)
    sitecron = _is_sitecron_job(item)
    owns_command = not (sitecron or record.serialized) and is_blank(record.setting("Command"))
    form = SITECRON_JOB if sitecron else SCHEDULE_WITH_OWN_COMMAND if owns_command else SCHEDULE
    values = form.read(item, problems, settings.defaults)
    # By its key, because parsed values are cached and a zone's rules may have been updated since.
    zone = values["zone"] = load_zone(values.get("zone", settings.time_zone).key)
    if sitecron:
        _adapt_sitecron(item, values, problems)
    else:
        add_command(item, values, problems, None if owns_command else resolve)
    apply_policy(item, values, settings, problems)
    if not sitecron:
        check_command(item, values, settings, problems)

    if (text := values.pop("scheduler", None)) and when_field(item) == "Scheduler":
        values["text"] = text
    recurrence = None
    if not record.serialized and field_key(values.get("text", "")) == "onarrival":
        values["on_arrival"] = values["delays_items"] = True
        values.pop("overlap", None)
        values.pop(
            "retries", None
        )  # Its items are tried again, and a job that waited for that would hold up the rest.
        if "work_item_type" not in values:
            message = "`on arrival` starts a job when a work item arrives; add `Work item type: NAME`."
            problems.append(problem_at(item, when_field(item), message))
    elif "text" in values:
        try:
            recurrence = parse(
                values["text"],
                zone,
                frequency=settings.frequency,
                serialized=record.serialized,
                identity=key,
            )
        except RecurrenceError as error:
            problems.append(problem_at(item, when_field(item), str(error)))
    last_run = _moment(item, "Last run", values.pop("last_run", ""), zone, problems)
    rules = {rule: values.pop(rule) for rule in _TIMING.intersection(values)}
    timing = Timing(recurrence, file_last_run=last_run, **rules)

    if not record.readable:
        # Its fields are what could be saved: good enough to show, but not to find fault with.
        problems = list(record.problems)
    values.pop("template", None)
    name = item.name
    values.setdefault("title", name)
    values["id"] = item.id
    return Schedule(
        key=key,
        kind="sitecron" if sitecron else "item",
        path=item.path,
        name=name,
        database=database,
        item=item,
        timing=timing,
        writes_last_run=settings.write_last_run
        and internals.is_writable(item)
        and record.readable
        and "Last run" in item,
        problems=tuple(sorted(problems, key=_line)) if problems else (),
        **values,
    )


def read_plain_agent(agent: PlainAgent, settings: Settings) -> Schedule:
    minutes, seconds = divmod(agent.interval, 60)
    text = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return Schedule(
        key=f"agent:{agent.name}",
        kind="agent",
        path=f"agent:{agent.name}",
        name=agent.name,
        title=agent.name,
        category="agent",
        database=settings.default_database,
        config_file=settings.file,
        text=text,
        timing=Timing(parse(f"{agent.interval}s", settings.time_zone) if agent.interval else None),
        zone=settings.time_zone,
        type=agent.type,
        method=agent.method,
        parameters=(agent.parameters,),
        is_async=True,
        enabled=agent.interval > 0,
        log_activity=agent.log_activity,
    )


def when_field(item: Item) -> str:
    """The field that says when it runs."""
    if not _is_sitecron_job(item):
        return "Scheduler" if "Scheduler" in item and "Schedule" not in item else "Schedule"
    return (
        "CronExpression" if internals.record(item).setting("CronExpression") else "ExecuteExactlyAtDateTime"
    )


def _line(problem: Problem) -> int:
    return problem.line or 0


def _moment(item: Item, field: str, text: str, zone: ZoneInfo, problems: list[Problem]) -> int | None:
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
    moment = _moment(item, field, values.pop("moment", ""), values["zone"], problems)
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
