"""Telling people of trouble that lasts: once when it begins, and again every `remind_after`.

What was told is in the store's alarms, which change in the commit that queues the messages. So neither a restart
nor a second agent repeats one.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tasktree import clock
from tasktree.notify import notifications
from tasktree.settings import Settings
from tasktree.store import alarms, claims, outbox
from tasktree.store.alarms import Alarm, Key
from tasktree.store.database import Transaction
from tasktree.store.records import Source
from tasktree.trouble import audience
from tasktree.trouble.model import Kind, Trouble

_MOST_SINGLE_MESSAGES = 10
_MOST_LINES = 100
_ENDED_BY_JOBS = Kind.FAILING, Kind.LATE
_TITLES = {
    Kind.STORE: "The store needs attention",
    Kind.TREES_DIFFER: "Agents have different sites",
    Kind.INVALID: "{name} is invalid",
    Kind.STUCK: "{name} is stuck",
    Kind.FAILING: "{name} failed",
    Kind.LATE: "{name} is late",
    Kind.SET_ASIDE: "Work items were set aside",
    Kind.UNCONSUMED: "Work items wait for a schedule",
    Kind.UNDELIVERED: "Messages cannot be sent",
}


class _Notice(NamedTuple):
    trouble: Trouble
    is_reminder: bool


class Announcement:
    """What the list of trouble calls for, given the alarms as this transaction sees them."""

    def __init__(self, tx: Transaction, settings: Settings, found: Sequence[Trouble]) -> None:
        self._tx = tx
        self._settings = settings
        self._old = {alarm.key: alarm for alarm in alarms.every(tx)}
        self._new = dict(self._lasting({trouble.key for trouble in found}))
        self._notices: dict[tuple[Kind, tuple[str, ...]], list[_Notice]] = {}
        last_named = audience.last_named(tx, found)
        for trouble in found:
            self._consider(trouble, audience.of(trouble, settings, last_named))

    @property
    def is_empty(self) -> bool:
        return self._old == self._new

    def save(self) -> None:
        alarms.save(self._tx, self._old, self._new)
        outbox.add(self._tx, outbox.Kind.MESSAGE, list(self._entries()))

    def _lasting(self, present: Collection[Key]) -> Iterator[tuple[Key, Alarm]]:
        any_stuck = any(alarm.kind == Kind.STUCK for alarm in self._old.values())
        held = {job.id for job in claims.held(self._tx)} if any_stuck else set()
        for key, alarm in self._old.items():
            if alarm.kind == Kind.STUCK:  # It lasts while its job does, even if that job's agent is quiet.
                lasts = alarm.job in held
            elif alarm.kind == Kind.UNDELIVERED:  # It may be newer than the list.
                lasts = alarm.is_recent(self._tx.now)
            else:
                lasts = key in present or alarm.kind in _ENDED_BY_JOBS
            if lasts:
                yield key, alarm

    def _consider(self, trouble: Trouble, recipients: tuple[str, ...]) -> None:
        now, alarm = self._tx.now, self._new.get(trouble.key)
        if alarm is None:
            if not _begins_an_alarm(trouble, recipients):
                return
            alarm = Alarm(*trouble.key, min(trouble.since or now, now), now, job=trouble.job_id)
        is_reminder = alarm.told is not None or trouble.kind is Kind.FAILING  # A job's end tells that first.
        if is_reminder:
            # A clock that was set back must not put reminders off.
            is_due = 0 < self._settings.remind_after <= abs(now - (alarm.told or alarm.since))
        else:  # Trouble of the whole site often passes by itself, as during a deploy.
            is_due = bool(trouble.series) or now - alarm.since >= self._settings.late_after
        if is_due and recipients:
            alarm = alarm._replace(told=now)
            self._notices.setdefault((trouble.kind, recipients), []).append(_Notice(trouble, is_reminder))
        self._new[trouble.key] = alarm

    def _entries(self) -> Iterator[notifications.Entry]:
        for (kind, recipients), notices in self._notices.items():
            level = "failure" if kind in (Kind.FAILING, Kind.INVALID) else "warning"
            texts = (
                [_together(kind, notices)] if len(notices) > _MOST_SINGLE_MESSAGES else map(_alone, notices)
            )
            failing = {each.trouble.slot for each in notices} if kind is Kind.UNDELIVERED else set()
            for title, body in texts:
                entries = notifications.message(self._settings, recipients, level, title, body)
                yield from (entry for entry in entries if entry[0] not in failing)


def _begins_an_alarm(trouble: Trouble, recipients: tuple[str, ...]) -> bool:
    if trouble.kind in (Kind.NO_AGENT, Kind.FAILING, Kind.UNDELIVERED):
        return False  # The last two are raised where they happen, so this one has ended since.
    if trouble.kind is Kind.INVALID and trouble.schedule:
        return bool(trouble.series)  # It gets one in a moment, when the scheduler registers it.
    if job := trouble.active_job:
        return bool(recipients) and (trouble.kind is Kind.STUCK or job.source == Source.SCHEDULE)
    return True


def _alone(notice: _Notice) -> tuple[str, str]:
    trouble, job = notice.trouble, notice.trouble.active_job
    title = _TITLES[trouble.kind].format(name=trouble.schedule.title if trouble.schedule else "The site")
    facts = {
        "Schedule": trouble.schedule and trouble.schedule.path,
        "Since": trouble.since and clock.iso(int(trouble.since)),
        "Due": job and clock.iso(job.due),
        "Server": job and job.server,
        "Log": job and job.started and f"tasktree logs {job.handle}",
    }
    lines = [trouble.message, "", *(f"{name}: {value}" for name, value in facts.items() if value)]
    return title + (" (reminder)" if notice.is_reminder else ""), "\n".join(lines).rstrip()


def _together(kind: Kind, notices: Sequence[_Notice]) -> tuple[str, str]:
    """One broken command, or one hung job, can be the cause for thousands of schedules."""
    lines = [each.trouble.message for each in notices[:_MOST_LINES]]
    title = f"{len(notices):,} {'schedules are' if notices[0].trouble.series else 'times'} {kind}"
    reminder = " (reminder)" if all(each.is_reminder for each in notices) else ""
    return title + reminder, "\n".join([*lines, "", "`tasktree status` shows all that needs attention."])
