"""The verdict of each run, and the queries for what is owed.

When a run ends without success, `endings.judging` writes a judgement into its row, and changes it when a later
run makes it good. So finding what is owed reads only those rows, however long the history is.
"""

from __future__ import annotations

import enum
import functools
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import BindParameter, Select, func, select

from tasktree.store import policy
from tasktree.store.active import queue
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, Outcome, Source
from tasktree.store.sql.job_queries import BY_ID, RECORDS, by_ids, records
from tasktree.store.sql.prepared import Lookup, Prepared, as_table, first_value, quoted
from tasktree.store.tables import jobs
from tasktree.text import reasons

TYPE_TASK = "type:"
"""Begins the task of a job from code. A schedule's task is its series."""
MOST_SKIPS_READ = 100
"""Of a task's owed skips, only the latest can be pending. The older ones are counted without being read."""


class Verdict(enum.StrEnum):
    DONE = "done"
    PENDING = "pending"
    WAIVED = "waived"
    COVERED = "covered"
    OWED = "owed"


class Judgement(enum.StrEnum):
    """The verdict as it is stored. Most rows have none: they succeeded, or were skipped or cancelled by choice."""

    FAILING = "failing"  # It is owed because it failed, and no run that was due later has succeeded.
    OWED = "owed"
    COVERED = "covered"
    DISMISSED = "dismissed"
    WAIVED = "waived"  # Its cause would make it owed, but the run turned out not to be needed.


class Tally(NamedTuple):
    """Runs that are alike, and so have one verdict."""

    series: str
    """For jobs from code, their policy, which has their Type."""
    slot: str
    outcome: str | None
    cause: str | None
    judgement: str | None
    runs: int


class OwedGroup(NamedTuple):
    """The owed records of one task that are alike."""

    task: str
    slot: str
    judgement: str
    outcome: str
    records: int
    runs: int
    since: float
    latest: int
    """The id of the newest record."""


# The database uses the index `jobs_owed` only if it finds this condition word for word.
IS_OWED = jobs.c.stage.is_(None) & jobs.c.judgement.in_([quoted(Judgement.FAILING), quoted(Judgement.OWED)])
TIME = func.coalesce(jobs.c.last_due, jobs.c.due, jobs.c.created)
"""The same as `time_of`."""

_STORED = {"failing": Verdict.OWED, "owed": Verdict.OWED, "covered": Verdict.COVERED}
_RUNS = func.sum(func.coalesce(jobs.c.skips, 1))
_SUMS = func.count(), _RUNS, func.min(jobs.c.ended), func.max(jobs.c.id)
_GROUPS = Prepared(
    select(*jobs.c["task", "slot", "judgement", "outcome"], *_SUMS)
    .where(IS_OWED)
    .group_by(*jobs.c["task", "source", "judgement", "slot", "outcome"])
)
_OWED_RUNS = Lookup(select(jobs.c.task, _RUNS).where(IS_OWED).group_by(jobs.c.task), jobs.c.task)
_OWED_SKIPS = RECORDS.where(IS_OWED, jobs.c.outcome == Outcome.SKIPPED.value)
_OWED_SKIPS_OF = Lookup(_OWED_SKIPS, jobs.c.task)
_OWED_SCHEDULED = Lookup(
    select(jobs.c.task, jobs.c.id).where(IS_OWED, jobs.c.source == Source.SCHEDULE.value), jobs.c.task
)
_JUDGE = Prepared(BY_ID, "job", "judgement", "task")


def of(tx: Transaction, runs: Sequence[JobRecord | Tally]) -> list[Verdict]:
    """The verdict of each run. Everything that shows or sends a verdict gets it from here."""
    found = [_recorded(run) for run in runs]
    missed = {
        place: (run.series, run.slot, due)
        for place, run in enumerate(runs)
        if found[place] is Verdict.OWED and run.outcome == Outcome.SKIPPED and (due := _made_up(run.cause))
    }
    if missed:
        active = queue.scheduled_in(tx, {series for series, _, _ in missed.values()})
        make_ups = {(job.series, job.slot, job.due) for job in active if not policy.load(job.policy).own_work}
        for place, make_up in missed.items():
            if make_up in make_ups:
                found[place] = Verdict.PENDING
    return found


def _recorded(run: JobRecord | Tally) -> Verdict:
    if run.outcome is None:
        return Verdict.PENDING
    if run.outcome == Outcome.SUCCEEDED:
        return Verdict.DONE
    return _STORED.get(run.judgement or "", Verdict.WAIVED)


def is_owed(job: JobRecord) -> bool:
    """Whether the row is judged as owed. Unlike `of`, this is also true while a catch-up job for it is active."""
    return _recorded(job) is Verdict.OWED


def _made_up(cause: str | None) -> int | None:
    """The due time of the job that makes up for missed occurrences, if one does."""
    return reasons.first_cause(reasons.load(cause)).facts.get("made_up") if cause else None


def task_of(job: JobRecord) -> str:
    """What the job counts under: its schedule's series, or else its Type."""
    return job.series if job.schedule else type_task(job.policy)


@functools.lru_cache(maxsize=1024)
def type_task(rules: str) -> str:
    """The task of a job from code that has this policy. `shop:send` and `shop.send` are one Type."""
    return TYPE_TASK + policy.load(rules).type.replace(":", ".")


def time_of(job: JobRecord) -> float:
    """Orders the runs of a task: its due time, or for a job that has none, when it was asked for."""
    return job.last_due or job.due or job.created


def judge(tx: Transaction, judged: Iterable[tuple[JobRecord, Judgement | None]]) -> None:
    _JUDGE.run_each(tx, [(job.id, judgement and judgement.value, task_of(job)) for job, judgement in judged])


def _tasks_with(*judgements: Judgement) -> Lookup:
    def query(tasks: Sequence[BindParameter[Any]]) -> Select[Any]:
        wanted = as_table(tasks)
        own = select(jobs.c.id).where(IS_OWED, jobs.c.task == wanted.c.value)
        own = own.where(jobs.c.judgement.in_(list(map(quoted, judgements)))).correlate(wanted)
        return select(wanted.c.value).where(first_value(own).is_not(None))

    return Lookup(query, jobs.c.task)


_FAILING = _tasks_with(Judgement.FAILING)
_OWING = _tasks_with(Judgement.FAILING, Judgement.OWED)


def failing(tx: Transaction, tasks: Iterable[str]) -> set[str]:
    """Those of the tasks whose latest run, by due time, failed and is still owed."""
    return {task for (task,) in _FAILING.fetch(tx, tasks)}


def owing(tx: Transaction, tasks: Iterable[str]) -> set[str]:
    return {task for (task,) in _OWING.fetch(tx, tasks)}


def owed_groups(tx: Transaction) -> list[OwedGroup]:
    """All that is judged to be owed, counted. Missed runs that `of` finds pending are among it."""
    return [OwedGroup._make((*row[:5], int(row[5]), *row[6:])) for row in _GROUPS.fetch(tx)]


def owed_runs(tx: Transaction, tasks: Iterable[str]) -> Counter[str]:
    """How many runs each of these tasks owes."""
    found = Counter({task: int(runs) for task, runs in _OWED_RUNS.fetch(tx, tasks)})
    recent = [job for task in found for job in latest_owed_skips(tx, task, MOST_SKIPS_READ)]
    for job, verdict in zip(recent, of(tx, recent), strict=True):
        if verdict is Verdict.PENDING:
            found[job.series] -= job.skips or 1
    return found


def first_and_last_owed(
    tx: Transaction, tasks: Collection[str], most: int
) -> tuple[list[JobRecord], set[str]]:
    """Of each task's scheduled runs that are judged to be owed, the `most` oldest and the `most` newest records.

    Also returns the tasks that have further ones between those.
    """
    by_task: dict[str, list[int]] = {}
    for task, job in _OWED_SCHEDULED.fetch(tx, tasks):
        by_task.setdefault(task, []).append(job)
    ids = [job for own in map(sorted, by_task.values()) for job in own[:most] + own[-most:]]
    have_more = {task for task, own in by_task.items() if len(own) > 2 * most}
    return by_ids(tx, ids), have_more


def owed_skips(tx: Transaction, tasks: Collection[str]) -> list[JobRecord]:
    """The records of these tasks' runs that are judged to be owed and never began."""
    return list(map(JobRecord._make, _OWED_SKIPS_OF.fetch(tx, tasks)))


def latest_owed_skips(tx: Transaction, task: str, most: int) -> list[JobRecord]:
    ids = _OWED_SKIPS.with_only_columns(jobs.c.id).where(jobs.c.task == task)
    # Without the sum, PostgreSQL may go through all jobs in the order of their ids.
    ids = ids.order_by((jobs.c.id + 0).desc()).limit(most).correlate(None)
    return records(tx, RECORDS.where(jobs.c.id.in_(ids)))
