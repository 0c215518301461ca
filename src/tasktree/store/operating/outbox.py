"""What agents have yet to do: call `job:ended` handlers, send messages, and carry out programs' requests."""

from __future__ import annotations

import enum
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Integer, bindparam, func, or_, select

from tasktree.store.database import Transaction
from tasktree.store.sql.prepared import Prepared
from tasktree.store.tables import outbox as entries


class OutboxKind(enum.StrEnum):
    EVENT = "event"
    MESSAGE = "message"


class OutboxEntry(NamedTuple):
    id: int
    channel: str
    """A message's recipient. Entries of one channel are done in order."""
    attempts: int
    payload: str
    created: float


_OF_KIND = select(*entries.c[OutboxEntry._fields]).where(entries.c.kind == bindparam("kind"))
_FREE = _OF_KIND.where(or_(entries.c.agent.is_(None), entries.c.agent == bindparam("agent")))
_FIRST_OF_CHANNEL = (
    select(func.min(entries.c.id)).where(entries.c.kind == bindparam("kind")).group_by(entries.c.channel)
)
_ANY = Prepared(select(entries.c.id).where(entries.c.kind == bindparam("kind")).limit(1), "kind")
_LONGEST_WAIT = 3600
_REQUEST = "request"
"""The kind of the entries of `endings.caller_requests`. It is no `OutboxKind`, because they never go to a worker."""
_REQUESTS = Prepared(_OF_KIND.order_by(entries.c.id).limit(bindparam("most", type_=Integer)), "kind", "most")
_REQUESTS_AT_ONCE = 100
_ADD_REQUEST = Prepared(
    entries.insert().returning(entries.c.id), "kind", "channel", "payload", "created", "attempts"
)
_ONE = Prepared(select(entries.c.id).where(entries.c.id == bindparam("entry")), "entry")


def add(tx: Transaction, kind: OutboxKind, new: Sequence[tuple[str, str]]) -> None:
    """Queue (channel, payload) pairs."""
    if new:
        common = {"kind": kind.value, "created": tx.now, "attempts": 0}
        tx.connection.execute(
            entries.insert(), [dict(common, channel=to, payload=payload) for to, payload in new]
        )
        tx.wake_agents = True


def add_request(tx: Transaction, action: str, payload: str) -> int:
    tx.wake_agents = True
    return int(_ADD_REQUEST.fetch(tx, _REQUEST, action, payload, tx.now, 0)[0][0])


def requests(tx: Transaction) -> list[OutboxEntry]:
    """The oldest waiting requests. The `channel` of each is its action."""
    return list(map(OutboxEntry._make, _REQUESTS.fetch(tx, _REQUEST, _REQUESTS_AT_ONCE)))


def has(tx: Transaction, entry: int) -> bool:
    return bool(_ONE.fetch(tx, entry))


def take(
    tx: Transaction, kind: OutboxKind, agent: str, most: int, in_hand: Collection[int]
) -> list[OutboxEntry]:
    """Claim entries for an agent. That includes any which it claimed in a commit whose answer was lost."""
    # This runs at every wake-up, and building the query below takes far longer.
    if not _ANY.fetch(tx, kind.value):
        return []
    query = _FREE.where(entries.c.id.not_in(list(in_hand))) if in_hand else _FREE
    if kind is OutboxKind.MESSAGE:
        # A wait longer than any that we set means that the clock went back.
        wait = entries.c.not_before - tx.now
        query = query.where(
            entries.c.id.in_(_FIRST_OF_CHANNEL), or_(wait.is_(None), wait <= 0, wait > _LONGEST_WAIT)
        )
    rows = tx.connection.execute(
        query.order_by(entries.c.id).limit(most).with_for_update(skip_locked=True),
        {"kind": kind.value, "agent": agent},
    ).all()
    if rows:
        tx.connection.execute(
            entries.update().where(entries.c.id.in_([row.id for row in rows])).values(agent=agent)
        )
    return list(map(OutboxEntry._make, rows))


def done(tx: Transaction, ids: Collection[int]) -> None:
    if ids:
        tx.connection.execute(entries.delete().where(entries.c.id.in_(ids)))


def postpone(tx: Transaction, entry: int, seconds: float) -> None:
    until = tx.now + min(seconds, _LONGEST_WAIT)
    values = {"agent": None, "not_before": until, "attempts": entries.c.attempts + 1}
    tx.connection.execute(entries.update().where(entries.c.id == entry).values(values))


def release(tx: Transaction, agent: str) -> None:
    tx.connection.execute(entries.update().where(entries.c.agent == agent).values(agent=None))
