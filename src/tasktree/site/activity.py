"""The last day's jobs, hour by hour."""

from __future__ import annotations

import threading
from collections import Counter
from typing import NamedTuple

from tasktree.store import statistics
from tasktree.store.database import Store
from tasktree.store.records import FAILURES, Outcome

_HOURS = 24


class Hour(NamedTuple):
    start: int
    succeeded: int
    failed: int


class Activity:
    """Counts each job once, however often the page is refreshed."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[int, str]] = Counter()
        self._up_to = 0
        self._hour: int | None = None
        self._lock = threading.Lock()

    def hours(self, store: Store) -> list[Hour]:
        """Oldest first; the last is the hour that has begun."""
        with self._lock, store.read() as tx:
            hour = int(tx.now // 3600)
            shown = range(hour - _HOURS + 1, hour + 1)
            if hour != self._hour:
                self._hour = hour
                self._up_to = max(self._up_to, statistics.ordinal_at(tx, shown.start * 3600))
                self._counts = Counter({key: n for key, n in self._counts.items() if key[0] in shown})
            span = statistics.since(tx, self._up_to)
            self._counts.update(statistics.by_hour(tx, span))
            self._up_to, counts = span.last, self._counts
            return [
                Hour(each * 3600, counts[each, Outcome.SUCCEEDED], sum(counts[each, bad] for bad in FAILURES))
                for each in shown
            ]
