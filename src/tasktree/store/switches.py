"""What operators turned on and off: schedules, folders of them, and features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import select

from tasktree.store import counters
from tasktree.store.database import Transaction, batches
from tasktree.store.tables import features, switches


class Switch(NamedTuple):
    revision: int
    enabled: bool
    at: float


@dataclass(frozen=True, slots=True)
class Switches:
    revision: int = -1
    targets: dict[str, Switch] = field(default_factory=dict)
    features: frozenset[str] = frozenset()
    """The active ones."""

    def of(self, series: str | None, path_key: str) -> Switch | None:
        """The latest word on a schedule or a folder above it."""
        found = [self.targets.get(series or "")]
        while path_key and self.targets:
            found.append(self.targets.get(path_key))
            path_key = path_key.rpartition("/")[0]
        return max(filter(None, found), default=None)


def load(tx: Transaction, known: Switches | None = None) -> Switches:
    """The switches as they stand: `known` itself if nothing has changed."""
    revision = counters.get(tx, "switch")
    if known and known.revision == revision:
        return known
    rows = tx.connection.execute(
        select(switches.c.target, switches.c.revision, switches.c.enabled, switches.c.at)
    )
    targets = {row[0]: Switch(*row[1:]) for row in rows}
    return Switches(revision, targets, frozenset(tx.connection.scalars(select(features.c.name))))


def turn(tx: Transaction, targets: Sequence[str], *, enabled: bool) -> None:
    """A target is a series, or the path key of a folder."""
    values = {"enabled": enabled, "at": tx.now, "revision": _revise(tx)}
    for batch in batches(targets):
        tx.connection.execute(switches.delete().where(switches.c.target.in_(batch)))
        tx.connection.execute(switches.insert(), [{"target": target, **values} for target in batch])


def open_folder(tx: Transaction, folder: str) -> None:
    """Stop disabling what is put into this folder, or into one below it."""
    below = switches.c.target.startswith(f"{folder}/", autoescape=True)
    tx.connection.execute(switches.delete().where((switches.c.target == folder) | below))
    _revise(tx)


def turn_feature(tx: Transaction, name: str, *, active: bool) -> None:
    tx.connection.execute(features.delete().where(features.c.name == name))
    if active:
        tx.connection.execute(features.insert().values(name=name, activated=tx.now))
    _revise(tx)


def _revise(tx: Transaction) -> int:
    tx.wake_agents = True
    return counters.take(tx, "switch")[0]
