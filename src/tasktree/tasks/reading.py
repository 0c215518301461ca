"""Turns one item, or one plain agent, into a Schedule with all its problems."""

from __future__ import annotations

from collections.abc import Callable

from tasktree.content import internals
from tasktree.content.item import Item
from tasktree.content.names import field_key
from tasktree.content.standard_values import is_standard_values
from tasktree.errors import Problem
from tasktree.planner import Timing
from tasktree.recurrence import RecurrenceError, parse
from tasktree.settings import PlainAgent, Settings
from tasktree.tasks.commands import Reference
from tasktree.tasks.fields import (
    SCHEDULE,
    has_template,
    problem_at,
)
from tasktree.tasks.schedule import NOTIFY_ON, Schedule
from tasktree.tasks.values import SharedReadings, is_sitecron_job, moment_in

_SCHEDULE_TEMPLATE = "{70244923-FA84-477C-8CBD-62F39642C42B}"
_TIMING = frozenset({"catch_up", "overlap", "holidays", "on_holiday"})


def is_schedule(item: Item) -> bool:
    """Whether the item is meant as a schedule, wherever it lies."""
    if is_standard_values(item):
        return False
    return (
        "Command" in item
        or "Schedule" in item
        or has_template(item, _SCHEDULE_TEMPLATE, "schedule")
        or is_sitecron_job(item)
        or SCHEDULE.misses(item, "Command", "Schedule")
    )


def read_schedule(
    item: Item, key: str, database: str, readings: SharedReadings, resolve: Callable[[str], Reference]
) -> Schedule:
    record, settings = internals.record(item), readings.settings
    problems = list(record.problems)
    values = readings.values_of(item, resolve, problems)
    zone = values["zone"]
    if (text := values.pop("scheduler", None)) and when_field(item) == "Scheduler":
        values["text"] = text
    recurrence = None
    if not record.serialized and _is_on_arrival(values.get("text", "")):
        values["on_arrival"] = values["delays_items"] = True
        values.pop("overlap", None)
        # A consumer's failed items are retried one by one, and a job that waited for a retry would hold up the rest.
        values.pop("retries", None)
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
    last_run = moment_in(item, "Last run", values.pop("last_run", ""), zone, problems)
    rules = {rule: values.pop(rule) for rule in _TIMING.intersection(values)}
    timing = Timing(recurrence, file_last_run=last_run, **rules)

    if not record.readable:
        # A broken file's fields may be incomplete, so they are shown but not checked.
        problems = list(record.problems)
    if not (record.readable and internals.is_writable(item)):
        values["writes_last_run"] = False
    name = item.name
    values.setdefault("title", name)
    values["id"] = item.id
    return Schedule(
        key=key,
        path=item.path,
        name=name,
        database=database,
        item=item,
        timing=timing,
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


def read_function(name: str, settings: Settings) -> Schedule:
    """A function that code starts as a task, and that has no file."""
    defaults = SCHEDULE.read_defaults(settings.defaults)
    return Schedule(
        key=f"function:{name}",
        kind="function",
        path=name,
        name=name,
        title=name,
        category="job",
        database=settings.default_database,
        timing=Timing(None),
        zone=settings.time_zone,
        type=name,
        is_async=True,
        notify=tuple(defaults.get("notify") or ()),
        notify_on=frozenset(defaults.get("notify_on") or NOTIFY_ON),
        timeout=defaults.get("timeout") or None,
        memory_limit=defaults.get("memory_limit") or None,
    )


def when_field(item: Item) -> str:
    """The field that says when it runs."""
    if not is_sitecron_job(item):
        return "Scheduler" if "Scheduler" in item and "Schedule" not in item else "Schedule"
    return (
        "CronExpression" if internals.record(item).setting("CronExpression") else "ExecuteExactlyAtDateTime"
    )


def _is_on_arrival(text: str) -> bool:
    return "arrival" in text.lower() and field_key(text) == "onarrival"


def _line(problem: Problem) -> int:
    return problem.line or 0
