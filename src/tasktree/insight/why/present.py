"""Why a schedule is running now, or is not."""

from __future__ import annotations

import math

from tasktree.insight.why.explanation import Explanation, ExplanationKind
from tasktree.insight.why.inquiry import Inquiry
from tasktree.planner import outlook
from tasktree.recurrence.zones import day_of
from tasktree.scheduling.planning.work_jobs import paused_until, type_of
from tasktree.store import work
from tasktree.store.active import queue, queue_heads
from tasktree.store.finished import history
from tasktree.text.timewords import counted, when


def explain_now(inquiry: Inquiry, held_up: Explanation | None) -> Explanation:
    """`held_up` is given for a step that cannot run because a schedule before it does not."""
    schedule, _, cursor, situation = inquiry.state
    now = inquiry.tx.now
    if heads := queue_heads.of(inquiry.tx, [inquiry.series]):
        more = queue.count_in(inquiry.tx, inquiry.series) - 1
        told = inquiry.explain_job(heads[0]).adding(f"It has {counted(more, 'more job')}." if more else "")
        return told.adding(
            f"{schedule.subject.capitalize()} is invalid: {schedule.error}" if schedule.error else ""
        )
    if stopped := inquiry.stopped(inquiry.history.at(math.inf)):
        return stopped
    recurrence = schedule.timing.recurrence
    seen = outlook(schedule.timing, cursor, now, situation)
    if schedule.on_arrival:
        found = _on_arrival(inquiry)
    elif schedule.kind == "function":
        found = Explanation(ExplanationKind.MANUAL, "It runs when code starts it.")
    elif recurrence is None:
        text = "It has no Schedule, so it runs only when code starts it, or by hand with `tasktree run`."
        found = Explanation(ExplanationKind.MANUAL, text)
    elif seen.expired or seen.next_run is None:
        found = Explanation(
            ExplanationKind.EXPIRED, f"It has expired: no run is left of {recurrence.words()}."
        )
    elif held_up:
        found = held_up
    elif seen.due:
        return Explanation(ExplanationKind.DUE, f"It is due, {inquiry.unattended() or 'and about to start'}.")
    elif not situation.has_work:
        text = f"No work items of the type {schedule.work_item_type} are waiting; it looks again at "
        found = Explanation(
            ExplanationKind.NO_WORK, f"{text}{inquiry.when(seen.next_run)}{inquiry.if_unattended()}."
        )
    else:
        holidays = schedule.timing.holidays
        holiday = holidays and holidays.name(day_of(inquiry.zone, int(now)))
        text = f"Today is a holiday ({holiday})" if holiday else "It is not due"
        text += f"; its next run is at {inquiry.when(seen.next_run)} ({recurrence.words(now)})"
        kind = ExplanationKind.HOLIDAY if holiday else ExplanationKind.WAITING
        found = Explanation(kind, f"{text}{inquiry.if_unattended()}.")
        found = found.adding(inquiry.daylight_saving(schedule.timing, seen.next_run, seen.last_run))
    for last in history.finished(inquiry.tx, [inquiry.series], 1):
        told = (
            inquiry.skipped(last, last.last_due) if last.last_due is not None else inquiry.explain_job(last)
        )
        if told.kind is ExplanationKind.UPSTREAM and last.skips is None and not seen.expired:
            return told.adding(found.text)
        found = found.adding(f"Last time: {told.text[0].lower()}{told.text[1:]}")._replace(job=told.job)
    return found


def _on_arrival(inquiry: Inquiry) -> Explanation:
    """Why a schedule that runs `on arrival` has no job. It has no occurrences, so only its items and jobs can tell."""
    tx, schedule, but = inquiry.tx, inquiry.schedule, inquiry.if_unattended()
    kind, zone = type_of(schedule), schedule.zone
    first = work.next_due(tx, [kind]).get(kind)
    if first is None or first > tx.now:
        then = "as soon as one does" if first is None else f"at {when(first, zone)}, when the next is due"
        text = f"No work item of the type {schedule.work_item_type} waits; a job starts {then}{but}."
        return Explanation(ExplanationKind.NO_WORK, text)
    if not but and (pause := paused_until(tx, inquiry.series)) and pause[0] > tx.now:
        text = f"Work items wait, but the last job failed before taking one; the next starts by {when(pause[0], zone)}."
        return Explanation(ExplanationKind.WAITING, text, pause[1].handle)
    return Explanation(ExplanationKind.DUE, f"Work items wait{but or ', and a job is about to start'}.")
