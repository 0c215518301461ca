"""The days part of a schedule string. Weekdays count from Sunday as 0; a mask has bit n for weekday n."""

from __future__ import annotations

import re
from functools import lru_cache

from tasktree.recurrence.text import RecurrenceError, is_number, name_index, spans

WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
EVERY_DAY = 127
WORKING_DAYS = 62
_GROUPS = {"weekdays": "Mon-Fri", "weekends": "Sat-Sun"}


def weekday(day: int) -> int:
    return (day + 4) % 7


def allows(mask: int, day: int) -> bool:
    return bool(mask >> (day + 4) % 7 & 1)


def parse_weekday(text: str) -> int:
    index = name_index(text, WEEKDAYS)
    if index is None:
        raise RecurrenceError(f"{text!r} is not a weekday; use Sun, Mon, Tue, Wed, Thu, Fri or Sat.")
    return index


@lru_cache(maxsize=256)
def parse_days(text: str) -> int:
    """The mask for a sum, or for names and ranges of names, which may wrap (`Fri-Mon`)."""
    if is_number(text.removeprefix("-")):
        if not 0 <= int(text) <= EVERY_DAY:
            raise RecurrenceError(f"days is {text}; use 0 to 127 (Sun=1 ... Sat=64).")
        return int(text) or EVERY_DAY
    mask = 0
    for part in re.sub(" ?- ?", "-", text).replace(",", " ").split():
        ends = [name_index(name, WEEKDAYS) for name in _GROUPS.get(part.lower(), part).split("-", 1)]
        first, last = ends[0], ends[-1]
        if first is None or last is None:
            raise RecurrenceError(
                f"days has {part!r}; use names such as Mon-Fri or Sat,Sun, "
                "or one sum from 0 to 127 (Sun=1 ... Sat=64)."
            )
        for step in range((last - first) % 7 + 1):
            mask |= 1 << (first + step) % 7
    return mask or EVERY_DAY


def days_words(mask: int) -> str:
    """As in "Mon-Fri" or "Sat,Sun"."""
    from_monday = [index for index in range(7) if mask >> (index + 1) % 7 & 1]
    return ",".join(spans(from_monday, WEEKDAYS[1:] + WEEKDAYS[:1]))
