"""The store of a farm: one schema of a PostgreSQL database, whose clock is the site's."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import psycopg
from psycopg import sql
from psycopg.errors import DeadlockDetected, LockNotAvailable
from sqlalchemy import Connection, NullPool, create_engine, text
from sqlalchemy.exc import DBAPIError

from tasktree.host import clock
from tasktree.store import tables
from tasktree.store.database import (
    LONGEST_CALL,
    Access,
    LockTimeoutError,
    Sender,
    Store,
    StoreError,
    Transaction,
)
from tasktree.store.engines.postgres_callers import CallerConnections, CallerSql
from tasktree.store.engines.postgres_connection import (
    PLANNER_SETTINGS,
    Address,
    ImpatientConnection,
    Statement,
    driver_of,
)
from tasktree.store.servers import agents, presence
from tasktree.store.sql.prepared import BoundStatement, Row

_LOCK_CLASS = 0x7461736B  # "task"
_WRITER_CLASS = _LOCK_CLASS + 1
"""Writers without the site's lock take this in shared mode. It blocks nobody, and lets `_EVICT` find their sessions."""
_LEAST_PATIENCE = 2.0
_UNLOCKED_PATIENCE = 0.5
"""Less than PostgreSQL's `deadlock_timeout`, after which it would end either of two transactions."""
_LOCK_SLICE = 1.0
"""How often a writer that waits looks whether the lock's holder is frozen."""
NEW, READY, CHANGED = "new", "ready", "changed"
"""What a notification says: something is there for the planner, jobs can be fetched, or anything else happened."""
_LOCKED = "The store {} cannot be used: it is locked by another process"
_CLOCK = "SELECT extract(epoch FROM clock_timestamp())::float8"

# Tells two databases apart. Servers may have databases of the same name, but do not start in the same microsecond.
_WHICH_DATABASE = (
    "SELECT current_database()::text AS name, extract(epoch FROM pg_postmaster_start_time())::text AS up"
)

# A site's schema is the one in which its user creates tables.
_SETUP = (
    "SELECT oid::int4, nspname::text, pg_backend_pid() FROM pg_namespace WHERE nspname = current_schema()"
)

# Ends the session of a frozen process that is writing. The server's own idle timeout does not apply in
# the middle of a batch of statements or of an answer.
_EVICT = """
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND classid IN (%s::int4::oid, %s::int4::oid)
    AND objid = %s::int4::oid
    AND datname = current_database() AND state = 'active' AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - make_interval(secs => %s)
"""

for _table in tables.metadata.tables.values():
    for _index in _table.indexes:
        _index.dialect_options["postgresql"]["where"] = _index.dialect_options["sqlite"]["where"]


class PostgresStore(Store):
    is_farm = True

    def __init__(self, url: str, run_folder: Path, patience: float) -> None:
        """`patience` is the longest wait for another writer."""
        self.address = Address(url)
        self.sender = os.urandom(6).hex()
        """The second word of this store's notifications, by which an agent ignores its own."""
        self._patience = max(patience, _LEAST_PATIENCE)
        self._longest_idle = agents.lease() / 4
        self._longest_silence = 5 * self._patience
        self._schema = 0
        self._search_path = self.schema_name = ""
        """Known after the first transaction."""
        self._same_database: set[str] = set()
        self._callers = CallerConnections(self._connect, self.address.label)
        engine = create_engine(
            "postgresql+psycopg://", creator=self._connect, poolclass=NullPool, use_native_hstore=False
        )
        super().__init__(engine, self.address.label, run_folder)

    @property
    def channel(self) -> str:
        """The LISTEN channel on which agents are woken. Known after the first transaction."""
        return f"tasktree_news_{self._schema & 0xFFFFFFFF}"

    def writable_run_folder(self) -> Path:
        # Falls back to a temporary folder, since a farm's site may be a read-only image.
        if not os.access(self.run_folder, os.W_OK):
            self.run_folder = Path(tempfile.mkdtemp(prefix="tasktree-"))
            atexit.register(shutil.rmtree, self.run_folder, ignore_errors=True)
        return self.run_folder

    def send(
        self,
        steps: Sequence[BoundStatement],
        *,
        keys: Collection[str] = (),
        is_news: Callable[[list[Sequence[Row]]], bool] = lambda _: True,
    ) -> list[Sequence[Row]]:
        message, before = self._messages.transaction(steps, keys)
        results = self._callers.ask(message)[before : before + len(steps)]
        presence.wake_agents(self.run_folder)  # For `run` and `agent --once`, which do not listen.
        return results

    def sender_through(self, ask: Callable[[str], Sequence[Row]]) -> Sender:
        """A `send` that runs in the caller's transaction, and returns only the first statement's rows."""
        return lambda steps: [[row[:-1] for row in ask(self._messages.one_statement(steps))]]

    def other_database(self, address: str, ask: Callable[[str], Sequence[Row]]) -> str | None:
        """The name of the database that `ask` reaches, or None if it is the store's. `address` remembers a match."""
        if address not in self._same_database:
            (theirs,), ((ours,),) = ask(_WHICH_DATABASE), self._callers.ask(_WHICH_DATABASE)
            if tuple(theirs) != tuple(ours):
                return str(theirs[0])
            self._same_database.add(address)
        return None

    def limit_waits(self) -> None:
        self._patience, self._longest_silence = LONGEST_CALL - 2, LONGEST_CALL
        self.close()  # A caller may never need this connection again, since `send` has its own.

    def refuse_transaction_pooler(self) -> None:
        """Raise if a pooler changes the session between transactions: an agent could not listen for notifications."""
        try:
            with self._connect() as one, self._connect() as other:
                sessions = [each.execute("SELECT pg_backend_pid()").fetchone() for each in (one, other) * 3]
        except psycopg.Error as error:
            raise self._give_up(error) from None
        if sessions[0] == sessions[1] or sessions != sessions[:2] * 3:
            raise StoreError(
                f"The store {self.label} is reached through a pooler in transaction mode, where an agent cannot "
                "hear of new jobs. Give agents the database's own address, or a pooler in session mode, as "
                "$TASKTREE_STORE. Programs that only start jobs can go on using this pooler."
            )

    def close(self) -> None:
        self._callers.close()
        super().close()

    @functools.cached_property
    def _messages(self) -> CallerSql:
        return CallerSql(self._engine.dialect, self.schema_name, self.channel)

    def _connect(self) -> ImpatientConnection:
        # psycopg must prepare nothing: at each rollback it would drop the statements of `exchange` too.
        connection = ImpatientConnection.connect(
            self.address.conninfo, autocommit=True, prepare_threshold=None
        )
        # SQL_ASCII converts nothing, so it too holds any text.
        if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            connection.close()
            raise StoreError(
                f"The store {self.label} has the encoding {encoding}, which cannot hold all text. Use a UTF-8 "
                "database: createdb --encoding UTF8 --template template0 NAME. pg_dump can move a store there."
            )
        if (found := connection.execute(_SETUP).fetchone()) is None:
            connection.close()
            raise StoreError(
                f"The store {self.label} has no schema that its user may use; "
                "create the one that its search_path names."
            )
        self._schema, self.schema_name, session = found
        self._search_path = sql.Identifier(self.schema_name).as_string(connection)
        # They differ behind a pooler, which may give each transaction another session.
        connection.keeps_session = session == connection.info.backend_pid
        connection.longest_silence = self._longest_silence
        return connection

    def _begin(self, connection: Connection, access: Access) -> float:
        driver = driver_of(connection)
        patience = {"lock_timeout": _milliseconds(self._patience)}
        settings = PLANNER_SETTINGS | {"search_path": self._search_path}
        if access is Access.READ:
            script = [("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", None), _set(settings | patience)]
        else:
            settings["idle_in_transaction_session_timeout"] = _milliseconds(self._longest_idle)
            # Read committed, because a snapshot would date from before the wait for the lock.
            script = [("BEGIN ISOLATION LEVEL READ COMMITTED", None)]
        if access is Access.UNLOCKED:
            script += [
                _set(settings | {"lock_timeout": _milliseconds(_UNLOCKED_PATIENCE)}),
                ("SELECT pg_advisory_xact_lock_shared(%s::int4, %s::int4)", (_WRITER_CLASS, self._schema)),
            ]
        elif access is Access.WRITE:
            script += [
                _set(settings | {"lock_timeout": _milliseconds(_LOCK_SLICE)}),
                ("SELECT pg_advisory_xact_lock(%s::int4, %s::int4)", (_LOCK_CLASS, self._schema)),
                _set(patience),
            ]
        deadline = clock.monotonic() + self._patience
        while True:
            try:
                now: float = driver.exchange([*script, (_CLOCK, ())])[-1][0][0]
                return now
            except LockNotAvailable:
                driver.rollback()
            self._evict_frozen(driver)
            if clock.monotonic() >= deadline:
                raise StoreError(_LOCKED.format(self.label))

    def _evict_frozen(self, driver: ImpatientConnection) -> None:
        with contextlib.suppress(psycopg.errors.InsufficientPrivilege):
            driver.execute(_EVICT, (_LOCK_CLASS, _WRITER_CLASS, self._schema, self._longest_idle))

    def _give_up(self, error: Exception) -> StoreError:
        cause = error.orig if isinstance(error, DBAPIError) else error
        if self._connection and isinstance(cause, LockNotAvailable | DeadlockDetected):
            with contextlib.suppress(*self._errors):
                self._evict_frozen(driver_of(self._connection))
                return LockTimeoutError(_LOCKED.format(self.label))
        return super()._give_up(error)

    def _commit(self, tx: Transaction, access: Access) -> None:
        if tx.delivered < len(tx.ready):
            # This is slow to import, so opening a store for writing has done it already.
            from tasktree.store.active import deliveries

            deliveries.defer(tx)
            tx.wake_idle = True
        wanted = {CHANGED: tx.wake_agents, NEW: tx.wake_planner, READY: tx.wake_idle}
        if news := [(self.channel, f"{word} {self.sender}") for word in wanted if wanted[word]]:
            tx.send("SELECT pg_notify(%s, %s)", news)
        tx.ask(("COMMIT", None))
        tx.connection.commit()  # This sends nothing more. It tells SQLAlchemy that the transaction is over.
        if news:
            presence.wake_agents(self.run_folder)  # For `run` and `agent --once`, which do not listen.


def allow_pauses(tx: Transaction) -> None:
    """For a rare and long transaction, which may take its time between two statements."""
    tx.connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '60s'"))


def started(tx: Transaction) -> float:
    """When the database server last started."""
    return float(tx.connection.scalar(text("SELECT extract(epoch FROM pg_postmaster_start_time())")))


def _set(settings: Mapping[str, str]) -> Statement:
    """A statement that sets these for one transaction only, since a pooler passes the session on to other programs."""
    calls = ", ".join(f"set_config('{name}', %s, true)" for name in settings)
    return f"SELECT {calls}", list(settings.values())


def _milliseconds(seconds: float) -> str:
    return str(round(seconds * 1000))
