"""Lengths of time: intervals, timeouts, delays."""

from __future__ import annotations

import re
from functools import lru_cache

from tasktree.recurrence.text import RecurrenceError, clean, is_number
from tasktree.recurrence.zones import DAY

MAX_DAYS = 365_000

_COLONS = re.compile(r"(?:(\d+)\.)?(\d+):(\d+)(?::(\d+))?", re.ASCII)
_DOTS = re.compile(r"()(\d+)\.(\d+)\.(\d+)", re.ASCII)
_AMOUNT = re.compile(r"(\d+) ?([a-z]+) ?", re.ASCII)
_AMOUNTS = re.compile(f"(?:{_AMOUNT.pattern})+", re.ASCII)
UNITS = {
    spelling: size
    for size, spellings in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w week weeks",
    }.items()
    for spelling in spellings.split()
}


@lru_cache(maxsize=1024)
def parse_duration(text: str) -> int:
    """Seconds, from `HH:MM[:SS]`, `HH.MM.SS`, `D.HH:MM[:SS]` or units such as `1h30m`."""
    text = clean(text)
    seconds = read_duration(text)
    if seconds is not None:
        return seconds
    if text == "0":  # The same in every unit.
        return 0
    if is_number(text):
        raise RecurrenceError(f"{text} has no unit; write {text}s, {text}m or {text}h, or HH:MM:SS.")
    if text.startswith("-"):
        raise RecurrenceError(f"{text} is negative; use a duration such as 00:05:00 or 5m.")
    raise RecurrenceError(f"{text!r} is not a duration; use HH:MM:SS, D.HH:MM:SS or units such as 1h30m.")


def read_duration(text: str) -> int | None:
    """The seconds in cleaned text, or None if it does not have the shape of a duration."""
    if match := _COLONS.fullmatch(text) or _DOTS.fullmatch(text):
        days, hours, minutes, seconds = (int(n or 0) for n in match.groups())
        seconds += days * DAY + hours * 3600 + minutes * 60
    elif _AMOUNTS.fullmatch(text.lower()):
        amounts = _AMOUNT.findall(text.lower())
        if any(unit not in UNITS for _, unit in amounts):
            return None
        seconds = sum(int(n) * UNITS[unit] for n, unit in amounts)
    else:
        return None
    if seconds > MAX_DAYS * DAY:
        raise RecurrenceError(f"{text} is too long; the limit is {MAX_DAYS:,} days.")
    return seconds


def dotnet_days(text: str) -> int | None:
    """How many days .NET's TimeSpan reads in text such as `24:00:00`; None if it reads hours, as we do."""
    match = _COLONS.fullmatch(text)
    return int(match[2]) if match and not match[1] and match[4] and int(match[2]) >= 24 else None
