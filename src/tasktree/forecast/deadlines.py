"""Which runs of a simulation miss their `Finish by`, and why a run is late."""

from __future__ import annotations

import bisect
import functools
import heapq
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tasktree.forecast.queue_model import SimulatedRun
from tasktree.forecast.simulation import Simulation, Skipped
from tasktree.host import clock
from tasktree.planner import CatchUp, SkipReason, waits
from tasktree.planner.decide import MISSED_AFTER
from tasktree.store.records import JobRecord, Outcome
from tasktree.tasks.schedule import Schedule
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason
from tasktree.text.timewords import lasting, when

_LONG = 1.0
"""A job that takes fewer seconds is never named as a cause."""
_BLOCK = 16
"""If more jobs than this overlap a wait, only this many of the longest are considered as its cause."""
_MOST_NAMED = 4
_SKIPS = {
    SkipReason.MISSED: "no agent runs when it is due",
    SkipReason.OVERLAP: "its earlier job has not finished",
    SkipReason.UPSTREAM: "a schedule before it does not succeed",
}


class Miss(NamedTuple):
    """A run, or a skip range, that will not have succeeded by its deadline."""

    schedule: Schedule
    slot: str
    due: int
    deadline: int
    what: SimulatedRun | Skipped

    @property
    def runs(self) -> int:
        return 1 if isinstance(self.what, SimulatedRun) else self.what.count

    @property
    def late_by(self) -> float:
        """Infinite if it does not end."""
        end = self.what.end if isinstance(self.what, SimulatedRun) and not self.what.stopped else None
        return math.inf if end is None else end - self.deadline


class Misses:
    """The missed deadlines of a simulation that has been played up to `until`."""

    def __init__(self, simulation: Simulation, until: float, outage: tuple[int, int] | None = None) -> None:
        self._simulation, self._until, self._outage = simulation, until, outage

    def __iter__(self) -> Iterator[Miss]:
        """A run that a later one covers in time is left out, as it never becomes overdue."""
        last_attempts = {run.id: run for run in self._simulation.runs if run.deadline}
        successes: dict[tuple[str, str], list[tuple[float, float]]] = {}
        for run in sorted(last_attempts.values(), key=lambda run: run.due):
            if run.end is not None and not run.stopped and run.schedule.timing.catch_up is not CatchUp.ALL:
                successes.setdefault((run.schedule.key, run.slot), []).append((run.due, run.end))

        def is_covered(miss: Miss) -> bool:
            own = successes.get((miss.schedule.key, miss.slot), [])
            first, last = (bisect.bisect(own, (moment, math.inf)) for moment in (miss.due, miss.deadline))
            return any(own[place][1] <= miss.deadline for place in range(first, last))

        for run in last_attempts.values():
            miss = _miss(run.schedule, run.slot, run.due, run)
            if run.end is None and not run.stopped and miss.deadline > self._until:
                continue  # The period is too short to tell.
            if miss.late_by <= 0:
                continue
            if not (run.stopped and is_covered(miss)):
                yield miss
        for skip in self._simulation.skips:
            if skip.has_deadline and not is_covered(
                miss := _miss(skip.schedule, skip.slot, skip.first, skip)
            ):
                yield miss

    def words(self, miss: Miss) -> str:
        """The words that follow the schedule's name: "will end at about 06:40, 40 minutes late, because ..."."""
        run, deadline = miss.what, time_words(miss.deadline, miss.schedule, self._simulation.start)
        if isinstance(run, Skipped):
            return f"will miss its deadline of {deadline}, because {_SKIPS[run.reason]}"
        if run.stopped is Outcome.CANCELLED:
            cause = "it expires before it can begin" if run.has_expired else "the next occurrence replaces it"
            return f"will miss its deadline of {deadline}, because {cause}"
        if run.stopped:
            return f"will miss its deadline of {deadline}, because the outage interrupts it"
        if run.end is None:
            return f"will not have started by its deadline of {deadline}, because {self._never_starts(run)}"
        # Round to minutes, since the model is not exact to the second.
        step = 60 if miss.deadline - miss.due >= 600 and miss.late_by >= 60 else 1
        late_by = max(round(miss.late_by / step) * step, 1)
        end = time_words(miss.deadline + late_by, miss.schedule, self._simulation.start)
        return f"will end at about {end}, {lasting(late_by)} late, because {self._cause(run, miss.late_by)}"

    @functools.cached_property
    def _delays(self) -> Delays:
        return Delays(self._simulation, self._outage)

    def _never_starts(self, run: SimulatedRun) -> str:
        while run.wanted == math.inf and (before := [each for each in run.after if each.end is None]):
            run = before[0]
        return f"{run.work.job.name} is {self._simulation.why_it_never_starts(run)}"

    def _cause(self, run: SimulatedRun, late_by: float) -> str:
        """Why a run ends late: the longest delay in its chain, or else the time that the chain usually needs."""
        path = [run]
        while path[-1].after:
            path.append(max(path[-1].after, key=lambda each: each.end or 0))
        needed = sum(each.work.seconds for each in path)
        seconds, words = max((delay for each in path for delay in self._held_up(each)), default=(0, ""))
        if seconds >= max(min(late_by, needed) / 2, 1):
            return words
        usual = lasting(round(needed / 60) * 60 if needed >= 600 else needed)
        names = [each.work.job.name for each in reversed(path)]
        if len(names) == 1:
            return f"it usually takes {usual}"
        listed = (
            f"{', '.join(names[:-1])} and" if len(names) <= _MOST_NAMED else f"the steps from {names[0]} to"
        )
        return f"{listed} {names[-1]} usually take {usual} together"

    def _held_up(self, run: SimulatedRun) -> Iterator[tuple[float, str]]:
        """Each of its delays, with the seconds that it costs."""
        job, now = run.work.job, self._simulation.start
        if run.start is None or run.end is None:
            return
        name, since = job.name, run.wanted
        yield run.end - run.start - run.work.seconds, f"{name} is taking longer than usual"
        if run.attempt > 1:
            yield run.ready_at - run.due, f"{name} needs a further attempt after a failure"
            since = run.ready_at
        elif run.queued - run.due >= MISSED_AFTER and not run.after:
            yield run.queued - run.due, f"no agent ran {name} when it was due"
            since = max(since, run.queued)
        schedule = run.work.schedule
        if schedule and schedule.after and not run.after and run.attempt == 1:
            waited = run.ready_at - max(run.due, run.queued)
            ended = time_words(run.ready_at // 60 * 60 if waited >= 600 else run.ready_at, schedule, now)
            yield waited, f"{' and '.join(schedule.after)} ended only at {ended}"
        if run.start >= now and run.start - since >= 1:
            yield run.start - since, _waits(name, "waits", self._delays.main_cause(run, since))
        elif isinstance(job, JobRecord):
            for reason, seconds in reasons.load_waits(job.waits):
                yield seconds, _waits(name, "waited", reason)


class Delays:
    """What a run waits for longest, worked out as the agent does it for a real job."""

    def __init__(self, simulation: Simulation, outage: tuple[int, int] | None) -> None:
        without_agent: list[tuple[float, float]] = [outage] if outage else []
        if not simulation.has_agent:
            without_agent.insert(0, (-math.inf, simulation.start))
        self._outages = [waits.Outage(Reason(Code.NO_AGENT, {}), *period) for period in without_agent]
        runs = (
            waits.OtherRun(run, "", run.work.job.name, run.server or "", run.start, run.end)
            for run in simulation.queue.started
            if run.start is not None and run.end is not None and run.end - run.start >= _LONG
        )
        self._runs = sorted(runs, key=lambda run: run.start)
        self._starts = [run.start for run in self._runs]
        self._longest = max((run.end - run.start for run in self._runs), default=0)
        self._known: dict[tuple[float, int], list[waits.OtherRun]] = {}

    def main_cause(self, run: SimulatedRun, since: float | None = None) -> Reason:
        """What a late run waited for longest. With `since`, only the wait from then on counts."""
        assert run.start is not None
        since = run.wanted if since is None else since
        if run.parked_until - since > run.start - run.parked_until:
            return Reason(Code.TASK, {})
        since = max(since, run.parked_until)
        waited, others = (since, run.start), self._beside(since, run.start)
        return waits.causes(run, run.server or "", waited, others, self._outages, run.unblocked)[0].reason

    def _beside(self, since: float, until: float) -> Sequence[waits.OtherRun]:
        """The runs that overlap a wait. Jobs that came due together share the search through whole blocks."""
        first = bisect.bisect_left(self._starts, since - self._longest)
        last = bisect.bisect_left(self._starts, until)
        edge = max(first, last - last % _BLOCK)
        if (since, edge) not in self._known:
            overlapping = (run for run in self._runs[first:edge] if run.end > since)
            self._known[since, edge] = heapq.nlargest(
                _BLOCK, overlapping, key=lambda run: run.end - max(run.start, since)
            )
        return self._known[since, edge] + self._runs[edge:last]


def _miss(schedule: Schedule, slot: str, due: float, what: SimulatedRun | Skipped) -> Miss:
    assert schedule.finish_by
    return Miss(schedule, slot, int(due), schedule.finish_by.after(due, schedule.zone), what)


def _waits(name: str, verb: str, reason: Reason) -> str:
    if reason.code is Code.ITSELF:
        return f"{name} {verb} behind its own earlier job"
    if other := reason.facts.get("name"):
        return f"{name} {verb} behind {other}"
    return f"{name} {verb} " + {
        Code.MUTEX: f"for the mutex {reason.facts.get('mutex')}",
        Code.POOL: f"for a place in the pool {reason.facts.get('pool')}",
        Code.SYNC: "behind other sync jobs",
        Code.WORKER: "for a free worker",
    }.get(reason.code, "for an agent to take it")


def time_words(moment: float, schedule: Schedule, now: float) -> str:
    """In the schedule's zone: the time of day alone if it is within half a day of now."""
    if abs(moment - now) >= 12 * 3600:
        return when(moment, schedule.zone)
    return f"{clock.to_datetime(moment, schedule.zone):%H:%M:%S}".removesuffix(":00")
