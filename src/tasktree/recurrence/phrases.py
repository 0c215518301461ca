"""Phrases, SharePoint's among them: `every 15 minutes`, `daily at 02:00`, `weekly between Fri 22:00 and Sun 06:00`."""

from __future__ import annotations

import hashlib
import re
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from tasktree.recurrence.batches import Passes, Times, compact
from tasktree.recurrence.dates import CYCLE, DAILY, MONTHS, ORDINALS, ClockRule, Dates, DayChoice
from tasktree.recurrence.moments import parse_stamp, parse_time, time_words, wall_words
from tasktree.recurrence.text import RecurrenceError, is_number, name_index
from tasktree.recurrence.weekdays import EVERY_DAY, WEEKDAYS, days_words, parse_days, parse_weekday
from tasktree.recurrence.zones import DAY, from_wall, to_date, to_wall

EXAMPLES = {
    "every": "every 15 minutes",
    "hourly": "hourly at 30",
    "daily": "daily at 02:00",
    "weekly": "weekly at Fri 22:00",
    "monthly": "monthly at 15 02:00, or monthly at third Friday 02:00",
    "yearly": "yearly at Jan 1 00:00",
    "once": "once at 2027-03-01 09:00",
}

DAY_PATTERN = r"(?:(?:mon(?!th)|tue|wed|thu|fri|sat|sun)[a-z]*|weekdays|weekends)"
DAYS_PATTERN = rf"{DAY_PATTERN}(?:(?: ?[-,] ?| ){DAY_PATTERN})*"
_LEADING_DAYS = re.compile(rf"({DAYS_PATTERN}) (?=at |between )", re.ASCII | re.IGNORECASE)
_TRAILING_DAYS = re.compile(rf"(?:,? on | ?, ?)({DAYS_PATTERN})$", re.ASCII | re.IGNORECASE)
_PHRASE = re.compile(r"[a-z]+ (?:at (.+)|between (.+) and (.+))", re.ASCII | re.IGNORECASE)
_SPREAD_ATTEMPTS = 64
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


class _Point(NamedTuple):
    """The time after `at`, or one end of a `between` range: a time on certain dates."""

    dates: Dates
    time: int
    words: str


def is_phrase(text: str) -> bool:
    return text.partition(" ")[0].lower() in EXAMPLES or _LEADING_DAYS.match(text) is not None


def split_days(text: str) -> tuple[str, int]:
    """A phrase without the `on Mon-Fri` or `, Mon-Fri` at its end, and the mask of those days."""
    if is_phrase(text) and (match := _TRAILING_DAYS.search(text)):
        return text[: match.start()], parse_days(match[1])
    return text, EVERY_DAY


def parse_phrase(text: str, zone: ZoneInfo | None, identity: str, mask: int) -> ClockRule:
    """`identity` chooses the moment in a `between` range, on a weekday of `mask` where there is one.

    `zone` is given for `once`, and only for that.
    """
    if days := _LEADING_DAYS.match(text):
        daily = f"daily {text[days.end() :]}"
        return _on_weekdays(parse_days(days[1]), parse_phrase(daily, zone, identity, mask))
    kind = text.split()[0].lower()
    if kind == "every":
        return _every(text, identity)
    match = _PHRASE.fullmatch(text)
    if not match:
        raise RecurrenceError(f"{text!r} is not a whole phrase; write it like {EXAMPLES[kind]}.")
    ends = [end for end in match.groups() if end]
    if kind == "hourly":
        return _hourly(ends, identity)
    build = _once(ends, zone) if zone else _calendar(kind, tuple(ends))
    if len(ends) == 1:
        return build(0)
    for attempt in range(_SPREAD_ATTEMPTS):
        rule = build(spread_number(identity, attempt))
        if rule.fires_on(mask):
            break
    return rule


def spread_number(identity: str, attempt: int = 0) -> int:
    """Chooses a schedule's moment in a `between` range. Another hash would move every such schedule."""
    return int.from_bytes(hashlib.sha256(f"{attempt}:{identity}".encode(errors="replace")).digest()[:8])


def _on_weekdays(mask: int, daily: ClockRule) -> ClockRule:
    """A daily rule, limited to some weekdays as cron's weekday field would limit it."""
    if mask == EVERY_DAY:
        return daily
    weekdays = tuple(DayChoice("weekly", weekday=day) for day in range(7) if mask >> day & 1)
    words = daily.words.replace("daily", days_words(mask), 1)
    return replace(daily, dates=replace(daily.dates, weekdays=weekdays), words=words)


@lru_cache(maxsize=1024)
def _calendar(kind: str, ends: tuple[str, ...]) -> Callable[[int], ClockRule]:
    """Read a daily to yearly phrase. The function that it returns makes a schedule's rule from its `spread_number`."""
    start = end = _point(kind, ends[0])
    if len(ends) == 1:
        on_days = start.words and f" on {start.words}"
        words = f"{kind}{on_days} at {time_words(start.time)}"
    else:
        if " " in ends[1] or kind == "daily":
            end = _point(kind, ends[1])
        else:  # A time alone ends the range when the clock next shows it.
            time = parse_time(ends[1])
            end = _Point(start.dates, time + DAY * (time < start.time), "")
        first, last = (f"{point.words} {time_words(point.time % DAY)}".strip() for point in (start, end))
        words = f"{kind} between {first} and {last}"
    width = _shortest_range(start, end) if len(ends) == 2 else 0

    def build(number: int) -> ClockRule:
        spread = number % (width + 1)
        shift, time = divmod(start.time + spread, DAY)
        dates = replace(start.dates, shift=shift) if shift else start.dates
        return ClockRule((time,), dates, words, spread=spread, has_range=len(ends) == 2)

    return build


def _shortest_range(start: _Point, end: _Point) -> int:
    """The range's least length in any month or year, so that one spread fits them all."""
    if start.dates.daily:
        return (end.time - start.time) % DAY
    closes = [day * DAY + end.time for day in end.dates.between(CYCLE[0], CYCLE[-1] + 366)]
    opens = (day * DAY + start.time for day in start.dates.sample())
    return min(closes[bisect_left(closes, wall)] - wall for wall in opens)


def _point(kind: str, text: str) -> _Point:
    *day, clock = text.replace(",", " ").split() or [text]
    shape = kind, len(day)
    if shape == ("daily", 0):
        dates, words = DAILY, ""
    elif shape == ("weekly", 1):
        weekday = parse_weekday(day[0])
        dates, words = Dates(weekdays=(DayChoice("weekly", weekday=weekday),)), WEEKDAYS[weekday][:3]
    elif shape == ("monthly", 1):
        choice = DayChoice("last") if day[0].lower() == "last" else DayChoice("capped", _monthday(day[0]))
        dates, words = Dates(monthdays=(choice,)), choice.words()
    elif shape == ("monthly", 2):
        if day[0].lower() not in ORDINALS.keys() - {"fifth"}:
            raise RecurrenceError(f"{day[0]!r} is not a week; use first, second, third, fourth or last.")
        choice = DayChoice("nth", ORDINALS[day[0].lower()], parse_weekday(day[1]))
        dates, words = Dates(weekdays=(choice,)), choice.words()
    elif shape == ("yearly", 2):
        name, digits = reversed(day) if is_number(day[0]) else day
        month = name_index(name, MONTHS)
        if month is None:
            raise RecurrenceError(f"{name!r} is not a month; use Jan to Dec.")
        number = _monthday(digits)
        if number > (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)[month]:
            raise RecurrenceError(
                f"{text!r} never fires: {MONTHS[month]} has no day {number}; use one it has."
            )
        dates = Dates(monthdays=(DayChoice("capped", number),), months=(month + 1,))
        words = f"{MONTHS[month][:3]} {number}"
    else:
        raise RecurrenceError(f"{text!r} does not fit a {kind} rule; write it like {EXAMPLES[kind]}.")
    return _Point(dates, parse_time(clock), words)


def _monthday(text: str) -> int:
    if not is_number(text) or not 1 <= int(text) <= 31:
        raise RecurrenceError(f"the day of the month is {text!r}; use 1 to 31.")
    return int(text)


def _once(ends: list[str], zone: ZoneInfo) -> Callable[[int], ClockRule]:
    stamps = [parse_stamp(end) for end in ends]
    walls = [stamp.wall if stamp.offset is None else to_wall(zone, stamp.moment(zone)) for stamp in stamps]
    if walls[-1] < walls[0]:
        raise RecurrenceError(f"{ends[1]} is before {ends[0]}; put the earlier one first.")
    words = f"once {'at' if len(ends) == 1 else 'between'} {' and '.join(map(wall_words, walls))}"
    # An offset can name the second pass through a repeated hour.
    second = from_wall(zone, walls[0]) < stamps[0].moment(zone)

    def build(number: int) -> ClockRule:
        spread = number % (walls[-1] - walls[0] + 1)
        day, time = divmod(walls[0] + spread, DAY)
        on = to_date(day)
        dates = Dates((DayChoice("day", on.day),), months=(on.month,), years=(on.year,))
        passes: Passes = "second" if second else "first"
        return ClockRule((time,), dates, words, passes, spread, has_range=len(ends) == 2, once=True)

    return build


def _every(text: str, identity: str) -> ClockRule:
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


def _hourly(ends: list[str], identity: str) -> ClockRule:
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
