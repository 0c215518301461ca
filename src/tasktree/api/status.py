"""What code may read of a job."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from tasktree.api import payloads
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.store.records import JobRecord, Outcome, Stage, State, handle_of
from tasktree.tasks.priority import Priority
from tasktree.text import reasons

_HOW_TO_CHANGE = {
    ("processed", "total"): "Inside the job, call current_job().progress(processed, total).",
    ("messages",): "Inside the job, call current_job().message(text).",
    ("result",): "The result is what the job's method returns.",
}
_HOW_IT_ENDS = (
    "A job finishes when its method returns, and fails when it raises. Inside it, report with "
    "current_job().progress() and .message(); from outside, stop it with job.cancel()."
)


class ReadOnlyError(TasktreeError, AttributeError):
    """Code tried to set a job's state or status, which follow from what the job does."""


def _refuse_to_set(name: str) -> NoReturn:
    remedy = next((how for names, how in _HOW_TO_CHANGE.items() if name.lower() in names), _HOW_IT_ENDS)
    raise ReadOnlyError(f"A job's {name} cannot be set. {remedy}")


class ReadOnlyMessages(list[str]):
    """A running job's messages. Adding to this copy would do nothing, unnoticed."""

    def append(self, _: str) -> NoReturn:
        _refuse_to_set("messages")


class _NotSettable:
    """An attribute that raises when it is set. Otherwise `job.state = ...` would silently do nothing."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, *_: object) -> NoReturn:
        raise AttributeError(f"A job has no attribute {self._name!r}; look in job.status.")

    def __set__(self, *_: object) -> NoReturn:
        _refuse_to_set(self._name)


class JobFailure(NamedTuple):
    """The exception that a job raised, without the site's secrets."""

    type: str
    """The dotted name of its class, such as `builtins.ValueError`."""
    message: str
    traceback: str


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
    error: JobFailure | None = None
    """Set if the job has failed by raising an exception. `reason` tells of every other failure."""

    def __setattr__(self, name: str, _: object) -> NoReturn:
        _refuse_to_set(name)


class _StatusWithoutResult(JobStatus):
    """The status of a job whose result could not be stored. Only reading `result` raises."""

    @property
    def result(self) -> NoReturn:
        job: JobRecord = vars(self)["job"]
        raise payloads.PayloadError(
            f"The result of {job.name} was not kept, as it could not be stored or was over 1 MiB; "
            f"see `tasktree logs {job.handle}`."
        )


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
    def status(self) -> JobStatus:
        return self._read_status()

    @abstractmethod
    def _read_status(self) -> JobStatus: ...

    if not TYPE_CHECKING:  # A type checker already refuses these.
        status = status.setter(lambda *_: _refuse_to_set("status"))
        state, outcome, failed, result, processed, total, messages = (_NotSettable() for _ in range(7))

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


def _failure_of(job: JobRecord, traceback: str | None) -> JobFailure | None:
    facts = reasons.load(job.cause).facts if job.outcome == Outcome.FAILED and job.cause else {}
    return JobFailure(facts["type"], facts["message"], traceback or "") if "type" in facts else None


def status_of(
    job: JobRecord, state: State, messages: str | None, result: str | None, traceback: str | None = None
) -> JobStatus:
    status = JobStatus(
        state,
        Outcome(job.outcome) if job.outcome else None,
        job.reason,
        job.processed or 0,
        job.total,
        json.loads(messages or "[]"),
        payloads.load(result) if result else None,
        job.attempt,
        None if job.started is None else clock.to_datetime(job.started),
        None if job.ended is None else clock.to_datetime(job.ended),
        _failure_of(job, traceback),
    )
    if result == payloads.NOT_KEPT:
        status = _StatusWithoutResult(*status)
        vars(status)["job"] = job
    return status
