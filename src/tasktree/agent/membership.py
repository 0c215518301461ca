"""This agent among those of its site: its record, its heartbeat, and hearing that the store has changed."""

from __future__ import annotations

import math
from collections.abc import Callable

from tasktree.agent.engine import engine_for
from tasktree.agent.lifetimes import Lifetime
from tasktree.agent.store_access import StoreAccess
from tasktree.dispatch.loop import Loop
from tasktree.host import clock
from tasktree.settings import Settings
from tasktree.store.database import Transaction
from tasktree.store.operating import outbox
from tasktree.store.servers import agents, drains, presence
from tasktree.store.servers.agents import Role
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason

NoteOutage = Callable[[Reason, float, float], object]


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
        """Call between transactions: a change that was heard of during one may have been too late for it."""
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
        """Since when the site, or failing that this server, has had no agent."""
        alive = {agent.id for agent in agents.responsive(self._store, tx)}
        known = [each for each in agents.unstopped(tx) + agents.last_stopped(tx) if each.role != Role.SINGLE]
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
