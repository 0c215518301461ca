"""Moments, lengths of time and counts, as they stand in a sentence."""

from __future__ import annotations

from zoneinfo import ZoneInfo

from tasktree import clock
from tasktree.recurrence import duration_words
from tasktree.recurrence.moments import moment_words
from tasktree.recurrence.zones import DAY, FIRST_MOMENT, LAST_MOMENT


def when(moment: float, zone: ZoneInfo) -> str:
    """As in "2027-03-04 02:00 CET". The zone's letters tell the two passes of a repeated hour apart."""
    inside = min(max(moment, FIRST_MOMENT + DAY), LAST_MOMENT - DAY)
    return f"{moment_words(int(moment), zone)} {clock.to_datetime(inside, zone).tzname()}"


def lasting(seconds: float) -> str:
    """In its two largest units."""
    if seconds < 10 and seconds != int(seconds):
        return f"{max(seconds, 0.01):.2g} seconds" if round(seconds, 1) != 1 else "1 second"
    return " ".join(duration_words(round(seconds)).split()[:4])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
