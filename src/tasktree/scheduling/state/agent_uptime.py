"""When an agent was running and when none was, and so why occurrences were missed."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from tasktree.planner import Skip
from tasktree.store import schedules
from tasktree.store.database import Transaction
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRecord, AgentRole
from tasktree.text.timewords import when

_ONE_PASS = 5
"""`agent --once` plans as it starts, however long it then waits for the jobs."""


class AgentUptime:
    def __init__(self, known: Sequence[AgentRecord], live: Sequence[AgentRecord]) -> None:
        self.live = live
        self.planning = any(agent.plans and agent.role == AgentRole.SERVICE for agent in self.live)
        alive = {agent.id for agent in self.live}
        self._spans = []
        self._stops = []
        """The times in which an agent let its jobs finish, and planned nothing."""
        for agent in known:
            # An agent's `plans` turns false when it is told to stop, so a stopped agent is taken to have planned.
            has_planned = agent.plans or agent.stopping or agent.stopped is not None
            if has_planned and agent.role != AgentRole.SINGLE:
                end = math.inf if agent.id in alive else agent.stopped or agent.seen
                if agent.role == AgentRole.ONCE:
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


class MissCauses:
    """Why occurrences were missed, as far as the store can tell when they are recorded.

    For the schedules that are planned in one transaction. Nothing is read unless one has missed a run.
    """

    def __init__(self, tx: Transaction, series: Sequence[str]) -> None:
        self._tx = tx
        self._changes = functools.cache(lambda: schedules.changes_of(tx, series))
        self._uptime: AgentUptime | None = None
        self._known_since = tx.now

    def of(self, series: str, missed: Skip, head: str | None = None) -> list[str]:
        """The keys of `reasons.MISSED_BECAUSE` that held at its first and its last occurrence.

        For a follower, `head` is the series that gave it those due times.
        """
        if self._uptime is None or missed.first < self._known_since:
            # Read twice as far back as is needed, so that the next schedules seldom need another query.
            self._known_since = 2 * missed.first - self._tx.now
            known = agents.every(self._tx, self._known_since)
            alive = [each for each in known if not each.stopped and self._tx.now - each.seen < each.heartbeat]
            self._uptime = AgentUptime(known, alive)
        causes = (self._at(series, head, moment, self._uptime) for moment in (missed.first, missed.last))
        return list(dict.fromkeys(causes))

    def _at(self, series: str, head: str | None, moment: int, uptime: AgentUptime) -> str:
        if not uptime.was_planning(moment):
            return "stopping" if uptime.was_stopping(moment) else "no_agent"
        earlier = [change for change in self._changes().get(series, ()) if change.at <= moment]
        status: str = json.loads(earlier[-1].status_record)["status"] if earlier else "not_loaded"
        if status in ("invalid", "removed", "not_loaded"):
            return status
        return "head" if head and self._at(head, None, moment, uptime) != "held_up" else "held_up"
