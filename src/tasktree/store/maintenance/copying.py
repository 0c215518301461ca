"""Copying all that a SQLite store holds into an empty one on PostgreSQL."""

from __future__ import annotations

from psycopg import sql
from sqlalchemy import Table, select, text

from tasktree.store import tables
from tasktree.store.database import Transaction
from tasktree.store.engines import postgres
from tasktree.store.engines.postgres_connection import driver_of
from tasktree.store.records import Stage
from tasktree.store.sql import counters

_NUMBERED = tables.changes, tables.work_items, tables.outbox, tables.audit
_LAST_NUMBER = text("SELECT seq FROM sqlite_sequence WHERE name = :table")
_CONTINUE = "SELECT setval(pg_get_serial_sequence(:table, 'id'), greatest(max(id), :last, 1)) FROM {}"


def is_unused(tx: Transaction) -> bool:
    return not any(tx.connection.execute(select(table).limit(1)).first() for table in _records())


def copy(source: Transaction, target: Transaction) -> dict[str, int]:
    """Returns the number of rows of each table. The jobs that are ready are sent out at the commit."""
    postgres.allow_pauses(target)
    counts = {table.name: _copy_rows(table, source, target) for table in _records()}
    for name, value in source.connection.execute(select(tables.counters)).all():
        counters.put(target, name, value)
    for table in _NUMBERED:  # No id is used twice, not even that of a row that is gone.
        last = source.connection.scalar(_LAST_NUMBER, {"table": table.name}) or 0
        target.connection.execute(text(_CONTINUE.format(table.name)), {"table": table.name, "last": last})
    target.ready += target.connection.scalars(
        select(tables.jobs.c.id).where(tables.jobs.c.stage == Stage.READY.value)
    )
    return counts


def _records() -> list[Table]:
    return [table for table in tables.metadata.sorted_tables if table is not tables.counters]


def _copy_rows(table: Table, source: Transaction, target: Transaction) -> int:
    columns = sql.SQL(", ").join(sql.Identifier(column.name) for column in table.columns)
    statement = sql.SQL("COPY {} ({}) FROM STDIN").format(sql.Identifier(table.name), columns)
    with driver_of(target.connection).cursor() as cursor:
        with cursor.copy(statement) as stream:
            for row in source.connection.execute(select(table)):
                stream.write_row(row)
        return cursor.rowcount
