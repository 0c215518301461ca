"""Transactions, whatever the database.

`Store.write` holds the site's lock. What such a writer reads of cursors, schedules and steps stays true until it
commits, which is the compare-and-swap that keeps two agents from planning one occurrence.

In a farm, agents claim and end jobs without that lock, in `Store.write_unlocked`. So whoever changes a job that
is due or running locks its row, or names the stage that it expects. SQLite has one lock, which every writer holds.
"""

from __future__ import annotations

import contextlib
import enum
import hashlib
import itertools
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from sqlalchemy import Connection, Dialect, Engine
from sqlalchemy.exc import DBAPIError

from tasktree.errors import TasktreeError
from tasktree.host import clock

if TYPE_CHECKING:
    from tasktree.store.sql.prepared import BoundStatement, Row

T = TypeVar("T")

LONGEST_CALL = 8.0
"""How many seconds a program that queues jobs waits for a store that does not answer."""
_QUICK = 1.0
"""A failure that took more seconds than this was a timeout, so the transaction is not tried again at once."""

NEW_JOB_ID = object()
"""A placeholder among a statement's values for `Store.send`: the new job's id, the same in all statements."""


class Now(NamedTuple):
    """A placeholder among a statement's values for `Store.send`: the store's time."""

    offset: float = 0
    at_least: float = 0


class StoreError(TasktreeError):
    """The store cannot be used, perhaps only for now: it is locked, full, away or not ours to open."""

    def __init__(self, message: str, *, in_doubt: bool = False) -> None:
        super().__init__(message)
        self.in_doubt = in_doubt
        """Whether the write may have been committed all the same, because only the answer was lost."""

    def with_outcome(self, what: str) -> Self:
        """Add to the message whether the job or item was queued."""
        outcome = f"{what} may have been queued all the same." if self.in_doubt else "Nothing was queued."
        self.args = (f"{str(self).rstrip('.')}. {outcome}",)
        return self


class LockTimeoutError(StoreError):
    """Another transaction held a row or a lock for too long. Nothing was written, so it may be tried again."""


class NeedsSiteLock(Exception):
    """Ends a transaction that lacks the site's lock, so that its work can be done again with it."""


class Access(enum.Enum):
    READ = enum.auto()
    WRITE = enum.auto()
    UNLOCKED = enum.auto()


@dataclass(slots=True)
class Transaction:
    _connection: Connection
    now: float
    """The store's time, read after the lock was taken."""
    began: float
    """This machine's monotonic time, at or before `now`."""
    is_farm: bool = False
    """Whether other transactions may write at the same time, and each round trip takes a while."""
    has_site_lock: bool = True
    ready: list[int] = field(default_factory=list)
    """The jobs that became ready to start."""
    delivered: int = 0
    """In a farm, how many of `ready` already have their deliveries. The others get theirs at the commit."""
    given_back: set[int] = field(default_factory=set)
    """The jobs that an agent claimed and did not begin. They have had their wait, so they are delivered first."""
    reconsidered: list[Any] = field(default_factory=list)
    """In a farm, the jobs for which `offers.reconsider` must be repeated after the commit."""
    to_reconsider: list[Any] = field(default_factory=list)
    """What an earlier transaction left in `reconsidered`. The next `offers.reconsider` includes it."""
    wake_agents: bool = False
    """Set this to wake the agents once this is committed."""
    wake_planner: bool = False
    """As `wake_agents`, where it is enough that the agent which plans hears of it."""
    wake_idle: bool = False
    """As `wake_agents`, for the agents that have room for jobs. Jobs in `ready` wake those anyway."""
    afterwards: list[Callable[[], object]] = field(default_factory=list)
    """Called only if this is committed: the place to change what is held in memory."""
    _unsent: list[tuple[str, Any]] = field(default_factory=list)

    @property
    def connection(self) -> Connection:
        if self._unsent:
            self.ask()
        return self._connection

    @property
    def dialect(self) -> Dialect:
        return self._connection.dialect

    def require_site_lock(self) -> None:
        """Call before a change that rests on reading what other writers may change."""
        if not self.has_site_lock:
            raise NeedsSiteLock

    def send(self, sql: str, rows: Sequence[Any]) -> None:
        """Run a statement for each row of parameters. In a farm, it shares the round trip of the next query."""
        if self.is_farm:
            self._unsent += [(sql, row) for row in rows]
        else:
            self._connection.connection.cursor().executemany(sql, rows)

    def ask(self, *queries: tuple[str, Any], **options: object) -> list[list[Any]]:
        """Run queries in one round trip, and return the rows of each. `options` are those of a farm's `exchange`."""
        driver: Any = self._connection.connection.dbapi_connection
        if not self.is_farm:
            return [driver.cursor().execute(*query).fetchall() for query in queries]
        unsent, self._unsent = self._unsent, []
        answers: list[list[Any]] = driver.exchange([*unsent, *queries], **options)
        return answers[len(unsent) :]


Sender = Callable[[Sequence["BoundStatement"]], list[Sequence["Row"]]]
"""`Store.send`, or a function that does the same through the caller's own connection."""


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
        self._last_failure = 0.0, ""
        """When a transaction last failed, by the monotonic clock, and why."""
        with _registering:
            _stores.add(self)

    def read(self) -> contextlib.AbstractContextManager[Transaction]:
        """A consistent view that blocks no writer."""
        return self._transaction(Access.READ)

    def write(self) -> contextlib.AbstractContextManager[Transaction]:
        """Holds the site's lock. What the block did is on disk when it ends."""
        return self._transaction(Access.WRITE)

    def write_unlocked(self) -> contextlib.AbstractContextManager[Transaction]:
        """Writes without the site's lock, so what it reads may change before it commits.

        If another transaction holds a row that it needs, it soon gives up with `LockTimeoutError`. So a deadlock
        never costs the holder of the site's lock its transaction. On SQLite this is the same as `write`.
        """
        return self._transaction(Access.UNLOCKED)

    @abstractmethod
    def send(
        self,
        steps: Sequence[BoundStatement],
        *,
        keys: Collection[str] = (),
        is_news: Callable[[list[Sequence[Row]]], bool] = lambda _: True,
    ) -> list[Sequence[Row]]:
        """A caller's write: commit the statements in one round trip, without the site's lock, and wake the planner.

        Returns the rows of each statement. Callers that share one of the `keys` take turns. On SQLite, no agent is
        woken if `is_news` returns False for those rows.
        """

    @abstractmethod
    def limit_waits(self) -> None:
        """From now on, give up within `LONGEST_CALL` seconds on a store that is locked or does not answer."""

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
        """The folder in which an agent can make its lock file and wake-up pipe."""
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
        with self._turn():
            is_committing = False
            try:
                tx = self._start(access)
                try:
                    yield tx
                    is_committing = self.is_farm and access is not Access.READ
                    self._commit(tx, access)
                except BaseException:
                    self._roll_back(tx._connection)
                    raise
            except self._errors as error:
                failure = self._give_up(error)
                failure.in_doubt = is_committing and not isinstance(failure, LockTimeoutError)
                raise failure from None
        for step in tx.afterwards:
            step()
        # The callbacks refer to the transaction, so without this only the garbage collector would free them.
        tx.afterwards.clear()

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """Take this connection's lock.

        If the thread before found the store away, fail at once instead of waiting too.
        """
        asked = clock.monotonic()
        with self._lock:
            if self._last_failure[0] > asked + _QUICK:
                raise StoreError(self._last_failure[1])
            yield

    def _give_up(self, error: Exception) -> StoreError:
        self.close()
        cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
        self._last_failure = clock.monotonic(), f"The store {self.label} cannot be used: {cause}"
        return StoreError(self._last_failure[1])

    def _connected(self) -> Connection:
        if self._connection is None:
            self._connection = self._engine.connect()
        return self._connection

    def _start(self, access: Access) -> Transaction:
        kept = self._connection is not None
        connection, began = self._connected(), clock.monotonic()
        connection.begin()
        try:
            now, has_site_lock = self._begin(connection, access), access is Access.WRITE or not self.is_farm
            return Transaction(connection, now, began, self.is_farm, has_site_lock)
        except BaseException as error:
            self._roll_back(connection)
            # The server ended the connection while it lay unused, as at a restart. Nothing was done yet.
            was_ended = kept and self._connection is None and clock.monotonic() - began < _QUICK
            if was_ended and isinstance(error, self._errors):
                return self._start(access)
            raise

    def _roll_back(self, connection: Connection) -> None:
        try:
            connection.rollback()
        except self._errors:  # The connection is lost, and the first error says more than this one.
            self.close()


def needs_job_id(steps: Sequence[BoundStatement]) -> bool:
    return any(value is NEW_JOB_ID for step in steps for value in step.values)


def filled_in(values: Row, now: float, job: int) -> Row:
    """A statement's values, with the time and the id in the places of `Now` and `NEW_JOB_ID`."""
    filled = list(values)
    for place, value in enumerate(values):
        if type(value) is Now:
            filled[place] = max(now + value.offset, value.at_least)
        elif value is NEW_JOB_ID:
            filled[place] = job
    return tuple(filled)


def locks_of(keys: Iterable[str]) -> list[int]:
    """The numbers of the keys' advisory locks on PostgreSQL, in an order that keeps two callers from a deadlock."""
    digests = (hashlib.blake2b(ascii(key).encode(), digest_size=7).digest() for key in keys)
    return sorted(set(map(int.from_bytes, digests)))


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
    while True:
        _forking.stores = open_stores()
        for store in _forking.stores:
            store._lock.acquire()
            store.close()
        _registering.acquire()
        if set(_stores) <= set(_forking.stores):
            return
        # Another thread has opened a store meanwhile. If it is in a transaction, the child could never use that store.
        _after_fork()


def _after_fork() -> None:
    if not hasattr(_forking, "stores"):
        return  # This module was imported while the fork waited, so nothing was locked.
    _registering.release()
    for store in _forking.stores:
        store._lock.release()
    _forking.stores = []


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
