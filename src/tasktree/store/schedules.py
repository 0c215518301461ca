"""What the store knows of each schedule: its identity, its past status and rules, and how far it is planned."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, exists, select

from tasktree.store.active import queue_heads
from tasktree.store.database import Transaction
from tasktree.store.records import FUNCTION
from tasktree.store.sql.prepared import Lookup, Prepared
from tasktree.store.tables import changes, cursors, jobs, schedules, switches


class Identity(NamedTuple):
    series: str
    key: str
    place: str
    """Its database and path, in the form in which they compare."""
    name: str
    digest: str
    status_record: str | None
    """The latest status record, as JSON."""
    removed: float | None
    command: str | None = None
    """A digest of the command that it ran when it was last valid."""
    likeness: str | None = None
    """A digest of its database, name, command, `Parameters` and `Items`, when it was last valid."""


class Definition(NamedTuple):
    """What is kept of a schedule as it was when it was last valid."""

    spec: str
    command: str
    likeness: str | None
    audience: str | None


class StoredCursor(NamedTuple):
    cursor: str
    skip_ranges: str | None
    """JSON: for each slot, the id and the reason of the skip range that a further skip would extend."""


class StatusChange(NamedTuple):
    at: float
    status_record: str


_IDENTITIES = select(*(schedules.c[name] for name in Identity._fields))
_ALL_IDENTITIES = Prepared(_IDENTITIES)
_KEYS_UNLESS = Prepared(
    select(schedules.c.key).where(schedules.c.status_record.is_distinct_from(bindparam("unless"))), "unless"
)
_IDENTITIES_BY = {column.key: Lookup(_IDENTITIES, column) for column in schedules.c}
_AUDIENCES = Lookup(
    select(schedules.c.series, schedules.c.audience).where(schedules.c.audience.is_not(None)),
    schedules.c.series,
)
_WITHOUT_DEFINITION = Identity._fields.index("command")
_ADD = Prepared(schedules.insert(), *Identity._fields[:_WITHOUT_DEFINITION], *Definition._fields)
_NOTE = Prepared(changes.insert().inline(), "series", "at", "status_record")
_CHANGES = Lookup(
    select(*changes.c["series", "at", "status_record"]).order_by(changes.c.id), changes.c.series
)
_UPDATE = schedules.update().where(schedules.c.series == bindparam("of"))
_SPEC = Prepared(
    select(schedules.c.spec).where(schedules.c.series == bindparam("of"), schedules.c.removed.is_(None)), "of"
)
_DEFINITIONS = Lookup(
    select(*schedules.c["series", *Definition._fields]).where(schedules.c.removed.is_(None)),
    schedules.c.series,
)
_POSITIONS = select(cursors.c.series, cursors.c.cursor, cursors.c.skip_ranges)
_ALL_POSITIONS = Prepared(_POSITIONS)
_SOME_POSITIONS = Lookup(_POSITIONS, cursors.c.series)
_CURSORS_BY_KEY = Prepared(
    select(schedules.c.key, cursors.c.cursor).join_from(
        cursors, schedules, cursors.c.series == schedules.c.series
    )
)
_PLACE = Prepared(cursors.insert(), "series", *StoredCursor._fields)
_MOVE = Prepared(cursors.update().where(cursors.c.series == bindparam("of")), "of", *StoredCursor._fields)


def identities(tx: Transaction) -> list[Identity]:
    return list(map(Identity._make, _ALL_IDENTITIES.fetch(tx)))


def keys_unless(tx: Transaction, status_record: str) -> list[str]:
    """The keys of all schedules but those with this status record."""
    return [key for (key,) in _KEYS_UNLESS.fetch(tx, status_record)]


def identities_by(
    tx: Transaction,
    column: Literal["series", "key", "place", "digest", "name", "likeness"],
    values: Iterable[str],
) -> list[Identity]:
    return list(map(Identity._make, _IDENTITIES_BY[column].fetch(tx, values)))


def functions(tx: Transaction) -> set[str]:
    """The names of the functions that code has started as tasks, while any such job is kept or they are disabled."""
    is_started = exists().where(
        jobs.c.series == schedules.c.series, jobs.c.ordinal.is_not(None), jobs.c.options.is_not(None)
    )
    is_off = exists().where(switches.c.target == schedules.c.series, ~switches.c.enabled)
    has_no_file = schedules.c.key == schedules.c.series
    query = select(schedules.c.series).where(
        schedules.c.series.startswith(FUNCTION),
        (has_no_file & is_off) | ((has_no_file | schedules.c.removed.is_not(None)) & is_started),
    )
    queued = (job.series for job in queue_heads.of_functions(tx) if job.options)
    return {series.removeprefix(FUNCTION) for series in (*tx.connection.scalars(query), *queued)}


def add(
    tx: Transaction, new: Sequence[Identity], definitions: Mapping[str, Definition] | None = None
) -> None:
    """`definitions` has, by series, those that are known already. A status record is noted as the first change."""
    given, unknown = definitions or {}, (None,) * len(Definition._fields)
    _ADD.run_each(tx, [(*each[:_WITHOUT_DEFINITION], *given.get(each.series, unknown)) for each in new])
    _NOTE.run_each(tx, [(each.series, tx.now, each.status_record) for each in new if each.status_record])


def update(tx: Transaction, values: Mapping[str, Mapping[str, object]]) -> None:
    """Set the same columns, named in the same order, of several series."""
    if values:
        update = _update_of(*next(iter(values.values())))
        update.run_each(tx, [(series, *columns.values()) for series, columns in values.items()])


@functools.cache
def _update_of(*columns: str) -> Prepared:
    return Prepared(_UPDATE, "of", *columns)


def definitions(tx: Transaction, series: Iterable[str]) -> dict[str, Definition]:
    """Without those whose files are gone."""
    return {row[0]: Definition._make(row[1:]) for row in _DEFINITIONS.fetch(tx, series)}


def define(tx: Transaction, new: Mapping[str, Definition]) -> None:
    """Store each series' definition. A schedule that was recorded as removed counts as present again."""
    rows = [(series, *definition, None) for series, definition in new.items()]
    _update_of(*Definition._fields, "removed").run_each(tx, rows)


def audiences(tx: Transaction, series: Iterable[str]) -> dict[str, str]:
    """For each series, the `Notify` and `Notify on` of its last valid file, as JSON, if it had any."""
    return dict(_AUDIENCES.fetch(tx, series))


def change_properties(tx: Transaction, series: str, changes: Mapping[str, str | None]) -> None:
    """Change some saved properties, and keep the others. Names and values are JSON; None removes a property."""
    tx.require_site_lock()
    query = select(schedules.c.properties).where(schedules.c.series == series)
    saved = json.loads(tx.connection.scalar(query) or "{}")
    for name, value in changes.items():
        if value is None:
            saved.pop(json.loads(name), None)
        else:
            saved[json.loads(name)] = json.loads(value)
    update(tx, {series: {"properties": json.dumps(saved, separators=(",", ":"))}})


def current_spec(tx: Transaction, series: str) -> str | None:
    """What a job of the schedule would call now. None if its file is gone."""
    return next((row[0] for row in _SPEC.fetch(tx, series)), None)


def note_changes(tx: Transaction, status_records: Mapping[str, str]) -> None:
    _NOTE.run_each(tx, [(series, tx.now, status_record) for series, status_record in status_records.items()])
    update(tx, {series: {"status_record": status_record} for series, status_record in status_records.items()})


def changes_of(tx: Transaction, series: Iterable[str]) -> dict[str, list[StatusChange]]:
    """The status records of each series, oldest first."""
    found: dict[str, list[StatusChange]] = {}
    for name, at, status_record in _CHANGES.fetch(tx, series):
        found.setdefault(name, []).append(StatusChange(at, status_record))
    return found


def is_new(tx: Transaction) -> bool:
    """Whether no schedule was ever planned with this store."""
    return tx.connection.execute(_POSITIONS.limit(1)).first() is None


def positions(tx: Transaction, series: Iterable[str] | None = None) -> dict[str, StoredCursor]:
    rows = _ALL_POSITIONS.fetch(tx) if series is None else _SOME_POSITIONS.fetch(tx, series)
    return {name: StoredCursor(cursor, skip_ranges) for name, cursor, skip_ranges in rows}


def cursors_by_key(tx: Transaction) -> dict[str, str]:
    return dict(_CURSORS_BY_KEY.fetch(tx))


def move(tx: Transaction, old: Mapping[str, StoredCursor], new: Mapping[str, StoredCursor]) -> None:
    """Save positions. `old` is what this same transaction read."""
    _PLACE.run_each(tx, [(series, *position) for series, position in new.items() if series not in old])
    _MOVE.run_each(
        tx, [(series, *position) for series, position in new.items() if old.get(series, position) != position]
    )
