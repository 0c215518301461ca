"""Cron (five fields) and Quartz (six or seven)."""

from __future__ import annotations

import re
from functools import lru_cache

from tasktree.recurrence.batches import Times, compact
from tasktree.recurrence.cron_fields import (
    ANY,
    CRON_WEEKDAY,
    HOUR,
    MINUTE,
    MONTH,
    MONTHDAY,
    QUARTZ_WEEKDAY,
    SECOND,
    YEAR,
    field_values,
    has_weekday_number,
    monthday_choices,
    weekday_choices,
    weekday_names,
)
from tasktree.recurrence.dates import ClockRule, Dates
from tasktree.recurrence.moments import time_words
from tasktree.recurrence.text import RecurrenceError, is_number, listed, spans

NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_STEP = re.compile(r"/(\d+)")
_SPACED_COMMA = re.compile(r"(?<![^\s,-])([^\s,-]*)(?: , ?|, )(?=([^\s,-]*))")


def parse_cron(text: str) -> ClockRule:
    fields = _fields(text)
    quartz = len(fields) > 5
    second, minute, hour, monthday, month, weekday, year = [*(fields if quartz else ["0", *fields]), "*"][:7]
    seconds, minutes, hours = map(field_values, (second, minute, hour), (SECOND, MINUTE, HOUR))
    monthdays = monthday_choices(monthday)
    if quartz and "?" not in (monthday, weekday) and has_weekday_number(weekday):
        raise _two_weekday_readings(fields)
    weekday_field = QUARTZ_WEEKDAY if quartz else CRON_WEEKDAY
    weekdays = weekday_choices(weekday, weekday_field)
    if quartz and monthdays and weekdays:
        raise RecurrenceError(
            f"{text!r} restricts both the day of the month ({monthday}) and the weekday ({weekday}); "
            "Quartz allows one, so put ? in the other."
        )
    # Vixie cron looks at a field's first character alone, so it takes */2 for unrestricted here.
    either = not (quartz or monthday.startswith(ANY) or weekday.startswith(ANY))
    warnings: tuple[str, ...] = ()
    if either or (monthdays and weekdays):
        fits = "either of them fits" if either else "both fit, since one starts with *"
        warnings = (f"{text!r} sets both day fields ({monthday} and {weekday}); cron runs it when {fits}.",)
    kinds = (SECOND, MINUTE, HOUR, MONTHDAY, MONTH, weekday_field)
    for part, field in zip((second, minute, hour, monthday, month, weekday), kinds, strict=True):
        if "/" in part and any(int(step) > field.high - field.low + 1 for step in _STEP.findall(part)):
            example = "90m" if field in (SECOND, MINUTE, HOUR) else "45d"
            warnings += (
                f"the step in {part} is longer than the {field.name} field, so only its first value "
                f"counts; for a longer period use an interval such as {example}.",
            )
    if either and not (monthdays and weekdays):
        monthdays = weekdays = ()
    years = () if year in ANY else field_values(year, YEAR)
    dates = _shared_dates(monthdays, weekdays, either, field_values(month, MONTH), years)
    times = _times(hours, minutes, seconds)
    days = _date_words(dates)
    if len(times) <= 4:
        words = f"{'daily ' * dates.daily}at {listed([time_words(time) for time in times])} {days}"
    else:
        words = ", ".join(filter(None, [_repeat_words(hours, minutes, seconds), days]))
    every_hour = hour.startswith("*") or len(hours) == 24
    return ClockRule(times, dates, words.strip(), "both" if every_hour else "first", warnings=warnings)


_shared_dates = lru_cache(maxsize=256)(Dates)
_date_words = lru_cache(maxsize=256)(Dates.words)


@lru_cache(maxsize=2048)
def _times(hours: tuple[int, ...], minutes: tuple[int, ...], seconds: tuple[int, ...]) -> Times:
    return compact([h * 3600 + m * 60 + s for h in hours for m in minutes for s in seconds])


def _fields(text: str) -> list[str]:
    """The fields. A space beside a comma is allowed where the comma can only be part of a list."""
    fields = re.sub(" ?, ?", ",", text).split()
    for before, after in _SPACED_COMMA.findall(text):
        not_a_list = before.startswith(ANY) or after.startswith(ANY) or (len(fields) < 6 and "?" in fields)
        falls = is_number(before) and is_number(after) and int(before) >= int(after) and len(fields) < 7
        if not_a_list or falls or len(fields) < 5:
            raise RecurrenceError(
                f"the comma after {before} in {text!r} joins two fields; remove it, or if you mean a list, "
                "write that without spaces."
            )
    if not 5 <= len(fields) <= 7:
        raise RecurrenceError(
            f"{text!r} has {len(fields)} fields; cron has five (minute hour day month weekday), "
            "and Quartz six or seven (seconds first, a year last)."
        )
    return fields


def _two_weekday_readings(fields: list[str]) -> RecurrenceError:
    if weekday_names(fields[5], QUARTZ_WEEKDAY) is None:
        weekday_choices(fields[5], CRON_WEEKDAY)  # Raises if neither dialect can read it.
    readings = []
    for field, who in (
        (QUARTZ_WEEKDAY, "Quartz counts Sunday as 1"),
        (CRON_WEEKDAY, "Azure, Hangfire and Spring count Sunday as 0"),
    ):
        names = weekday_names(fields[5], field)
        rule = " ".join([*fields[:5], names or "", *fields[6:]])
        readings.append(f"{who}, which gives `{rule}`." if names else f"{who}, and cannot read it.")
    return RecurrenceError(
        f"the weekday {fields[5]} in {' '.join(fields)!r} has two readings. {' '.join(readings)} "
        "Write the one that you mean, with names."
    )


def _repeat_words(hours: tuple[int, ...], minutes: tuple[int, ...], seconds: tuple[int, ...]) -> str:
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
