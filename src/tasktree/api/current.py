"""What a command sees of its own run, and how it asks for a further attempt."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from tasktree.api.status import JobInfo, JobStatus, ReadOnlyMessages
from tasktree.content.item import Item
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.protocol import KEPT_MESSAGES, Progress, sendable
from tasktree.store.records import JobRecord, State

if TYPE_CHECKING:
    from tasktree.content.view import View
    from tasktree.settings import Settings

OWN_THREADS = "tasktree-"
"""Begins the names of the threads that tasktree starts in a worker."""
_LONGEST_MESSAGE = 1000
_REPORT_EVERY = 0.1
_MOST_AWAITED = 32
"""The agent hears only of the first jobs that one waits for, since it looks each of them up."""
_LARGEST_COUNT = 2**63 - 1


class ScheduleItem(Item):
    """The schedule that a command is run for."""

    due: datetime
    """The occurrence, in the schedule's zone. For a run by hand, when it was asked for."""
    last_run: datetime | None
    """The due time of the previous occurrence whose job began, however it ended."""
    last_success: datetime | None
    """The due time of the latest earlier occurrence that succeeded. Incremental work starts from here."""
    properties: dict[str, Any]
    """The property bag. What is put here, as JSON, is there at the next run."""
    after: Mapping[str, JobStatus]
    """The status of each job that it ran after, by the name in its `After`."""


class WorkItem(NamedTuple):
    id: int
    payload: Any
    attempt: int = 1


class Retry(TasktreeError):
    """Raise it to be run again `after` a duration, or else after the usual delay, whatever `Retry on` says.

    A job may do so `Retries` times, or ten times if it has none. After that it fails.
    """

    def __init__(self, after: float | timedelta | str | None = None, *, reason: str = "") -> None:
        from tasktree.api.arguments import seconds_of

        self.after = None if after is None else seconds_of("after", after)
        when = "" if self.after is None else f" in {self.after:g} s"
        super().__init__(f"it asked for a further attempt{when}{f': {reason}' if reason else ''}")


class SiteAccess(Protocol):
    """The site, as a job reaches it."""

    @property
    def settings(self) -> Settings: ...

    def view(self, database: str | None) -> View: ...


class AgentAccess(Protocol):
    """The agent, as a job reaches it."""

    def report(self, progress: Progress) -> None: ...

    def hide(self, secret: str) -> None: ...

    def awaiting(self, jobs: list[int]) -> None: ...


class RunningJob(JobInfo):
    """The job that this process runs. Its methods may be called from any thread."""

    def __init__(self, record: JobRecord, surroundings: SiteAccess, agent: AgentAccess | None = None) -> None:
        super().__init__(record)
        self.attempt = record.attempt
        self.properties: dict[str, Any] = {}
        """A one-off job's properties, or its schedule's property bag."""
        self.after: Sequence[JobStatus] = ()
        """The status of each job in the option `after`, in that order."""
        self.cancel_requested = False
        """True once it was cancelled or timed out. It then has five seconds to return."""
        self._surroundings = surroundings
        self._agent = agent
        self._awaited: list[int] = []
        self._started = clock.now()
        self._processed: int | None = None
        self._total: int | None = None
        self._messages: deque[str] = deque(maxlen=KEPT_MESSAGES)
        self._reported: tuple[int | None, int | None] = None, None
        self._unreported = 0
        self._timer: threading.Timer | None = None
        self._lock = threading.RLock()

    def _read_status(self) -> JobStatus:
        with self._lock:
            return JobStatus(
                State.RUNNING,
                processed=self._processed or 0,
                total=self._total,
                messages=ReadOnlyMessages(self._messages),
                attempt=self.attempt,
                started=clock.to_datetime(self._started),
            )

    @property
    def settings(self) -> Settings:
        """The config that is in force."""
        return self._surroundings.settings

    def get_item(self, path_or_id: str, database: str | None = None) -> Item | None:
        """An item of the job's database, or of another."""
        return self._surroundings.view(database or self.database).get(path_or_id)

    def progress(self, processed: int, total: int | None = None) -> None:
        """Say how much is done. Cheap enough for a tight loop; `total` is remembered."""
        self._processed = max(0, min(int(processed), _LARGEST_COUNT))
        if total is not None:
            self._total = max(0, min(int(total), _LARGEST_COUNT))
        self._report_soon()

    def message(self, text: object) -> None:
        """Add a line to the job's messages, of which the latest 1,000 are kept, and to its log."""
        print(text)
        with self._lock:
            self._messages.append(str(text)[:_LONGEST_MESSAGE])
            self._unreported += 1
        self._report_soon()

    def _report_soon(self) -> None:
        if self._timer is None:
            with self._lock:
                if self._agent and not self._timer and (progress := self._unreported_progress()):
                    self._agent.report(progress)
                    self._timer = threading.Timer(_REPORT_EVERY, self._report_again)
                    self._timer.name, self._timer.daemon = f"{OWN_THREADS}progress", True
                    # Python is exiting; the job's last report follows.
                    with contextlib.suppress(RuntimeError):
                        self._timer.start()

    def _report_again(self) -> None:
        with self._lock:
            self._timer = None
            self._report_soon()

    def _unreported_progress(self) -> Progress | None:
        counts = self._processed, self._total
        if counts == self._reported and not self._unreported:
            return None
        messages = list(self._messages)[-self._unreported :] if self._unreported else []
        self._reported, self._unreported = counts, 0
        return Progress(*counts, list(map(sendable, messages)))


def end_reports(job: RunningJob) -> Progress | None:
    """For the worker: have the job report no more, and return what it has not reported yet."""
    with job._lock:
        job._agent = None
        if job._timer:
            job._timer.cancel()
        return job._unreported_progress()


def hide_secret(secret: str) -> None:
    """Keep a text out of the running job's log, messages and reason, and out of the result that is shown."""
    if _current and _current._agent:
        _current._agent.hide(secret)


@contextlib.contextmanager
def awaiting(job: RunningJob, other: int) -> Iterator[None]:
    """Tell the agent that the running job waits for another, which may then use its place among the workers."""

    def change(how: Callable[[int], object]) -> None:
        with job._lock:
            before = job._awaited[:_MOST_AWAITED]
            how(other)
            if job._agent and (first := job._awaited[:_MOST_AWAITED]) != before:
                job._agent.awaiting(first)

    change(job._awaited.append)
    try:
        yield
    finally:
        change(job._awaited.remove)


_current: RunningJob | None = None


def current_job() -> RunningJob:
    """The job that is running in this process."""
    if _current is None:
        raise TasktreeError("No job is running here. In a test, call the command through tasktree.testing.")
    return _current


def current_job_or_none() -> RunningJob | None:
    return _current


def set_current_job(job: RunningJob | None) -> None:
    global _current
    _current = job


@contextlib.contextmanager
def running(job: RunningJob) -> Iterator[None]:
    outer = _current
    set_current_job(job)
    try:
        yield
    finally:
        set_current_job(outer)
