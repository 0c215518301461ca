"""Hearing the store's notifications, on a thread and a connection of their own."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Mapping

import psycopg
from psycopg import sql

from tasktree.store.engines.postgres import PostgresStore

_PAUSE = 0.5
"""How long it takes at most to notice `close`, and how long it waits before it connects again."""

log = logging.getLogger("tasktree")


class Listener:
    def __init__(self, store: PostgresStore, hearers: Mapping[str, Callable[[], object]]) -> None:
        """`hearers` has what to call, from this thread, for the first word of a notification."""
        self.trouble: str | None = None
        """Why it cannot listen, while it cannot."""
        self._store = store
        self._hearers = hearers
        self._closing = threading.Event()
        threading.Thread(target=self._run, name="tasktree-listener", daemon=True).start()

    def close(self) -> None:
        self._closing.set()

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                self._listen()
            except psycopg.Error as error:
                trouble = str(error).partition("\n")[0] or type(error).__name__
                if self.trouble is None and not self._closing.is_set():
                    log.warning(
                        "No news of jobs can be heard from %s for now: %s", self._store.label, trouble
                    )
                self.trouble = trouble
                self._closing.wait(_PAUSE)

    def _listen(self) -> None:
        with psycopg.connect(self._store.address.conninfo, autocommit=True) as connection:
            connection.execute(sql.SQL("LISTEN {}").format(sql.Identifier(self._store.channel)))
            self.trouble = None
            for word in self._hearers:  # Notifications may have been missed while nothing listened.
                self._tell(word)
            while not self._closing.is_set():
                for notification in connection.notifies(timeout=_PAUSE):
                    word, _, sender = notification.payload.partition(" ")
                    if sender != self._store.sender:
                        self._tell(word)

    def _tell(self, word: str) -> None:
        if word in self._hearers and not self._closing.is_set():
            self._hearers[word]()
