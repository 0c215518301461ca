"""The jobs of a forecast."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tasktree.planner.overlap import ActiveJob, ActiveJobs, Arrears
from tasktree.store.records import JobRecord, NewJob, Outcome, Source, Stage
from tasktree.tasks.schedule import Schedule
from tasktree.text.reasons import Code


@dataclass(slots=True, eq=False)
class SlotRuns:
    """The unfinished jobs of one series and slot."""

    active: dict[SimulatedRun, None] = field(default_factory=dict)
    running: int = 0
    besides_backfill: dict[SimulatedRun, None] = field(default_factory=dict)
    with_arrears: int = 0

    def add(self, run: SimulatedRun) -> None:
        if run not in self.active:
            self.active[run] = None
            self.with_arrears += run.arrears is not None
            if run.arrears is not Arrears.BACKFILL:
                self.besides_backfill[run] = None

    def remove(self, run: SimulatedRun) -> None:
        del self.active[run]
        self.with_arrears -= run.arrears is not None
        self.besides_backfill.pop(run, None)

    def slot_jobs(self) -> ActiveJobs[SimulatedRun] | None:
        """None if no job has to do with a backfill or a catch-up, so that all count for `Overlap`."""
        if not self.with_arrears:
            return None
        runs = list(self.besides_backfill)
        if len(runs) < len(self.active):
            runs.append(next(run for run in reversed(self.active) if run.arrears is Arrears.BACKFILL))
        return ActiveJobs([run.as_active() for run in runs])

    def state(self) -> tuple[bool, bool]:
        """Whether a job is running, and whether one is queued, of those that count for `Overlap`."""
        if slot_jobs := self.slot_jobs():
            return slot_jobs.state()
        return self.running > 0, len(self.active) > self.running


@dataclass(slots=True, eq=False)
class RunTemplate:
    """What the runs of one schedule and slot have in common."""

    job: NewJob | JobRecord
    track: SlotRuns
    seconds: float
    schedule: Schedule | None = None
    sharing: int = 0
    """With `Concurrency`, how many jobs an occurrence is expected to have work for. Otherwise 0."""

    def further_jobs(self) -> int:
        """How many jobs `Concurrency` would let an occurrence start now."""
        if not (self.sharing and self.schedule):
            return 0
        return max(min(self.sharing, self.schedule.concurrency - len(self.track.active)), 0)


class SimulatedRun:
    """One attempt at a job. It has the attributes that `planner.admission` asks of a job."""

    __slots__ = (
        *(
            "after",
            "arrears",
            "attempt",
            "due",
            "end",
            "has_expired",
            "id",
            "keeps_turn",
            "mutex",
            "pinned",
            "pool",
            "priority",
            "queued",
            "ready_at",
            "serial",
            "series",
        ),
        *("server", "slot", "stage", "start", "stopped", "sync", "unblocked", "wanted", "work"),
    )

    def __init__(self, work: RunTemplate, number: int, due: float, ready_at: float, attempt: int = 1) -> None:
        job = work.job
        self.work, self.id, self.due, self.ready_at, self.attempt = work, number, due, ready_at, attempt
        self.wanted = due
        """From when it counts as late: for a step the end of its wait, which is infinite while that lasts."""
        self.queued = job.created if isinstance(job, JobRecord) else ready_at
        """When its job was made."""
        self.after: Sequence[SimulatedRun] = ()
        """For a step, the runs that it waits for, without those that had ended when the forecast began."""
        self.series, self.slot, self.priority = job.series, job.slot, job.priority
        self.serial, self.sync = job.serial, job.sync
        self.mutex, self.pool, self.pinned = job.mutex, job.pool, job.pinned
        self.arrears: Arrears | None = None
        self.keeps_turn = False
        """Whether it starts before the jobs of a backfill, whatever its `arrears`."""
        self.stage: Stage | None = None
        """DELAYED, READY for every other wait, RUNNING, or None when it is over."""
        self.start: float | None = None
        """None if it does not start within the period."""
        self.end: float | None = None
        self.server: str | None = None
        self.stopped: Outcome | None = None
        """Cancelled by a later occurrence or by its `Expires`, or interrupted by the outage."""
        self.has_expired = False
        self.unblocked: float | None = None
        """When its series, mutex and pool last made room for it, if it had to wait for that."""

    def expires_at(self) -> float | None:
        """As in `store.active.expiry`."""
        job = self.work.job
        is_by_hand = job.source == Source.BACKFILL or (
            isinstance(job, JobRecord) and job.code is Code.RETRY_BY_HAND
        )
        return self.ready_at + job.expires if job.expires and self.attempt == 1 and not is_by_hand else None

    def further_attempt(self, ready_at: float) -> SimulatedRun:
        """The next attempt. A retry by hand counts as a backfill, but the automatic retries that follow it do not."""
        again = SimulatedRun(self.work, self.id, self.due, ready_at, self.attempt + 1)
        again.after, again.keeps_turn = self.after, self.keeps_turn
        if self.arrears is not Arrears.BACKFILL or self.work.job.source == Source.BACKFILL:
            again.arrears = self.arrears
        return again

    def as_active(self) -> ActiveJob[SimulatedRun]:
        due = self.due if self.work.job.source == Source.SCHEDULE else None
        return ActiveJob(self, self.arrears, due, self.attempt, self.stage is Stage.RUNNING, self.start)

    def turn_in_series(self) -> tuple[bool, int, int]:
        """As `admission.turn_in_series`, with the jobs first that the store offers ahead of a backfill."""
        return self.arrears in (None, Arrears.BACKFILL) and not self.keeps_turn, -self.priority, self.id

    @property
    def deadline(self) -> int | None:
        """Only a run that fell due by its schedule has one."""
        schedule = self.work.schedule
        if schedule is None or schedule.finish_by is None or self.work.job.source != Source.SCHEDULE:
            return None
        return schedule.finish_by.after(self.due, schedule.zone)

    @property
    def schedule(self) -> Schedule:
        assert self.work.schedule
        return self.work.schedule
