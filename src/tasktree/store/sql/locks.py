"""Locks on single things that jobs share, such as one mutex. They are held until the transaction ends."""

from __future__ import annotations

from collections.abc import Iterable

from tasktree.store.database import Transaction

# The table's own number keeps the sites of one database apart.
_TAKE = """
SELECT pg_advisory_xact_lock(hashtextextended(name, 'jobs'::regclass::oid::bigint)) FROM unnest(%s::text[]) name
"""


def take(tx: Transaction, names: Iterable[Iterable[str]]) -> None:
    """Each name has several parts, of which the first says what kind of thing it is.

    All that the transaction reads afterwards includes what the previous holder wrote. The locks are taken in
    sorted order, so ask for those of one purpose in one call. On SQLite every writer is alone anyway.
    """
    if tx.is_farm and (wanted := sorted({ascii(tuple(map(str, name))) for name in names})):
        tx.send(_TAKE, [(wanted,)])
