"""Jobs' output, as chunks that know their place in the whole. The middle of a long log is dropped."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func, select

from tasktree.store.database import Transaction
from tasktree.store.tables import logs

KEPT = 1 << 20
"""A log keeps this many bytes of its start, and as many of its end."""

_LENGTH = select(func.max(logs.c.stop)).where(logs.c.job == bindparam("job"))
_DROP_MIDDLE = logs.delete().where(
    logs.c.job == bindparam("id"), logs.c.start >= KEPT, logs.c.stop <= bindparam("tail")
)


class Chunk(NamedTuple):
    job: int
    start: int
    data: bytes


@functools.cache
def _insert(dialect: str) -> Any:
    # A commit whose answer was lost is made again, with the same chunks or longer ones.
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(logs)
    longer = {"stop": insert.excluded.stop, "data": insert.excluded.data}
    return insert.on_conflict_do_update(index_elements=["job", "start"], set_=longer)


def length(tx: Transaction, job: int) -> int:
    return tx.connection.scalar(_LENGTH, {"job": job}) or 0


def add(tx: Transaction, chunks: Sequence[Chunk]) -> None:
    rows, tails = [], {}
    for job, start, data in chunks:
        stop = start + len(data)
        if start < KEPT < stop:
            rows.append({"job": job, "start": start, "stop": KEPT, "data": data[: KEPT - start]})
            start, data = KEPT, data[KEPT - start :]
        rows.append({"job": job, "start": start, "stop": stop, "data": data})
        if stop > 2 * KEPT:
            tails[job] = stop - KEPT
    if rows:
        tx.connection.execute(_insert(tx.connection.dialect.name), rows)
    if tails:
        tx.connection.execute(_DROP_MIDDLE, [{"id": job, "tail": tail} for job, tail in tails.items()])


def append(tx: Transaction, job: int, text: str) -> None:
    add(tx, [Chunk(job, length(tx, job), text.encode(errors="backslashreplace"))])


def read(tx: Transaction, job: int, position: int = 0) -> tuple[bytes, int]:
    """The log from `position` on, with a note where part was dropped, and the position to go on from."""
    query = select(logs.c.start, logs.c.data).where(logs.c.job == job, logs.c.stop > position)
    chunks = tx.connection.execute(query.order_by(logs.c.start)).all()
    tail = chunks[-1].start + len(chunks[-1].data) - KEPT if chunks else 0
    parts = []
    for start, data in chunks:
        first = max(start, position, tail if start >= KEPT else 0)
        if first > position:
            parts.append(f"\n[... {first - position:,} bytes left out ...]\n".encode())
        parts.append(data[first - start :])
        position = start + len(data)
    return b"".join(parts), position
