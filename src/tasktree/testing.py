"""Unit tests for your own commands: no agent, no config, and nothing of your site is touched.

done = run(SendDigest, [item("/content/Home", Title="Welcome")])
assert done.messages == ["1 page"]
"""

from __future__ import annotations

import contextlib
import email
import email.policy
import functools
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.message import EmailMessage
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast
from zoneinfo import ZoneInfo

from tasktree import clock
from tasktree.api import payloads
from tasktree.api.after import After
from tasktree.api.current import RunningJob, ScheduleItem, WorkItem, running
from tasktree.content.item import Item
from tasktree.content.names import field_key, parse_guid, path_key
from tasktree.notify.sending import OUTBOX
from tasktree.settings import CONFIG_NAME, Settings
from tasktree.store.records import JobRecord, Outcome, UpstreamJob
from tasktree.tasks.priority import Priority
from tasktree.worker import loading
from tasktree.worker.binding import Call, Kind

if TYPE_CHECKING:
    from tasktree.content.view import View

__all__ = ["Run", "call", "consume", "item", "run"]

_Fields = Mapping[str, object] | None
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


def item(path: str = "/content/Item", fields: _Fields = None, /, **more: object) -> Item:
    """A made-up item. Its values become text, as from a file; `update` and `add_child` work in memory."""
    return Item.from_dict({**(fields or {}), **more}, path)


def run(
    target: object,
    items: Iterable[Item] = (),
    *,
    method: str | None = None,
    parameters: _Parameters = None,
    command: _Fields = None,
    schedule: _Fields = None,
    properties: _Fields = None,
    due: datetime | None = None,
    last_run: datetime | None = None,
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
        command_item, schedule_item = _command_and_schedule(job, command, schedule, due, last_run)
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
    command: _Fields = None,
    schedule: _Fields = None,
    properties: _Fields = None,
    tree: Iterable[Item] = (),
) -> Run:
    """Call one consumer for each payload, or `WorkItem`, in order. What it raises is raised here."""
    queue = [
        each if isinstance(each, WorkItem) else WorkItem(number, _through_json(each, "payload"))
        for number, each in enumerate(work_items, 1)
    ]
    with _job(tree, properties) as (job, done):
        prepared = _prepared(target, method, "consumer", parameters, command, schedule)
        command_item, schedule_item = _command_and_schedule(job, command, schedule)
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
    properties: _Fields = None,
    tree: Iterable[Item] = (),
) -> Run:
    """Call a method as a one-off job would: a list goes by position, a dict by name, and both through JSON."""
    given = _through_json(parameters, "parameters")
    with _job(tree, properties) as (_, done):
        result = loading.call(_prepared(target, method, "job", given))
        done.result = _through_json(result, "result")
    return done


def _through_json(value: _Value, what: str) -> _Value:
    return cast(_Value, json.loads(payloads.dump(value, what)))


def _prepared(
    target: object, method: str | None, kind: Kind, parameters: _Parameters, *fields: _Fields
) -> loading.Prepared:
    """`fields` are the command's and the schedule's, which may hold `Parameters` too."""
    own = [
        value for each in fields for name, value in (each or {}).items() if field_key(name) == "parameters"
    ]
    layers = [json.loads(json.dumps(each, default=str)) for each in (*own, parameters) if each]
    name = target if isinstance(target, str) else getattr(target, "__name__", type(target).__name__)
    owner = loading.find_type(target, {}) if isinstance(target, str) else target
    call = Call(name, method, kind, layers, by_position=not layers)
    return loading.prepare(call, functools.partial(loading.find_method, owner))


def _command_and_schedule(
    job: RunningJob,
    command: _Fields,
    fields: _Fields,
    due: datetime | None = None,
    last_run: datetime | None = None,
) -> tuple[Item, ScheduleItem]:
    schedule = ScheduleItem.from_dict(fields, "/system/Tasks/Schedules/Test")
    schedule.due = _aware(due or clock.to_datetime(int(clock.now())))
    schedule.after = After()
    schedule.last_run = last_run and _aware(last_run)
    declared = schedule["Properties"]
    schedule.properties = job.properties = (declared if isinstance(declared, dict) else {}) | job.properties
    job.schedule = schedule.path
    return item("/system/Tasks/Commands/Test", command), schedule


def _after(results: Mapping[str, object]) -> After:
    facts = {"outcome": Outcome.SUCCEEDED.value, "attempt": 1, "started": clock.now(), "ended": clock.now()}
    record = JobRecord._make(facts.get(name) for name in JobRecord._fields)
    return After(
        UpstreamJob(name, record, None, payloads.dump(each, "result")) for name, each in results.items()
    )


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class _MadeUpSite:
    """Its settings are built here, not loaded, so that $TASKTREE_STORE cannot lead a test to a real store."""

    def __init__(self, folder: Path, items: Iterable[Item]) -> None:
        self._items = list(items)
        self.store = folder / ".tasktree/tasktree.db"
        self.settings = Settings(
            file=folder / CONFIG_NAME,
            database_agents=(),
            databases={"master": folder / "content"},
            time_zone=ZoneInfo("UTC"),
            code=(),
            store=self.store,
            server="test",
            features=folder / "features",
        )

    def view(self, database: str | None) -> View:
        return cast("View", self)  # A job asks a view for nothing but `get`.

    def get(self, path_or_id: str) -> Item | None:
        guid, known = parse_guid(path_or_id), list(self._items)
        for each in known:
            if each.id == guid if guid else path_key(each.path) == path_key(path_or_id):
                return each
            known += each.children
        return None


@contextlib.contextmanager
def _job(
    items: Iterable[Item], properties: _Fields, cancel_requested: bool = False
) -> Iterator[tuple[RunningJob, Run]]:
    facts = {"id": 1, "name": "Test", "category": "test", "database": "master", "attempt": 1}
    record = JobRecord._make(facts.get(name) for name in JobRecord._fields)._replace(priority=Priority.NORMAL)
    with tempfile.TemporaryDirectory() as folder:
        site, done = _MadeUpSite(Path(folder), items), Run()
        job = RunningJob(record, site)
        job.properties = _through_json(dict(properties or {}), "properties")
        job.cancel_requested = cancel_requested
        with running(job):
            yield job, done
        status = job.status
        done.messages, done.processed, done.total = list(status.messages), status.processed, status.total
        done.properties = _through_json(job.properties, "properties")
        done.mail = [
            email.message_from_string(file.read_text("utf-8"), policy=email.policy.default)
            for file in sorted(Path(folder, OUTBOX).glob("*.eml"))
        ]
        if site.store.exists():
            _read_store(site.settings, done)


def _read_store(settings: Settings, done: Run) -> None:
    from tasktree.scheduling.access import store_of
    from tasktree.store import queue, work

    with contextlib.closing(store_of(settings)) as store, store.read() as tx:
        done.work_items = [(each.type, json.loads(each.payload)) for each in work.listing(tx)]
        done.jobs = [each.name for each in sorted(queue.active(tx, None))]
