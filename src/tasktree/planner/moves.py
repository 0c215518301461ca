"""Runs that a holiday moves to the next or the previous working day."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from tasktree.planner.cursor import BroughtForward, Cursor, Postponed
from tasktree.recurrence import Holidays, Recurrence
from tasktree.recurrence.batches import TimeBatch, Times, batches_on
from tasktree.recurrence.series import occurrences, times_on
from tasktree.recurrence.weekdays import WORKING_DAYS, allows
from tasktree.recurrence.zones import DAY, FIRST_MOMENT, LAST_MOMENT, day_of, from_wall, to_wall

LONGEST_MOVE = 31 * DAY  # No run of public holidays is long enough to move a job further than this.


def working_day(holidays: Holidays | None, day: int, direction: int) -> int:
    """The nearest Monday to Friday that is no holiday, after this day (direction 1) or before it (-1)."""
    day += direction
    while not allows(WORKING_DAYS, day) or (
        FIRST_MOMENT < day * DAY < LAST_MOMENT and holidays and holidays.has(day)
    ):
        day += direction
    return day


def postpone(
    recurrence: Recurrence, holidays: Holidays, batch: TimeBatch, waiting: list[Postponed]
) -> list[TimeBatch]:
    """Adds a holiday's batch to `waiting`. Returns the part that would land after the end of the window."""
    latest = to_wall(recurrence.zone, recurrence.last) - working_day(holidays, batch.day, 1) * DAY
    fitting = bisect_right(batch.times, latest)
    if times := batch.times[:fitting]:
        step = recurrence.interval or 0
        tail = waiting[-1] if waiting else None
        follows = tail and (times[0] == tail.high + step if step else times[0] > tail.high)
        if tail and follows and (tail.day, tail.step) == (batch.day, step):
            waiting[-1] = tail._replace(high=times[-1], size=tail.size + len(times))
        else:
            waiting.append(Postponed(batch.day, times[0], times[-1], step, len(times)))
    return [replace(batch, times=batch.times[fitting:])] if fitting < len(batch.times) else []


def postponed_times(recurrence: Recurrence, holidays: Holidays | None, entry: Postponed) -> list[TimeBatch]:
    """When postponed occurrences are due."""
    times: Times
    if recurrence.interval:
        times = range(entry.low, entry.high + 1, entry.step)
    else:
        times = times_on(recurrence, entry.day)
        times = times[bisect_left(times, entry.low) : bisect_right(times, entry.high)]
    # A rename changes the times of a `between` rule. If none is left in the range, the stored time is used.
    return batches_on(recurrence.zone, working_day(holidays, entry.day, 1), times or (entry.low,))


def take_postponed(
    recurrence: Recurrence, holidays: Holidays | None, waiting: Sequence[Postponed], until: int
) -> tuple[list[TimeBatch], tuple[Postponed, ...]]:
    """The postponed runs that are due by `until`, and those that go on waiting."""
    due, left = [], []
    for entry in waiting:
        batches = postponed_times(recurrence, holidays, entry)
        due += [part for batch in batches if (part := batch.within(FIRST_MOMENT, until))]
        if rest := [part for batch in batches if (part := batch.within(until + 1, LAST_MOMENT))]:
            left.append(entry._replace(low=rest[0].times[0], size=sum(len(part.times) for part in rest)))
    return due, tuple(left)


def bring_forward(
    recurrence: Recurrence, holidays: Holidays, cursor: Cursor, until: int
) -> tuple[list[TimeBatch], tuple[BroughtForward, ...]]:
    """The early runs that are due after the cursor and by `until`, and `cursor.early` with those added."""
    zone, due = recurrence.zone, []
    early = {entry.day: entry for entry in cursor.early}
    after = cursor.done if recurrence.start is None else max(cursor.done, recurrence.start - 1)
    # Look as far ahead as an occurrence could be moved back to `until`.
    last = min(from_wall(zone, working_day(holidays, day_of(zone, until), 1) * DAY), LAST_MOMENT)
    coming = occurrences(recurrence, cursor.position, last, by_day=True)
    for batch in (batch for batch in coming if holidays.has(batch.day)):
        target, known = working_day(holidays, batch.day, -1), early.get(batch.day)
        moment_of = partial(_moment_on, recurrence, target)
        times = batch.times[bisect_right(batch.times, known.high) :] if known else batch.times
        low, high = (bisect_right(times, moment, key=moment_of) for moment in (after, until))
        if times := times[low:high]:
            due += batches_on(zone, target, times)
            early[batch.day] = BroughtForward(batch.day, known.low if known else times[0], times[-1])
    return due, tuple(early.values())


def without_early(batches: list[TimeBatch], early: Sequence[BroughtForward]) -> list[TimeBatch]:
    """Leaves out the occurrences that were brought forward, so that none runs twice."""
    by_day, left = {entry.day: entry for entry in early}, []
    for batch in batches:
        if entry := by_day.get(batch.day):
            low, high = bisect_left(batch.times, entry.low), bisect_right(batch.times, entry.high)
            left += [replace(batch, times=part) for part in (batch.times[:low], batch.times[high:]) if part]
        else:
            left.append(batch)
    return left


def _moment_on(recurrence: Recurrence, day: int, time: int) -> int:
    return from_wall(recurrence.zone, day * DAY + time)
