"""The only reader of the time. A moment is seconds since 1970 UTC; a due time is a whole one."""

from __future__ import annotations

import time
from datetime import UTC, datetime, timedelta, tzinfo

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> float:
    return time.time()


def monotonic() -> float:
    """For durations and deadlines: unmoved when the clock is set."""
    return time.monotonic()


def thread_cpu() -> float:
    """The seconds of processor time that this thread has used."""
    return time.thread_time()


def to_datetime(moment: float, zone: tzinfo = UTC) -> datetime:
    return (_EPOCH + timedelta(seconds=moment)).astimezone(zone)


def iso(moment: float | None) -> str | None:
    """UTC ISO 8601 ending in Z, with milliseconds unless the moment is a whole second."""
    if moment is None:
        return None
    precision = "seconds" if moment == int(moment) else "milliseconds"
    return to_datetime(moment).isoformat(timespec=precision).replace("+00:00", "Z")
