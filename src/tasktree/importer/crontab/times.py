"""An entry's time fields as a `Schedule`. Ours reads more than cron does, so the differences are checked here."""

from __future__ import annotations

import functools
import re
import zlib
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from tasktree.host import clock
from tasktree.recurrence.cron import NICKNAMES
from tasktree.recurrence.cron_fields import HOUR, MINUTE, field_values
from tasktree.recurrence.dates import MONTHS
from tasktree.recurrence.weekdays import WEEKDAYS

_BOUNDS = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 6))
_NAMES = {
    name[:3].lower(): number
    for names, first in ((MONTHS, 1), (WEEKDAYS, 0))
    for number, name in enumerate(names, first)
}
_VALUE = rf"(?:\d{{1,9}}|(?:{'|'.join(_NAMES)})(?!l\b)[a-z]*)"  # But not Quartz's FRIL.
_CRON_ELEMENT = re.compile(rf"{_VALUE}|(?:\*|(?P<first>{_VALUE})-(?P<last>{_VALUE}))(?:/\d+)?", re.ASCII)
_RANDOM = re.compile(rf"({_VALUE})?~({_VALUE})?", re.ASCII)


@dataclass(slots=True)
class Times:
    schedule: str
    notes: list[str] = field(default_factory=list)
    doubt: str | None = None  # Why cron may not have run the line at these times.


def read_times(text: str, seed: str) -> Times:
    """`seed` chooses the value of a random range. Raises ValueError for a nickname that we cannot run."""
    if text == "@reboot":
        raise ValueError("@reboot has no schedule here; leave it in cron, or make it a systemd service.")
    if text.startswith("@"):
        if text not in NICKNAMES:
            raise ValueError(f"cron has no {text:.40}; use one of {', '.join(NICKNAMES)}.")
        return Times(text)
    times = Times("")
    fields = [
        ",".join(_element(part, bounds, times, seed) for part in typed.split(","))
        for typed, bounds in zip(text.split(" "), _BOUNDS, strict=True)
    ]
    times.schedule = " ".join(fields)
    return times


def daylight_saving_notes(schedule: str, zone: ZoneInfo) -> list[str]:
    """Cron follows the clock if the minute or the hour begins with *. We do so for a rule of every hour."""
    minute, hour = NICKNAMES.get(schedule, schedule).split()[:2]
    hours = field_values(hour, HOUR)
    if hour.startswith("*") or _changing_hours(zone).isdisjoint(hours):
        return []
    if len(hours) == 24:
        differs = not minute.startswith("*")
        how = "cron made up a skipped hour's runs and ran a repeated hour once; here it simply follows the clock"
    elif minute.startswith("*"):
        differs = True
        how = (
            "cron left out a skipped hour and ran a repeated one twice; "
            "here it runs once after a skipped hour, and only in the first pass of a repeated one"
        )
    else:
        differs = len(field_values(minute, MINUTE)) > 1
        how = "cron made up each run of a skipped hour; here they become one"
    return [f"when daylight saving changes the clocks, {how}."] if differs else []


@functools.cache
def _changing_hours(zone: ZoneInfo) -> frozenset[int]:
    """The hours of the day that the zone skips or repeats within the next year."""
    start = datetime.fromtimestamp(clock.now(), zone)
    moments = (start.replace(minute=0) + timedelta(minutes=30 * step) for step in range(366 * 48))
    return frozenset(each.hour for each in moments if each.utcoffset() != each.replace(fold=1).utcoffset())


def _element(text: str, bounds: tuple[int, int], times: Times, seed: str) -> str:
    if random := _RANDOM.fullmatch(text.lower()):
        low, high = (
            _number(each) if each else bound for each, bound in zip(random.groups(), bounds, strict=True)
        )
        if low > high:
            raise ValueError(f"the range {text} runs backwards.")
        value = low + zlib.crc32(f"{seed}{bounds}".encode()) % (high - low + 1)
        times.notes.append(f"cronie picks a random value for {text}; here it is always {value}.")
        return str(value)
    match = _CRON_ELEMENT.fullmatch(text.lower())
    if match is None:
        times.doubt = f"Debian's cron and cronie do not know {text:.40}, so it may never have run"
    elif match["first"] and _number(match["first"]) > _number(match["last"]):
        if bounds == _BOUNDS[4] and _number(match["last"]) == 0:
            times.notes.append(f"{text} runs through Sunday here; some versions of cron never ran it.")
        else:
            times.doubt = (
                f"the range {text} runs backwards, which cron refuses or skips, so it may never have run"
            )
    return text


def _number(text: str) -> int:
    return int(text) if text.isdigit() else _NAMES[text[:3]]
