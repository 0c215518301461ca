"""The occurrences of a recurrence, counted on from a position."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from tasktree.recurrence.batches import Batch, place
from tasktree.recurrence.weekdays import EVERY_DAY, allows
from tasktree.recurrence.zones import DAY, LAST_MOMENT, change_near, day_of, from_wall, to_wall

if TYPE_CHECKING:
    from tasktree.recurrence.model import Recurrence
    from tasktree.recurrence.rules import ClockRule

# Counting day by day looks back no further, so a mistyped century costs a moment, not minutes.
HORIZON = 36_525 * DAY


class Position(NamedTuple):
    """Everything up to `moment` is dealt with.

    An interval counts on from it, unless it is `fresh`: then it is due as soon after as it is allowed.
    `wall` is the time that was meant, where daylight saving moved `moment`.
    """

    moment: int
    wall: int | None = None
    fresh: bool = False


def occurrences(
    recurrence: Recurrence, position: Position, until: int | None = None, *, by_day: bool = False
) -> Iterator[Batch]:
    """What comes after `position`, up to and including `until`, in order and lazily.

    Only with `by_day` is every batch sure to lie within one day.
    """
    last = LAST_MOMENT if recurrence.end is None else recurrence.end
    earliest = position.moment + 1
    if until is not None:
        last = min(last, until)
        earliest = max(earliest, last - HORIZON)
    if recurrence.start is not None:
        earliest = max(earliest, recurrence.start)
    if earliest > last:
        return iter(())
    if recurrence.rule is not None:
        return _named(recurrence, recurrence.rule, earliest, last)
    step = recurrence.interval
    assert step is not None
    first, wall = _first(recurrence, step, position)
    if step % DAY == 0:
        wall += max(0, earliest - first) // step * step
        return _calendar_days(recurrence, step, wall, first, last)
    if recurrence.days == EVERY_DAY and not by_day:
        day = wall // DAY
        times = range(first - day * DAY, last - day * DAY + 1, step)
        return iter([Batch(day, day * DAY, times)] if times else ())
    first += max(0, earliest - first) // step * step
    return (_short_steps if step < DAY else _long_steps)(recurrence, step, first, last)


def advance(recurrence: Recurrence, position: Position) -> Position | None:
    """The position after the next occurrence; its moment is that occurrence."""
    step = recurrence.interval
    if not (step and step % DAY and recurrence.days == EVERY_DAY):
        found = following(recurrence, position)
        return found[1] if found else None
    moment = position.moment + (1 if position.fresh else step)  # No calendar has a say.
    if recurrence.start is not None and moment < recurrence.start:
        moment = recurrence.start
    return Position(moment) if moment <= (LAST_MOMENT if recurrence.end is None else recurrence.end) else None


@lru_cache(maxsize=16_384)
def following(recurrence: Recurrence, position: Position) -> tuple[Batch, Position] | None:
    """The next occurrence alone, and the position after it.

    Cached, because a plan looks for the occurrence that the next plan deals with, and many schedules
    share a string.
    """
    batch = next(occurrences(recurrence, position, by_day=True), None)
    if batch is None:
        return None
    batch = Batch(batch.day, batch.base, (batch.times[0],))
    return batch, position_after(recurrence, batch)


def come_due(
    recurrence: Recurrence, position: Position, until: int, *, by_day: bool
) -> tuple[list[Batch], Position]:
    """The occurrences up to `until`, and the position after them. Quick for none and for one."""
    first = following(recurrence, position)
    if first is None or first[1].moment > until:
        return [], position
    second = following(recurrence, first[1])
    if second is None or second[1].moment > until:
        return [first[0]], first[1]
    batches = list(occurrences(recurrence, position, until, by_day=by_day))
    return batches, position_after(recurrence, batches[-1]) if batches else position


def position_after(recurrence: Recurrence, batch: Batch) -> Position:
    """Where counting goes on once the batch is dealt with."""
    if recurrence.interval and recurrence.interval % DAY == 0:
        wall = batch.day * DAY + batch.times[-1]
        if wall != to_wall(recurrence.zone, batch.last):
            return Position(batch.last, wall)
    return Position(batch.last)


def _named(recurrence: Recurrence, rule: ClockRule, first: int, last: int) -> Iterator[Batch]:
    zone = recurrence.zone
    # A gap that ends at midnight moves a time into the next day, hence the second before `first`.
    for day in rule.dates.between(day_of(zone, first - 1), last // DAY + 1):
        if allows(recurrence.days, day):
            for whole in place(zone, day, rule.times, rule.passes):
                if whole.first > last:
                    return
                if batch := whole.within(first, last):
                    yield batch
                    first = batch.last + 1


def _first(recurrence: Recurrence, step: int, position: Position) -> tuple[int, int]:
    """The moment and the wall time of an interval's next turn, which may be on an excluded day."""
    zone, start = recurrence.zone, recurrence.start
    if position.fresh:
        moment = position.moment + 1 if start is None else max(position.moment + 1, start)
        wall = to_wall(zone, moment)
        while not allows(recurrence.days, wall // DAY):
            wall = (wall // DAY + 1) * DAY
            moment = from_wall(zone, wall)
        return moment, wall
    if step % DAY:
        moment = position.moment + step
        wall = to_wall(zone, moment)
    else:
        meant = position.wall
        if meant is None or from_wall(zone, meant) != position.moment:  # The zone may have been edited.
            meant = to_wall(zone, position.moment)
        wall = meant + step
        moment = from_wall(zone, wall)
    return (start, to_wall(zone, start)) if start is not None and start > moment else (moment, wall)


def _calendar_days(recurrence: Recurrence, step: int, wall: int, first: int, last: int) -> Iterator[Batch]:
    while True:
        while not allows(recurrence.days, wall // DAY):
            wall += DAY
        # `first` may be the second pass through a repeated hour, or follow a day that the zone skipped.
        moment = max(from_wall(recurrence.zone, wall), first)
        if moment > last:
            return
        day, time = divmod(wall, DAY)
        yield Batch(day, moment - time, (time,))
        wall, first = wall + step, moment + 1


def _long_steps(recurrence: Recurrence, step: int, moment: int, last: int) -> Iterator[Batch]:
    while moment <= last:
        wall = to_wall(recurrence.zone, moment)
        while not allows(recurrence.days, wall // DAY):
            wall += DAY
            moment = from_wall(recurrence.zone, wall)
        if moment <= last:
            day, time = divmod(wall, DAY)
            yield Batch(day, moment - time, (time,))
        moment += step


def _short_steps(recurrence: Recurrence, step: int, moment: int, last: int) -> Iterator[Batch]:
    while moment <= last:
        change, before, after = change_near(recurrence.zone, moment // DAY)
        day, time = divmod(moment + (before if moment < change else after), DAY)
        base = moment - time
        stop = min(base + DAY, last + 1, change if moment < change else last + 1)
        times = range(time, stop - base, step)
        if allows(recurrence.days, day):
            yield Batch(day, base, times)
        moment += len(times) * step
