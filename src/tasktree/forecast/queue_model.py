"""A forecast's jobs, queue and workers under a simulated clock. `planner.admission` decides who starts."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tasktree.planner.admission import LANE_LIMIT, Holdings, Resource, Server, WaitingJobs, limits_of
from tasktree.planner.overlap import ActiveJob, ActiveJobs, Arrears
from tasktree.store import policy
from tasktree.store.records import JobRecord, NewJob, Outcome, Source, Stage
from tasktree.tasks.schedule import Schedule
from tasktree.text.reasons import Code

_PARKED, _DELAYED, _READY, _RUNNING = Stage.PARKED, Stage.DELAYED, Stage.READY, Stage.RUNNING


@dataclass(slots=True, eq=False)
class SlotRuns:
    """The unfinished jobs of one series and slot."""

    active: dict[SimulatedRun, None] = field(default_factory=dict)
    running: int = 0
    besides_backfill: dict[SimulatedRun, None] = field(default_factory=dict)
    with_arrears: int = 0
    admitted: int = 0
    """How many wait for their turn or run."""
    parked: list[tuple[int, int, SimulatedRun]] = field(default_factory=list)
    """A heap of the jobs from code that wait for a place within their task's `Concurrency`."""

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
    most_at_once: float = math.inf
    """For a job from code, its task's `Concurrency`."""

    def further_jobs(self) -> int:
        """How many jobs `Concurrency` would let an occurrence start now."""
        if not (self.sharing and self.schedule):
            return 0
        return max(min(self.sharing, self.schedule.concurrency - len(self.track.active)), 0)


class SimulatedRun:
    """One attempt at a job. It has the attributes that `planner.admission` asks of a job."""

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
        """DELAYED, PARKED, READY for every other wait, RUNNING, or None when it is over."""
        self.start: float | None = None
        """None if it does not start within the period."""
        self.end: float | None = None
        self.server: str | None = None
        self.stopped: Outcome | None = None
        """Cancelled by a later occurrence or by its `Expires`, or interrupted by the outage."""
        self.has_expired = False
        self.parked_until = -math.inf
        """When its task's `Concurrency` made room for it, if it had to wait for that."""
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


class QueueModel:
    def __init__(self, servers: Sequence[Server], pools: Mapping[str, int]) -> None:
        """`servers` are those that take jobs."""
        self.started: list[SimulatedRun] = []
        """Every run that has started, one-off jobs included."""
        self.finished: list[SimulatedRun] = []
        """The runs that have ended, until someone clears it."""
        self._servers = servers
        self._holdings = Holdings[SimulatedRun](pools)
        self._waiting = WaitingJobs(self._holdings, SimulatedRun.turn_in_series)
        self._freed: dict[Resource | SlotRuns, float] = {}
        self._timers: list[tuple[float, int, SimulatedRun]] = []
        self._expiries: list[tuple[float, int, SimulatedRun]] = []
        self._order = itertools.count()

    def next_event(self) -> float:
        timers, expiries = self._timers, self._expiries
        return min(timers[0][0] if timers else math.inf, expiries[0][0] if expiries else math.inf)

    def add(self, run: SimulatedRun, now: float) -> None:
        track = run.work.track
        track.add(run)
        if run.ready_at > now:
            run.stage = _DELAYED
            self._set_timer(run.ready_at, run)
            return
        if track.admitted < run.work.most_at_once:
            self._admit(run)
        else:
            run.stage = _PARKED
            heapq.heappush(track.parked, (-run.priority, run.id, run))
        if run.work.job.expires and (end := run.expires_at()) is not None:
            heapq.heappush(self._expiries, (end, next(self._order), run))

    def _admit(self, run: SimulatedRun) -> None:
        run.stage = _READY
        run.work.track.admitted += 1
        self._waiting.add(run)

    def note_catch_up(self, track: SlotRuns) -> None:
        """As in `queue_heads.note_arrears`, the scheduled runs that wait already go before a catch-up."""
        for run in track.besides_backfill:
            is_plain = run.arrears is None and run.serial and run.work.job.source == Source.SCHEDULE
            if is_plain and run.stage is not _RUNNING:
                run.keeps_turn = True
                if run.stage is _READY:
                    self._waiting.add(run)

    def resume(self, run: SimulatedRun, server: str, started: float, now: float) -> None:
        """Take in a job that is running already. One that is over its usual time is taken to end at once."""
        run.work.track.add(run)
        run.work.track.admitted += 1
        self._holdings.add(run, server)
        self._begin(run, server, started, max(started + run.work.seconds, now))

    def advance(self, now: float) -> None:
        """End the jobs whose time is up, and queue those whose delay is over."""
        timers = self._timers
        while timers and timers[0][0] <= now:
            run = heapq.heappop(timers)[2]
            if run.stage is _DELAYED:
                self.add(run, now)
            elif run.stage is _RUNNING and run.end is not None and run.end <= now:
                self._finish(run, now)
            elif run.stage is _RUNNING:
                self._holdings.remove(run, only=Code.SYNC)
        self._expire(now)

    def _expire(self, now: float) -> None:
        while self._expiries and self._expiries[0][0] <= now:
            if (run := heapq.heappop(self._expiries)[2]).stage in (_READY, _PARKED):
                run.stopped, run.has_expired = Outcome.CANCELLED, True
                self._finish(run, now)

    def start_jobs(self, now: float) -> None:
        self._expire(now)
        waiting = self._waiting
        for server in self._servers if waiting.jobs else ():
            free = self._holdings.free_workers(server)
            while free and (run := waiting.first(server)):
                free -= 1
                waiting.start(run, server.name)
                if now - run.ready_at >= 1:
                    run.unblocked = self._last_freed(run)
                self._begin(run, server.name, now, now + run.work.seconds)

    def cancel(self, tracks: Iterable[SlotRuns], now: float) -> None:
        """A running job is taken to stop as soon as it is asked. A backfill or a catch-up goes on."""
        for track in tracks:
            slot_jobs = track.slot_jobs()
            for run in (
                [each.job for each in slot_jobs.in_the_way]
                if slot_jobs and slot_jobs.has_arrears
                else list(track.active)
            ):
                run.stopped = Outcome.CANCELLED
                if run.stage is _RUNNING:
                    run.end = now
                    self._set_timer(now, run)
                else:
                    self._finish(run, now)

    def withdraw(self, run: SimulatedRun, now: float) -> None:
        """Take out a waiting run, which the caller records as skipped."""
        self._finish(run, now)
        self.finished.pop()

    def interrupt(self, now: float, back: float) -> list[SimulatedRun]:
        """Every agent dies, until `back`. Returns the further attempts that this leads to."""
        retries = []
        for run in dict.fromkeys(run for _, _, run in self._timers if run.stage is _RUNNING):
            run.end, run.stopped = now, Outcome.INTERRUPTED
            self._finish(run, now)
            rules = policy.load(run.work.job.policy)
            if run.attempt <= rules.retries:
                retries.append(run.further_attempt(back + rules.delay_after(run.attempt)))
                self.add(retries[-1], now)
        return retries

    def _last_freed(self, run: SimulatedRun) -> float | None:
        needed: list[Resource | SlotRuns] = [*limits_of(run), *([run.work.track] if run.serial else [])]
        latest = max([self._freed.get(each, 0) for each in needed], default=0)
        return latest if latest > run.ready_at else None

    def _set_timer(self, moment: float, run: SimulatedRun) -> None:
        heapq.heappush(self._timers, (moment, next(self._order), run))

    def _begin(self, run: SimulatedRun, server: str, start: float, end: float) -> None:
        run.stage, run.start, run.end, run.server = _RUNNING, start, end, server
        run.work.track.running += 1
        self.started.append(run)
        self._set_timer(end, run)
        if run.sync and end > start + LANE_LIMIT:
            self._set_timer(start + LANE_LIMIT, run)

    def _finish(self, run: SimulatedRun, now: float) -> None:
        track = run.work.track
        track.remove(run)
        if run.stage is _RUNNING:
            track.running -= 1
            self._freed[track] = now
            for limit in limits_of(run) if run.mutex or run.pool else ():
                size = self._holdings.pools.get(run.pool or "", 1) if limit[0] is Code.POOL else 1
                if len(self._holdings.holders(limit)) >= size:
                    self._freed[limit] = now
        track.admitted -= run.stage is _RUNNING or run.stage is _READY
        run.stage = None
        self.finished.append(run)
        self._waiting.remove(run)
        while track.parked and track.admitted < track.parked[0][2].work.most_at_once:
            if (following := heapq.heappop(track.parked)[2]).stage is _PARKED:
                following.parked_until = now
                self._admit(following)
