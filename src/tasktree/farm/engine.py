"""An agent's part in a farm."""

from __future__ import annotations

from collections.abc import Callable

from tasktree.dispatch.intake import Intake, LocalIntake
from tasktree.dispatch.lease_guard import Fence
from tasktree.farm.intake import FarmIntake
from tasktree.farm.leases import Office, Witness
from tasktree.farm.receiver import Receiver
from tasktree.scheduling import recovery
from tasktree.settings import Settings
from tasktree.store import agents, counters, deliveries
from tasktree.store.agents import AgentRecord, Role
from tasktree.store.database import Transaction
from tasktree.store.postgres import PostgresStore
from tasktree.store.records import JobRecord

_FENCED_FOR = 0.9
"""The part of a lease after which a fenced job is killed: surely before anyone can take it for dead."""
_MENDED = "deliveries mended"


class FarmEngine:
    """`agent --once` and `run` must know when nothing is left, so they claim straight from the store."""

    def __init__(
        self,
        store: PostgresStore,
        me: AgentRecord,
        near: JobRecord | None,
        wake: Callable[[], object],
        on_news: Callable[[], object],
    ) -> None:
        """The callbacks come from another thread."""
        self.fence = Fence()
        self.listens = me.role == Role.SERVICE
        self._store = store
        self._witness = Witness(me.lease)
        self._office = Office()
        self._receiver = Receiver(store, me, wake, on_news) if self.listens else None
        self.intake: Intake = (
            FarmIntake(me.id, me.server, self._receiver)
            if self._receiver
            else LocalIntake(me.id, me.server, near)
        )

    @property
    def healthy(self) -> bool:
        return not (self._receiver and self._receiver.trouble)

    def beat(self, tx: Transaction, me: AgentRecord, settings: Settings) -> None:
        agents.beat(tx, me)
        tx.afterwards.append(lambda: self.fence.renew(tx.began + me.lease * _FENCED_FOR))
        self._witness.attend(tx)
        present = agents.unstopped(tx)
        for agent in present:
            if agent.id == me.id:
                if agent.leads and not me.plans:
                    agents.lead(tx, None)
                    tx.news = True
            elif agents.is_alive(self._store, agent) is False:
                recovery.recover(self._store, tx, settings, agent, recovery.marks_of(self._store, agent, me))
            elif self._witness.has_lapsed(tx, agent):
                # It may only be frozen, and yet begin what it has claimed, so its marks prove nothing.
                recovery.recover(self._store, tx, settings, agent, None)
        if self._receiver:
            self._receiver.has_company = len(present) > 1
        if abs(tx.now - counters.get(tx, _MENDED)) > me.lease / 4:
            counters.put(tx, _MENDED, int(tx.now))
            deliveries.mend(tx, max(agent.quiet_after for agent in present))
            recovery.skip_stranded(tx, settings, me)

    def term(self, tx: Transaction, me: AgentRecord) -> int:
        if me.role == Role.SERVICE:
            return self._office.hold(tx, me)
        # One pass takes no lease, or the next would be kept from planning while this one waits for a job.
        return int(not any(agent.leads for agent in agents.responsive(self._store, tx)))

    def close(self) -> None:
        if self._receiver:
            self._receiver.close()
        self.fence.close()
