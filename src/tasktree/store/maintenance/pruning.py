"""Deleting old history and logs, in steps short enough to hold up no other writer.

Each step finds its rows in a read transaction, which blocks nobody, and deletes them with a few statements.
The functions yield between steps, so that a caller can pause or stop.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from sqlalchemy import Column, ColumnElement, Double, Select, bindparam, exists, false, func, or_, select

from tasktree.store import logs, saved_schedules, tables
from tasktree.store.active.claims import AttemptReport
from tasktree.store.database import Store, Transaction, batches
from tasktree.store.finished import verdicts
from tasktree.store.finished.history import IN_WHOLE_HISTORY, IS_FINISHED
from tasktree.store.operating import logins
from tasktree.store.records import JobRecord, Outcome, Source
from tasktree.store.sql import counters
from tasktree.store.sql.job_queries import RECORDS, SUCCESS, records
from tasktree.store.sql.prepared import Prepared
from tasktree.store.tables import (
    agents,
    alarms,
    audit,
    changes,
    cursors,
    jobs,
    links,
    schedules,
    switches,
    token_jobs,
)
from tasktree.text import reasons

KEPT_JOBS = 10
KEPT_OWED = 1000
"""For each task. Older runs that are owed are only counted."""
KEPT_FOR_STEPS = 1000
"""As many runs as `Catch up: all` makes up for."""
_PRUNED = reasons.of(reasons.Code.PRUNED).dump()
_DAY = 86400
_HOLD = 7 * _DAY
_NEW_LEAP = 90 * _DAY
"""If a hold began longer ago than this, the clock may have leapt again, and the hold begins anew."""
_ROWS_PER_STEP = 500
_BYTES_PER_STEP = 4 << 20
_FILLED_AFTER_TRIM = 0.9
"""Trimming leaves room, since it has to measure every log and should not be needed after each job."""
_IS_LINKED = exists().where(links.c.upstream == jobs.c.id)


def prune(store: Store, history_days: float) -> Iterator[None]:
    """Delete what is older than `history_days`, but for what is owed and each schedule's latest jobs."""
    with store.write() as tx:
        if not _clock_is_trusted(tx):
            return
        cutoff = tx.now - history_days * _DAY
    with store.read() as tx:
        # Deleting a chain takes several passes. Stopping at the last old job keeps each from reading the newer ones.
        old = select(jobs.c.ordinal).where(IN_WHOLE_HISTORY, jobs.c.ended < cutoff)
        last = tx.connection.scalar(old.order_by(jobs.c.ordinal.desc()).limit(1)) or 0
    while (yield from _delete_old_jobs(store, cutoff, last)) or (yield from _count_old_owed(store, cutoff)):
        pass
    later = changes.alias("later")
    superseded = exists().where(
        later.c.series == changes.c.series, later.c.id > changes.c.id, later.c.at < cutoff
    )
    yield from _delete(store, changes.c.id, (changes.c.at < cutoff) & superseded)
    yield from _forget_schedules(store, cutoff)
    yield from _delete(store, agents.c.id, agents.c.stopped < cutoff)
    deleted = saved_schedules.deleted_before(tx.now - saved_schedules.DELETIONS_KEPT)
    yield from _delete(store, tables.saved_schedules.c.place, deleted)
    requests = tables.api_requests.c
    yield from _delete(store, requests.digest, requests.first < tx.now - logins.REQUESTS_KEPT)
    yield from _delete(store, audit.c.id, audit.c.at < cutoff)
    yield from _delete(store, token_jobs.c.job, ~exists().where(jobs.c.id == token_jobs.c.job))
    yield from _shrink(store)


def trim_logs(store: Store, log_space: int) -> Iterator[None]:
    """If the logs take more than `log_space` bytes, remove those of the oldest finished jobs. Usually one query."""
    with store.read() as tx:
        most = logs.size_at_most(tx)
        if most is not None and most <= log_space:
            return
        size, written = logs.size(tx), logs.written(tx)
    wanted, after = log_space * _FILLED_AFTER_TRIM, 0
    while size > wanted:
        with store.read() as tx:
            oldest = logs.oldest_finished(tx, after, _ROWS_PER_STEP)
        if not oldest:
            break
        step = _first_within(oldest, min(_BYTES_PER_STEP, size - wanted))
        with store.write() as tx:
            logs.remove(tx, [job for job, _ in step])
        after, size = step[-1][0], size - sum(length for _, length in step)
        yield
    with store.write() as tx:
        logs.note_size(tx, size, written)
    yield from _shrink(store)


def _first_within(sizes: Sequence[tuple[int, int]], most: float) -> Sequence[tuple[int, int]]:
    """The first (job, bytes) pairs, up to the one that reaches `most` bytes."""
    for count, (_, size) in enumerate(sizes, 1):
        if (most := most - size) <= 0:
            return sizes[:count]
    return sizes


def _shrink(store: Store) -> Iterator[None]:
    while store.shrink():
        yield


def _clock_is_trusted(tx: Transaction) -> bool:
    """False for a week after a gap of over a day, which may be a wrong clock as well as downtime."""
    now, last, leap = int(tx.now), counters.get(tx, "pruned"), counters.get(tx, "clock leap")
    # Before the first pruning, the first job tells what the clock once said.
    last = last or tx.connection.scalar(select(jobs.c.created).order_by(jobs.c.id).limit(1))
    if last and now - last > _DAY:
        if not 0 <= now - leap <= _NEW_LEAP:
            counters.put(tx, "clock leap", leap := now)
        if now - leap < _HOLD:
            return False
    if leap:
        counters.put(tx, "clock leap", 0)
    counters.put(tx, "pruned", now)
    return True


def _delete_old_jobs(store: Store, cutoff: float, last: int) -> Generator[None, None, bool]:
    """Delete old jobs. Returns whether a step was among them, since its upstream jobs can then be deleted too."""
    after, had_steps = 0, False
    while True:
        with store.read() as tx:
            old: dict[int, int] = dict(_old_jobs().fetch(tx, cutoff, after, last))
            if not old:
                return had_steps
            sizes = logs.sizes(tx, list(old))
        ids = [job for job, _ in _first_within([(job, sizes.get(job, 0)) for job in old], _BYTES_PER_STEP)]
        after = old[ids[-1]]
        with store.write() as tx:
            # One of them may have been retried since it was read.
            statement = jobs.delete().where(
                jobs.c.id.in_(ids), IS_FINISHED, jobs.c.ended < cutoff, ~_IS_LINKED
            )
            deleted = tx.connection.scalars(statement.returning(jobs.c.id)).all()
            had_steps |= _delete_logs_and_links(tx, deleted)
        yield
        if len(ids) == len(old) < _ROWS_PER_STEP:
            return had_steps


def _count_old_owed(store: Store, cutoff: float) -> Generator[None, None, bool]:
    """Replace a task's old owed records beyond KEPT_OWED by a count. Returns whether a step was among them."""
    sizes: Counter[str] = Counter()
    with store.read() as tx:
        for group in verdicts.owed_groups(tx):
            sizes[group.task] += group.records
    had_steps = False
    for task in [task for task, size in sizes.items() if size > KEPT_OWED]:
        own = verdicts.IS_OWED, jobs.c.task == task
        single = *own, jobs.c.cause.is_distinct_from(_PRUNED)
        with store.read() as tx:
            beyond = sorted(tx.connection.scalars(select(jobs.c.id).where(*single)))[:-KEPT_OWED]
            counts = list(tx.connection.scalars(select(jobs.c.id).where(*own, jobs.c.cause == _PRUNED)))
        for batch in batches(beyond, _ROWS_PER_STEP):
            with store.write() as tx:
                old = RECORDS.where(jobs.c.id.in_(batch + counts), jobs.c.ended < cutoff, ~_IS_LINKED)
                found = list(filter(verdicts.is_owed, records(tx, old)))
                counts = list({*counts, *_replace_by_counts(tx, found)})
                had_steps |= _delete_logs_and_links(tx, [job.id for job in found])
            yield
    return had_steps


def _delete_logs_and_links(tx: Transaction, ids: Sequence[int]) -> bool:
    """True if a step was among the jobs."""
    tx.connection.execute(tables.logs.delete().where(tables.logs.c.job.in_(ids)))
    return tx.connection.execute(links.delete().where(links.c.job.in_(ids))).rowcount > 0


def _replace_by_counts(tx: Transaction, owed: Sequence[JobRecord]) -> list[int]:
    """Merge owed records into skip ranges, which can still be listed, covered and dismissed. Returns their ids."""
    alike: dict[tuple[str, str], list[JobRecord]] = {}
    for job in sorted(owed, key=lambda job: job.id):
        alike.setdefault((job.slot, job.source), []).append(job)
    for group in alike.values():
        count = {
            "outcome": Outcome.SKIPPED.value,
            "cause": _PRUNED,
            "judgement": verdicts.Judgement.OWED.value,
            "attempt": 0,
            "skips": sum(job.skips or 1 for job in group),
            "due": int(min(job.due or job.created for job in group)),
            "last_due": int(max(map(verdicts.time_of, group))),
        }
        cleared = dict.fromkeys(("spec", "earlier_ending", *AttemptReport._fields))
        tx.connection.execute(jobs.update().where(jobs.c.id == group[0].id).values(cleared | count))
        tx.connection.execute(jobs.delete().where(jobs.c.id.in_([job.id for job in group[1:]])))
    return [group[0].id for group in alike.values()]


@functools.cache
def _old_jobs() -> Prepared:
    """The query for the next jobs to delete, each with its ordinal. In each OR, the cheaper condition comes first."""
    cutoff = bindparam("cutoff", type_=Double)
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
    # A step may ask for a schedule's latest occurrence, however old it is and whatever was run by hand since.
    is_superseded = or_(
        jobs.c.source != Source.SCHEDULE.value,
        exists()
        .where(
            newer.c.series == jobs.c.series, newer.c.ordinal > jobs.c.ordinal, newer.c.ordinal.is_not(None)
        )
        .where(newer.c.source == Source.SCHEDULE.value, newer.c.skips.is_(None), newer.c.due > jobs.c.due)
        .where(or_(newer.c.outcome != Outcome.SKIPPED.value, newer.c.outcome == jobs.c.outcome)),
    )
    # Skipped steps have a record each, so a step that never runs would keep them all.
    is_skipped_job = (jobs.c.outcome == Outcome.SKIPPED.value) & jobs.c.skips.is_(None)
    is_spare = or_(is_skipped_job, jobs.c.ordinal < func.coalesce(oldest_kept, 0)) & is_superseded
    # The latest success is the next run's `schedule.last_success`, however many have failed since.
    is_spare &= or_(
        jobs.c.outcome != SUCCESS,
        jobs.c.due.is_(None),
        exists()
        .where(newer.c.outcome == SUCCESS, newer.c.schedule.is_not(None), newer.c.series == jobs.c.series)
        .where(newer.c.due > jobs.c.due, newer.c.slot == jobs.c.slot, newer.c.overrides.is_(None)),
    )
    is_spare &= jobs.c.id.not_in(_kept_for_invalid_steps())
    long_gone = exists().where(schedules.c.series == jobs.c.series, schedules.c.removed < cutoff)
    query = (
        select(jobs.c.id, jobs.c.ordinal)
        .where(IN_WHOLE_HISTORY, jobs.c.ordinal > bindparam("after"), jobs.c.ordinal <= bindparam("last"))
        .where(jobs.c.ended < cutoff)
        .where(~func.coalesce(verdicts.IS_OWED, false()) | long_gone, ~_IS_LINKED)
        .where(or_(jobs.c.schedule.is_(None), jobs.c.options.is_not(None), long_gone, is_spare))
        .order_by(jobs.c.ordinal)
        .limit(_ROWS_PER_STEP)
    )
    return Prepared(query, "cutoff", "after", "last")


def _kept_for_invalid_steps() -> Select[int]:
    """The latest runs of each schedule that an invalid step runs after. The step needs them to catch up."""
    owner, step, before = schedules.alias("owner"), jobs.alias("step"), jobs.alias("before")
    its_jobs = select(step.c.id).where(
        step.c.ordinal.is_not(None),
        step.c.series.in_(
            select(owner.c.series).where(owner.c.status_record.startswith('{"status": "invalid"'))
        ),
    )
    awaited = select(links.c.upstream).where(links.c.job.in_(its_jobs))
    head, run = schedules.alias("head"), jobs.alias("run")
    oldest_kept = (
        select(run.c.ordinal)
        .where(run.c.series == head.c.series, run.c.ordinal.is_not(None))
        .where(run.c.source == Source.SCHEDULE.value)
        .order_by(run.c.ordinal.desc())
        .offset(KEPT_FOR_STEPS - 1)
        .limit(1)
        .scalar_subquery()
    )
    followed = head.c.series.in_(select(before.c.series).where(before.c.id.in_(awaited)))
    # Materialized, so that each schedule's oldest run is looked for once, and not once for each of its jobs.
    heads = select(head.c.series, func.coalesce(oldest_kept, 0).label("oldest")).where(followed)
    each, kept = heads.cte("heads").prefix_with("MATERIALIZED"), jobs.alias("kept")
    return select(kept.c.id).where(kept.c.series == each.c.series, kept.c.ordinal >= each.c.oldest)


def _forget_schedules(store: Store, cutoff: float) -> Iterator[None]:
    """Delete what is stored of schedules that were removed before `cutoff` and have no job left."""
    of_series = jobs.c.series == schedules.c.series
    forgotten = (
        (schedules.c.removed < cutoff)
        & ~exists().where(of_series, jobs.c.stage.is_not(None))
        & ~exists().where(of_series, jobs.c.ordinal.is_not(None))
    )
    owned = cursors.c.series, changes.c.series, alarms.c.series, switches.c.target
    yield from _delete(store, schedules.c.series, forgotten, owned)


def _delete(
    store: Store, key: Column[Any], condition: ColumnElement[bool], owned: Sequence[Column[Any]] = ()
) -> Iterator[None]:
    """Delete the rows that meet the condition, and the rows that refer to them in the `owned` columns."""
    query = select(key).where(condition).order_by(key).limit(_ROWS_PER_STEP)
    remaining = query
    while True:
        with store.read() as tx:
            keys = tx.connection.scalars(remaining).all()
        if not keys:
            return
        with store.write() as tx:
            statement = key.table.delete().where(key.in_(keys), condition).returning(key)
            deleted = tx.connection.scalars(statement).all()
            for column in owned:
                tx.connection.execute(column.table.delete().where(column.in_(deleted)))
        yield
        if len(keys) < _ROWS_PER_STEP:
            return
        remaining = query.where(key > keys[-1])
