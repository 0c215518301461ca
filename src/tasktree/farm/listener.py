"""Hearing the store's notifications, on a thread and a connection of their own."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Mapping

import psycopg
from psycopg import sql

from tasktree.store.engines.postgres import PostgresStore

_PAUSE = 0.5
"""How long it takes at most to notice `closing`, and how long it waits before it connects again."""

log = logging.getLogger("tasktree")


class Listener:
    def __init__(self, store: PostgresStore, hearers: Mapping[str, Callable[[], object]]) -> None:
        """`hearers` has what to call, from the thread of `run`, for the first word of a notification."""
        self.trouble: str | None = None
        """Why it cannot listen, while it cannot."""
        self._store = store
        self._hearers = hearers

    def run(self, closing: threading.Event) -> None:
        while not closing.is_set():
            try:
                self._listen(closing)
            except psycopg.Error as error:
                trouble = str(error).partition("\n")[0] or type(error).__name__
                if self.trouble is None and not closing.is_set():
                    log.warning(
                        "No news of jobs can be heard from %s for now: %s", self._store.label, trouble
                    )
                self.trouble = trouble
                closing.wait(_PAUSE)

    def _listen(self, closing: threading.Event) -> None:
        with psycopg.connect(self._store.address.conninfo, autocommit=True) as connection:
            connection.execute(sql.SQL("LISTEN {}").format(sql.Identifier(self._store.channel)))
            self.trouble = None
            for hear in self._hearers.values():  # Notifications may have been missed while nothing listened.
                if not closing.is_set():
                    hear()
            while not closing.is_set():
                for notification in connection.notifies(timeout=_PAUSE):
                    word, _, sender = notification.payload.partition(" ")
                    if sender != self._store.sender and word in self._hearers and not closing.is_set():
                        self._hearers[word]()
