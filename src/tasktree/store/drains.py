"""The servers that an operator has told to take no new jobs."""

from __future__ import annotations

from sqlalchemy import bindparam, select

from tasktree.store.database import Transaction
from tasktree.store.tables import drains

_ALL = select(drains.c.server)
_SINCE = select(drains.c.since).where(drains.c.server == bindparam("server"))


def drained(tx: Transaction) -> set[str]:
    """Their names, casefolded."""
    return set(tx.connection.scalars(_ALL))


def since(tx: Transaction, server: str) -> float | None:
    """None if the server is not drained, and 0 if it is not known since when."""
    row = tx.connection.execute(_SINCE, {"server": server.casefold()}).first()
    return None if row is None else row.since or 0


def turn(tx: Transaction, server: str, *, draining: bool) -> None:
    tx.connection.execute(drains.delete().where(drains.c.server == server.casefold()))
    if draining:
        tx.connection.execute(drains.insert().values(server=server.casefold(), since=tx.now))
    tx.wake_agents = True
