"""Finding the occurrences of a schedule that a step may wait for.

There is no index by due time, which every job would pay for. The history is read from its end instead: nothing
that finished before a moment can have been due after it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from sqlalchemy import func, select

from tasktree.store import line_heads, queue
from tasktree.store.database import Transaction
from tasktree.store.history import IS_FINISHED
from tasktree.store.job_queries import RECORDS, records
from tasktree.store.latest_jobs import LatestJobs
from tasktree.store.prepared import Lookup
from tasktree.store.records import JobRecord, Source
from tasktree.store.tables import jobs

_FIRST_LOOK = 3

_IDS = LatestJobs("id")
_RECORDS = Lookup(RECORDS, jobs.c.id)


def _last_records(tx: Transaction, series: Sequence[str], most: int) -> list[JobRecord]:
    ids = [int(job) for latest in _IDS.of(tx, series, most).values() for (job,) in latest]
    return list(map(JobRecord._make, _RECORDS.fetch(tx, ids)))


def scheduled(
    tx: Transaction, moments: Mapping[str, int], counts: Callable[[JobRecord], bool]
) -> dict[str, list[JobRecord]]:
    """For each series, its scheduled jobs and skips, back to the latest that `counts` and was due by its moment."""
    active: dict[str, list[JobRecord]] = {series: [] for series in moments}
    for job in queue.scheduled_in(tx, moments):
        active[job.series].append(job)
    found: dict[str, list[JobRecord]] = {}
    open_ones, most = list(moments), _FIRST_LOOK
    while open_ones:
        finished: dict[str, list[JobRecord]] = {series: [] for series in open_ones}
        for job in _last_records(tx, open_ones, most):
            finished[job.series].append(job)
        open_ones = []
        for series, latest in finished.items():
            found[series] = [job for job in active[series] + latest if job.source == Source.SCHEDULE]
            if len(latest) == most:
                known_from = min(latest, key=lambda job: job.ordinal or 0).ended or -math.inf
                if not any(
                    known_from < (job.due or 0) <= moments[series] and counts(job) for job in found[series]
                ):
                    open_ones.append(series)
        most *= 8
    return found


def jobs_by_due(tx: Transaction, series: str, first: int, last: int) -> list[JobRecord]:
    """A series' jobs, backfills among them, from the last that was due by `first` up to `last`. Oldest first."""
    found: list[JobRecord] = []
    for part in (IS_FINISHED, jobs.c.stage.is_not(None)):  # Each has its own index.
        own = part, jobs.c.series == series, jobs.c.skips.is_(None)
        start = tx.connection.scalar(select(func.max(jobs.c.due)).where(*own, jobs.c.due <= first))
        query = RECORDS.where(*own, jobs.c.due.between(first if start is None else start, last))
        found += records(tx.connection.execute(query))
    return sorted(found, key=lambda job: job.id)


def last_jobs(tx: Transaction, series: str, most: int, outcome: str | None = None) -> list[JobRecord]:
    """The jobs of a series that finished last, whoever asked for them. Newest first."""
    query = RECORDS.where(IS_FINISHED, jobs.c.series == series, jobs.c.skips.is_(None))
    query = query.where(jobs.c.outcome == outcome) if outcome else query
    return records(tx.connection.execute(query.order_by(jobs.c.ordinal.desc()).limit(most)))


def latest(tx: Transaction, series: Sequence[str]) -> dict[str, JobRecord]:
    """For each series, the active job that is furthest along, or else the last record."""
    active = reversed(line_heads.of(tx, series))
    return {job.series: job for job in (*_last_records(tx, series, 1), *active)}
