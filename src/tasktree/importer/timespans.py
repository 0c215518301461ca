"""Intervals as Sitecore ran them: read as .NET reads them, and never shorter than its polling."""

from __future__ import annotations

import re

from tasktree.recurrence import duration_words, parse_duration
from tasktree.recurrence.durations import MAX_DAYS

_DAY = 86400
_TIMESPAN = re.compile(
    r"(?:(\d{1,7})[.:](?=\d+:\d+:)|(\d{1,7})\.)?(\d{1,7}):(\d\d?)(?::(\d\d?)(?:\.\d+)?)?", re.ASCII
)


def read_interval(text: str) -> tuple[int, list[str]]:
    """The seconds, and notes where the text misleads. Raises RecurrenceError."""
    text = text.strip()
    seconds, surprising = _as_dotnet(text)
    if seconds is None or seconds > MAX_DAYS * _DAY:
        seconds = parse_duration(text)
        return seconds, [f".NET cannot read the interval {text}; it is taken as {duration_words(seconds)}."]
    note = (
        f".NET reads the interval {text} as {duration_words(seconds)}, so it is now {timespan(seconds)}; "
        "change it if that was never meant."
    )
    return seconds, [note] if surprising else []


def no_shorter_than(seconds: int, polling: int) -> tuple[int, list[str]]:
    if seconds >= polling:
        return seconds, []
    return polling, [
        f"the interval was {timespan(seconds)}, but was polled only every {duration_words(polling)}, "
        f"so it is now {timespan(polling)}."
    ]


def timespan(seconds: int) -> str:
    """A spelling that means the same to .NET and to us."""
    days, rest = divmod(seconds, _DAY)
    return f"{f'{days}.' if days else ''}{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"


def _as_dotnet(text: str) -> tuple[int | None, bool]:
    """The seconds that TimeSpan.Parse finds, and whether it takes for days what does not look like them."""
    if re.fullmatch(r"[0-9]{1,7}", text):
        return int(text) * _DAY, int(text) > 0
    match = _TIMESPAN.fullmatch(text)
    if match is None:
        return None, False
    days, hours, minutes, seconds = (int(part or 0) for part in (match[1] or match[2], *match.groups()[2:]))
    shifted = hours > 23 and not (match[1] or match[2]) and match[5] is not None
    if shifted:
        days, hours, minutes, seconds = hours, minutes, seconds, 0
    if hours > 23 or minutes > 59 or seconds > 59:
        return None, False
    return days * _DAY + hours * 3600 + minutes * 60 + seconds, shifted
