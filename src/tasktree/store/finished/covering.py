"""The statements by which successes make owed runs good. `endings.judging` has the rules."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import BindParameter, ColumnElement, Double, Select, bindparam, literal_column, or_, select

from tasktree.store.database import Transaction
from tasktree.store.finished.earlier_runs import SUCCEEDED
from tasktree.store.finished.history import IN_WHOLE_HISTORY
from tasktree.store.finished.verdicts import IS_OWED, TIME, Judgement, task_of, type_task
from tasktree.store.records import JobRecord, Source
from tasktree.store.sql.job_queries import SUCCESS, has_key
from tasktree.store.sql.prepared import Lookup, Prepared, as_table, first_value, quoted
from tasktree.store.tables import jobs

_RECENT_JOBS = 200


class LatestSuccesses(NamedTuple):
    """The latest successes of a schedule. 0 stands for none."""

    scheduled: float
    """The due time of the latest scheduled run that succeeded."""
    by_hand: float
    """When the latest successful run by hand was asked for. Backfills and runs with other parameters do not count."""
    of_any_kind: float


class OwedBefore(NamedTuple):
    """Selects the owed runs of one task, slot and source that came before a moment."""

    owner: str
    in_slot: str
    of_source: str
    moment: float


_SLOT = bindparam("in_slot", type_=jobs.c.slot.type)
_NO_SLOT = quoted("")
# A run without a slot is from a time when `Lock` did not separate servers or databases, so it matches any.
_IN_SLOT = or_(jobs.c.slot == _SLOT, jobs.c.slot == _NO_SLOT, _SLOT == _NO_SLOT)
_OWN = jobs.update().where(
    IS_OWED, jobs.c.task == bindparam("owner"), _IN_SLOT, jobs.c.source == bindparam("of_source")
)
_MOMENT = bindparam("moment", type_=Double)
_COVERING = _OWN.values(judgement=Judgement.COVERED.value)
_COVER = Prepared(_COVERING.where(TIME < _MOMENT), *OwedBefore._fields)
_COVER_ENDED = Prepared(_COVERING.where(jobs.c.ended <= _MOMENT), *OwedBefore._fields)
_FAILING = _OWN.where(jobs.c.judgement == quoted(Judgement.FAILING), TIME <= _MOMENT)
_END_FAILING = Prepared(_FAILING.values(judgement=Judgement.OWED.value), *OwedBefore._fields)
_OF_KEY = has_key() & (jobs.c.key == bindparam("of_key"))
_OLDER = jobs.update().where(IS_OWED, jobs.c.task == bindparam("owner"), _OF_KEY, jobs.c.created < _MOMENT)
_COVER_KEY = Prepared(_OLDER.values(judgement=Judgement.COVERED.value), "owner", "of_key", "moment")
_LATER = select(jobs.c.id).where(_OF_KEY, jobs.c.created > _MOMENT, jobs.c.outcome == SUCCESS)
_LATER_SUCCESS = Prepared(_LATER.limit(literal_column("1")), "of_key", "moment")
_WITH_OVERRIDES = Lookup(select(jobs.c.id).where(jobs.c.overrides.is_not(None)), jobs.c.id)
_RECENT = Prepared(
    select(*jobs.c["policy", "created", "schedule", "outcome"])
    .where(IN_WHOLE_HISTORY)
    .order_by(jobs.c.ordinal.desc())
    .limit(literal_column(str(_RECENT_JOBS)))
)


def _latest_successes(series: Sequence[BindParameter[Any]]) -> Select[*tuple[Any, ...]]:
    wanted = as_table(series)
    own = jobs.c.series == wanted.c.value, _IN_SLOT

    def latest(column: ColumnElement[Any], *conditions: ColumnElement[bool]) -> ColumnElement[Any]:
        query = select(column).where(SUCCEEDED, *own, *conditions)
        return first_value(query.order_by(jobs.c.due.desc(), jobs.c.id.desc()).correlate(wanted))

    by_hand = select(jobs.c.created).where(jobs.c.outcome == SUCCESS, jobs.c.source == quoted(Source.MANUAL))
    by_hand = by_hand.where(*own, jobs.c.overrides.is_(None)).order_by(jobs.c.created.desc())
    return select(
        wanted.c.value,
        latest(jobs.c.due, jobs.c.due.is_not(None), jobs.c.source == Source.SCHEDULE.value),
        first_value(by_hand.correlate(wanted)),
        latest(jobs.c.due, jobs.c.due.is_not(None)),
        latest(jobs.c.created, jobs.c.due.is_(None)),
    )


_LATEST_SUCCESSES = Lookup(_latest_successes, jobs.c.series, "in_slot")


def latest_successes(tx: Transaction, series: Iterable[str], slot: str) -> dict[str, LatestSuccesses]:
    found = {}
    for name, *moments in _LATEST_SUCCESSES.fetch(tx, series, slot):
        scheduled, by_hand, *others = (moment or 0 for moment in moments)
        found[name] = LatestSuccesses(scheduled, by_hand, max(others))
    return found


def success_for(tx: Transaction, series: str, slot: str, due: int | None) -> list[int]:
    """The id of the schedule's success with this due time, or else of its newest one. Empty if it has none."""
    query = select(jobs.c.id).where(SUCCEEDED, jobs.c.series == series, _IN_SLOT)
    query = query.order_by(jobs.c.due.desc(), jobs.c.id.desc()).limit(1)

    def found(condition: ColumnElement[bool]) -> list[int]:
        return list(tx.connection.scalars(query.where(condition), {"in_slot": slot}))

    return (
        found(jobs.c.due == due) or sorted(found(jobs.c.due.is_(None)) + found(jobs.c.due.is_not(None)))[-1:]
    )


def recent_successes_from_code(tx: Transaction) -> dict[str, float]:
    """By task, when its latest success was asked for, among the jobs that finished last."""
    found: dict[str, float] = {}
    for rules, created, schedule, outcome in _RECENT.fetch(tx):
        if schedule is None and outcome == "succeeded":
            found[type_task(rules)] = max(created, found.get(type_task(rules), 0))
    return found


def with_overrides(tx: Transaction, ids: Iterable[int]) -> set[int]:
    return {job for (job,) in _WITH_OVERRIDES.fetch(tx, ids)}


def cover(tx: Transaction, some: Sequence[OwedBefore]) -> None:
    """Mark as covered the owed runs that were due before the moment."""
    _COVER.run_each(tx, some)


def cover_ended(tx: Transaction, some: Sequence[OwedBefore]) -> None:
    """Mark as covered the owed runs that had ended by the moment."""
    _COVER_ENDED.run_each(tx, some)


def cover_keys(tx: Transaction, successes: Iterable[JobRecord]) -> None:
    """Mark as covered the owed jobs that have the key of one of these successes, and were started before it."""
    _COVER_KEY.run_each(tx, sorted((task_of(job), job.key, job.created) for job in successes if job.key))


def has_later_success(tx: Transaction, job: JobRecord) -> bool:
    """Whether a job that was started after this one, with its key, has succeeded."""
    return job.key is not None and bool(_LATER_SUCCESS.fetch(tx, job.key, job.created))


def end_failing(tx: Transaction, some: Sequence[OwedBefore]) -> None:
    """Change `failing` to `owed` for the runs up to the moment, since a later run has succeeded."""
    _END_FAILING.run_each(tx, some)
