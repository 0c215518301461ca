"""The default store: one SQLite file in WAL mode, synced at every commit."""

from __future__ import annotations

import contextlib
import sqlite3
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar, cast

from sqlalchemy import Connection, NullPool, StaticPool, create_engine

from tasktree.host import clock
from tasktree.store.database import (
    LONGEST_CALL,
    Access,
    Store,
    StoreError,
    Transaction,
    filled_in,
    needs_job_id,
    open_stores,
)
from tasktree.store.engines.sqlite_connection import Inode, SqliteConnection, inode_of
from tasktree.store.engines.write_turns import WriteTurns
from tasktree.store.servers import presence
from tasktree.store.sql import counters
from tasktree.store.sql.prepared import Row, Step

T = TypeVar("T")

_OLDEST_SQLITE = 3, 35  # The first with RETURNING.
_PAGES_PER_STEP = 1000
_SPARE_PAGES = 256
_BRIEF = 0.001
"""A store that is replaced during so short a write might as well have been replaced just after it."""


def check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StoreError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and the store needs 3.35 or later. Use a Python "
            "that brings its own (from uv or conda), or set `store` to a PostgreSQL URL."
        )


class SqliteStore(Store):
    def __init__(self, file: Path | None, run_folder: Path, patience: float) -> None:
        """`file` must exist; None is a store in memory. `patience` is the longest wait for another writer."""
        self.reopen: Callable[[], SqliteStore] | None = None
        """Opens the site's store anew, once this file has been replaced. Without it, the store refuses."""
        self._file = file
        self._inode: Inode = inode_of(file) if file else None
        self._replaced = False
        self._patience = patience
        self._turns = WriteTurns(run_folder, patience)
        self._driver: SqliteConnection | None = None
        engine = create_engine("sqlite://", creator=self._connect, poolclass=NullPool if file else StaticPool)
        super().__init__(engine, str(file), run_folder)

    def send(
        self,
        steps: Sequence[Step],
        *,
        keys: Collection[str] = (),
        is_news: Callable[[list[Sequence[Row]]], bool] = lambda _: True,
    ) -> list[Sequence[Row]]:
        needs_id = needs_job_id(steps)

        def run(tx: Transaction) -> list[Sequence[Row]]:
            job = counters.take(tx, "job")[0] if needs_id else 0
            results = [step.statement.fetch(tx, *filled_in(step.values, tx.now, job)) for step in steps]
            tx.wake_agents = is_news(results)
            return results

        if len(steps) == 1 and not needs_id:
            return self._write_once(run)
        with self.write() as tx:
            return run(tx)

    def limit_waits(self) -> None:
        self._patience = LONGEST_CALL
        self._turns = WriteTurns(self.run_folder, LONGEST_CALL)

    def _write_once(self, statement: Callable[[Transaction], T]) -> T:
        """As `write`, for a single statement, within which SQLite takes the write lock, commits and syncs."""
        with self._turn():
            try:
                connection = self._connected()
                _driver_of(connection).wait_for_locks(0)
                tx = Transaction(connection, clock.now(), clock.monotonic())
                result = self._turns.take(lambda: statement(tx))
            except self._errors as error:
                raise self._give_up(error) from None
            self._refuse_if_replaced(look=clock.monotonic() - tx.began > _BRIEF)
            if tx.wake_agents:
                presence.wake_agents(self.run_folder)
            return result

    def was_replaced(self) -> bool:
        with self._lock:
            if self._file and not self._replaced:
                if self._driver and self._driver.file:
                    self._replaced = self._driver.is_stale()
                else:
                    self._replaced = inode_of(self._file, self._inode) != self._inode
            return self._replaced

    def save_removed(self, copy: Path) -> bool:
        with self._lock:
            driver = self._driver
            if not (driver and driver.file) or inode_of(driver.file) == driver.inode:
                return False
            try:
                copy.touch(0o600)
                with contextlib.closing(sqlite3.connect(copy)) as target:
                    driver.backup(target)
                    target.execute("PRAGMA journal_mode = DELETE")
            except (OSError, sqlite3.Error):
                copy.unlink(missing_ok=True)
                return False
            return True

    def shrink(self) -> bool:
        def step(tx: Transaction) -> bool:
            driver = _driver_of(tx.connection)
            free, size, incremental = (
                driver.execute(f"PRAGMA {name}").fetchall()[0][0]
                for name in ("freelist_count", "page_count", "auto_vacuum")
            )
            if free <= _SPARE_PAGES or not (incremental or free > size / 2):
                return False
            if incremental:
                driver.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})")
            else:  # A file of release 0.1.0 has to be rewritten once.
                driver.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
            driver.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()  # This is what shortens the file.
            return True

        return self._write_once(step)

    def _connected(self) -> Connection:
        if self.was_replaced() and self.reopen:
            self.close()
            with self.reopen() as new:
                self._file, self._inode = new._file, new._inode
                self._turns = WriteTurns(new.run_folder, self._patience)
                self.label, self.run_folder, self._replaced = new.label, new.run_folder, False
        self._refuse_if_replaced(look=False)
        return super()._connected()

    def _refuse_if_replaced(self, *, look: bool = True) -> None:
        if self.was_replaced() if look else self._replaced:
            raise StoreError(f"The store {self.label} was removed or replaced.")

    def _connect(self) -> SqliteConnection:
        self._close_overwritten()
        self._driver = SqliteConnection.to(self._file, self._turns)
        return self._driver

    def _close_overwritten(self) -> None:
        """A process's connections to one inode share their -shm file, so a new one would use the deleted one."""
        deadline = clock.monotonic() + self._patience
        for other in open_stores():
            while isinstance(other, SqliteStore) and other._driver and other._driver.was_overwritten():
                if other._lock.acquire(blocking=False):
                    if other.was_replaced():
                        other.close()
                        other._driver.close()  # Also if an error had detached it.
                    other._lock.release()
                elif clock.monotonic() > deadline:
                    raise StoreError(f"The store {self.label} was replaced while another thread used it.")
                else:
                    time.sleep(0.005)

    def _begin(self, connection: Connection, access: Access) -> float:
        driver = _driver_of(connection)
        if access is Access.READ:
            driver.wait_for_locks(self._patience)
            driver.execute("BEGIN")
        else:
            driver.wait_for_locks(0)
            self._turns.take(lambda: driver.execute("BEGIN IMMEDIATE"))
        return clock.now()

    def _commit(self, tx: Transaction, access: Access) -> None:
        tx.connection.commit()
        if access is not Access.READ:
            self._refuse_if_replaced()  # It may have gone while we waited for the lock.
        if tx.wake_agents or tx.wake_planner or tx.ready:
            presence.wake_agents(self.run_folder)


def _driver_of(connection: Connection) -> SqliteConnection:
    return cast(SqliteConnection, connection.connection.dbapi_connection)
