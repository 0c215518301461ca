"""Queries that need not read all of a long history: what happened near a moment, and how long jobs take."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, case, func, select

from tasktree.store import counters
from tasktree.store.database import Transaction
from tasktree.store.history import IS_FINISHED
from tasktree.store.job_queries import RECORDS, records
from tasktree.store.records import JobRecord, Outcome
from tasktree.store.tables import jobs, schedules

# When a record got its ordinal. A stretch of skips keeps its place while its `ended` moves on.
_FILED = case((jobs.c.skips.is_(None), jobs.c.ended), else_=jobs.c.created)
_recent = jobs.alias("recent")


def _latest_timed(series: ColumnElement[str]) -> Select[int]:
    """The ids of the latest jobs of a series that ran to their end."""
    return (
        select(jobs.c.id)
        .where(IS_FINISHED, jobs.c.series == series, jobs.c.started.is_not(None))
        .where(jobs.c.outcome != Outcome.CANCELLED.value, jobs.c.outcome != Outcome.INTERRUPTED.value)
        .order_by(jobs.c.ordinal.desc())
        .limit(bindparam("most"))
    )


_TAKEN = select(_recent.c.series, _recent.c.ended - _recent.c.started, _recent.c.outcome)
_OF_ONE = _TAKEN.where(_recent.c.id.in_(_latest_timed(bindparam("series"))))
_OF_SCHEDULES = _TAKEN.join_from(
    schedules, _recent, _recent.c.id.in_(_latest_timed(schedules.c.series).correlate(schedules))
)


class Window(NamedTuple):
    records: list[JobRecord]
    """In the order of finishing."""
    whole: bool
    """Whether there are no others."""


def first_ordinal_from(tx: Transaction, moment: float, among: ColumnElement[bool] = IS_FINISHED) -> int:
    """The ordinal from which records were filed at or after the moment. Found by halving: times have no index."""
    probe = (
        select(_FILED).where(among, jobs.c.ordinal >= bindparam("start")).order_by(jobs.c.ordinal).limit(1)
    )

    def is_later(ordinal: int) -> bool:
        filed = tx.connection.scalar(probe, {"start": ordinal})
        return filed is None or filed >= moment

    return bisect_left(range(counters.get(tx, "ordinal") + 1), True, key=is_later)


def around(tx: Transaction, series: str | None, moment: float, reach: int) -> Window:
    """Up to `reach` records from before the moment and as many from after it, of one series or of all."""
    among = IS_FINISHED if series is None else IS_FINISHED & (jobs.c.series == series)
    middle = first_ordinal_from(tx, moment, among)
    some = RECORDS.where(among).limit(reach)
    before = records(
        tx.connection.execute(some.where(jobs.c.ordinal < middle).order_by(jobs.c.ordinal.desc()))
    )
    after = records(tx.connection.execute(some.where(jobs.c.ordinal >= middle).order_by(jobs.c.ordinal)))
    return Window(before[::-1] + after, max(len(before), len(after)) < reach)


def covering(tx: Transaction, series: str, first: int, last: int, most: int) -> list[JobRecord]:
    """The finished records whose due times reach into a range. It goes through the whole series."""
    reaches = (jobs.c.due <= last) & (func.coalesce(jobs.c.last_due, jobs.c.due) >= first)
    query = RECORDS.where(IS_FINISHED, jobs.c.series == series, reaches).order_by(jobs.c.ordinal).limit(most)
    return records(tx.connection.execute(query))


def durations(tx: Transaction, one_off: Iterable[str], most: int) -> dict[str, list[float]]:
    """The seconds that the latest jobs took, by series: of every schedule, and of the `one_off` series.

    Failures often end early, so they count only if all failed.
    """
    rows = list(tx.connection.execute(_OF_SCHEDULES, {"most": most}))
    for name in one_off:
        rows += tx.connection.execute(_OF_ONE, {"series": name, "most": most})
    failed: dict[str, list[float]] = {}
    others: dict[str, list[float]] = {}
    for series, seconds, outcome in rows:
        (failed if outcome == "failed" else others).setdefault(series, []).append(max(0.0, seconds))
    return failed | others
