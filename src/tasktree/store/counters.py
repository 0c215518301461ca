"""Named numbers. They are handed out under the writers' lock, so they follow the order of commits."""

from __future__ import annotations

from sqlalchemy import bindparam, select

from tasktree.store.database import Transaction
from tasktree.store.prepared import Prepared
from tasktree.store.tables import counters

_NAMED = counters.c.name == bindparam("counter")
_GET = Prepared(select(counters.c.value).where(_NAMED), "counter")
_PUT = counters.update().where(_NAMED)
_ADD = Prepared(
    _PUT.values(value=counters.c.value + bindparam("step")).returning(counters.c.value), "counter", "step"
)


def get(tx: Transaction, name: str) -> int:
    return find(tx, name) or 0


def find(tx: Transaction, name: str) -> int | None:
    return next((value for (value,) in _GET.fetch(tx, name)), None)


def put(tx: Transaction, name: str, value: int) -> None:
    if not tx.connection.execute(_PUT, {"counter": name, "value": value}).rowcount:
        tx.connection.execute(counters.insert(), {"name": name, "value": value})


def take(tx: Transaction, name: str, count: int = 1) -> range:
    """The next `count` numbers, counting from 1."""
    last: int | None = next((value for (value,) in _ADD.fetch(tx, name, count)), None)
    if last is None:
        put(tx, name, last := count)
    return range(last - count + 1, last + 1)
