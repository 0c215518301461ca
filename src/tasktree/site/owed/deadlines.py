"""How past runs stood to their deadlines, for `report` and a schedule's page."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tasktree.scheduling.endings.judging import deadline_of
from tasktree.store.database import Transaction
from tasktree.store.finished import periods
from tasktree.store.finished.periods import DeadlineRun, Period
from tasktree.store.finished.verdicts import Judgement
from tasktree.store.records import Outcome, Source

__all__ = ["deadline_of"]


class DeadlineScore(NamedTuple):
    met: int = 0
    missed: int = 0

    def __str__(self) -> str:
        return f"{self.met:,} met, {self.missed:,} missed"


def scores(tx: Transaction, series: Collection[str], period: Period) -> dict[str, DeadlineScore]:
    """The met and missed deadlines of the runs due in the period, by series.

    One that is still ahead counts once met.
    """
    by_slot: dict[tuple[str, str], list[DeadlineRun]] = {}
    for job in periods.timed_since(tx, series, period.since) if series else ():
        by_slot.setdefault((job.series, job.slot), []).append(job)
    found = dict.fromkeys(series, DeadlineScore())
    for (name, _), own in by_slot.items():
        successes = _Successes(own)
        for job in own:
            has_ended_undone = job.outcome not in (None, Outcome.SUCCEEDED)
            is_waived = has_ended_undone and job.judgement in (None, Judgement.WAIVED)
            if not is_waived and deadline_of(job) is not None:
                met, missed = _score(job, period, successes.made_good_at(job), tx.now)
                found[name] = DeadlineScore(found[name].met + met, found[name].missed + missed)
    return found


def _score(job: DeadlineRun, period: Period, made_good_at: float, now: float) -> DeadlineScore:
    """Score one record. A skip range may hold millions of runs, so they are taken as evenly spaced and bisected."""
    first, count = job.due or 0, job.skips or 1
    length = (job.last_due or first) - first

    def due(place: int) -> int:
        return first + length * place // max(count - 1, 1)

    places: Sequence[int] = range(count)
    low = 0 if period.since is None else bisect.bisect_left(places, period.since, key=due)
    high = count if period.until is None else bisect.bisect_right(places, period.until, key=due)
    places = places[low:high]
    missed = bisect.bisect_left(places, min(made_good_at, now), key=lambda at: deadline_of(job, due(at)) or 0)
    return DeadlineScore(len(places) - missed if made_good_at < math.inf else 0, missed)


class _Successes:
    """The successful runs of one series and slot, to find the one that covered a run."""

    def __init__(self, jobs: Iterable[DeadlineRun]) -> None:
        own = sorted(
            (job.due or job.created, job.ended or 0)
            for job in jobs
            if job.outcome == Outcome.SUCCEEDED and job.source in (Source.SCHEDULE, Source.MANUAL)
        )
        self._times = [time for time, _ in own]
        ends = itertools.accumulate((ended for _, ended in reversed(own)), min, initial=math.inf)
        self._first_end_from = list(ends)[::-1]

    def made_good_at(self, job: DeadlineRun) -> float:
        """When it succeeded or was covered. Infinite if neither has happened."""
        if job.outcome == Outcome.SUCCEEDED:
            return job.ended or 0
        if job.judgement != Judgement.COVERED:
            return math.inf
        return self._first_end_from[bisect.bisect_left(self._times, job.last_due or job.due or 0)]
