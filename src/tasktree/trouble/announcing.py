"""Telling people of trouble that lasts: once when it begins, and again every `remind_after`.

What was told is in the store's alarms, which change in the commit that queues the messages. So neither a restart
nor a second agent repeats one.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from tasktree.content.item import SAVED
from tasktree.host import clock
from tasktree.notify import messages
from tasktree.notify.messages import ChannelAndPayload, Notification
from tasktree.settings import Settings
from tasktree.settings.policies import OCCASIONS
from tasktree.store import schedules
from tasktree.store.active import claims
from tasktree.store.database import Transaction
from tasktree.store.finished import verdicts
from tasktree.store.operating import alarms, outbox
from tasktree.store.operating.alarms import FAILING, RECOVERED, STEADY_AFTER, UNSTEADY, Alarm, Key
from tasktree.store.records import Source
from tasktree.tasks.policy import default_audience, own_audience
from tasktree.trouble.model import Trouble, TroubleKind
from tasktree.trouble.schedules import ScheduleIndex, is_readable

_MOST_SINGLE_MESSAGES = 10
_MOST_LINES = 100
_DAY = 86400
_WAIT_FOR_HOOKS = 5
"""A schedule that a feature's code saves or deletes lacks its command for a moment, which is no news."""
_BETWEEN_DEADLINES = 3600
"""Of one schedule's runs that are at risk, or overdue, people are told once in so many seconds at most."""
_BETWEEN_BACKLOGS = 3600
"""The same for a task whose jobs from code are late."""
_FROM_CODE = "from code"
_ENDED_BY_JOBS = TroubleKind.FAILING, TroubleKind.LATE, UNSTEADY
_FAILURES = TroubleKind.FAILING, TroubleKind.INVALID, TroubleKind.OVERDUE
_TITLES = {
    TroubleKind.STORE: "The store needs attention",
    TroubleKind.TREES_DIFFER: "Agents have different sites",
    TroubleKind.INVALID: "{name} is invalid",
    TroubleKind.OVERDUE: "{name} is overdue",
    TroubleKind.AT_RISK: "{name} is at risk of missing its deadline",
    TroubleKind.STUCK: "{name} is stuck",
    TroubleKind.FAILING: "{name} failed",
    TroubleKind.LATE: "{name} is late",
    TroubleKind.OWED: "{name} has runs that are owed",
    TroubleKind.SET_ASIDE: "Work items were set aside",
    TroubleKind.UNCONSUMED: "Work items wait for a schedule",
    TroubleKind.UNDELIVERED: "Messages cannot be sent",
}
Audience = dict[str, Sequence[str]]
"""`notify` and `notify_on`, as far as a schedule's own file has them."""


class _Notice(NamedTuple):
    trouble: Trouble
    is_reminder: bool


class Announcement:
    """What the list of trouble calls for, given the alarms as this transaction sees them."""

    def __init__(
        self, tx: Transaction, settings: Settings, found: Sequence[Trouble], index: ScheduleIndex
    ) -> None:
        self._tx = tx
        self._settings = settings
        self._old = {alarm.key: alarm for alarm in alarms.every(tx)}
        present = {_key_of(trouble) for trouble in found}
        self._new = dict(self._lasting(present))
        self._about_unsteady: list[ChannelAndPayload] = []
        for alarm in [each for each in self._new.values() if each.kind == UNSTEADY]:
            self._follow_unsteady(alarm, present)
        self._notices: dict[tuple[TroubleKind, tuple[str, ...]], list[_Notice]] = {}
        named_before = _last_named(tx, found)
        for trouble in found:
            self._consider(trouble, _audience_of(trouble, settings, named_before, index))

    @property
    def is_empty(self) -> bool:
        return self._old == self._new

    def save(self) -> None:
        alarms.save(self._tx, self._old, self._new)
        outbox.add(self._tx, outbox.OutboxKind.MESSAGE, [*self._about_unsteady, *self._entries()])

    def _lasting(self, present: Collection[Key]) -> Iterator[tuple[Key, Alarm]]:
        any_stuck = any(alarm.kind == TroubleKind.STUCK for alarm in self._old.values())
        held = {job.id for job in claims.held(self._tx)} if any_stuck else set()
        for key, alarm in self._old.items():
            # It lasts while its job does, even if that job's agent is quiet.
            if alarm.kind == TroubleKind.STUCK:
                lasts = alarm.job in held
            elif alarm.kind == TroubleKind.UNDELIVERED:  # It may be newer than the list.
                lasts = alarm.is_recent(self._tx.now)
            elif alarm.kind == TroubleKind.LATE and alarm.slot == _FROM_CODE:
                lasts = key in present or abs(self._tx.now - (alarm.told or 0)) < _BETWEEN_BACKLOGS
            elif alarm.kind == RECOVERED:
                lasts = alarm.job is not None or abs(self._tx.now - alarm.since) < STEADY_AFTER
            # The alarm stays a day after nothing is owed, so that people are told at most once a day.
            elif alarm.kind == TroubleKind.OWED:
                lasts = key in present or (alarm.told is not None and abs(self._tx.now - alarm.told) < _DAY)
            elif alarm.kind in (TroubleKind.AT_RISK, TroubleKind.OVERDUE):
                # The alarm stays until the deadline, which is in `seen`, so that a risk that comes and goes is told
                # once.
                quiet_until = max(alarm.seen, alarm.told + _BETWEEN_DEADLINES) if alarm.told else 0
                lasts = key in present or self._tx.now < quiet_until
            else:
                lasts = key in present or alarm.kind in _ENDED_BY_JOBS
            if lasts:
                yield key, alarm

    def _follow_unsteady(self, alarm: Alarm, present: Collection[Key]) -> None:
        """Remind people of it, or send the message that was held if the task has become steady."""
        now, held = self._tx.now, alarms.WithheldMessages(*json.loads(alarm.message or ""))
        if abs(now - alarm.seen) >= STEADY_AFTER:
            del self._new[alarm.key]
            failing = self._new.get((alarm.series, "", FAILING))
            is_trouble = any(
                (alarm.series, "", kind) in present for kind in (TroubleKind.FAILING, TroubleKind.OWED)
            )
            if is_trouble or not failing:  # Otherwise it has been disabled or dismissed since it failed.
                self._about_unsteady += held.entries
                if failing and held.entries:
                    self._new[failing.key] = failing._replace(told=now)
        elif 0 < self._settings.remind_after <= abs(now - (alarm.told or 0)):
            self._new[alarm.key] = alarm._replace(told=now)
            body = f"{held.name} still fails and recovers by turns.\n\nSince: {clock.iso(int(alarm.since))}"
            message = Notification("failure", f"{held.name} is unsteady (reminder)", body, alarm.job)
            self._about_unsteady += messages.to_site(self._settings, held.recipients, message)

    def _consider(self, trouble: Trouble, recipients: tuple[str, ...]) -> None:
        now, alarm = self._tx.now, self._new.get(key := _key_of(trouble))
        if alarm is None:
            if not _begins_an_alarm(trouble, recipients):
                return
            alarm = Alarm(*key, min(trouble.since or now, now), trouble.deadline or now, job=trouble.job_id)
        # The first message of a failure is sent when the job ends.
        is_reminder = alarm.told is not None or trouble.kind is TroubleKind.FAILING
        if trouble.kind is TroubleKind.FAILING and (trouble.series, "", UNSTEADY) in self._new:
            is_due = False
        elif trouble.kind is TroubleKind.OWED and alarm.told is not None:
            # The alarm outlasts the trouble by up to a day, so what is owed now may be news.
            is_reminder = (trouble.since or 0) <= alarm.told
            wait = self._settings.remind_after if is_reminder else _DAY
            is_due = wait > 0 and max(wait, _DAY) <= abs(now - alarm.told)
        elif trouble.deadline not in (None, alarm.seen):  # It is about another run than the alarm.
            is_reminder, is_due = False, abs(now - (alarm.told or 0)) >= _BETWEEN_DEADLINES
            if is_due:
                alarm = Alarm(*key, trouble.since or now, trouble.deadline or now, job=trouble.job_id)
        elif is_reminder:
            # A clock that was set back must not put reminders off.
            is_due = 0 < self._settings.remind_after <= abs(now - (alarm.told or alarm.since))
        else:  # Trouble of the whole site often passes by itself, as during a deploy.
            is_lasting = trouble.series or (trouble.kind is TroubleKind.SET_ASIDE and trouble.schedule)
            wait = _WAIT_FOR_HOOKS if trouble.slot.startswith(SAVED) else self._settings.late_after
            is_due = bool(is_lasting) or now - alarm.since >= wait
        if is_due and recipients:
            alarm = alarm._replace(told=now)
            self._notices.setdefault((trouble.kind, recipients), []).append(_Notice(trouble, is_reminder))
        self._new[key] = alarm

    def _entries(self) -> Iterator[ChannelAndPayload]:
        for (kind, recipients), notices in self._notices.items():
            level = "failure" if kind in _FAILURES else "warning"
            if len(notices) > _MOST_SINGLE_MESSAGES:
                to_send = [_together(level, kind, notices)]
            else:
                to_send = [_alone(self._tx, level, each) for each in notices]
            failing = {each.trouble.slot for each in notices} if kind is TroubleKind.UNDELIVERED else set()
            for message in to_send:
                entries = messages.to_site(self._settings, recipients, message)
                yield from (entry for entry in entries if entry[0] not in failing)


def _key_of(trouble: Trouble) -> Key:
    """Late jobs from code share one alarm for their task or Type, since each may have a name of its own."""
    if trouble.kind is TroubleKind.LATE and (job := trouble.active_job) and job.source == Source.API:
        return verdicts.task_of(job), _FROM_CODE, trouble.kind.value
    return trouble.key


def _begins_an_alarm(trouble: Trouble, recipients: tuple[str, ...]) -> bool:
    if trouble.kind in (TroubleKind.NO_AGENT, TroubleKind.FAILING, TroubleKind.UNDELIVERED):
        # `failing` and `undelivered` raise their alarms when they happen. Without an alarm, they are over.
        return False
    if trouble.kind is TroubleKind.INVALID and trouble.schedule and not trouble.schedule.saved:
        return bool(trouble.series)  # Wait for its series, which it gets when the scheduler registers it.
    if trouble.deadline and not trouble.series:
        return False
    if job := trouble.active_job:
        return bool(recipients) and (
            trouble.kind is TroubleKind.STUCK or job.source in (Source.SCHEDULE, Source.API)
        )
    return True


def _alone(tx: Transaction, level: str, notice: _Notice) -> Notification:
    trouble, job = notice.trouble, notice.trouble.active_job
    name = trouble.schedule.title if trouble.schedule else trouble.name or (job and job.name) or "The site"
    name = trouble.name if trouble.slot.startswith(SAVED) else name
    title = _TITLES[trouble.kind].format(name=name) + (" (reminder)" if notice.is_reminder else "")
    facts = {
        "Schedule": trouble.schedule and trouble.schedule.path,
        "Since": trouble.since and clock.iso(int(trouble.since)),
        "Deadline": clock.iso(trouble.deadline),
        "Due": job and clock.iso(job.due),
        "Server": job and job.server,
        "Log": job and job.started and f"tasktree logs {job.handle}",
    }
    lines = [trouble.message, "", *(f"{name}: {value}" for name, value in facts.items() if value)]
    message = Notification(level, title, "\n".join(lines).rstrip(), trouble.job_id)
    return message._replace(output=messages.last_output(tx, trouble.job_id)) if trouble.job_id else message


def _together(level: str, kind: TroubleKind, notices: Sequence[_Notice]) -> Notification:
    """One message for many schedules, as when one broken command affects thousands."""
    lines = [each.trouble.message for each in notices[:_MOST_LINES]]
    title = f"{len(notices):,} {'schedules are' if notices[0].trouble.series else 'times'} {kind.replace('_', ' ')}"
    reminder = " (reminder)" if all(each.is_reminder for each in notices) else ""
    lines += "", "`tasktree status` shows all that needs attention."
    return Notification(level, title + reminder, "\n".join(lines))


def _last_named(tx: Transaction, found: Sequence[Trouble]) -> dict[str, Audience]:
    """What the files of the invalid schedules said when they were last valid, by series."""
    series = [each.series for each in found if each.kind is TroubleKind.INVALID and each.series]
    return {name: json.loads(text) for name, text in schedules.audiences(tx, series).items()}


def _audience_of(
    trouble: Trouble, settings: Settings, named_before: Mapping[str, Audience], index: ScheduleIndex
) -> tuple[str, ...]:
    """Who is told of it.

    Trouble of the whole site, and that of jobs from code, goes to the `Notify` of `defaults`.
    """
    schedule, occasion = trouble.schedule, trouble.kind.value if trouble.kind in OCCASIONS else "failure"
    if schedule and trouble.kind is TroubleKind.INVALID:
        # Ignore an empty `Notify`: a misspelling of that field may be what made the file invalid.
        own = own_audience(schedule) if is_readable(schedule) else {}
        named = default_audience(settings) | named_before.get(trouble.series, {})
        named |= {field: entries for field, entries in own.items() if entries}
    elif schedule and trouble.series:
        named = {"notify": schedule.notify, "notify_on": tuple(schedule.notify_on)}
    elif trouble.active_job and trouble.active_job.schedule and not trouble.active_job.options:
        # Its schedule is gone.
        return ()
    else:
        named = default_audience(settings)
    recipients = list(named["notify"]) if occasion in named["notify_on"] else []
    if trouble.kind is TroubleKind.SET_ASIDE:
        consumers = list(index.consumers.get(trouble.work_item_type or "", {}).values())
        recipients += [name for each in consumers if occasion in each.notify_on for name in each.notify]
    return tuple(dict.fromkeys(recipients))
