"""What code may read of a job."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from datetime import datetime
from typing import Any, NamedTuple

from tasktree import clock
from tasktree.store.records import JobRecord, Outcome, Stage, State, handle_of
from tasktree.tasks.priority import Priority


class JobStatus(NamedTuple):
    """A job at one moment. Times are aware, in UTC."""

    state: State
    outcome: Outcome | None = None
    reason: str | None = None
    processed: int = 0
    total: int | None = None
    messages: list[str] = []  # noqa: RUF012 (a default that nothing changes)
    result: Any = None
    attempt: int = 1
    started: datetime | None = None
    ended: datetime | None = None


class JobInfo(ABC):
    """What every view of a job has: the one that `JobManager` gives, `current_job()`, and an event's."""

    def __init__(self, record: JobRecord) -> None:
        self._record = record
        self.name = record.name
        self.category = record.category
        self.site = record.site
        self.schedule = record.schedule
        """The path of its schedule; None for a one-off job."""
        self.database = record.database

    @property
    def handle(self) -> str:
        return handle_of(self._record.id)

    @property
    def priority(self) -> Priority:
        return Priority(self._record.priority)

    @property
    @abstractmethod
    def status(self) -> JobStatus: ...

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} {self.handle}>"


def state_of(job: JobRecord, *, agent_responds: bool = True) -> State:
    if job.stage is None:
        return State.FINISHED
    if job.stage < Stage.CLAIMED:
        return State.QUEUED
    if not agent_responds:
        return State.UNKNOWN
    return State.RUNNING if job.stage == Stage.RUNNING else State.INITIALIZING


def status_of(job: JobRecord, state: State, messages: str | None, result: str | None) -> JobStatus:
    return JobStatus(
        state,
        Outcome(job.outcome) if job.outcome else None,
        job.reason,
        job.processed or 0,
        job.total,
        json.loads(messages or "[]"),
        json.loads(result or "null"),
        job.attempt,
        None if job.started is None else clock.to_datetime(job.started),
        None if job.ended is None else clock.to_datetime(job.ended),
    )
