"""How many jobs are active, and how many ended in each of the last 24 hours."""

from __future__ import annotations

import threading
from collections import Counter
from typing import NamedTuple

from tasktree.site.core import Site
from tasktree.store.active import claims
from tasktree.store.finished import history_search, statistics
from tasktree.store.records import FAILURES, Outcome
from tasktree.store.servers import agents
from tasktree.store.sql import counters

_HOURS = 24


class Hour(NamedTuple):
    start: int
    succeeded: int
    failed: int


class ActivitySummary(NamedTuple):
    running: int
    queued: int
    unknown: int
    """Jobs held by an agent that has died or gone quiet."""
    hours: list[Hour]
    """Oldest first. The first begins with the minute that was 24 hours ago, and the last ends now."""


class ActivityCounts:
    """Keeps counts by the minute, so that each job is read once however often the page is refreshed."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[int, str]] = Counter()
        self._up_to = 0
        self._first_minute: int | None = None
        self._reopened = 0
        self._lock = threading.Lock()

    def summary(self, site: Site) -> ActivitySummary:
        last = statistics.last_ordinal(site.store)
        with self._lock, site.store.read() as tx:
            if (reopened := counters.get(tx, "reopened")) != self._reopened:
                # A job that was counted has left the history for a further attempt.
                self._counts, self._up_to, self._first_minute, self._reopened = Counter(), 0, None, reopened
            first = int(tx.now // 60) - _HOURS * 60
            if first != self._first_minute:
                self._first_minute = first
                self._up_to = max(self._up_to, history_search.first_ordinal_from(tx, first * 60) - 1)
                self._counts = Counter({key: n for key, n in self._counts.items() if key[0] >= first})
            span = statistics.between(self._up_to, last)
            self._counts.update(statistics.by_minute(tx, span))
            self._up_to, stages = span.last, statistics.stages(tx)
            held, alive = claims.held(tx), {agent.id for agent in agents.responsive(site.store, tx)}
            counts: Counter[tuple[int, str]] = Counter()
            for (minute, outcome), count in self._counts.items():
                counts[min((minute - first) // 60, _HOURS - 1), outcome] += count
        running = sum(job.agent in alive for job in held)
        hours = [
            Hour(
                first * 60 + hour * 3600,
                counts[hour, Outcome.SUCCEEDED],
                sum(counts[hour, failure] for failure in FAILURES),
            )
            for hour in range(_HOURS)
        ]
        return ActivitySummary(running, sum(stages.values()) - len(held), len(held) - running, hours)
