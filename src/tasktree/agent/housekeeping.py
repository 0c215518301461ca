"""Pruning the history, hourly, on a thread and a connection of its own."""

from __future__ import annotations

import logging
import threading

from tasktree import clock
from tasktree.scheduling.access import store_of
from tasktree.settings import Settings
from tasktree.store.database import StoreError
from tasktree.store.pruning import prune

_EVERY = 3600
_PAUSE = 0.02  # Between steps, so that the agent's own writes get their turn.

log = logging.getLogger("tasktree")


class Housekeeping:
    def __init__(self) -> None:
        self._next = 0.0
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()

    def tick(self, settings: Settings) -> None:
        if clock.monotonic() >= self._next and not (self._thread and self._thread.is_alive()):
            self._next = clock.monotonic() + max(
                min(_EVERY, settings.history_days * 86400), settings.frequency or 1
            )
            self._thread = threading.Thread(
                target=self._prune, args=(settings,), name="tasktree-prune", daemon=True
            )
            self._thread.start()

    def finish(self) -> None:
        if self._thread:
            self._thread.join()

    def stop(self) -> None:
        self._stopping.set()
        self.finish()

    def _prune(self, settings: Settings) -> None:
        try:
            with store_of(settings, patience=10) as store:
                for _ in prune(store, settings.history_days):
                    if self._stopping.wait(_PAUSE):
                        break
        except StoreError as error:
            log.warning("The history was not pruned. %s", error)
