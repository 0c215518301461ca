"""Moments, lengths of time and counts as people read them, for the command line, the pages and messages."""

from __future__ import annotations

from datetime import tzinfo

from tasktree.host import clock

UNIT_SECONDS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}

_NEAR = 30 * 86_400
# From 0001-01-02 to 9999-12-31: a moment between these is a valid datetime in every zone.
_EARLIEST, _LATEST = -62_135_510_400, 253_402_214_399


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _amounts(seconds: int) -> list[tuple[int, str]]:
    """How many of each unit, from the largest unit that is needed."""
    amounts: list[tuple[int, str]] = []
    for unit, size in UNIT_SECONDS.items():
        amount, seconds = divmod(seconds, size)
        if amount or amounts:
            amounts.append((amount, unit))
    return amounts


def duration_words(seconds: int) -> str:
    """Exact, as in "5 minutes" or "1 day 2 hours 30 seconds"."""
    return " ".join(counted(amount, unit) for amount, unit in _amounts(seconds) if amount) or "0 seconds"


def lasting(seconds: float) -> str:
    """For a sentence: the two largest units, as in "2 hours 5 minutes" or "0.25 seconds"."""
    if seconds < 10 and seconds != int(seconds):
        return f"{max(seconds, 0.01):.2g} seconds" if round(seconds, 1) != 1 else "1 second"
    return " ".join(duration_words(round(seconds)).split()[:4])


def length(seconds: float) -> str:
    """For a table: the two largest units in whole seconds, as in "2h 5m"."""
    return " ".join(f"{amount}{unit[0]}" for amount, unit in _amounts(int(seconds))[:2] if amount) or "0s"


def took(seconds: float) -> str:
    """As `length`, but finer when it is short: "40ms", "2.5s"."""
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.0f}ms"
    return f"{seconds:.1f}s" if seconds < 9.95 else length(max(seconds, 10))


def distance(moment: float, now: float) -> str:
    """As in "in 2h 5m", "now" or "5m ago"."""
    ahead = int(moment) - int(now)
    return "now" if not ahead else f"in {length(ahead)}" if ahead > 0 else f"{length(-ahead)} ago"


def relative(moment: float | None, now: float, zone: tzinfo) -> str:
    """As `distance`, but the date if it is more than a month away."""
    if moment is None:
        return "-"
    return distance(moment, now) if abs(moment - now) < _NEAR else absolute(moment, zone)[:10]


def absolute(moment: float | None, zone: tzinfo) -> str:
    """As in "2027-03-04 02:00:00"."""
    return "-" if moment is None else clock.to_datetime(moment, zone).isoformat(" ", "seconds")[:19]


def when(moment: float, zone: tzinfo) -> str:
    """As in "2027-03-04 02:00 CET". The zone's letters tell the two passes of a repeated hour apart."""
    moment = min(max(moment, _EARLIEST), _LATEST)
    return f"{absolute(moment, zone).removesuffix(':00')} {clock.to_datetime(moment, zone).tzname()}"
