"""Queries that need not read all of a long history: what happened near a moment, and how long jobs take."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, case, func, select

from tasktree.store.database import Transaction
from tasktree.store.finished.history import IN_WHOLE_HISTORY, IS_FINISHED, LatestJobs
from tasktree.store.records import JobRecord, Outcome
from tasktree.store.sql import counters
from tasktree.store.sql.job_queries import RECORDS, records
from tasktree.store.sql.prepared import quoted
from tasktree.store.tables import jobs

# When a record got its ordinal. For a skip range that is `created`, since its `ended` changes as it grows.
_FILED = case((jobs.c.skips.is_(None), jobs.c.ended), else_=jobs.c.created)
_RAN_TO_ITS_END = jobs.c.outcome.not_in([quoted(Outcome.CANCELLED), quoted(Outcome.INTERRUPTED)])
_TIMED = LatestJobs("outcome", "started", "ended", where=[jobs.c.started.is_not(None), _RAN_TO_ITS_END])


class Window(NamedTuple):
    records: list[JobRecord]
    """In the order of finishing."""
    whole: bool
    """Whether these are all the records that there are."""


def first_ordinal_from(tx: Transaction, moment: float, among: ColumnElement[bool] = IN_WHOLE_HISTORY) -> int:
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
    among = IN_WHOLE_HISTORY if series is None else IS_FINISHED & (jobs.c.series == series)
    middle = first_ordinal_from(tx, moment, among)
    some = RECORDS.where(among).limit(reach)
    before = records(tx, some.where(jobs.c.ordinal < middle).order_by(jobs.c.ordinal.desc()))
    after = records(tx, some.where(jobs.c.ordinal >= middle).order_by(jobs.c.ordinal))
    return Window(before[::-1] + after, max(len(before), len(after)) < reach)


def covering(tx: Transaction, series: str, first: int, last: int, most: int) -> list[JobRecord]:
    """The finished records whose due times reach into a range. It goes through the whole series."""
    reaches = (jobs.c.due <= last) & (func.coalesce(jobs.c.last_due, jobs.c.due) >= first)
    query = RECORDS.where(IS_FINISHED, jobs.c.series == series, reaches).order_by(jobs.c.ordinal).limit(most)
    return records(tx, query)


def durations(tx: Transaction, series: Iterable[str], most: int) -> dict[str, list[float]]:
    """The seconds of each series' latest jobs. Failures often end early, and count only if all failed."""
    failed: dict[str, list[float]] = {}
    others: dict[str, list[float]] = {}
    for name, taken in _TIMED.of(tx, series, most).items():
        for outcome, started, ended in taken:
            seconds = max(0.0, float(ended) - float(started))
            (failed if outcome == "failed" else others).setdefault(name, []).append(seconds)
    return failed | others
