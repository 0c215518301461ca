"""What people are told when jobs end or occurrences are late. Messages are queued in the same transaction."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterable, Sequence

from tasktree import clock
from tasktree.notify.recipients import channels_of
from tasktree.secrets import Secrets
from tasktree.settings import Settings
from tasktree.store import alarms, outbox, policy
from tasktree.store.alarms import FAILING, LATE, Alarm, Key
from tasktree.store.claims import Ending
from tasktree.store.database import Transaction
from tasktree.store.records import FAILURES, JobRecord, NewJob, Outcome, Source

_LONGEST_DETAIL = 4000

Entry = tuple[str, str]
"""A channel and a payload, for the outbox."""


def jobs_ended(tx: Transaction, settings: Settings, endings: Sequence[Ending]) -> None:
    """A schedule is failing until its next success, which is told once. A one-off job's end is always told."""
    endings = [each for each in endings if each.job.schedule or policy.load(each.job.policy).notify]
    old = alarms.of_series(tx, [ending.job.series for ending in endings if ending.job.schedule])
    raised, entries = dict(old), []
    for ending in endings:
        job = ending.job
        if ending.outcome in FAILURES:
            entries += _failed(settings, ending, raised)
        elif ending.outcome is Outcome.SUCCEEDED and not _says_nothing(ending, raised):
            had_failed = raised.pop((job.series, job.slot, FAILING), None) if raised else None
            wanted = policy.load(job.policy).notify_on
            if had_failed and "recovery" in wanted:
                entries += _about(settings, job, "success", "recovered", _account(ending))
            elif "success" in wanted:
                entries += _about(settings, job, "success", "succeeded", _account(ending))
        lateness = raised.get((job.series, job.slot, LATE)) if raised else None
        if lateness and _began_on_time(ending, settings, lateness.since):
            del raised[lateness.key]
    alarms.save(tx, old, raised)
    outbox.add(tx, outbox.Kind.MESSAGE, entries)


def job_corrected(tx: Transaction, settings: Settings, ending: Ending) -> None:
    """A job that was recorded as interrupted has ended after all. That counts unless a later one has ended."""
    if any(alarm.job == ending.job.id for alarm in alarms.of_series(tx, [ending.job.series]).values()):
        jobs_ended(tx, settings, [ending])


def late(tx: Transaction, settings: Settings, job: NewJob, due: int, cause: str) -> None:
    """For an occurrence that is late before it has a job. Told once, until a job of the schedule starts on time."""
    alarm = Alarm(job.series, job.slot, LATE, tx.now, tx.now, tx.now)
    if "late" in policy.load(job.policy).notify_on and alarm.key not in alarms.of_series(tx, [job.series]):
        alarms.put(tx, [alarm])
        lines = [f"Due: {clock.iso(due)}", f"Reason: {cause}"]
        outbox.add(tx, outbox.Kind.MESSAGE, _about(settings, job, "warning", "is late", lines))


def message(settings: Settings, recipients: Iterable[str], kind: str, title: str, body: str) -> list[Entry]:
    """`kind` is Apprise's: success, warning or failure."""
    hide = Secrets(settings.secrets).hide
    title = f"[tasktree] {' '.join(hide(title).split())}"
    payload = json.dumps({"title": title, "body": hide(body), "kind": kind, "id": uuid.uuid4().hex})
    channels = dict.fromkeys(channel for each in recipients for channel in channels_of(each, settings))
    return [(channel, payload) for channel in channels]


def _failed(settings: Settings, ending: Ending, raised: dict[Key, Alarm]) -> list[Entry]:
    job, outcome, reason, ended, _ = ending
    tell = "failure" in policy.load(job.policy).notify_on
    if job.schedule:
        alarm = Alarm(job.series, job.slot, FAILING, ended, ended)
        alarm = raised.get(alarm.key, alarm)
        tell = tell and alarm.told is None
        raised[alarm.key] = alarm._replace(
            seen=ended, told=ended if tell else alarm.told, job=job.id, message=reason and reason.dump()
        )
    what = "was interrupted" if outcome is Outcome.INTERRUPTED else outcome.replace("_", " ")
    return _about(settings, job, "failure", what, _account(ending)) if tell else []


def _says_nothing(success: Ending, raised: dict[Key, Alarm]) -> bool:
    """Among jobs that share work items: whether it was left none, or ran alongside one that failed.

    On arrival the latter does count, since that same job may have taken the failed item again.
    """
    job, report, rules = success.job, success.report, policy.load(success.job.policy)
    if rules.concurrency == 1:
        return False
    failure = None if rules.on_arrival else raised.get((job.series, job.slot, FAILING))
    return not report.processed or (failure is not None and (report.started or 0) < failure.seen)


def _began_on_time(ending: Ending, settings: Settings, since: float) -> bool:
    """A job that began before `since` does not count: it may be the very one that made the next late."""
    job, started = ending.job, ending.report.started
    is_first_attempt = job.source == Source.SCHEDULE and job.attempt == 1
    # `ready_at` is the due time, or the end of the wait for those that it comes after.
    return is_first_attempt and started is not None and since <= started <= job.ready_at + settings.late_after


def _account(ending: Ending) -> list[str]:
    job, report = ending.job, ending.report
    result = json.loads(report.shown_result or report.result or "null")
    facts = {
        "Reason": ending.reason and str(ending.reason),
        "Result": None if result is None else json.dumps(result, ensure_ascii=False),
        "Messages": report.messages and "\n".join(json.loads(report.messages)[-10:]),
        "Due": clock.iso(job.due),
        "Ended": clock.iso(int(ending.ended)),
        "Attempt": job.attempt > 1 and str(job.attempt),
        "Server": job.server,
        "Log": f"tasktree logs {job.handle}",
    }
    return [f"{name}: {value[:_LONGEST_DETAIL]}" for name, value in facts.items() if value]


def _about(
    settings: Settings, job: JobRecord | NewJob, kind: str, what: str, lines: list[str]
) -> list[Entry]:
    body = "\n".join([f"{job.schedule or job.name} {what}.", "", *lines])
    return message(settings, policy.load(job.policy).notify, kind, f"{job.name} {what}", body)
