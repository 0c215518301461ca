"""Pruning the history and holding the logs to `log_space`, on a thread and a connection of its own."""

from __future__ import annotations

import itertools
import logging
import threading

from tasktree.host import clock
from tasktree.scheduling.site_store import store_of
from tasktree.settings import Settings
from tasktree.store.database import Store, StoreError
from tasktree.store.maintenance.pruning import prune, trim_logs

_PRUNE_EVERY = 3600
_TRIM_EVERY = 3.0
_PAUSE = 0.005  # Between steps, so that the agent's own writes go first.

log = logging.getLogger("tasktree")


class Housekeeping:
    def __init__(self) -> None:
        self._pruned_at: float | None = None
        self._trim_at = 0.0
        self._store: Store | None = None
        self._failure: str | None = None
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()

    def tick(self, settings: Settings) -> None:
        """Start whatever is due, and return at once."""
        now = clock.monotonic()
        every = max(min(_PRUNE_EVERY, settings.history_days * 86400), settings.frequency or 1)
        pruning = self._pruned_at is None or now >= self._pruned_at + every
        if (pruning or now >= self._trim_at) and not (self._thread and self._thread.is_alive()):
            self._trim_at = now + _TRIM_EVERY
            self._pruned_at = now if pruning else self._pruned_at
            self._thread = threading.Thread(
                target=self._work, args=(settings, pruning), name="tasktree-prune", daemon=True
            )
            self._thread.start()

    def finish(self) -> None:
        if self._thread:
            self._thread.join()

    def stop(self) -> None:
        self._stopping.set()
        self.finish()
        if self._store:
            self._store.close()

    def _work(self, settings: Settings, pruning: bool) -> None:
        try:
            store = self._store = self._store or store_of(settings, patience=10, follow=False)
            history = prune(store, settings.history_days) if pruning else ()
            for _ in itertools.chain(history, trim_logs(store, settings.log_space)):
                if self._stopping.wait(_PAUSE):
                    break
        except StoreError as error:
            if pruning and str(error) != self._failure:  # The agent reports a store that is away.
                log.warning("The history was not pruned. %s", error)
            self._failure = str(error)
        else:
            self._failure = None
