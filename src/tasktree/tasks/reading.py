"""Turns one item, or one plain agent, into a Schedule with all its problems."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from tasktree.content import internals
from tasktree.content.item import Item
from tasktree.content.names import field_key
from tasktree.content.standard_values import is_standard_values
from tasktree.planner import Overlap, Timing
from tasktree.recurrence import RecurrenceError, parse
from tasktree.settings import PlainAgent, Settings
from tasktree.tasks.commands import Reference
from tasktree.tasks.fields import SCHEDULE, has_template, problem_at, read_defaults
from tasktree.tasks.parameters import parameters_of
from tasktree.tasks.schedule import NOTIFY_ON, Schedule
from tasktree.tasks.values import SharedReadings, is_sitecron_job, moment_in

_SCHEDULE_TEMPLATE = "{70244923-FA84-477C-8CBD-62F39642C42B}"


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
    record = internals.record(item)
    problems = list(record.problems)
    common, own = readings.read(item, resolve, problems)
    name, text = item.name, own.get("text")
    schedule = replace(common.schedule, key=key, database=database, item=item, path=item.path, id=record.id)
    schedule.name, schedule.title, schedule.text = name, own.get("title", name), text
    if schedule.owns_command:
        schedule.command = item
    if common.parameters:
        schedule.parameters = (*schedule.parameters[:-1], parameters_of(item))

    recurrence, rules = None, common.timing
    if text and not record.serialized and _is_on_arrival(text):
        schedule.on_arrival = schedule.delays_items = True
        rules = rules | {"overlap": Overlap.SKIP}
        # A consumer's failed items are retried one by one, and a job that waited for a retry would hold up the rest.
        schedule.retries = 0
        if schedule.work_item_type is None:
            message = "`on arrival` starts a job when a work item arrives; add `Work item type: NAME`."
            problems.append(problem_at(item, when_field(item), message))
    elif text is not None:
        frequency = readings.settings.frequency
        try:
            recurrence = parse(
                text, schedule.zone, frequency=frequency, serialized=record.serialized, identity=key
            )
        except RecurrenceError as error:
            problems.append(problem_at(item, when_field(item), str(error)))
    last_run = moment_in(item, "Last run", own.get("last_run", ""), schedule.zone, problems)
    schedule.timing = Timing(recurrence, file_last_run=last_run, **rules)

    if schedule.writes_last_run:
        schedule.writes_last_run = record.readable and internals.is_writable(item)
    if problems:
        # A broken file's fields may be incomplete, so they are shown but not checked.
        problems = problems if record.readable else list(record.problems)
        schedule.problems = tuple(sorted(problems, key=lambda problem: problem.line or 0))
    return schedule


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
    defaults = read_defaults(settings.defaults)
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
