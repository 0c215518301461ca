"""Occurrences a day at a time, so that counting ten years of seconds takes one step for each day."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct

from tasktree.recurrence.zones import DAY, change_near

Times = range | tuple[int, ...]
# Which pass through a repeated hour counts. Rules for every hour take both, and rules with fixed hours one.
Passes = Literal["first", "second", "both"]


class TimeBatch(Struct, frozen=True, gc=False):
    """The moments `base + time`, at least one, in order.

    `day` and `times` (seconds since midnight) are the ones meant, before daylight saving moved anything.
    """

    day: int
    base: int
    times: Times

    @property
    def first(self) -> int:
        return self.base + self.times[0]

    @property
    def last(self) -> int:
        return self.base + self.times[-1]

    def within(self, first: int, last: int) -> TimeBatch | None:
        """The part from `first` to `last`, both included."""
        day, base, times = self.day, self.base, self.times
        if first <= base + times[0] and base + times[-1] <= last:
            return self
        low, high = bisect_left(times, first - base), bisect_right(times, last - base)
        return TimeBatch(day, base, times[low:high]) if low < high else None


def compact(times: Sequence[int]) -> Times:
    """Rising times, as a range if they are evenly spaced."""
    steps = {later - earlier for earlier, later in pairwise(times)}
    return range(times[0], times[-1] + 1, steps.pop()) if len(steps) == 1 else tuple(times)


def batches_on(zone: ZoneInfo, day: int, times: Times, passes: Passes = "first") -> list[TimeBatch]:
    """The moments at which a day's clocks show these times.

    Times that daylight saving skips become one moment at the end of the gap. With `both` they are left out:
    a rule for every hour has lost no elapsed time.
    """
    change, before, after = change_near(zone, day)
    midnight = day * DAY
    if before == after:
        return [TimeBatch(day, midnight - before, times)]
    stops = bisect_left(times, change + before - midnight)
    resumes = bisect_left(times, change + after - midnight)
    if after < before and passes != "both":
        stops = resumes = stops if passes == "first" else resumes
    batches = [
        TimeBatch(day, midnight - before, times[:stops]),
        TimeBatch(day, midnight - after, times[resumes:]),
    ]
    if stops < resumes and passes != "both" and not (batches[1].times and batches[1].first == change):
        batches.insert(1, TimeBatch(day, change - times[stops], times[stops : stops + 1]))
    return [batch for batch in batches if batch.times]


def merge(batches: list[TimeBatch]) -> list[TimeBatch]:
    """Batches of one day, with their moments in order and each moment once."""
    if len(batches) == 1:
        return batches
    day = batches[0].day
    parts = _merged(tuple((batch.base - day * DAY, batch.times) for batch in batches))
    return [TimeBatch(day, day * DAY + offset, times) for offset, times in parts]


@lru_cache(maxsize=256)  # The cache's key leaves out the day, since most days merge the same times.
def _merged(parts: tuple[tuple[int, Times], ...]) -> list[tuple[int, Times]]:
    offsets = {offset + time: offset for offset, times in parts for time in times}
    return [
        (offset, compact([moment - offset for moment in moments]))
        for offset, moments in groupby(sorted(offsets), offsets.__getitem__)
    ]
