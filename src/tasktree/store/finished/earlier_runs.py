"""What came before a job of a schedule, by due time: `schedule.last_run` and `schedule.last_success`.

Both are read when the job starts, since an earlier job may fail, or be skipped or cancelled, after this one was made.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Select, cast, func, literal_column, or_, select

from tasktree.store.active import queue_heads
from tasktree.store.database import Transaction
from tasktree.store.finished.history import LatestJobs
from tasktree.store.records import JobRecord, Source
from tasktree.store.sql.job_queries import SUCCESS
from tasktree.store.sql.prepared import Lookup, first_value
from tasktree.store.tables import jobs, schedules

_own = jobs.alias("own")
_NEVER: ColumnElement[int] = literal_column(str(-(1 << 62)), BigInteger)

# These are the conditions of the indexes `history_of_successes` and `history_of_other_endings`.
SUCCEEDED = (jobs.c.outcome == SUCCESS) & jobs.c.schedule.is_not(None)
ENDED_OTHERWISE = (jobs.c.outcome != SUCCESS) & jobs.c.due.is_not(None)
_BEGAN = or_(jobs.c.started.is_not(None), jobs.c.attempt > 1)
_IS_SCHEDULED = jobs.c.source == Source.SCHEDULE.value
_STARTS = LatestJobs("source", "started", where=[jobs.c.started.is_not(None)])


class EarlierRuns(NamedTuple):
    last_run: int | None
    last_success: int | None


def _first(query: Select[Any]) -> ColumnElement[Any]:
    return first_value(query.correlate_except(jobs))


def _latest_due(*conditions: ColumnElement[bool]) -> ColumnElement[Any]:
    return _first(select(jobs.c.due).where(jobs.c.due.is_not(None), *conditions).order_by(jobs.c.due.desc()))


def _dues_that_began(*conditions: ColumnElement[bool]) -> list[ColumnElement[Any]]:
    """Queries for the due time of the latest success, and of the latest run after it that began and did not succeed."""
    success = _latest_due(SUCCEEDED, *conditions)
    since = jobs.c.due > func.coalesce(_latest_due(SUCCEEDED, *conditions), _NEVER)
    return [success, _latest_due(ENDED_OTHERWISE, since, _BEGAN, *conditions)]


_EARLIER = (
    jobs.c.series == _own.c.series,
    jobs.c.slot == _own.c.slot,
    jobs.c.due < func.coalesce(_own.c.due, cast(_own.c.created, BigInteger) + 1),
    jobs.c.overrides.is_(None),  # With other parameters it may have done other work.
)
_OTHER_JOBS = ENDED_OTHERWISE, jobs.c.skips.is_(None), *_EARLIER
_BEFORE = Lookup(
    select(
        _own.c.id,
        *_dues_that_began(*_EARLIER),
        _first(select(jobs.c.id).where(*_OTHER_JOBS, jobs.c.due == _own.c.previous, _IS_SCHEDULED, ~_BEGAN)),
        _first(select(jobs.c.previous).where(*_OTHER_JOBS).order_by(jobs.c.due)),
    ),
    _own.c.id,
)
_LATEST_BEGUN = Lookup(
    select(schedules.c.series, *_dues_that_began(jobs.c.series == schedules.c.series, _IS_SCHEDULED)),
    schedules.c.series,
)


def before(tx: Transaction, starting: Sequence[JobRecord]) -> dict[int, EarlierRuns]:
    """The earlier runs of each job, by id. Its `previous` is the last occurrence that had a job when it was queued."""
    by_id = {job.id: job for job in starting}
    found = {}
    for job_id, success, other, previous_never_began, before_the_first in _BEFORE.fetch(tx, by_id):
        last_run = by_id[job_id].previous
        if by_id[job_id].source == Source.BACKFILL:
            # With None, an incremental job would take a backfill for its first run ever, and do all the work.
            success = _first_given(success, before_the_first, last_run)
        elif previous_never_began or last_run is None:
            last_run = _first_given(other, success, before_the_first)
        found[job_id] = EarlierRuns(last_run, success)
    return found


def latest_from_code(tx: Transaction, series: Collection[str]) -> dict[str, int]:
    """When the last job to finish of each series began, if code had started it."""
    latest = _STARTS.of(tx, series, 1)
    return {name: int(float(started)) for name, [(source, started)] in latest.items() if source == Source.API}


def latest_begun(tx: Transaction, series: Collection[str]) -> dict[str, int]:
    """For each series, the due time of its latest scheduled job that has begun, if there is one."""
    dues = {name: _first_given(other, success) for name, success, other in _LATEST_BEGUN.fetch(tx, series)}
    found = {name: due for name, due in dues.items() if due is not None}
    for job in queue_heads.of(tx, series):
        if job.source == Source.SCHEDULE and job.due is not None and (job.started or job.attempt > 1):
            found[job.series] = max(job.due, found.get(job.series, job.due))
    return found


def _first_given(*dues: int | None) -> int | None:
    return next((due for due in dues if due is not None), None)
