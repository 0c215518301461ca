"""Unit tests for your commands, and for code that starts jobs. They need no agent, and touch no real store.

done = run(SendDigest, [item("/content/Home", Title="Welcome")])
assert done.messages == ["1 page"]
"""

from __future__ import annotations

import contextlib
import email
import email.policy
import functools
import json
import os
import shutil
import tempfile
import threading
import traceback
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.message import EmailMessage
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast
from zoneinfo import ZoneInfo

from tasktree import clock, specs
from tasktree.api import payloads
from tasktree.api.after import After, InOrder
from tasktree.api.client import stand_ins
from tasktree.api.current import RunningJob, ScheduleItem, WorkItem, running
from tasktree.api.manager import Job
from tasktree.api.retry import Retry
from tasktree.api.stored_status import read_record
from tasktree.content.item import Item
from tasktree.content.names import field_key, parse_guid, path_key
from tasktree.errors import TasktreeError
from tasktree.notify.sending import OUTBOX
from tasktree.scheduling import intake, transitions
from tasktree.scheduling.access import store_of
from tasktree.scheduling.specs import spec_of
from tasktree.settings import CONFIG_NAME, Settings
from tasktree.store import history, links, policy, queue, saved_schedules, work
from tasktree.store.claims import Ending, Report
from tasktree.store.database import Store, Transaction
from tasktree.store.records import JobRecord, Outcome, Stage, UpstreamJob
from tasktree.tasks import naming
from tasktree.tasks.catalog import Catalog
from tasktree.tasks.priority import Priority
from tasktree.worker import failures, loading
from tasktree.worker.binding import Call, Kind

if TYPE_CHECKING:
    from tasktree.content.view import View

__all__ = ["IsolatedSite", "Run", "StartedJob", "call", "consume", "isolated", "item", "run"]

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
    schedules: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The schedules that were saved when it ended, as `IsolatedSite.schedules` gives them."""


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
        command_item, schedule_item = _command_and_schedule(job, command, schedule, due, last_run)
        schedule_item.last_success = last_success and _aware(last_success)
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
        each if isinstance(each, WorkItem) else WorkItem(number, _as_stored(each, "payload"))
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
    """Call a method as a one-off job would: a list goes by position, a dict by name, as the store would give them."""
    given = _as_stored(parameters, "parameters")
    with _job(tree, properties) as (_, done):
        result = loading.call(_prepared(target, method, "job", given))
        done.result = _as_stored(result, "result")
    return done


def _as_stored(value: _Value, what: str) -> _Value:
    return cast(_Value, payloads.load(payloads.dump(value, what)))


def _prepared(
    target: object, method: str | None, kind: Kind, parameters: _Parameters, *fields: _Fields
) -> loading.Prepared:
    """`fields` are the command's and the schedule's, which may hold `Parameters` too."""
    own = [
        value for each in fields for name, value in (each or {}).items() if field_key(name) == "parameters"
    ]
    layers: list[Any] = [each for each in (*own, parameters) if each]
    if kind != "job":  # They stand for a file's, which are JSON.
        layers = json.loads(json.dumps(layers, default=str))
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
    schedule.last_run, schedule.last_success = last_run and _aware(last_run), None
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


def _made_up_settings(folder: Path) -> Settings:
    """They are built here, not loaded, so that $TASKTREE_STORE cannot lead a test to a real store."""
    return Settings(
        file=folder / CONFIG_NAME,
        database_agents=(),
        databases={"master": folder / "content"},
        time_zone=ZoneInfo("UTC"),
        code=(),
        store=folder / ".tasktree/tasktree.db",
        server="test",
        features=folder / "features",
    )


class _MadeUpSite:
    """The site as a job under test sees it."""

    def __init__(self, settings: Settings, items: Iterable[Item] = ()) -> None:
        self._items = list(items)
        self.settings = settings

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
    outer = stand_ins[-1] if stand_ins else None
    with contextlib.nullcontext(outer) if isinstance(outer, IsolatedSite) else isolated() as site:
        job, done = RunningJob(record, _MadeUpSite(site.settings, items)), Run()
        job.properties = json.loads(payloads.dump_json(dict(properties or {}), "properties"))
        job.cancel_requested = cancel_requested
        mail, work_items, jobs = len(site.mail), len(site.work_items), len(site.jobs)
        with running(job):
            yield job, done
        status = job.status
        done.messages, done.processed, done.total = list(status.messages), status.processed, status.total
        done.properties = json.loads(payloads.dump_json(job.properties, "properties"))
        done.mail, done.work_items = site.mail[mail:], site.work_items[work_items:]
        done.schedules = site.schedules
        done.jobs = [each.name for each in site.jobs[jobs:]]


@contextlib.contextmanager
def isolated() -> Iterator[IsolatedSite]:
    """Within this block every manager and queue, whenever it was made, uses an empty temporary store."""
    stand_ins.append(site := IsolatedSite())
    try:
        yield site
    finally:
        stand_ins.remove(site)


class StartedJob(Job):
    """A job that the code under test has started. It also tells what it is to call."""

    def __init__(self, record: JobRecord, spec: specs.OneOffSpec, site: IsolatedSite) -> None:
        super().__init__(record, site.store, site.settings)
        self.type = spec.type.replace(":", ".")
        arguments, self.kwargs = payloads.joined([spec.arguments, spec.keywords], spec.types)
        self.parameters = arguments or self.kwargs or []


def _spec_of(tx: Transaction, job: JobRecord) -> specs.OneOffSpec:
    """A task is called as a plain function here, with what the code gave it."""
    details, rules = history.details(tx, job.id), policy.load(job.policy)
    if given := specs.Given.load(details.overrides):
        return specs.OneOffSpec(type=rules.type, method=rules.method, **given._asdict())
    return cast(specs.OneOffSpec, specs.load(details.spec or ""))


class IsolatedSite:
    """What `isolated` gives. No agent serves it, so its jobs run only when the test asks."""

    def __init__(self) -> None:
        self._to_remove = contextlib.ExitStack()
        weakref.finalize(self, self._to_remove.close)  # Not at the block's end, since tests look afterwards.
        self._to_remove.callback(shutil.rmtree, folder := tempfile.mkdtemp(), ignore_errors=True)
        self.settings = self.callers_settings = _made_up_settings(Path(folder))
        self._store: Store | None = None  # Made when it is first needed, which for most tests is never.
        self._lock = threading.Lock()
        self._running: set[int] = set()

    @property
    def store(self) -> Store:
        with self._lock:
            if not self._store:
                self._store = store_of(self.settings)
                self._to_remove.callback(self._store.close)
        return self._store

    @property
    def jobs(self) -> list[StartedJob]:
        """All that were started, oldest first, whether or not they have run."""
        if not self._store:
            return []
        with self._store.read() as tx:
            records = sorted(queue.active(tx) + history.finished(tx))
            return [StartedJob(each, _spec_of(tx, each), self) for each in records]

    @property
    def work_items(self) -> list[tuple[str, Any]]:
        """The type and payload of each that was added."""
        if not self._store:
            return []
        with self._store.read() as tx:
            return [(each.type, payloads.load(each.payload)) for each in work.listing(tx)]

    @property
    def schedules(self) -> dict[str, dict[str, Any]]:
        """The fields of each saved schedule, by its path from the schedule root on. None of them runs."""
        if not self._store:
            return {}
        with self._store.read() as tx:
            return {row.path: json.loads(row.fields or "") for row in saved_schedules.in_folder(tx, "")}

    @property
    def mail(self) -> list[EmailMessage]:
        """What its jobs sent through `tasktree.commands.SendMail`."""
        files = sorted(self.settings.folder.joinpath(OUTBOX).glob("*.eml"), key=os.path.getmtime)
        return [email.message_from_string(f.read_text("utf-8"), policy=email.policy.default) for f in files]

    def drain(self) -> None:
        """Run the waiting jobs here, oldest first and whatever their time, and then the jobs that those start.

        What a job raises is raised here, except a `Retry` that is granted. Retries, and jobs that it starts for
        later, are left for the next call.
        """
        last = max((job.id for job in self._waiting()), default=0)
        tried: set[int] = set()
        while due := [
            job
            for job in self._waiting()
            if job.id not in tried and (job.id <= last or job.ready_at <= clock.now())
        ]:
            for job in due:
                tried.add(job.id)
                if error := self._run(job.id):
                    raise error

    def finish(self, job: int) -> None:
        """For `Job.wait`, which returns a failure and does not raise it."""
        with self.store.read() as tx:
            before = links.of_steps(tx, [job])
        for link in before:
            self.finish(link.upstream)
        while any(each.id == job for each in self._waiting()):
            self._run(job)

    def _waiting(self) -> list[JobRecord]:
        with self.store.write() as tx:
            intake.admit_steps(tx, self.settings, [job.id for job in queue.active(tx) if job.is_new_step])
            active = sorted(queue.active(tx))
        return [job for job in active if job.id not in self._running and job.stage != Stage.UPSTREAM]

    def _file_of(self, task: str) -> specs.Spec | None:
        """What the task's file in the real site says, so that its `Parameters` count."""
        catalog = Catalog(self.callers_settings, (), 1)
        catalog.refresh()
        found = naming.matching(task, catalog.schedules.values(), catalog.trees)
        if len(found) != 1 or found[0].kind != "item":
            return None
        return specs.load(spec_of(found[0], catalog.trees[found[0].database]))

    def _run(self, number: int) -> BaseException | None:
        """Make one attempt at a job and record it. Returns what the job raised."""
        with self.store.read() as tx:
            record = read_record(tx, number)
            spec, given = _spec_of(tx, record), history.details(tx, number).overrides
            linked = links.of_steps(tx, [number])
            before = links.records(tx, [link.upstream for link in linked])
            results = links.results(tx, before)
        if record.stage is None:  # The job before it has cancelled it, or waited for it.
            return None
        if not spec.type:
            raise TasktreeError(
                f"The task {record.name} cannot run in a test that has no site with its file."
            )
        job, began = RunningJob(record, _MadeUpSite(self.settings)), clock.now()
        job.properties = spec.properties
        job.after = InOrder(
            [UpstreamJob(each.name, before[each.upstream], *results[each.upstream]) for each in linked]
        )
        result, error = None, None
        self._running.add(number)
        try:
            with running(job):
                find = functools.partial(loading.find_method, loading.find_type(spec.type, {}))
                call = Call.from_spec((given and self._file_of(record.name)) or spec, {}, given)
                offered: dict[str, Any] = {"items": []}
                if call.kind != "job":
                    offered["command"], offered["schedule"] = _command_and_schedule(job, None, None)
                returned = loading.call(loading.prepare(call, find), **offered)
            result = payloads.NOT_KEPT
            with contextlib.suppress(payloads.PayloadError):
                result = payloads.dump(returned, "result")
        except (Exception, SystemExit) as raised:
            error = None if isinstance(raised, SystemExit) and not raised.code else raised
        finally:
            self._running.remove(number)
        status = job.status
        report = Report(began, status.processed, status.total, json.dumps(status.messages), result=result)
        report, reason = report._replace(shown_result=result and payloads.as_json(result)), None
        if error:
            described = failures.describe(error, policy.load(record.policy).retry_on)
            reason = transitions.error_reason(f"{type(error).__name__}: {error}", described)
            report = report._replace(traceback="".join(traceback.format_exception(error)))
        outcome = Outcome.FAILED if error else Outcome.SUCCEEDED
        with self.store.write() as tx:
            transitions.end_attempts(tx, self.settings, [Ending(record, outcome, reason, tx.now, report)])
        return None if isinstance(error, Retry) and transitions.will_retry(record, outcome, reason) else error
