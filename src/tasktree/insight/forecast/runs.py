"""The jobs of a forecast."""

from __future__ import annotations

from dataclasses import dataclass, field

from tasktree.store.records import JobRecord, NewJob, Outcome, Stage
from tasktree.tasks.schedule import Schedule


@dataclass(slots=True, eq=False)
class Track:
    """The unfinished jobs of one series and slot."""

    active: dict[Run, None] = field(default_factory=dict)
    running: int = 0

    def state(self) -> tuple[bool, bool]:
        """Whether a job is running, and whether one is queued."""
        return self.running > 0, len(self.active) > self.running


@dataclass(slots=True, eq=False)
class Work:
    """What the runs of one schedule and slot have in common."""

    job: NewJob | JobRecord
    track: Track
    seconds: float
    schedule: Schedule | None = None
    sharing: int = 0
    """With `Concurrency`, how many jobs an occurrence is expected to have work for. Otherwise 0."""

    def further_jobs(self) -> int:
        """How many jobs `Concurrency` would let an occurrence start now."""
        if not (self.sharing and self.schedule):
            return 0
        return max(min(self.sharing, self.schedule.concurrency - len(self.track.active)), 0)


class Run:
    """One attempt at a job. It has the attributes that `planner.admission` asks of a job."""

    __slots__ = (
        *(
            "attempt",
            "due",
            "end",
            "id",
            "mutex",
            "pinned",
            "pool",
            "priority",
            "ready_at",
            "serial",
            "series",
        ),
        *("server", "slot", "stage", "start", "stopped", "sync", "unblocked", "wanted", "work"),
    )

    def __init__(self, work: Work, number: int, due: float, ready_at: float, attempt: int = 1) -> None:
        job = work.job
        self.work, self.id, self.due, self.ready_at, self.attempt = work, number, due, ready_at, attempt
        self.wanted = due
        """From when it counts as late: for a step the end of its wait, which is infinite while that lasts."""
        self.series, self.slot, self.priority = job.series, job.slot, job.priority
        self.serial, self.sync = job.serial, job.sync
        self.mutex, self.pool, self.pinned = job.mutex, job.pool, job.pinned
        self.stage: Stage | None = None
        """DELAYED, READY for every other wait, RUNNING, or None when it is over."""
        self.start: float | None = None
        """None if it does not start within the period."""
        self.end: float | None = None
        self.server: str | None = None
        self.stopped: Outcome | None = None
        """Cancelled by a later occurrence, or interrupted by the outage."""
        self.unblocked: float | None = None
        """When its series, mutex and pool last made room for it, if it had to wait for that."""

    @property
    def schedule(self) -> Schedule:
        assert self.work.schedule
        return self.work.schedule
