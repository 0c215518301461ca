"""The end of an attempt, however it came: a retry, or the history with its events and messages."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterable, Sequence

from tasktree.notify import notifications
from tasktree.protocol import Raised
from tasktree.scheduling.endings import judging, releasing, upstream
from tasktree.settings import Settings
from tasktree.store import logs, policy
from tasktree.store.active import claims, links, parking, queue
from tasktree.store.active.claims import AttemptReport, Ending
from tasktree.store.database import Transaction
from tasktree.store.finished import reopening, verdicts
from tasktree.store.operating import outbox
from tasktree.store.records import FAILURES, JobRecord, Outcome, Source, Stage
from tasktree.store.sql import locks
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason

log = logging.getLogger("tasktree")


def error_reason(text: str, raised: Raised | None, hide: Callable[[str], str] = str) -> Reason:
    """The cause of a failure, with the facts that `status.error` and `will_retry` read."""
    reason = reasons.of(Code.ERROR, text=hide(text))
    if raised:
        reason.facts.update(type=raised.type, message=hide(raised.text))
        if raised.asks_for_retry:
            reason.facts["retry_after"] = raised.retry_after
        elif raised.is_listed:
            reason.facts["listed"] = True
    return reason


def will_retry(job: JobRecord, outcome: Outcome, cause: Reason | None) -> bool:
    if outcome not in FAILURES or job.cancel:
        return False
    rules, facts = policy.load(job.policy), cause.facts if cause else {}
    was_asked = "retry_after" in facts
    is_left_out = outcome is Outcome.FAILED and rules.retry_on and not (was_asked or "listed" in facts)
    return not is_left_out and rules.retries_after(job.attempt, was_asked=was_asked)


def end_attempts(tx: Transaction, settings: Settings, endings: Sequence[Ending]) -> None:
    """Record the ends of attempts. The steps that wait for these jobs are released or skipped in the same transaction.

    A job that an agent holds must have been locked when it was read. A waiting job is left alone if an agent has
    claimed it since.
    """
    endings = _without_claimed(tx, endings)
    while endings:
        finished = _end(tx, settings, endings)
        behind = links.waiting_for(tx, [ending.job.id for ending in finished])
        endings = _settle(tx, settings, [step for step, _, _ in behind])


def _without_claimed(tx: Transaction, endings: Sequence[Ending]) -> Sequence[Ending]:
    waited = [ending.job for ending in endings if _waits(ending.job)]
    if not waited:
        return endings
    tx.require_site_lock()
    claimed = {job.id for job in claims.locked(tx, [each.id for each in waited]) if not _waits(job)}
    return [ending for ending in endings if ending.job.id not in claimed]


def _waits(job: JobRecord) -> bool:
    return job.stage is not None and job.stage < Stage.CLAIMED


def settle_steps(tx: Transaction, settings: Settings, waiting: Sequence[JobRecord]) -> None:
    """Release or skip new steps whose upstream jobs have ended already."""
    end_attempts(tx, settings, _settle(tx, settings, waiting))


def skip_steps(tx: Transaction, settings: Settings, skipped: Sequence[tuple[JobRecord, Reason]]) -> None:
    end_attempts(tx, settings, _as_skipped(tx, skipped))


def _settle(tx: Transaction, settings: Settings, waiting: Sequence[JobRecord]) -> list[Ending]:
    """Release the steps that may go on. Returns the endings of skipped and replaced jobs, yet to be recorded."""
    if not waiting:
        return []
    skipped, replaced, _ = releasing.settle(tx, waiting)
    return _as_skipped(tx, skipped) + _cancel(tx, replaced, reasons.of(Code.REPLACED))


def _as_skipped(tx: Transaction, skipped: Sequence[tuple[JobRecord, Reason]]) -> list[Ending]:
    def tell() -> None:
        for job, reason in skipped:
            if policy.load(job.policy).log_activity:
                log.info("%s skipped: %s", job.name, reason, extra={"job": job.handle})

    tx.afterwards.append(tell)
    return [Ending(job, Outcome.SKIPPED, reason, tx.now, AttemptReport()) for job, reason in skipped]


def _end(tx: Transaction, settings: Settings, endings: Sequence[Ending]) -> list[Ending]:
    """Store the endings and queue any retries. Returns the endings of the jobs that are not retried."""
    # Two runs of a schedule must not end at once, or a success could miss the failure that it makes good.
    ran = (ending.job for ending in endings if ending.job.agent and ending.job.source != Source.API)
    locks.take(tx, [("ending", job.series) for job in ran])
    final, retried, again = [], [], []
    restored, now_final = _restore(tx, endings)
    endings = [ending for ending in endings if ending.job.id not in restored]
    for ending in endings:
        job, outcome, cause, *_ = ending
        if will_retry(job, outcome, cause):
            assert cause
            reason = reasons.of(Code.RETRY, attempt=job.attempt, outcome=outcome.value, cause=cause.dump())
            logs.append(tx, job.id, f"[{reason}]\n")
            if (delay := cause.facts.get("retry_after")) is None:
                delay = policy.load(job.policy).delay_after(job.attempt)
            again.append((job, tx.now + delay, reason))
            retried.append(ending)
        else:
            final.append(ending)
    if any(policy.load(ending.job.policy).takes_work for ending in endings):
        tx.wake_agents = True  # Items may wait for a further job.
    if any(ending.job.key or policy.load(ending.job.policy).most_at_once for ending in endings):
        tx.wake_planner = True  # Jobs may be parked behind these.
    reopening.remember_attempts(tx, retried)
    claims.retry(tx, again)
    claims.finish(tx, final)
    ended = final + list(restored.values())
    final += now_final
    judging.jobs_ended(tx, final)
    notifications.jobs_ended(tx, settings, final)
    if settings.events["job:ended"]:
        outbox.add(tx, outbox.OutboxKind.EVENT, [("job:ended", _event(ending)) for ending in final])
    return ended


def _restore(tx: Transaction, endings: Sequence[Ending]) -> tuple[dict[int, Ending], list[Ending]]:
    """Undo the retries that were cancelled before they began, so that each job keeps its earlier ending.

    Returns those cancellations by id, and the failures that have become final because their retry is not made.
    """
    not_begun = [
        each for each in endings if each.outcome is Outcome.CANCELLED and each.report.started is None
    ]
    ids = reopening.restore(tx, [each.job for each in not_begun])
    # Judge them again, since a later run may have succeeded while the retry waited.
    judging.judge_undone(tx, [job.id for job in links.records(tx, ids).values() if verdicts.is_owed(job)])
    for job in ids:
        logs.append(tx, job, "[the further attempt was cancelled before it began]\n")
    return {each.job.id: each for each in not_begun if each.job.id in ids}, list(filter(None, ids.values()))


def give_back(tx: Transaction, settings: Settings, claimed: Sequence[JobRecord]) -> None:
    """Have claimed jobs that never began wait again, or end those that were cancelled meanwhile."""
    if not claimed:
        return
    claims.give_back(tx, [job for job in claimed if not job.cancel])
    cancelled = [
        Ending(job, Outcome.CANCELLED, reasons.load(job.cause), tx.now, AttemptReport())
        for job in claimed
        if job.cancel and job.cause
    ]
    end_attempts(tx, settings, cancelled)


def cancel(tx: Transaction, settings: Settings, jobs: Sequence[JobRecord], reason: Reason) -> None:
    """End the jobs that wait, and ask the agents that hold the others to stop them."""
    end_attempts(tx, settings, _cancel(tx, jobs, reason))


def _cancel(tx: Transaction, jobs: Sequence[JobRecord], reason: Reason) -> list[Ending]:
    waiting, held = [], []
    for job in claims.locked(tx, [each.id for each in jobs]):
        if _waits(job):
            waiting.append(Ending(job, Outcome.CANCELLED, reason, tx.now, AttemptReport()))
        elif job.stage is not None and (not job.cancel or job.code in reasons.SWITCHED_OFF):
            held.append(job.id)
    queue.ask_to_cancel(tx, held, reason)
    return waiting


def cancel_disabled(tx: Transaction, settings: Settings, series: Iterable[str]) -> None:
    """End the jobs of schedules that are off, but not those that a person asked for.

    A job that has begun goes on, and is not tried again. Jobs from code are kept until their task is on again.
    """
    series = list(series)
    parking.take_back(tx, series)
    scheduled = [job for job in queue.scheduled_in(tx, series) if job.code is not Code.RETRY_BY_HAND]
    cancel(tx, settings, scheduled, reasons.of(Code.SCHEDULE_DISABLED))
    behind = links.waiting_for(tx, [job.id for job in scheduled])
    skipped = {step.id: (step, upstream.absent(name, "disabled")) for step, _, name in behind}
    skip_steps(tx, settings, list(skipped.values()))


def _event(ending: Ending) -> str:
    job, outcome, reason, ended, report = ending
    figures = {name: value for name, value in report._asdict().items() if name in JobRecord._fields}
    end = {"stage": None, "outcome": outcome, "cause": reason and reason.dump(), "ended": ended}
    details = {"messages": report.messages, "result": report.result, "traceback": report.traceback}
    return json.dumps({"job": job._asdict() | figures | end, **details})
