"""Cron (five fields) and Quartz (six or seven).

croniter expands each list, range and step, once for each distinct text. It never sees a whole rule or a
zone: it would repeat a time when clocks go back, misread Quartz's weekdays and refuse `LW` and `L-2`.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from tasktree.recurrence.batches import Times, compact
from tasktree.recurrence.dates import MONTHS, Dates, Pick
from tasktree.recurrence.moments import time_words
from tasktree.recurrence.rules import ClockRule
from tasktree.recurrence.text import RecurrenceError, is_number, listed, name_index, spans
from tasktree.recurrence.weekdays import WEEKDAYS

NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class _Field(NamedTuple):
    name: str
    low: int
    high: int
    column: int  # In croniter's seven fields.
    names: tuple[str, ...] = ()


_SECOND = _Field("second", 0, 59, 0)
_MINUTE = _Field("minute", 0, 59, 0)
_HOUR = _Field("hour", 0, 23, 1)
_MONTHDAY = _Field("day of the month", 1, 31, 2)
_MONTH = _Field("month", 1, 12, 3, MONTHS)
_CRON_WEEKDAY = _Field("weekday", 0, 7, 4, WEEKDAYS)
_QUARTZ_WEEKDAY = _Field("weekday", 1, 7, 4, WEEKDAYS)
_YEAR = _Field("year", 1970, 2099, 6)

_ELEMENT = re.compile(r"(?:\*|(\w+)(?:-(\w+))?|(?=/))(?:/(\d+))?", re.ASCII)
_FROM_LAST = re.compile(r"L(?:-([12]?\d|30))?(W)?", re.ASCII | re.IGNORECASE)
_NEAREST = re.compile(r"(\d+)W", re.ASCII | re.IGNORECASE)
_NTH = re.compile(r"(\d|[a-z]{3})(?:L|#([1-5]))", re.ASCII | re.IGNORECASE)
_STEP = re.compile(r"/(\d+)")
_ANY = ("*", "?")


def parse_cron(text: str) -> ClockRule:
    fields = re.sub(" ?, ?", ",", text).split()
    if not 5 <= len(fields) <= 7:
        raise RecurrenceError(
            f"{text!r} has {len(fields)} fields; cron has five (minute hour day month weekday), "
            "and Quartz six or seven (seconds first, a year last)."
        )
    quartz = len(fields) > 5
    second, minute, hour, monthday, month, weekday, year = [*(fields if quartz else ["0", *fields]), "*"][:7]
    seconds, minutes, hours = _values(second, _SECOND), _values(minute, _MINUTE), _values(hour, _HOUR)
    monthdays = _monthdays(monthday)
    weekdays = _weekdays(weekday, _QUARTZ_WEEKDAY if quartz else _CRON_WEEKDAY)
    if quartz and monthdays and weekdays:
        raise RecurrenceError(
            f"{text!r} restricts both the day of the month ({monthday}) and the weekday ({weekday}); "
            "Quartz allows one, so put ? in the other."
        )
    # Vixie cron looks at a field's first character alone, so it takes */2 for unrestricted here.
    either = not (quartz or monthday.startswith(_ANY) or weekday.startswith(_ANY))
    warnings: tuple[str, ...] = ()
    if either or (monthdays and weekdays):
        fits = "either of them fits" if either else "both fit, since one starts with *"
        warnings = (f"{text!r} sets both day fields ({monthday} and {weekday}); cron runs it when {fits}.",)
    for part, field in ((second, _SECOND), (minute, _MINUTE), (hour, _HOUR), (monthday, _MONTHDAY)):
        if "/" in part and any(int(step) > field.high - field.low + 1 for step in _STEP.findall(part)):
            warnings += (
                f"the step in {part} is longer than the {field.name} field, so only its first value "
                "counts; for a longer period use an interval such as 90m.",
            )
    if either and not (monthdays and weekdays):
        monthdays = weekdays = ()
    years = () if year in _ANY else _values(year, _YEAR)
    dates = Dates(monthdays, weekdays, either, _values(month, _MONTH), years)
    times = _times(hours, minutes, seconds)
    if len(times) <= 4:
        words = (
            f"{'daily ' * dates.daily}at {listed([time_words(time) for time in times])} {_date_words(dates)}"
        )
    else:
        words = ", ".join(filter(None, [_rhythm_words(hours, minutes, seconds), _date_words(dates)]))
    every_hour = hour.startswith("*") or len(hours) == 24
    return ClockRule(times, dates, words.strip(), "both" if every_hour else "first", warnings=warnings)


_date_words = lru_cache(maxsize=256)(Dates.words)


@lru_cache(maxsize=256)
def _times(hours: tuple[int, ...], minutes: tuple[int, ...], seconds: tuple[int, ...]) -> Times:
    return compact([h * 3600 + m * 60 + s for h in hours for m in minutes for s in seconds])


def _monthdays(text: str) -> tuple[Pick, ...]:
    picks: set[Pick] = set()
    for part in () if text in _ANY else text.split(","):
        if match := _FROM_LAST.fullmatch(part):
            picks.add(Pick("last", int(match[1] or 0), working=bool(match[2])))
        elif match := _NEAREST.fullmatch(part):
            picks.add(Pick("day", _number(match[1], _MONTHDAY), working=True))
        else:
            picks.update(Pick("day", number) for number in _values(part, _MONTHDAY))
    every_day = sum(pick.kind == "day" and not pick.working for pick in picks) == 31
    return () if every_day else tuple(sorted(picks))


def _weekdays(text: str, field: _Field) -> tuple[Pick, ...]:
    picks: set[Pick] = set()
    for part in () if text in _ANY else text.split(","):
        if match := _NTH.fullmatch(part):
            picks.add(Pick("nth", int(match[2] or -1), (_number(match[1], field) - field.low) % 7))
        else:
            days = _values("Sat" if part.upper() == "L" else part, field)
            picks.update(Pick("weekly", weekday=day % 7) for day in days)
    return () if sum(pick.kind == "weekly" for pick in picks) == 7 else tuple(sorted(picks))


@lru_cache(maxsize=2048)
def _values(text: str, field: _Field) -> tuple[int, ...]:
    """The numbers that a field names, in order. Weekdays come back with Sunday as 0."""
    return tuple(sorted({value for element in text.split(",") for value in _expand(element, field)}))


def _expand(element: str, field: _Field) -> list[int]:
    if element == "*" and field.names is not WEEKDAYS:  # Most rules then do without croniter's import.
        return list(range(field.low, field.high + 1))
    match = _ELEMENT.fullmatch(element)
    if not match:
        raise _refusal(element, field)
    first = _number(match[1], field) if match[1] else field.low
    last = _number(match[2], field) if match[2] else first if match[1] and not match[3] else field.high
    step = int(match[3] or 1)
    if step == 0:
        raise RecurrenceError(f"{element} has a step of 0; use 1 or more.")
    if field.names is WEEKDAYS:
        first, last = first - field.low, last - field.low
        if first == 7 and last < 7:
            first = 0
    if first == last or step > field.high - field.low:  # croniter reads 5-5 as every value.
        return [first]
    if first > last and field is _YEAR:
        raise RecurrenceError(f"the years {element} run backwards; put the earlier one first.")

    from croniter import croniter

    columns = ["*"] * 7
    # Cron's weekday 7 is outside croniter's own range, so a rising range of weekdays goes as minutes.
    column = 0 if field.names is WEEKDAYS and first < last else field.column
    columns[column] = f"{first}-{last}/{step}"
    values = croniter.expand(" ".join(columns))[0][column]
    if values == ["*"]:
        return list(range(7) if field.names is WEEKDAYS else range(field.low, field.high + 1))
    return [int(value) for value in values]


def _number(text: str, field: _Field) -> int:
    index = name_index(text, field.names)
    if index is not None:
        return field.low + index
    if not is_number(text) or not field.low <= int(text) <= field.high:
        raise _refusal(text, field)
    return int(text)


def _refusal(text: str, field: _Field) -> RecurrenceError:
    names = f" or {field.names[0][:3]} to {field.names[-1][:3]}" if field.names else ""
    sunday = f" (Sunday is {field.low})" if field.names is WEEKDAYS else ""
    return RecurrenceError(f"the {field.name} is {text!r}; use {field.low} to {field.high}{sunday}{names}.")


def _rhythm_words(hours: tuple[int, ...], minutes: tuple[int, ...], seconds: tuple[int, ...]) -> str:
    """From the smallest unit up, as in "every 15 minutes, in hours 9-17"."""
    parts: list[str] = []
    repeats = False
    for unit, values, size in (("second", seconds, 60), ("minute", minutes, 60), ("hour", hours, 24)):
        step = size // len(values)
        if values == (0,) and not parts:
            continue
        if len(values) == size:
            parts += [] if repeats else [f"every {unit}"]
        elif not repeats and len(values) > 1 and values == tuple(range(0, size, step)):
            parts.append(f"every {step} {unit}s")
        else:
            parts.append(f"{'in' if parts else 'at'} {unit}{'s' * (len(values) > 1)} {listed(spans(values))}")
            continue
        repeats = True
    return ", ".join(parts)
