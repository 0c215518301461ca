"""The servers that an operator has told to take no new jobs."""

from __future__ import annotations

from sqlalchemy import select

from tasktree.store.database import Transaction
from tasktree.store.tables import drains

_ALL = select(drains.c.server)


def drained(tx: Transaction) -> set[str]:
    """Their names, casefolded."""
    return set(tx.connection.scalars(_ALL))


def turn(tx: Transaction, server: str, *, draining: bool) -> None:
    tx.connection.execute(drains.delete().where(drains.c.server == server.casefold()))
    if draining:
        tx.connection.execute(drains.insert().values(server=server.casefold()))
    tx.news = True
