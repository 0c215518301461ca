"""Connections to PostgreSQL that never wait for ever, and messages that never hold the password."""

from __future__ import annotations

import functools
import itertools
import re
import select
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import psycopg
import psycopg.abc
from psycopg.adapt import PyFormat, Transformer
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult
from psycopg.types.json import JsonbDumper
from sqlalchemy import Connection

from tasktree.host import clock
from tasktree.store.database import StoreError

T = TypeVar("T")
Statement = tuple[str, Sequence[Any] | Mapping[str, Any] | None]
"""SQL with psycopg's placeholders, and their values."""

_MOST_PREPARED = 200
_PLACEHOLDER = re.compile(r"%(?:\((\w+)\))?s|%%")

# The URL may override these. The system's own timeouts are hours.
_DEFAULTS = {
    "application_name": "tasktree",
    "connect_timeout": "4",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "target_session_attrs": "read-write",  # Of several hosts, pass over the standbys.
    "tcp_user_timeout": "10000",
}


PLANNER_SETTINGS = {"enable_seqscan": "off", "enable_bitmapscan": "off", "jit": "off"}
"""Every query has an index that gives its order. With statistics from when a queue was empty, PostgreSQL would
rather read and sort the whole queue."""


class Address:
    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(re.sub(r"^[^:]*", "postgresql", url))
        except (psycopg.Error, UnicodeError):  # That error would quote the URL, with its password.
            given = None
        # An @ or a / in the password makes the rest of it pass for the host or the database.
        if given is None or any("@" in str(given.get(part)) for part in ("host", "port", "dbname")):
            raise StoreError(
                "The store's URL cannot be read. Write it as postgresql://user:password@host:5432/database, "
                "with the password percent-encoded and only libpq's parameters after a question mark."
            )
        self.conninfo = make_conninfo("", **{**_DEFAULTS, **given, "client_encoding": "UTF8"})
        user = f"{given['user']}@" if "user" in given else ""
        port = f":{given['port']}" if "port" in given else ""
        self.label = f"postgresql://{user}{given.get('host', '')}{port}/{given.get('dbname', '')}"


class ImpatientConnection(psycopg.Connection[Any]):
    """Gives up on a server that acknowledges packets but never answers, which no TCP timeout notices."""

    longest_silence = 4.0
    keeps_session = False
    """Whether every transaction gets the same session on the server, which a pooler may not grant."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._statement_names: dict[object, bytes] = {}
        self._statement_numbers = itertools.count()

    def exchange(self, statements: Iterable[Statement], *, as_dicts: bool = False) -> list[list[Any]]:
        """Run statements in one round trip, and return the rows of each. Those with values are prepared.

        This uses libpq's pipeline itself. psycopg's takes several times the processor time, and writes each statement
        to the socket separately. It also ends with a Flush, which stops the server's timer for idle transactions, so
        a process that froze next would keep its locks.
        """
        if len(self._statement_names) > _MOST_PREPARED:
            self._statement_names.clear()
            self.exchange([("DEALLOCATE ALL", None)])
        try:
            results = self._results(self._send(statements))
        except BaseException:
            self.pgconn.finish()  # Part of a batch may have been sent, or part of its answer be unread.
            raise
        if failed := next((each for each in results if each.status == ExecStatus.FATAL_ERROR), None):
            raise _error_of(failed)
        return [self._rows(result, as_dicts=as_dicts) for result in results]

    @functools.cached_property
    def _adapter(self) -> psycopg.abc.Transformer:
        self.adapters.register_dumper(dict, JsonbDumper)
        return Transformer(self)

    def _send(self, statements: Iterable[Statement]) -> list[tuple[object, bytes] | None]:
        """Returns an entry for each result to come: None for a statement's, a key and a name for a preparation's."""
        pgconn, adapter = self.pgconn, self._adapter
        expected: list[tuple[object, bytes] | None] = []
        new: dict[object, bytes] = {}
        pgconn.enter_pipeline_mode()
        for query, given in statements:
            if given is None:
                pgconn.send_query_params(query.encode(), None)
                expected.append(None)
                continue
            sql, names = _numbered(query)
            values = [given[name] for name in names] if isinstance(given, Mapping) else given
            dumped = adapter.dump_sequence(values, [PyFormat.AUTO] * len(values))
            key = sql, adapter.types
            name = self._statement_names.get(key) or new.get(key)
            if name is None and self.keeps_session:
                name = new[key] = b"tasktree_%d" % next(self._statement_numbers)
                pgconn.send_prepare(name, sql, adapter.types)
                expected.append((key, name))
            if name:
                pgconn.send_query_prepared(name, dumped, adapter.formats)
            else:
                pgconn.send_query_params(sql, dumped, adapter.types, adapter.formats)
            expected.append(None)
        pgconn.pipeline_sync()
        while pgconn.flush():
            self._receive(select.POLLIN | select.POLLOUT)
        return expected

    def _results(self, expected: Iterable[tuple[object, bytes] | None]) -> list[PGresult]:
        """The result of each statement. After an error, which is among them, the server has skipped the rest."""
        results = []
        for preparation in expected:
            result = self._next_result()
            if result is None or result.error_field(DiagnosticField.SEVERITY_NONLOCALIZED) == b"FATAL":
                raise _error_of(result) if result else psycopg.OperationalError("the connection was lost")
            if preparation and result.status == ExecStatus.COMMAND_OK:
                self._statement_names[preparation[0]] = preparation[1]
            else:
                results.append(result)
            self._next_result()  # libpq gives None after each result.
        self._next_result()  # The result of the pipeline's Sync.
        self.pgconn.exit_pipeline_mode()
        return results

    def _next_result(self) -> PGresult | None:
        while self.pgconn.is_busy():
            self._receive(select.POLLIN)
        return self.pgconn.get_result()

    def _receive(self, events: int) -> None:
        poll = select.poll()
        poll.register(self.pgconn.socket, events)
        if not poll.poll(self.longest_silence * 1000):
            raise self._give_up()
        self.pgconn.consume_input()

    def _rows(self, result: PGresult, *, as_dicts: bool) -> list[Any]:
        if not result.ntuples:
            return []
        self._adapter.set_pgresult(result)
        rows: list[tuple[Any, ...]] = self._adapter.load_rows(0, result.ntuples, tuple)
        if not as_dicts:
            return rows
        names = [(result.fname(column) or b"").decode() for column in range(result.nfields)]
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _give_up(self) -> psycopg.Error:
        self.pgconn.finish()
        return psycopg.OperationalError(f"no answer in {self.longest_silence:g} s")

    def wait(self, gen: Generator[Any, Any, T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._limited(gen), *args, **kwargs)

    def _limited(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        try:
            wanted, heard = next(steps), clock.monotonic()
            while True:
                if ready := (yield wanted):
                    heard = clock.monotonic()
                elif clock.monotonic() - heard > self.longest_silence:
                    raise self._give_up()
                wanted = steps.send(ready)
        except StopIteration as stop:
            result: T = stop.value
            return result


@functools.lru_cache(maxsize=1024)
def _numbered(query: str) -> tuple[bytes, list[str]]:
    """The SQL with PostgreSQL's own placeholders, and the name of each, if they had names."""
    names: list[str] = []

    def replace(found: re.Match[str]) -> str:
        if found[0] == "%%":
            return "%"
        names.append(found[1])
        return f"${len(names)}"

    return _PLACEHOLDER.sub(replace, query).encode(), names


def _error_of(result: PGresult) -> psycopg.Error:
    try:
        kind = psycopg.errors.lookup((result.error_field(DiagnosticField.SQLSTATE) or b"").decode())
    except KeyError:  # libpq's own errors have no code.
        kind = psycopg.OperationalError
    return kind(result.get_error_message(), info=result)


def driver_of(connection: Connection) -> ImpatientConnection:
    return cast(ImpatientConnection, connection.connection.dbapi_connection)
