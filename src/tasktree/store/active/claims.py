"""Jobs in an agent's hands. A claim is the agent's id with the attempt's number; only its holder may finish.

Agents do this without the site's lock. So each query that finds jobs to claim or to end also locks their rows,
and finds a job only if it is still at the stage, and with the agent, that the query names.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, literal_column, or_, select, text, union_all

from tasktree.store import logs
from tasktree.store.active import offers, queue
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, Outcome, Stage, UpstreamJob
from tasktree.store.sql import counters
from tasktree.store.sql.job_queries import BY_ID, BY_TURN, IS_ACTIVE, IS_HELD, IS_READY, RECORDS, number
from tasktree.store.sql.prepared import MOST, Lookup, Prepared, UpdateByIds, first_value
from tasktree.store.tables import jobs, schedules
from tasktree.text.reasons import Reason


class Claim(NamedTuple):
    job: JobRecord
    spec: str
    properties: str | None
    """The property bag that earlier runs of its schedule saved."""
    overrides: str | None
    log_length: int
    """How many bytes of log earlier attempts wrote."""
    after: list[UpstreamJob] | None = None
    last_success: int | None = None


class AttemptReport(NamedTuple):
    """What is known of an attempt, so far or in the end. `messages` and the results are JSON."""

    started: float | None = None
    processed: int | None = None
    total: int | None = None
    messages: str | None = None
    awaits: int | None = None
    cpu_seconds: float | None = None
    peak_memory: int | None = None
    result: str | None = None
    shown_result: str | None = None
    """The result without its secrets, if it has any."""
    traceback: str | None = None


class ClaimStatus(NamedTuple):
    """The columns of a claimed job that its agent reads at every commit, to notice a cancellation or a takeover."""

    attempt: int
    cancel: bool | None
    cause: str | None


class Ending(NamedTuple):
    job: JobRecord
    outcome: Outcome
    reason: Reason | None
    ended: float
    report: AttemptReport


_CLAIMS = RECORDS.add_columns(
    func.coalesce(jobs.c.spec, schedules.c.spec), schedules.c.properties, jobs.c.overrides
).outerjoin(schedules, schedules.c.series == jobs.c.series)
_CLAIMS = _CLAIMS.with_for_update(of=jobs)
_WIDTH = len(JobRecord._fields)
# The stage is part of the query, so that a claim does not wait for the rows of jobs that other agents hold.
# `+ 0` keeps the database from going through the index of all ready jobs to find these ids.
_READY_BY_IDS = Lookup(_CLAIMS.where(jobs.c.stage + literal_column("0") == number(Stage.READY)), jobs.c.id)
_IN_LINE = _CLAIMS.where(jobs.c.series == bindparam("series"), jobs.c.slot == bindparam("slot"))
_IN_LINE = _IN_LINE.where(IS_ACTIVE, jobs.c.stage == number(Stage.BLOCKED))
_BEHIND = Prepared(_IN_LINE.order_by(jobs.c.priority.desc(), jobs.c.id).limit(MOST), "series", "slot", "most")
_blocked = jobs.alias("blocked")
_FIRST_BLOCKED = first_value(
    select(_blocked.c.id)
    .where(_blocked.c.series == jobs.c.series, _blocked.c.slot == jobs.c.slot)
    .where(_blocked.c.stage.is_not(None), _blocked.c.stage == number(Stage.BLOCKED))
)
_HAVE_BLOCKED = Lookup(select(jobs.c.id).where(_FIRST_BLOCKED.is_not(None)), jobs.c.id)
_HELD = Prepared(RECORDS.where(IS_HELD))
_OF_AGENT = IS_HELD, jobs.c.agent == bindparam("agent")
_HELD_BY = Prepared(RECORDS.where(*_OF_AGENT).with_for_update(), "agent")
_OWNED = Prepared(
    select(jobs.c.id, *jobs.c[ClaimStatus._fields]).where(*_OF_AGENT).with_for_update(), "agent"
)
_LOCKED = Lookup(RECORDS.with_for_update(), jobs.c.id)
_OF_OTHERS = RECORDS.where(IS_HELD, jobs.c.agent != bindparam("agent"))
_IN_LANE = jobs.c.sync & (jobs.c.server == bindparam("server"))
_HOLDS_MORE = or_(jobs.c.mutex.is_not(None), jobs.c.pool.is_not(None), _IN_LANE)
_SHARING = Lookup(_OF_OTHERS, jobs.c.series, "agent", "server", or_else=_HOLDS_MORE)
_LONG_ENDED = (
    RECORDS.where(jobs.c.ordinal.is_not(None), text("ended - started >= 1"))
    .where(jobs.c.ended > bindparam("since"))
    .order_by(jobs.c.ended.desc())
)
_LONG_RUNNING = RECORDS.where(IS_HELD, jobs.c.started <= bindparam("started_by"))
_LONG = union_all(*(select(each.limit(MOST).subquery()) for each in (_LONG_ENDED, _LONG_RUNNING)))
_LONG_RUNS = Prepared(_LONG, "since", "started_by", "most")
_CLAIM = "stage", "agent", "server", "started", "waits"
_TAKE = Lookup(jobs.update(), jobs.c.id, *_CLAIM)
_TAKE_EACH = UpdateByIds(jobs, *_CLAIM)
_REPORT = UpdateByIds(jobs, "stage", *AttemptReport._fields)
_FINISH = UpdateByIds(jobs, "stage", "ordinal", "outcome", "cause", "ended", *AttemptReport._fields)
_RETRY = Prepared(
    BY_ID, "job", "stage", "attempt", "ready_at", "cause", "agent", "server", *AttemptReport._fields
)


def _for_server(count: int) -> tuple[ColumnElement[bool], list[str]]:
    """The condition that a job may run on a server, and the names of its parameters: the server's name and tags."""
    names = [f"name{place}" for place in range(count)]
    return or_(jobs.c.pinned.is_(None), jobs.c.pinned.in_(list(map(bindparam, names)))), names


@functools.cache
def _ready(count: int, *, near: bool) -> Prepared:
    condition, names = _for_server(count)
    query = (
        _CLAIMS.where(IS_READY, jobs.c.sync == bindparam("sync"), condition).order_by(*BY_TURN).limit(MOST)
    )
    if not near:
        return Prepared(query, "sync", "most", *names)
    shared = "series", "mutex", "pool"
    query = query.where(or_(*(jobs.c[name] == bindparam(name) for name in shared)))
    return Prepared(query, "sync", "most", *names, *shared)


@functools.cache
def _firsts(count: int) -> Prepared:
    condition, names = _for_server(count)
    ready = select(jobs.c.id).where(IS_READY, condition).order_by(*BY_TURN).limit(1).correlate(None)
    firsts = [ready.where(jobs.c.sync == sync).scalar_subquery() for sync in (False, True)]
    return Prepared(union_all(*(RECORDS.where(jobs.c.id == first) for first in firsts)), *names)


def ready(
    tx: Transaction, names: Sequence[str], *, sync: bool, most: int, near: JobRecord | None = None
) -> list[Claim]:
    """The next jobs that are offered to a server, by its name and tags.

    With `near`, only the jobs that share that job's series, mutex or pool.
    """
    shared = (near.series, near.mutex, near.pool) if near else ()
    query = _ready(len(names), near=near is not None)
    return _claims(tx, query.fetch(tx, sync, most, *names, *shared))


def first_ready(tx: Transaction, names: Sequence[str]) -> list[JobRecord]:
    """The first async job and the first sync job that are offered to a server of these names and tags."""
    return list(map(JobRecord._make, _firsts(len(names)).fetch(tx, *names)))


def still_ready(tx: Transaction, ids: Iterable[int]) -> dict[int, Claim]:
    return {each.job.id: each for each in _claims(tx, _READY_BY_IDS.fetch(tx, ids))}


def with_others_behind(tx: Transaction, some: Sequence[JobRecord]) -> list[JobRecord]:
    """Those of the jobs that have another job of their series waiting behind them."""
    found = {job for (job,) in _HAVE_BLOCKED.fetch(tx, [job.id for job in some])}
    return [job for job in some if job.id in found]


def behind(tx: Transaction, job: JobRecord, most: int) -> list[Claim]:
    """The next jobs that wait behind this job in its series and slot."""
    return _claims(tx, _BEHIND.fetch(tx, job.series, job.slot, most))


def _claims(tx: Transaction, rows: Iterable[Sequence[Any]]) -> list[Claim]:
    found = []
    for row in rows:
        job = JobRecord._make(row[:_WIDTH])
        log_length = logs.length(tx, job.id) if job.attempt > 1 else 0
        found.append(Claim._make((job, *row[_WIDTH:], log_length, None, None)))
    return found


def take(tx: Transaction, claimed: Sequence[JobRecord]) -> None:
    """Write down claims. The records already say who holds them, and at which stage."""
    alike: dict[tuple[object, ...], list[int]] = {}
    for job in claimed:
        alike.setdefault((job.stage, job.agent, job.server, job.started, job.waits), []).append(job.id)
    if tx.is_farm and len(alike) > 1:  # On PostgreSQL, one statement costs less than one for each group.
        _TAKE_EACH.run_each(tx, [(job, *values) for values, ids in alike.items() for job in ids])
        return
    for values, ids in alike.items():
        _TAKE.run(tx, ids, *values)


def give_back(tx: Transaction, claimed: Sequence[JobRecord]) -> None:
    """Undo the claims of jobs that never began, and have them wait again."""
    _TAKE.run(tx, [job.id for job in claimed], Stage.BLOCKED.value, None, None, None, None)
    tx.given_back.update(job.id for job in claimed)
    queue.put_back(tx, claimed)


def held(tx: Transaction, agent: str | None = None) -> list[JobRecord]:
    """The claimed and running jobs, of one agent or of all. One agent's rows are locked, so that they can be ended."""
    return list(map(JobRecord._make, _HELD_BY.fetch(tx, agent) if agent else _HELD.fetch(tx)))


def held_by_others(tx: Transaction, agent: str, server: str, series: Collection[str]) -> list[JobRecord]:
    """Other agents' jobs that have one of these series, any mutex or pool, or this server's sync lane."""
    found = _SHARING.fetch(tx, series or [""], agent, server)
    return list({row[0]: JobRecord._make(row) for row in found}.values())


def long_runs(tx: Transaction, since: float, most: int) -> list[JobRecord]:
    """The jobs that took a second or more: the latest `most` that ended after that moment, and as many that run."""
    return list(map(JobRecord._make, _LONG_RUNS.fetch(tx, since, tx.now - 1, most)))


def locked(tx: Transaction, ids: Collection[int]) -> list[JobRecord]:
    """These jobs as they are now, which no agent can change until the commit."""
    found = {row[0]: JobRecord._make(row) for row in _LOCKED.fetch(tx, ids)}
    return [found[job] for job in ids if job in found]


def owned(tx: Transaction, agent: str) -> dict[int, ClaimStatus]:
    return {row[0]: _held(*row[1:]) for row in _OWNED.fetch(tx, agent)}


_held = functools.lru_cache(maxsize=64)(ClaimStatus)  # Nearly all rows are equal, so they share one object.


def report(tx: Transaction, reports: Iterable[tuple[int, AttemptReport]]) -> None:
    """Note that jobs run, and how far they have come."""
    _REPORT.run_each(tx, [(job, Stage.RUNNING.value, *report) for job, report in reports])


def finish(tx: Transaction, endings: Sequence[Ending]) -> None:
    """Move jobs to the history."""
    if not endings:
        return
    ordinals = counters.take(tx, "ordinal", len(endings))
    rows = [
        (job.id, None, ordinal, outcome.value, reason and reason.dump(), ended, *report)
        for ordinal, (job, outcome, reason, ended, report) in zip(ordinals, endings, strict=True)
    ]
    _FINISH.run_each(tx, rows)
    offers.reconsider(tx, [ending.job for ending in endings])


def retry(tx: Transaction, again: Sequence[tuple[JobRecord, float, Reason]]) -> None:
    """End attempts, and queue the next of each for a time."""
    if again:
        rows = [
            (job.id, Stage.DELAYED.value, job.attempt + 1, at, reason.dump(), None, None, *AttemptReport())
            for job, at, reason in again
        ]
        _RETRY.run_each(tx, rows)
        offers.reconsider(tx, [job for job, _, _ in again])
        tx.wake_planner = True


def correct(tx: Transaction, ending: Ending) -> None:
    """Record the real end of an attempt that `was_given_up`."""
    tx.require_site_lock()
    job, outcome, reason, ended, report = ending
    values = {"job": job.id, "outcome": outcome.value, "cause": reason and reason.dump(), "ended": ended}
    tx.connection.execute(BY_ID, report._asdict() | values)


def was_given_up(tx: Transaction, job: JobRecord) -> bool:
    """Whether the history has this attempt, by the agent that the record names, as interrupted."""
    query = select(jobs.c.id).filter_by(id=job.id, agent=job.agent, attempt=job.attempt)
    return tx.connection.scalar(query.filter_by(outcome=Outcome.INTERRUPTED.value)) is not None
