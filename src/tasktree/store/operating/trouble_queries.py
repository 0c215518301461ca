"""What the list of trouble, the forecast and `validate` ask of jobs and work items.

The queries for trouble never read a whole backlog: each jumps along an index.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    FromClause,
    Select,
    bindparam,
    func,
    literal_column,
    or_,
    select,
    union_all,
)

from tasktree.store.active import queue_heads
from tasktree.store.database import Transaction
from tasktree.store.finished.history import IS_FINISHED
from tasktree.store.records import JobRecord, Outcome, Source, Stage
from tasktree.store.sql.job_queries import BY_TURN, IS_ACTIVE, IS_READY, RECORDS, by_ids, number, walked
from tasktree.store.sql.prepared import Lookup, Prepared
from tasktree.store.tables import drains, jobs, links, schedules, work_items
from tasktree.store.work import ItemState

MOST_COUNTED = 1000
_RECENT_JOBS = 20
_SAMPLE = 20
_PRIORITIES = range(5)


class OldestItem(NamedTuple):
    added: float
    error: str | None


def _sql(text: object) -> ColumnElement[Any]:
    return literal_column(str(text))


def _first(query: Select[Any], count: int = 1) -> Select[Any]:
    return query.limit(_sql(count))


def _first_item_of_each_group() -> Prepared:
    """The oldest work item of each type and state."""

    def first(table: FromClause, *conditions: ColumnElement[bool]) -> ColumnElement[Any]:
        query = select(table.c.id).where(*conditions).order_by(table.c.type, table.c.state, table.c.id)
        return _first(query).correlate_except(table).scalar_subquery()

    walk = select(first(work_items.alias("start")).label("id")).cte("walk", recursive=True)
    here, state, kind = (work_items.alias(name) for name in ("here", "next_state", "next_type"))
    following = func.coalesce(
        first(state, state.c.type == here.c.type, state.c.state > here.c.state),
        first(kind, kind.c.type > here.c.type),
    )
    return Prepared(walked(walk, select(following).where(here.c.id == walk.c.id)))


def _longest_waiting(*kinds: ColumnElement[bool]) -> Prepared:
    """Some ids of the jobs of these kinds that have waited since before a moment, the highest priority first.

    It has a query for each priority, because with a list of priorities PostgreSQL would read every such job.
    """
    waiting = select(jobs.c.id).where(jobs.c.ready_at < bindparam("moment")).order_by(jobs.c.ready_at)
    parts = (
        select(_first(waiting.where(kind, jobs.c.priority == _sql(priority)), _SAMPLE).subquery())
        for kind in kinds
        for priority in reversed(_PRIORITIES)
    )
    return Prepared(union_all(*parts).limit(_sql(_SAMPLE)), "moment")


_OFFERED = _longest_waiting(*(IS_READY & (jobs.c.sync == _sql(sync)) for sync in ("false", "true")))
_NOT_ADMITTED = _longest_waiting(jobs.c.stage == number(Stage.DELAYED))


def _waiting_for(limit: str) -> Prepared:
    """The ids of the first jobs that need a mutex or a pool."""
    needs_it = jobs.c[limit].is_not(None), jobs.c[limit] == bindparam("name")
    query = select(jobs.c.id).where(jobs.c.stage >= number(Stage.LIMITED), *needs_it)
    return Prepared(
        _first(query.order_by(jobs.c.stage, jobs.c.sync, jobs.c.pinned, *BY_TURN), _SAMPLE), "name"
    )


_NEXT_OF_SERIES = (
    select(jobs.c.id)
    .where(IS_ACTIVE, jobs.c.series == bindparam("name"), jobs.c.slot == _sql("''"))
    .where(jobs.c.stage == number(Stage.BLOCKED))
    .order_by(jobs.c.priority.desc(), jobs.c.id)
)
_HELD_UP = {"series": Prepared(_first(_NEXT_OF_SERIES), "name")} | {
    limit: _waiting_for(limit) for limit in ("mutex", "pool")
}
_SUCCESSES = (
    select((jobs.c.ended - jobs.c.started).label("seconds"))
    .where(IS_FINISHED, jobs.c.series == bindparam("series"), jobs.c.outcome == Outcome.SUCCEEDED.value)
    .order_by(jobs.c.ordinal.desc())
    .limit(_RECENT_JOBS)
    .subquery()
)
_LONGEST = Prepared(select(func.max(_SUCCESSES.c.seconds)), "series")
_LAST_OUTCOMES = Lookup(
    select(
        schedules.c.series,
        _first(
            select(jobs.c.outcome)
            .where(IS_FINISHED, jobs.c.series == schedules.c.series, jobs.c.skips.is_(None))
            .order_by(jobs.c.ordinal.desc())
        ).scalar_subquery(),
    ),
    schedules.c.series,
)
_ITEM_GROUPS = _first_item_of_each_group()
_ITEMS = Lookup(select(*work_items.c["type", "state", "added", "error"]), work_items.c.id)


def first_waiting(tx: Transaction, moment: float, held: Sequence[JobRecord]) -> list[JobRecord]:
    """The waiting jobs that are first in their queues. The jobs that have waited since before `moment` are among them.

    Every schedule that has such a job is represented. Of one-off jobs there is a sample: the first that are offered to
    the agents, and the first behind the name, mutex or pool of each held job.
    """
    sample = [job for query in (_OFFERED, _NOT_ADMITTED) for (job,) in query.fetch(tx, moment)]
    shared = {("series", job.series) for job in held if not job.schedule}
    shared |= {(limit, name) for job in held for limit in ("mutex", "pool") if (name := getattr(job, limit))}
    sample += (job for limit, name in shared for (job,) in _HELD_UP[limit].fetch(tx, name))
    found = queue_heads.of(tx, None) + by_ids(tx, sample)
    return [
        job
        for job in found
        if Stage.BLOCKED <= (job.stage or 0) <= Stage.READY
        or job.stage == Stage.PARKED
        or (job.stage == Stage.DELAYED and job.ready_at < moment and job.cause is None)
    ]


def active_that_take_time(tx: Transaction) -> list[JobRecord]:
    """As `queue.active`, without the waiting one-off jobs whose name has no history and that no step waits for.

    A forecast takes those to need no time, so they change nothing in it, and there may be very many.
    """
    past = jobs.alias("past")
    has_run = select(past.c.ordinal).where(past.c.ordinal.is_not(None), past.c.series == jobs.c.series)
    is_awaited = select(links.c.job).where(links.c.upstream == jobs.c.id)
    counts = or_(
        jobs.c.schedule.is_not(None),
        jobs.c.options.is_not(None),
        jobs.c.stage.in_([number(Stage.UPSTREAM), number(Stage.CLAIMED), number(Stage.RUNNING)]),
        # With EXISTS, PostgreSQL would read the whole history.
        _first(has_run.order_by(past.c.ordinal.desc())).scalar_subquery().is_not(None),
        _first(is_awaited).scalar_subquery().is_not(None),
    )
    query = RECORDS.where(IS_ACTIVE, counts).order_by(jobs.c.stage.desc(), *BY_TURN)
    return list(map(JobRecord._make, Prepared(query).fetch(tx)))


def longest_recent_success(tx: Transaction, series: str) -> float | None:
    """The seconds that the longest of a series' recent successes took."""
    seconds: float | None = _LONGEST.fetch(tx, series)[0][0]
    return seconds


def last_outcomes(tx: Transaction, series: Sequence[str]) -> dict[str, str | None]:
    """How the latest job of each series ended. Skip ranges do not count, but a skipped step does."""
    return dict(_LAST_OUTCOMES.fetch(tx, series))


def oldest_work_items(tx: Transaction) -> dict[str, tuple[OldestItem | None, OldestItem | None]]:
    """For each type, the oldest item that waits and the oldest that was set aside."""
    found: dict[str, tuple[OldestItem | None, OldestItem | None]] = {}
    firsts = _ITEMS.fetch(tx, [item for (item,) in _ITEM_GROUPS.fetch(tx)])
    for name, state, added, error in sorted(firsts, key=lambda row: -row[2]):
        waiting, set_aside = found.get(name, (None, None))
        if state == ItemState.SET_ASIDE:
            found[name] = waiting, OldestItem(added, error)
        elif state != ItemState.TAKEN:
            found[name] = OldestItem(added, error), set_aside
    return found


def count_work_items(tx: Transaction, item_type: str, *, set_aside: bool) -> int:
    """How many items of the type were set aside, or else wait. It counts no further than MOST_COUNTED."""
    waiting = [state for state in ItemState if state not in (ItemState.SET_ASIDE, ItemState.TAKEN)]
    states = [state.value for state in ([ItemState.SET_ASIDE] if set_aside else waiting)]
    some = select(work_items.c.id).where(work_items.c.type == item_type, work_items.c.state.in_(states))
    return tx.connection.scalar(select(func.count()).select_from(some.limit(MOST_COUNTED).subquery())) or 0


def last_drained(tx: Transaction) -> float | None:
    query: Select[float] = select(func.max(drains.c.since)).where(drains.c.resumed.is_(None))
    return tx.connection.scalar(query)


def kinds_of_waiting_one_offs(tx: Transaction) -> list[tuple[str, str | None, str]]:
    """Each policy and server that a waiting job from code has, with the name of one such job."""
    query = select(jobs.c.policy, jobs.c.pinned, func.min(jobs.c.name)).where(
        IS_ACTIVE, jobs.c.stage < Stage.CLAIMED.value, jobs.c.source == Source.API.value
    )
    rows = tx.connection.execute(query.group_by(jobs.c.policy, jobs.c.pinned))
    return [(policy, pinned, name) for policy, pinned, name in rows]
