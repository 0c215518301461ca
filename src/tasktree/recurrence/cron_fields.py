"""The single fields of cron and Quartz rules.

croniter expands each list, range and step, once for each distinct text. It never sees a whole rule or a
zone: it would repeat a time when clocks go back, misread Quartz's weekdays and refuse `LW` and `L-2`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tasktree.recurrence.dates import MONTHS, DayChoice
from tasktree.recurrence.text import RecurrenceError, is_number, name_index, spans
from tasktree.recurrence.weekdays import WEEKDAYS


class CronField(NamedTuple):
    name: str
    low: int
    high: int
    column: int  # In croniter's seven fields.
    names: tuple[str, ...] = ()


SECOND = CronField("second", 0, 59, 0)
MINUTE = CronField("minute", 0, 59, 0)
HOUR = CronField("hour", 0, 23, 1)
MONTHDAY = CronField("day of the month", 1, 31, 2)
MONTH = CronField("month", 1, 12, 3, MONTHS)
CRON_WEEKDAY = CronField("weekday", 0, 7, 4, WEEKDAYS)
QUARTZ_WEEKDAY = CronField("weekday", 1, 7, 4, WEEKDAYS)
YEAR = CronField("year", 1970, 2099, 6)

_ELEMENT = re.compile(r"(?:\*|(\w+)(?:-(\w+))?|(?=/))(?:/(\d+))?", re.ASCII)
_FROM_LAST = re.compile(r"L(?:-([12]?\d|30))?(W(?:-([12]?\d|30))?)?", re.ASCII | re.IGNORECASE)
_NEAREST = re.compile(r"(\d+)W", re.ASCII | re.IGNORECASE)
_NTH = re.compile(r"(\d|[a-z]{3})(?:L|#([1-5]))", re.ASCII | re.IGNORECASE)
_VALUE = re.compile(r"(?<![#/\d])(?<![LW]-)\d+", re.ASCII | re.IGNORECASE)  # Not a step, a week or an offset.
_WEEKDAY_FIELD = re.compile(r"(?:[\d*?,/#L-]|MON|TUE|WED|THU|FRI|SAT|SUN)+")
ANY = ("*", "?")


@lru_cache(maxsize=256)
def monthday_choices(text: str) -> tuple[DayChoice, ...]:
    choices: set[DayChoice] = set()
    for part in () if text in ANY else text.split(","):
        if match := _FROM_LAST.fullmatch(part):
            before_last, earlier = int(match[1] or 0), int(match[3] or 0)
            choices.add(DayChoice("last", before_last, working=bool(match[2]), earlier=earlier))
        elif match := _NEAREST.fullmatch(part):
            choices.add(DayChoice("capped", _number(match[1], MONTHDAY), working=True))
        else:
            choices.update(DayChoice("day", number) for number in field_values(part, MONTHDAY))
    every_day = sum(choice.kind == "day" for choice in choices) == 31
    return () if every_day else tuple(sorted(choices))


@lru_cache(maxsize=256)
def weekday_choices(text: str, field: CronField) -> tuple[DayChoice, ...]:
    choices: set[DayChoice] = set()
    for part in () if text in ANY else text.split(","):
        if match := _NTH.fullmatch(part):
            choices.add(DayChoice("nth", int(match[2] or -1), (_number(match[1], field) - field.low) % 7))
        else:
            days = field_values("Sat" if part.upper() == "L" else part, field)
            choices.update(DayChoice("weekly", weekday=day % 7) for day in days)
    return () if sum(choice.kind == "weekly" for choice in choices) == 7 else tuple(sorted(choices))


@lru_cache(maxsize=2048)
def field_values(text: str, field: CronField) -> tuple[int, ...]:
    """The numbers that a field names, in order. Weekdays come back with Sunday as 0."""
    return tuple(sorted({value for element in text.split(",") for value in _expand(element, field)}))


def _expand(element: str, field: CronField) -> list[int]:
    # Most rules have only `*` and numbers, and so need not import croniter.
    if element == "*" and field.names is not WEEKDAYS:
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
        if match[3] and not match[2] and match[1] and match[1].isalpha():
            days = ",".join(name[:3].upper() for name in WEEKDAYS[first - field.low :: step])
            raise RecurrenceError(
                f"{element} has two readings: every {step} days until the week ends ({days}), and every "
                f"{step} weeks. List the days, or for the weeks use an interval with a start, as in "
                f"2027-01-01 09:00|||{step}w."
            )
        first, last = first - field.low, last - field.low
        if first == 7 and last < 7:
            first = 0
    if first == last or step > field.high - field.low:  # croniter reads 5-5 as every value.
        return [first]
    if first > last and field is YEAR:
        raise RecurrenceError(f"the years {element} run backwards; put the earlier one first.")

    from croniter import croniter

    columns = ["*"] * 7
    # croniter rejects cron's weekday 7, so a rising range of weekdays is expanded as a field of minutes.
    column = 0 if field.names is WEEKDAYS and first < last else field.column
    columns[column] = f"{first}-{last}/{step}"
    values = croniter.expand(" ".join(columns))[0][column]
    if values == ["*"]:
        return list(range(7) if field.names is WEEKDAYS else range(field.low, field.high + 1))
    return [int(value) for value in values]


def _number(text: str, field: CronField) -> int:
    index = name_index(text, field.names)
    if index is not None:
        return field.low + index
    if not is_number(text) or not field.low <= int(text) <= field.high:
        raise _refusal(text, field)
    return int(text)


def _refusal(text: str, field: CronField) -> RecurrenceError:
    names = f" or {field.names[0][:3]} to {field.names[-1][:3]}" if field.names else ""
    sunday = f" (Sunday is {field.low})" if field.names is WEEKDAYS else ""
    return RecurrenceError(f"the {field.name} is {text!r}; use {field.low} to {field.high}{sunday}{names}.")


def has_weekday_number(text: str) -> bool:
    return _VALUE.search(text) is not None


def weekday_names(text: str, field: CronField) -> str | None:
    """The weekday field with names for its numbers, as this dialect reads them; None if it cannot."""
    try:
        choices = weekday_choices(text, field)
    except RecurrenceError:
        return None
    weekly = spans([choice.weekday for choice in choices if choice.kind == "weekly"], WEEKDAYS)
    nth = [
        WEEKDAYS[choice.weekday][:3] + (f"#{choice.number}" if choice.number > 0 else "L")
        for choice in choices
        if choice.kind == "nth"
    ]
    return ",".join(weekly + nth).upper() or "*"


def nearest_fields(fields: list[str]) -> Iterator[str]:
    """Rewrites of a refused cron or Quartz rule, for a suggestion. They need not be valid."""
    if len(fields) < 3 or not any(field.startswith(ANY) for field in fields):
        return
    if any(field.endswith(",") for field in fields):
        yield " ".join(field.strip(",") for field in fields)
        return
    if len(fields) == 6 and fields[4] == "?":  # Amazon's form has a year but no seconds.
        fields = ["0", *fields]
    elif len(fields) < 5:
        fields = [*fields, "*", "*"][:5]
    elif len(fields) > 5 and not _WEEKDAY_FIELD.fullmatch(fields[5].upper()):
        fields = fields[:5]  # A line from a crontab, with its user or command.
    kinds = [MINUTE, HOUR, MONTHDAY, MONTH, CRON_WEEKDAY]
    if len(fields) > 5:
        kinds = [SECOND, *kinds[:4], QUARTZ_WEEKDAY, YEAR]
    fields = [_within_range(text, kind) for text, kind in zip(fields, kinds, strict=False)]
    yield " ".join(fields)
    day = kinds.index(MONTHDAY)
    if len(fields) > 5 and "?" not in fields:
        if fields[5] != "*" and not has_weekday_number(fields[5]):
            yield " ".join([*fields[:day], "?", *fields[day + 1 :]])
    elif fields[day] in ("29", "30", "31"):
        yield " ".join([*fields[:day], "L", *fields[day + 1 :]])


def _within_range(text: str, field: CronField) -> str:
    def nearest(match: re.Match[str]) -> str:
        number = int(match[0])
        if field.names is WEEKDAYS and number < field.low:
            return "SUN"
        if match[0] == text and field in (SECOND, MINUTE, HOUR) and number == field.high + 1:
            return "0"
        return str(min(max(number, field.low), field.high))

    if field.names is WEEKDAYS:
        text = re.sub(r"(?<![\w-])([a-zA-Z]+)/\d+", r"\1", text)
    return _VALUE.sub(nearest, re.sub(r"/0+\b", "", text))
