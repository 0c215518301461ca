"""How the due times of two schedules relate, for a schedule that runs `After` another."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from tasktree.planner.backlog import count
from tasktree.planner.model import OnHoliday, Timing
from tasktree.recurrence import Recurrence
from tasktree.recurrence.dates import Dates
from tasktree.recurrence.series import Position, occurrences
from tasktree.recurrence.weekdays import allows
from tasktree.recurrence.zones import DAY, day_of, from_wall

_COMPARED_DAYS = 371  # Whole weeks, and a little over a year.


class LaterSameDay(NamedTuple):
    """A due time of a step, and the first one of its upstream schedule on that day, which is later."""

    step: int
    upstream: int


def share_due_times(one: Timing, other: Timing) -> bool:
    """Whether two schedules are always due together: they have one clock rule, with no `between`.

    It may be spelled differently, as `@02:00` and `0 2 * * *` are. Holidays matter only where they move runs.
    """
    first, second = one.recurrence, other.recurrence
    if not (first and second) or first.interval or second.interval:
        return False
    if any(rule.has_range for each in (first, second) for _, rule in each.clock_rules()):
        return False
    if first.zone.key != second.zone.key or _moves(one) != _moves(other):
        return False
    return first == second or _meaning(first) == _meaning(second)


def due_later_same_day(upstream: Timing, step: Timing, now: float) -> LaterSameDay | None:
    """A day of the coming year on which `step` is due before `upstream` first is, so that it takes an older run.

    It is None if `upstream` is due more often than `step`, and unless both have clock rules.
    """
    theirs, ours = upstream.recurrence, step.recurrence
    if not (theirs and ours) or theirs.interval or ours.interval:
        return None
    return _later_same_day(theirs, ours, day_of(ours.zone, int(now)) + 1)


@lru_cache(maxsize=1024)
def _later_same_day(upstream: Recurrence, step: Recurrence, first_day: int) -> LaterSameDay | None:
    first, last = (from_wall(step.zone, day * DAY) - 1 for day in (first_day, first_day + _COMPARED_DAYS))
    theirs, ours = (list(occurrences(each, Position(first), last)) for each in (upstream, step))
    if count(theirs) > count(ours):
        return None
    for due in (batch.first for batch in ours):
        day = day_of(step.zone, due)
        following = upstream.next_after(Position(from_wall(step.zone, day * DAY) - 1))
        if following is not None and following > due and day_of(step.zone, following) == day:
            return LaterSameDay(due, following)
    return None


def _moves(timing: Timing) -> object:
    holidays = timing.holidays
    if holidays is None or timing.on_holiday == OnHoliday.SKIP:
        return None
    return timing.on_holiday, set(holidays.regions), holidays.days


def _meaning(recurrence: Recurrence) -> object:
    return {
        (each.start, each.end, rule.times, rule.passes, _sample_days(rule.dates, each.days))
        for each, rule in recurrence.clock_rules()
    }


@lru_cache(maxsize=64)
def _sample_days(dates: Dates, mask: int) -> frozenset[int]:
    return frozenset(day for day in dates.sample() if allows(mask, day))
