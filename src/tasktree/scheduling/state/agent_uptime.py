"""When an agent was running, and when none was."""

from __future__ import annotations

import math
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from tasktree.store.servers.agents import AgentRecord, Role
from tasktree.text.timewords import when

_ONE_PASS = 5
"""`agent --once` plans as it starts, however long it then waits for the jobs."""


class AgentUptime:
    def __init__(self, known: Sequence[AgentRecord], live: Sequence[AgentRecord]) -> None:
        self.live = live
        self.planning = any(agent.plans and agent.role == Role.SERVICE for agent in self.live)
        alive = {agent.id for agent in self.live}
        self._spans = []
        self._stops = []
        """The times in which an agent let its jobs finish, and planned nothing."""
        for agent in known:
            # An agent stops planning as it winds down, so `plans` says little of one that has stopped.
            if agent.role != Role.SINGLE and (agent.plans or agent.stopping or agent.stopped is not None):
                end = math.inf if agent.id in alive else agent.stopped or agent.seen
                if agent.role == Role.ONCE:
                    end = min(end, agent.started + _ONE_PASS)
                elif agent.stopping is not None:
                    self._stops.append((agent.stopping, end))
                    end = min(end, agent.stopping)
                self._spans.append((agent.started, end))

    def was_planning(self, moment: float) -> bool:
        return any(start <= moment < end for start, end in self._spans)

    def was_stopping(self, moment: float) -> bool:
        return any(start <= moment < end for start, end in self._stops)

    def last_seen(self) -> float:
        return max((end for _, end in self._spans), default=-math.inf)

    def next_start(self, moment: float) -> float:
        return min((start for start, _ in self._spans if start > moment), default=math.inf)

    def next_stop(self, moment: float) -> float:
        return min((end for _, end in self._spans if end > moment), default=math.inf)

    def longest_absence(self, first: float, last: float, zone: ZoneInfo) -> str | None:
        """As `absence`, for the longest time without an agent between two moments."""
        stops = [first, *(end for _, end in self._spans if first < end < last)]
        stops.sort(key=lambda stop: stop - min(self.next_start(stop), last))
        return next(filter(None, (self.absence(stop, zone) for stop in stops)), None)

    def absence(self, moment: float, zone: ZoneInfo) -> str | None:
        """A clause that says why no agent planned at that moment, and from when to when. None if one did."""
        if self.was_planning(moment):
            return None
        since = max((end for _, end in self._spans if end <= moment), default=None)
        until = min((start for start, _ in self._spans if start > moment), default=None)
        if since is not None and self.was_stopping(moment):
            then = f", and the next began at {when(until, zone)}" if until else ""
            return f"the agent was stopping, as it was told to at {when(since, zone)}{then}"
        if since is not None:
            since = max([since, *(end for _, end in self._stops if end <= moment)])
        if until is None:
            return "no agent has run yet" if since is None else f"no agent has run since {when(since, zone)}"
        if since is None:
            return f"no agent ran before {when(until, zone)}"
        return f"no agent ran from {when(since, zone)} to {when(until, zone)}"
