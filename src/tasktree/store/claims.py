"""Jobs in an agent's hands. A claim is the agent's id with the attempt's number; only its holder may finish."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, bindparam, func, or_, select

from tasktree.store import counters, logs, queue
from tasktree.store.database import Transaction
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


_HELD = jobs.c.stage >= Stage.CLAIMED.value
_CLAIMS = RECORDS.add_columns(func.coalesce(jobs.c.spec, schedules.c.spec), schedules.c.properties).outerjoin(
    schedules, schedules.c.series == jobs.c.series
)
# Not `stage = READY`, which a database with old statistics would answer by reading the whole queue.
_STILL_READY = _CLAIMS.where(
    jobs.c.id.in_(bindparam("ids", expanding=True)), func.coalesce(jobs.c.stage, -1) == Stage.READY.value
)
_OWNED = select(jobs.c.id, jobs.c.attempt, jobs.c.cancel, jobs.c.reason).where(
    _HELD, jobs.c.agent == bindparam("agent")
)
_LANE_RIVAL = select(jobs.c.id).where(
    _HELD,
    jobs.c.sync,
    jobs.c.server == bindparam("server"),
    jobs.c.agent != bindparam("agent"),
    or_(jobs.c.started.is_(None), jobs.c.started > bindparam("since")),
)


@functools.cache
def _ready_query(narrow: bool) -> Select[*tuple[Any, ...]]:
    query = _CLAIMS.where(
        jobs.c.stage == Stage.READY.value,
        jobs.c.sync == bindparam("sync"),
        or_(jobs.c.pinned.is_(None), jobs.c.pinned == bindparam("server")),
    )
    if narrow:
        query = query.where(or_(jobs.c.series == bindparam("series"), jobs.c.mutex == bindparam("mutex")))
    return query.order_by(*BY_TURN).limit(bindparam("most"))


def ready(
    tx: Transaction, server: str, *, sync: bool, most: int, near: JobRecord | None = None
) -> list[Claim]:
    """The next jobs that a server may start. `near` keeps to one job and those that it may wait for."""
    values = {"server": server.casefold(), "sync": sync, "most": most}
    if near:
        values |= {"series": near.series, "mutex": near.mutex}
    return _claims(tx, _ready_query(near is not None), values)


def still_ready(tx: Transaction, ids: Sequence[int]) -> dict[int, Claim]:
    return {claim.job.id: claim for claim in _claims(tx, _STILL_READY, {"ids": ids})} if ids else {}


def _claims(tx: Transaction, query: Select[*tuple[Any, ...]], values: dict[str, Any]) -> list[Claim]:
    rows = tx.connection.execute(query, values).all()
    return [
        Claim(JobRecord._make(row[:-2]), row[-2], row[-1], logs.length(tx, row.id) if row.attempt > 1 else 0)
        for row in rows
    ]


def take(tx: Transaction, ids: Sequence[int], agent: str, server: str, *, running: bool) -> None:
    if ids:
        stage, started = (Stage.RUNNING, tx.now) if running else (Stage.CLAIMED, None)
        values = {"stage": stage.value, "agent": agent, "server": server, "started": started}
        tx.connection.execute(BY_ID, [{"job": job, **values} for job in ids])


def lane_taken(tx: Transaction, agent: str, server: str, since: float) -> bool:
    """Whether another agent of this server holds a sync job that started after `since`, or is about to."""
    return tx.connection.scalar(_LANE_RIVAL, {"agent": agent, "server": server, "since": since}) is not None


def owned(tx: Transaction, agent: str) -> dict[int, Held]:
    rows = tx.connection.execute(_OWNED, {"agent": agent}).all()
    return {job: Held(attempt, reason if cancel else None) for job, attempt, cancel, reason in rows}


def load(tx: Transaction) -> dict[str, int]:
    """How many jobs each agent holds."""
    query = select(jobs.c.agent, func.count()).where(_HELD).group_by(jobs.c.agent)
    return dict(tx.connection.execute(query).all())


def held_by(tx: Transaction, agent: str) -> list[JobRecord]:
    return queue.records(tx.connection.execute(RECORDS.where(_HELD, jobs.c.agent == agent)))


def report(tx: Transaction, reports: Iterable[tuple[int, Report]]) -> None:
    """Note that jobs run, and how far they have come."""
    if rows := [dict(report._asdict(), job=job, stage=Stage.RUNNING.value) for job, report in reports]:
        tx.connection.execute(BY_ID, rows)


def finish(tx: Transaction, endings: Sequence[Ending]) -> None:
    """Move jobs to the history."""
    if not endings:
        return
    rows = [
        {
            **report._asdict(),
            "job": job.id,
            "stage": None,
            "ordinal": ordinal,
            "outcome": outcome.value,
            "reason": reason,
            "ended": ended,
        }
        for ordinal, (job, outcome, reason, ended, report) in zip(
            counters.take(tx, "ordinal", len(endings)), endings, strict=True
        )
    ]
    tx.connection.execute(BY_ID, rows)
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
