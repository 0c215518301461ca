"""What differs between one machine and a farm: how jobs arrive, who plans, and how a death is noticed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from tasktree.dispatch.intake import Intake, LocalIntake
from tasktree.dispatch.lease_guard import Fence
from tasktree.scheduling import recovery
from tasktree.settings import Settings
from tasktree.store import agents
from tasktree.store.agents import AgentRecord
from tasktree.store.database import Store, Transaction
from tasktree.store.records import JobRecord


class Engine(Protocol):
    @property
    def intake(self) -> Intake: ...

    @property
    def fence(self) -> Fence | None:
        """None where no job is taken from an agent that lives."""

    @property
    def listens(self) -> bool:
        """Whether it brings the store's news itself, so that the agent needs no bell."""

    @property
    def healthy(self) -> bool: ...

    def beat(self, tx: Transaction, me: AgentRecord, settings: Settings) -> None:
        """Record a heartbeat, and settle the affairs of agents that have died."""

    def term(self, tx: Transaction, me: AgentRecord) -> int:
        """0 if another agent plans; otherwise a number that changes when another has planned in between."""

    def close(self) -> None:
        """May be called twice."""


def engine_for(
    store: Store,
    me: AgentRecord,
    near: JobRecord | None,
    wake: Callable[[], object],
    on_news: Callable[[], object],
) -> Engine:
    if not store.is_farm:
        return LocalEngine(store, me, near)
    from tasktree.farm.engine import FarmEngine
    from tasktree.store.postgres import PostgresStore

    assert isinstance(store, PostgresStore)
    return FarmEngine(store, me, near, wake, on_news)


class LocalEngine:
    """For SQLite. Every agent plans, and the store's lock keeps them from planning the same occurrence."""

    fence = None
    listens = False
    healthy = True

    def __init__(self, store: Store, me: AgentRecord, near: JobRecord | None) -> None:
        self.intake = LocalIntake(me.id, me.server, near)
        self._store = store

    def beat(self, tx: Transaction, me: AgentRecord, settings: Settings) -> None:
        agents.beat(tx, me)
        recovery.recover_dead(self._store, tx, settings, me)
        recovery.skip_stranded(tx, settings, me)

    def term(self, tx: Transaction, me: AgentRecord) -> int:
        return 1

    def close(self) -> None:
        pass
