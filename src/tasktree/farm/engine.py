"""An agent's part in a farm."""

from __future__ import annotations

import functools
import logging
import threading
from collections.abc import Callable, Sequence

from tasktree.dispatch.claims.sources import JobSource, StoreSource
from tasktree.dispatch.leases.lease_guard import LeaseGuard
from tasktree.farm.leases import FailureDetector, Heartbeat
from tasktree.farm.listener import Listener
from tasktree.farm.repair import keep_repairing
from tasktree.farm.source import DeliverySource
from tasktree.scheduling.endings import recovery
from tasktree.settings import Settings
from tasktree.store.database import Transaction
from tasktree.store.engines.postgres import CHANGED, NEW, READY, PostgresStore
from tasktree.store.records import JobRecord
from tasktree.store.servers import agents, drains
from tasktree.store.servers.agents import AgentRecord, AgentRole

log = logging.getLogger("tasktree")


class FarmEngine:
    def __init__(
        self,
        store: PostgresStore,
        settings: Settings,
        me: AgentRecord,
        near: Sequence[JobRecord],
        wake: Callable[[], object],
        on_store_change: Callable[[], object],
        on_new: Callable[[], object],
    ) -> None:
        """The callbacks come from another thread."""
        self.guard = LeaseGuard()
        # `tasktree run` serves only its own jobs, and Procrastinate cannot be asked for a particular one.
        self.listens = me.role != AgentRole.SINGLE
        self._store = store
        self._detector = FailureDetector(me.lease)
        self._terms = 0
        """How often this agent has taken the planner's lease."""
        self._heartbeat = Heartbeat(settings, me, self.guard)
        self.has_other_planner = False
        self._deliveries = DeliverySource(wake)
        self.source: JobSource = self._deliveries if self.listens else StoreSource(near)
        hearers = {CHANGED: on_store_change, NEW: on_new, READY: self._deliveries.hear_from_thread}
        self._listener = Listener(store, hearers)
        self._closing = threading.Event()
        self._start("heartbeat", self._heartbeat.run)
        if self.listens:
            self._start("listener", self._listener.run)
            self._start("repair", functools.partial(keep_repairing, settings, me))

    def _start(self, name: str, run: Callable[[threading.Event], None]) -> None:
        threading.Thread(target=run, args=[self._closing], name=f"tasktree-{name}", daemon=True).start()

    @property
    def healthy(self) -> bool:
        return not self._listener.trouble

    def beat(self, tx: Transaction, me: AgentRecord, settings: Settings) -> None:
        present = agents.unstopped(tx)
        self._heartbeat.keep_up(tx, me, next((agent for agent in present if agent.id == me.id), None))
        self._detector.observe(tx)
        for agent in present:
            if agent.id == me.id:
                if agent.leads and not me.plans:
                    agents.lead(tx, None)
                    tx.wake_agents = True
            elif agents.is_alive(self._store, agent) is False:
                recovery.recover(self._store, tx, settings, agent, recovery.marks_of(self._store, agent, me))
            elif self._detector.has_lapsed(tx, agent) and agents.is_still_silent(tx, agent):
                # It may only be frozen, and yet begin what it has claimed, so its marks prove nothing.
                recovery.recover(self._store, tx, settings, agent, None)
        others = [agent for agent in present if agent.id != me.id and tx.now - agent.seen < agent.quiet_after]
        self._deliveries.other_agents = len(others)
        self.has_other_planner = any(agent.leads for agent in others)
        recovery.skip_stranded(tx, settings, me)

    def term(self, tx: Transaction, me: AgentRecord) -> int:
        if me.role == AgentRole.SERVICE:
            term = self._hold_planner_lease(tx, me)
            self.has_other_planner = not term
            return term
        # `agent --once` takes no planner's lease, or it would keep the next pass from planning while its jobs run.
        return int(not any(agent.leads for agent in agents.responsive(self._store, tx)))

    def _hold_planner_lease(self, tx: Transaction, me: AgentRecord) -> int:
        """Keep the lease, or take it if it is free or its holder is drained. Returns its term, or else 0."""
        if planner := agents.planner(tx):
            holder, server = planner
            if holder == me.id:
                return self._terms
            drained = drains.drained(tx)
            if server.casefold() not in drained or me.server.casefold() in drained:
                return 0
        agents.lead(tx, me.id)
        tx.afterwards.append(lambda: log.info("This server plans for the farm."))
        self._terms += 1
        return self._terms

    def close(self) -> None:
        self._closing.set()
        self.guard.close()
