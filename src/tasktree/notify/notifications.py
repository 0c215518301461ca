"""What people are told when jobs end or occurrences are late. Messages are queued in the same transaction."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence

from tasktree.host import clock
from tasktree.notify import messages
from tasktree.notify.messages import ChannelAndPayload, Notification
from tasktree.protocol import specs
from tasktree.settings import Settings
from tasktree.store import policy, schedules
from tasktree.store.active.claims import Ending
from tasktree.store.database import Transaction
from tasktree.store.finished import covering, history, verdicts
from tasktree.store.operating import alarms, outbox, trouble_queries
from tasktree.store.operating.alarms import FAILING, LATE, RECOVERED, STEADY_AFTER, UNSTEADY, Alarm
from tasktree.store.records import FAILURES, JobRecord, NewJob, Outcome, Source
from tasktree.tasks.policy import default_audience

_UNSTEADY = (
    "It has failed again within an hour of recovering. Its failures and recoveries are not told "
    "until it has gone an hour with only one or the other."
)


def jobs_ended(tx: Transaction, settings: Settings, endings: Sequence[Ending]) -> None:
    """Queue the messages about jobs that have ended. Call it once their verdicts are stored."""
    has_defaults = bool(settings.defaults.get("Notify"))
    of_tasks = [each for each in endings if each.job.schedule or has_defaults]
    entries = _Tasks(tx, settings, of_tasks).entries() if of_tasks else []
    # The site may have named one of these addresses too. It then gets only the fuller message.
    told = {(channel, json.loads(payload)["title"]) for channel, payload in entries}
    for ending in endings:
        if _asked_by_code(ending.job)[0]:
            asked = _as_code_asked(tx, settings, ending)
            entries += [each for each in asked if (each[0], json.loads(each[1])["title"]) not in told]
    outbox.add(tx, outbox.OutboxKind.MESSAGE, entries)


def job_corrected(tx: Transaction, settings: Settings, ending: Ending) -> None:
    """Tell of a job that was recorded as interrupted and has ended after all, unless a later job has ended since."""
    raised = alarms.of_series(tx, [verdicts.task_of(ending.job)])
    if any(alarm.job == ending.job.id for alarm in raised.values()):
        jobs_ended(tx, settings, [ending])


def late(tx: Transaction, settings: Settings, job: NewJob, due: int, cause: str) -> None:
    """For an occurrence that is late before it has a job. Told once, until a job of the schedule starts on time."""
    alarm, rules = Alarm(job.series, job.slot, LATE, tx.now, tx.now, tx.now), policy.load(job.policy)
    if "late" in rules.notify_on and alarm.key not in alarms.of_series(tx, [job.series]):
        alarms.put(tx, [alarm])
        body = f"{job.schedule} is late.\n\nDue: {clock.iso(due)}\nReason: {cause}"
        message = Notification("warning", f"{job.name} is late", body)
        outbox.add(tx, outbox.OutboxKind.MESSAGE, messages.to_site(settings, rules.notify, message))


def _asked_by_code(job: JobRecord) -> tuple[Sequence[str], Sequence[str]]:
    """The options `notify` and `notify_on` that it was started with."""
    rules = policy.load(job.policy)
    return (rules.job_notify, rules.job_notify_on) if job.schedule else (rules.notify, rules.notify_on)


def _as_code_asked(tx: Transaction, settings: Settings, ending: Ending) -> list[ChannelAndPayload]:
    """The messages for a job's option `notify`. They are sent for every job, whatever became of its task's others."""
    (notify, notify_on), has_failed = _asked_by_code(ending.job), ending.outcome in FAILURES
    if has_failed and "failure" in notify_on:
        message = _failure(ending)
    elif ending.outcome is Outcome.SUCCEEDED and "success" in notify_on:
        message = messages.about(ending, "success", "succeeded")
    else:
        return []
    names = [each for each in notify if each.lower() in settings.notifications]
    entries = messages.to_others(settings, [each for each in notify if each not in names], message)
    if names and has_failed:
        message = message._replace(output=messages.last_output(tx, ending.job.id))
    return entries + messages.to_site(settings, names, message)


class _Tasks:
    """Tells of a task's first failure, and of its recovery once it owes nothing. The alarms remember what was told."""

    def __init__(self, tx: Transaction, settings: Settings, endings: Sequence[Ending]) -> None:
        self._tx = tx
        self._settings = settings
        self._endings = [(verdicts.task_of(each.job), each) for each in endings]
        self._old = alarms.of_series(tx, {task for task, _ in self._endings})
        self._raised = dict(self._old)

    def entries(self) -> list[ChannelAndPayload]:
        """The messages to queue. The alarms are saved."""
        entries = []
        for task, ending in self._endings:
            if ending.outcome in FAILURES and not covering.has_later_success(self._tx, ending.job):
                entries += self._failed(task, ending)
            elif ending.outcome is Outcome.SUCCEEDED and not self._says_nothing(task, ending):
                recovery = self._recovery(task, ending) if self._raised else []
                # A success of a job from code is no news for the site's operators.
                entries += recovery or (self._tell(ending, "success") if ending.job.schedule else [])
            lateness = self._raised.get((ending.job.series, ending.job.slot, LATE)) if self._raised else None
            if lateness and _began_on_time(ending, self._settings, lateness.since):
                del self._raised[lateness.key]
        alarms.save(self._tx, self._old, self._raised)
        return entries

    def _failed(self, task: str, ending: Ending) -> list[ChannelAndPayload]:
        now, entries = self._tx.now, []
        failing, recovered = self._alarm(task, FAILING), self._raised.pop((task, "", RECOVERED), None)
        if failing and failing.told is not None and self._was_dismissed(failing, ending.job):
            failing = None
        alarm = failing or Alarm(task, "", FAILING, ending.ended, ending.ended)
        unsteady = self._alarm(task, UNSTEADY)
        if not unsteady and recovered and abs(now - recovered.since) < STEADY_AFTER:
            unsteady = Alarm(task, "", UNSTEADY, now, now, told=now)
            entries = self._tell(ending, "failure", is_unsteady=True)
        if unsteady and not failing:
            self._hold(unsteady._replace(seen=now), ending, self._tell(ending, "failure"))
        elif not unsteady and alarm.told is None and (entries := self._tell(ending, "failure")):
            alarm = alarm._replace(told=ending.ended)
        self._raised[alarm.key] = alarm._replace(seen=ending.ended, job=ending.job.id)
        return entries

    def _recovery(self, task: str, success: Ending) -> list[ChannelAndPayload]:
        now, failing, recovered = self._tx.now, self._alarm(task, FAILING), self._alarm(task, RECOVERED)
        if not (failing or (recovered and recovered.job)) or task in self._still_failing:
            return []
        if failing or not recovered:
            self._raised.pop((task, "", FAILING))
            recovered = Alarm(task, "", RECOVERED, now, now)
        is_whole = task not in self._still_owing and not _has_items_set_aside(self._tx, success.job)
        self._raised[recovered.key] = recovered._replace(job=None if is_whole else success.job.id)
        entries = self._tell(success, "recovery") if is_whole else []
        if unsteady := self._alarm(task, UNSTEADY):
            self._hold(unsteady._replace(seen=now) if failing else unsteady, success, entries)
            return []
        return entries

    def _hold(self, unsteady: Alarm, ending: Ending, entries: list[ChannelAndPayload]) -> None:
        held = alarms.WithheldMessages(ending.job.name, self._recipients(ending.job, "failure"), entries)
        self._raised[unsteady.key] = unsteady._replace(job=ending.job.id, message=json.dumps(held))

    def _tell(self, ending: Ending, occasion: str, *, is_unsteady: bool = False) -> list[ChannelAndPayload]:
        if not (recipients := self._recipients(ending.job, occasion)):
            return []
        if occasion == "failure":
            message = (
                messages.about(ending, "failure", "is unsteady", _UNSTEADY)
                if is_unsteady
                else _failure(ending)
            )
            message = message._replace(output=messages.last_output(self._tx, ending.job.id))
        else:
            message = messages.about(
                ending, "success", "recovered" if occasion == "recovery" else "succeeded"
            )
        return messages.to_site(self._settings, recipients, message)

    def _recipients(self, job: JobRecord, occasion: str) -> Sequence[str]:
        if job.schedule:
            rules = policy.load(job.policy)
            return rules.notify if occasion in rules.notify_on else ()
        named = default_audience(self._settings)
        return named["notify"] if occasion in named["notify_on"] else ()

    def _alarm(self, task: str, kind: str) -> Alarm | None:
        return self._raised.get((task, "", kind))

    @functools.cached_property
    def _still_failing(self) -> set[str]:
        return verdicts.failing(self._tx, self._tasks_with_alarms())

    @functools.cached_property
    def _still_owing(self) -> set[str]:
        return verdicts.owing(self._tx, self._tasks_with_alarms())

    def _tasks_with_alarms(self) -> set[str]:
        failed = {task for task, ending in self._endings if ending.outcome in FAILURES}
        return failed | {alarm.series for alarm in self._old.values()}

    def _was_dismissed(self, failing: Alarm, job: JobRecord) -> bool:
        """Whether a person has dealt with the last failure, so that the next is news again."""
        last = failing.job and failing.job != job.id and history.get(self._tx, failing.job)
        return bool(last and verdicts.of(self._tx, [last]) == [verdicts.Verdict.WAIVED])

    def _says_nothing(self, task: str, success: Ending) -> bool:
        """Whether a consumer's success is no sign of recovery: it got no item, or ran beside a job that failed.

        A job that started on arrival does count if it ran beside a failure, since it may have taken the failed item
        again.
        """
        report, rules = success.report, policy.load(success.job.policy)
        if rules.concurrency == 1 or not rules.takes_work:
            return False
        failure = None if rules.on_arrival else self._alarm(task, FAILING)
        return not report.processed or (failure is not None and (report.started or 0) < failure.seen)


def _failure(ending: Ending) -> Notification:
    outcome = ending.outcome
    what = "was interrupted" if outcome is Outcome.INTERRUPTED else outcome.replace("_", " ")
    return messages.about(ending, "failure", what)


def _has_items_set_aside(tx: Transaction, job: JobRecord) -> bool:
    text = policy.load(job.policy).takes_work and schedules.current_spec(tx, job.series)
    spec = specs.load(text) if text else None
    return isinstance(spec, specs.ConsumerSpec) and bool(
        trouble_queries.count_work_items(tx, spec.work, set_aside=True)
    )


def _began_on_time(ending: Ending, settings: Settings, since: float) -> bool:
    """Whether the job started on time, after `since`. An earlier job may be the very one that made the next late."""
    job, started = ending.job, ending.report.started
    is_first_attempt = job.source == Source.SCHEDULE and job.attempt == 1
    # `ready_at` is the due time, or the end of the wait for those that it comes after.
    return is_first_attempt and started is not None and since <= started <= job.ready_at + settings.late_after
