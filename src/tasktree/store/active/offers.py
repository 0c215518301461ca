"""Which waiting jobs are offered to the agents.

`planner.admission` decides who starts, when a job is claimed. The stages BLOCKED and LIMITED only keep the jobs that it
would refuse out of the agents' way, so that a long queue costs nothing. Whenever a job comes, goes or is refused, the
first jobs of its series, its mutex and its pool are looked at again, in a fixed number of queries.

In a farm this takes no lock, so two transactions may each miss what the other did: one frees a mutex while the other
makes a job wait for it. An agent therefore looks once more after its commit. If a crash prevents that, or the writer
was no agent, `farm.repair` finds the job within seconds.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, ScalarSelect, Select, bindparam, func, or_, select, union_all

from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, Stage
from tasktree.store.sql.job_queries import IS_ACTIVE, IS_HELD, number
from tasktree.store.sql.prepared import MOST, Lookup, Prepared, UpdateByIds, distinct_values, first_value
from tasktree.store.tables import jobs, pools


class QueuedJobRow(NamedTuple):
    """The attributes of a job that decide which other jobs it holds up."""

    id: int
    series: str
    slot: str
    mutex: str | None
    pool: str | None


_SET_STAGE = UpdateByIds(jobs, "stage")
# Each names the stage that it expects, since an agent may have claimed the job, or a person cancelled it. The
# `+ 0` keeps the database from going through all jobs of that stage.
_MOVE_ON = {
    was: UpdateByIds(jobs, "stage", "unblocked", only_if=f"jobs.stage + 0 = {was:d}")
    for was in (Stage.BLOCKED, Stage.LIMITED)
}
_MOVE_BACK = UpdateByIds(jobs, "stage", only_if=f"jobs.stage + 0 IN ({Stage.LIMITED:d}, {Stage.READY:d})")
_POOL_SIZES = Prepared(select(pools.c.name, pools.c.size))
_PINNED_SERVERS = distinct_values(
    select(jobs.c.pinned).where(IS_ACTIVE, jobs.c.pinned.is_not(None)).order_by(jobs.c.pinned)
)

_changed, _first, _other = jobs.alias("changed"), jobs.alias("first"), jobs.alias("other")
_rival = jobs.alias("rival")
# Ranges and not lists: for a list of stages, PostgreSQL would read the index's entries of every stage.
_IS_HELD = _other.c.stage >= number(Stage.CLAIMED)
_IS_OFFERED = _other.c.stage.between(number(Stage.LIMITED), number(Stage.READY))


def _first_of_series(*conditions: ColumnElement[bool], by_priority: bool = True) -> ScalarSelect[Any]:
    same = _other.c.series == _changed.c.series, _other.c.slot == _changed.c.slot
    query = select(_other.c.id).where(*same, _other.c.stage.is_not(None), *conditions)
    query = query.order_by(*[_other.c.priority.desc()][:by_priority], _other.c.id).limit(1)
    return query.correlate(_changed).scalar_subquery()


# A run that waited for a backfill goes before the rest of it. The index `jobs_with_arrears` finds those.
_IS_BLOCKED = _other.c.stage == number(Stage.BLOCKED)
_FIRST_BLOCKED = func.coalesce(
    _first_of_series(_IS_BLOCKED, _other.c.arrears.is_not(None), by_priority=False),
    _first_of_series(_IS_BLOCKED),
)
# For each series with no claimed or running job: its first blocked job, and any serial job that is on offer.
_SERIES_HEADS = Lookup(
    select(
        *(_first.c[name] for name in (*QueuedJobRow._fields, "priority", "arrears")),
        *(_rival.c[name] for name in (*QueuedJobRow._fields, "priority", "arrears")),
    )
    .select_from(_changed)
    .join(_first, _first.c.id == _FIRST_BLOCKED)
    .outerjoin(_rival, _rival.c.id == _first_of_series(_IS_OFFERED, _other.c.serial))
    .where(_first_of_series(_IS_HELD).is_(None)),
    _changed.c.id,
)


_HELD_MUTEXES = select(jobs.c.mutex).where(IS_HELD, jobs.c.mutex.is_not(None)).correlate(None)
_in_use = select(jobs.c.pool).where(IS_HELD).subquery("in_use")
_FULL_POOLS = (
    select(_in_use.c.pool)
    .outerjoin(pools, pools.c.name == _in_use.c.pool)
    .group_by(_in_use.c.pool)
    .having(_in_use.c.pool.is_not(None), func.count() >= func.coalesce(func.max(pools.c.size), 1))
    .cte("full_pools")
)


def _holders(mutex: ColumnElement[Any]) -> ColumnElement[int]:
    query = select(func.count()).where(_rival.c.mutex == mutex).correlate_except(_rival)
    claimed, running = (
        query.where(_rival.c.stage == number(stage)).scalar_subquery()
        for stage in (Stage.CLAIMED, Stage.RUNNING)
    )
    return claimed + running


def _in_turn(limit: str, value: ColumnElement[Any], stage: Stage, *, sync: bool, pinned: bool) -> Select[Any]:
    """The jobs at a stage that wait for one mutex or pool, without those that their pool or mutex also holds up.

    Those are passed over one by one, so the cost grows with their number.
    """
    # The database makes each list once. Counting the holders for each waiting job costs ten times as much.
    if limit == "mutex":
        has_room = or_(_other.c.pool.is_(None), _other.c.pool.not_in(select(_FULL_POOLS)))
    else:
        has_room = or_(_other.c.mutex.is_(None), _other.c.mutex.not_in(_HELD_MUTEXES))
    return (
        select(_other.c.id)
        .where(_other.c[limit] == value, _other.c.stage == number(stage), _other.c.sync == sync)
        .where(_other.c.pinned == bindparam("pinned") if pinned else _other.c.pinned.is_(None), has_room)
        # `pinned` is the same in every row. PostgreSQL needs it here to see that the index gives the order.
        .order_by(_other.c.pinned, _other.c.priority.desc(), _other.c.ready_at, _other.c.id)
    )


_TURN = _first.c.id, _first.c.stage, _first.c.sync, _first.c.priority, _first.c.ready_at
_QUEUES = [(stage, sync) for stage in (Stage.LIMITED, Stage.READY) for sync in (False, True)]


@functools.cache
def _mutex_heads(*, pinned: bool) -> Lookup:
    firsts = [
        first_value(_in_turn("mutex", _changed.c.mutex, stage, sync=sync, pinned=pinned).correlate(_changed))
        for stage, sync in _QUEUES
    ]
    query = select(_changed.c.mutex, *_TURN).where(_holders(_changed.c.mutex) == 0)
    query = query.join_from(_changed, _first, _first.c.id.in_(firsts))
    return Lookup(query, _changed.c.id, *["pinned"][:pinned])


@functools.cache
def _pool_heads(*, pinned: bool) -> Prepared:
    pool = bindparam("pool", type_=jobs.c.pool.type)
    queues = [_in_turn("pool", pool, stage, sync=sync, pinned=pinned).limit(MOST) for stage, sync in _QUEUES]
    parts = [select(_first.c.pool, *_TURN).where(_first.c.id.in_(queue)) for queue in queues]
    return Prepared(union_all(*parts), "pool", "most", *["pinned"][:pinned])


_POOLS_IN_USE = Prepared(select(jobs.c.pool).where(IS_HELD))


def first_stage(*, serial: bool, limited: bool) -> Stage:
    """The stage of a job that is due and has not been looked at. `reconsider` moves it on from there."""
    return Stage.BLOCKED if serial else Stage.LIMITED if limited else Stage.READY


def reconsider(tx: Transaction, changed: Sequence[JobRecord | QueuedJobRow]) -> None:
    """Offer what can now start, after these jobs came, went or were refused."""
    every, tx.to_reconsider = [*tx.to_reconsider, *changed], []
    moved = _advance_series(tx, {(job.series, job.slot): job.id for job in every}.values())
    reconsider_limits(tx, [job for job in every if job.mutex or job.pool] + moved)
    if tx.is_farm:
        tx.reconsidered += [*changed, *moved]


def first_waiting_jobs(tx: Transaction) -> list[QueuedJobRow]:
    """One job for each series, mutex and pool that jobs wait for. It reads every job that waits for those."""
    firsts = [
        select(func.min(jobs.c.id)).where(IS_ACTIVE, jobs.c.stage == number(stage)).group_by(*jobs.c[queue])
        for stage, queue in ((Stage.BLOCKED, ("series", "slot")), (Stage.LIMITED, ("mutex", "pool")))
    ]
    query = select(*jobs.c[QueuedJobRow._fields]).where(jobs.c.id.in_(union_all(*firsts)))
    return list(map(QueuedJobRow._make, tx.connection.execute(query)))


def reconsider_limits(tx: Transaction, limited: Sequence[JobRecord | QueuedJobRow]) -> None:
    """As `reconsider`, for these jobs' mutexes and pools alone."""
    mutexes = {job.mutex: job.id for job in limited if job.mutex}
    _advance_limits(tx, mutexes.values(), {job.pool for job in limited if job.pool})


def set_stages(tx: Transaction, stages: Mapping[int, Stage]) -> None:
    """Set stages unconditionally. The jobs must be not yet due or locked, so that no agent moves them meanwhile."""
    _SET_STAGE.run_each(tx, [(job, stage.value) for job, stage in stages.items()])
    tx.ready += [job for job, stage in stages.items() if stage is Stage.READY]


def pool_sizes(tx: Transaction) -> dict[str, int]:
    return {row[0]: row[1] for row in _POOL_SIZES.fetch(tx)}


def resize_pools(tx: Transaction, sizes: Mapping[str, int]) -> None:
    """A pool that is no longer declared keeps its size, for the jobs that still name it."""
    known = pool_sizes(tx)
    if changed := {name: size for name, size in sizes.items() if known.get(name) != size}:
        tx.require_site_lock()
        tx.connection.execute(pools.delete().where(pools.c.name.in_(changed)))
        tx.connection.execute(pools.insert(), [{"name": k, "size": v} for k, v in changed.items()])
        _advance_limits(tx, (), changed)


def _advance_series(tx: Transaction, changed: Iterable[int]) -> list[QueuedJobRow]:
    """Offer the first job of each changed job's series. Returns the moved jobs that have a mutex or a pool."""
    forward, back, width = [], [], len(QueuedJobRow._fields)
    for row in _SERIES_HEADS.fetch(tx, changed):
        first, (priority, arrears) = QueuedJobRow._make(row[:width]), row[width : width + 2]
        rival, (its_priority, its_arrears) = QueuedJobRow._make(row[width + 2 : -2]), row[-2:]
        if its_priority is None:
            forward.append(first)
        elif (not arrears, -priority, first.id) < (not its_arrears, -its_priority, rival.id):
            forward.append(first)
            back.append(rival)
    _MOVE_BACK.run_each(tx, [(job.id, Stage.BLOCKED.value) for job in back])
    stages = {job.id: first_stage(serial=False, limited=bool(job.mutex or job.pool)) for job in forward}
    _move_on(tx, Stage.BLOCKED, stages)
    return [job for job in forward + back if job.mutex or job.pool]


def _advance_limits(tx: Transaction, with_mutex: Collection[int], pool_names: Collection[str]) -> None:
    """Offer as many jobs as each mutex or pool has room for.

    A job that waits for the sync lane or for one server must not keep the others from a free place, so sync jobs, async
    jobs and those of each server are offered separately.
    """
    if not (with_mutex or pool_names):
        return
    room: dict[str, int] = {}
    if pool_names:
        sizes, used = pool_sizes(tx), Counter(pool for (pool,) in _POOLS_IN_USE.fetch(tx))
        room = {name: free for name in pool_names if (free := sizes.get(name, 1) - used[name]) > 0}
    chosen: set[int] = set()
    for pinned in [(), *_PINNED_SERVERS.fetch(tx)]:
        chosen |= _limited_among_first(_mutex_heads(pinned=bool(pinned)).fetch(tx, with_mutex, *pinned), 1)
        for name, free in room.items():
            heads = _pool_heads(pinned=bool(pinned)).fetch(tx, name, free, *pinned)
            chosen |= _limited_among_first(heads, free)
    _move_on(tx, Stage.LIMITED, dict.fromkeys(chosen, Stage.READY))


def _limited_among_first(rows: Iterable[tuple[Any, ...]], count: int) -> set[int]:
    queues: dict[tuple[str, bool], list[tuple[int, float, int, int]]] = {}
    for limit, job, stage, sync, priority, ready_at in rows:
        queues.setdefault((limit, sync), []).append((-priority, ready_at, job, stage))
    return {
        job for queue in queues.values() for *_, job, stage in sorted(queue)[:count] if stage == Stage.LIMITED
    }


def _move_on(tx: Transaction, was: Stage, stages: Mapping[int, Stage]) -> None:
    _MOVE_ON[was].run_each(tx, [(job, stage.value, tx.now) for job, stage in sorted(stages.items())])
    tx.ready += [job for job, stage in stages.items() if stage is Stage.READY]
