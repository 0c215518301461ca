"""The servers that an operator has told to take no new jobs."""

from __future__ import annotations

from typing import NamedTuple

from sqlalchemy import bindparam, select

from tasktree.store.database import Transaction
from tasktree.store.tables import drains

_ALL = select(drains.c.server).where(drains.c.resumed.is_(None))
_LATEST = select(drains.c.since, drains.c.resumed).where(drains.c.server == bindparam("server"))


class Drain(NamedTuple):
    since: float
    """0 if it is not known."""
    resumed: float | None


def drained(tx: Transaction) -> set[str]:
    """The casefolded names of the drained servers."""
    return set(tx.connection.scalars(_ALL))


def latest(tx: Transaction, server: str) -> Drain | None:
    """The server's present drain, or else its last one."""
    row = tx.connection.execute(_LATEST, {"server": server.casefold()}).first()
    return None if row is None else Drain(row.since or 0, row.resumed)


def turn(tx: Transaction, server: str, *, draining: bool) -> None:
    name = server.casefold()
    if draining and name not in drained(tx):
        tx.connection.execute(drains.delete().where(drains.c.server == name))
        tx.connection.execute(drains.insert().values(server=name, since=tx.now))
    elif not draining:
        ongoing = drains.update().where(drains.c.server == name, drains.c.resumed.is_(None))
        tx.connection.execute(ongoing.values(resumed=tx.now))
    tx.wake_agents = True
