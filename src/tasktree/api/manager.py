"""Starting and following jobs from any Python process."""

from __future__ import annotations

import contextlib
import time

from tasktree import clock, reasons
from tasktree.api.client import Client
from tasktree.api.current import awaiting, current_job_or_none
from tasktree.api.options import JobOptions
from tasktree.api.status import JobInfo, JobStatus, state_of, status_of
from tasktree.errors import TasktreeError
from tasktree.scheduling import deadlocks, transitions
from tasktree.settings import Settings
from tasktree.store import agents, history, queue, schedules
from tasktree.store.database import Store, Transaction
from tasktree.store.records import JobRecord, Outcome, Stage, State, id_of, one_off_series

_SUSPECT_DEADLOCK_AFTER = 0.2


class WaitTimeoutError(TasktreeError, TimeoutError):
    """The job did not finish in the time given. It goes on."""


class DeadlockError(TasktreeError):
    """A job waits for another that cannot start while the first one runs."""


class Job(JobInfo):
    """A job in the store. Each read of `status` asks the store anew."""

    def __init__(self, record: JobRecord, store: Store, settings: Settings) -> None:
        super().__init__(record)
        self._store = store
        self._settings = settings

    @property
    def status(self) -> JobStatus:
        with self._store.read() as tx:
            record = self._current(tx)
            held = record.stage is not None and record.stage >= Stage.CLAIMED
            responds = not held or any(
                agent.id == record.agent for agent in agents.responsive(self._store, tx)
            )
            messages, result, *_ = history.details(tx, record.id)
        return status_of(record, state_of(record, agent_responds=responds), messages, result)

    def wait(self, timeout: float | None = None) -> JobStatus:
        """Wait through any retries until it has finished. Raises TimeoutError after `timeout` seconds.

        A job that waits lends its place among the workers to this one. If this one can never start because of
        what its waiters hold, DeadlockError is raised.
        """
        began, waiter = clock.monotonic(), current_job_or_none()
        if waiter and waiter.settings.store != self._settings.store:
            waiter = None
        with awaiting(waiter, self._record.id) if waiter else contextlib.nullcontext():
            while (status := self.status).state is not State.FINISHED:
                waited = clock.monotonic() - began
                if timeout is not None and waited >= timeout:
                    raise WaitTimeoutError(
                        f"Job {self.handle} ({self.name}) is still {status.state} after {timeout} s."
                    )
                if waiter and waited > _SUSPECT_DEADLOCK_AFTER:
                    self._refuse_deadlock(waiter._record.id)
                time.sleep(min(0.002 + waited / 10, 0.1))
        return status

    def cancel(self) -> bool:
        """Drop it if it waits; if it runs, ask it to stop and kill it five seconds later. False if it had finished."""
        with self._store.write() as tx:
            record = self._current(tx)
            transitions.cancel(
                tx, self._settings, [record], reasons.of(reasons.Code.CANCELLED, who="a program")
            )
        return record.stage is not None

    def _refuse_deadlock(self, waiter: int) -> None:
        with self._store.read() as tx:
            cause = deadlocks.cause_of(tx, waiter, self._record.id)
        if cause:
            raise DeadlockError(
                f"Job {self.handle} ({self.name}) can never finish while this job waits: {cause}."
            )

    def _current(self, tx: Transaction) -> JobRecord:
        record = history.get(tx, self._record.id)
        if record is None:
            raise TasktreeError(f"Job {self.handle} is no longer in the history.")
        return record


class JobManager(Client):
    """The jobs of one site."""

    def start(self, options: JobOptions) -> Job:
        """Queue a job. It is on disk when this returns, and waits for an agent if none is up."""
        with self._store.write() as tx:
            (job,) = queue.add(tx, [options.to_job(self._settings, tx.now)])
            record = history.get(tx, job)
        assert record
        return Job(record, self._store, self._settings)

    def get_job(self, handle: str) -> Job | None:
        with self._store.read() as tx:
            record = history.get(tx, id_of(handle) or 0)
        return record and Job(record, self._store, self._settings)

    def get_jobs(self, name: str | None = None, *, finished: int = 100) -> list[Job]:
        """The active jobs, then the latest finished ones, newest first: all, or those of a job's or schedule's name."""
        with self._store.read() as tx:
            series = None if name is None else _series_named(tx, name)
            records = queue.active(tx, series) + history.finished(tx, series, finished)
        return [
            Job(record, self._store, self._settings)
            for record in records
            if record.outcome != Outcome.SKIPPED
        ]

    def is_job_queued(self, name: str) -> bool:
        return any(stage < Stage.RUNNING for stage in self._stages(name))

    def is_job_running(self, name: str) -> bool:
        return Stage.RUNNING in self._stages(name)

    def _stages(self, name: str) -> set[int]:
        with self._store.read() as tx:
            occupied = queue.occupancy(tx, _series_named(tx, name))
        return {stage for slots in occupied.values() for stages in slots.values() for stage in stages}


def _series_named(tx: Transaction, name: str) -> list[str]:
    return [one_off_series(name), *(known.series for known in schedules.identities_by(tx, "name", [name]))]
