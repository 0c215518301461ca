"""Renewing an agent's own lease, and telling when another's has lapsed. Both go by the database's clock."""

from __future__ import annotations

import contextlib
import math
import threading

from tasktree.dispatch.leases.lease_guard import LeaseGuard
from tasktree.host import clock
from tasktree.scheduling.site_store import store_of
from tasktree.settings import Settings
from tasktree.store.database import StoreError, Transaction
from tasktree.store.engines import postgres
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRecord
from tasktree.store.servers.clock_jumps import ClockJumps

_LONGEST_GAP = 0.6
_LARGEST_STEP = 0.1
"""Both are parts of a lease."""
_GUARDED_FOR = 0.9
"""The part of a lease after which a guarded job is killed, safely before another agent can take this one for dead."""
_OVERDUE = 1.5
"""After this many heartbeats without a renewal, the agent's loop writes one itself."""


class Heartbeat:
    """Has a thread and a connection of its own, so that it never waits behind other work."""

    def __init__(self, settings: Settings, me: AgentRecord, guard: LeaseGuard) -> None:
        self._settings = settings
        self._me = me
        self._guard = guard
        self._loop_turned = clock.monotonic()

    def keep_up(self, tx: Transaction, me: AgentRecord, recorded: AgentRecord | None) -> None:
        """For the agent's loop. It writes the agent's record only if that is outdated, since writing locks the row."""
        self._loop_turned = clock.monotonic()
        is_current = recorded and recorded == me._replace(seen=recorded.seen, leads=recorded.leads)
        if not (recorded and is_current and abs(tx.now - recorded.seen) < me.heartbeat * _OVERDUE):
            agents.beat(tx, me)
            tx.afterwards.append(lambda: self._guard.renew(tx.began + me.lease * _GUARDED_FOR))

    def run(self, closing: threading.Event) -> None:
        store = None
        while not closing.wait(self._me.heartbeat):
            if clock.monotonic() - self._loop_turned > self._me.lease:
                continue  # The loop hangs or cannot use the store, so others should take over.
            with contextlib.suppress(StoreError):  # The loop reports an outage.
                store = store or store_of(self._settings, patience=self._me.heartbeat, follow=False)
                with store.write_unlocked() as tx:
                    is_renewed = agents.renew(tx, self._me.id)
                if is_renewed:
                    self._guard.renew(tx.began + self._me.lease * _GUARDED_FOR)
        if store:
            store.close()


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
