"""The end of an attempt, however it came: a retry, or the history with its events and messages."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence

from tasktree.notify import notifications
from tasktree.settings import Settings
from tasktree.store import claims, logs, outbox, policy, queue, work
from tasktree.store.claims import Ending, Report
from tasktree.store.database import Transaction
from tasktree.store.records import FAILURES, JobRecord, Outcome, Source, Stage


def will_retry(job: JobRecord, outcome: Outcome) -> bool:
    return outcome in FAILURES and not job.cancel and job.attempt <= policy.load(job.policy).retries


def end_attempts(tx: Transaction, settings: Settings, endings: Sequence[Ending]) -> None:
    final = []
    for ending in endings:
        job = ending.job
        if will_retry(job, ending.outcome):
            account = f"attempt {job.attempt} {ending.outcome}: {ending.reason}"
            logs.append(tx, job.id, f"[{account}]\n")
            claims.retry(tx, job, tx.now + policy.load(job.policy).delay_after(job.attempt), account)
        else:
            final.append(ending)
            if policy.load(job.policy).notify:
                notifications.job_ended(tx, settings, ending)
    claims.finish(tx, final)
    if settings.events["job:ended"]:
        outbox.add(tx, outbox.Kind.EVENT, [("job:ended", _event(ending)) for ending in final])


def return_work(tx: Transaction, job: JobRecord, in_hand: int, reason: str | None) -> None:
    """Put back the work items of an attempt that is over. `in_hand` is the one that it never finished, or 0."""
    if in_hand:
        work.fail(tx, job.id, job.run, in_hand, reason or "its job ended", suspect=True)
    work.release(tx, job.id)


def cancel(tx: Transaction, settings: Settings, jobs: Sequence[JobRecord], reason: str) -> None:
    """End the jobs that wait, and ask the agents that hold the others to stop them."""
    waiting = []
    for job in jobs:
        if job.stage is not None and job.stage < Stage.CLAIMED:
            waiting.append(Ending(job, Outcome.CANCELLED, reason, tx.now, Report()))
        elif job.stage is not None and not job.cancel:
            queue.ask_to_cancel(tx, job.id, reason)
    end_attempts(tx, settings, waiting)


def cancel_disabled(tx: Transaction, settings: Settings, series: Iterable[str]) -> None:
    """End the waiting jobs of schedules that are off, but not those that a person asked for."""
    scheduled = [job for job in queue.unstarted(tx, series) if job.source == Source.SCHEDULE]
    cancel(tx, settings, scheduled, "its schedule was disabled")


def _event(ending: Ending) -> str:
    job, outcome, reason, ended, report = ending
    counts = {"started": report.started, "processed": report.processed, "total": report.total}
    record = job._asdict() | counts | {"stage": None, "outcome": outcome, "reason": reason, "ended": ended}
    return json.dumps({"job": record, "messages": report.messages, "result": report.result})
