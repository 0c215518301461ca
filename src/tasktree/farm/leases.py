"""Who is dead and who plans, going by heartbeats on the database's clock."""

from __future__ import annotations

import logging
import math

from tasktree.host import clock
from tasktree.store.database import Transaction
from tasktree.store.engines import postgres
from tasktree.store.servers import agents, drains
from tasktree.store.servers.agents import AgentRecord
from tasktree.store.servers.clock_jumps import ClockJumps

_LONGEST_GAP = 0.6
_LARGEST_STEP = 0.1
"""Both are parts of a lease."""

log = logging.getLogger("tasktree")


class FailureDetector:
    """Declares an agent dead only after this one has been connected for a full lease.

    Otherwise our own outage, a restart of the database or a jump of its clock would look like the other's death.
    """

    def __init__(self, lease: float) -> None:
        self._lease = lease
        self._jumps = ClockJumps()
        self._last = math.inf
        self._since = -math.inf
        self._connected_for = 0.0

    def observe(self, tx: Transaction) -> None:
        """Call at each heartbeat."""
        now = clock.monotonic()
        step = abs(self._jumps.since_last(tx))
        if now - self._last > self._lease * _LONGEST_GAP or step > self._lease * _LARGEST_STEP:
            self._since = now
        self._last = now
        self._connected_for = min(now - self._since, abs(tx.now - postgres.started(tx)))

    def has_lapsed(self, tx: Transaction, agent: AgentRecord) -> bool:
        return min(abs(tx.now - agent.seen), self._connected_for) > agent.lease


class PlannerLease:
    """The planner's lease. It lasts as long as its holder's own, and a drained server gives way to any other."""

    def __init__(self) -> None:
        self._term = 0

    def hold(self, tx: Transaction, me: AgentRecord) -> int:
        """Keep it or take it if it is free. Returns a number that changes each time it is taken, or else 0."""
        if planner := agents.planner(tx):
            holder, server = planner
            if holder == me.id:
                return self._term
            drained = drains.drained(tx)
            if server.casefold() not in drained or me.server.casefold() in drained:
                return 0
        agents.lead(tx, me.id)
        tx.afterwards.append(lambda: log.info("This server plans for the farm."))
        self._term += 1
        return self._term
