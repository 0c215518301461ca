"""Work items: one queue for all types. An item is deleted once it is done."""

from __future__ import annotations

import enum
import functools
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, TypeVarTuple

from sqlalchemy import BindParameter, ColumnElement, Select, Text, bindparam, case, func, select

from tasktree.host import clock
from tasktree.store.database import Now, Sender, Store, Transaction, batches
from tasktree.store.sql.prepared import (
    MOST,
    BoundStatement,
    Lookup,
    Prepared,
    as_table,
    distinct_values,
    first_value,
    quoted,
)
from tasktree.store.sql.text import storable
from tasktree.store.tables import work_items as items

Columns = TypeVarTuple("Columns")

MOST_ATTEMPTS = 5
_NO_LIMIT = 2**31 - 1
_TYPE = bindparam("of_type", type_=items.c.type.type)


class ItemState(enum.StrEnum):
    DELAYED = "delayed"  # Waits for its `deliver_at`. The search for the next item does not read these.
    WAITING = "waiting"
    SUSPECT = "suspect"  # Waiting, but its last job died on it, so it goes after the others, and alone.
    TAKEN = "taken"
    SET_ASIDE = "set_aside"


class NewWorkItem(NamedTuple):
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


def is_in(state: ItemState) -> ColumnElement[bool]:
    return items.c.state == quoted(state)


def oldest_first(
    query: Select[*Columns], state: ItemState, name: ColumnElement[str] = _TYPE
) -> Select[*Columns]:
    """The query, for the items in a state whose type is `name`.

    The type is compared with a list so that only `work_by_turn` gives the order. Otherwise PostgreSQL may go by
    id, past the backlog of every other type.
    """
    return query.where(items.c.type.in_([name, name]), is_in(state)).order_by(items.c.type, items.c.id)


OF_TYPE = items.c.type == _TYPE
IS_DELAYED = is_in(ItemState.DELAYED)
_READY = ItemState.WAITING, ItemState.SUSPECT
_SHOWN_STATE = case((IS_DELAYED, ItemState.WAITING.value), else_=items.c.state)
_RECORDS = select(*(_SHOWN_STATE if name == "state" else items.c[name] for name in ItemRecord._fields))
_INSERT_MANY = items.insert().returning(items.c.id)
_ADDED = (*NewWorkItem._fields, "type", "state", "attempts", "added")
_INSERT_PLAINLY = Prepared(_INSERT_MANY, *_ADDED)
_INSERT_EACH = Prepared(items.insert(), *_ADDED)
_IDS = select(items.c.id).correlate(None)
_DUE_BY_THEN = OF_TYPE, IS_DELAYED, items.c.deliver_at <= bindparam("until")
DELAYED_AND_DUE = _IDS.where(*_DUE_BY_THEN).order_by(items.c.deliver_at, items.c.id)
_WAITING = quoted(ItemState.WAITING)
_FIRST = {
    # A range forces the index `work_by_turn`, as the list in `oldest_first` does, and is a tenth quicker on SQLite.
    ItemState.WAITING: _IDS.where(OF_TYPE, items.c.state.between(_WAITING, _WAITING)).order_by(
        items.c.state, items.c.id
    ),
    ItemState.DELAYED: DELAYED_AND_DUE,
}
_NEW = {name: bindparam(f"new_{name}", type_=items.c[name].type) for name in _ADDED}
_WAITS = items.c.state.not_in([quoted(ItemState.TAKEN), quoted(ItemState.SET_ASIDE)])
_KEY_WAITS = _IDS.where(OF_TYPE, items.c.key.is_not(None), items.c.key == _NEW["key"], _WAITS).exists()


@functools.cache
def _insert_one(state: ItemState, *, has_key: bool) -> Prepared:
    """An insert that returns the new item's id, and the id of the first item of its type and state."""
    values = select(*_NEW.values())
    statement = items.insert().from_select(list(_NEW), values.where(~_KEY_WAITS) if has_key else values)
    return Prepared(
        statement.returning(items.c.id, first_value(_FIRST[state])),
        *(value.key for value in _NEW.values()),
        "of_type",
        *["until"][: state is ItemState.DELAYED],
    )


# As a `Lookup` on PostgreSQL, or with `key IS NOT NULL` on SQLite, this may read every item of the type.
_KEYS = select(items.c.key, _WAITS).where(OF_TYPE, items.c.key.in_(bindparam("keys", expanding=True)))
_DUE = [
    *(oldest_first(_IDS, state).where(items.c.id <= bindparam("up_to")) for state in _READY),
    DELAYED_AND_DUE,
]
_COUNTS = [select(func.count()).select_from(each.limit(MOST).subquery()).scalar_subquery() for each in _DUE]
_COUNT_DUE = Prepared(select(*_COUNTS), "of_type", "until", "most", "up_to")
_TYPES = distinct_values(select(items.c.type).order_by(items.c.type))
_NEWEST = Prepared(select(func.max(items.c.id)))


def add_one(store: Store, item_type: str, item: NewWorkItem) -> int | None:
    """Queue an item in one round trip and return its id, or None if its key already waits.

    On SQLite the agents are woken only if no item is ahead of it. Whoever takes that item will see this one too.
    """
    # A farm's clock is not known here. An item that is delayed until a past time is due like any other.
    state = _state_of(item, 0 if store.is_farm else clock.now())
    until = [item.deliver_at] if state is ItemState.DELAYED else []
    values = *item, item_type, state.value, 0, Now(), item_type, *until
    (rows,) = store.send(
        [BoundStatement(_insert_one(state, has_key=item.key is not None), values)],
        keys=() if item.key is None else [f"work {item_type} {item.key}"],
        is_news=lambda results: any(first in (None, added) for added, first in results[0]),
    )
    return rows[0][0] if rows else None


def add_in_transaction(send: Sender, item_type: str, item: NewWorkItem) -> int:
    """Add an item, whatever its key: a waiting item with that key may be taken before the caller has committed."""
    values = *item, item_type, _state_of(item, 0).value, 0, Now()
    return int(send([BoundStatement(_INSERT_PLAINLY, values)])[0][0][0])


def add(tx: Transaction, item_type: str, new: Sequence[NewWorkItem]) -> list[int]:
    """Queue items and return their ids, leaving out any whose key already waits."""
    given = {item.key for item in new if item.key is not None}
    found = (tx.connection.execute(_KEYS, {"of_type": item_type, "keys": some}) for some in batches(given))
    waiting = {key for rows in found for key, waits in rows if waits}
    wanted = []
    for item in new:
        key = item.key and storable(item.key)
        if key is None or key not in waiting:
            waiting.add(key)
            wanted.append(item)
    if not wanted:
        return []
    rows = [(*item, item_type, _state_of(item, tx.now).value, 0, tx.now) for item in wanted]
    tx.wake_planner = True
    if tx.is_farm:
        named = [dict(zip(_ADDED, row, strict=True)) for row in rows]
        return sorted(tx.connection.scalars(_INSERT_MANY, named))
    # Every other writer waits meanwhile, so this is the quickest way, and the ids follow each other.
    _INSERT_EACH.run_each(tx, rows)
    return list(range((last := newest(tx)) - len(rows) + 1, last + 1))


def _state_of(item: NewWorkItem, now: float) -> ItemState:
    return ItemState.DELAYED if item.deliver_at is not None and item.deliver_at > now else ItemState.WAITING


def any_waiting(tx: Transaction, item_type: str) -> bool:
    return next_due(tx, [item_type]).get(item_type, tx.now + 1) <= tx.now


def next_due(tx: Transaction, types: Collection[str]) -> dict[str, float]:
    """For each of the types that has items to be taken, when the first can be. Any past time means now."""
    moments: dict[str, float | None] = dict(_NEXT_DUE.fetch(tx, types))
    return {name: moment for name in types if (moment := moments[storable(name)]) is not None}


def _next_due_of(types: Sequence[BindParameter[Any]]) -> Select[str, Any]:
    wanted = as_table(types)
    name = wanted.c.value.cast(Text)
    # Each is ordered as its index is, or PostgreSQL might hope to meet such a row soon in another.
    ready = [oldest_first(select(items.c.id), state, name) for state in _READY]
    delayed = select(items.c.deliver_at).where(items.c.type == name, IS_DELAYED).order_by(items.c.deliver_at)
    now = [first_value(each) * 0 for each in ready]
    return select(wanted.c.value, func.coalesce(*now, first_value(delayed)))


_NEXT_DUE = Lookup(_next_due_of, items.c.type)


def count_due(tx: Transaction, item_type: str, *, most: int = _NO_LIMIT) -> int:
    """How many items could be taken now, counting no further than `most`."""
    return min(int(sum(_COUNT_DUE.fetch(tx, item_type, tx.now, most, 2**63 - 1)[0])), most)


def any_left_from(tx: Transaction, item_type: str, moment: float, newest: int) -> bool:
    """Whether an item that was waiting at that moment still waits. `newest` was the highest id then."""
    return any(_COUNT_DUE.fetch(tx, item_type, moment, 1, newest)[0])


def newest(tx: Transaction) -> int:
    return _NEWEST.fetch(tx)[0][0] or 0


def advance_retries(tx: Transaction, seconds: float) -> None:
    """After the clock was set back by so much, keep items that failed from waiting that much longer."""
    failed = items.update().where(IS_DELAYED, items.c.attempts > 0)
    tx.connection.execute(failed.values(deliver_at=items.c.deliver_at - seconds))


def listing(
    tx: Transaction, item_type: str | None = None, *, set_aside: bool = False, limit: int | None = None
) -> list[ItemRecord]:
    """Items that were set aside, then the rest, oldest first."""
    types = [item_type] if item_type is not None else [name for (name,) in _TYPES.fetch(tx)]

    def oldest(*states: ItemState) -> list[ItemRecord]:
        queries = [oldest_first(_RECORDS, state).limit(limit) for state in states]
        results = (tx.connection.execute(query, {"of_type": name}) for query in queries for name in types)
        return sorted(ItemRecord._make(row) for rows in results for row in rows)

    found = oldest(ItemState.SET_ASIDE)
    if not set_aside and (limit is None or len(found) < limit):
        found += oldest(*set(ItemState) - {ItemState.SET_ASIDE})
    return found[:limit]


def depths(tx: Transaction) -> dict[str, dict[str, int]]:
    """For each type, how many items are in each state. Those that are delayed count as waiting."""
    query = select(items.c.type, items.c.state, func.count()).group_by(items.c.type, items.c.state)
    found: dict[str, dict[str, int]] = {}
    for item_type, state, count in tx.connection.execute(query.order_by(items.c.type)):
        counts = found.setdefault(item_type, {})
        shown = ItemState.WAITING.value if state == ItemState.DELAYED else state
        counts[shown] = counts.get(shown, 0) + count
    return found


def retry(tx: Transaction, item_type: str | None, ids: Collection[int] | None) -> int:
    """Give items that were set aside a fresh start, and count them."""
    statement = items.update().values(state=ItemState.WAITING.value, attempts=0, tried=None, suspect=None)
    tx.wake_agents = True
    return tx.connection.execute(statement.where(*_chosen(item_type, [ItemState.SET_ASIDE], ids))).rowcount


def drop(tx: Transaction, item_type: str | None, ids: Collection[int] | None) -> int:
    """Delete the listed items that no job holds or, with no list, those set aside. Counts them."""
    states = [ItemState.SET_ASIDE] if ids is None else list(ItemState)
    return tx.connection.execute(items.delete().where(*_chosen(item_type, states, ids))).rowcount


def count_in(tx: Transaction, item_type: str, states: Collection[str], last: int | None) -> tuple[int, int]:
    """How many items are in those states, up to the id `last`, and the highest id among them."""
    query = select(func.count(), func.max(items.c.id)).where(*_chosen(item_type, states, last=last))
    count, highest = tx.connection.execute(query).one()
    return count, highest or 0


def drop_in(tx: Transaction, item_type: str, states: Collection[str], last: int) -> int:
    """Delete the items that `count_in` counts, and count them."""
    return tx.connection.execute(items.delete().where(*_chosen(item_type, states, last=last))).rowcount


def _chosen(
    item_type: str | None,
    states: Collection[str],
    ids: Collection[int] | None = None,
    last: int | None = None,
) -> Iterator[ColumnElement[bool]]:
    """The conditions for the items in those states that no job holds. An argument that is None allows any."""
    yield items.c.state.in_(list(map(str, states))) & items.c.job.is_(None)
    if item_type is not None:
        yield items.c.type == item_type
    if ids is not None:
        yield items.c.id.in_(ids)
    if last is not None:
        yield items.c.id <= last
