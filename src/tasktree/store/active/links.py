"""Which jobs each step waits or waited for. A step only ever waits for jobs that exist, so its wait always ends."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from tasktree.store.active import queue
from tasktree.store.database import Transaction
from tasktree.store.records import REVISED, JobRecord, NewJob, Outcome, Stage
from tasktree.store.sql import counters
from tasktree.store.sql.job_queries import BY_ID, INSERT, IS_ACTIVE, RECORDS, by_ids, number
from tasktree.store.sql.prepared import Lookup, Prepared
from tasktree.store.tables import jobs, links
from tasktree.text.reasons import Reason


class StepLink(NamedTuple):
    job: int
    name: str
    """As typed in the step's `After`."""
    upstream: int
    exact: bool
    """Whether only this occurrence will do, even if it is passed over."""
    always: bool
    """Whether the step runs whatever its `Overlap` and `Catch up` say."""


_INSERT = Prepared(links.insert(), *StepLink._fields)
_OF_JOB = links.c.job == bindparam("step")
_REMOVE = Prepared(links.delete().where(_OF_JOB, links.c.name == bindparam("named")), "step", "named")
_ALWAYS = Prepared(links.update().where(_OF_JOB), "step", "always")
_OF_STEPS = Lookup(select(*links.c[*StepLink._fields]), links.c.job)
_BEHIND = RECORDS.join(links, links.c.job == jobs.c.id)
_WAITING = Lookup(
    _BEHIND.add_columns(links.c.upstream, links.c.name).where(jobs.c.stage == number(Stage.UPSTREAM)),
    links.c.upstream,
)
_SKIPPED = Lookup(_BEHIND.where(jobs.c.outcome == Outcome.SKIPPED.value), links.c.upstream)
_PLACE = jobs.c.series, jobs.c.slot
_WAITING_COUNTS = Lookup(
    select(*_PLACE, func.count()).where(IS_ACTIVE, jobs.c.stage == number(Stage.UPSTREAM)).group_by(*_PLACE),
    jobs.c.series,
)
_AWAITED = Lookup(RECORDS.with_for_update(read=True), jobs.c.id)
_UPSTREAM = Lookup(select(links.c.upstream), links.c.upstream)
_RESULTS = Lookup(select(*jobs.c["id", "messages", "result"]), jobs.c.id)
_RELEASE = Prepared(BY_ID, "job", "ready_at", "cause")
_OUT_OF_HISTORY = BY_ID.values(stage=Stage.UPSTREAM.value, ordinal=None, outcome=None, ended=None)
_REOPEN = Prepared(_OUT_OF_HISTORY, "job", "cause", "spec", *REVISED)


def add_steps(tx: Transaction, new: Sequence[tuple[NewJob, Reason]]) -> list[JobRecord]:
    """Queue steps in the stage UPSTREAM, in which no agent is offered them until `release`."""
    if not new:
        return []
    ids = counters.take(tx, "job", len(new))
    rows = [
        (*job, job_id, Stage.UPSTREAM.value, tx.now, 1, reason.dump())
        for job_id, (job, reason) in zip(ids, new, strict=True)
    ]
    INSERT.run_each(tx, rows)
    return listed(tx, ids)


def add(tx: Transaction, new: Sequence[StepLink]) -> None:
    _INSERT.run_each(tx, new)


def remove(tx: Transaction, named: Sequence[tuple[int, str]]) -> None:
    """Delete links. Each pair is the id of a step's job and a name in its `After`."""
    _REMOVE.run_each(tx, named)


def of_steps(tx: Transaction, steps: Iterable[int]) -> list[StepLink]:
    return sorted(map(StepLink._make, _OF_STEPS.fetch(tx, steps)))


def records(tx: Transaction, ids: Iterable[int]) -> dict[int, JobRecord]:
    return {job.id: job for job in by_ids(tx, ids)}


def listed(tx: Transaction, ids: Sequence[int]) -> list[JobRecord]:
    """As `records`, in the order of the ids, which must all exist."""
    found = records(tx, ids)
    return [found[each] for each in ids]


def awaited(tx: Transaction, ids: Iterable[int]) -> dict[int, JobRecord]:
    """As `records`, but no job can end before the commit. Otherwise one could end without seeing a new step's link."""
    return {row[0]: JobRecord._make(row) for row in _AWAITED.fetch(tx, ids)}


def results(tx: Transaction, ids: Iterable[int]) -> dict[int, tuple[str | None, str | None]]:
    """The JSON of each job's messages, and of its result."""
    return {job: (messages, result) for job, messages, result in _RESULTS.fetch(tx, ids)}


def waiting_for(tx: Transaction, upstream: Iterable[int]) -> list[tuple[JobRecord, int, str]]:
    """The steps that wait for these jobs, each with the upstream job's id and its name in `After`."""
    return [(JobRecord._make(row[:-2]), row[-2], row[-1]) for row in _WAITING.fetch(tx, upstream)]


def awaited_among(tx: Transaction, ids: Iterable[int]) -> set[int]:
    """Those of the ids that some step is linked to."""
    return {job for (job,) in _UPSTREAM.fetch(tx, ids)}


def waiting_counts(tx: Transaction, series: Iterable[str]) -> dict[tuple[str, str], int]:
    """How many jobs of each series and slot wait for their `After`."""
    return {(name, slot): count for name, slot, count in _WAITING_COUNTS.fetch(tx, series)}


def skipped_behind(tx: Transaction, upstream: Iterable[int]) -> list[JobRecord]:
    return list({row[0]: JobRecord._make(row) for row in _SKIPPED.fetch(tx, upstream)}.values())


def release(tx: Transaction, steps: Sequence[JobRecord]) -> None:
    """Have the steps wait their turn like any job that has just come due."""
    if steps:
        _RELEASE.run_each(tx, [(job.id, tx.now, None) for job in steps])
        queue.make_due(tx, steps)


def wait_again(tx: Transaction, steps: Sequence[tuple[JobRecord, str | None, Reason]]) -> None:
    """Move skipped steps from the history back to the stage UPSTREAM. Each comes with its spec and its reason."""
    if steps:
        revised = attrgetter(*REVISED)
        _REOPEN.run_each(tx, [(job.id, why.dump(), spec, *revised(job)) for job, spec, why in steps])
        _ALWAYS.run_each(tx, [(job.id, True) for job, _, _ in steps])
        counters.take(tx, "reopened")
