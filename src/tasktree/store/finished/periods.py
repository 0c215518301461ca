"""The runs of a period, of one task or of all: counted for `report`, and listed for `retry` and `dismiss`."""

from __future__ import annotations

import bisect
import json
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, case, false, func, or_, select, true

from tasktree.store.database import Transaction, batches
from tasktree.store.finished import history_search
from tasktree.store.finished.history import IN_WHOLE_HISTORY, IS_FINISHED
from tasktree.store.finished.verdicts import IS_OWED, Judgement, Tally
from tasktree.store.records import JobRecord, Source
from tasktree.store.sql.job_queries import IS_ACTIVE, RECORDS, SUCCESS, records
from tasktree.store.tables import jobs


class Scope(NamedTuple):
    """Selects the jobs of some series, and the jobs from code of a Type. With neither, it selects all."""

    series: tuple[str, ...] | None = None
    type: str | None = None

    def condition(self) -> ColumnElement[bool]:
        if self.series is None:
            return true()
        named = jobs.c.series.in_(self.series)
        if self.type is None:
            return named
        in_policy = json.dumps({"type": self.type}, separators=(",", ":"))[1:-1].replace(":", ".")
        has_type = func.replace(jobs.c.policy, ":", ".").contains(in_policy, autoescape=True)
        return named | (jobs.c.schedule.is_(None) & has_type)


class Period(NamedTuple):
    """From the first to the last second. None leaves that end open."""

    since: int | None = None
    until: int | None = None

    def condition(self) -> ColumnElement[bool]:
        """A scheduled run is in the period if its due time is. So is any other job that was queued or ended in it."""

        def overlaps(first: ColumnElement[Any], last: ColumnElement[Any]) -> ColumnElement[bool]:
            return and_(
                true() if self.since is None else last >= self.since,
                true() if self.until is None else first < self.until + 1,
            )

        asked = or_(overlaps(jobs.c.created, jobs.c.created), overlaps(jobs.c.ended, jobs.c.ended))
        due = overlaps(jobs.c.due, func.coalesce(jobs.c.last_due, jobs.c.due))
        return due | ((jobs.c.source != Source.SCHEDULE.value) & asked)

    def or_last_day(self, now: float) -> Period:
        """If its start is open, the 24 hours before its end."""
        return self if self.since is not None else Period(int(self.until or now) - 86400, self.until)

    def places_in(self, times: Sequence[int]) -> tuple[int, int]:
        """Where the period starts and stops in sorted times."""
        start = 0 if self.since is None else bisect.bisect_left(times, self.since)
        return start, len(times) if self.until is None else bisect.bisect_right(times, self.until)

    def share(self, first: int, last: int, count: int) -> int:
        """How many of a skip range's occurrences lie in the period, taking them to be evenly spaced."""
        if count < 2 or last <= first:
            return count
        since = first if self.since is None else max(self.since, first)
        until = last if self.until is None else min(self.until, last)
        gaps, length = count - 1, last - first
        return max((until - first) * gaps // length - math.ceil((since - first) * gaps / length) + 1, 0)


_OWNER = case((jobs.c.schedule.is_(None), jobs.c.policy), else_=jobs.c.series)
_ALIKE = _OWNER, *jobs.c["slot", "outcome", "cause", "judgement"]


def tallies(
    tx: Transaction, scope: Scope, period: Period, share: Callable[[str, int, int, int], int]
) -> list[Tally]:
    """Count the runs of a period. Only jobs that ended after its start are read, since none ends before it is due.

    `share` is given a skip range's series, first and last due time and size, and says how many runs are in the period.
    """
    wanted = scope.condition(), period.condition()
    first = 0 if period.since is None else history_search.first_ordinal_from(tx, period.since)
    finished = IS_FINISHED if scope.series and not scope.type else IN_WHOLE_HISTORY
    ended = *wanted, finished, jobs.c.ordinal >= first
    rows = tx.connection.execute
    count = select(_OWNER, func.count()).group_by(_OWNER)
    found = [
        Tally(owner, "", None, None, None, runs) for owner, runs in rows(count.where(*wanted, IS_ACTIVE))
    ]
    for owner, runs in rows(count.where(*ended, jobs.c.outcome == SUCCESS)):
        found.append(Tally(owner, "", "succeeded", None, None, runs))
    others = select(*_ALIKE, func.count()).where(*ended, jobs.c.outcome != SUCCESS, jobs.c.skips.is_(None))
    found += map(Tally._make, rows(others.group_by(*_ALIKE)))
    skip_ranges = select(*_ALIKE, *jobs.c["due", "last_due", "skips"]).where(scope.condition())
    skip_ranges = skip_ranges.where(_is_skip_range_from(period.since), Period(None, period.until).condition())
    for *alike, due, last_due, skips in rows(skip_ranges):
        found.append(Tally._make((*alike, share(alike[0], due, last_due, skips))))
    return [each for each in found if each.runs]


def _is_skip_range_from(since: int | None) -> ColumnElement[bool]:
    """A skip range keeps its place in the history while it grows, so it is found by its last due time."""
    return jobs.c.last_due.is_not(None) & (jobs.c.last_due >= (since or -(2**62)))


class DeadlineRun(NamedTuple):
    """The columns of a job or skip range that tell whether it met its deadline."""

    series: str
    slot: str
    source: str
    policy: str
    due: int | None
    last_due: int | None
    skips: int | None
    created: float
    ended: float | None
    outcome: str | None
    judgement: str | None


def timed_since(tx: Transaction, series: Collection[str], since: int | None) -> list[DeadlineRun]:
    """The jobs of these series that are active or have ended since then, but for those with parameters of their own."""
    first = 0 if since is None else history_search.first_ordinal_from(tx, since)
    query = select(*jobs.c[DeadlineRun._fields]).where(jobs.c.overrides.is_(None))
    parts = (
        IS_ACTIVE,
        IS_FINISHED & (jobs.c.ordinal >= first) & jobs.c.last_due.is_(None),
        _is_skip_range_from(since),
    )
    return [
        DeadlineRun._make(row)
        for batch in batches(series)
        for part in parts
        for row in tx.connection.execute(query.where(part, jobs.c.series.in_(batch)))
    ]


def undone(tx: Transaction, scope: Scope, period: Period, *, covered: bool = False) -> list[JobRecord]:
    """The records that are judged to be owed, and with `covered` those that are covered too."""
    query = RECORDS.where(scope.condition(), period.condition())
    found = records(tx, query.where(IS_OWED))
    if covered:
        query = query.where(IS_FINISHED, jobs.c.outcome != SUCCESS)
        found += records(tx, query.where(jobs.c.judgement == Judgement.COVERED.value))
    return found


def owes_outside(tx: Transaction, scope: Scope, period: Period) -> bool:
    outside = select(jobs.c.id).where(IS_OWED, scope.condition(), ~func.coalesce(period.condition(), false()))
    return tx.connection.scalar(outside.limit(1)) is not None


def active(tx: Transaction, scope: Scope) -> list[JobRecord]:
    return records(tx, RECORDS.where(IS_ACTIVE, scope.condition()).order_by(jobs.c.id))


def has_jobs(tx: Transaction, scope: Scope) -> bool:
    query = select(jobs.c.id).where(scope.condition()).order_by(jobs.c.id.desc())
    return tx.connection.scalar(query.limit(1)) is not None
