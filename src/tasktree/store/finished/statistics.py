"""Sums over finished jobs. Each takes a range of ordinals, so that a caller reads every job only once."""

from __future__ import annotations

import time
from collections import Counter
from typing import NamedTuple

from sqlalchemy import BigInteger, ColumnElement, and_, case, cast, func, select, text

from tasktree.store.database import Store, Transaction
from tasktree.store.finished.history import IN_WHOLE_HISTORY, IS_FINISHED
from tasktree.store.records import Outcome, Source, Stage
from tasktree.store.sql import counters
from tasktree.store.tables import counters as counter_rows
from tasktree.store.tables import jobs, schedules

BOUNDS = {
    "duration": (0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14400),
    "lateness": (0.01, 0.05, 0.1, 0.5, 1, 5, 15, 60, 300, 3600),
}
"""The histograms' upper bounds, in seconds. Counts are stored, so to change a bound, rename its histogram."""

_STORED = "total "
_UP_TO = "up to"
_TAKING_ORDINALS = text("""
    SELECT virtualtransaction FROM pg_locks WHERE relation = 'ordinal_numbers'::regclass AND mode = 'RowExclusiveLock'
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())""")
_LOOKS, _PAUSE = 50, 0.01
_TIMED = {
    "duration": (jobs.c.ended - jobs.c.started, jobs.c.started.is_not(None)),
    "lateness": (
        jobs.c.started - jobs.c.due,
        and_(jobs.c.started.is_not(None), jobs.c.source == Source.SCHEDULE.value, jobs.c.attempt == 1),
    ),
}


class OrdinalRange(NamedTuple):
    """The jobs that finished after one ordinal, up to another."""

    after: int
    last: int

    @property
    def condition(self) -> ColumnElement[bool]:
        return and_(IN_WHOLE_HISTORY, jobs.c.ordinal > self.after, jobs.c.ordinal <= self.last)


def last_ordinal(store: Store) -> int:
    """An ordinal up to which a transaction that begins after this call sees every job. 0 if that cannot be told now.

    A farm's agents commit their ordinals in any order, so it waits a moment for those that are about to.
    """
    with store.read() as tx:
        last = counters.get(tx, "ordinal")
        unfinished = set(tx.connection.scalars(_TAKING_ORDINALS)) if tx.is_farm else set()
        for _ in range(_LOOKS):
            if not unfinished:
                return last
            time.sleep(_PAUSE)
            unfinished &= set(tx.connection.scalars(_TAKING_ORDINALS))
    return 0


def between(after: int, last: int) -> OrdinalRange:
    return OrdinalRange(after, max(after, last))


def totals(store: Store) -> Counter[str]:
    """Counts of `outcome X`, `duration N` and `lateness N` (by bucket), and `duration ms` and `lateness ms`.

    They are kept in the store, so neither pruning nor a restart lowers them, and every server agrees.
    """
    last = last_ordinal(store)
    with store.read() as tx:
        known = _stored(tx)
        span = between(known[_UP_TO], last)
        if span.last <= span.after:
            return known
        more = _count(tx, span)  # Not under the writers' lock: the first time, this is all of the history.
    with store.write() as tx:
        known = _stored(tx)
        if known[_UP_TO] == span.after:  # Otherwise another process has stored newer totals meanwhile.
            more[_UP_TO] = span.last - span.after
            known.update(more)
            for name in more:
                counters.put(tx, _STORED + name, known[name])
    return known


def last_successes(tx: Transaction, span: OrdinalRange) -> dict[str, float]:
    """When each schedule's series last succeeded."""
    if span.last <= span.after:
        return {}
    own = IS_FINISHED, jobs.c.series == schedules.c.series, jobs.c.ordinal > span.after
    succeeded = *own, jobs.c.outcome == Outcome.SUCCEEDED.value
    latest = select(jobs.c.ended).where(*succeeded).order_by(jobs.c.ordinal.desc()).limit(1).scalar_subquery()
    rows = tx.connection.execute(select(schedules.c.series, latest))
    return {series: ended for series, ended in rows if ended is not None}


def by_minute(tx: Transaction, span: OrdinalRange) -> Counter[tuple[int, str]]:
    """How many jobs ended in each minute since 1970 with each outcome. Skips are left out."""
    # SQLite's cast cuts and PostgreSQL's rounds, which moves a job by half a second at most.
    ended = select((cast(jobs.c.ended, BigInteger) // 60).label("minute"), jobs.c.outcome)
    rows = ended.where(span.condition, jobs.c.outcome != Outcome.SKIPPED.value).subquery()
    query = select(rows.c.minute, rows.c.outcome, func.count()).group_by(rows.c.minute, rows.c.outcome)
    return Counter({(int(minute), outcome): count for minute, outcome, count in tx.connection.execute(query)})


def stages(tx: Transaction) -> dict[Stage, int]:
    """How many active jobs are at each stage. One that only waits to be admitted counts as ready."""
    is_due = (jobs.c.stage == Stage.DELAYED.value) & (jobs.c.ready_at <= tx.now)
    query = select(jobs.c.stage, func.count(), func.count().filter(is_due)).where(jobs.c.stage.is_not(None))
    counts = dict.fromkeys(Stage, 0)
    for stage, count, due in tx.connection.execute(query.group_by(jobs.c.stage)):
        counts[Stage(stage)] += count - due
        counts[Stage.READY] += due
    return counts


def _stored(tx: Transaction) -> Counter[str]:
    rows = tx.connection.execute(select(counter_rows).where(counter_rows.c.name.startswith(_STORED)))
    return Counter({name.removeprefix(_STORED): value for name, value in rows})


def _count(tx: Transaction, span: OrdinalRange) -> Counter[str]:
    outcomes = select(jobs.c.outcome, func.count()).where(span.condition).group_by(jobs.c.outcome)
    found = Counter({f"outcome {outcome}": count for outcome, count in tx.connection.execute(outcomes)})
    for name, (seconds, counts) in _TIMED.items():
        steps = [(seconds <= bound, place) for place, bound in enumerate(BOUNDS[name])]
        bucket = case(*steps, else_=len(steps)).label("bucket")
        spent = case((seconds > 0, seconds), else_=0.0).label("spent")  # The clock may have been set back.
        rows = select(bucket, spent).where(span.condition, counts).subquery()
        query = select(rows.c.bucket, func.count(), func.sum(rows.c.spent)).group_by(rows.c.bucket)
        for place, count, total in tx.connection.execute(query):
            found[f"{name} {place}"] = count
            found[f"{name} ms"] += round(total * 1000)
    return found
