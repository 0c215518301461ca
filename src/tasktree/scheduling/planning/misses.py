"""Why occurrences were missed, as far as the store can tell when they are recorded."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence

from tasktree.planner import Skip
from tasktree.scheduling.state.agent_uptime import AgentUptime
from tasktree.store import schedules
from tasktree.store.database import Transaction
from tasktree.store.servers import agents


class MissCauses:
    """For the schedules that are planned in one transaction. Nothing is read unless one has missed a run."""

    def __init__(self, tx: Transaction, series: Sequence[str]) -> None:
        self._tx = tx
        self._changes = functools.cache(lambda: schedules.changes_of(tx, series))
        self._uptime: AgentUptime | None = None
        self._known_since = tx.now

    def of(self, series: str, missed: Skip) -> list[str]:
        """The keys of `reasons.MISSED_BECAUSE` that held at its first and its last occurrence."""
        if self._uptime is None or missed.first < self._known_since:
            # Twice as far back as is needed, so that many schedules lead to few queries.
            self._known_since = 2 * missed.first - self._tx.now
            known = agents.every(self._tx, self._known_since)
            alive = [each for each in known if not each.stopped and self._tx.now - each.seen < each.heartbeat]
            self._uptime = AgentUptime(known, alive)
        causes = (self._at(series, moment, self._uptime) for moment in (missed.first, missed.last))
        return list(dict.fromkeys(causes))

    def _at(self, series: str, moment: int, uptime: AgentUptime) -> str:
        if not uptime.was_planning(moment):
            return "stopping" if uptime.was_stopping(moment) else "no_agent"
        earlier = [change for change in self._changes().get(series, ()) if change.at <= moment]
        status: str = json.loads(earlier[-1].standing)["status"] if earlier else "not_loaded"
        return status if status in ("invalid", "removed", "not_loaded") else "held_up"
