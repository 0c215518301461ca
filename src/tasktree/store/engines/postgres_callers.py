"""How a caller's statements reach PostgreSQL: as one message, with their values written into the SQL.

The server runs such a message to its commit without the caller's help. So a caller that is far away or frozen
keeps no lock, and a pooler in transaction mode has no prepared statement to lose.
"""

from __future__ import annotations

import contextlib
import os
import select
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg import sql
from sqlalchemy import Dialect

from tasktree.host import clock
from tasktree.store.database import LONGEST_CALL, NEW_JOB_ID, Now, StoreError, locks_of, needs_job_id
from tasktree.store.engines.postgres_connection import PLANNER_SETTINGS, ImpatientConnection

if TYPE_CHECKING:
    from tasktree.store.sql.prepared import BoundStatement, Row

_MOST_CONNECTIONS = 8
_NOW = "extract(epoch FROM statement_timestamp())::float8"
_SETTINGS = "; ".join(f"SET LOCAL {name} = {value}" for name, value in PLANNER_SETTINGS.items())
_BEGIN = f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '5s'; {_SETTINGS}"


class CallerSql:
    """Writes the SQL for one site. It names each table with its schema, so it needs no search path."""

    def __init__(self, dialect: Dialect, schema: str, channel: str) -> None:
        self._dialect = dialect
        self._schema = schema
        self._job_ids = sql.quote(sql.Identifier(schema, "job_numbers").as_string())
        self._notify = f"pg_notify('{channel}', 'new')"

    def transaction(self, steps: Sequence[BoundStatement], keys: Collection[str]) -> tuple[str, int]:
        """The SQL of a whole transaction, and how many of its results come before that of the first statement."""
        calls = [self._notify, *(f"pg_advisory_xact_lock({lock})" for lock in locks_of(keys))]
        if needs_job_id(steps):
            calls.append(f"nextval({self._job_ids})")
        statements = [self._statement(step, f"currval({self._job_ids})") for step in steps]
        return "; ".join([_BEGIN, f"SELECT {', '.join(calls)}", *statements, "COMMIT"]), _BEGIN.count(";") + 2

    def one_statement(self, steps: Sequence[BoundStatement]) -> str:
        """All the statements as one, for the caller's own transaction, whose settings must not change.

        It returns the first statement's rows. No statement sees what another has written.
        """
        parts = [f"new_job AS (SELECT nextval({self._job_ids}) AS id)"] if needs_job_id(steps) else []
        parts += [
            f"step{place} AS ({self._statement(step, '(SELECT id FROM new_job)')})"
            for place, step in enumerate(steps)
        ]
        return f"WITH {', '.join(parts)} SELECT step0.*, {self._notify} IS NULL AS sent FROM step0"

    def _statement(self, step: BoundStatement, job_id: str) -> str:
        def written(value: object) -> str:
            if value is None:
                return "NULL"
            if value is NEW_JOB_ID:
                return job_id
            if isinstance(value, Now):
                return f"greatest({_NOW} + {value.offset!r}, {value.at_least!r})"
            return f"({value!r})" if type(value) in (int, float) else sql.quote(value)

        text, (values,) = step.statement.bound(self._dialect, [step.values], self._schema)
        return text % tuple(map(written, values))


class CallerConnections:
    """A few connections, so that the threads of one program do not wait for each other's round trips."""

    def __init__(self, connect: Callable[[], ImpatientConnection], label: str) -> None:
        self._connect = connect
        self._label = label
        self._start_afresh()

    def ask(self, message: str) -> list[Sequence[Row]]:
        """The rows of each statement in the message."""
        deadline, is_sent = clock.monotonic() + LONGEST_CALL, False
        try:
            with self._connection() as connection:
                connection.longest_silence, is_sent = max(deadline - clock.monotonic(), 1), True
                cursor: Any = connection.execute(message.encode(), prepare=False)
                results = []
                while True:
                    results.append(cursor.fetchall() if cursor.pgresult.ntuples else [])
                    if not cursor.nextset():
                        return results
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0]
            # A server that reports an error, and goes on with the session, has not committed.
            is_refused = error.diag.severity_nonlocalized == "ERROR"
            raise StoreError(
                f"The store {self._label} cannot be used: {cause}", in_doubt=is_sent and not is_refused
            ) from None

    def close(self) -> None:
        with contextlib.suppress(IndexError):
            while self._process == os.getpid():
                self._idle.pop().close()

    def _start_afresh(self) -> None:
        self._idle: list[ImpatientConnection] = []
        self._places = threading.Semaphore(_MOST_CONNECTIONS)
        self._process = os.getpid()

    @contextlib.contextmanager
    def _connection(self) -> Iterator[ImpatientConnection]:
        """Borrow a connection. After a fork none is reused, since they all belong to the parent."""
        if self._process != os.getpid():
            self._start_afresh()
        places = self._places
        if not places.acquire(timeout=LONGEST_CALL / 2):
            raise psycopg.OperationalError(f"no answer to other threads in {LONGEST_CALL / 2:g} s")
        try:
            connection = self._unused() or self._connect()
            try:
                yield connection
            except BaseException:
                connection.close()
                raise
            self._idle.append(connection)
        finally:
            places.release()

    def _unused(self) -> ImpatientConnection | None:
        """An idle connection that is still open. One that the server has closed has a readable socket."""
        with contextlib.suppress(IndexError):
            while True:
                connection, poll = self._idle.pop(), select.poll()
                poll.register(connection.fileno(), select.POLLIN)
                if not poll.poll(0):
                    return connection
                connection.close()
        return None
