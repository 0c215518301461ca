"""Work items: one queue for all types. An item is deleted once it is done."""

from __future__ import annotations

import enum
import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeVarTuple

from sqlalchemy import ColumnElement, Integer, Select, Text, bindparam, case, func, literal_column, select

from tasktree.host import clock
from tasktree.store.database import Now, Sender, Store, Transaction, batches
from tasktree.store.sql.prepared import BoundStatement, Prepared
from tasktree.store.tables import work_items as items

Columns = TypeVarTuple("Columns")

MOST_ATTEMPTS = 5
_NO_LIMIT = 2**31 - 1
_TYPES_AT_ONCE = 1, 10, 100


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
    """A state as a literal in the SQL. With a parameter, the database could not use a partial index."""
    return items.c.state == literal_column(f"'{state.value}'", Text)


def oldest_first(query: Select[*Columns], state: ItemState, type_name: str = "of_type") -> Select[*Columns]:
    """The query, for the items in a state whose type is the parameter `type_name`.

    The type is compared with a list so that only `work_by_turn` gives the order. Otherwise PostgreSQL may go by
    id, past the backlog of every other type.
    """
    name = bindparam(type_name, type_=items.c.type.type)
    return query.where(items.c.type.in_([name, name]), is_in(state)).order_by(items.c.type, items.c.id)


OF_TYPE = items.c.type == bindparam("of_type")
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
_WAITING = literal_column(f"'{ItemState.WAITING.value}'", Text)
_FIRST = {
    # A range has the effect of the list in `oldest_first`, and SQLite adds an item a tenth sooner with it.
    ItemState.WAITING: _IDS.where(OF_TYPE, items.c.state.between(_WAITING, _WAITING)).order_by(
        items.c.state, items.c.id
    ),
    ItemState.DELAYED: _IDS.where(*_DUE_BY_THEN).order_by(items.c.deliver_at, items.c.id),
}
_NEW = {name: bindparam(f"new_{name}", type_=items.c[name].type) for name in _ADDED}
_KEY_WAITS = _IDS.where(
    OF_TYPE,
    items.c.key.is_not(None),
    items.c.key == _NEW["key"],
    items.c.state.not_in([literal_column(f"'{each}'") for each in (ItemState.TAKEN, ItemState.SET_ASIDE)]),
).exists()


@functools.cache
def _insert_one(state: ItemState, *, has_key: bool) -> Prepared:
    """An insert that returns the new item's id, and the id of the first item of its type and state."""
    values = select(*_NEW.values())
    statement = items.insert().from_select(list(_NEW), values.where(~_KEY_WAITS) if has_key else values)
    return Prepared(
        statement.returning(items.c.id, _FIRST[state].limit(literal_column("1")).scalar_subquery()),
        *(value.key for value in _NEW.values()),
        "of_type",
        *["until"][: state is ItemState.DELAYED],
    )


_KEYS = select(items.c.key, items.c.state).where(
    OF_TYPE, items.c.key.is_not(None), items.c.key.in_(bindparam("keys", expanding=True))
)
_DUE = [
    *(oldest_first(_IDS, state).where(items.c.id <= bindparam("up_to")) for state in _READY),
    _FIRST[ItemState.DELAYED],
]
_MOST = bindparam("most", type_=Integer)
_COUNT_DUE = Prepared(
    select(
        *(select(func.count()).select_from(each.limit(_MOST).subquery()).scalar_subquery() for each in _DUE)
    ),
    "of_type",
    "until",
    "most",
    "up_to",
)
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
    keys = {
        key
        for batch in batches({item.key for item in new if item.key is not None})
        for key, state in tx.connection.execute(_KEYS, {"of_type": item_type, "keys": batch})
        if state not in (ItemState.TAKEN, ItemState.SET_ASIDE)
    }
    wanted = []
    for item in new:
        if item.key is None or item.key not in keys:
            keys.add(item.key)
            wanted.append(item)
    if not wanted:
        return []
    rows = [(*item, item_type, _state_of(item, tx.now).value, 0, tx.now) for item in wanted]
    tx.wake_planner = True
    if tx.is_farm:
        return sorted(
            tx.connection.scalars(_INSERT_MANY, [dict(zip(_ADDED, row, strict=True)) for row in rows])
        )
    # Every other writer waits meanwhile, so this is the quickest way, and the ids follow each other.
    _INSERT_EACH.run_each(tx, rows)
    return list(range((last := newest(tx)) - len(rows) + 1, last + 1))


def _state_of(item: NewWorkItem, now: float) -> ItemState:
    return ItemState.DELAYED if item.deliver_at is not None and item.deliver_at > now else ItemState.WAITING


def any_waiting(tx: Transaction, item_type: str) -> bool:
    return next_due(tx, [item_type]).get(item_type, tx.now + 1) <= tx.now


def next_due(tx: Transaction, types: Collection[str]) -> dict[str, float]:
    """For each of the types that has items to be taken, when the first can be. Any past time means now."""
    found: dict[str, float] = {}
    for batch in batches(types, _TYPES_AT_ONCE[-1]):
        size = next(size for size in _TYPES_AT_ONCE if size >= len(batch))
        (moments,) = _next_due_of(size).fetch(tx, *batch, *batch[:1] * (size - len(batch)))
        found |= {name: moment for name, moment in zip(batch, moments, strict=False) if moment is not None}
    return found


@functools.cache
def _next_due_of(size: int) -> Prepared:
    names, columns = [f"type{number}" for number in range(size)], []
    for name in names:
        of_type = items.c.type == bindparam(name)
        # Each is ordered as its index is, or PostgreSQL might hope to meet such a row soon in another.
        ready = [oldest_first(_IDS, state, name) for state in _READY]
        delayed = select(items.c.deliver_at).where(of_type, IS_DELAYED).order_by(items.c.deliver_at)
        now = [each.limit(1).scalar_subquery() * 0 for each in ready]
        columns.append(func.coalesce(*now, delayed.limit(1).scalar_subquery()))
    return Prepared(select(*columns), *names)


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
    types = [item_type] if item_type is not None else all_types(tx)
    found: list[ItemRecord] = []
    others = [] if set_aside else [state for state in ItemState if state is not ItemState.SET_ASIDE]
    for states in ([ItemState.SET_ASIDE], others):
        queries = [oldest_first(_RECORDS, state).limit(limit) for state in states]
        rows = (
            row
            for query in queries
            for name in types
            for row in tx.connection.execute(query, {"of_type": name})
        )
        if limit is None or len(found) < limit:
            found += sorted(map(ItemRecord._make, rows))
    return found[:limit]


def all_types(tx: Transaction) -> list[str]:
    """The types that have items. The query jumps from each to the next along the index."""
    walk = select(func.min(items.c.type).label("name")).cte("walk", recursive=True)
    following = select(func.min(items.c.type)).where(items.c.type > walk.c.name).scalar_subquery()
    whole = walk.union_all(select(following).where(walk.c.name.is_not(None)))
    return [name for name in tx.connection.scalars(select(whole.c.name)) if name is not None]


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
    statement = items.update().where(*_filters(item_type, ids, True))
    tx.wake_agents = True
    return tx.connection.execute(
        statement.values(state=ItemState.WAITING.value, attempts=0, tried=None, suspect=None)
    ).rowcount


def drop(tx: Transaction, item_type: str | None, ids: Collection[int] | None) -> int:
    """Delete the listed items that no job holds or, with no list, those set aside. Counts them."""
    statement = items.delete().where(items.c.job.is_(None), *_filters(item_type, ids, ids is None))
    return tx.connection.execute(statement).rowcount


def count_in(tx: Transaction, item_type: str, states: Collection[str], last: int | None) -> tuple[int, int]:
    """How many items are in those states, up to the id `last`, and the highest id among them."""
    query = select(func.count(), func.max(items.c.id)).where(*_in_states(item_type, states, last))
    count, highest = tx.connection.execute(query).one()
    return count, highest or 0


def drop_in(tx: Transaction, item_type: str, states: Collection[str], last: int) -> int:
    """Delete the items that `count_in` counts, and count them."""
    return tx.connection.execute(items.delete().where(*_in_states(item_type, states, last))).rowcount


def _in_states(item_type: str, states: Collection[str], last: int | None) -> list[ColumnElement[bool]]:
    found = [items.c.type == item_type, items.c.state.in_(states), items.c.job.is_(None)]
    return found if last is None else [*found, items.c.id <= last]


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
