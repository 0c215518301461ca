"""Phrases that repeat within a day: `every 15 minutes`, `every 2 hours from 08:00 to 18:00`, `hourly at 30`."""

from __future__ import annotations

import re
from functools import lru_cache

from tasktree.recurrence.batches import Times, compact
from tasktree.recurrence.dates import DAILY
from tasktree.recurrence.moments import parse_time, time_words
from tasktree.recurrence.rules import ClockRule, spread_number
from tasktree.recurrence.text import RecurrenceError, is_number
from tasktree.recurrence.zones import DAY

# A unit's seconds, and the period at whose start the counting begins again.
_UNITS = {
    "s": ("second", 1, 60, "from the start of each minute"),
    "m": ("minute", 60, 3600, "from the top of the hour"),
    "h": ("hour", 3600, DAY, "from midnight"),
}
_EVERY = re.compile(
    r"every(?: (\d+))? ?(sec(?:ond)?|min(?:ute)?|hour|hr)s?"
    r"(?: at (.+)| between (.+) and (.+)| from (\S+) to (\S+))?",
    re.ASCII | re.IGNORECASE,
)


def parse_every(text: str, identity: str) -> ClockRule:
    match = _EVERY.fullmatch(text)
    seconds = [end for end in match.groups()[2:5] if end] if match else []
    if not match or (seconds and match[2][0] not in "mM"):
        raise RecurrenceError(
            f"{text!r} is not a whole phrase; write it like every 2 hours, or every 15 minutes from 08:30 "
            "to 17:30. Other periods are intervals, such as 3d."
        )
    count, (unit, size, period, restart) = int(match[1] or 1), _UNITS[match[2][0].lower()]
    step, words = count * size, f"every {unit}" if count == 1 else f"every {count} {unit}s"
    limit = DAY if match[6] else period
    if not 0 < step < limit:
        raise RecurrenceError(
            f"{words} is out of range; use 1 to {limit // size - 1}, or an interval such as 90m."
        )
    if match[6]:
        return _from_to(step, parse_time(match[6]), parse_time(match[7]), words)
    if period % step:
        words += f" {restart}"
    ends = [_below_sixty(end, "second") for end in seconds] or [0]
    spread = spread_number(identity) % ((ends[-1] - ends[0]) % 60 + 1)
    if len(ends) == 2:
        words += f", between seconds {ends[0]} and {ends[1]}"
    elif ends[0]:
        words += f", at second {ends[0]}"
    times = _restarting(step, period, ends[0] + spread)
    return ClockRule(times, DAILY, words, "both", spread, has_range=len(ends) == 2)


def parse_hourly(ends: list[str], identity: str) -> ClockRule:
    """`ends` is the minute after `at`, or the two after `between`."""
    minutes = [_below_sixty(end, "minute") for end in ends]
    spread = spread_number(identity) % ((minutes[-1] - minutes[0]) % 60 * 60 + 1)
    words = f"at minute {minutes[0]}" if len(ends) == 1 else f"between minutes {minutes[0]} and {minutes[1]}"
    times = range((minutes[0] * 60 + spread) % 3600, DAY, 3600)
    return ClockRule(times, DAILY, f"hourly {words}", "both", spread, has_range=len(ends) == 2)


def _from_to(step: int, first: int, last: int, words: str) -> ClockRule:
    """Both ends are included, and the range may pass midnight."""
    words += f" from {time_words(first)} to {time_words(last)}"
    if first == last:
        raise RecurrenceError(
            f"{words} starts and ends at the same time; for a whole day, leave the times out."
        )
    steps = range(first, first + (last - first) % DAY + 1, step)
    warnings: tuple[str, ...] = ()
    if len(steps) == 1:
        warnings = (f"{words} runs only at {time_words(first)}, because its step is longer than its range.",)
    return ClockRule(compact(sorted(time % DAY for time in steps)), DAILY, words, warnings=warnings)


@lru_cache(maxsize=1024)
def _restarting(step: int, period: int, offset: int) -> Times:
    starts = (start + time for start in range(0, DAY, period) for time in range(0, period, step))
    return compact(sorted((start + offset) % DAY for start in starts))


def _below_sixty(text: str, unit: str) -> int:
    if not is_number(text) or int(text) > 59:
        raise RecurrenceError(f"the {unit} is {text!r}; use 0 to 59.")
    return int(text)
