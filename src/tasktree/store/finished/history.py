"""Finished jobs, and occurrences that were passed over."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import BindParameter, ColumnElement, Select, Text, bindparam, cast, func, select

from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, NewJob, Outcome, Source
from tasktree.store.sql import counters
from tasktree.store.sql.job_queries import BY_ID, RECORDS, SUCCESS, records
from tasktree.store.sql.prepared import MOST, Lookup, Prepared, as_table, quoted
from tasktree.store.tables import jobs
from tasktree.text.reasons import Reason

IS_FINISHED = jobs.c.ordinal.is_not(None)
IN_WHOLE_HISTORY = IS_FINISHED & jobs.c.stage.is_(None)
"""The same jobs as IS_FINISHED, for a query over all series: it is the condition of the index `history_in_order`.

A query for one series must use IS_FINISHED, or PostgreSQL may search that index in the hope of an early match.
"""

_DID_NOT_SUCCEED = jobs.c.outcome != SUCCESS
"""The condition of the index `history_by_outcome`."""
_BY_RESULT_ID = RECORDS.where(jobs.c.result_id == bindparam("result_id"))
_ONE = RECORDS.where(jobs.c.id == bindparam("job"))
_SHOWN = func.coalesce(jobs.c.shown_result, jobs.c.result)
_DETAILS = select(*jobs.c["messages", "result", "spec"], _SHOWN, *jobs.c["traceback", "overrides"])
_DETAILS = _DETAILS.where(jobs.c.id == bindparam("job"))
_MAY_GROW = jobs.c.skips.is_not(None), func.coalesce(jobs.c.judgement, "owed") == "owed"
_LAST_DUES = Lookup(select(jobs.c.id, jobs.c.last_due).where(*_MAY_GROW), jobs.c.id)
_ADD_SKIPS = Prepared(
    jobs.insert().values(outcome=Outcome.SKIPPED.value, attempt=0),
    *(*NewJob._fields, "id", "ordinal", "cause", "last_due", "skips", "created", "ended"),
)
_EXTEND = Prepared(BY_ID.values(skips=jobs.c.skips + bindparam("more")), "job", "more", "last_due", "ended")


class SkipRange(NamedTuple):
    """Occurrences in a row that did not run, for one reason."""

    reason: Reason
    first: int
    last: int
    size: int


class Details(NamedTuple):
    """The large parts of a job. All but the traceback are JSON."""

    messages: str | None
    result: str | None
    spec: str | None
    shown_result: str | None
    """The result without secrets: the copy to show or send."""
    traceback: str | None
    overrides: str | None


def get(tx: Transaction, job: int) -> JobRecord | None:
    """A job, active or finished."""
    return next(iter(records(tx, _ONE, job=job)), None)


def by_result_id(tx: Transaction, result_id: str) -> JobRecord | None:
    return next(iter(records(tx, _BY_RESULT_ID, result_id=result_id)), None)


def details(tx: Transaction, job: int) -> Details:
    row = tx.connection.execute(_DETAILS, {"job": job}).first()
    return Details._make(row or [None] * len(Details._fields))


def finished(
    tx: Transaction,
    series: Collection[str] | None = None,
    limit: int | None = None,
    outcomes: Collection[Outcome] = (),
    since: float | None = None,
) -> list[JobRecord]:
    """Newest first."""
    return newest(tx, series, limit, outcomes, [] if since is None else [jobs.c.ended >= since])


def finished_jobs(tx: Transaction, series: Collection[str] | None, limit: int) -> list[JobRecord]:
    """Newest first, without the records of skipped occurrences. A job from code that was skipped is among them."""
    is_job = (jobs.c.outcome != Outcome.SKIPPED.value) | (jobs.c.source == Source.API.value)
    return newest(tx, series, limit, (), [is_job])


def newest(
    tx: Transaction,
    series: Collection[str] | None,
    limit: int | None,
    outcomes: Collection[str],
    conditions: Sequence[ColumnElement[bool]],
) -> list[JobRecord]:
    """Finished jobs, newest first. It makes a query for each series or outcome, so that an index gives the order."""
    query = RECORDS.where(*conditions).order_by(jobs.c.ordinal.desc()).limit(limit)
    names = sorted(set(map(str, outcomes)))
    if series is not None:
        query = query.where(jobs.c.outcome.in_(names)) if names else query
        parts = [query.where(IS_FINISHED, jobs.c.series == each) for each in set(series)]
    else:
        parts = [query.where(_has_outcome(each)) for each in names] or [query.where(IN_WHOLE_HISTORY)]
    found = [job for part in parts for job in records(tx, part)]
    return sorted(found, key=attrgetter("ordinal"), reverse=True)[:limit]


def _has_outcome(outcome: str) -> ColumnElement[bool]:
    has_it = jobs.c.outcome == outcome
    return has_it & (IN_WHOLE_HISTORY if outcome == Outcome.SUCCEEDED else _DID_NOT_SUCCEED & IS_FINISHED)


def last_dues(tx: Transaction, skip_ranges: Iterable[int]) -> dict[int, int]:
    """The last due time of each skip range that may still be extended: it is not pruned, covered or dismissed."""
    return dict(_LAST_DUES.fetch(tx, skip_ranges))


def add_skip_ranges(tx: Transaction, skip_ranges: Sequence[tuple[NewJob, SkipRange]]) -> Sequence[int]:
    """Record each skip range under the job that it would have been, and return the records' ids."""
    if not skip_ranges:
        return range(0)
    ids = counters.take(tx, "job", len(skip_ranges))
    ordinals = counters.take(tx, "ordinal", len(skip_ranges))
    rows = [
        (*job._replace(due=first), job_id, ordinal, reason.dump(), last, size, tx.now, tx.now)
        for job_id, ordinal, (job, (reason, first, last, size)) in zip(
            ids, ordinals, skip_ranges, strict=True
        )
    ]
    _ADD_SKIPS.run_each(tx, rows)
    return ids


def extend_skip_ranges(tx: Transaction, skip_ranges: Sequence[tuple[int, SkipRange]]) -> None:
    _EXTEND.run_each(tx, [(job, more.size, more.last, tx.now) for job, more in skip_ranges])


class LatestJobs:
    """The latest finished jobs of many series, in one query.

    Each series' jobs come as one text: for a join, PostgreSQL may search once for every job of the history.
    """

    def __init__(self, *columns: str, where: Sequence[ColumnElement[bool]] = ()) -> None:
        """The columns must never be null among these jobs, nor hold a space or a comma."""

        def query(series: Sequence[BindParameter[Any]]) -> Select[str, str]:
            wanted = as_table(series)
            texts: list[ColumnElement[str]] = [cast(jobs.c[name], Text) for name in ("ordinal", *columns)]
            job = functools.reduce(lambda left, right: left + " " + right, texts).label("job")
            own = select(job).where(IS_FINISHED, jobs.c.series == wanted.c.value, *where).correlate(wanted)
            latest = own.order_by(jobs.c.ordinal.desc()).limit(MOST).subquery()
            comma: Any = quoted(",")  # A prepared statement cannot take it as a parameter.
            joined = select(func.aggregate_strings(latest.c.job, comma))
            return select(wanted.c.value, joined.scalar_subquery())

        self._lookup = Lookup(query, jobs.c.series, "most")

    def of(self, tx: Transaction, series: Iterable[str], most: int) -> dict[str, list[list[str]]]:
        """For each series that has such jobs, their columns as text, newest first."""
        found = {}
        for name, text in self._lookup.fetch(tx, series, most):
            if text:
                rows = sorted(map(str.split, text.split(",")), key=lambda row: -int(row[0]))
                found[name] = [row[1:] for row in rows]
        return found
