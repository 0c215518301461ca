"""Starting and following jobs from any Python process."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any

from tasktree.api.arguments import UsageError
from tasktree.api.client import Client, stand_ins
from tasktree.api.connections import of_this_task
from tasktree.api.new_jobs import new_jobs, options_of
from tasktree.api.options import JobOptions
from tasktree.api.status import JobInfo, JobStatus
from tasktree.api.task_names import TaskNames
from tasktree.api.waiting import WaitCall, read_record, read_status
from tasktree.host.garbage import collector_paused
from tasktree.scheduling.endings import caller_requests
from tasktree.settings import Settings
from tasktree.store import schedules
from tasktree.store.active import inbox, links, queue, queue_heads
from tasktree.store.database import Sender, Store, StoreError, Transaction
from tasktree.store.finished import history, verdicts
from tasktree.store.records import (
    FUNCTION,
    UNREGISTERED,
    JobRecord,
    Outcome,
    Stage,
    handle_of,
    id_of,
    one_off_series,
    task_name_in,
)

_MANY = 1000
"""From this many jobs on, the garbage collector is paused: it would take much of the time and find nothing."""


class Job(JobInfo):
    """A job in the store. Each read of `status` asks the store anew."""

    def __init__(self, record: JobRecord, store: Store, settings: Settings) -> None:
        super().__init__(record)
        self._store = store
        self._settings = settings

    def _read_status(self) -> JobStatus:
        with self._store.read() as tx:
            return read_status(self._store, tx, self._record.id)

    def wait(self, timeout: float | None = None) -> JobStatus:
        """Wait through any retries until it has finished. Raises TimeoutError after `timeout` seconds.

        A job that waits lends its place among the workers to this one. If this one can never start because of
        what its waiters hold, DeadlockError is raised.
        """
        if stand_ins:
            stand_ins[-1].finish(self._record.id)
        return WaitCall(self, self._store, self._settings, timeout).block()

    async def wait_async(self, timeout: float | None = None) -> JobStatus:
        """As `wait`, without blocking the event loop. Cancelling the wait leaves the job as it is."""
        if stand_ins:
            await asyncio.to_thread(stand_ins[-1].finish, self._record.id)
        return await WaitCall(self, self._store, self._settings, timeout).suspend()

    def cancel(self) -> bool:
        """Drop it if it waits; if it runs, ask it to stop and kill it five seconds later. False if it had finished."""
        with self._store.read() as tx:
            record = read_record(tx, self._record.id)
        if record.stage is not None:
            caller_requests.make(self._store, self._settings, "cancel", record)
        return record.stage is not None

    def retry(self) -> None:
        """Queue a further attempt at this finished job, with its due time and parameters, on today's code."""
        with self._store.read() as tx:
            record = read_record(tx, self._record.id)
            if record.stage is not None:
                raise UsageError(
                    f"Job {self.handle} ({self.name}) has not finished, so it cannot be retried yet."
                )
            if record.outcome == Outcome.SKIPPED:
                raise UsageError(f"Job {self.handle} ({self.name}) was skipped; use `tasktree retry`.")
            needs_file = record.schedule and not (record.options and task_name_in(record.series))
            if needs_file and schedules.current_spec(tx, record.series) is None:
                raise UsageError(
                    f"Job {self.handle} cannot be retried: its schedule, {record.schedule}, is gone."
                )
        caller_requests.make(self._store, self._settings, "retry", record)

    def dismiss(self) -> bool:
        """Say that its failure has been seen, and that it is not to run again. False if it was not owed."""
        with self._store.read() as tx:
            record = read_record(tx, self._record.id)
            is_owed = verdicts.of(tx, [record]) == [verdicts.Verdict.OWED]
        if is_owed:
            caller_requests.make(self._store, self._settings, "dismiss", record)
        return is_owed


class JobManager(Client):
    """The jobs of one site."""

    def start(self, task: JobOptions | str | Callable[..., Any] | None = None, **options: Any) -> Job:
        """Queue a job of a function or of a schedule's name, with the options of `JobOptions`. Or give one of those.

        It is on disk when this returns, and waits for an agent if none is up.
        """
        return self._add([options_of(task, options)], None)[0]

    async def start_async(
        self, task: JobOptions | str | Callable[..., Any] | None = None, **options: Any
    ) -> Job:
        """As `start`, without blocking the event loop. If it is cancelled, the job may be queued all the same."""
        given = options_of(task, options)
        if given.connection is not None:
            given = dataclasses.replace(given, connection=of_this_task(given.connection))
        return (await asyncio.to_thread(self._add, [given], asyncio.get_running_loop()))[0]

    def start_many(self, options: Iterable[JobOptions]) -> list[Job]:
        """Queue all of the jobs or none, and return them in the same order."""
        if not isinstance(options, Iterable):
            raise UsageError("start_many takes a list of JobOptions; for a single one use start.")
        many = list(options)
        with collector_paused() if len(many) > _MANY else contextlib.nullcontext():
            return self._add(many, None)

    @functools.cached_property
    def _task_names(self) -> TaskNames:
        return TaskNames(self._settings)

    def _add(self, many: list[JobOptions], loop: asyncio.AbstractEventLoop | None) -> list[Job]:
        new = self._requests(many)
        if any(each.connection is not many[0].connection for each in many):
            raise UsageError("The jobs of one list are committed together, so give all the same connection.")
        return self._queue(new, many[0].connection if many else None, loop)

    def _requests(self, many: list[JobOptions]) -> list[inbox.StartRequest]:
        """Check the options. Nothing is written yet."""
        try:
            has_no_files = bool(stand_ins) and self._settings is stand_ins[-1].settings
            find = functools.partial(self._task_names.find, store=self._store, may_be_unknown=has_no_files)
            return new_jobs(many, self._settings, find)
        except StoreError as error:
            raise _with_outcome(error, len(many)) from None

    def _queue(
        self, new: list[inbox.StartRequest], connection: object, loop: asyncio.AbstractEventLoop | None
    ) -> list[Job]:
        try:
            store, send = self._store, self._sender(connection, loop)
            _check_after(store, send, new)
            if send:
                ids = [inbox.add_new(send, each) for each in new]
            else:
                ids = [inbox.add_one(store, new[0])] if len(new) == 1 else inbox.add_many(store, new)
        except StoreError as error:
            raise _with_outcome(error, len(new)) from None
        return [
            Job(each.job.as_record(number), store, self._settings)
            for number, each in zip(ids, new, strict=True)
        ]

    def get_job(self, handle: str) -> Job | None:
        with self._store.read() as tx:
            record = history.get(tx, id_of(handle) or 0)
        return record and Job(record, self._store, self._settings)

    def get_jobs(self, name: str | None = None, *, finished: int = 100) -> list[Job]:
        """The active jobs, then the latest finished ones, newest first: all, or those of a job's or schedule's name."""
        with self._store.read() as tx:
            series = None if name is None else self._series_named(tx, name)
            records = queue.active(tx, series) + history.finished_jobs(tx, series, finished)
        return [Job(record, self._store, self._settings) for record in records]

    def is_job_queued(self, name: str) -> bool:
        return any(stage < Stage.RUNNING for stage in self._stages(name))

    def is_job_running(self, name: str) -> bool:
        return Stage.RUNNING in self._stages(name)

    def _stages(self, name: str) -> set[int]:
        with self._store.read() as tx:
            occupied = queue_heads.occupancy(tx, self._series_named(tx, name))
        return {stage for slots in occupied.values() for stages in slots.values() for stage in stages}

    def _series_named(self, tx: Transaction, name: str) -> list[str]:
        """The series of the one-off jobs of that name, and of each task that `start` could mean by it."""
        named = schedules.identities_by(tx, "name", [name]) or self._task_names.stored(tx, name)
        function = FUNCTION + name.replace(":", ".")
        return list({one_off_series(name), function, UNREGISTERED + name, *(each.series for each in named)})


def _with_outcome(error: StoreError, count: int) -> StoreError:
    return error.with_outcome("The job" if count == 1 else "The list of jobs")


def _check_after(store: Store, send: Sender | None, new: list[inbox.StartRequest]) -> None:
    if awaited := {job for each in new for _, job in each.after}:
        with store.read() as tx:
            awaited -= links.records(tx, awaited).keys()
    for job in awaited:
        if not (send and inbox.is_seen_through(send, job)):
            raise UsageError(
                f"after has the job {handle_of(job)}, which is not in the store: it is no longer kept, or its "
                "transaction has not been committed."
            )
