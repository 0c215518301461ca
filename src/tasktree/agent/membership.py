"""This agent among those of its site: its record, its heartbeat, and hearing that the store has changed."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from tasktree.agent.lifetimes import Lifetime
from tasktree.agent.store_access import StoreAccess
from tasktree.dispatch.claims.sources import StoreSource
from tasktree.dispatch.loop import Loop
from tasktree.host import clock
from tasktree.scheduling.endings import recovery
from tasktree.settings import Settings
from tasktree.store.database import Store, Transaction
from tasktree.store.operating import outbox
from tasktree.store.records import JobRecord
from tasktree.store.servers import agents, drains, presence
from tasktree.store.servers.agents import AgentRecord, AgentRole
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason

if TYPE_CHECKING:
    from tasktree.farm.engine import FarmEngine

NoteOutage = Callable[[Reason, float, float], object]


def engine_for(
    store: Store,
    settings: Settings,
    me: AgentRecord,
    near: Sequence[JobRecord],
    wake: Callable[[], object],
    on_store_change: Callable[[], object],
    on_new: Callable[[], object],
) -> LocalEngine | FarmEngine:
    """What differs between one machine and a farm: how jobs arrive, who plans, and how a death is noticed."""
    if not store.is_farm:
        return LocalEngine(store, near)
    from tasktree.farm.engine import FarmEngine
    from tasktree.store.engines.postgres import PostgresStore

    assert isinstance(store, PostgresStore)
    if me.role != AgentRole.SINGLE:
        store.refuse_transaction_pooler()
    return FarmEngine(store, settings, me, near, wake, on_store_change, on_new)


class LocalEngine:
    """For SQLite. Every agent plans, and the store's lock keeps them from planning the same occurrence."""

    guard = None  # No lease guard is needed, since no job is ever taken from a living agent.
    listens = False  # The agent hears of changes in the store through its wake-up pipe.
    healthy = True
    has_other_planner = False  # In a farm, the planner alone admits what callers have added.

    def __init__(self, store: Store, near: Sequence[JobRecord]) -> None:
        self.source = StoreSource(near)
        self._store = store

    def beat(self, tx: Transaction, me: AgentRecord, settings: Settings) -> None:
        """Record that this agent lives, and end the jobs of agents that have died."""
        agents.beat(tx, me)
        recovery.recover_dead(self._store, tx, settings, me)
        recovery.skip_stranded(tx, settings, me)

    def term(self, tx: Transaction, me: AgentRecord) -> int:
        """0 if another agent plans; otherwise a number that changes when another has planned in between."""
        return 1

    def close(self) -> None:
        pass


class Membership:
    def __init__(self, access: StoreAccess, settings: Settings, lifetime: Lifetime, loop: Loop) -> None:
        self.me = agents.new(settings.server, lifetime.role, access.now())
        self.presence = presence.Presence(access.store.writable_run_folder(), self.me.id)
        self.store_has_changed = True
        """Whether another process may have changed the store."""
        self.has_new = False
        """Whether jobs or work items may have been added. That concerns only the planner, and waiting consumers."""
        self.beat_at = 0.0
        self._store = access.store
        self._loop = loop
        self._was_told = self._was_told_of_new = self._has_joined = False
        self._drain: drains.Drain | None = None
        self.engine = engine_for(
            self._store, settings, self.me, lifetime.near, loop.wake, self.hear_from_thread, self._hear_of_new
        )
        self.presence.ignore_own_commits()
        if not self.engine.listens:
            loop.watch(self.presence.wake_pipe, self._hear_pipe)

    def change(self, **facts: object) -> None:
        """Change the agent's record. The others see it at the next commit."""
        changed = self.me._replace(**facts)  # type: ignore[arg-type]
        if changed != self.me:
            self.me, self.beat_at = changed, 0

    def listen(self) -> None:
        """Take in what other threads have heard. Call it between transactions, since a commit clears these flags."""
        if self._was_told:
            self._was_told, self.store_has_changed = False, True
        if self._was_told_of_new:
            self._was_told_of_new, self.has_new = False, True

    def beat(self, tx: Transaction, settings: Settings, note_outage: NoteOutage) -> None:
        if not self._has_joined:
            self._note_absence(tx, note_outage)
        self.engine.beat(tx, self.me, settings)
        if not self._has_joined:
            presence.forget_others(self._store.run_folder, {each.id for each in agents.unstopped(tx)})

        def committed() -> None:
            self._has_joined, self.beat_at = True, clock.monotonic() + self.me.heartbeat

        tx.afterwards.append(committed)

    def is_drained(self, tx: Transaction, note_outage: NoteOutage) -> bool:
        known, drain = self._drain, drains.latest(tx, self.me.server)
        self._drain = drain
        if drain and drain.resumed is not None and drain != known:
            note_outage(reasons.of(Code.DRAINED, server=self.me.server), drain.since, drain.resumed)
        return drain is not None and drain.resumed is None

    def leave(self, tx: Transaction) -> None:
        outbox.release(tx, self.me.id)
        agents.stop(tx, self.me.id, tx.now)
        tx.wake_agents = True
        tx.afterwards.append(lambda: presence.forget(self._store.run_folder, self.me.id))

    def close(self) -> None:
        self.engine.close()
        self.presence.close()

    def _note_absence(self, tx: Transaction, note_outage: NoteOutage) -> None:
        """Record since when the site, or else this server, has had no agent, to explain the waits of jobs."""
        alive = {agent.id for agent in agents.responsive(self._store, tx)}
        known = agents.latest(tx)
        here = [each for each in known if each.server.casefold() == self.me.server.casefold()]
        for code, others in (Code.NO_AGENT, known), (Code.SERVER, here):
            if not any(each.id in alive for each in others):
                last = max((each.stopped or each.seen for each in others), default=-math.inf)
                note_outage(reasons.of(code, server=self.me.server), last, tx.now)

    def hear_from_thread(self) -> None:
        """Another thread has heard of a change to the store, or made one."""
        self._was_told = True
        self._loop.wake()

    def _hear_of_new(self) -> None:
        self._was_told_of_new = True
        self._loop.wake()

    def _hear_pipe(self) -> None:
        self.presence.drain_wake_pipe()
        self.store_has_changed = True
