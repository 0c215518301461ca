"""What a run of a forecast waits for longest, worked out as the agent does it for a real job."""

from __future__ import annotations

import bisect
import heapq
import math
from collections.abc import Sequence

from tasktree.forecast.queue_model import SimulatedRun
from tasktree.forecast.simulation import Simulation
from tasktree.planner import waits
from tasktree.text.reasons import Code, Reason

_LONG = 1.0
"""A job that takes fewer seconds is never named as a cause."""
_BLOCK = 16
"""If more jobs than this overlap a wait, only this many of the longest are considered as its cause."""


class Delays:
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
