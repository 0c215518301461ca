"""What is owed after a job: `job:ended` handlers to call and messages to send."""

from __future__ import annotations

import enum
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, func, or_, select

from tasktree.store.database import Transaction
from tasktree.store.tables import errands


class Kind(enum.StrEnum):
    EVENT = "event"
    MESSAGE = "message"


class Errand(NamedTuple):
    id: int
    channel: str
    """A message's recipient. Errands of one channel are done in order."""
    attempts: int
    payload: str
    created: float


_FREE = select(*(errands.c[name] for name in Errand._fields)).where(
    errands.c.kind == bindparam("kind"), errands.c.agent.is_(None)
)
_FIRST_OF_CHANNEL = (
    select(func.min(errands.c.id)).where(errands.c.kind == bindparam("kind")).group_by(errands.c.channel)
)
_LONGEST_WAIT = 3600


def add(tx: Transaction, kind: Kind, new: Sequence[tuple[str, str]]) -> None:
    """Queue (channel, payload) pairs."""
    if new:
        common = {"kind": kind.value, "created": tx.now, "attempts": 0}
        tx.connection.execute(
            errands.insert(), [dict(common, channel=to, payload=payload) for to, payload in new]
        )
        tx.news = True


def take(tx: Transaction, kind: Kind, agent: str, most: int) -> list[Errand]:
    query = _FREE
    if kind is Kind.MESSAGE:
        # A wait longer than any that we set means that the clock went back.
        wait = errands.c.not_before - tx.now
        query = query.where(
            errands.c.id.in_(_FIRST_OF_CHANNEL), or_(wait.is_(None), wait <= 0, wait > _LONGEST_WAIT)
        )
    rows = tx.connection.execute(query.order_by(errands.c.id).limit(most), {"kind": kind.value}).all()
    if rows:
        tx.connection.execute(
            errands.update().where(errands.c.id.in_([row.id for row in rows])).values(agent=agent)
        )
    return list(map(Errand._make, rows))


def done(tx: Transaction, ids: Collection[int]) -> None:
    if ids:
        tx.connection.execute(errands.delete().where(errands.c.id.in_(ids)))


def postpone(tx: Transaction, errand: int, seconds: float) -> None:
    values = {
        "agent": None,
        "not_before": tx.now + min(seconds, _LONGEST_WAIT),
        "attempts": errands.c.attempts + 1,
    }
    tx.connection.execute(errands.update().where(errands.c.id == errand).values(values))


def release(tx: Transaction, agent: str) -> None:
    tx.connection.execute(errands.update().where(errands.c.agent == agent).values(agent=None))
