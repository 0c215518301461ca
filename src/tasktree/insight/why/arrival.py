"""Why a schedule that runs `on arrival` has no job. It has no occurrences, so only its items and jobs can tell."""

from __future__ import annotations

from tasktree.insight.why.explanation import Explanation, Kind
from tasktree.scheduling.planning.work_jobs import paused_until, type_of
from tasktree.store import work
from tasktree.store.database import Transaction
from tasktree.tasks.schedule import Schedule
from tasktree.text.timewords import when


def explain_now(tx: Transaction, schedule: Schedule, series: str, unattended: str) -> Explanation:
    """For one with no active job. `unattended` says why no agent would start one, or is empty."""
    kind, zone = type_of(schedule), schedule.zone
    but = f", {unattended}" if unattended else ""
    first = work.next_due(tx, [kind]).get(kind)
    if first is None or first > tx.now:
        then = "as soon as one does" if first is None else f"at {when(first, zone)}, when the next is due"
        text = f"No work item of the type {schedule.work_item_type} waits; a job starts {then}{but}."
        return Explanation(Kind.NO_WORK, text)
    if not unattended and (pause := paused_until(tx, series)) and pause[0] > tx.now:
        text = f"Work items wait, but the last job failed before taking one; the next starts by {when(pause[0], zone)}."
        return Explanation(Kind.WAITING, text, pause[1].handle)
    return Explanation(Kind.DUE, f"Work items wait{but or ', and a job is about to start'}.")


def explain_moment(schedule: Schedule, moment: int, now: float) -> Explanation:
    """For a time at which none of its jobs began."""
    text = (
        f"It has no due times: a job starts whenever a work item of the type {schedule.work_item_type} waits."
    )
    past = f"None began at {when(moment, schedule.zone)}." if moment <= now else ""
    return Explanation(Kind.NOT_AN_OCCURRENCE, text).adding(past)
