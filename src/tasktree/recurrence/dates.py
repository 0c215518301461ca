"""A clock rule, whichever way it was spelled: times of day, and the dates that they are on."""

from __future__ import annotations

from bisect import bisect_left
from calendar import monthrange
from collections.abc import Iterable, Iterator
from datetime import MAXYEAR, date
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from tasktree.recurrence.batches import Passes, Times
from tasktree.recurrence.text import listed, spans
from tasktree.recurrence.weekdays import WEEKDAYS, allows, days_words, weekday
from tasktree.recurrence.zones import DAY, FIRST_MOMENT, LAST_MOMENT, to_date, to_day
from tasktree.text.timewords import counted

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "last": -1}
ALL_MONTHS = tuple(range(1, 13))

# These 28 years hold every layout that a year can have, and every pair of neighbouring ones.
CYCLE = range(to_day(date(2001, 1, 1)), to_day(date(2029, 1, 1)))


class DayChoice(NamedTuple):
    """A way to choose days of a month.

    day: day `number`. capped: the same, or the last day of a shorter month. last: `number` days before
    the last. weekly: every `weekday`. nth: the `number`th `weekday`, -1 for the last.
    `working` moves a capped or last day to the nearest Monday to Friday within the month, and `earlier`
    then goes back that many days, but not past the first.
    """

    kind: Literal["day", "capped", "last", "weekly", "nth"]
    number: int = 0
    weekday: int = 0
    working: bool = False
    earlier: int = 0

    def days(self, first_weekday: int, length: int) -> Iterable[int]:
        if self.kind in ("weekly", "nth"):
            days = range((self.weekday - first_weekday) % 7 + 1, length + 1, 7)
            if self.kind == "weekly":
                return days
            return days[-1:] if self.number < 0 else days[self.number - 1 : self.number]
        day = length - self.number if self.kind == "last" else self.number
        if self.kind == "capped":
            day = min(day, length)
        if not 1 <= day <= length:
            return ()
        falls_on = (first_weekday + day - 1) % 7
        if self.working and falls_on == 6:
            day += -1 if day > 1 else 2
        elif self.working and falls_on == 0:
            day += 1 if day < length else -2
        return (max(day - self.earlier, 1),)

    def words(self) -> str:
        if self.earlier:
            return f"the day {counted(self.earlier, 'day')} before {self._replace(earlier=0).words()}"
        if self.kind == "weekly":
            return WEEKDAYS[self.weekday]
        if self.kind == "nth":
            ordinal = next(word for word, number in ORDINALS.items() if number == self.number)
            return f"the {ordinal} {WEEKDAYS[self.weekday]}"
        if self.kind != "last":
            day = f"day {self.number}"
        elif self.number:
            day = f"the last day but {self.number}"
        else:
            return "the last weekday" if self.working else "the last day"
        return f"the weekday nearest {day}" if self.working else day


class Dates(Struct, frozen=True, cache_hash=True):
    """The dates that fit both sets of choices (or `either`), each then moved `shift` days on.

    No choices, or no years, means no restriction.
    """

    monthdays: tuple[DayChoice, ...] = ()
    weekdays: tuple[DayChoice, ...] = ()
    either: bool = False
    months: tuple[int, ...] = ALL_MONTHS
    years: tuple[int, ...] = ()
    shift: int = 0

    @property
    def daily(self) -> bool:
        return not (self.monthdays or self.weekdays or self.years) and len(self.months) == 12

    def between(self, first: int, last: int) -> Iterable[int]:
        """Its days from `first` to `last`, in order, lazily."""
        first, last = max(first, FIRST_MOMENT // DAY), min(last, LAST_MOMENT // DAY)
        if self.daily or first > last:
            return range(first, last + 1)
        return self._search(max(first - self.shift, FIRST_MOMENT // DAY), last - self.shift)

    def _search(self, first: int, last: int) -> Iterator[int]:
        start = to_date(first)
        years = self.years or range(1, MAXYEAR + 1)
        for year in years[bisect_left(years, start.year) :]:
            for month in self.months[bisect_left(self.months, start.month) if year == start.year else 0 :]:
                opening, length = _month(year, month)
                if opening > last:
                    return
                for number in _chosen_days(self, weekday(opening), length):
                    if first <= opening + number - 1 <= last:
                        yield opening + number - 1 + self.shift

    def sample(self) -> Iterable[int]:
        """Enough of its days to show every weekday on which it can fall."""
        if self.years:
            return self.between(FIRST_MOMENT // DAY, LAST_MOMENT // DAY)
        return self.between(CYCLE[0], CYCLE[-1])

    def words(self) -> str:
        """As in "on the last day of the month, in Jan-Mar"; empty for every day."""
        plain = [choice.number for choice in self.monthdays if choice.kind == "day"]
        monthly = [f"day{'s' * (len(plain) > 1)} {listed(spans(sorted(plain)))}"] if plain else []
        monthly += [choice.words() for choice in self.monthdays if choice.kind != "day"]
        mask = sum(1 << choice.weekday for choice in self.weekdays if choice.kind == "weekly")
        weekly = [days_words(mask)] if mask else []
        weekly += [f"{choice.words()} of the month" for choice in self.weekdays if choice.kind != "weekly"]
        sides = [f"on {listed(monthly)} of the month"] if monthly else []
        sides += [f"on {listed(weekly)}"] if weekly else []
        parts = [(" and " if self.either else " if it falls ").join(sides)]
        if len(self.months) < 12:
            parts.append(f"in {listed(spans([month - 1 for month in self.months], MONTHS))}")
        if self.years:
            parts.append(f"in {listed(spans(self.years))}")
        return ", ".join(filter(None, parts))


DAILY = Dates()


class ClockRule(Struct, frozen=True):
    times: Times
    dates: Dates
    words: str
    passes: Passes = "first"
    spread: int = 0  # How many seconds into its `between` range the moment lies.
    has_range: bool = False  # Whether it was written with `between`.
    once: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def every_hour(self) -> bool:
        """Whether it follows elapsed time through daylight saving, as `*` or `*/2` in the hours does."""
        return self.passes == "both"

    def fires_on(self, mask: int) -> bool:
        """Whether it ever falls on one of these weekdays."""
        return bool(mask) if self.dates.daily else _falls_on(self.dates, mask)


@lru_cache(maxsize=1024)
def _falls_on(dates: Dates, mask: int) -> bool:
    return any(allows(mask, day) for day in dates.sample())


@lru_cache(maxsize=2048)
def _month(year: int, month: int) -> tuple[int, int]:
    return to_day(date(year, month, 1)), monthrange(year, month)[1]


@lru_cache(maxsize=8192)
def _chosen_days(dates: Dates, first_weekday: int, length: int) -> tuple[int, ...]:
    """The numbers of the days that fit, in a month that begins on this weekday and has this length."""
    by_date, by_weekday = (
        {day for choice in choices for day in choice.days(first_weekday, length)}
        if choices
        else set(range(1, length + 1))
        for choices in (dates.monthdays, dates.weekdays)
    )
    return tuple(sorted(by_date | by_weekday if dates.either else by_date & by_weekday))
