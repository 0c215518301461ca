"""Why a schedule did or did not run at a moment, from the records first and then from its rule."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence

from tasktree import reasons
from tasktree.insight.why import arrival
from tasktree.insight.why.agent_uptime import AgentUptime
from tasktree.insight.why.explanation import Explanation, Kind
from tasktree.insight.why.jobs import explain_job
from tasktree.insight.why.schedule_history import Period, ScheduleHistory
from tasktree.insight.why.upstream import explain_skip, explain_wait
from tasktree.planner import OnHoliday, Timing, excludes, first_due, may_have_moved, outlook, plan
from tasktree.reasons import Code, Reason
from tasktree.recurrence.daylight_saving import skipped_time_words
from tasktree.recurrence.series import Position
from tasktree.recurrence.zones import DAY, day_of
from tasktree.scheduling.availability import availability
from tasktree.scheduling.schedule_state import ScheduleState
from tasktree.settings import Settings
from tasktree.store import history, history_search, queue
from tasktree.store.database import Store, Transaction
from tasktree.store.records import JobRecord, Outcome, Source, Stage
from tasktree.timewords import counted, when

_REACH = 1100  # More records than one catch-up makes.
_MOST_TOLD = 4
_START_ONE = "start one with `tasktree agent`"


class Inquiry:
    """Questions about one schedule, within one transaction."""

    def __init__(self, store: Store, tx: Transaction, settings: Settings, state: ScheduleState) -> None:
        self._tx, self._settings, self._state = tx, settings, state
        self._schedule, self._series = state.schedule, state.series or ""
        self._zone = self._schedule.zone
        self._uptime = AgentUptime(store, tx)
        self._history = ScheduleHistory(tx, state, settings, self._uptime.last_seen())
        self._availability = functools.cache(lambda: availability(store, tx, settings))
        self._active = queue.active(tx, [self._series])

    def now(self) -> Explanation:
        """Why it is running, or is not."""
        schedule, _, cursor, situation = self._state
        now = self._tx.now
        if self._active:
            more = len(self._active) - 1
            told = self._explain_job(self._active[0]).adding(
                f"It has {counted(more, 'more job')}." if more else ""
            )
            return told.adding(f"Its file is invalid: {schedule.error}" if schedule.error else "")
        if stopped := self._stopped(self._history.at(math.inf)):
            return stopped
        recurrence = schedule.timing.recurrence
        seen = outlook(schedule.timing, cursor, now, situation)
        if schedule.on_arrival:
            found = arrival.explain_now(self._tx, schedule, self._series, self._unattended())
        elif recurrence is None:
            found = Explanation(
                Kind.MANUAL, "It has no Schedule, so it runs only by hand, with `tasktree run`."
            )
        elif seen.expired or seen.next_run is None:
            found = Explanation(Kind.EXPIRED, f"It has expired: no run is left of {recurrence.words()}.")
        elif seen.due:
            return Explanation(Kind.DUE, f"It is due, {self._unattended() or 'and about to start'}.")
        elif not situation.has_work:
            text = f"No work items of the type {schedule.work_item_type} are waiting; it looks again at "
            found = Explanation(Kind.NO_WORK, f"{text}{self._when(seen.next_run)}{self._if_unattended()}.")
        else:
            holidays = schedule.timing.holidays
            holiday = holidays and holidays.name(day_of(self._zone, int(now)))
            text = f"Today is a holiday ({holiday})" if holiday else "It is not due"
            text += f"; its next run is at {self._when(seen.next_run)} ({recurrence.words(now)})"
            found = Explanation(Kind.HOLIDAY if holiday else Kind.WAITING, f"{text}{self._if_unattended()}.")
            found = found.adding(self._daylight_saving(schedule.timing, seen.next_run, seen.last_run))
        for last in history.finished(self._tx, [self._series], 1):
            told = (
                self._skipped(last, last.last_due) if last.last_due is not None else self._explain_job(last)
            )
            if told.kind is Kind.UPSTREAM and last.skips is None and not seen.expired:
                return told.adding(found.text)
            found = found.adding(f"Last time: {told.text[0].lower()}{told.text[1:]}")._replace(job=told.job)
        return found

    def at(self, first: int, last: int) -> Explanation:
        """What became of the first occurrence in a range of seconds, or why there is none."""
        window = history_search.around(self._tx, self._series, first, _REACH)
        records = window.records + self._active
        if not window.whole and not any(job.due == first for job in records if _is_scheduled(job)):
            # After a change of the clock, or a very long job, a record lies far from its neighbours.
            known = {job.id for job in records}
            far = history_search.covering(self._tx, self._series, first, last, _REACH)
            records += [job for job in far if job.id not in known]
        scheduled = [job for job in records if _is_scheduled(job)]
        hits = [
            (due, job) for job in scheduled if (due := self._hit(job, scheduled, first, last)) is not None
        ]
        if hits:
            due = min(due for due, _ in hits)
            found = self._recorded([job for at, job in hits if at == due], due)
            found = self._caught_up_after(found, scheduled, due).adding(self._moved_here(scheduled, due))
            return found if due == first else found.adding(f"That was the occurrence of {self._when(due)}.")
        found = self._caught_up_after(self._unrecorded(scheduled, first, last), scheduled, first)
        if found.due is not None:
            found = found.adding(self._moved_here(scheduled, found.due))
        unseen = self._history.at(first).status == "unseen" and found.kind is not Kind.INVALID
        if unseen and (stopped := self._stopped(self._history.at(math.inf))):
            found = found.adding(stopped.text)  # It may have been so then; no agent was there to note it.
        for job in records:
            began = job.started is not None and first <= job.started < last + 1
            if began or (job.source == Source.BACKFILL and job.due is not None and first <= job.due <= last):
                told = self._explain_job(job)
                return told if found.due is None else found.adding(told.text)
        return found

    def _moved_here(self, scheduled: Sequence[JobRecord], due: int) -> str:
        timing = self._schedule.timing if due > self._tx.now else self._history.at(due).timing
        earlier = max((each for each in _dues(scheduled) if each < due), default=timing.file_last_run)
        return self._daylight_saving(timing, due, earlier)

    def _daylight_saving(self, timing: Timing, due: int, earlier_due: int | None) -> str:
        """A sentence if the clocks went forward at this due time, past the time that was meant."""
        words = timing.recurrence and skipped_time_words(timing.recurrence, due, earlier_due)
        return f"The clocks go forward then: {words}." if words else ""

    def _hit(self, job: JobRecord, scheduled: Sequence[JobRecord], first: int, last: int) -> int | None:
        """The record's first occurrence in the range."""
        assert job.due is not None
        end = job.due if job.last_due is None else job.last_due
        if job.due > last or end < first:
            return None
        if job.due >= first:
            return job.due
        # A stretch keeps only its ends. Those of holidays and of missed days may lie within each other.
        timing = self._history.at(first).timing
        wanted = (True, False) if job.code is Code.DISABLED else (job.code is Code.HOLIDAY,)
        found = [
            first_due(timing, position, first, min(last, end), on_holiday=each)
            for position in self._origins(timing, scheduled, job.due)
            for each in wanted
        ]
        return min((due for due in (*found, end) if due is not None and due <= last), default=None)

    def _origins(self, timing: Timing, scheduled: Sequence[JobRecord], latest: int) -> Iterator[Position]:
        """Where an interval may be counted from: a due time, and for runs that holidays moved, one before those."""
        yield Position(latest)
        holidays = timing.holidays
        if holidays and timing.on_holiday == OnHoliday.NEXT:
            today = day_of(self._zone, latest)
            days = [day for day in range(today - 7, today + 1) if holidays.has(day)]
            earlier = [due for due in _dues(scheduled) if days and day_of(self._zone, due) < days[0]]
            if earlier:
                yield Position(max(earlier))

    def _recorded(self, jobs: list[JobRecord], due: int) -> Explanation:
        """There is a record for each server or database."""
        by_slot = {job.slot: job for job in sorted(jobs, key=lambda job: (job.skips is None, job.id))}
        jobs = sorted(by_slot.values(), key=lambda job: (job.skips is not None, job.slot))
        told = [self._skipped(job, due) if job.skips else self._explain_job(job) for job in jobs[:_MOST_TOLD]]
        if len({each.text for each in told}) == 1:
            return told[0]
        text = " ".join(f"{job.slot}: {each.text}" for job, each in zip(jobs, told, strict=False))
        return (
            told[0]
            ._replace(text=text)
            .adding("`tasktree history` has the rest." if jobs[_MOST_TOLD:] else "")
        )

    def _skipped(self, record: JobRecord, due: int) -> Explanation:
        period = self._history.at(due)
        match reasons.load(record.cause) if record.cause else None:
            case Reason(Code.OVERLAP, facts):
                other = f"job {facts['job']}" if "job" in facts else "an earlier job"
                text = f"It was skipped, because {other} was still {facts.get('state', 'queued')}."
                return Explanation(Kind.OVERLAP, text, facts.get("job"), due)
            case Reason(Code.UPSTREAM) as reason:
                return explain_skip(self._tx, reason, record.due and due, self._zone)
            case Reason(Code.CHAIN_BROKEN | Code.STEP_REMOVED):
                text = f"It was skipped, because {(record.reason or '').rstrip('.')}."
                return Explanation(Kind.UPSTREAM, text, record.handle, due)
            case Reason(Code.MISSED, facts) if "together" in facts:
                text = (
                    "It was missed: a later run's wait ended at the same time, and its Catch up is not `all`."
                )
                return Explanation(Kind.MISSED, text, None, due)
            case Reason(Code.MISSED):
                return self._missed(period, due)
            case Reason(Code.HOLIDAY):
                # A run that was moved leaves no such record, so this one could not be moved.
                return self._holiday(dataclasses.replace(period.timing, on_holiday=OnHoliday.SKIP), due)
            case Reason(Code.DISABLED):
                found = self._stopped(period) if period.status == "disabled" else None
                text = (
                    f"It was disabled then, and passed over at {self._when(record.ended or record.created)}."
                )
                return (found or Explanation(Kind.DISABLED, text))._replace(due=due)
            case Reason(Code.NO_WORK):
                return Explanation(Kind.NO_WORK, f"It was skipped, because {record.reason}.", None, due)
        return Explanation(
            Kind.UNKNOWN, f"It was skipped: {record.reason or 'no reason is on record'}.", None, due
        )

    def _missed(self, period: Period, due: int) -> Explanation:
        if stopped := self._stopped(period):
            return stopped._replace(due=due)
        if period.status == "unseen" and period.until is not None and self._state.cursor:
            return self._not_loaded(period, due)
        cause = self._uptime.absence(due, self._zone) or (
            "the agent did not get to it in time: the machine slept, its clock jumped, or the store was away"
        )
        return Explanation(Kind.MISSED, f"It was missed, because {cause}.", None, due)

    def _not_loaded(self, period: Period, due: int) -> Explanation:
        if self._state.cursor and period.until is not None:
            text = f"No agent had loaded it yet; that happened at {self._when(period.until)}."
        else:
            saved = self._when(min(self._history.modified, self._tx.now))
            text = f"No agent has loaded it yet, and its file is newer than that: it was saved at {saved}."
        absence = self._uptime.absence(due, self._zone)
        return Explanation(Kind.NOT_LOADED, text, None, due).adding(f"N{absence[1:]}." if absence else "")

    def _caught_up_after(
        self, found: Explanation, scheduled: Sequence[JobRecord], moment: int
    ) -> Explanation:
        """Name the job that made up for a time in which the file was invalid or absent."""
        period = self._history.at(moment)
        if found.job or period.until is None or period.status not in ("invalid", "removed"):
            return found
        for job in scheduled:
            if not job.skips and moment < (job.due or 0) <= period.until <= job.created < period.until + 60:
                text = f"Afterwards job {job.handle} caught up, at {self._when(job.created)}."
                return found.adding(text)._replace(job=job.handle)
        return found

    def _holiday(self, timing: Timing, due: int) -> Explanation:
        exclusion = excludes(timing, due)
        words = exclusion.words if exclusion and exclusion.part == "holiday" else "that day was a holiday"
        return Explanation(Kind.HOLIDAY, f"It does not run at {self._when(due)}: {words}.", None, due)

    def _stopped(self, period: Period) -> Explanation | None:
        if period.since is None or period.status == "active":
            return None
        since = self._when(period.since)
        if period.until is not None:
            verb, dates = "was", f"from {since} to {self._when(period.until)}"
        else:
            verb, dates = "has been", f"since {since}"
        if period.status == "invalid":
            return Explanation(Kind.INVALID, f"Its file {verb} invalid {dates}: {period.problem}")
        if period.status == "removed":
            return Explanation(Kind.NOT_LOADED, f"Its file {verb} absent {dates}.")
        if period.until is None and not self._schedule.enabled:
            dates += ", by `Only in`" if self._schedule.for_other_environment else ", in its own file"
        elif period.until is None and self._history.switched_off is not None:
            dates = f"since {self._when(self._history.switched_off)}"
            until = self._state.situation.disabled_until
            dates += f", until {self._when(until)}" if until else "; `tasktree enable` turns it on"
        return Explanation(Kind.DISABLED, f"It {verb} disabled {dates}.")

    def _unrecorded(self, scheduled: Sequence[JobRecord], first: int, last: int) -> Explanation:
        schedule, _, cursor, situation = self._state
        now, period = self._tx.now, self._history.at(first)
        timing = schedule.timing if first > now else period.timing
        is_on_again = situation.disabled_until is not None and first >= situation.disabled_until
        if not (is_on_again and period.status == "disabled") and (stopped := self._stopped(period)):
            return stopped
        if timing.recurrence is None:
            if schedule.error and period.status == "unseen":
                return Explanation(Kind.INVALID, f"Its file is invalid: {schedule.error}")
            if schedule.on_arrival:
                return arrival.explain_moment(schedule, first, now)
            return Explanation(Kind.MANUAL, "It had no Schedule then, so it ran only by hand.")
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
                return self._holiday(timing, holiday)
            exclusion = excludes(timing, first, None if origin.fresh else origin.moment)
            words = exclusion.words if exclusion else f"it runs {timing.recurrence.words(first)}"
            found = Explanation(Kind.NOT_AN_OCCURRENCE, f"{self._when(first)} is not an occurrence: {words}.")
            return found.adding(self._neighbours(timing, origin, scheduled, latest, last))
        if due > now:
            return Explanation(
                Kind.WAITING, f"It will be due at {self._when(due)}{self._if_unattended()}.", None, due
            )
        return self._without_trace(period, scheduled, due, counted_on=not origin.fresh)

    def _without_trace(
        self, period: Period, scheduled: Sequence[JobRecord], due: int, *, counted_on: bool
    ) -> Explanation:
        """The rule names the moment, but no record does."""
        cursor, recurrence = self._state.cursor, period.timing.recurrence
        if due < self._tx.now - self._settings.history_days * DAY and cursor:
            days = self._settings.history_days
            return Explanation(Kind.UNKNOWN, f"That is before the {days:g} days of history that are kept.")
        last_run = period.timing.file_last_run  # A Last run shows that the schedule is older than its file.
        is_newer = self._history.modified > due and (last_run is None or last_run > due)
        if period.status == "unseen" and (cursor or is_newer):
            return self._not_loaded(period, due)
        if cursor is None or cursor.done < due:
            if self._uptime.absence(due, self._zone) is None and self._uptime.planning:
                return Explanation(Kind.DUE, "It is due, and about to start.", None, due)
            return self._missed(period, due).adding("" if self._uptime.planning else f"S{_START_ONE[1:]}.")
        if cursor.owed == due and cursor.owed_at is not None:
            return self._missed(period, due).adding(f"It will be caught up at {self._when(cursor.owed_at)}.")
        if recurrence and recurrence.interval and not counted_on:
            text = f"{self._when(due)} is not an occurrence: its interval had not begun to count."
            return Explanation(Kind.NOT_AN_OCCURRENCE, text)
        following = min(
            (job for job in scheduled if (job.due or 0) > due and not job.skips),
            key=lambda job: job.due or 0,
            default=None,
        )
        if self._uptime.absence(due, self._zone) or (recurrence and recurrence.interval and following):
            found = self._missed(period, due)
            if following and recurrence and recurrence.interval:
                # An interval is caught up under a new due time, from which it then counts.
                found = found.adding(
                    f"It was caught up by job {following.handle}, at {self._when(following.created)}."
                )
                return found._replace(job=following.handle)
            return found
        text = "The store has no record of it; the file's Last run may have marked it as done."
        return Explanation(Kind.UNKNOWN, text, None, due)

    def _neighbours(
        self, timing: Timing, origin: Position, scheduled: Sequence[JobRecord], latest: int | None, last: int
    ) -> str:
        coming = [due for due in _dues(scheduled) if due > last]
        if (named := first_due(timing, origin, last + 1, last + 366 * DAY)) is not None:
            coming.append(named)
        near = [self._when(due) for due in (latest, min(coming, default=None)) if due is not None]
        return f"The nearest {'are' if near[1:] else 'is'} at {' and '.join(near)}." if near else ""

    def _unattended(self) -> str:
        if self._uptime.planning:
            return ""
        if self._settings.frequency == 0:
            return "but scheduling is turned off: the config's frequency is 00:00:00"
        return f"but no agent is running; {_START_ONE}"

    def _if_unattended(self) -> str:
        return f", {words}" if (words := self._unattended()) else ""

    def _explain_job(self, job: JobRecord) -> Explanation:
        if job.stage == Stage.UPSTREAM:
            return explain_wait(self._tx, job, self._zone)
        if job.outcome == Outcome.SKIPPED and job.code not in (Code.SERVER_GONE, Code.SERVER_DRAINED):
            return self._skipped(job, job.due or int(job.created))
        return explain_job(job, self._availability(), self._uptime, self._history, self._zone)

    def _when(self, moment: float) -> str:
        return when(moment, self._zone)


def _is_scheduled(job: JobRecord) -> bool:
    return job.source == Source.SCHEDULE and job.due is not None


def _dues(scheduled: Sequence[JobRecord]) -> Iterator[int]:
    return (due for job in scheduled for due in (job.due, job.last_due) if due is not None)
