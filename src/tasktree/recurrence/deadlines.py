"""`Finish by`: when a run must have succeeded, as a time of day or a time after it is due."""

from __future__ import annotations

import re
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tasktree.recurrence.durations import read_duration
from tasktree.recurrence.moments import parse_time, time_words
from tasktree.recurrence.text import RecurrenceError, clean
from tasktree.recurrence.zones import DAY, change_near, from_wall, to_wall
from tasktree.text.timewords import duration_words

# 06.00.00 is a duration to Sitecore and a time of day in several countries, so it is taken for neither.
_TIME_OF_DAY = re.compile(r"\d+:\d+(:\d+)?", re.ASCII)
_LONGEST = 366 * DAY


class FinishBy(NamedTuple):
    seconds: int
    """Since midnight for a time of day, and else since the due time."""
    is_time_of_day: bool

    def after(self, due: float, zone: ZoneInfo) -> int:
        """The deadline of a run. A time of day that daylight saving skips is the end of the gap."""
        due = int(due)
        if not self.is_time_of_day:
            return due + self.seconds
        day, time = divmod(to_wall(zone, due), DAY)
        wall = (day + (time >= self.seconds)) * DAY + self.seconds
        first_pass = from_wall(zone, wall)
        # A run that is due in the second pass of a repeated hour has its deadline in that pass.
        return first_pass if first_pass > due else wall - change_near(zone, wall // DAY).after

    def __str__(self) -> str:
        return (
            time_words(self.seconds) if self.is_time_of_day else f"{duration_words(self.seconds)} after due"
        )


def parse_finish_by(text: str) -> FinishBy:
    text = clean(text)
    if _TIME_OF_DAY.fullmatch(text):
        return FinishBy(parse_time(text), True)
    seconds = read_duration(text) if text[-1:].isalpha() else None
    if seconds is None:
        raise RecurrenceError(
            f"cannot use {text[:80]!r}; write a time of day, such as 06:00, or a duration with its unit, such as 2h."
        )
    if not 0 < seconds <= _LONGEST:
        raise RecurrenceError(f"cannot use {text[:80]!r}; write a duration from 1s to 366d.")
    return FinishBy(seconds, False)
