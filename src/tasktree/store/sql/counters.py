"""Named numbers.

Job ids and places in the history are taken by writers that hold no common lock, so in a farm those two are
sequences, and may be committed out of order. The others are handed out under the site's lock.
"""

from __future__ import annotations

import secrets
from collections.abc import Sequence

from sqlalchemy import bindparam, select

from tasktree.store.database import Transaction
from tasktree.store.sql.prepared import Prepared
from tasktree.store.tables import counters

_SEQUENCES = {"job": "job_numbers", "ordinal": "ordinal_numbers"}
_NAMED = counters.c.name == bindparam("counter")
_GET = Prepared(select(counters.c.value).where(_NAMED), "counter")
_PUT = counters.update().where(_NAMED)
_ADD = Prepared(
    _PUT.values(value=counters.c.value + bindparam("step")).returning(counters.c.value), "counter", "step"
)


def get(tx: Transaction, name: str) -> int:
    return find(tx, name) or 0


def find(tx: Transaction, name: str) -> int | None:
    if sequence := _sequence(tx, name):
        query = f"SELECT CASE WHEN is_called THEN last_value END FROM {sequence}"
        last: int | None = tx.ask((query, ()))[0][0][0]
        return last
    return next((value for (value,) in _GET.fetch(tx, name)), None)


def put(tx: Transaction, name: str, value: int) -> None:
    if sequence := _sequence(tx, name):
        tx.ask((f"SELECT setval('{sequence}', %s, %s)", (max(value, 1), value > 0)))
    elif not tx.connection.execute(_PUT, {"counter": name, "value": value}).rowcount:
        tx.connection.execute(counters.insert(), {"name": name, "value": value})


def take(tx: Transaction, name: str, count: int = 1) -> Sequence[int]:
    """The next `count` numbers, in order and counting from 1. Those of a sequence may have gaps."""
    if sequence := _sequence(tx, name):
        query = f"SELECT nextval('{sequence}') FROM generate_series(1, %s::int)"
        return sorted(number for (number,) in tx.ask((query, (count,)))[0])
    last: int | None = next((value for (value,) in _ADD.fetch(tx, name, count)), None)
    if last is None:
        put(tx, name, last := count)
    return range(last - count + 1, last + 1)


def site_number(tx: Transaction) -> int:
    """A random number that tells this site from any other. The first call makes it, so it needs the site's lock."""
    if not (number := get(tx, "site")):
        put(tx, "site", number := secrets.randbits(40) + 1)
    return number


def _sequence(tx: Transaction, name: str) -> str | None:
    return _SEQUENCES.get(name) if tx.is_farm else None
