"""Work items: one queue for all types. An item is deleted once it is done."""

from __future__ import annotations

import enum
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, case, func, or_, select

from tasktree.store.database import Transaction, batches
from tasktree.store.prepared import Prepared
from tasktree.store.tables import jobs
from tasktree.store.tables import work_items as items

MOST_ATTEMPTS = 5
_MOST_BYTES_TAKEN = 8 << 20


class ItemState(enum.StrEnum):
    WAITING = "waiting"
    SUSPECT = "suspect"  # Waiting, but its last job died on it, so it goes after the others, and alone.
    TAKEN = "taken"
    SET_ASIDE = "set_aside"


class NewItem(NamedTuple):
    payload: str
    key: str | None
    deliver_at: float | None


class ItemRecord(NamedTuple):
    id: int
    type: str
    key: str | None
    state: str
    added: float
    deliver_at: float | None
    attempts: int
    error: str | None
    payload: str


_RECORDS = select(*(items.c[name] for name in ItemRecord._fields)).order_by(items.c.id)
_INSERT_MANY = items.insert().returning(items.c.id)
_ADDED = (*NewItem._fields, "type", "state", "attempts", "added")
_FRESH = ItemState.WAITING.value, 0
_INSERT = Prepared(_INSERT_MANY, *_ADDED)
_OF_TYPE = items.c.type == bindparam("of_type")
_WAITS = items.c.state.in_([ItemState.WAITING.value, ItemState.SUSPECT.value])
_RIPE = or_(items.c.deliver_at.is_(None), items.c.deliver_at <= bindparam("now"))
_KEYS = select(items.c.key, items.c.state).where(
    _OF_TYPE, items.c.key.is_not(None), items.c.key.in_(bindparam("keys", expanding=True))
)
_ANY = select(items.c.id).where(_OF_TYPE, _WAITS, _RIPE).limit(1)
_NEXT = (
    select(items.c.id, func.length(items.c.payload))
    .where(_OF_TYPE, items.c.state == bindparam("in_state"), _RIPE)
    .where(items.c.id > bindparam("after"), items.c.id <= bindparam("newest"))
    .where(or_(items.c.tried.is_(None), items.c.tried != bindparam("run")))
    .order_by(items.c.id)
    .limit(bindparam("most"))
)
_LISTED = items.c.id.in_(bindparam("ids", expanding=True))
_FINISHED = select(jobs.c.stage.is_(None)).where(jobs.c.id == bindparam("job"))
_WITH_JOB = items.c.job == bindparam("holder")


def add_one(tx: Transaction, item_type: str, item: NewItem) -> int:
    """Queue an item in one statement, without a look at its key."""
    added: int = _INSERT.fetch(tx, *item, item_type, *_FRESH, tx.now)[0][0]
    return added


def add(tx: Transaction, item_type: str, new: Sequence[NewItem]) -> list[int]:
    """Queue items and return their ids, leaving out any whose key already waits."""
    keys = {
        key
        for batch in batches({item.key for item in new if item.key is not None})
        for key, state in tx.connection.execute(_KEYS, {"of_type": item_type, "keys": batch})
        if state in (ItemState.WAITING, ItemState.SUSPECT)
    }
    wanted = []
    for item in new:
        if item.key is None or item.key not in keys:
            keys.add(item.key)
            wanted.append(item)
    if len(wanted) <= 1:
        return [add_one(tx, item_type, item) for item in wanted]
    rows = [dict(zip(_ADDED, (*item, item_type, *_FRESH, tx.now), strict=True)) for item in wanted]
    return sorted(tx.connection.scalars(_INSERT_MANY, rows))


def any_waiting(tx: Transaction, item_type: str) -> bool:
    return tx.connection.scalar(_ANY, {"of_type": item_type, "now": tx.now}) is not None


def backlog(tx: Transaction, item_type: str) -> tuple[int, int]:
    """How many items wait now, and the id of the newest."""
    query = select(func.count(), func.max(items.c.id)).where(_OF_TYPE, _WAITS, _RIPE)
    count, newest = tx.connection.execute(query, {"of_type": item_type, "now": tx.now}).one()
    return count, newest or 0


def take(
    tx: Transaction,
    item_type: str,
    job: int,
    run: str,
    *,
    state: ItemState,
    between: tuple[int, int],
    most: int,
) -> list[ItemRecord]:
    """Give a job the oldest items with ids after `between[0]` and up to `between[1]` that `run` has not tried."""
    if tx.connection.scalar(_FINISHED, {"job": job}):
        return []  # It was given up for dead, so nobody would put back what it took.
    values = {"of_type": item_type, "in_state": state.value, "now": tx.now, "run": run, "most": most}
    ids, size = [], 0
    for item, length in tx.connection.execute(
        _NEXT, {**values, "after": between[0], "newest": between[1]}
    ).all():
        ids.append(item)
        if (size := size + length) > _MOST_BYTES_TAKEN:
            break
    if not ids:
        return []
    tx.connection.execute(
        items.update().where(_LISTED), {"ids": ids, "state": ItemState.TAKEN.value, "job": job}
    )
    return list(map(ItemRecord._make, tx.connection.execute(_RECORDS.where(_LISTED), {"ids": ids}).all()))


def complete(tx: Transaction, job: int, up_to: int) -> None:
    """Delete the items that a job holds, up to an id: it works through them in that order."""
    tx.connection.execute(items.delete().where(_WITH_JOB, items.c.id <= up_to), {"holder": job})


def fail(tx: Transaction, job: int, run: str, item: int, error: str, *, suspect: bool = False) -> None:
    """Count a failed attempt at an item that the job holds. Those before it are done."""
    complete(tx, job, item - 1)
    again = ItemState.SUSPECT if suspect else ItemState.WAITING
    state = case((items.c.attempts + 1 >= MOST_ATTEMPTS, ItemState.SET_ASIDE.value), else_=again.value)
    statement = items.update().where(items.c.job == job, items.c.id == item)
    tx.connection.execute(
        statement.values(state=state, attempts=items.c.attempts + 1, job=None, tried=run, error=error)
    )


def put_back(tx: Transaction, job: int, run: str, in_hand: int, error: str) -> None:
    """Settle the items of an attempt whose agent died. `in_hand` is the one that it never finished, or 0."""
    if in_hand:
        fail(tx, job, run, in_hand, error, suspect=True)
    release(tx, job)


def release(tx: Transaction, job: int) -> None:
    """Put back what a job still holds."""
    tx.connection.execute(
        items.update().where(_WITH_JOB).values(state=ItemState.WAITING.value, job=None), {"holder": job}
    )


def listing(
    tx: Transaction, item_type: str | None = None, *, set_aside: bool = False, limit: int | None = None
) -> list[ItemRecord]:
    """Items that were set aside, then the rest, oldest first."""
    query = _RECORDS.where(*_filters(item_type, None, set_aside)).order_by(None)
    query = query.order_by(items.c.state != ItemState.SET_ASIDE.value, items.c.id).limit(limit)
    return list(map(ItemRecord._make, tx.connection.execute(query).all()))


def depths(tx: Transaction) -> dict[str, dict[str, int]]:
    """For each type, how many items are in each state."""
    query = select(items.c.type, items.c.state, func.count()).group_by(items.c.type, items.c.state)
    found: dict[str, dict[str, int]] = {}
    for item_type, state, count in tx.connection.execute(query.order_by(items.c.type)):
        found.setdefault(item_type, {})[state] = count
    return found


def retry(tx: Transaction, item_type: str | None, ids: Collection[int] | None) -> int:
    """Give items that were set aside a fresh start, and count them."""
    statement = items.update().where(*_filters(item_type, ids, True))
    return tx.connection.execute(
        statement.values(state=ItemState.WAITING.value, attempts=0, tried=None)
    ).rowcount


def drop(tx: Transaction, item_type: str | None, ids: Collection[int] | None) -> int:
    """Delete the listed items that no job holds or, with no list, those set aside. Counts them."""
    statement = items.delete().where(items.c.job.is_(None), *_filters(item_type, ids, ids is None))
    return tx.connection.execute(statement).rowcount


def _filters(
    item_type: str | None, ids: Collection[int] | None, set_aside: bool
) -> list[ColumnElement[bool]]:
    filters = []
    if item_type is not None:
        filters.append(items.c.type == item_type)
    if ids is not None:
        filters.append(items.c.id.in_(ids))
    if set_aside:
        filters.append(items.c.state == ItemState.SET_ASIDE.value)
    return filters
