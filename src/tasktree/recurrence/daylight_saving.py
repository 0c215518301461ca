"""Sentences about the times that daylight saving skips or repeats."""

from __future__ import annotations

from bisect import bisect_left
from functools import lru_cache
from zoneinfo import ZoneInfo

from tasktree.recurrence.batches import Times
from tasktree.recurrence.dates import ClockRule
from tasktree.recurrence.moments import time_words
from tasktree.recurrence.series import Series
from tasktree.recurrence.weekdays import allows
from tasktree.recurrence.zones import DAY, OffsetChange, change_near, to_date, to_wall


def coming_changes(series: Series, rule: ClockRule, moment: int) -> list[str]:
    """For a rule with fixed hours, warnings of its times that are skipped or repeated in the coming year."""
    found: dict[bool, str] = {}
    days = rule.dates.sample() if rule.once else _days_near_changes(series.zone, moment // DAY - 1)
    for day in days if rule.passes == "first" else ():
        at, before, after = change = change_near(series.zone, day)
        if not (allows(series.days, day) and day in rule.dates.between(day, day)) or at + DAY < moment:
            continue
        times = _affected(rule.times, day, change)
        if not times or (series.end is not None and at - 3600 > series.end):
            continue
        time, where = time_words(times[0]), f"on {to_date(day)} in {series.zone}"
        found.setdefault(
            after > before,
            f"{time} is skipped by daylight saving {where}, so that run is at "
            f"{time_words((at + after) % DAY)}; choose another time to avoid this."
            if after > before
            else f"{time} comes twice when daylight saving ends {where}, and runs the first time only.",
        )
    return list(found.values())


@lru_cache(maxsize=256)
def _days_near_changes(zone: ZoneInfo, first: int) -> list[int]:
    """The days of the year from `first` on that a change of the zone's offset may affect."""
    changes = ((day, change_near(zone, day)) for day in range(first, first + 373))
    return [day for day, change in changes if change.before != change.after]


def skipped_time_words(series: Series, moment: int, other_due: int | None = None) -> str | None:
    """If the clocks went forward at this moment, past a time of the series, a clause on what became of it.

    An interval of whole days has the time of day of `other_due`, any other of its due times.
    """
    at, before, after = change = change_near(series.zone, moment // DAY)
    if moment != at or after <= before:
        return None
    day = (at + before) // DAY
    named = [
        (rule.times, rule.every_hour)
        for each, rule in sorted(series.clock_rules(), key=lambda pair: pair[1].every_hour)
        if allows(each.days, day) and day in rule.dates.between(day, day)
    ]
    if series.interval and series.interval % DAY == 0 and other_due is not None:
        named = [((to_wall(series.zone, other_due) % DAY,), False)]
    for times, every_hour in named:
        if skipped := _affected(times, day, change):
            words = f"daylight saving skipped {time_words(skipped[0])} on {to_date(day)}"
            if every_hour:
                return f"{words}, and a rule for every hour does not make up for that"
            return f"{words}, which moves that run to {time_words((at + after) % DAY)}"
    return None


def _affected(times: Times, day: int, change: OffsetChange) -> Times:
    """The times of this day that the change skips or repeats."""
    low, high = (change.moment + offset - day * DAY for offset in sorted((change.before, change.after)))
    return times[bisect_left(times, low) : bisect_left(times, high)]
