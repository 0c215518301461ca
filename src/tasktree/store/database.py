"""Transactions, whatever the database.

Writers take turns: `Store.write` holds one lock for the whole store. What a writer reads therefore stays
true until it commits, which is the compare-and-swap that keeps two agents from planning one occurrence.
"""

from __future__ import annotations

import contextlib
import enum
import itertools
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from tasktree import clock
from tasktree.errors import TasktreeError

T = TypeVar("T")


class StoreError(TasktreeError):
    """The store cannot be used, perhaps only for now: it is locked, full, away or not ours to open."""


class Access(enum.Enum):
    READ = enum.auto()
    WRITE = enum.auto()
    OWN_ROW = enum.auto()


@dataclass(slots=True)
class Transaction:
    connection: Connection
    now: float
    """The store's time, read after the lock was taken."""
    began: float
    """This machine's monotonic time, at or before `now`."""
    ready: list[int] = field(default_factory=list)
    """The jobs that became ready to start."""
    wake_agents: bool = False
    """Set this to wake the agents once this is committed."""
    afterwards: list[Callable[[], object]] = field(default_factory=list)
    """Called only if this is committed: the place to change what is held in memory."""


class Store(ABC):
    """One connection, safe to share between threads and across a fork."""

    is_farm = False
    """Whether agents on other machines may use it."""

    def __init__(self, engine: Engine, label: str, run_folder: Path) -> None:
        self.label = label
        """Names the store in messages; never holds a password."""
        self.run_folder = run_folder
        """Where this machine's agents show their presence."""
        self._engine = engine
        self._errors: tuple[type[Exception], ...] = DBAPIError, engine.dialect.loaded_dbapi.Error
        self._connection: Connection | None = None
        self._lock = threading.RLock()
        with _registering:
            _stores.add(self)

    def read(self) -> contextlib.AbstractContextManager[Transaction]:
        """A consistent view that blocks no writer."""
        return self._transaction(Access.READ)

    def write(self) -> contextlib.AbstractContextManager[Transaction]:
        """The store's one writer. What the block did is on disk when it ends."""
        return self._transaction(Access.WRITE)

    def write_own_row(self) -> contextlib.AbstractContextManager[Transaction]:
        """For a heartbeat, on a Store of its own. What it reads may change before it commits.

        On PostgreSQL it does not wait for the other writers. SQLite has only one lock, so there it takes its turn.
        """
        return self._transaction(Access.OWN_ROW)

    def write_once(self, statement: Callable[[Transaction], T]) -> T:
        """As `write`, for one prepared statement: a database may then need no BEGIN."""
        with self.write() as tx:
            return statement(tx)

    def was_replaced(self) -> bool:
        """Whether other processes would now open another store than this one."""
        return False

    def save_removed(self, copy: Path) -> bool:
        """Write what a store held when its file was removed to `copy`. False if that is no longer possible."""
        return False

    def shrink(self) -> bool:
        """Give some unused space back to the disk, in one short step. False if there was none to give."""
        return False

    def writable_run_folder(self) -> Path:
        """For a process that is about to show its presence."""
        return self.run_folder

    def close(self) -> None:
        """Drop the connection. The next transaction opens another."""
        with self._lock:
            connection, self._connection = self._connection, None
            if connection is not None:
                with contextlib.suppress(DBAPIError):
                    connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _begin(self, connection: Connection, access: Access) -> float:
        """Start a transaction, take the writers' lock if asked, and return the store's time."""

    @abstractmethod
    def _commit(self, tx: Transaction, access: Access) -> None:
        """Commit, and pass on what the transaction made ready."""

    @contextlib.contextmanager
    def _transaction(self, access: Access) -> Iterator[Transaction]:
        with self._lock:
            try:
                tx = self._start(access)
                try:
                    yield tx
                    self._commit(tx, access)
                except BaseException:
                    self._roll_back(tx.connection)
                    raise
            except self._errors as error:
                raise self._give_up(error) from None
        for step in tx.afterwards:
            step()

    def _give_up(self, error: Exception) -> StoreError:
        self.close()
        cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
        return StoreError(f"The store {self.label} cannot be used: {cause}")

    def _connected(self) -> Connection:
        if self._connection is None:
            self._connection = self._engine.connect()
        return self._connection

    def _start(self, access: Access) -> Transaction:
        kept = self._connection is not None
        connection, began = self._connected(), clock.monotonic()
        connection.begin()
        try:
            return Transaction(connection, self._begin(connection, access), began)
        except BaseException as error:
            self._roll_back(connection)
            # The server ended the connection while it lay unused, as at a restart. Nothing was done yet.
            if kept and self._connection is None and isinstance(error, self._errors):
                return self._start(access)
            raise

    def _roll_back(self, connection: Connection) -> None:
        try:
            connection.rollback()
        except self._errors:  # The connection is lost, and the first error says more than this one.
            self.close()


def batches(values: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """Lists short enough for an IN clause."""
    remaining = iter(values)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


# A connection must not cross a fork: the child would share a socket or believe that it holds its parent's
# file locks. So a fork waits for open transactions, and both sides connect again.
_stores: weakref.WeakSet[Store] = weakref.WeakSet()
_registering = threading.Lock()
_forking = threading.local()


def open_stores() -> list[Store]:
    with _registering:
        return sorted(_stores, key=id)


def _before_fork() -> None:
    _forking.stores = open_stores()
    for store in _forking.stores:
        store._lock.acquire()
        store.close()
    _registering.acquire()


def _after_fork() -> None:
    _registering.release()
    for store in _forking.stores:
        store._lock.release()
    _forking.stores = []


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
