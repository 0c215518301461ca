"""Fields that another scheduler would act on, and that would otherwise be ignored here without a word."""

from __future__ import annotations

from collections.abc import Iterator

from tasktree.content import internals
from tasktree.content.item import Item
from tasktree.content.names import field_key
from tasktree.errors import Problem
from tasktree.tasks.fields import is_blank, problem_at

BUILT_IN = "tasktree.commands."
RUNS_A_PROGRAM = (f"{BUILT_IN}RunProgram", f"{BUILT_IN}RunShell")
SAY_WHAT_RUNS = {"shell", "program", "arguments", "runas"}
"""The names of the parameters that a subclass of a built-in command would read as what to run."""
NO_PARAMETERS = (
    "Parameters: this command takes none from a saved schedule, since they would say what it runs."
)

_FOREIGN = {
    "Run as": ("User", "Run as user", "UID", "Sudo"),
    "Parameters": ("Args", "Argv", "Kwargs", "Params"),
    "Environment": ("Env", "Env vars", "Environ", "Environment variables", "Env file", "Environment file"),
    "Folder": ("Cwd", "Chdir", "Working directory", "Working dir", "Workdir"),
    "Input": ("Stdin",),
    "Shell": ("Cmd", "Exec", "Exec start"),
    "Time zone": ("TZ", "Cron TZ"),
    "After": ("Depends on", "Depends", "Dependencies", "Needs", "Requires", "Upstream", "Run after"),
    "Notify": ("MAILTO", "Email on failure", "On failure"),
    "Retries": ("Max retries", "Max attempts", "Backoff limit"),
    "Retry delay": ("Retry backoff", "Retry interval"),
    "Max retry delay": ("Retry backoff max",),
    "Retry on": ("Autoretry for", "Retry for"),
    "Timeout": ("Time limit", "Soft time limit", "Execution timeout", "Active deadline seconds"),
    "Overlap": ("Concurrency policy", "Max instances", "Max active runs"),
    "Catch up": ("Coalesce", "Misfire grace time", "Starting deadline seconds"),
    "Enabled": ("Suspend", "Paused"),
    "Priority": ("Nice",),
    "Schedule": (
        *("Cron", "CronExpression", "Crontab", "Interval", "Frequency", "Every", "When", "Recurrence"),
        *("On calendar", "Trigger", "Schedule interval"),
    ),
}
_OURS = {field_key(name): ours for ours, names in _FOREIGN.items() for name in names}
_WHAT_RUNS = ("task", "func", "function", "callable", "script", "run", "job")
_OF_SCHEDULES = (
    "scheduler",
    "after",
    "parameters",
    "workitemtype",
    "method",
    "retries",
    "timeout",
    "arguments",
)
_OF_PROGRAMS = ("Environment", "Folder", "Input")


def is_foreign(name: str) -> bool:
    return field_key(name) in _OURS


def is_foreign_task(item: Item) -> bool:
    """Whether it says what to run, or when, in another scheduler's words, or has a field that only a task needs."""
    record = internals.record(item)
    return not record.serialized and any(
        key in (*_WHAT_RUNS, *_OF_SCHEDULES) or _OURS.get(key) in ("Schedule", "Shell")
        for key in record.names()
    )


def foreign_fields(item: Item, type_name: str, *, runs_itself: bool = False) -> Iterator[Problem]:
    """Warnings, or errors where the Type is built in, since then no code of the user's can read the field.

    `runs_itself` is for a schedule that has its own Type.
    """
    record = internals.record(item)
    if record.serialized:
        return
    for key, name in record.names().items():
        ours = _OURS.get(key)
        if runs_itself and not type_name.startswith(BUILT_IN):
            ours = {"arguments": "Parameters", "environment": "Environment"}.get(key, ours)
        elif key == "arguments" and type_name == f"{BUILT_IN}RunShell":
            ours = "Parameters"
        if ours and not is_blank(record.setting(name)) and (message := _message(item, key, ours, type_name)):
            if type_name.startswith(BUILT_IN):
                yield problem_at(item, name, message)
            else:
                message += " If it is for your own code, give it another name."
                yield problem_at(item, name, message, "warning")


def _message(item: Item, key: str, ours: str, type_name: str) -> str | None:
    if ours == "Schedule":
        if not all(is_blank(internals.record(item).setting(name)) for name in ("Schedule", "Scheduler")):
            return None
        return "is not read, so this runs only by hand; to say when it runs, name the field Schedule."
    if ours in (*_OF_PROGRAMS, "Run as") and type_name not in RUNS_A_PROGRAM:
        if key == field_key(ours):
            return "has no effect; only a Shell or a Program takes it."
        return f"has no effect; tasktree's field is {ours}, and only a Shell or a Program takes it."
    if ours == "Parameters" and type_name == f"{BUILT_IN}RunShell":
        return "has no effect; write the arguments in the Shell line."
    if ours == "Parameters" and type_name == f"{BUILT_IN}RunProgram":
        ours = "Arguments"
    return f"has no effect; tasktree's field is {ours}."
