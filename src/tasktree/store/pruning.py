"""Forgetting old history, in steps short enough to hold up no other writer."""

from __future__ import annotations

from collections.abc import Iterator

from sqlalchemy import exists, func, or_, select

from tasktree.store import counters
from tasktree.store.database import Store, Transaction
from tasktree.store.history import IS_FINISHED
from tasktree.store.records import Outcome
from tasktree.store.tables import agents, audit, changes, jobs, logs

KEPT_JOBS = 10
_DAY = 86400
_SUSPECT_GAP = 90 * _DAY
_HOLD = 7 * _DAY
_STEP = 500


def prune(store: Store, history_days: float) -> Iterator[None]:
    """Delete what is older than `history_days` but for each schedule's latest jobs. Yields between steps."""
    with store.write() as tx:
        if not _clock_is_trusted(tx):
            return
        cutoff = tx.now - history_days * _DAY
    after = 0
    while True:
        with store.read() as tx:
            old = _old_jobs(tx, cutoff, after)
        if not old:
            break
        after = max(old.values())
        with store.write() as tx:
            tx.connection.execute(logs.delete().where(logs.c.job.in_(old)))
            tx.connection.execute(jobs.delete().where(jobs.c.id.in_(old)))
        yield
    later = changes.alias("later")
    superseded = exists().where(
        later.c.series == changes.c.series, later.c.id > changes.c.id, later.c.at < cutoff
    )
    with store.write() as tx:
        tx.connection.execute(changes.delete().where(changes.c.at < cutoff, superseded))
        tx.connection.execute(agents.delete().where(agents.c.stopped < cutoff))
        tx.connection.execute(audit.delete().where(audit.c.at < cutoff))


def _clock_is_trusted(tx: Transaction) -> bool:
    """After a leap of months the clock may be wrong, and would age everything: wait a week to see."""
    now, last, leap = int(tx.now), counters.get(tx, "pruned"), counters.get(tx, "clock leap")
    # Before the first pruning, the first job tells what the clock once said.
    last = last or tx.connection.scalar(select(jobs.c.created).order_by(jobs.c.id).limit(1))
    if last and now - last > _SUSPECT_GAP:
        if not 0 <= now - leap <= _SUSPECT_GAP:
            counters.put(tx, "clock leap", leap := now)
        if now - leap < _HOLD:
            return False
    counters.put(tx, "pruned", now)
    return True


def _old_jobs(tx: Transaction, cutoff: float, after: int) -> dict[int, int]:
    newer = jobs.alias("newer")
    oldest_kept = (
        select(newer.c.ordinal)
        .where(newer.c.series == jobs.c.series, newer.c.ordinal.is_not(None))
        .where(newer.c.outcome != Outcome.SKIPPED.value)
        .order_by(newer.c.ordinal.desc())
        .offset(KEPT_JOBS - 1)
        .limit(1)
        .scalar_subquery()
    )
    query = (
        select(jobs.c.id, jobs.c.ordinal)
        .where(IS_FINISHED, jobs.c.ordinal > after, jobs.c.ended < cutoff)
        .where(or_(jobs.c.schedule.is_(None), jobs.c.ordinal < func.coalesce(oldest_kept, 0)))
        .order_by(jobs.c.ordinal)
        .limit(_STEP)
    )
    return {job: ordinal for job, ordinal in tx.connection.execute(query)}  # noqa: C416 (a Result has keys)
