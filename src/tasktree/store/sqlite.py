"""The default store: one SQLite file in WAL mode, synced at every commit."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

from sqlalchemy import Connection, NullPool, StaticPool, create_engine

from tasktree import clock
from tasktree.store import presence
from tasktree.store.database import Store, Transaction

T = TypeVar("T")


class SqliteStore(Store):
    def __init__(self, file: Path | None, run_folder: Path, patience: float) -> None:
        """`file` must exist; None is a store in memory. `patience` is the longest wait for another writer."""
        self._address = f"{file.as_uri()}?mode=rw" if file else ":memory:"
        self._patience = patience
        self._file = file and (file, file.stat())
        engine = create_engine("sqlite://", creator=self._connect, poolclass=NullPool if file else StaticPool)
        super().__init__(engine, str(file), run_folder)

    def write_once(self, statement: Callable[[Transaction], T]) -> T:
        with self._lock:  # SQLite takes the writers' lock, commits and syncs within the statement.
            try:
                return statement(Transaction(self._connected(), clock.now(), clock.monotonic()))
            except self._errors as error:
                raise self._give_up(error) from None

    def was_replaced(self) -> bool:
        try:
            return bool(self._file and not os.path.samestat(self._file[0].stat(), self._file[1]))
        except OSError as error:
            return isinstance(error, FileNotFoundError)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._address, uri=True, timeout=self._patience, isolation_level=None, check_same_thread=False
        )
        self._use_wal(connection)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")  # macOS leaves a plain sync in the drive's cache.
        connection.execute("PRAGMA journal_size_limit = 33554432")
        return connection

    def _use_wal(self, connection: sqlite3.Connection) -> None:
        # When two processes open a new store at once, this statement fails without waiting for the lock.
        deadline = clock.monotonic() + self._patience
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or clock.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _begin(self, connection: Connection, *, write: bool) -> float:
        driver = cast(sqlite3.Connection, connection.connection.dbapi_connection)
        driver.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        return clock.now()

    def _commit(self, tx: Transaction) -> None:
        tx.connection.commit()
        if tx.news or tx.ready:
            presence.ring(self.run_folder)
