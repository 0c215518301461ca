"""Moments as people type them on the command line and the pages: `02:00`, `yesterday`, `2h ago`."""

from __future__ import annotations

import re
from zoneinfo import ZoneInfo

from tasktree.recurrence.durations import parse_duration
from tasktree.recurrence.moments import Stamp, parse_stamp, parse_time
from tasktree.recurrence.text import RecurrenceError
from tasktree.recurrence.zones import DAY, FIRST_MOMENT, LAST_MOMENT, day_of

_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_NEAR = re.compile(rf"({'|'.join(_DAYS)})? ?(?:at )?(\d\d?:[\d:]+)?")
_TIME_ALONE = re.compile(r"\d\d?:\d\d(:\d\d)?")
_WITH_SECONDS = re.compile(r"(^|[T ])(\d\d?:\d\d:\d\d|\d{6})", re.IGNORECASE)
_DISTANCE = re.compile(r"(?:in |\+)(.+)|-(.+)|(.+) ago")


def read_moment(text: str, zone: ZoneInfo, now: float, *, end: bool = False) -> int:
    """A day without a time is its first second, or as the `end` of a range its last."""
    words = " ".join(text.lower().split())
    if words == "now":
        return int(now)
    if distance := _DISTANCE.fullmatch(words):
        seconds = parse_duration(distance[1] or distance[2] or distance[3])
        return min(max(int(now) + (seconds if distance[1] else -seconds), FIRST_MOMENT), LAST_MOMENT)
    if words and (near := _NEAR.fullmatch(words)):
        day = day_of(zone, int(now)) + _DAYS.get(near[1], 0)
        stamp = Stamp(day * DAY + (parse_time(near[2]) if near[2] else 0), None, bool(near[2]))
    elif re.match(r"\d{4}|\d\d?[/.-]", words):
        stamp = parse_stamp(text)
    else:
        raise RecurrenceError(
            f"{text!r:.80} is not a time; write 2027-03-04 02:00, now, 02:00, yesterday 02:00, 2h ago or in 3d."
        )
    return stamp.moment(zone, DAY) - 1 if end and not stamp.has_time else stamp.moment(zone)


def read_period(since: str, until: str, zone: ZoneInfo, now: float) -> tuple[int | None, int | None]:
    """The first and last second of a period to look back on. An empty text leaves that end open.

    A time of day alone is put on the latest day on which the period has begun, so 22:00 to 06:00 is last night.
    """
    first = read_moment(since, zone, now) if since.strip() else None
    last = read_moment(until, zone, now, end=True) if until.strip() else None
    if first is None or not _TIME_ALONE.fullmatch(since.strip()):
        return first, last

    def latest(time: str, limit: float) -> int:
        day = day_of(zone, int(limit))
        moments = (
            Stamp(each * DAY + parse_time(time.strip()), None, True).moment(zone) for each in (day, day - 1)
        )
        return next((each for each in moments if each <= limit), int(limit))

    first = latest(since, now if last is None else min(last, now))
    if last is not None and _TIME_ALONE.fullmatch(until.strip()):
        yesterdays = latest(until, last - 1)
        last = yesterdays if yesterdays > first else last
    return first, last


def read_asked_time(text: str, zone: ZoneInfo, now: float) -> tuple[int | None, int | None]:
    """The time that `why` is asked about, and the seconds that it stands for: a day, a minute or one.

    A time of day alone is the latest such. Nothing, or `now`, gives None twice.
    """
    words = text.strip().lower()
    if words in ("", "now"):
        return None, None
    if _TIME_ALONE.fullmatch(words) and read_moment(words, zone, now) > now:
        text = f"yesterday {words}"
    first, last = (read_moment(text, zone, now, end=end) for end in (False, True))
    if last > first + 1:
        return first, last - first + 1
    return (first, 1) if _WITH_SECONDS.search(words) else (first - first % 60, 60)
