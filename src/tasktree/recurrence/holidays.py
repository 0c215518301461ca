"""Days off: public holidays of countries and regions, and single dates."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from tasktree.recurrence.moments import parse_stamp
from tasktree.recurrence.text import RecurrenceError, clean
from tasktree.recurrence.zones import DAY, to_date, to_day

_REGION = re.compile(r"([A-Z]{2,4})(?:[-_](.+))?")
Region = tuple[str, str | None]


@dataclass(frozen=True, slots=True)
class Holidays:
    entries: tuple[str, ...]
    regions: tuple[Region, ...]
    days: frozenset[int]

    def has(self, day: int) -> bool:
        return self.name(day) is not None

    def name(self, day: int) -> str | None:
        """What the holiday is called, or None for an ordinary day."""
        for region in self.regions:
            if name := _public_holidays(region, to_date(day).year).get(day):
                return name
        return "a listed date" if day in self.days else None


def parse_holidays(entries: Sequence[str]) -> Holidays:
    """Each entry is a country (`US`), a region (`DE-BY`) or a date, or several of them with commas."""
    return _parse(tuple(entries))


@lru_cache(maxsize=256)
def _parse(entries: tuple[str, ...]) -> Holidays:
    parts = tuple(filter(None, (clean(part) for entry in entries for part in re.split("[,|\n]", entry))))
    regions: dict[Region, None] = {}
    days = set()
    for part in parts:
        if not part[0].isdigit():
            regions[_region(part)] = None
            continue
        stamp = parse_stamp(part)
        if stamp.wall % DAY:
            raise RecurrenceError(f"{part} has a time, but a holiday is a whole day; give the date alone.")
        days.add(stamp.wall // DAY)
    return Holidays(parts, tuple(regions), frozenset(days))


@lru_cache(maxsize=256)
def _region(text: str) -> Region:
    import holidays

    match = _REGION.fullmatch(text.upper())
    try:
        country = holidays.country_holidays(match[1]) if match else None
    except (NotImplementedError, TypeError):  # TypeError: the name of one of the package's constants.
        country = None
    if match is None or country is None:
        raise RecurrenceError(
            f"{text!r} is not a known country or a date; use a code such as US or DE-BY, or 2027-12-24."
        )
    if match[2] is None:
        return match[1], None
    for name in (*country.subdivisions, *country.subdivisions_aliases):
        if name.upper() == match[2]:
            return match[1], name
    choices = f"one of {', '.join(country.subdivisions)}" if country.subdivisions else f"{match[1]} alone"
    raise RecurrenceError(f"{text!r} is not a known region of {match[1]}; use {choices}.")


@lru_cache(maxsize=2048)
def _public_holidays(region: Region, year: int) -> dict[int, str]:
    import holidays

    with warnings.catch_warnings(action="ignore"):  # Some calendars warn of years that they lack.
        found = holidays.country_holidays(region[0], subdiv=region[1], years=year)
    return {to_day(value): name for value, name in found.items()}
