"""Named numbers. They are handed out under the writers' lock, so they follow the order of commits."""

from __future__ import annotations

from sqlalchemy import bindparam, select

from tasktree.store.database import Transaction
from tasktree.store.tables import counters

_NAMED = counters.c.name == bindparam("counter")
_GET = select(counters.c.value).where(_NAMED)
_PUT = counters.update().where(_NAMED)
_ADD = _PUT.values(value=counters.c.value + bindparam("step")).returning(counters.c.value)


def get(tx: Transaction, name: str) -> int:
    return tx.connection.scalar(_GET, {"counter": name}) or 0


def put(tx: Transaction, name: str, value: int) -> None:
    if not tx.connection.execute(_PUT, {"counter": name, "value": value}).rowcount:
        tx.connection.execute(counters.insert(), {"name": name, "value": value})


def take(tx: Transaction, name: str, count: int = 1) -> range:
    """The next `count` numbers, counting from 1."""
    last: int | None = tx.connection.scalar(_ADD, {"counter": name, "step": count})
    if last is None:
        put(tx, name, last := count)
    return range(last - count + 1, last + 1)
