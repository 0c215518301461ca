"""Time zones and daylight saving, in whole numbers.

A *day* counts dates from 1970-01-01. A *wall* time is what a zone's clocks show, as
day * DAY + seconds since midnight. Integers keep this fast and free of overflow at year 9999.
"""

from __future__ import annotations

from bisect import bisect_left
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_ORDINAL = _EPOCH.toordinal()

# Between these, a moment is a valid datetime in every zone.
FIRST_MOMENT = (date.min.toordinal() + 1 - _EPOCH_ORDINAL) * DAY
LAST_MOMENT = (date.max.toordinal() - _EPOCH_ORDINAL) * DAY - 1

_BLOCK_DAYS = 4  # No zone changes its offset twice within a block and its margins.


class OffsetChange(NamedTuple):
    """At `moment` a zone's offset goes from `before` to `after`. They are equal if nothing changes."""

    moment: int
    before: int
    after: int


def to_day(value: date) -> int:
    return value.toordinal() - _EPOCH_ORDINAL


def to_date(day: int) -> date:
    return date.fromordinal(day + _EPOCH_ORDINAL)


def change_near(zone: ZoneInfo, day: int) -> OffsetChange:
    """The change that decides every wall time and moment of this day."""
    return _block_change(zone, day // _BLOCK_DAYS)


@lru_cache(maxsize=16_384)
def _block_change(zone: ZoneInfo, block: int) -> OffsetChange:
    low = (block * _BLOCK_DAYS - 1) * DAY
    high = low + (_BLOCK_DAYS + 2) * DAY
    before, after = _offset(zone, low), _offset(zone, high)
    if before == after:
        return OffsetChange(high, before, after)
    moment = low + bisect_left(range(low, high), True, key=lambda at: _offset(zone, at) != before)
    return OffsetChange(moment, before, after)


def _offset(zone: ZoneInfo, moment: int) -> int:
    local = (_EPOCH + timedelta(seconds=min(max(moment, FIRST_MOMENT), LAST_MOMENT))).astimezone(zone)
    return int((local.utcoffset() or timedelta()).total_seconds())


def to_wall(zone: ZoneInfo, moment: int) -> int:
    change, before, after = change_near(zone, moment // DAY)
    return moment + (before if moment < change else after)


def from_wall(zone: ZoneInfo, wall: int) -> int:
    """A repeated time is its first pass; a skipped one is the end of the gap."""
    change, before, after = change_near(zone, wall // DAY)
    return wall - before if wall < change + before else max(wall - after, change)


def day_of(zone: ZoneInfo, moment: int) -> int:
    return to_wall(zone, moment) // DAY
