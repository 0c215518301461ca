"""Reads the fields of a schedule that say what it runs: a Command, or its own Type, Program or Shell."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from tasktree.content import internals
from tasktree.content.item import Item
from tasktree.errors import Problem
from tasktree.host.accounts import AccountError, account_to_run_as
from tasktree.settings import Settings
from tasktree.tasks.commands import Reference, settle_type
from tasktree.tasks.fields import SCHEDULE_WITH_OWN_COMMAND, is_blank, problem_at
from tasktree.tasks.foreign import BUILT_IN, RUNS_A_PROGRAM, foreign_fields
from tasktree.tasks.layout import layout_problems
from tasktree.tasks.parameters import parameters_of
from tasktree.tasks.schedule import Schedule

_POLICY = "Retries", "Retry on", "Concurrency", "Timeout", "Expires", "Priority", "Mutex", "Pool", "Notify"


def add_command(
    item: Item, values: dict[str, Any], problems: list[Problem], resolve: Callable[[str], Reference] | None
) -> None:
    """Put the command among the values that a Form read. Without `resolve`, the item holds its own."""
    values["parameters"] = (parameters_of(item),) if "parameters" in values else ()
    if resolve is None:
        _add_own_command(item, values, problems)
    else:
        _add_named_command(item, values, problems, resolve)


def check_command(item: Item, values: dict[str, Any], settings: Settings, problems: list[Problem]) -> None:
    """Report the fields that do not suit the command. Call it once the policy has been applied."""
    type_name = values.get("type", "")
    _check_run_as(item, values, settings, problems)
    if type_name.startswith(BUILT_IN):
        problems += _not_for_built_ins(item, values)
    problems += layout_problems(item)
    problems += foreign_fields(item, type_name, runs_itself="owns_command" in values)


def is_policy_of_function(item: Item) -> bool:
    """Whether it is named like a function, and has a policy but no fields of the user's own."""
    record, parts = internals.record(item), item.name.split(".")
    is_dotted = len(parts) > 1 and all(map(str.isidentifier, parts))
    return (
        is_dotted
        and not record.serialized
        and any(name in item for name in _POLICY)
        and not _unknown(tuple(record.fields))
    )


def own_fields(schedule: Schedule) -> list[str]:
    """The hand-written fields of a schedule and its command that only the user's own code could read."""
    if schedule.kind != "item" or schedule.type.startswith(BUILT_IN):
        return []
    items = (schedule.item,) if schedule.owns_command else (schedule.item, schedule.command)
    records = (internals.own_record(item) for item in items if item is not None)
    return [name for record in records if not record.serialized for name in _unknown(tuple(record.fields))]


@functools.lru_cache(maxsize=256)
def _unknown(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if not (name.startswith("_") or SCHEDULE_WITH_OWN_COMMAND.knows(name))]


def _add_named_command(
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


def _not_for_built_ins(item: Item, values: dict[str, Any]) -> Iterator[Problem]:
    if "work_item_type" in values:
        yield problem_at(
            item, "Work item type", "needs a Type of your own; no built-in command takes work items."
        )
    if any(isinstance(layer, list) for layer in values.get("parameters", ())):
        message = "cannot be a list for a built-in command; write its options as fields, such as Arguments."
        yield problem_at(item, "Parameters", message)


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
        field = next((name for name in fields if name in item), "Command")
        if is_policy_of_function(item):
            field, message = (
                "Type",
                f"is missing; for this to be that function's policy, write `Type: {item.name}`.",
            )
        problems.append(problem_at(item, field, message))
