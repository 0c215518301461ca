"""The figures behind `/metrics`. They come from the store, so any server of a farm gives the same."""

from __future__ import annotations

import itertools
import math
import threading
from typing import NamedTuple

from tasktree.scheduling.state import identity
from tasktree.site.core import Site
from tasktree.store import work
from tasktree.store.finished import statistics
from tasktree.store.records import Outcome, Stage
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRole

_WAITS = {
    "upstream": [Stage.UPSTREAM],
    "time": [Stage.DELAYED],
    "turn": [Stage.PARKED, Stage.BLOCKED, Stage.LIMITED],
    "worker": [Stage.READY],
}


class Histogram(NamedTuple):
    buckets: list[tuple[float, int]]
    """Each upper bound in seconds, with the count of all up to it."""
    seconds: float


class Figures(NamedTuple):
    outcomes: dict[str, int]
    histograms: dict[str, Histogram]
    queued: dict[str, int]
    """By what they wait for."""
    running: int
    work_items: dict[tuple[str, str], int]
    """By type and state."""
    agents_up: int


def figures(site: Site) -> Figures:
    totals = statistics.totals(site.store)
    histograms = {}
    for name, bounds in statistics.BOUNDS.items():
        counts = itertools.accumulate(totals[f"{name} {index}"] for index in range(len(bounds) + 1))
        buckets = list(zip((*bounds, math.inf), counts, strict=True))
        histograms[name] = Histogram(buckets, totals[f"{name} ms"] / 1000)
    with site.store.read() as tx:
        stages, depths = statistics.stages(tx), work.depths(tx)
        agents_up = sum(each.role == AgentRole.SERVICE for each in agents.responsive(site.store, tx))
    return Figures(
        outcomes={outcome.value: totals[f"outcome {outcome}"] for outcome in Outcome},
        histograms=histograms,
        queued={label: sum(stages[stage] for stage in among) for label, among in _WAITS.items()},
        running=stages[Stage.CLAIMED] + stages[Stage.RUNNING],
        work_items={
            (name, state.value): depth.get(state, 0)
            for name, depth in depths.items()
            for state in work.ItemState
            if state is not work.ItemState.DELAYED
        },
        agents_up=agents_up,
    )


class LastSuccesses:
    """When each schedule last succeeded. A scrape reads only the jobs that ended since the one before."""

    def __init__(self) -> None:
        self._by_series: dict[str, float] = {}
        self._up_to = 0
        self._lock = threading.Lock()

    def catch_up(self, site: Site) -> None:
        """Read the new successes from the store. This does not need the site's files."""
        last = statistics.last_ordinal(site.store)
        with self._lock, site.store.read() as tx:
            span = statistics.between(self._up_to, last)
            self._by_series |= statistics.last_successes(tx, span)
            self._up_to = span.last

    def by_schedule(self, site: Site) -> dict[tuple[str, str], float]:
        """By path and database; 0 for a schedule that has no success on record.

        Saved schedules are left out: there may be one for each customer, and every series costs Prometheus memory.
        """
        present = site.catalog.schedules
        wanted = [each for each in present.values() if not each.saved]
        with site.store.read() as tx:
            known = identity.identify(tx, wanted, present)
        latest: dict[tuple[str, str], float] = {}
        for each in wanted:
            labels = each.path, each.database  # Two siblings may share a name.
            moment = self._by_series.get(known[each.key].series, 0) if each.key in known else 0
            latest[labels] = max(latest.get(labels, 0), moment)
        return latest
