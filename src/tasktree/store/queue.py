"""Jobs from their creation until they are ready: waiting for a time, for their turn, for a mutex."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import Result, bindparam, exists, func, or_, select

from tasktree.store import counters
from tasktree.store.database import Transaction, batches
from tasktree.store.prepared import Lookup, Prepared
from tasktree.store.records import SERVER_SLOT, JobRecord, NewJob, Stage
from tasktree.store.tables import jobs

RECORDS = select(*(jobs.c[name] for name in JobRecord._fields))
IS_ACTIVE = jobs.c.stage.is_not(None)
BY_ID = jobs.update().where(jobs.c.id == bindparam("job"))
"""Sets whichever columns the parameters name."""
BY_TURN = (jobs.c.priority.desc(), jobs.c.ready_at, jobs.c.id)

_INSERT = Prepared(jobs.insert(), *NewJob._fields, "id", "stage", "created", "attempt")
_BLOCKED = jobs.c.stage == Stage.BLOCKED.value
_other = jobs.alias("other")
_TURN_TAKEN = exists().where(
    _other.c.series == jobs.c.series, _other.c.slot == jobs.c.slot, _other.c.stage >= Stage.READY.value
)
_IN_SERIES = jobs.c.series.in_(bindparam("series", expanding=True))
_ANY_BLOCKED = Prepared(select(jobs.c.id).where(_BLOCKED).limit(1))
_BLOCKED_LANES = select(jobs.c.series, jobs.c.slot).where(_BLOCKED, _IN_SERIES).distinct()
_LANE_HEAD = (
    select(jobs.c.id, jobs.c.mutex, jobs.c.serial & _TURN_TAKEN)
    .where(jobs.c.series == bindparam("series"), jobs.c.slot == bindparam("slot"), _BLOCKED)
    .order_by(jobs.c.priority.desc(), jobs.c.id)
    .limit(1)
)
_WITH_MUTEX = select(jobs.c.id).where(jobs.c.mutex == bindparam("mutex")).limit(1)
_MUTEX_HOLDER = _WITH_MUTEX.where(jobs.c.stage >= Stage.READY.value)
_MUTEX_HEAD = _WITH_MUTEX.where(_BLOCKED, or_(~jobs.c.serial, ~_TURN_TAKEN)).order_by(*BY_TURN)
_DELAYED = jobs.c.stage == Stage.DELAYED.value
_NEXT_DELAYED = select(func.min(jobs.c.ready_at)).where(_DELAYED)
_RETRY_FROM_THE_FUTURE = (jobs.c.attempt > 1) & (jobs.c.created > bindparam("now"))  # The clock went back.
_RIPE = RECORDS.where(_DELAYED, (jobs.c.ready_at <= bindparam("now")) | _RETRY_FROM_THE_FUTURE)
_UNSTARTED_IN = Lookup(RECORDS.where(jobs.c.stage < Stage.CLAIMED.value), jobs.c.series)
_REVISED = "name", "category", "priority", "sync", "mutex", "pinned", "policy"
_PLACES = jobs.c.series, jobs.c.slot, jobs.c.stage
_ACTIVE_IN = Lookup(select(*_PLACES, func.min(jobs.c.id)).where(IS_ACTIVE).group_by(*_PLACES), jobs.c.series)
_FOR_THEIR_SERVER = RECORDS.where(
    IS_ACTIVE,
    jobs.c.slot.startswith(SERVER_SLOT),
    jobs.c.stage.in_([Stage.BLOCKED.value, Stage.READY.value]),
)


def records(result: Result[*tuple[Any, ...]]) -> list[JobRecord]:
    return list(map(JobRecord._make, result.all()))


def add(tx: Transaction, new: Sequence[NewJob], *, idle: Collection[str] = ()) -> range:
    """Queue jobs and return their ids. `idle` names series known to have no active job, to save looking."""
    if not new:
        return range(0)
    ids = counters.take(tx, "job", len(new))
    rows, blocked, lanes = [], [], set()
    for job_id, job in zip(ids, new, strict=True):
        lane = job.series, job.slot
        if job.ready_at > tx.now:
            stage = Stage.DELAYED
            tx.news = True
        elif job.mutex or (job.serial and (job.series not in idle or lane in lanes)):
            stage = Stage.BLOCKED
            blocked.append(job)
        else:
            stage = Stage.READY
            tx.ready.append(job_id)
        lanes.add(lane)
        rows.append((*job, job_id, int(stage), tx.now, 1))
    _INSERT.run_each(tx, rows)
    unblock(tx, blocked)
    return ids


def unblock(tx: Transaction, changed: Sequence[JobRecord] | Sequence[NewJob]) -> None:
    """Make ready whatever can now go in the series and mutexes of jobs that just came or went."""
    if not changed or not _ANY_BLOCKED.fetch(tx):
        return
    lanes = {(job.series, job.slot) for job in changed}
    mutexes = {job.mutex for job in changed if job.mutex}
    if len(lanes) > 4:
        lanes = {
            (series, slot)
            for batch in batches({series for series, _ in lanes})
            for series, slot in tx.connection.execute(_BLOCKED_LANES, {"series": batch})
        }
    for series, slot in lanes:
        head = tx.connection.execute(_LANE_HEAD, {"series": series, "slot": slot}).first()
        if head and not head[2]:
            if head.mutex:
                mutexes.add(head.mutex)
            else:
                make_ready(tx, [head.id])
    for mutex in mutexes:
        if tx.connection.scalar(_MUTEX_HOLDER, {"mutex": mutex}) is None:
            make_ready(tx, tx.connection.scalars(_MUTEX_HEAD, {"mutex": mutex}).all())


def make_ready(tx: Transaction, ids: Sequence[int]) -> None:
    """Offer jobs to the agents, taking back any claim on them."""
    if ids:
        cleared = {"stage": Stage.READY.value, "agent": None, "server": None, "started": None}
        tx.connection.execute(BY_ID, [{"job": job, **cleared} for job in ids])
        tx.ready += ids


def unstarted(tx: Transaction, series: Iterable[str]) -> list[JobRecord]:
    return list(map(JobRecord._make, _UNSTARTED_IN.fetch(tx, series)))


def revise(tx: Transaction, job: JobRecord, new: NewJob) -> None:
    """Have a job that waits follow an edit of its schedule. It gives up its turn and mutex, and asks anew."""
    changes = {name: getattr(new, name) for name in _REVISED if getattr(new, name) != getattr(job, name)}
    if changes:
        stage = Stage.DELAYED if job.stage == Stage.DELAYED else Stage.BLOCKED
        tx.connection.execute(BY_ID, {"job": job.id, "stage": stage.value, **changes})
        revised = job._replace(**changes)
        if revised.serial or revised.mutex or stage is Stage.DELAYED:
            unblock(tx, [job, revised])
        else:
            make_ready(tx, [job.id])
            unblock(tx, [job])


def wake_delayed(tx: Transaction) -> None:
    """Move on the jobs whose time has come."""
    ripe = records(tx.connection.execute(_RIPE, {"now": tx.now}))
    make_ready(tx, [job.id for job in ripe if not (job.serial or job.mutex)])
    if waiting := [job for job in ripe if job.serial or job.mutex]:
        tx.connection.execute(BY_ID, [{"job": job.id, "stage": Stage.BLOCKED.value} for job in waiting])
        unblock(tx, waiting)


def next_delayed(tx: Transaction) -> float | None:
    moment: float | None = tx.connection.scalar(_NEXT_DELAYED)
    return moment


def occupancy(tx: Transaction, series: Iterable[str]) -> dict[str, dict[str, dict[int, int]]]:
    """For each series with active jobs: slot, then stage, then the oldest job at that stage."""
    found: dict[str, dict[str, dict[int, int]]] = {}
    for name, slot, stage, job in _ACTIVE_IN.fetch(tx, series):
        found.setdefault(name, {}).setdefault(slot, {})[stage] = job
    return found


def active(tx: Transaction, series: Collection[str] | None = None) -> list[JobRecord]:
    """Running jobs, then waiting ones in the order of their turn."""
    query = RECORDS.where(IS_ACTIVE).order_by(jobs.c.stage.desc(), *BY_TURN)
    if series is not None:
        query = query.where(jobs.c.series.in_(series))
    return records(tx.connection.execute(query))


def waiting_since(tx: Transaction, moment: float) -> list[JobRecord]:
    """Scheduled jobs with someone to notify that were created before then and have never started."""
    waiting = jobs.c.stage.in_([Stage.BLOCKED.value, Stage.READY.value])
    query = RECORDS.where(IS_ACTIVE, waiting, jobs.c.attempt == 1, jobs.c.created < moment)
    return records(
        tx.connection.execute(query.where(jobs.c.policy.contains('"notify"'), jobs.c.due.is_not(None)))
    )


def waiting_for_their_server(tx: Transaction) -> list[JobRecord]:
    """Jobs that wait, and were made for one server as its part in an occurrence for all."""
    return records(tx.connection.execute(_FOR_THEIR_SERVER))


def ask_to_cancel(tx: Transaction, job: int, reason: str) -> None:
    tx.connection.execute(BY_ID, {"job": job, "cancel": True, "reason": reason})
    tx.news = True
