"""Reads Sitecore's intervals, which are .NET time spans, and writes them so that they have one meaning."""

from __future__ import annotations

import re

from tasktree.recurrence import duration_words, parse_duration
from tasktree.recurrence.durations import MAX_DAYS, dotnet_days

_DAY = 86400
_TIMESPAN = re.compile(
    r"(?:(\d{1,7})[.:](?=\d+:\d+:)|(\d{1,7})\.)?(\d{1,7}):(\d\d?)(?::(\d\d?)(?:\.\d+)?)?", re.ASCII
)


def read_interval(text: str) -> tuple[int, list[str]]:
    """The seconds, and notes if the text could be read in another way. Raises RecurrenceError."""
    text = text.strip()
    if days := dotnet_days(text):
        seconds = parse_duration(text)
        return seconds, [
            f"the interval {text} is taken as {days} hours and written {timespan(seconds)}; "
            f".NET may have read it as {days} days."
        ]
    if re.fullmatch(r"[0-9]{1,5}", text):
        seconds = int(text) * _DAY
        note = (
            f".NET reads the interval {text} as {duration_words(seconds)}, so it is now {timespan(seconds)}; "
            "change it if that was never meant."
        )
        return seconds, [note] if seconds else []
    if (exact := _dotnet_seconds(text)) is not None:
        return exact, []
    seconds = parse_duration(text)
    return seconds, [f".NET cannot read the interval {text}; it is taken as {duration_words(seconds)}."]


def no_shorter_than(seconds: int, polling: int) -> tuple[int, list[str]]:
    """Sitecore ran a task at most once each time that it looked for due ones."""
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


def _dotnet_seconds(text: str) -> int | None:
    match = _TIMESPAN.fullmatch(text)
    if match is None:
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in (match[1] or match[2], *match.groups()[2:]))
    if days > MAX_DAYS or hours > 23 or minutes > 59 or seconds > 59:
        return None
    return days * _DAY + hours * 3600 + minutes * 60 + seconds
