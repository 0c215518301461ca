"""Why a schedule did or did not run at a moment, from the records first and then from its rule."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from tasktree.insight.why.explanation import Explanation, ExplanationKind
from tasktree.insight.why.inquiry import Inquiry
from tasktree.insight.why.jobs import START_ONE
from tasktree.insight.why.schedule_history import StatusPeriod
from tasktree.planner import CatchUp, OnHoliday, Timing, excludes, first_due, may_have_moved, plan
from tasktree.recurrence.series import Position
from tasktree.recurrence.zones import DAY, day_of
from tasktree.scheduling.endings import upstream
from tasktree.store.active import queue
from tasktree.store.finished import history_search
from tasktree.store.records import JobRecord, Source
from tasktree.text.reasons import Code

_REACH = 1100  # More records than one catch-up makes.
_MOST_TOLD = 4


def explain_moment(inquiry: Inquiry, first: int, last: int) -> Explanation:
    """What became of the first occurrence in a range of seconds, or why there is none."""
    window = history_search.around(inquiry.tx, inquiry.series, first, _REACH)
    records = window.records + queue.active(inquiry.tx, [inquiry.series])
    if not window.whole and not any(job.due == first for job in records if _is_scheduled(job)):
        # After a change of the clock, or a very long job, a record lies far from its neighbours.
        known = {job.id for job in records}
        far = history_search.covering(inquiry.tx, inquiry.series, first, last, _REACH)
        records += [job for job in far if job.id not in known]
    scheduled = [job for job in records if _is_scheduled(job)]
    hits = [
        (due, job) for job in scheduled if (due := _hit(inquiry, job, scheduled, first, last)) is not None
    ]
    if hits:
        due = min(due for due, _ in hits)
        found = _recorded(inquiry, [job for at, job in hits if at == due], due)
        found = _caught_up_after(inquiry, found, scheduled, due).adding(_moved_here(inquiry, scheduled, due))
        return found if due == first else found.adding(f"That was the occurrence of {inquiry.when(due)}.")
    found = _caught_up_after(inquiry, _unrecorded(inquiry, scheduled, first, last), scheduled, first)
    if found.due is not None:
        found = found.adding(_moved_here(inquiry, scheduled, found.due))
    unseen = inquiry.history.at(first).status == "unseen" and found.kind is not ExplanationKind.INVALID
    if unseen and (stopped := inquiry.stopped(inquiry.history.at(math.inf))):
        # It may have been stopped then too, with no agent there to record that.
        found = found.adding(stopped.text)
    for job in records:
        began = job.started is not None and first <= job.started < last + 1
        if began or (job.source == Source.BACKFILL and job.due is not None and first <= job.due <= last):
            told = inquiry.explain_job(job)
            return told if found.due is None else found.adding(told.text)
    return found


def _moved_here(inquiry: Inquiry, scheduled: Sequence[JobRecord], due: int) -> str:
    timing = inquiry.schedule.timing if due > inquiry.tx.now else inquiry.history.at(due).timing
    earlier = max((each for each in _dues(scheduled) if each < due), default=timing.file_last_run)
    return inquiry.daylight_saving(timing, due, earlier)


def _hit(
    inquiry: Inquiry, job: JobRecord, scheduled: Sequence[JobRecord], first: int, last: int
) -> int | None:
    """The record's first occurrence in the range."""
    assert job.due is not None
    end = job.due if job.last_due is None else job.last_due
    if job.due > last or end < first:
        return None
    if job.due >= first:
        return job.due
    # A skip range stores only its first and last time, and a range of holidays may overlap one of missed runs.
    timing = inquiry.history.at(first).timing
    wanted = (True, False) if job.code is Code.DISABLED else (job.code is Code.HOLIDAY,)
    found = [
        first_due(timing, position, first, min(last, end), on_holiday=each)
        for position in _origins(inquiry, timing, scheduled, job.due)
        for each in wanted
    ]
    return min((due for due in (*found, end) if due is not None and due <= last), default=None)


def _origins(
    inquiry: Inquiry, timing: Timing, scheduled: Sequence[JobRecord], latest: int
) -> Iterator[Position]:
    """Where an interval may be counted from: a due time, and for runs that holidays moved, one before those."""
    yield Position(latest)
    holidays = timing.holidays
    if holidays and timing.on_holiday == OnHoliday.NEXT:
        today = day_of(inquiry.zone, latest)
        days = [day for day in range(today - 7, today + 1) if holidays.has(day)]
        earlier = [due for due in _dues(scheduled) if days and day_of(inquiry.zone, due) < days[0]]
        if earlier:
            yield Position(max(earlier))


def _recorded(inquiry: Inquiry, jobs: list[JobRecord], due: int) -> Explanation:
    """Explain an occurrence from its records, of which there is one for each server or database."""
    by_slot = {job.slot: job for job in sorted(jobs, key=lambda job: (job.skips is None, job.id))}
    jobs = sorted(by_slot.values(), key=lambda job: (job.skips is not None, job.slot))
    told = [inquiry.skipped(job, due) if job.skips else inquiry.explain_job(job) for job in jobs[:_MOST_TOLD]]
    if len({each.text for each in told}) == 1:
        return told[0]
    text = " ".join(f"{job.slot}: {each.text}" for job, each in zip(jobs, told, strict=False))
    return told[0]._replace(text=text).adding("`tasktree history` has the rest." if jobs[_MOST_TOLD:] else "")


def _caught_up_after(
    inquiry: Inquiry, found: Explanation, scheduled: Sequence[JobRecord], moment: int
) -> Explanation:
    """Name the job that made up for a time in which the file was invalid or absent."""
    period = inquiry.history.at(moment)
    if found.job or period.until is None or period.status not in ("invalid", "removed"):
        return found
    misses = [job for job in scheduled if job.skips and (job.due or 0) <= moment <= (job.last_due or 0)]
    if misses and not any(upstream.record_of(job).made_up for job in misses):
        return found
    for job in scheduled if misses or period.timing.catch_up is not CatchUp.NONE else ():
        if not job.skips and moment < (job.due or 0) <= period.until <= job.created < period.until + 60:
            text = f"Afterwards job {job.handle} caught up, at {inquiry.when(job.created)}."
            return found.adding(text)._replace(job=job.handle)
    return found


def _unrecorded(inquiry: Inquiry, scheduled: Sequence[JobRecord], first: int, last: int) -> Explanation:
    schedule, _, cursor, situation = inquiry.state
    now, period = inquiry.tx.now, inquiry.history.at(first)
    timing = schedule.timing if first > now else period.timing
    is_on_again = situation.disabled_until is not None and first >= situation.disabled_until
    if not (is_on_again and period.status == "disabled") and (stopped := inquiry.stopped(period)):
        return stopped
    if timing.recurrence is None:
        if schedule.error and period.status == "unseen":
            return Explanation(
                ExplanationKind.INVALID, f"{schedule.subject.capitalize()} is invalid: {schedule.error}"
            )
        if schedule.on_arrival:
            kind = schedule.work_item_type
            text = f"It has no due times: a job starts whenever a work item of the type {kind} waits."
            past = f"None began at {inquiry.when(first)}." if first <= now else ""
            return Explanation(ExplanationKind.NOT_AN_OCCURRENCE, text).adding(past)
        return Explanation(ExplanationKind.MANUAL, "It had no Schedule then, so it ran only by hand.")
    latest = max((due for due in _dues(scheduled) if due < first), default=None)
    if first > now and (ahead := plan(timing, cursor, now, situation).cursor).done < first:
        origin = ahead.position
    elif cursor and cursor.done < first:
        origin = cursor.position
    elif latest is not None:
        unmoved = (due for due in _dues(scheduled) if due < first and not may_have_moved(timing, due))
        origin = Position(max(unmoved, default=latest))
    elif timing.file_last_run is not None and timing.file_last_run < first:
        origin = Position(timing.file_last_run)
    else:
        origin = Position(first - 1, fresh=True)
    due = first_due(timing, origin, first, last)
    if due is None:
        if (holiday := first_due(timing, origin, first, last, on_holiday=True)) is not None:
            return inquiry.holiday(timing, holiday)
        exclusion = excludes(timing, first, None if origin.fresh else origin.moment)
        words = exclusion.words if exclusion else f"it runs {timing.recurrence.words(first)}"
        found = Explanation(
            ExplanationKind.NOT_AN_OCCURRENCE, f"{inquiry.when(first)} is not an occurrence: {words}."
        )
        return found.adding(_neighbours(inquiry, timing, origin, scheduled, latest, last))
    if due > now:
        text = f"It will be due at {inquiry.when(due)}{inquiry.if_unattended()}."
        return Explanation(ExplanationKind.WAITING, text, None, due)
    return _without_trace(inquiry, period, scheduled, due, counted_on=not origin.fresh)


def _without_trace(
    inquiry: Inquiry, period: StatusPeriod, scheduled: Sequence[JobRecord], due: int, *, counted_on: bool
) -> Explanation:
    """Explain an occurrence that the rule gives but that has no record."""
    cursor, recurrence = inquiry.state.cursor, period.timing.recurrence
    days = inquiry.settings.history_days
    if due < inquiry.tx.now - days * DAY and cursor:
        return Explanation(
            ExplanationKind.UNKNOWN, f"That is before the {days:g} days of history that are kept."
        )
    last_run = period.timing.file_last_run  # A Last run shows that the schedule is older than its file.
    is_newer = inquiry.history.modified > due and (last_run is None or last_run > due)
    if period.status == "unseen" and (cursor or is_newer):
        return inquiry.not_loaded(period, due)
    if cursor is None or cursor.done < due:
        if inquiry.uptime.absence(due, inquiry.zone) is None and inquiry.uptime.planning:
            return Explanation(ExplanationKind.DUE, "It is due, and about to start.", None, due)
        return inquiry.missed(period, due).adding("" if inquiry.uptime.planning else f"S{START_ONE[1:]}.")
    if cursor.owed == due and cursor.owed_at is not None:
        return inquiry.missed(period, due).adding(f"It will be caught up at {inquiry.when(cursor.owed_at)}.")
    if recurrence and recurrence.interval and not counted_on:
        text = f"{inquiry.when(due)} is not an occurrence: its interval had not begun to count."
        return Explanation(ExplanationKind.NOT_AN_OCCURRENCE, text)
    following = min(
        (job for job in scheduled if (job.due or 0) > due and not job.skips),
        key=lambda job: job.due or 0,
        default=None,
    )
    if following and recurrence and recurrence.interval:
        # An interval is caught up under a new due time, from which it then counts.
        text = f"It was caught up by job {following.handle}, at {inquiry.when(following.created)}."
        return inquiry.missed(period, due).adding(text)._replace(job=following.handle)
    if inquiry.uptime.absence(due, inquiry.zone):
        return inquiry.missed(period, due)
    text = "The store has no record of it; the file's Last run may have marked it as done."
    return Explanation(ExplanationKind.UNKNOWN, text, None, due)


def _neighbours(
    inquiry: Inquiry,
    timing: Timing,
    origin: Position,
    scheduled: Sequence[JobRecord],
    latest: int | None,
    last: int,
) -> str:
    coming = [due for due in _dues(scheduled) if due > last]
    if (named := first_due(timing, origin, last + 1, last + 366 * DAY)) is not None:
        coming.append(named)
    near = [inquiry.when(due) for due in (latest, min(coming, default=None)) if due is not None]
    return f"The nearest {'are' if near[1:] else 'is'} at {' and '.join(near)}." if near else ""


def _is_scheduled(job: JobRecord) -> bool:
    return job.source == Source.SCHEDULE and job.due is not None


def _dues(scheduled: Sequence[JobRecord]) -> Iterator[int]:
    return (due for job in scheduled for due in (job.due, job.last_due) if due is not None)
