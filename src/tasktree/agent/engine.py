"""What differs between one machine and a farm: how jobs arrive, who plans, and how a death is noticed."""

from __future__ import annotations

from typing import Protocol

from tasktree.jobs import recovery
from tasktree.jobs.intake import Intake, LocalIntake
from tasktree.settings import Settings
from tasktree.store import agents
from tasktree.store.agents import AgentRecord, Role
from tasktree.store.database import Store, Transaction
from tasktree.store.records import JobRecord


class Engine(Protocol):
    @property
    def intake(self) -> Intake: ...

    def beat(self, tx: Transaction, me: AgentRecord, settings: Settings) -> None:
        """Record a heartbeat, and settle the affairs of agents that have died."""

    def may_plan(self, tx: Transaction) -> bool: ...

    def servers(self, tx: Transaction) -> list[str]:
        """The names of the servers that take jobs now."""

    def close(self) -> None: ...


class LocalEngine:
    """For SQLite. Every agent plans, and the store's lock keeps them from planning the same occurrence."""

    def __init__(self, store: Store, me: AgentRecord, near: JobRecord | None) -> None:
        self.intake = LocalIntake(me.id, me.server, near)
        self._store = store
        self._server = me.server

    def beat(self, tx: Transaction, me: AgentRecord, settings: Settings) -> None:
        agents.beat(tx, me)
        recovery.recover_dead(self._store, tx, settings, me)

    def may_plan(self, tx: Transaction) -> bool:
        return True

    def servers(self, tx: Transaction) -> list[str]:
        others = agents.responsive(self._store, tx)
        return [self._server, *(agent.server for agent in others if agent.role != Role.SINGLE)]

    def close(self) -> None:
        pass
