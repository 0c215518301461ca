"""Turns one item, or one plain agent, into a Schedule with all its problems."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

from tasktree import clock
from tasktree.accounts import AccountError, account_to_run_as
from tasktree.content import internals
from tasktree.content.item import Item
from tasktree.content.names import field_key
from tasktree.content.standard_values import is_standard_values
from tasktree.errors import Problem
from tasktree.planner import Timing
from tasktree.recurrence import RecurrenceError, load_zone, parse, parse_moment
from tasktree.settings import PlainAgent, Settings
from tasktree.tasks.commands import Reference, settle_type
from tasktree.tasks.fields import (
    SCHEDULE,
    SCHEDULE_WITH_OWN_COMMAND,
    SITECRON_JOB,
    has_template,
    is_blank,
    problem_at,
)
from tasktree.tasks.foreign import BUILT_IN, RUNS_A_PROGRAM, foreign_fields
from tasktree.tasks.parameters import parameters_of
from tasktree.tasks.policy import apply_policy
from tasktree.tasks.schedule import Schedule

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
        values["parameters"] = (parameters_of(item),) if "parameters" in values else ()
        if owns_command:
            _add_own_command(item, values, problems)
        else:
            _add_command(item, values, problems, resolve)
    apply_policy(item, values, settings, problems)
    _check_run_as(item, values, settings, problems)
    if not sitecron:
        problems += foreign_fields(item, values.get("type", ""), runs_itself=owns_command)

    recurrence = None
    if not record.serialized and field_key(values.get("text", "")) == "onarrival":
        values["on_arrival"] = True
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
        return "Schedule"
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


def _add_command(
    item: Item, values: dict[str, Any], problems: list[Problem], resolve: Callable[[str], Reference]
) -> None:
    if text := values.pop("command", None):
        reference = resolve(text)
        if command := reference.command:
            values["command"], values["type"], values["method"] = command.item, command.type, command.method
            values["parameters"] = command.parameters + values["parameters"]
            if command.run_as:
                values.setdefault("run_as", command.run_as)
            problems += _beside_command(item, command.type)
        if reference.fault:
            problems.append(problem_at(item, "Command", reference.fault))
    elif is_blank(internals.record(item).setting("Command")):
        message = "is missing; give the path, GUID or name of the command to run."
        problems.append(problem_at(item, "Command", message))


def _beside_command(item: Item, type_name: str) -> Iterator[Problem]:
    """Fields that say what runs, in a schedule whose Command says that already."""
    record = internals.record(item)
    if record.serialized:
        return
    # `Type: weekly` and `Method: fast` may well be fields of the user's own.
    ignored = {
        "Type": "." in record.setting("Type"),
        "Method": type_name.startswith(BUILT_IN),
        "Program": type_name != f"{BUILT_IN}RunProgram",
        "Shell": type_name != f"{BUILT_IN}RunShell",
    }
    for name in ignored:
        if ignored[name] and not is_blank(record.setting(name)):
            message = "has no effect, since Command says what runs; remove one of the two."
            yield problem_at(item, name, message, "error" if name == "Shell" else "warning")


def _check_run_as(item: Item, values: dict[str, Any], settings: Settings, problems: list[Problem]) -> None:
    if not (user := values.pop("run_as", None)) or "type" not in values:
        return
    holder = item if item.get("Run as") else values["command"]
    if values["type"] not in RUNS_A_PROGRAM:
        message = "is only for a Shell or a Program; Python code runs as the agent's own user."
        problems.append(problem_at(holder, "Run as", message))
    elif settings.is_server(values.get("server")) and not values.get("for_other_environment"):
        try:
            account_to_run_as(user)
        except AccountError as error:
            problems.append(problem_at(holder, "Run as", str(error)))


def _add_own_command(item: Item, values: dict[str, Any], problems: list[Problem]) -> None:
    settle_type(item, values, problems)
    fields = ("Command", "Type", "Program", "Shell")
    if "type" in values:
        values["command"], values["owns_command"] = item, True
    elif all(is_blank(internals.record(item).setting(name)) for name in fields) and not (
        SCHEDULE_WITH_OWN_COMMAND.misses(item, *fields)
    ):
        message = "is missing; name a command item, or say what runs with Type, Program or Shell."
        problems.append(problem_at(item, next((name for name in fields if name in item), "Command"), message))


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
