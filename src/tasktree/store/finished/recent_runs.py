"""Finding the occurrences of a schedule that a step may wait for.

The history is read from its end: nothing that finished before a moment can have been due after it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence

from sqlalchemy import Text, func, or_, select

from tasktree.store.active import queue, queue_heads
from tasktree.store.database import Transaction
from tasktree.store.finished.earlier_runs import ENDED_OTHERWISE, SUCCEEDED
from tasktree.store.finished.history import IS_FINISHED, LatestJobs, newest
from tasktree.store.records import JobRecord, Outcome, Source
from tasktree.store.sql.job_queries import RECORDS, by_ids, records
from tasktree.store.tables import jobs
from tasktree.text.reasons import Code

PASSED_OVER = frozenset({Code.HOLIDAY, Code.OVERLAP, Code.NO_WORK})
"""After a skip for one of these, a step with its own Schedule goes by the occurrence before."""

_FIRST_LOOK = 3
# A skipped step's cause holds the first cause as JSON within JSON, with backslashes before its quotes.
_CAUSE = func.replace(jobs.c.cause, "\\", "", type_=Text)
_MAY_COUNT = or_(
    jobs.c.outcome != Outcome.SKIPPED.value,
    ~or_(*(_CAUSE.like(f'%"code":"{code}"%') for code in sorted(PASSED_OVER))),
)

_IDS = LatestJobs("id")


def _last_records(tx: Transaction, series: Sequence[str], most: int) -> list[JobRecord]:
    ids = [int(job) for latest in _IDS.of(tx, series, most).values() for (job,) in latest]
    return by_ids(tx, ids)


def scheduled(
    tx: Transaction,
    moments: Mapping[str, int],
    looking_back: Collection[str],
    counts: Callable[[JobRecord], bool],
) -> dict[str, list[JobRecord]]:
    """For each series, its scheduled jobs and skips, back to its moment.

    For those in `looking_back`, also the latest that `counts` and was due by then.
    """
    active: dict[str, list[JobRecord]] = {series: [] for series in moments}
    for job in queue.scheduled_in(tx, moments):
        active[job.series].append(job)
    found: dict[str, list[JobRecord]] = {}
    unsettled, most = list(moments), _FIRST_LOOK
    while unsettled:
        finished: dict[str, list[JobRecord]] = {series: [] for series in unsettled}
        for job in _last_records(tx, unsettled, most):
            finished[job.series].append(job)
        unsettled = []
        for series, latest in finished.items():
            found[series] = [job for job in active[series] + latest if job.source == Source.SCHEDULE]
            if len(latest) == most:
                known_from = min(latest, key=lambda job: job.ordinal or 0).ended or -math.inf
                known = [job for job in found[series] if known_from < (job.due or 0) <= moments[series]]
                if known_from >= moments[series]:
                    unsettled.append(series)
                elif series in looking_back and not any(map(counts, known)):
                    earlier = _back_to_one_that_counts(tx, series, moments[series], counts)
                    found[series] = list({job.id: job for job in found[series] + earlier}.values())
        most *= 8
    return found


def _back_to_one_that_counts(
    tx: Transaction, series: str, moment: int, counts: Callable[[JobRecord], bool]
) -> list[JobRecord]:
    """Records back to the latest that `counts`. The query leaves out passed-over runs: an idle step has little else.

    If there are only such runs, it returns the latest of them.
    """
    own = jobs.c.series == series, jobs.c.source == Source.SCHEDULE.value
    found: list[JobRecord] = []
    while not any(map(counts, found)):
        latest = select(jobs.c.due).where(*own, jobs.c.due <= moment).order_by(jobs.c.due.desc()).limit(1)
        due = tx.connection.scalar(latest.where(SUCCEEDED))
        since = latest if due is None else latest.where(jobs.c.due > due)
        if (due := tx.connection.scalar(since.where(ENDED_OTHERWISE, _MAY_COUNT)) or due) is None:
            last = RECORDS.where(ENDED_OTHERWISE, *own, jobs.c.due <= moment).order_by(jobs.c.due.desc())
            return found or records(tx, last.limit(1))
        for part in SUCCEEDED, ENDED_OTHERWISE:
            found += records(tx, RECORDS.where(part, *own, jobs.c.due == due))
        moment = due - 1
    return found


def jobs_by_due(tx: Transaction, series: str, first: int, last: int) -> list[JobRecord]:
    """A series' jobs, backfills among them, from the last that was due by `first` up to `last`. Oldest first."""
    found: list[JobRecord] = []
    for part in (IS_FINISHED, jobs.c.stage.is_not(None)):  # Each has its own index.
        own = part, jobs.c.series == series, jobs.c.skips.is_(None)
        start = tx.connection.scalar(select(func.max(jobs.c.due)).where(*own, jobs.c.due <= first))
        query = RECORDS.where(*own, jobs.c.due.between(first if start is None else start, last))
        found += records(tx, query)
    return sorted(found, key=lambda job: job.id)


def last_jobs(tx: Transaction, series: str, most: int, outcome: str | None = None) -> list[JobRecord]:
    """The jobs of a series that finished last, whoever asked for them. Newest first."""
    return newest(tx, [series], most, [outcome] if outcome else [], [jobs.c.skips.is_(None)])


def latest(tx: Transaction, series: Sequence[str]) -> dict[str, JobRecord]:
    """For each series, the active job that is furthest along, or else the last record."""
    active = reversed(queue_heads.of(tx, series))
    return {job.series: job for job in (*_last_records(tx, series, 1), *active)}
