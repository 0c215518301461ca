"""The job queue and the workers under a simulated clock. `planner.admission` decides who starts."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence

from tasktree.forecast.runs import SimulatedRun, SlotRuns
from tasktree.planner.admission import LANE_LIMIT, Holdings, Resource, Server, WaitingJobs, limits_of
from tasktree.store import policy
from tasktree.store.records import Outcome, Source, Stage
from tasktree.text.reasons import Code

_DELAYED, _READY, _RUNNING = Stage.DELAYED, Stage.READY, Stage.RUNNING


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
        run.work.track.add(run)
        if run.ready_at > now:
            run.stage = _DELAYED
            self._set_timer(run.ready_at, run)
        else:
            run.stage = _READY
            self._waiting.add(run)
            if run.work.job.expires and (end := run.expires_at()) is not None:
                heapq.heappush(self._expiries, (end, next(self._order), run))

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
            if (run := heapq.heappop(self._expiries)[2]).stage is _READY:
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
        run.stage = None
        self.finished.append(run)
        self._waiting.remove(run)
