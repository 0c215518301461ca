"""Jobs that wait: adding them, revising them, and moving on those whose time has come."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from operator import attrgetter

from sqlalchemy import bindparam, func, literal_column, or_, select

from tasktree.store.active import expiry, offers, queue_heads
from tasktree.store.active.offers import QueuedJobRow
from tasktree.store.database import Transaction
from tasktree.store.records import REVISED, SERVER_SLOT, JobRecord, NewJob, Source, Stage
from tasktree.store.sql import counters
from tasktree.store.sql.job_queries import BY_ID, BY_TURN, INSERT, IS_ACTIVE, RECORDS, number, records
from tasktree.store.sql.prepared import MOST, Lookup, Prepared
from tasktree.store.tables import jobs
from tasktree.text.reasons import Reason

WAKE_AT_ONCE = 1000

_revised_values = attrgetter(*REVISED)
_DELAYED = jobs.c.stage == number(Stage.DELAYED)
_DUE = jobs.c.stage.in_([number(Stage.BLOCKED), number(Stage.LIMITED), number(Stage.READY)])
_PRIORITIES = range(4, -1, -1)
_FIRST_TIME = select(func.min(jobs.c.ready_at)).where(_DELAYED)
_FIRST_TIMES = [_FIRST_TIME.where(jobs.c.priority == literal_column(str(each))) for each in _PRIORITIES]
_FIRST_DELAYED = Prepared(select(*(each.scalar_subquery() for each in _FIRST_TIMES), expiry.NEXT))
_NOW_DUE = RECORDS.where(_DELAYED, jobs.c.priority == bindparam("rank"), jobs.c.ready_at <= bindparam("now"))
_RIPE = Prepared(_NOW_DUE.order_by(jobs.c.ready_at, jobs.c.id).limit(MOST), "rank", "now", "most")
_ACTIVE_RECORDS = Lookup(RECORDS.where(IS_ACTIVE), jobs.c.series)
_ACTIVE_IDS = Lookup(select(jobs.c.id, jobs.c.stage), jobs.c.id)
_REVISE = Prepared(BY_ID, "job", *REVISED)
_FOLLOW_SCHEDULE = Lookup(jobs.update().where(IS_ACTIVE, jobs.c.spec.is_not(None)), jobs.c.series, "spec")
_NEW_VALUES = {name: bindparam(f"new_{name}", type_=jobs.c[name].type) for name in REVISED}
_REVISE_NOT_OFFERED = Prepared(
    jobs.update()
    .where(IS_ACTIVE, jobs.c.series == bindparam("of_series"), jobs.c.slot == bindparam("in_slot"))
    .where(jobs.c.stage <= number(Stage.BLOCKED), jobs.c.options.is_(None))
    .where(or_(*(jobs.c[name].is_distinct_from(value) for name, value in _NEW_VALUES.items())))
    .values(_NEW_VALUES),
    "of_series",
    "in_slot",
    *(value.key for value in _NEW_VALUES.values()),
)
_IS_OFFERED = jobs.c.stage.between(number(Stage.LIMITED), number(Stage.READY))
_OFFERED_RECORDS = Lookup(RECORDS.where(IS_ACTIVE, _IS_OFFERED).with_for_update(), jobs.c.series)
_SCHEDULED_RECORDS = Lookup(RECORDS.where(IS_ACTIVE, jobs.c.source == Source.SCHEDULE.value), jobs.c.series)
_ASK_TO_CANCEL = Prepared(BY_ID, "job", "cancel", "cause")
_FOR_THEIR_SERVER = RECORDS.where(IS_ACTIVE, jobs.c.pinned > "", jobs.c.slot.startswith(SERVER_SLOT), _DUE)


def add(tx: Transaction, new: Sequence[NewJob], *, idle: Collection[str] = ()) -> Sequence[int]:
    """Queue jobs under the site's lock. `idle` names series known to have no active job, to save looking."""
    if not new:
        return range(0)
    ids = counters.take(tx, "job", len(new))
    rows, held_back, seen = [], [], set()
    for job_id, job in zip(ids, new, strict=True):
        place = job.series, job.slot
        serial = job.serial and (job.series not in idle or place in seen)
        seen.add(place)
        if job.ready_at > tx.now:
            stage = Stage.DELAYED
            tx.wake_agents = True
        elif (stage := offers.first_stage(serial=serial, limited=bool(job.mutex or job.pool))) is Stage.READY:
            tx.ready.append(job_id)
        else:
            held_back.append(QueuedJobRow(job_id, *place, job.mutex, job.pool))
        if job.expires:
            tx.wake_planner = True  # The planner must learn when the job expires.
        rows.append((*job, job_id, stage.value, tx.now, 1, None))
    INSERT.run_each(tx, rows)
    offers.reconsider(tx, held_back)
    return ids


def put_back(tx: Transaction, due: Sequence[JobRecord]) -> None:
    """Have jobs that are due wait their turn anew, as after a claim was refused or given back."""
    offers.set_stages(tx, _first_stages(due))
    offers.reconsider(tx, due)


def _first_stages(due: Sequence[JobRecord]) -> dict[int, Stage]:
    return {job.id: offers.first_stage(serial=job.serial, limited=bool(job.mutex or job.pool)) for job in due}


def make_due(tx: Transaction, due: Sequence[JobRecord]) -> None:
    """As `put_back`, for a new attempt. The planner must first admit a job that has a task or a key."""
    put_back(tx, [job for job in due if not job.may_be_parked])
    if for_planner := {job.id: Stage.DELAYED for job in due if job.may_be_parked}:
        offers.set_stages(tx, for_planner)
        tx.wake_planner = True


def delayed_now_due(tx: Transaction) -> tuple[list[JobRecord], float | None]:
    """The first WAKE_AT_ONCE delayed jobs whose time has come, by priority, and what `next_to_admit` gives."""
    found: list[JobRecord] = []
    firsts, next_time = _first_delayed(tx)
    for priority, moment in firsts.items():
        if moment <= tx.now and len(found) < WAKE_AT_ONCE:
            found += map(JobRecord._make, _RIPE.fetch(tx, priority, tx.now, WAKE_AT_ONCE - len(found)))
    return found, next_time


def let_in(tx: Transaction, due: Sequence[JobRecord]) -> None:
    """Have delayed jobs wait their turn."""
    offers.set_stages(tx, stages := _first_stages(due))
    offers.reconsider(tx, [job for job in due if stages[job.id] is not Stage.READY])


def next_delayed(tx: Transaction) -> float | None:
    return min(_first_delayed(tx)[0].values(), default=None)


def next_to_admit(tx: Transaction) -> float | None:
    """When the next delayed job's time comes, or the next waiting job expires."""
    return _first_delayed(tx)[1]


def _first_delayed(tx: Transaction) -> tuple[dict[int, float], float | None]:
    """The time of the first delayed job of each priority, highest first; and the earliest such time or expiry."""
    moments = _FIRST_DELAYED.fetch(tx)[0]
    firsts = {rank: at for rank, at in zip(_PRIORITIES, moments[:-1], strict=True) if at is not None}
    return firsts, min((moment for moment in moments if moment is not None), default=None)


def advance_retries(tx: Transaction) -> None:
    """After the clock was set back, keep retries from waiting for a time that is now far away."""
    from_the_future = jobs.update().where(_DELAYED, jobs.c.attempt > 1, jobs.c.created > tx.now)
    tx.connection.execute(from_the_future.where(jobs.c.ready_at > tx.now).values(ready_at=tx.now))


def active_in(tx: Transaction, series: Iterable[str]) -> list[JobRecord]:
    """The active jobs of any number of series, in no order."""
    return list(map(JobRecord._make, _ACTIVE_RECORDS.fetch(tx, series)))


def scheduled_in(tx: Transaction, series: Iterable[str]) -> list[JobRecord]:
    """As `active_in`, without the jobs that a person asked for, of which a backfill makes thousands."""
    return list(map(JobRecord._make, _SCHEDULED_RECORDS.fetch(tx, series)))


def count_in(tx: Transaction, series: str) -> int:
    """How many jobs of the series are active."""
    return tx.connection.scalar(select(func.count()).where(IS_ACTIVE, jobs.c.series == series)) or 0


def active_among(tx: Transaction, ids: Iterable[int]) -> set[int]:
    return {job for job, stage in _ACTIVE_IDS.fetch(tx, ids) if stage is not None}


def revise(tx: Transaction, series: Iterable[str], revised: Callable[[JobRecord], JobRecord]) -> None:
    """Have active jobs follow an edit of their schedules. One that an agent holds does so from its next attempt.

    `revised` must give the same values to all jobs of a series and slot: those that wait in line get them at once.
    Jobs that code started by their task are left to `parking.take_back`.
    """
    heads = queue_heads.of(tx, series)
    occupied = {job.series for job in heads}
    _FOLLOW_SCHEDULE.run(tx, occupied, None)
    lines = {(job.series, job.slot): revised(job) for job in heads if (job.stage or 0) <= Stage.BLOCKED}
    _REVISE_NOT_OFFERED.run_each(tx, [(*place, *_revised_values(job)) for place, job in lines.items()])
    offered = [job for job in map(JobRecord._make, _OFFERED_RECORDS.fetch(tx, occupied)) if not job.options]
    changed = {old: new for old in offered if (new := revised(old)) != old}
    # Offer their old mutexes and pools to other jobs first, while the rows still say which those are.
    offers.set_stages(tx, {old.id: Stage.DELAYED for old in changed})
    offers.reconsider_limits(tx, list(changed))
    _REVISE.run_each(tx, [(new.id, *_revised_values(new)) for new in changed.values()])
    put_back(tx, list(changed.values()))
    offers.reconsider(tx, list(lines.values()))


def active(tx: Transaction, series: Collection[str] | None = None) -> list[JobRecord]:
    """Running jobs, then waiting ones in the order of their turn."""
    query = RECORDS.where(IS_ACTIVE).order_by(jobs.c.stage.desc(), *BY_TURN)
    if series is not None:
        query = query.where(jobs.c.series.in_(series))
    return records(tx, query)


def waiting_for_their_server(tx: Transaction) -> list[JobRecord]:
    """The waiting `Lock: None` jobs, each of which can run only on its own server."""
    return records(tx, _FOR_THEIR_SERVER)


def ask_to_cancel(tx: Transaction, held: Sequence[int], reason: Reason) -> None:
    if held:
        _ASK_TO_CANCEL.run_each(tx, [(job, True, reason.dump()) for job in held])
        tx.wake_agents = True
