"""What differs between one machine and a farm: how jobs arrive, who plans, and how a death is noticed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from tasktree.dispatch.claims.sources import Source, StoreSource
from tasktree.dispatch.leases.lease_guard import LeaseGuard
from tasktree.scheduling.endings import recovery
from tasktree.settings import Settings
from tasktree.store.database import Store, Transaction
from tasktree.store.records import JobRecord
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRecord, Role


class Engine(Protocol):
    @property
    def source(self) -> Source: ...

    @property
    def guard(self) -> LeaseGuard | None:
        """None where no job is taken from an agent that lives."""

    @property
    def listens(self) -> bool:
        """Whether it learns of changes in the store itself, so that the agent needs no wake-up pipe."""

    @property
    def healthy(self) -> bool: ...

    @property
    def has_other_planner(self) -> bool:
        """Whether, when it last looked, another agent planned. That one also admits what callers have added."""

    def beat(self, tx: Transaction, me: AgentRecord, settings: Settings) -> None:
        """Record that this agent lives, and end the jobs of agents that have died."""

    def term(self, tx: Transaction, me: AgentRecord) -> int:
        """0 if another agent plans; otherwise a number that changes when another has planned in between."""

    def close(self) -> None:
        """May be called twice."""


def engine_for(
    store: Store,
    settings: Settings,
    me: AgentRecord,
    near: Sequence[JobRecord],
    wake: Callable[[], object],
    on_store_change: Callable[[], object],
    on_new: Callable[[], object],
) -> Engine:
    if not store.is_farm:
        return LocalEngine(store, near)
    from tasktree.farm.engine import FarmEngine
    from tasktree.store.engines.postgres import PostgresStore

    assert isinstance(store, PostgresStore)
    if me.role != Role.SINGLE:
        store.refuse_transaction_pooler()
    return FarmEngine(store, settings, me, near, wake, on_store_change, on_new)


class LocalEngine:
    """For SQLite. Every agent plans, and the store's lock keeps them from planning the same occurrence."""

    guard = None
    listens = False
    healthy = True
    has_other_planner = False

    def __init__(self, store: Store, near: Sequence[JobRecord]) -> None:
        self.source = StoreSource(near)
        self._store = store

    def beat(self, tx: Transaction, me: AgentRecord, settings: Settings) -> None:
        agents.beat(tx, me)
        recovery.recover_dead(self._store, tx, settings, me)
        recovery.skip_stranded(tx, settings, me)

    def term(self, tx: Transaction, me: AgentRecord) -> int:
        return 1

    def close(self) -> None:
        pass
