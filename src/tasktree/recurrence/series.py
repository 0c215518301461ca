"""The occurrences of an interval, a clock rule or a list of clock rules, counted on from a position."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Self
from zoneinfo import ZoneInfo

from msgspec import Struct

from tasktree.recurrence.batches import TimeBatch, Times, batches_on, compact, merge
from tasktree.recurrence.dates import ClockRule
from tasktree.recurrence.weekdays import EVERY_DAY, allows
from tasktree.recurrence.zones import DAY, FIRST_MOMENT, LAST_MOMENT, change_near, day_of, from_wall, to_wall

# Counting day by day looks back no further than this, so that a mistyped century does not take minutes.
HORIZON = 36_525 * DAY

_day = attrgetter("day")


class Series(Struct, frozen=True):
    """All that decides the occurrences. Exactly one of `interval` (seconds), `rule` and `members` is set.

    `start` and `end` are both inside the window, and `days` is a mask of weekdays. The `members` of a list
    each have one rule, and their own window and days; those of the list itself cover them all.
    """

    zone: ZoneInfo
    start: int | None
    end: int | None
    days: int
    interval: int | None
    rule: ClockRule | None
    members: tuple[Self, ...]

    @property
    def last(self) -> int:
        """The last moment of its window."""
        return LAST_MOMENT if self.end is None else self.end

    def clock_rules(self) -> list[tuple[Self, ClockRule]]:
        """Each clock rule with the series that holds its window and days. Empty for an interval."""
        return [(each, each.rule) for each in self.members or (self,) if each.rule]


class Position(Struct, frozen=True, gc=False):
    """Everything up to `moment` is dealt with.

    An interval counts on from it, unless it is `fresh`: then it is due as soon after as it is allowed.
    `wall` is the local time that the rule named. It is kept where the zone might give another one for
    `moment`: after daylight saving moved a run, or after an update of the zone's rules.
    """

    moment: int
    wall: int | None = None
    fresh: bool = False


def occurrences(
    series: Series, position: Position, until: int | None = None, *, by_day: bool = False
) -> Iterator[TimeBatch]:
    """What comes after `position`, up to and including `until`, in order and lazily.

    Only with `by_day` is every batch sure to lie within one day.
    """
    earliest, last = position.moment + 1, series.last
    if until is not None:
        last = min(last, until)
        earliest = max(earliest, last - HORIZON)
    if series.start is not None:
        earliest = max(earliest, series.start)
    if earliest > last:
        return iter(())
    step = series.interval
    if step is None:
        return _clock_occurrences(series, earliest, last)
    first, wall = _first_step(series, step, position)
    if step % DAY == 0:
        wall += max(0, earliest - first) // step * step
        return _whole_day_steps(series, step, wall, first, last)
    if series.days == EVERY_DAY and not by_day:
        day = wall // DAY
        times = range(first - day * DAY, last - day * DAY + 1, step)
        return iter([TimeBatch(day, day * DAY, times)] if times else ())
    first += max(0, earliest - first) // step * step
    return (_short_steps if step < DAY else _long_steps)(series, step, first, last)


def next_occurrence(series: Series, position: Position) -> tuple[TimeBatch, Position] | None:
    """The next occurrence alone, and the position after it."""
    step = series.interval
    if not (step and step % DAY and series.days == EVERY_DAY):
        return next_in_calendar(series, position)
    moment = position.moment + (1 if position.fresh else step)  # Elapsed time needs no calendar.
    if series.start is not None and moment < series.start:
        moment = series.start
    if moment > series.last:
        return None
    return TimeBatch(moment // DAY, moment, (0,)), Position(moment)


# Cached, because each plan looks up the occurrence that the next plan needs, and many schedules share a rule.
@lru_cache(maxsize=16_384)
def next_in_calendar(series: Series, position: Position) -> tuple[TimeBatch, Position] | None:
    batch = next(occurrences(series, position, by_day=True), None)
    if batch is None:
        return None
    if len(batch.times) > 1:
        batch = TimeBatch(batch.day, batch.base, (batch.times[0],))
    return batch, position_after(series, batch)


def come_due(
    series: Series, position: Position, until: int, *, by_day: bool
) -> tuple[list[TimeBatch], Position, int | None]:
    """The occurrences up to `until`, the position after them, and the occurrence that follows."""
    found = next_occurrence(series, position)
    batches: list[TimeBatch] = []
    if found and found[1].moment <= until:
        second = next_occurrence(series, found[1])
        if by_day or (second and second[1].moment <= until):
            batches = list(occurrences(series, position, until, by_day=by_day))
            position = position_after(series, batches[-1]) if batches else position
            found = next_occurrence(series, position)
        else:
            batches, position, found = [found[0]], found[1], second
    return batches, position, found[1].moment if found else None


def position_after(series: Series, batch: TimeBatch) -> Position:
    """Where counting goes on once the batch is dealt with."""
    wall = batch.day * DAY + batch.times[-1]
    if series.interval is None:
        keeps_wall = not _has_hourly_rule(series)
    else:
        keeps_wall = series.interval % DAY == 0 and wall != to_wall(series.zone, batch.last)
    return Position(batch.last, wall if keeps_wall else None)


def _has_hourly_rule(series: Series) -> bool:
    return series.rule.every_hour if series.rule else any(map(_has_hourly_rule, series.members))


def times_on(series: Series, day: int) -> Times:
    """The times of day that the clock rules name on one of their days."""
    if series.rule:
        return series.rule.times
    batches = list(_whole_days(series, day, day))
    if len(batches) == 1:
        return batches[0].times
    return compact(sorted({time for batch in batches for time in batch.times}))


def _clock_occurrences(series: Series, first: int, last: int) -> Iterator[TimeBatch]:
    # Start a second before `first`, since a daylight-saving gap that ends at midnight moves a time into the next day.
    for whole in _whole_days(series, day_of(series.zone, first - 1), last // DAY + 1):
        if whole.first > last:
            return
        if batch := whole.within(first, last):
            yield batch
            first = batch.last + 1


def _whole_days(series: Series, first_day: int, last_day: int) -> Iterator[TimeBatch]:
    if rule := series.rule:
        for day in rule.dates.between(first_day, last_day):
            if allows(series.days, day):
                yield from batches_on(series.zone, day, rule.times, rule.passes)
        return
    each_member = (_days_in_window(member, first_day, last_day) for member in series.members)
    for _, batches in groupby(heapq.merge(*each_member, key=_day), _day):
        yield from merge(list(batches))


def _days_in_window(member: Series, first_day: int, last_day: int) -> Iterator[TimeBatch]:
    start = FIRST_MOMENT if member.start is None else member.start
    end = member.last
    for whole in _whole_days(member, max(first_day, start // DAY - 2), min(last_day, end // DAY + 1)):
        if batch := whole.within(start, end):
            yield batch


def _first_step(series: Series, step: int, position: Position) -> tuple[int, int]:
    """The moment and the wall time of an interval's next step, which may be on an excluded day."""
    zone, start = series.zone, series.start
    if position.fresh:
        moment = position.moment + 1 if start is None else max(position.moment + 1, start)
        wall = to_wall(zone, moment)
        while not allows(series.days, wall // DAY):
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


def _whole_day_steps(series: Series, step: int, wall: int, first: int, last: int) -> Iterator[TimeBatch]:
    while True:
        while not allows(series.days, wall // DAY):
            wall += DAY
        # `first` may be the second pass through a repeated hour, or follow a day that the zone skipped.
        moment = max(from_wall(series.zone, wall), first)
        if moment > last:
            return
        day, time = divmod(wall, DAY)
        yield TimeBatch(day, moment - time, (time,))
        wall, first = wall + step, moment + 1


def _long_steps(series: Series, step: int, moment: int, last: int) -> Iterator[TimeBatch]:
    while moment <= last:
        wall = to_wall(series.zone, moment)
        while not allows(series.days, wall // DAY):
            wall += DAY
            moment = from_wall(series.zone, wall)
        if moment <= last:
            day, time = divmod(wall, DAY)
            yield TimeBatch(day, moment - time, (time,))
        moment += step


def _short_steps(series: Series, step: int, moment: int, last: int) -> Iterator[TimeBatch]:
    while moment <= last:
        change, before, after = change_near(series.zone, moment // DAY)
        day, time = divmod(moment + (before if moment < change else after), DAY)
        base = moment - time
        stop = min(base + DAY, last + 1, change if moment < change else last + 1)
        times = range(time, stop - base, step)
        if allows(series.days, day):
            yield TimeBatch(day, base, times)
        moment += len(times) * step
