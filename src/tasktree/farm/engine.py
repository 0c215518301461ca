"""An agent's part in a farm."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tasktree.dispatch.lease_guard import LeaseGuard
from tasktree.dispatch.sources import Source, StoreSource
from tasktree.farm.heartbeat import Heartbeat
from tasktree.farm.leases import FailureDetector, PlannerLease
from tasktree.farm.receiver import Receiver
from tasktree.farm.repair import DeliveryRepair
from tasktree.farm.source import DeliverySource
from tasktree.scheduling import recovery
from tasktree.settings import Settings
from tasktree.store import agents
from tasktree.store.agents import AgentRecord, Role
from tasktree.store.database import Transaction
from tasktree.store.engines.postgres import PostgresStore
from tasktree.store.records import JobRecord


class FarmEngine:
    def __init__(
        self,
        store: PostgresStore,
        settings: Settings,
        me: AgentRecord,
        near: Sequence[JobRecord],
        wake: Callable[[], object],
        on_store_change: Callable[[], object],
    ) -> None:
        """The callbacks come from another thread."""
        self.guard = LeaseGuard()
        # `tasktree run` serves only its own jobs, and Procrastinate cannot be asked for a particular one.
        self.listens = me.role != Role.SINGLE
        self._store = store
        self._detector = FailureDetector(me.lease)
        self._planner_lease = PlannerLease()
        self._heartbeat = Heartbeat(settings, me, self.guard)
        self._receiver = Receiver(store, me, wake, on_store_change) if self.listens else None
        self._repair = DeliveryRepair(settings, me) if self.listens else None
        self.source: Source = DeliverySource(self._receiver) if self._receiver else StoreSource(near)

    @property
    def healthy(self) -> bool:
        return not (self._receiver and self._receiver.trouble)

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
            elif self._detector.has_lapsed(tx, agent):
                # It may only be frozen, and yet begin what it has claimed, so its marks prove nothing.
                recovery.recover(self._store, tx, settings, agent, None)
        if isinstance(self.source, DeliverySource):
            self.source.has_other_agents = any(agent.id != me.id for agent in present)
        recovery.skip_stranded(tx, settings, me)

    def term(self, tx: Transaction, me: AgentRecord) -> int:
        if me.role == Role.SERVICE:
            return self._planner_lease.hold(tx, me)
        # One pass takes no lease, or the next would be kept from planning while this one waits for a job.
        return int(not any(agent.leads for agent in agents.responsive(self._store, tx)))

    def close(self) -> None:
        for part in (self._receiver, self._repair, self._heartbeat, self.guard):
            if part:
                part.close()
