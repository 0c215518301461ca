"""The caller's own database connection, for `connection=`. None of these libraries is imported."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tasktree.api.arguments import UsageError

if TYPE_CHECKING:
    from tasktree.store.database import Sender, Store

_NO_PARAMETERS = {"no_parameters": True}  # Otherwise the driver would take a % in the SQL for a placeholder.


class CallerConnection:
    """A psycopg, Django or SQLAlchemy connection, or a SQLAlchemy session."""

    def __init__(self, given: Any, loop: asyncio.AbstractEventLoop | None = None) -> None:
        """With a `loop`, the connection is an async one of that loop, and `ask` is called from another thread."""
        self._given = given
        self._loop = loop
        is_async = hasattr(given, "run_sync") or inspect.iscoroutinefunction(getattr(given, "commit", None))
        self.address = _address_of(given)
        """Equal for connections that lead to the same database."""
        if is_async and loop is None:
            raise UsageError("connection is an async one; use it with start_async or add_async.")
        if loop is not None and not is_async:
            raise UsageError(
                "connection is not an async one, and its transaction belongs to one thread; "
                "use it with start or add."
            )

    def ask(self, sql: str) -> Sequence[tuple[Any, ...]]:
        """Run a statement that has no parameters. An error of the driver is raised as it is."""
        if self._loop:
            rows = asyncio.run_coroutine_threadsafe(self._ask_async(sql), self._loop).result()
        else:
            rows = _ask(self._given, sql)
        return [tuple(row.values() if isinstance(row, Mapping) else row) for row in rows]

    async def _ask_async(self, sql: str) -> Any:
        if hasattr(self._given, "run_sync"):
            return await self._given.run_sync(_ask, sql)
        async with self._given.cursor(**_plain_rows(self._given)) as cursor:
            return await (await cursor.execute(sql)).fetchall()


def of_this_task(connection: Any) -> Any:
    """The real session behind SQLAlchemy's `async_scoped_session`. Call it in the caller's own asyncio task."""
    return connection() if hasattr(connection, "session_factory") else connection


def sender_for(store: Store, connection: object, loop: asyncio.AbstractEventLoop | None = None) -> Sender:
    """A sender that uses the caller's connection. Raises UsageError unless that leads to the store's database."""
    if not store.is_farm:
        raise UsageError(
            "connection needs the store to be in that same PostgreSQL database, and this site's is a SQLite file. "
            "Leave it out, and make the call once your transaction has committed."
        )
    from tasktree.store.engines.postgres import PostgresStore

    assert isinstance(store, PostgresStore)
    borrowed = CallerConnection(connection, loop)
    if other := store.other_database(borrowed.address, borrowed.ask):
        raise UsageError(
            f"connection leads to the database {other}, which is not the one of the store, {store.label}. "
            "Leave it out, and make the call once your transaction has committed."
        )
    return store.sender_through(borrowed.ask)


def _ask(connection: Any, sql: str) -> Any:
    if hasattr(connection, "get_bind"):  # A SQLAlchemy session.
        connection = connection.connection()
    if hasattr(connection, "exec_driver_sql"):
        return connection.exec_driver_sql(sql, execution_options=_NO_PARAMETERS).all()
    with connection.cursor(**_plain_rows(connection)) as cursor:
        cursor.execute(sql)
        return cursor.fetchall()


def _plain_rows(connection: Any) -> dict[str, Any]:
    """Cursor options that give tuples, since a psycopg connection may be set to return other kinds of rows."""
    return {"row_factory": lambda _: tuple} if hasattr(connection, "row_factory") else {}


def _address_of(given: Any) -> str:
    bind: Callable[[], Any] | None = getattr(given, "get_bind", None)
    if bind or hasattr(given, "exec_driver_sql"):
        engine = (bind() if bind else given).engine
        kind, address = engine.dialect.name, str(engine.url)
    elif hasattr(given, "settings_dict"):
        kind, address = given.vendor, repr([given.settings_dict.get(key) for key in ("HOST", "PORT", "NAME")])
    elif hasattr(getattr(given, "info", None), "backend_pid"):
        kind, address = "postgresql", repr([given.info.host, given.info.port, given.info.dbname])
    else:
        raise UsageError(
            f"connection is of the type {type(given).__name__}; give a psycopg, Django or SQLAlchemy connection "
            "to the store's PostgreSQL database, or a SQLAlchemy session."
        )
    if kind != "postgresql":
        raise UsageError(f"connection leads to {kind}, and not to the store's PostgreSQL database.")
    return str(address)
