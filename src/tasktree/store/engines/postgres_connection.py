"""Connections to PostgreSQL that never wait for ever, and messages that never hold the password."""

from __future__ import annotations

import contextlib
import re
import socket
from collections.abc import Generator, Iterator
from typing import Any, TypeVar, cast

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.waiting import Wait
from sqlalchemy import Connection

from tasktree.host import clock
from tasktree.store.database import StoreError

T = TypeVar("T")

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


PLANNER_SETTINGS = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off"
"""Every query has an index that gives its order. With statistics from when a queue was empty, PostgreSQL would
rather read and sort the whole queue."""


class Address:
    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(re.sub(r"^[^:]*", "postgresql", url))
        except (psycopg.Error, UnicodeError):  # Its message quotes the URL.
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
    _is_gathering = False

    @contextlib.contextmanager
    def pipeline(self) -> Iterator[psycopg.Pipeline]:
        """psycopg writes each statement to the socket by itself. Here they leave together, when it begins to wait."""
        self._gather(True)
        try:
            with super().pipeline() as pipeline:
                # psycopg ends a pipeline with a Sync and then a Flush. The Flush stops the server's timer for idle
                # transactions, so a process that froze next would keep its locks. The Sync alone is enough.
                with contextlib.suppress(AttributeError):
                    pipeline._exit_gen = pipeline._sync_gen  # type: ignore[method-assign]
                yield pipeline
        finally:
            self._gather(False)

    def _gather(self, wanted: bool) -> None:
        if wanted != self._is_gathering and hasattr(socket, "TCP_CORK") and not self.closed:
            self._is_gathering = wanted
            borrowed = socket.socket(fileno=self.fileno())
            with contextlib.suppress(OSError):  # A Unix socket refuses.
                borrowed.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, wanted)
            borrowed.detach()

    def wait(self, gen: Generator[Any, Any, T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._limited(gen), *args, **kwargs)

    def _limited(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        try:
            wanted, heard = next(steps), clock.monotonic()
            while True:
                if self._is_gathering and wanted == Wait.R:
                    self._gather(False)
                if ready := (yield wanted):
                    heard = clock.monotonic()
                elif clock.monotonic() - heard > self.longest_silence:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"no answer in {self.longest_silence:g} s")
                wanted = steps.send(ready)
        except StopIteration as stop:
            result: T = stop.value
            return result


def driver_of(connection: Connection) -> ImpatientConnection:
    return cast(ImpatientConnection, connection.connection.dbapi_connection)
