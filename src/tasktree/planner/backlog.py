"""The occurrences that have come and are not dealt with yet, sorted out by the holiday policy."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from tasktree.planner.cursor import Cursor, Moved
from tasktree.planner.model import OnHoliday, Timing
from tasktree.recurrence import Holidays, Recurrence
from tasktree.recurrence.batches import Batch, Times, compact, place
from tasktree.recurrence.series import Position, come_due
from tasktree.recurrence.weekdays import WORKING_DAYS, allows
from tasktree.recurrence.zones import DAY, FIRST_MOMENT, LAST_MOMENT, to_wall


@dataclass(slots=True)
class Backlog:
    due: list[Batch]  # Those that call for a job, in order.
    holidays: list[Batch]  # Those that a holiday cancels.
    position: Position  # Where counting goes on afterwards.
    moved: tuple[Moved, ...]  # Those still waiting for a working day.


def backlog(timing: Timing, recurrence: Recurrence, cursor: Cursor, until: int) -> Backlog:
    holidays = timing.holidays
    batches, position = come_due(recurrence, cursor.position, until, by_day=holidays is not None)
    found = Backlog([] if holidays else batches, [], position, ())
    moved = list(cursor.moved)
    for batch in batches if holidays else ():
        if not (holidays and holidays.has(batch.day)):
            found.due.append(batch)
        elif timing.on_holiday == OnHoliday.SKIP:
            found.holidays.append(batch)
        else:
            _postpone(recurrence, holidays, batch, moved, found.holidays)
    if moved:
        _deliver(recurrence, holidays, moved, until, found)
    if cursor.owed is not None:
        found.due.insert(0, Batch(cursor.owed // DAY, cursor.owed, (0,)))
    return found


def working_day_after(holidays: Holidays | None, day: int) -> int:
    day += 1
    while not allows(WORKING_DAYS, day) or (day * DAY < LAST_MOMENT and holidays and holidays.has(day)):
        day += 1
    return day


def arrivals(recurrence: Recurrence, holidays: Holidays | None, moved: Moved) -> list[Batch]:
    """When postponed occurrences are due."""
    times: Times
    if recurrence.rule:
        times = recurrence.rule.times
        times = times[bisect_left(times, moved.low) : bisect_right(times, moved.high)]
    else:
        times = range(moved.low, moved.high + 1, moved.step)
    # A `between` rule has other times after a rename; what was postponed keeps its own.
    return place(recurrence.zone, working_day_after(holidays, moved.day), times or (moved.low,))


def _postpone(
    recurrence: Recurrence, holidays: Holidays, batch: Batch, moved: list[Moved], cancelled: list[Batch]
) -> None:
    """Moves a holiday's batch on, except for what would land after the end of the window."""
    end = LAST_MOMENT if recurrence.end is None else recurrence.end
    latest = to_wall(recurrence.zone, end) - working_day_after(holidays, batch.day) * DAY
    fitting = bisect_right(batch.times, latest)
    times = batch.times[:fitting]
    if fitting < len(batch.times):
        cancelled.append(batch._replace(times=batch.times[fitting:]))
    if not times:
        return
    step = recurrence.interval or 0
    tail = moved[-1] if moved else None
    follows = tail and (times[0] == tail.high + step if step else times[0] > tail.high)
    if tail and follows and (tail.day, tail.step) == (batch.day, step):
        moved[-1] = tail._replace(high=times[-1], size=tail.size + len(times))
    else:
        moved.append(Moved(batch.day, times[0], times[-1], step, len(times)))


def _deliver(
    recurrence: Recurrence, holidays: Holidays | None, moved: list[Moved], until: int, found: Backlog
) -> None:
    """Merges the postponed occurrences whose time has come into the regular ones of their day."""
    days: dict[int, list[Batch]] = {}
    waiting = []
    for entry in moved:
        batches = arrivals(recurrence, holidays, entry)
        for batch in batches:
            if come := batch.within(FIRST_MOMENT, until):
                days.setdefault(come.day, []).append(come)
        if rest := [later for batch in batches if (later := batch.within(until + 1, LAST_MOMENT))]:
            waiting.append(entry._replace(low=rest[0].times[0], size=count(rest)))
    found.moved = tuple(waiting)
    if not days:
        return
    for batch in found.due:
        days.setdefault(batch.day, []).append(batch)
    found.due = []
    for day, batches in sorted(days.items()):
        if len(batches) > 1:
            parts = frozenset((batch.base - day * DAY, batch.times) for batch in batches)
            batches = [Batch(day, day * DAY, _union(parts))]
        found.due += batches


@lru_cache(maxsize=64)
def _union(parts: frozenset[tuple[int, Times]]) -> Times:
    return compact(sorted({offset + time for offset, times in parts for time in times}))


def count(batches: Sequence[Batch]) -> int:
    return sum(len(batch.times) for batch in batches)


def take_latest(batches: list[Batch], limit: int) -> list[int]:
    """Removes the last `limit` moments from the batches and returns them in order."""
    taken: list[int] = []
    while batches and len(taken) < limit:
        day, base, times = batches.pop()
        kept = max(0, len(times) - (limit - len(taken)))
        taken[:0] = [base + time for time in times[kept:]]
        if kept:
            batches.append(Batch(day, base, times[:kept]))
    return taken
