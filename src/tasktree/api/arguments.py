"""Checking the values that callers of the Python API give."""

from __future__ import annotations

from datetime import datetime, timedelta

from tasktree.errors import TasktreeError
from tasktree.recurrence import parse_duration

_LONGEST_NAME = 200
_LONGEST_WAIT = 100 * 366 * 86400


class UsageError(TasktreeError, ValueError):
    """An argument of the Python API that cannot be used."""


def checked_name(what: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > _LONGEST_NAME:
        raise UsageError(f"{what} is {value!r:.80}; give a text of 1 to {_LONGEST_NAME} characters.")
    return value


def moment_of(what: str, value: object) -> float:
    if not isinstance(value, datetime) or value.utcoffset() is None:
        raise UsageError(f"{what} is {value!r}; give a datetime with a time zone, such as datetime.now(UTC).")
    if not 1 < value.year < 9999:
        raise UsageError(f"{what} is {value.isoformat()}; give a time in the years 2 to 9998.")
    return value.timestamp()


def seconds_of(what: str, value: object) -> float:
    if isinstance(value, str):
        try:
            return parse_duration(value)
        except TasktreeError as error:
            raise UsageError(f"{what}: {error}") from None
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not isinstance(seconds, int | float) or not 0 <= seconds <= _LONGEST_WAIT:
        raise UsageError(
            f'{what} is {value!r:.80}; give seconds, a timedelta or a text such as "5m", up to 100 years.'
        )
    return seconds
