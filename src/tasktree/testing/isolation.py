"""The site that code under test is given: made-up items and settings, and a temporary store for the jobs it starts."""

from __future__ import annotations

import contextlib
import email
import email.policy
import functools
import json
import shutil
import tempfile
import threading
import traceback
import weakref
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from email.message import EmailMessage
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from zoneinfo import ZoneInfo

from tasktree.api import payloads
from tasktree.api.after import After, AfterSequence
from tasktree.api.client import stand_ins
from tasktree.api.current import Retry, RunningJob, ScheduleItem, running
from tasktree.api.manager import Job
from tasktree.api.waiting import read_record
from tasktree.content.item import Item
from tasktree.content.names import parse_guid, path_key
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.notify.sending import OUTBOX
from tasktree.protocol import specs
from tasktree.scheduling.endings import transitions
from tasktree.scheduling.from_code import intake
from tasktree.scheduling.job_templates import spec_of
from tasktree.scheduling.site_store import store_of
from tasktree.settings import CONFIG_NAME, Settings
from tasktree.store import policy, saved_schedules, work
from tasktree.store.active import links, queue
from tasktree.store.active.claims import AttemptReport, Ending
from tasktree.store.database import Store, Transaction
from tasktree.store.finished import history
from tasktree.store.records import JobRecord, Outcome, Stage, UpstreamJob
from tasktree.tasks import naming
from tasktree.tasks.catalog import Catalog
from tasktree.worker import failures, loading
from tasktree.worker.binding import Call

if TYPE_CHECKING:
    from tasktree.content.view import View

Fields = Mapping[str, object] | None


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
    """The spec of a started job. A task is called as a plain function here, with what the code gave it."""
    details, rules = history.details(tx, job.id), policy.load(job.policy)
    if given := specs.CallerValues.load(details.overrides):
        return specs.OneOffSpec(type=rules.type, method=rules.method, **given._asdict())
    return cast(specs.OneOffSpec, specs.load(details.spec or ""))


class IsolatedSite:
    """What `isolated` gives. No agent serves it, so its jobs run only when the test asks."""

    def __init__(self) -> None:
        self._to_remove = contextlib.ExitStack()
        weakref.finalize(self, self._to_remove.close)  # Not at the block's end, since tests look afterwards.
        self._to_remove.callback(shutil.rmtree, folder := tempfile.mkdtemp(), ignore_errors=True)
        self.settings = self.callers_settings = made_up_settings(Path(folder))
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
        # By the number that ends each name, since a test may have turned the clock back.
        files = sorted(
            self.settings.folder.glob(f"{OUTBOX}/*.eml"), key=lambda file: file.stem.split("-")[-1]
        )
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
        """Run a job for `Job.wait`. A failure is recorded, and not raised."""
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
        catalog = Catalog(self.callers_settings)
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
        if record.stage is None:  # An earlier job has cancelled it, or has run it by waiting for it.
            return None
        if not spec.type:
            raise TasktreeError(
                f"The task {record.name} cannot run in a test that has no site with its file."
            )
        job, began = RunningJob(record, MadeUpSite(self.settings)), clock.now()
        job.properties = spec.properties
        job.after = AfterSequence(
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
                    offered["command"], offered["schedule"] = command_and_schedule(job, None, None)
                returned = loading.call(loading.prepare(call, find), **offered)
            result = payloads.NOT_KEPT
            with contextlib.suppress(payloads.PayloadError):
                result = payloads.dump(returned, "result")
        except (Exception, SystemExit) as raised:
            error = None if isinstance(raised, SystemExit) and not raised.code else raised
        finally:
            self._running.remove(number)
        status = job.status
        report = AttemptReport(
            began, status.processed, status.total, json.dumps(status.messages), result=result
        )
        report, reason = report._replace(shown_result=result and payloads.as_json(result)), None
        if error:
            described = failures.describe(error, policy.load(record.policy).retry_on)
            reason = transitions.error_reason(f"{type(error).__name__}: {error}", described)
            report = report._replace(traceback="".join(traceback.format_exception(error)))
        outcome = Outcome.FAILED if error else Outcome.SUCCEEDED
        with self.store.write() as tx:
            transitions.end_attempts(tx, self.settings, [Ending(record, outcome, reason, tx.now, report)])
        return None if isinstance(error, Retry) and transitions.will_retry(record, outcome, reason) else error


def item(path: str = "/content/Item", fields: Fields = None, /, **more: object) -> Item:
    """A made-up item. Its values become text, as from a file; `update` and `add_child` work in memory."""
    return Item.from_dict({**(fields or {}), **more}, path)


def command_and_schedule(
    job: RunningJob,
    command: Fields,
    fields: Fields,
    due: datetime | None = None,
    last_run: datetime | None = None,
) -> tuple[Item, ScheduleItem]:
    schedule = ScheduleItem.from_dict(fields, "/system/Tasks/Schedules/Test")
    schedule.due = aware(due or clock.to_datetime(int(clock.now())))
    schedule.after = After()
    schedule.last_run, schedule.last_success = last_run and aware(last_run), None
    declared = schedule["Properties"]
    schedule.properties = job.properties = (declared if isinstance(declared, dict) else {}) | job.properties
    job.schedule = schedule.path
    return item("/system/Tasks/Commands/Test", command), schedule


def aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def made_up_settings(folder: Path) -> Settings:
    """Settings for a test. They are built and not loaded, so that $TASKTREE_STORE cannot lead to a real store."""
    return Settings(
        file=folder / CONFIG_NAME,
        database_agents=(),
        databases={"master": folder / "content"},
        time_zone=ZoneInfo("UTC"),
        code=(),
        store=folder / ".tasktree/tasktree.db",
        server="test",
        mail_to_outbox=True,
        features=folder / "features",
    )


class MadeUpSite:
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
