"""How long the jobs of each series usually take."""

from __future__ import annotations

from collections.abc import Mapping, Set
from statistics import median

from tasktree.store.database import Transaction
from tasktree.store.finished import history_search, statistics
from tasktree.store.sql import counters

SAMPLE = 15
"""So many of a series' latest jobs count."""


class UsualDurations:
    """Caches the durations between forecasts, since reading them is half the cost of a short one."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = {}
        self._up_to = 0

    def of(self, tx: Transaction, series: Set[str]) -> Mapping[str, float]:
        """The usual seconds of each series. One that has never run is left out."""
        last = counters.get(tx, "ordinal")
        # It reads all again after a restore, or if that is less work than going through the jobs since.
        is_recent = 0 <= last - self._up_to < len(self._seconds) * SAMPLE
        changed = (
            statistics.last_successes(tx, statistics.between(self._up_to, last)) if is_recent else series
        )
        kept = {
            name: usual for name, usual in self._seconds.items() if name in series and name not in changed
        }
        taken = history_search.durations(tx, series - kept.keys(), SAMPLE)
        self._seconds, self._up_to = kept | {name: median(each) for name, each in taken.items()}, last
        return self._seconds
