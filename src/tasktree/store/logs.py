"""Jobs' output, as chunks that know their place in the whole. The middle of a long log is dropped."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

from sqlalchemy import bindparam, exists, func, select

from tasktree.store.database import Transaction
from tasktree.store.sql import counters
from tasktree.store.sql.prepared import Lookup, Prepared
from tasktree.store.tables import counters as counter_rows
from tasktree.store.tables import jobs, logs

KEPT = 1 << 20
"""A log keeps this many bytes of its start, and as many of its end."""

_REMOVED = b"[This log was removed to keep all logs within log_space.]\n"
_BYTES = func.sum(logs.c.stop - logs.c.start)
# Adding up all logs takes long, so two counters give an upper limit: all bytes ever added, less those that were
# gone when the logs were last measured.
_WRITTEN, _GONE = "log bytes written", "log bytes gone"
# _WRITTEN is a sum over several rows. A writer adds to a row that is not locked, so agents never wait for each other.
_IS_WRITTEN = counter_rows.c.name.startswith(_WRITTEN)
_FREE_ROW = select(counter_rows.c.name).where(_IS_WRITTEN).limit(1).with_for_update(skip_locked=True)
_ADD_WRITTEN = Prepared(
    counter_rows.update()
    .where(counter_rows.c.name == _FREE_ROW.correlate(None).scalar_subquery())
    .values(value=counter_rows.c.value + bindparam("size"))
    .returning(counter_rows.c.name),
    "size",
)

_LENGTHS = Lookup(select(logs.c.job, func.max(logs.c.stop)).group_by(logs.c.job), logs.c.job)
_DROP_MIDDLE = logs.delete().where(
    logs.c.job == bindparam("id"), logs.c.start >= KEPT, logs.c.stop <= bindparam("tail")
)


class Chunk(NamedTuple):
    job: int
    start: int
    data: bytes


@functools.cache
def _insert(dialect: str) -> Any:
    """The insert for chunks. It replaces existing ones, since a commit whose answer was lost is made again."""
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(logs)
    longer = {"stop": insert.excluded.stop, "data": insert.excluded.data}
    return insert.on_conflict_do_update(index_elements=["job", "start"], set_=longer)


def length(tx: Transaction, job: int) -> int:
    return next((stop for _, stop in _LENGTHS.fetch(tx, [job])), 0)


def add(tx: Transaction, chunks: Sequence[Chunk]) -> None:
    rows, tails = [], {}
    for job, start, data in chunks:
        if not data:  # An empty chunk stands for a log that was removed.
            continue
        stop = start + len(data)
        if start < KEPT < stop:
            rows.append({"job": job, "start": start, "stop": KEPT, "data": data[: KEPT - start]})
            start, data = KEPT, data[KEPT - start :]
        rows.append({"job": job, "start": start, "stop": stop, "data": data})
        if stop > 2 * KEPT:
            tails[job] = stop - KEPT
    if rows:
        tx.connection.execute(_insert(tx.connection.dialect.name), rows)
        size = sum(len(chunk.data) for chunk in chunks)
        if not _ADD_WRITTEN.fetch(tx, size):
            counters.put(tx, _WRITTEN + os.urandom(4).hex(), size)
    if tails:
        tx.connection.execute(_DROP_MIDDLE, [{"id": job, "tail": tail} for job, tail in tails.items()])


def append(tx: Transaction, job: int, text: str) -> None:
    append_each(tx, {job: text})


def append_each(tx: Transaction, texts: Mapping[int, str]) -> None:
    """Add a text to the log of each of these jobs."""
    stops: dict[int, int] = dict(_LENGTHS.fetch(tx, texts))
    encoded = {job: text.encode(errors="backslashreplace") for job, text in texts.items()}
    add(tx, [Chunk(job, stops.get(job, 0), data) for job, data in encoded.items()])


def read(tx: Transaction, job: int, position: int = 0) -> tuple[bytes, int]:
    """The log from `position` on, with a note where part was dropped, and the position to go on from."""
    query = select(logs.c.start, logs.c.data).where(logs.c.job == job, logs.c.stop > position)
    chunks = tx.connection.execute(query.order_by(logs.c.start)).all()
    tail = chunks[-1].start + len(chunks[-1].data) - KEPT if chunks else 0
    parts = []
    for start, data in chunks:
        first = max(start, position, tail if start >= KEPT else 0)
        if not data:
            parts.append(_REMOVED)
        elif first > position:
            parts.append(f"\n[... {first - position:,} bytes left out ...]\n".encode())
        parts.append(data[first - start :])
        position = start + len(data)
    return b"".join(parts), position


def written(tx: Transaction) -> int:
    return int(tx.connection.scalar(select(func.sum(counter_rows.c.value)).where(_IS_WRITTEN)) or 0)


def size(tx: Transaction) -> int:
    """The bytes of all logs together."""
    return int(tx.connection.scalar(select(_BYTES)) or 0)


def size_at_most(tx: Transaction) -> int | None:
    """A quick upper limit of `size`. None if the logs have never been measured."""
    gone = counters.find(tx, _GONE)
    return None if gone is None else written(tx) - gone


def note_size(tx: Transaction, size: int, when_written: int) -> None:
    """Record what `size` was at the time when `written` gave `when_written`."""
    counters.put(tx, _GONE, when_written - size)


def sizes(tx: Transaction, of: Sequence[int]) -> dict[int, int]:
    query = select(logs.c.job, _BYTES).where(logs.c.job.in_(of)).group_by(logs.c.job)
    return {job: int(size) for job, size in tx.connection.execute(query)}


def oldest_finished(tx: Transaction, after: int, most: int) -> list[tuple[int, int]]:
    """The oldest finished jobs with a log and an id above `after`, each with its log's size."""
    active = exists().where(jobs.c.id == logs.c.job, jobs.c.stage.is_not(None))
    query = select(logs.c.job, _BYTES).where(logs.c.job > after, logs.c.stop > logs.c.start, ~active)
    rows = tx.connection.execute(query.group_by(logs.c.job).order_by(logs.c.job).limit(most))
    return [(job, int(size)) for job, size in rows]


def remove(tx: Transaction, of: Sequence[int]) -> None:
    """Replace each job's log with an empty chunk at its end, for which `read` gives a note."""
    if ends := _LENGTHS.fetch(tx, of):
        tx.connection.execute(logs.delete().where(logs.c.job.in_(of)))
        rows = [{"job": job, "start": end, "stop": end, "data": b""} for job, end in ends]
        tx.connection.execute(logs.insert(), rows)
