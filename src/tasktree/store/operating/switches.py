"""What operators turned on and off: schedules, folders of them, and features."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlalchemy import select

from tasktree.store.database import Transaction, batches
from tasktree.store.sql import counters
from tasktree.store.sql.prepared import Lookup, Prepared
from tasktree.store.tables import features, schedules, switches

_MOST_EARLIER = 100


class Switch(NamedTuple):
    revision: int
    enabled: bool
    at: float
    until: float | None = None
    """When it ends by itself, if it is off."""
    by_folder: bool | None = None
    """Whether a schedule was switched because its folder was."""
    off_since: float | None = None
    """When it went off: for a switch that is on, the last time before `at`."""
    earlier: tuple[tuple[float, float], ...] = ()
    """The start and end of each earlier time that it was off, oldest first. No agent need have seen those."""


_COLUMNS = "target", *Switch._fields
_ALL = Prepared(select(*switches.c[_COLUMNS]))
_ADD = Prepared(switches.insert(), *_COLUMNS)
_OF_TARGETS = Lookup(select(*switches.c[_COLUMNS]), switches.c.target)
_FEATURES = Prepared(select(features.c.name))


@dataclass(frozen=True)
class Switches:
    revision: int = -1
    targets: dict[str, Switch] = field(default_factory=dict)
    """By series, or by the path key of a folder."""
    features: frozenset[str] = frozenset()
    """The active ones."""
    now: float = 0
    """The moment that `of` answers for."""
    next_end: float = math.inf
    """The first `until` after that."""

    def at(self, now: float) -> Switches:
        ends = [each.until for each in self.targets.values() if each.until and each.until > now]
        return replace(self, now=now, next_end=min(ends, default=math.inf))

    def of(self, series: str | None, path_key: str) -> Switch | None:
        """How a schedule is switched. It is off while it or a folder above it is, unless it was enabled since."""
        own = self.targets.get(series or "")
        found = [own] if own else []
        for _, folder in self.folders_above(path_key):
            if folder != own and not (own and own.enabled and own.revision > folder.revision):
                found.append(folder)
        if not found:
            return None
        if len(found) == 1 and (found[0].until is None or self.is_off(found[0])):
            return found[0]
        if off := [each for each in found if self.is_off(each)]:
            first = min(off, key=lambda each: each.off_since or each.at)
            last = max(off, key=lambda each: (each.until or math.inf, each.revision))
            return last._replace(off_since=first.off_since, earlier=first.earlier)
        on = [
            each._replace(enabled=True, at=each.until or each.at, until=None, by_folder=None)
            for each in found
        ]
        return max(on, key=lambda each: each.at)

    @functools.cached_property
    def _has_folders(self) -> bool:
        return any(target.startswith("/") for target in self.targets)

    def is_off(self, switch: Switch | None) -> bool:
        return switch is not None and not switch.enabled and (switch.until or math.inf) > self.now

    def folders_above(self, path_key: str) -> Iterator[tuple[str, Switch]]:
        """The folders above a path that have a switch, the nearest first."""
        while path_key and self._has_folders:
            if switch := self.targets.get(path_key):
                yield path_key, switch
            path_key = path_key.rpartition("/")[0]


class DisabledSchedule(NamedTuple):
    """A schedule that is switched off, whether or not its file is still there."""

    series: str
    place: str
    name: str
    command: str | None
    until: float | None


def load(tx: Transaction, known: Switches | None = None) -> Switches:
    """The switches as they stand: `known` itself if none has changed or ended."""
    revision = counters.get(tx, "switch")
    if known and known.revision == revision:
        return known if tx.now < known.next_end else known.at(tx.now)
    return Switches(revision, _by_target(_ALL.fetch(tx)), active_features(tx)).at(tx.now)


def active_features(tx: Transaction) -> frozenset[str]:
    return frozenset(name for (name,) in _FEATURES.fetch(tx))


def _by_target(rows: Iterable[Sequence[Any]]) -> dict[str, Switch]:
    found = {}
    for target, revision, enabled, at, until, by_folder, off_since, earlier in rows:
        periods = tuple(map(tuple, json.loads(earlier))) if earlier else ()
        found[target] = Switch(revision, bool(enabled), at, until, bool(by_folder), off_since, periods)
    return found


def disabled(tx: Transaction) -> list[DisabledSchedule]:
    query = (
        select(*schedules.c["series", "place", "name", "command"], switches.c.until)
        .join_from(switches, schedules, switches.c.target == schedules.c.series)
        .where(~switches.c.enabled, switches.c.until.is_(None) | (switches.c.until > tx.now))
    )
    return list(map(DisabledSchedule._make, tx.connection.execute(query).all()))


def turn(
    tx: Transaction,
    targets: Sequence[str],
    *,
    enabled: bool,
    until: float | None = None,
    by_folder: bool = False,
) -> None:
    """Switch targets on or off. A target is a series, or the path key of a folder."""
    old = _by_target(_OF_TARGETS.fetch(tx, targets))
    _delete(tx, old)
    common = _revise(tx), enabled, tx.now, until, by_folder
    _ADD.run_each(tx, [(each, *common, *_past(old.get(each), tx.now, enabled=enabled)) for each in targets])


def _past(old: Switch | None, now: float, *, enabled: bool) -> tuple[float | None, str | None]:
    """The columns `off_since` and `earlier` of the switch that replaces this one."""
    off_since, earlier = None if enabled else now, old.earlier if old else ()
    if old and not old.enabled and (old.until or math.inf) > now:
        off_since = old.off_since
    elif old and old.off_since is not None:
        earlier = (*earlier, (old.off_since, old.until or old.at))[-_MOST_EARLIER:]
    return off_since, json.dumps(earlier) if earlier else None


def remove(tx: Transaction, targets: Sequence[str]) -> None:
    _delete(tx, targets)
    _revise(tx)


def _delete(tx: Transaction, targets: Iterable[str]) -> None:
    for batch in batches(targets):
        tx.connection.execute(switches.delete().where(switches.c.target.in_(batch)))


def turn_feature(tx: Transaction, name: str, *, active: bool) -> None:
    tx.connection.execute(features.delete().where(features.c.name == name))
    if active:
        tx.connection.execute(features.insert().values(name=name, activated=tx.now))
    _revise(tx)


def _revise(tx: Transaction) -> int:
    tx.wake_agents = True
    return counters.take(tx, "switch")[0]
