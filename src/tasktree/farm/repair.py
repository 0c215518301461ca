"""Replacing lost deliveries. The search reads the whole queue, so it has its own thread and takes no lock."""

from __future__ import annotations

import contextlib
import threading

from tasktree import clock
from tasktree.scheduling.access import store_of
from tasktree.settings import Settings
from tasktree.store import agents, deliveries
from tasktree.store.agents import AgentRecord
from tasktree.store.database import Store, StoreError, batches

_SHARE_OF_TIME = 0.02


class DeliveryRepair:
    def __init__(self, settings: Settings, me: AgentRecord) -> None:
        self._settings = settings
        self._me = me
        self._closing = threading.Event()
        threading.Thread(target=self._run, name="tasktree-repair", daemon=True).start()

    def close(self) -> None:
        self._closing.set()

    def _run(self) -> None:
        store, pause = None, self._me.heartbeat / 3
        while not self._closing.wait(pause):
            began = clock.monotonic()
            with contextlib.suppress(StoreError):  # The loop reports an outage.
                store = store or store_of(self._settings, follow=False)
                began = clock.monotonic()
                with contextlib.closing(store):
                    self._repair(store)
            pause = min(
                max(self._me.lease / 4, (clock.monotonic() - began) / _SHARE_OF_TIME), 3 * self._me.lease
            )

    def _repair(self, store: Store) -> None:
        with store.read() as tx:
            present = agents.responsive(store, tx)
            # One agent is enough. Should two do it at once, a doubled delivery does no harm.
            if (
                next((each.id for each in present if each.role != agents.Role.SINGLE), self._me.id)
                != self._me.id
            ):
                return
            lost, useless = deliveries.survey(tx, max(each.quiet_after for each in [*present, self._me]))
        for batch in batches(useless):
            with store.write_unlocked() as tx:
                deliveries.drop(tx, batch)
        for batch in batches(lost):
            with store.write() as tx:
                tx.ready += batch
