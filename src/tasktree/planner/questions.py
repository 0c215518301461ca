"""Questions about a schedule, all answered by the code that the agent itself follows."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from math import floor
from typing import NamedTuple

from tasktree.planner.backlog import backlog, count
from tasktree.planner.cursor import Cursor
from tasktree.planner.decide import certain_start, plan
from tasktree.planner.model import OnHoliday, Plan, Situation, Timing
from tasktree.planner.moves import LONGEST_MOVE, working_day
from tasktree.planner.reconcile import reconcile
from tasktree.recurrence import Exclusion
from tasktree.recurrence.series import HORIZON, Position, occurrences
from tasktree.recurrence.zones import DAY, FIRST_MOMENT, LAST_MOMENT, day_of, from_wall, to_date, to_wall

_IDLE = Situation()
_DIRECTIONS = {OnHoliday.SKIP: 0, OnHoliday.NEXT: 1, OnHoliday.PREVIOUS: -1}


class Outlook(NamedTuple):
    last_run: int | None
    next_run: int | None
    due: bool
    expired: bool


def upcoming(timing: Timing, cursor: Cursor | None, now: float, situation: Situation) -> Iterator[int]:
    """When jobs would start if an agent ran from now on, jobs took no time and work items always waited."""
    now = max(now, situation.disabled_until or now)
    situation = situation.at(now)
    idle = dataclasses.replace(situation, running=False, queued=False, has_work=True)
    return _starts(timing, plan(timing, cursor, now, idle), floor(now))


def _starts(timing: Timing, step: Plan, now: int) -> Iterator[int]:
    while True:
        for _ in step.runs:
            yield now
        if step.wake is None:
            return
        now = _skip_rest_of_holiday(timing, now, step.wake)
        step = plan(timing, step.cursor, now, _IDLE)


def _skip_rest_of_holiday(timing: Timing, now: int, wake: int) -> int:
    """Nothing starts on a holiday, so the rest of one is planned in a single step."""
    if timing.holidays and timing.recurrence:
        zone = timing.recurrence.zone
        day = day_of(zone, wake)
        if day == day_of(zone, now) and timing.holidays.has(day):
            return max(wake, from_wall(zone, (day + 1) * DAY) - 1)
    return wake


def outlook(timing: Timing, cursor: Cursor | None, now: float, situation: Situation) -> Outlook:
    """A schedule's last and next run. `due` is true if an agent would create a job for it now."""
    current, second = reconcile(timing, cursor, now, situation)[0], floor(now)
    if situation.disabled_until is not None:
        return Outlook(current.last_run, next(upcoming(timing, cursor, now, situation), None), False, False)
    # A whole plan might have to count years of missed runs.
    start = certain_start(timing, current, second, situation)
    if start is not None:
        return Outlook(current.last_run, start, start == second, False)
    step = plan(timing, cursor, now, situation)
    if step.runs:
        return Outlook(current.last_run, second, True, False)
    return Outlook(step.cursor.last_run, next(_starts(timing, step, second), None), False, step.expired)


def idle_until(timing: Timing, cursor: Cursor, now: float, situation: Situation) -> int | None:
    """When the schedule is next due, if a plan would do nothing until then. None if only a whole plan can tell."""
    current, skips, notes = reconcile(timing, cursor, now, situation)
    if current != cursor or skips or notes:
        return None
    start = certain_start(timing, cursor, floor(now), situation)
    return start if start is not None and start > now else None


def excludes(timing: Timing, moment: int, last_run: int | None = None) -> Exclusion | None:
    """Why no job is due at this moment, or None if one is. See `Recurrence.excludes` for `last_run`."""
    recurrence, holidays = timing.recurrence, timing.holidays
    if recurrence is None:
        return Exclusion("manual", "it has no Schedule, so it runs only by hand")
    exclusion = recurrence.excludes(moment, last_run)
    if holidays is None:
        return exclusion
    direction = _DIRECTIONS[timing.on_holiday]
    day, time = divmod(to_wall(recurrence.zone, moment), DAY)
    if exclusion is None and (name := holidays.name(day)):
        then = f", so it moves to {to_date(working_day(holidays, day, direction))}" if direction else ""
        return Exclusion("holiday", f"{to_date(day)} is a holiday ({name}){then}")
    if exclusion and direction and exclusion.part not in ("start", "end"):
        for source in _holidays_moved_to(timing, day):
            meant = from_wall(recurrence.zone, source * DAY + time)
            counts = recurrence.interval is None or (last_run is not None and last_run < meant)
            if counts and recurrence.excludes(meant, last_run) is None:
                return None
    return exclusion


def occurrence_before(timing: Timing, due: int) -> int | None:
    """The latest earlier time that calls for a job. An interval is counted back from `due`."""
    if (recurrence := timing.recurrence) is None:
        return None
    zone, step = recurrence.zone, recurrence.interval
    # A postponed run is found only by counting from before its holiday.
    margin = LONGEST_MOVE if timing.holidays and timing.on_holiday == OnHoliday.NEXT and not step else 0
    span = 2 * (step or 30)
    while True:
        start = max(due - span, FIRST_MOMENT)
        if step and step % DAY == 0 and start > FIRST_MOMENT:  # Whole days keep their time of day.
            start = from_wall(zone, to_wall(zone, due) - span)
        found = backlog(timing, recurrence, Cursor(done=max(start - margin, FIRST_MOMENT)), due - 1).due
        if found and found[-1].last > start:
            return found[-1].last
        if span > HORIZON or start < (recurrence.start or FIRST_MOMENT + 1):
            return None
        span *= 8


def skipped_times(timing: Timing, first: int, last: int, size: int) -> list[int] | None:
    """List the due times of a skip from its first, last and `size`. None if `timing` does not give those times."""
    if (recurrence := timing.recurrence) is None:
        return None
    # A skipped run may have been moved from an earlier holiday, so count from before that. An interval cannot be
    # counted from an earlier point.
    start = first if recurrence.interval or not timing.holidays else max(first - LONGEST_MOVE, FIRST_MOMENT)
    for each in timing, dataclasses.replace(timing, holidays=None):
        due = backlog(each, recurrence, Cursor(done=start), last).due
        due = [part for batch in due if (part := batch.within(first + 1, last))]
        if due and due[-1].last == last and count(due) == size - 1:
            return [first, *(batch.base + time for batch in due for time in batch.times)]
    return None


def may_have_moved(timing: Timing, due: int) -> bool:
    """Whether a holiday's runs are moved to this due time's day. An interval is not counted from a moved run."""
    return bool(timing.recurrence and _holidays_moved_to(timing, day_of(timing.recurrence.zone, due)))


def _holidays_moved_to(timing: Timing, day: int) -> list[int]:
    holidays, direction = timing.holidays, _DIRECTIONS[timing.on_holiday]
    if not (holidays and direction):
        return []
    days_off = range(day - direction, working_day(holidays, day, -direction), -direction)
    return [each for each in days_off if holidays.has(each) and working_day(holidays, each, direction) == day]


def first_due(
    timing: Timing, origin: Position, first: int, last: int, *, on_holiday: bool = False
) -> int | None:
    """The first moment of a range that calls for a job or, with `on_holiday`, would but for a holiday.

    An interval is counted from `origin`; a clock rule needs none.
    """
    recurrence, holidays, last = timing.recurrence, timing.holidays, min(last, LAST_MOMENT)
    if recurrence is None:
        return None
    if recurrence.interval is None:
        origin = Position(max(first - LONGEST_MOVE, FIRST_MOMENT))
    if on_holiday:
        named = occurrences(recurrence, origin, last, by_day=True) if holidays else ()
        batches = [batch for batch in named if holidays and holidays.has(batch.day)]
    else:
        cursor = Cursor(done=origin.moment, wall=origin.wall, fresh=origin.fresh)
        batches = backlog(timing, recurrence, cursor, last).due
    return next((part.first for batch in batches if (part := batch.within(first, last))), None)
