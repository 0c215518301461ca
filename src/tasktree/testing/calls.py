"""Calling a command, a consumer or a function as a job would call it."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from email.message import EmailMessage
from typing import Any, TypeVar, cast

from tasktree.api import payloads
from tasktree.api.after import After
from tasktree.api.client import stand_ins
from tasktree.api.current import RunningJob, WorkItem, running
from tasktree.content.item import Item
from tasktree.content.names import field_key
from tasktree.host import clock
from tasktree.store.records import JobRecord, Outcome, UpstreamJob
from tasktree.tasks.priority import Priority
from tasktree.testing.isolation import Fields, IsolatedSite, MadeUpSite, aware, command_and_schedule, isolated
from tasktree.worker import loading
from tasktree.worker.binding import Call, CallKind
from tasktree.worker.properties import as_saved

_Parameters = Mapping[str, object] | Sequence[object] | None
_Value = TypeVar("_Value")


@dataclass
class Run:
    """What a command did."""

    result: Any = None
    """What it returned; from `consume`, a list with an entry for each work item."""
    messages: list[str] = field(default_factory=list)
    processed: int = 0
    total: int | None = None
    properties: dict[str, Any] = field(default_factory=dict)
    """The property bag as the next run would get it."""
    mail: list[EmailMessage] = field(default_factory=list)
    """What it sent through `tasktree.commands.SendMail`."""
    work_items: list[tuple[str, Any]] = field(default_factory=list)
    """The type and payload of each that it added to `WorkQueue()`."""
    jobs: list[str] = field(default_factory=list)
    """The names of the jobs that it gave to `JobManager()`. They do not run."""
    schedules: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The schedules that were saved when it ended, as `IsolatedSite.schedules` gives them."""


def run(
    target: object,
    items: Iterable[Item] = (),
    *,
    method: str | None = None,
    parameters: _Parameters = None,
    command: Fields = None,
    schedule: Fields = None,
    properties: Fields = None,
    due: datetime | None = None,
    last_run: datetime | None = None,
    last_success: datetime | None = None,
    after: Mapping[str, object] | None = None,
    tree: Iterable[Item] = (),
    cancel_requested: bool = False,
) -> Run:
    """Call a command as a schedule would. What it raises is raised here.

    `target` is a class, an instance, a module, a function or the text of a Type. `command` and `schedule` are
    those items' fields, and `parameters` is the schedule's `Parameters`. `after` has the result of each schedule
    that it runs after, for `schedule.after`.
    `current_job().get_item` finds `items`, those in `tree`, and their descendants.
    """
    given = list(items)
    with _job([*given, *tree], properties, cancel_requested) as (job, done):
        prepared = _prepared(target, method, "schedule", parameters, command, schedule)
        command_item, schedule_item = command_and_schedule(job, command, schedule, due, last_run)
        schedule_item.last_success = last_success and aware(last_success)
        schedule_item.after = _after(after or {})
        done.result = loading.call(prepared, items=given, command=command_item, schedule=schedule_item)
        job.properties = schedule_item.properties
    return done


def consume(
    target: object,
    work_items: Iterable[object],
    *,
    method: str | None = None,
    parameters: _Parameters = None,
    command: Fields = None,
    schedule: Fields = None,
    properties: Fields = None,
    tree: Iterable[Item] = (),
) -> Run:
    """Call one consumer for each payload, or `WorkItem`, in order. What it raises is raised here."""
    queue = [
        each if isinstance(each, WorkItem) else WorkItem(number, _as_stored(each, "payload"))
        for number, each in enumerate(work_items, 1)
    ]
    with _job(tree, properties) as (job, done):
        prepared = _prepared(target, method, "consumer", parameters, command, schedule)
        command_item, schedule_item = command_and_schedule(job, command, schedule)
        done.result = []
        job.progress(0, len(queue))
        for each in queue:
            offered = {"work_item": each, "items": [], "command": command_item, "schedule": schedule_item}
            done.result.append(loading.call(prepared, **offered))
            job.progress(len(done.result))
        job.properties = schedule_item.properties
    return done


def call(
    target: object,
    parameters: Sequence[object] | Mapping[str, object] = (),
    *,
    method: str | None = None,
    properties: Fields = None,
    tree: Iterable[Item] = (),
) -> Run:
    """Call a method as a one-off job would: a list goes by position, a dict by name, as the store would give them."""
    given = _as_stored(parameters, "parameters")
    with _job(tree, properties) as (_, done):
        result = loading.call(_prepared(target, method, "job", given))
        done.result = _as_stored(result, "result")
    return done


def _as_stored(value: _Value, what: str) -> _Value:
    return cast(_Value, payloads.load(payloads.dump(value, what)))


def _prepared(
    target: object, method: str | None, kind: CallKind, parameters: _Parameters, *fields: Fields
) -> loading.PreparedCall:
    """`fields` are the command's and the schedule's, which may hold `Parameters` too."""
    own = [
        value for each in fields for name, value in (each or {}).items() if field_key(name) == "parameters"
    ]
    layers: list[Any] = [each for each in (*own, parameters) if each]
    if kind != "job":  # Convert them to JSON, as they would be if they came from a file.
        layers = json.loads(json.dumps(layers, default=str))
    name = target if isinstance(target, str) else getattr(target, "__name__", type(target).__name__)
    owner = loading.find_type(target, {}) if isinstance(target, str) else target
    call = Call(name, method, kind, layers, by_position=not layers)
    return loading.prepare(call, functools.partial(loading.find_method, owner))


def _after(results: Mapping[str, object]) -> After:
    facts = {"outcome": Outcome.SUCCEEDED.value, "attempt": 1, "started": clock.now(), "ended": clock.now()}
    record = JobRecord._make(facts.get(name) for name in JobRecord._fields)
    return After(
        UpstreamJob(name, record, None, payloads.dump(each, "result")) for name, each in results.items()
    )


@contextlib.contextmanager
def _job(
    items: Iterable[Item], properties: Fields, cancel_requested: bool = False
) -> Iterator[tuple[RunningJob, Run]]:
    facts = {"id": 1, "name": "Test", "category": "test", "database": "master", "attempt": 1}
    record = JobRecord._make(facts.get(name) for name in JobRecord._fields)._replace(priority=Priority.NORMAL)
    outer = stand_ins[-1] if stand_ins else None
    with contextlib.nullcontext(outer) if isinstance(outer, IsolatedSite) else isolated() as site:
        job, done = RunningJob(record, MadeUpSite(site.settings, items)), Run()
        job.properties = as_saved(properties or {})
        job.cancel_requested = cancel_requested
        mail, work_items, jobs = len(site.mail), len(site.work_items), len(site.jobs)
        with running(job):
            yield job, done
        status = job.status
        done.messages, done.processed, done.total = list(status.messages), status.processed, status.total
        done.properties = as_saved(job.properties)
        done.mail, done.work_items = site.mail[mail:], site.work_items[work_items:]
        done.schedules = site.schedules
        done.jobs = [each.name for each in site.jobs[jobs:]]
