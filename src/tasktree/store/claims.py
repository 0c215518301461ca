"""Jobs in an agent's hands. A claim is the agent's id with the attempt's number; only its holder may finish."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Integer, bindparam, func, or_, select

from tasktree.store import counters, logs, queue
from tasktree.store.database import Transaction
from tasktree.store.prepared import Prepared
from tasktree.store.queue import BY_ID, BY_TURN, RECORDS
from tasktree.store.records import JobRecord, Outcome, Stage
from tasktree.store.tables import jobs, schedules


class Claim(NamedTuple):
    job: JobRecord
    spec: str
    properties: str | None
    """What earlier runs of its schedule saved."""
    log_length: int
    """What earlier attempts wrote."""


class Report(NamedTuple):
    """What is known of an attempt, so far or in the end. `messages` and `result` are JSON."""

    started: float | None = None
    processed: int | None = None
    total: int | None = None
    messages: str | None = None
    result: str | None = None


class Ending(NamedTuple):
    job: JobRecord
    outcome: Outcome
    reason: str | None
    ended: float
    report: Report


class Held(NamedTuple):
    attempt: int
    cancel: str | None
    """Why it should stop, once someone has asked."""


_SERVER = JobRecord._fields.index("server")
_FOR_SERVER = or_(jobs.c.pinned.is_(None), jobs.c.pinned == bindparam("server"))
_HELD = jobs.c.stage >= Stage.CLAIMED.value
_CLAIMS = RECORDS.add_columns(func.coalesce(jobs.c.spec, schedules.c.spec), schedules.c.properties).outerjoin(
    schedules, schedules.c.series == jobs.c.series
)
# Not `stage = READY`, which a database with old statistics would answer by reading the whole queue.
_STILL_READY = _CLAIMS.where(
    jobs.c.id.in_(bindparam("ids", expanding=True)),
    func.coalesce(jobs.c.stage, -1) == Stage.READY.value,
    _FOR_SERVER,
)
_OWNED = Prepared(
    select(jobs.c.id, jobs.c.attempt, jobs.c.cancel, jobs.c.reason).where(
        _HELD, jobs.c.agent == bindparam("agent")
    ),
    "agent",
)
_LANE_RIVAL = select(jobs.c.id).where(
    _HELD,
    jobs.c.sync,
    jobs.c.server == bindparam("server"),
    jobs.c.agent != bindparam("agent"),
    or_(jobs.c.started.is_(None), jobs.c.started > bindparam("since")),
)


_READY = (
    _CLAIMS.where(
        jobs.c.stage == Stage.READY.value,
        jobs.c.sync == bindparam("sync"),
        _FOR_SERVER,
    )
    .order_by(*BY_TURN)
    .limit(bindparam("most", type_=Integer))
)
_ANY_READY = Prepared(_READY, "server", "sync", "most")
_NEAR = or_(jobs.c.series == bindparam("series"), jobs.c.mutex == bindparam("mutex"))
_READY_NEAR = Prepared(_READY.where(_NEAR), "server", "sync", "most", "series", "mutex")
_TAKE = Prepared(BY_ID, "job", "stage", "agent", "server", "started")
_REPORT = Prepared(BY_ID, "job", "stage", *Report._fields)
_FINISH = Prepared(BY_ID, "job", "stage", "ordinal", "outcome", "reason", "ended", *Report._fields)


def ready(
    tx: Transaction, server: str, *, sync: bool, most: int, near: JobRecord | None = None
) -> list[Claim]:
    """The next jobs that a server may start. `near` keeps to one job and those that it may wait for."""
    if near:
        return _claims(
            tx, _READY_NEAR.fetch(tx, server.casefold(), sync, most, near.series, near.mutex), server
        )
    return _claims(tx, _ANY_READY.fetch(tx, server.casefold(), sync, most), server)


def still_ready(tx: Transaction, server: str, ids: Sequence[int]) -> dict[int, Claim]:
    rows = tx.connection.execute(_STILL_READY, {"ids": ids, "server": server.casefold()}).all() if ids else []
    return {claim.job.id: claim for claim in _claims(tx, rows, server)}


def _claims(tx: Transaction, rows: Iterable[Sequence[Any]], server: str) -> list[Claim]:
    found = []
    for row in rows:
        job = JobRecord._make((*row[:_SERVER], server, *row[_SERVER + 1 : -2]))
        found.append(Claim(job, row[-2], row[-1], logs.length(tx, job.id) if job.attempt > 1 else 0))
    return found


def take(tx: Transaction, ids: Sequence[int], agent: str, server: str, *, running: bool) -> None:
    stage, started = (Stage.RUNNING.value, tx.now) if running else (Stage.CLAIMED.value, None)
    _TAKE.run_each(tx, [(job, stage, agent, server, started) for job in ids])


def lane_taken(tx: Transaction, agent: str, server: str, since: float) -> bool:
    """Whether another agent of this server holds a sync job that started after `since`, or is about to."""
    return tx.connection.scalar(_LANE_RIVAL, {"agent": agent, "server": server, "since": since}) is not None


def owned(tx: Transaction, agent: str) -> dict[int, Held]:
    rows = _OWNED.fetch(tx, agent)
    return {job: Held(attempt, reason if cancel else None) for job, attempt, cancel, reason in rows}


def load(tx: Transaction) -> dict[str, int]:
    """How many jobs each agent holds."""
    query = select(jobs.c.agent, func.count()).where(_HELD).group_by(jobs.c.agent)
    return dict(tx.connection.execute(query).all())


def held_by(tx: Transaction, agent: str) -> list[JobRecord]:
    return queue.records(tx.connection.execute(RECORDS.where(_HELD, jobs.c.agent == agent)))


def report(tx: Transaction, reports: Iterable[tuple[int, Report]]) -> None:
    """Note that jobs run, and how far they have come."""
    _REPORT.run_each(tx, [(job, Stage.RUNNING.value, *report) for job, report in reports])


def finish(tx: Transaction, endings: Sequence[Ending]) -> None:
    """Move jobs to the history."""
    if not endings:
        return
    ordinals = counters.take(tx, "ordinal", len(endings))
    rows = [
        (job.id, None, ordinal, str(outcome), reason, ended, *report)
        for ordinal, (job, outcome, reason, ended, report) in zip(ordinals, endings, strict=True)
    ]
    _FINISH.run_each(tx, rows)
    queue.unblock(tx, [ending.job for ending in endings])


def retry(tx: Transaction, job: JobRecord, at: float, reason: str) -> None:
    """End an attempt and queue the next."""
    values = {"stage": Stage.DELAYED.value, "attempt": job.attempt + 1, "ready_at": at, "reason": reason}
    tx.connection.execute(
        BY_ID, {"job": job.id, "agent": None, "server": None, **Report()._asdict(), **values}
    )
    queue.unblock(tx, [job])
    tx.news = True


def correct(tx: Transaction, agent: str, ending: Ending) -> None:
    """Record the real end of an attempt that was given up for dead, unless another attempt has followed."""
    job, outcome, reason, ended, report = ending
    if was_given_up(tx, agent, job):
        values = dict(report._asdict(), job=job.id, outcome=outcome.value, reason=reason, ended=ended)
        tx.connection.execute(BY_ID, values)


def was_given_up(tx: Transaction, agent: str, job: JobRecord) -> bool:
    """Whether the history has this attempt of the agent's as interrupted."""
    query = select(jobs.c.id).where(
        jobs.c.id == job.id,
        jobs.c.agent == agent,
        jobs.c.attempt == job.attempt,
        jobs.c.outcome == Outcome.INTERRUPTED.value,
    )
    return tx.connection.scalar(query) is not None
