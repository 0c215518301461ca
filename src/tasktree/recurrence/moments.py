"""Dates and times as they are written in a window, in `Last run` and in clock rules."""

from __future__ import annotations

import contextlib
import re
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tasktree.recurrence.text import RecurrenceError, clean, is_number
from tasktree.recurrence.zones import DAY, FIRST_MOMENT, LAST_MOMENT, from_wall, to_date, to_day, to_wall

_STAMP = re.compile(
    r"""(?: (\d{4})(\d\d)(\d\d) | (\d{4})-(\d\d?)-(\d\d?) )
        (?: [T ] (?: (\d\d)(\d\d)(?:(\d\d)(?:[.,:]\d+)?)?           # Sitecore may append ":ticks"
                   | (\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ) )?
        [ ]? (?: (Z|UTC) | ([+-])(\d\d)(?::?([0-5]\d))? )?""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_AS_WRITTEN_BACK = re.compile(r"\d{8}T(?:[01]\d|2[0-3])\d{4}Z", re.ASCII)
_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?[/.-]\d\d?[/.-]\d{2,4}\b", re.ASCII)
_TIME = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?", re.ASCII)
_REMEDY = "write it as 2027-03-04 or 20270304, with a time as 2027-03-04 02:00 or 20270304T020000."


class Stamp(NamedTuple):
    """A date and time as written, before any zone is applied."""

    wall: int
    offset: int | None
    has_time: bool

    def moment(self, zone: ZoneInfo, later: int = 0) -> int:
        wall = self.wall + later
        moment = from_wall(zone, wall) if self.offset is None else wall - self.offset
        return min(max(moment, FIRST_MOMENT), LAST_MOMENT)


@lru_cache(maxsize=1024)
def parse_stamp(text: str) -> Stamp:
    # The form of `Last run` is tried first, since nearly every file has one.
    if _AS_WRITTEN_BACK.fullmatch(text):
        with contextlib.suppress(ValueError):
            return Stamp(int(datetime.fromisoformat(text).timestamp()), 0, True)
    text = clean(text)
    match = _STAMP.fullmatch(text)
    if not match:
        if _DAY_OR_MONTH_FIRST.match(text):
            raise RecurrenceError(f"{text} has two readings, day first and month first; {_REMEDY}")
        if has_seven_digits(text):
            raise RecurrenceError(f"{text} has seven digits in its date, and so two readings; {_REMEDY}")
        raise RecurrenceError(f"{text!r} is not a date; {_REMEDY}")
    groups = match.groups()
    year, month, day = map(int, groups[:3] if groups[0] else groups[3:6])
    hour, minute, second = (int(n or 0) for n in (groups[6:9] if groups[6] else groups[9:12]))
    utc, sign, hours, minutes = groups[12:]
    try:
        midnight = to_day(date(year, month, day)) * DAY
    except ValueError as error:
        raise RecurrenceError(f"{text} is not a date ({error}); the order is year, month, day.") from None
    if hour > 23 or minute > 59 or second > 59:
        raise RecurrenceError(f"{text} has no valid time of day; use 00:00:00 to 23:59:59.")
    offset = 0 if utc else None
    if sign:
        if int(hours) > 23:
            raise RecurrenceError(f"{text} has no valid offset; use one such as +01:00, or Z.")
        offset = int(sign + "1") * (int(hours) * 3600 + int(minutes or 0) * 60)
    return Stamp(midnight + hour * 3600 + minute * 60 + second, offset, bool(groups[6] or groups[9]))


def has_seven_digits(text: str) -> bool:
    return len(text) >= 7 and is_number(text[:7]) and text[7:8].upper() in ("", "T", "Z", " ")


def parse_moment(text: str, zone: ZoneInfo) -> int:
    """A date with or without a time; in `zone` unless it ends in Z or an offset. Fractions are cut."""
    return parse_stamp(text).moment(zone)


def format_moment(moment: int) -> str:
    """As `Last run` is written: 20261231T212038Z."""
    day, seconds = divmod(int(moment), DAY)
    compact_date = to_date(day).isoformat().replace("-", "")
    return f"{compact_date}T{seconds // 3600:02}{seconds // 60 % 60:02}{seconds % 60:02}Z"


def parse_time(text: str) -> int:
    """Seconds since midnight."""
    if match := _TIME.fullmatch(text):
        hour, minute, second = (int(n or 0) for n in match.groups())
        if hour < 24 and minute < 60 and second < 60:
            return hour * 3600 + minute * 60 + second
    raise RecurrenceError(f"{text!r} is not a time of day; use HH:MM or HH:MM:SS, from 00:00 to 23:59:59.")


def time_words(seconds: int) -> str:
    words = f"{seconds // 3600:02}:{seconds // 60 % 60:02}"
    return f"{words}:{seconds % 60:02}" if seconds % 60 else words


def wall_words(wall: int) -> str:
    return f"{to_date(wall // DAY)} {time_words(wall % DAY)}"


def moment_words(moment: int, zone: ZoneInfo) -> str:
    return wall_words(to_wall(zone, moment))
