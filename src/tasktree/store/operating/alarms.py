"""Trouble that is remembered: since when it has lasted, and when people were last told of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, select

from tasktree.store.database import Transaction
from tasktree.store.sql.prepared import Lookup, Prepared
from tasktree.store.tables import alarms

FAILING = "failing"
LATE = "late"
UNDELIVERED = "undelivered"
RECOVERED = "recovered"
"""A task succeeded at `since`, after a failure. It has a `job` while people are yet to be told, since runs are owed."""
UNSTEADY = "unsteady"
"""A task fails and recovers by turns, and last did either at `seen`. `message` holds `WithheldMessages` as JSON."""

STEADY_AFTER = 3600
"""A task that fails this soon after recovering is unsteady, until it has gone as long without a change."""

_RECENT = 86400

Key = tuple[str, str, str]


class Alarm(NamedTuple):
    series: str
    """Empty for trouble of the whole site."""
    slot: str
    kind: str
    since: float
    seen: float
    """When it last happened. For `at_risk` and `overdue`, the deadline of the run that it is about."""
    told: float | None = None
    job: int | None = None
    message: str | None = None
    """For `undelivered`, a sentence."""

    @property
    def key(self) -> Key:
        return self.series, self.slot, self.kind

    def is_recent(self, now: float) -> bool:
        """Whether it last happened within a day.

        `undelivered` ends by age, since no later message may be sent to clear it.
        """
        return abs(now - self.seen) < _RECENT


class WithheldMessages(NamedTuple):
    """The messages that are not sent while a task is unsteady."""

    name: str
    recipients: Sequence[str]
    """Those who are reminded of it."""
    entries: Sequence[tuple[str, str]]
    """For the outbox: the message of its latest failure or recovery."""


_ALL = select(*(alarms.c[name] for name in Alarm._fields))
_EVERY = Prepared(_ALL)
_OF_SERIES = Lookup(_ALL, alarms.c.series)
_KEY = Alarm._fields[:3]
_DELETE = Prepared(alarms.delete().where(*(alarms.c[name] == bindparam(name) for name in _KEY)), *_KEY)
_INSERT = Prepared(alarms.insert(), *Alarm._fields)


def every(tx: Transaction) -> list[Alarm]:
    return list(map(Alarm._make, _EVERY.fetch(tx)))


def of_series(tx: Transaction, series: Iterable[str]) -> dict[Key, Alarm]:
    return {alarm.key: alarm for alarm in map(Alarm._make, _OF_SERIES.fetch(tx, series))}


def note_deliveries(tx: Transaction, problems: Mapping[str, str | None]) -> None:
    """Raise `undelivered` for each channel with a problem, and clear it for the others."""
    old = of_series(tx, [""])
    new = dict(old)
    for channel, problem in problems.items():
        fresh = Alarm("", channel, UNDELIVERED, tx.now, tx.now)
        alarm = new.pop(fresh.key, fresh)
        if problem:
            new[alarm.key] = alarm._replace(seen=tx.now, message=problem)
    save(tx, old, new)


def put(tx: Transaction, some: Sequence[Alarm]) -> None:
    clear(tx, [alarm.key for alarm in some])
    _INSERT.run_each(tx, some)


def clear(tx: Transaction, keys: Sequence[Key]) -> None:
    if keys:
        tx.require_site_lock()
    _DELETE.run_each(tx, keys)


def save(tx: Transaction, old: dict[Key, Alarm], new: dict[Key, Alarm]) -> None:
    """Write the difference. `old` is what this same transaction read."""
    clear(tx, list(old.keys() - new.keys()))
    put(tx, [alarm for key, alarm in new.items() if old.get(key) != alarm])
