"""The schedules that code has saved, and how a reader learns of each change to them without reading them all.

Every write gives its rows a `revision`, and a delete leaves its row without fields for a while. On SQLite, where
writers take turns, revisions count up. In a farm a revision is the number of the writer's transaction, so writers
need no common lock. Those commit in any order, and so a reader also remembers which were still open when it looked.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, bindparam, case, func, null, select

from tasktree.store.database import Now, Store, Transaction
from tasktree.store.sql.prepared import BoundStatement, Lookup, Prepared
from tasktree.store.sql.text import is_storable
from tasktree.store.tables import saved_schedules as table

DELETIONS_KEPT = 86400
"""For how many seconds at least the row of a deleted schedule stays."""


class SavedRow(NamedTuple):
    place: str
    """`path` in the form in which paths compare."""
    path: str
    """From the schedule root on."""
    fields: str | None
    """A JSON object. None if the schedule was deleted."""
    created: float = 0
    timed: float = 0
    """When the fields that say when it runs were last changed."""


class ReadPosition(NamedTuple):
    """How far a reader has read the changes."""

    next_revision: int
    still_open: Sequence[int]
    """The lower revisions that may yet be committed."""
    at: float


_ROWS = select(*(table.c[name] for name in SavedRow._fields))
_EXISTS = table.c.fields.is_not(None)
_AT = table.c.place == bindparam("at")
_BELOW = and_(table.c.place > bindparam("after"), table.c.place < bindparam("before"))
_AT_OR_BELOW = and_(table.c.place >= bindparam("at"), table.c.place < bindparam("before"), _AT | _BELOW)
_LATEST = select(func.coalesce(func.max(table.c.revision), 0)).correlate(None)
_ALL = Prepared(_ROWS.where(_EXISTS))
_SINCE = Prepared(_ROWS.where(table.c.revision >= bindparam("first")), "first")
_LATEST_REVISION = Prepared(_LATEST)
_BY_PLACE = Lookup(_ROWS.where(_EXISTS), table.c.place)
_IN_FOLDER = Prepared(_ROWS.where(_EXISTS, _AT_OR_BELOW).order_by(table.c.place), "at", "after", "before")
_ANY_BELOW = Prepared(select(table.c.place).where(_EXISTS, _BELOW).limit(1), "after", "before")
_ENDING_IN = Prepared(
    _ROWS.where(
        _EXISTS,
        table.c.name == bindparam("named"),
        func.substr(table.c.place, func.length(table.c.place) - bindparam("length") + 1) == bindparam("end"),
    ).limit(2),
    *("named", "length", "end"),
)
_TOKEN = Prepared(select(table.c.token).where(_AT, _EXISTS), "at")
# One statement, so that the rows and the list of open transactions are from the same moment.
_CHANGES_IN_FARM = """
SELECT txid_current_snapshot()::text, txid_current_if_assigned(), place, path, fields, created, timed
FROM (SELECT) AS one LEFT JOIN (
    SELECT * FROM saved_schedules WHERE revision >= %s AND revision < txid_snapshot_xmax(txid_current_snapshot())
    UNION ALL SELECT * FROM saved_schedules WHERE revision = ANY(%s::bigint[])
) AS changed ON true
"""
_NO_REVISION = 2**62


def changes(tx: Transaction, mark: ReadPosition | None) -> tuple[list[SavedRow], ReadPosition, bool]:
    """The rows written since `mark`, the position to read from next, and whether it had to return all rows."""
    if mark is not None and tx.now - mark.at < DELETIONS_KEPT / 2:
        rows, new = _since(tx, mark)
        if new.next_revision >= mark.next_revision:  # Otherwise the database was restored from a backup.
            return rows, new, False
    new = _since(tx, ReadPosition(_NO_REVISION, (), 0))[1]
    return list(map(SavedRow._make, _ALL.fetch(tx))), new, True


def _since(tx: Transaction, mark: ReadPosition) -> tuple[list[SavedRow], ReadPosition]:
    if not tx.is_farm:
        following = _LATEST_REVISION.fetch(tx)[0][0] + 1
        rows = _SINCE.fetch(tx, mark.next_revision) if following > mark.next_revision else ()
        return list(map(SavedRow._make, rows)), ReadPosition(following, (), tx.now)
    found = tx.ask((_CHANGES_IN_FARM, (mark.next_revision, list(mark.still_open))))[0]
    snapshot, own = found[0][:2]
    _, following, others = snapshot.split(":")
    still_open = [int(each) for each in (*others.split(","), own) if each and int(each) < int(following)]
    changed = [SavedRow._make(row[2:]) for row in found if row[2]]
    return changed, ReadPosition(int(following), still_open, tx.now)


def at_places(tx: Transaction, places: Sequence[str]) -> list[SavedRow]:
    return list(map(SavedRow._make, _BY_PLACE.fetch(tx, [each for each in places if is_storable(each)])))


def in_folder(tx: Transaction, place: str) -> list[SavedRow]:
    """The saved schedules at or below the place, in order. The empty place is the root."""
    rows = _IN_FOLDER.fetch(tx, place, *_range_below(place)) if place else sorted(_ALL.fetch(tx))
    return list(map(SavedRow._make, rows))


def is_folder(tx: Transaction, place: str) -> bool:
    return bool(_ANY_BELOW.fetch(tx, *_range_below(place)))


def ending_in(tx: Transaction, end: str) -> list[SavedRow]:
    """Up to two saved schedules whose place ends in `/end`. Two mean that `end` is ambiguous."""
    rows = _ENDING_IN.fetch(tx, end.rpartition("/")[2], len(end) + 1, f"/{end}") if is_storable(end) else ()
    return list(map(SavedRow._make, rows))


def is_of_another(tx: Transaction, place: str, token: str) -> bool:
    """Whether a schedule is saved at the place, and was last saved by anyone but the API token of this name."""
    return any(other != token for (other,) in _TOKEN.fetch(tx, place))


def save(store: Store, row: SavedRow, timing: str, token: str | None, age: float = 0) -> bool:
    """Create or replace a saved schedule in one round trip. False if it had these fields already.

    `timing` is a digest of the fields that say when it runs. They apply from `age` seconds ago, when the call began.
    """
    name = row.place.rpartition("/")[2]
    values = row.place, row.path, name, row.fields, timing, token, Now(-age), Now(-age)
    return bool(store.send([BoundStatement(_upsert(store.is_farm), values)], is_news=any)[0])


def replace_fields(store: Store, old: SavedRow, fields: str, timing: str) -> bool:
    """Give a saved schedule new fields and timing. False if it was changed or deleted since `old` was read."""
    step = BoundStatement(_conditional_update(store.is_farm), (old.place, old.fields, fields, timing, Now()))
    return bool(store.send([step], is_news=any)[0])


def delete(store: Store, place: str, *, recursive: bool) -> int:
    """Delete a saved schedule, or with `recursive` a folder of them. Returns how many were deleted."""
    values = (Now(), place, *(_range_below(place) if recursive else ()))
    statement = _deletion(store.is_farm, "folder" if recursive else "one")
    return len(store.send([BoundStatement(statement, values)], is_news=any)[0])


def delete_unchanged(tx: Transaction, rows: Sequence[SavedRow]) -> None:
    """Delete expired schedules, except those that have been saved again or that a caller is writing just now."""
    _deletion(tx.is_farm, "unchanged").run_each(tx, [(tx.now, row.place, row.fields) for row in rows])
    tx.wake_agents |= bool(rows)


def deleted_before(moment: float) -> ColumnElement[bool]:
    """The rows that may be pruned. The latest stays, since on SQLite the next revision is counted from it."""
    return ~_EXISTS & (table.c.timed < moment) & (table.c.revision < _LATEST.scalar_subquery())


def _range_below(place: str) -> tuple[str, str]:
    return f"{place}/", f"{place}0"  # The character 0 follows the slash.


def _new_revision(is_farm: bool) -> Any:
    return func.txid_current() if is_farm else _LATEST.scalar_subquery() + 1


@functools.cache
def _upsert(is_farm: bool) -> Prepared:
    from sqlalchemy.dialects import postgresql, sqlite

    names = "place", "path", "name", "fields", "timing", "token", "created", "timed"
    insert: Any = (postgresql if is_farm else sqlite).insert(table).values(revision=_new_revision(is_farm))
    new = insert.excluded
    statement = insert.on_conflict_do_update(
        index_elements=[table.c.place],
        set_={name: new[name] for name in ("path", "fields", "timing", "token", "revision")}
        | {
            "created": case((_EXISTS, table.c.created), else_=new.created),
            "timed": case((_EXISTS & (table.c.timing == new.timing), table.c.timed), else_=new.timed),
        },
        where=table.c.fields.is_distinct_from(new.fields),
    )
    return Prepared(statement.returning(table.c.revision), *names)


@functools.cache
def _conditional_update(is_farm: bool) -> Prepared:
    update = table.update().where(_AT, table.c.fields == bindparam("old"))
    statement = update.values(revision=_new_revision(is_farm)).returning(table.c.revision)
    return Prepared(statement, "at", "old", "fields", "timing", "timed")


@functools.cache
def _deletion(is_farm: bool, which: str) -> Prepared:
    update = table.update().values(fields=null(), revision=_new_revision(is_farm))
    if which == "unchanged":
        free = select(table.c.place).where(_AT, table.c.fields == bindparam("old")).correlate(None)
        unlocked = table.c.place.in_(free.with_for_update(skip_locked=True))
        return Prepared(update.where(unlocked), "timed", "at", "old")
    update = update.where(_EXISTS, _AT_OR_BELOW if which == "folder" else _AT).returning(table.c.revision)
    return Prepared(update, "timed", "at", *(("after", "before") if which == "folder" else ()))
