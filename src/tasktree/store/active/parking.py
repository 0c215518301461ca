"""Jobs from code that wait for their task or their key, in the stage PARKED. `from_code.intake` decides on them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter

from sqlalchemy import bindparam, func, literal_column, or_, select

from tasktree.store.active import offers
from tasktree.store.database import Transaction
from tasktree.store.records import REVISED, JobRecord, Stage
from tasktree.store.sql.job_queries import BY_ID, IS_ACTIVE, RECORDS, has_key, number
from tasktree.store.sql.prepared import MOST, Lookup, Prepared, distinct_values, quoted
from tasktree.store.tables import jobs

FROM_TASK = "series", "schedule", "database", "serial", *REVISED
"""What a job takes over from its task."""

_from_task = attrgetter(*FROM_TASK)
_PARKED = jobs.c.stage == number(Stage.PARKED)
_OF_SERIES = jobs.c.series == bindparam("of_series", type_=jobs.c.series.type)
_rival = jobs.alias("rival")
_KEY_IS_TAKEN = (
    select(_rival.c.id)
    .where(_rival.c.key.is_not(None), _rival.c.stage.is_not(None))
    .where(_rival.c.key == jobs.c.key, _rival.c.stage >= number(Stage.BLOCKED))
    .exists()
)
_MAY_GO = RECORDS.where(_PARKED, _OF_SERIES, or_(jobs.c.key.is_(None), ~_KEY_IS_TAKEN))
_IN_TURN = jobs.c.priority.desc(), jobs.c.id
_FIRST = Prepared(_MAY_GO.order_by(*_IN_TURN).limit(MOST), "of_series", "most")
# The whole order forces the use of the index `jobs_parked`.
_SERIES = distinct_values(select(jobs.c.series).where(_PARKED).order_by(jobs.c.series, *_IN_TURN))
_ADMITTED = Lookup(
    select(jobs.c.series, func.count())
    .where(IS_ACTIVE, jobs.c.slot == quoted(""), jobs.c.stage >= number(Stage.BLOCKED))
    .group_by(jobs.c.series),
    jobs.c.series,
)
_WITH_KEYS = Lookup(RECORDS.where(jobs.c.key.is_not(None), IS_ACTIVE), jobs.c.key)
_RECENT_WITH_KEYS = Lookup(RECORDS.where(has_key(), jobs.c.created > bindparam("since")), jobs.c.key, "since")
_SET = Lookup(jobs.update(), jobs.c.id, "stage", *FROM_TASK)
_MOVE = Prepared(jobs.update().where(_PARKED, _OF_SERIES), "of_series", "series")
_OLD, _NEW = bindparam("old", type_=jobs.c.key.type), bindparam("new", type_=jobs.c.key.type)
_RENAME_KEYS = [
    Prepared(
        jobs.update()
        .where(some, _OF_SERIES, func.substr(jobs.c.key, literal_column("1"), func.length(_OLD)) == _OLD)
        .values(key=_NEW.concat(func.substr(jobs.c.key, func.length(_OLD) + literal_column("1")))),
        *("of_series", "old", "new"),
    )
    # One query for active and one for finished jobs, since each kind has its own index by series.
    for some in (IS_ACTIVE, jobs.c.ordinal.is_not(None))
]
_BROUGHT_FORWARD = BY_ID.values(
    ready_at=bindparam("moment"), asked_again=func.coalesce(jobs.c.asked_again, jobs.c.ready_at)
)
_ADVANCE = Prepared(_BROUGHT_FORWARD.where(jobs.c.ready_at > bindparam("moment")), "job", "moment")
_TAKE_BACK = Lookup(
    jobs.update()
    .where(IS_ACTIVE, jobs.c.slot == quoted(""), jobs.c.options.is_not(None))
    .where(jobs.c.stage.between(number(Stage.BLOCKED), number(Stage.READY)))
    .values(stage=number(Stage.PARKED))
    .returning(*jobs.c[offers.QueuedJobRow._fields]),
    jobs.c.series,
)


def series(tx: Transaction) -> list[str]:
    """The series that have parked jobs."""
    return [name for (name,) in _SERIES.fetch(tx)]


def first(tx: Transaction, of_series: str, most: int) -> list[JobRecord]:
    """The next parked jobs of a series, without those whose key another job has."""
    return list(map(JobRecord._make, _FIRST.fetch(tx, of_series, most)))


def admitted(tx: Transaction, some: Iterable[str]) -> dict[str, int]:
    """For each series, how many of its jobs wait for their turn or run."""
    return dict(_ADMITTED.fetch(tx, some))


def with_keys(tx: Transaction, keys: Iterable[str]) -> list[JobRecord]:
    """The active jobs that have these keys."""
    return list(map(JobRecord._make, _WITH_KEYS.fetch(tx, keys)))


def recent_with_keys(tx: Transaction, keys: Iterable[str], since: float) -> list[JobRecord]:
    """The jobs with these keys that were created after that time, also finished ones."""
    return list(map(JobRecord._make, _RECENT_WITH_KEYS.fetch(tx, keys, since)))


def save(tx: Transaction, changed: Sequence[JobRecord]) -> None:
    """Write the stage of each job, and what it has taken over from its task."""
    alike: dict[tuple[object, ...], list[int]] = {}
    for job in changed:
        alike.setdefault(_from_task(job) + (job.stage,), []).append(job.id)  # noqa: RUF005 (it is faster)
    for (*values, stage), ids in alike.items():
        row = dict(zip(FROM_TASK, values, strict=True))
        row |= {"serial": bool(row["serial"]), "sync": bool(row["sync"])}
        _SET.run(tx, ids, stage, *row.values())
    tx.ready += [job.id for job in changed if job.stage == Stage.READY]
    offers.reconsider(tx, [job for job in changed if job.stage in (Stage.BLOCKED, Stage.LIMITED)])


def move(tx: Transaction, old: str, new: str) -> None:
    """Have the parked jobs of one series belong to another."""
    _MOVE.run_each(tx, [(old, new)])


def rename_keys(tx: Transaction, renamed: Sequence[tuple[str, str, str]]) -> None:
    """A job's key begins with its task's name. Each entry is a series, its old name and its new name."""
    for statement in _RENAME_KEYS if renamed else ():
        statement.run_each(tx, [(of_series, f"{old}\n", f"{new}\n") for of_series, old, new in renamed])


def advance(tx: Transaction, job: int, moment: float) -> None:
    """Bring a job's `ready_at` forward to the moment, if it is later."""
    _ADVANCE.run_each(tx, [(job, moment)])


def take_back(tx: Transaction, some: Collection[str]) -> None:
    """Park again the waiting jobs that code started by these tasks, so that an edit of a task applies to them."""
    if taken := list(map(offers.QueuedJobRow._make, _TAKE_BACK.fetch(tx, some))):
        offers.reconsider(tx, list({job[1:]: job for job in taken}.values()))
        tx.wake_planner = True
