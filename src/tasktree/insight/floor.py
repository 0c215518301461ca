"""A model of the job queue and the workers: the order of starting, the sync lane and mutexes.

It follows store/queue.py and jobs/intake.py, and a test holds it to them.
"""

from __future__ import annotations

import enum
import heapq
import itertools
import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from tasktree.planner.admission import LANE_LIMIT
from tasktree.store import policy
from tasktree.store.records import JobRecord, NewJob, Outcome, Stage
from tasktree.tasks.schedule import Schedule


class Wait(enum.StrEnum):
    """The last thing in a run's way."""

    NO_AGENT = "no_agent"
    ITSELF = "itself"
    MUTEX = "mutex"
    SYNC = "sync"
    WORKER = "worker"


@dataclass(slots=True, eq=False)
class Track:
    """The jobs of one series and slot."""

    active: dict[Run, None] = field(default_factory=dict)
    running: int = 0
    admitted: int = 0
    waiting: _Queue = field(default_factory=list)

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


@dataclass(slots=True, eq=False)
class Run:
    work: Work
    number: int
    due: float
    ready_at: float
    start: float | None = None
    """None if it does not start within the period."""
    end: float | None = None
    server: str | None = None
    stopped: Outcome | None = None
    """Cancelled by a later occurrence, or interrupted by the outage."""
    wait: Wait | None = None
    behind: Work | None = None
    attempt: int = 1
    stage: Stage | None = None
    """BLOCKED is a wait for the mutex; DELAYED one for a time or for its own series."""

    @property
    def schedule(self) -> Schedule:
        assert self.work.schedule
        return self.work.schedule

    @property
    def slot(self) -> str:
        """Its server or database, where an occurrence has a job for each."""
        return self.work.job.slot


_Queue = list[tuple[int, float, int, Run]]


@dataclass(slots=True, eq=False)
class _Server:
    name: str
    free: int
    sync: tuple[_Queue, _Queue]
    others: tuple[_Queue, _Queue]
    lane: Run | None = None
    lane_was: Work | None = None
    lane_freed: float = -math.inf
    last_ended: Work | None = None


class Floor:
    def __init__(self, workers: Mapping[str, int], drained: Container[str]) -> None:
        self._ready: dict[tuple[str | None, bool], _Queue] = {}
        self._servers = {
            name: _Server(name, count, self._queues(name, True), self._queues(name, False))
            for name, count in workers.items()
        }
        self._serving = [server for name, server in self._servers.items() if name not in drained]
        self._holders: dict[str, Run] = {}
        self._wanting: dict[str, _Queue] = {}
        self._loose: dict[str, Work | None] = {}  # Mutexes to hand on, with who let go of each.
        self._timers: list[tuple[float, int, Run]] = []
        self._order = itertools.count()

    def next_event(self) -> float:
        return self._timers[0][0] if self._timers else math.inf

    def add(self, run: Run, now: float) -> None:
        run.work.track.active[run] = None
        run.stage = Stage.DELAYED
        if run.ready_at > now:
            self._set_timer(run.ready_at, run)
        else:
            self._enter(run)

    def resume(self, run: Run, server: str, started: float, now: float) -> None:
        """Take in a job that is running already. One that is over its usual time is taken to end at once."""
        track, mutex = run.work.track, run.work.job.mutex
        track.active[run] = None
        track.admitted += 1
        if mutex:
            self._holders[mutex] = run
        self._begin(run, self._servers[server], started, max(started + run.work.seconds, now))

    def advance(self, now: float) -> None:
        """End the jobs whose time is up."""
        timers = self._timers
        while timers and timers[0][0] <= now:
            run = heapq.heappop(timers)[2]
            if run.stage is Stage.DELAYED and run.ready_at <= now:
                self._enter(run)
            elif run.stage is Stage.RUNNING and run.end is not None and run.end <= now:
                self._leave(run, now)
            elif run.stage is Stage.RUNNING and run.start is not None and run.start + LANE_LIMIT <= now:
                self._free_lane(run, now)
        self.hand_on_mutexes()

    def cancel(self, tracks: list[Track], now: float) -> None:
        """A running job is taken to stop as soon as it is asked."""
        for track in tracks:
            track.waiting.clear()
            for run in list(track.active):
                run.stopped = Outcome.CANCELLED
                if run.stage is Stage.RUNNING:
                    run.end = now
                    self._set_timer(now, run)
                else:
                    self._leave(run, now)
        self.hand_on_mutexes()

    def interrupt(self, now: float, back: float) -> list[Run]:
        """Every agent dies, until `back`. Returns the further attempts that this leads to."""
        retries = []
        for run in dict.fromkeys(run for _, _, run in self._timers if run.stage is Stage.RUNNING):
            run.end, run.stopped = now, Outcome.INTERRUPTED
            self._leave(run, now)
            rules = policy.load(run.work.job.policy)
            if run.attempt <= rules.retries:
                ready_at = back + rules.delay_after(run.attempt)
                retries.append(Run(run.work, run.number, run.due, ready_at, attempt=run.attempt + 1))
                self.add(retries[-1], now)
        return retries

    def hand_on_mutexes(self) -> None:
        while self._loose:
            mutex, released_by = self._loose.popitem()
            wanting = self._wanting.get(mutex)
            while wanting and mutex not in self._holders:
                run = heapq.heappop(wanting)[3]
                if run.stage is Stage.BLOCKED:
                    self._holders[mutex] = run
                    if released_by:
                        run.wait, run.behind = Wait.MUTEX, released_by
                    self._offer(run)

    def start_jobs(self, now: float) -> None:
        self.hand_on_mutexes()
        for server in self._serving:
            while server.free > 0:
                best: _Queue | None = None
                for waiting in server.others if server.lane else server.others + server.sync:
                    while waiting and waiting[0][3].stage is None:
                        heapq.heappop(waiting)
                    if waiting and (best is None or waiting[0] < best[0]):
                        best = waiting
                if best is None:
                    break
                run = heapq.heappop(best)[3]
                if run.wait is None and run.due < now and server.last_ended:
                    by_lane = run.work.job.sync and server.lane_freed == now
                    run.wait = Wait.SYNC if by_lane else Wait.WORKER
                    run.behind = server.lane_was if by_lane else server.last_ended
                self._begin(run, server, now, now + run.work.seconds)

    def _queues(self, server: str, sync: bool) -> tuple[_Queue, _Queue]:
        return self._ready.setdefault((None, sync), []), self._ready.setdefault((server, sync), [])

    def _set_timer(self, moment: float, run: Run) -> None:
        heapq.heappush(self._timers, (moment, next(self._order), run))

    def _enter(self, run: Run) -> None:
        job, track = run.work.job, run.work.track
        if job.serial and track.admitted:
            # A mutex is handed on by the time of becoming ready, which puts a retry behind later jobs.
            heapq.heappush(track.waiting, (-job.priority, run.ready_at if job.mutex else 0, run.number, run))
            return
        track.admitted += 1
        if job.mutex:
            run.stage = Stage.BLOCKED
            heapq.heappush(
                self._wanting.setdefault(job.mutex, []), (-job.priority, run.ready_at, run.number, run)
            )
            self._loose.setdefault(job.mutex, None)
        else:
            self._offer(run)

    def _offer(self, run: Run) -> None:
        job = run.work.job
        run.stage = Stage.READY
        waiting = self._ready.setdefault((job.pinned, job.sync), [])
        heapq.heappush(waiting, (-job.priority, run.ready_at, run.number, run))

    def _begin(self, run: Run, server: _Server, start: float, end: float) -> None:
        run.stage, run.start, run.end, run.server = Stage.RUNNING, start, end, server.name
        run.work.track.running += 1
        server.free -= 1
        self._set_timer(end, run)
        if run.work.job.sync:
            server.lane = run
            if end > start + LANE_LIMIT:
                self._set_timer(start + LANE_LIMIT, run)

    def _free_lane(self, run: Run, now: float) -> None:
        server = self._servers[run.server or ""]
        if server.lane is run:
            server.lane, server.lane_was, server.lane_freed = None, run.work, now

    def _leave(self, run: Run, now: float) -> None:
        work, stage = run.work, run.stage
        track, mutex = work.track, work.job.mutex
        run.stage = None
        del track.active[run]
        if stage is Stage.DELAYED:
            return
        if stage is Stage.RUNNING:
            server = self._servers[run.server or ""]
            track.running -= 1
            server.free += 1
            server.last_ended = work
            self._free_lane(run, now)
        if mutex and self._holders.get(mutex) is run:
            del self._holders[mutex]
            self._loose[mutex] = work
        track.admitted -= 1
        if track.waiting and not track.admitted:
            following = heapq.heappop(track.waiting)[3]
            following.wait = following.wait or Wait.ITSELF
            self._enter(following)
