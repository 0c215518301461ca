"""SharePoint's schedule phrases: `daily at 02:00`, `weekly between Fri 22:00 and Sun 06:00`."""

from __future__ import annotations

import hashlib
import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tasktree.recurrence.batches import compact
from tasktree.recurrence.dates import CYCLE, MONTHS, ORDINALS, Dates, Pick
from tasktree.recurrence.moments import parse_stamp, parse_time, time_words, wall_words
from tasktree.recurrence.rules import ClockRule
from tasktree.recurrence.text import RecurrenceError, is_number, name_index
from tasktree.recurrence.weekdays import WEEKDAYS, parse_weekday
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

_PHRASE = re.compile(
    r"(?:every(?: (\d+))? ?min(?:ute)?s?|([a-z]+))(?: at (.+)| between (.+) and (.+))?",
    re.ASCII | re.IGNORECASE,
)
_SPREAD_ATTEMPTS = 64


class _Point(NamedTuple):
    """One end of a range: a time on certain dates."""

    dates: Dates
    time: int
    words: str


def parse_phrase(text: str, zone: ZoneInfo, identity: str, mask: int) -> ClockRule:
    """`identity` chooses the moment in a `between` range, on a weekday of `mask` where there is one."""
    kind = text.split()[0].lower()
    match = _PHRASE.fullmatch(text)
    ends = [end for end in match.groups()[2:] if end] if match else []
    if not match or (match[2] and (kind == "every" or not ends)):
        other = "; other periods are intervals, such as 2h" if kind == "every" else ""
        raise RecurrenceError(f"{text!r} is not a whole phrase; write it like {EXAMPLES[kind]}{other}.")
    if kind == "every":
        return _minutely(int(match[1] or 1), ends, identity)
    if kind == "hourly":
        return _hourly(ends, identity)
    build = _once(ends, zone) if kind == "once" else _calendar(kind, ends)
    if len(ends) == 1:
        return build(0)
    for attempt in range(_SPREAD_ATTEMPTS):
        rule = build(_hash(identity, attempt))
        if rule.fires_on(mask):
            break
    return rule


def _hash(identity: str, attempt: int = 0) -> int:
    """Stored runs depend on this: another hash would move every `between` schedule."""
    return int.from_bytes(hashlib.sha256(f"{attempt}:{identity}".encode(errors="replace")).digest()[:8])


def _below_sixty(text: str, unit: str) -> int:
    if not is_number(text) or int(text) > 59:
        raise RecurrenceError(f"the {unit} is {text!r}; use 0 to 59.")
    return int(text)


def _minutely(minutes: int, ends: list[str], identity: str) -> ClockRule:
    if not 1 <= minutes <= 59:
        raise RecurrenceError(
            f"every {minutes} minutes is out of range; use 1 to 59, or an interval such as 90m."
        )
    seconds = [_below_sixty(end, "second") for end in ends] or [0]
    spread = _hash(identity) % ((seconds[-1] - seconds[0]) % 60 + 1)
    words = "every minute" if minutes == 1 else f"every {minutes} minutes"
    if 60 % minutes:
        words += " from the top of the hour"
    if len(seconds) == 2:
        words += f", between seconds {seconds[0]} and {seconds[1]}"
    elif seconds[0]:
        words += f", at second {seconds[0]}"
    return ClockRule(_each_hour(minutes, seconds[0] + spread), Dates(), words, "both", spread)


def _hourly(ends: list[str], identity: str) -> ClockRule:
    minutes = [_below_sixty(end, "minute") for end in ends]
    spread = _hash(identity) % ((minutes[-1] - minutes[0]) % 60 * 60 + 1)
    words = f"at minute {minutes[0]}" if len(ends) == 1 else f"between minutes {minutes[0]} and {minutes[1]}"
    times = range((minutes[0] * 60 + spread) % 3600, DAY, 3600)
    return ClockRule(times, Dates(), f"hourly {words}", "both", spread)


@lru_cache(maxsize=1024)
def _each_hour(minutes: int, second: int) -> range | tuple[int, ...]:
    starts = (hour + minute for hour in range(0, DAY, 3600) for minute in range(0, 3600, minutes * 60))
    return compact(sorted((start + second) % DAY for start in starts))


def _calendar(kind: str, ends: list[str]) -> Callable[[int], ClockRule]:
    start = end = _point(kind, ends[0])
    if len(ends) == 1:
        words = " ".join(
            filter(None, [kind, start.words and f"on {start.words}", "at", time_words(start.time)])
        )
    else:
        if " " in ends[1] or kind == "daily":
            end = _point(kind, ends[1])
        else:  # A time alone ends the range when the clock next shows it.
            time = parse_time(ends[1])
            end = _Point(start.dates, time + DAY * (time < start.time), "")
        first, last = (f"{point.words} {time_words(point.time % DAY)}".strip() for point in (start, end))
        words = f"{kind} between {first} and {last}"
    width = _narrowest(start, end) if len(ends) == 2 else 0

    def build(number: int) -> ClockRule:
        spread = number % (width + 1)
        shift, time = divmod(start.time + spread, DAY)
        dates = replace(start.dates, shift=shift) if shift else start.dates
        return ClockRule((time,), dates, words, spread=spread)

    return build


@lru_cache(maxsize=1024)
def _narrowest(start: _Point, end: _Point) -> int:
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
        dates, words = Dates(), ""
    elif shape == ("weekly", 1):
        weekday = parse_weekday(day[0])
        dates, words = Dates(weekdays=(Pick("weekly", weekday=weekday),)), WEEKDAYS[weekday][:3]
    elif shape == ("monthly", 1):
        pick = Pick("last") if day[0].lower() == "last" else Pick("capped", _monthday(day[0]))
        dates, words = Dates(monthdays=(pick,)), pick.words()
    elif shape == ("monthly", 2):
        if day[0].lower() not in ORDINALS.keys() - {"fifth"}:
            raise RecurrenceError(f"{day[0]!r} is not a week; use first, second, third, fourth or last.")
        pick = Pick("nth", ORDINALS[day[0].lower()], parse_weekday(day[1]))
        dates, words = Dates(weekdays=(pick,)), pick.words()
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
        dates = Dates(monthdays=(Pick("capped", number),), months=(month + 1,))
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
        dates = Dates((Pick("day", on.day),), months=(on.month,), years=(on.year,))
        return ClockRule((time,), dates, words, "second" if second else "first", spread, once=True)

    return build
