"""Deciding what people are told. Messages are queued in the transaction that gives cause for them."""

from __future__ import annotations

import json
import uuid

from tasktree import clock
from tasktree.notify.recipients import channels_of
from tasktree.secrets import Secrets
from tasktree.settings import Settings
from tasktree.store import outbox, policy, queue, schedules
from tasktree.store.claims import Ending
from tasktree.store.database import Transaction
from tasktree.store.records import FAILURES, JobRecord, NewJob, Outcome

_LONGEST_DETAIL = 4000


def job_ended(tx: Transaction, settings: Settings, ending: Ending) -> None:
    """A schedule's failure is told once, until it recovers. A one-off job's end is always told."""
    job, outcome = ending.job, ending.outcome
    failed = outcome in FAILURES
    if not failed and outcome is not Outcome.SUCCEEDED:
        return
    turned = False
    if job.schedule:
        turned = schedules.set_alarm(tx, job.series, job.slot, "failure", raised=failed)
        if job.due and ending.report.started and ending.report.started - job.due <= settings.late_after:
            schedules.set_alarm(tx, job.series, job.slot, "late", raised=False)
    wanted = policy.load(job.policy).notify_on
    if failed:
        if "failure" in wanted and (turned or not job.schedule):
            _queue(tx, settings, job, "failure", _past_tense(outcome), _account(ending))
    elif turned and "recovery" in wanted:
        _queue(tx, settings, job, "success", "recovered", _account(ending))
    elif "success" in wanted:
        _queue(tx, settings, job, "success", "succeeded", _account(ending))


def late(tx: Transaction, settings: Settings, job: JobRecord | NewJob, due: int, cause: str) -> None:
    """Told once, until a job of the schedule starts on time."""
    wanted = "late" in policy.load(job.policy).notify_on
    if wanted and schedules.set_alarm(tx, job.series, job.slot, "late", raised=True):
        _queue(tx, settings, job, "warning", "is late", [f"Due: {clock.iso(due)}", f"Reason: {cause}"])


def find_late(tx: Transaction, settings: Settings) -> None:
    for job in queue.waiting_since(tx, tx.now - settings.late_after):
        late(tx, settings, job, job.due or 0, f"job {job.handle} is still waiting to start")


def _past_tense(outcome: Outcome) -> str:
    return "was interrupted" if outcome is Outcome.INTERRUPTED else outcome.replace("_", " ")


def _account(ending: Ending) -> list[str]:
    job, report = ending.job, ending.report
    result = report.shown_result or report.result
    facts = {
        "Reason": ending.reason and str(ending.reason),
        "Result": result and json.dumps(json.loads(result), ensure_ascii=False),
        "Messages": report.messages and "\n".join(json.loads(report.messages)[-10:]),
        "Due": clock.iso(job.due),
        "Ended": clock.iso(int(ending.ended)),
        "Attempt": job.attempt > 1 and str(job.attempt),
        "Server": job.server,
        "Log": f"tasktree logs {job.handle}",
    }
    return [f"{name}: {value[:_LONGEST_DETAIL]}" for name, value in facts.items() if value]


def _queue(
    tx: Transaction, settings: Settings, job: JobRecord | NewJob, kind: str, what: str, lines: list[str]
) -> None:
    title = " ".join(f"{job.name} {what}".split())
    body = "\n".join([f"{job.schedule or job.name} {what}.", "", *lines])
    hide = Secrets(settings.secrets).hide
    payload = json.dumps(
        {"title": f"[tasktree] {hide(title)}", "body": hide(body), "kind": kind, "id": uuid.uuid4().hex}
    )
    recipients = policy.load(job.policy).notify
    channels = dict.fromkeys(
        channel for recipient in recipients for channel in channels_of(recipient, settings)
    )
    outbox.add(tx, outbox.Kind.MESSAGE, [(channel, payload) for channel in channels])
