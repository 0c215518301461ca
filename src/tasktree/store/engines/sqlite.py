"""The default store: one SQLite file in WAL mode, synced at every commit."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Self, TypeVar, cast
from urllib.parse import quote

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
from tasktree.store.engines.write_turns import WriteTurns
from tasktree.store.servers import presence
from tasktree.store.sql import counters
from tasktree.store.sql.prepared import BoundStatement, Row

T = TypeVar("T")

_OLDEST_SQLITE = 3, 35  # The first with RETURNING.
_PAGES_PER_STEP = 1000
_SPARE_PAGES = 256
_BRIEF = 0.001
"""After a write shorter than this, in seconds, it is not worth checking whether the file was replaced meanwhile."""
Inode = tuple[int, int] | None


class SqliteConnection(sqlite3.Connection):
    """A connection to a SQLite file that can tell whether the file is still the one at its path."""

    file: Path | None = None
    inode: Inode = None
    _index: str = ""
    _index_inode: Inode = None
    _busy_timeout: float | None = None

    @classmethod
    def to(cls, file: Path | None, turns: WriteTurns) -> Self:
        """`file` must exist. None gives a database in memory."""
        inode = inode_of(file) if file else None
        # From Python 3.14, `as_uri` imports the HTTP client, which would slow every command and caller.
        address = f"file://{quote(bytes(file))}?mode=rw" if file else ":memory:"
        self = cls(address, uri=True, timeout=0, isolation_level=None, check_same_thread=False)
        turns.take(self._set_up)
        if file:
            self.file, self.inode, self._index = file, inode, f"{os.path.realpath(file)}-shm"
            self._index_inode = inode_of(self._index)
        return self

    def _set_up(self) -> None:
        if not self.execute("PRAGMA page_count").fetchall()[0][0]:
            self.execute("PRAGMA auto_vacuum = INCREMENTAL")  # Possible only while the file is empty.
        self.execute("PRAGMA journal_mode = WAL").fetchall()
        self.execute("PRAGMA synchronous = FULL")
        self.execute("PRAGMA fullfsync = ON")  # macOS leaves a plain sync in the drive's cache.
        self.execute("PRAGMA journal_size_limit = 33554432").fetchall()
        self.execute("PRAGMA schema_version").fetchall()  # The first read makes the -shm file.

    def wait_for_locks(self, seconds: float) -> None:
        if seconds != self._busy_timeout:
            self.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}").fetchall()
            self._busy_timeout = seconds

    def is_stale(self) -> bool:
        """Whether what it writes would be lost, because the file was removed, replaced or overwritten."""
        return self.file is not None and (
            inode_of(self.file, self.inode) != self.inode or self.was_overwritten()
        )

    def was_overwritten(self) -> bool:
        """Whether a backup was copied over the file. That keeps its inode, but the -shm file is deleted for it."""
        file = self.file
        if file is None or inode_of(self._index, self._index_inode) == self._index_inode:
            return False
        # If its folder has only been moved, the -shm file is beside the place that the path leads to now.
        self._index = f"{os.path.realpath(file)}-shm"
        return inode_of(file) == self.inode and inode_of(self._index) != self._index_inode

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            if self.file and self.was_overwritten():
                # The last connection to close writes its log into the file, which would ruin the backup that is there
                # now. A read-only connection cannot do that, so one is opened to be the last.
                with contextlib.suppress(sqlite3.Error):
                    last = sqlite3.connect(f"file://{quote(bytes(self.file))}?mode=ro", uri=True, timeout=0)
                    stack.callback(last.close)
                    last.execute("BEGIN")
                    last.execute("PRAGMA schema_version").fetchall()
            self.file = None
            super().close()

    def __del__(self) -> None:
        with contextlib.suppress(Exception):  # Python may be shutting down.
            self.close()


def inode_of(path: Path | str, if_unreadable: Inode = None) -> Inode:
    """The file's device and inode. None if it does not exist, and `if_unreadable` if that cannot be told."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return if_unreadable
    return status.st_dev, status.st_ino


def moved_marker(file: Path | str) -> str:
    """The file that `store copy` leaves beside a store. While it is there, the store refuses every use."""
    return f"{file}-moved"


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
        steps: Sequence[BoundStatement],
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
        if self._file and os.path.exists(marker := moved_marker(self._file)):
            raise StoreError(
                f"The store {self.label} was copied to PostgreSQL, and using both would run every schedule twice. "
                f"Set `store` to that database's URL. To go on with this file instead, delete {marker}."
            )
        return super()._connected()

    def _refuse_if_replaced(self, *, look: bool = True) -> None:
        if self.was_replaced() if look else self._replaced:
            raise StoreError(f"The store {self.label} was removed or replaced.")

    def _connect(self) -> SqliteConnection:
        self._close_overwritten()
        self._driver = SqliteConnection.to(self._file, self._turns)
        return self._driver

    def _close_overwritten(self) -> None:
        """Close this process's connections to an overwritten file, or a new one would share their deleted -shm file."""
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
            self._refuse_if_replaced()  # The file may have been removed while we waited for the lock.
        if tx.wake_agents or tx.wake_planner or tx.ready:
            presence.wake_agents(self.run_folder)


def _driver_of(connection: Connection) -> SqliteConnection:
    return cast(SqliteConnection, connection.connection.dbapi_connection)
