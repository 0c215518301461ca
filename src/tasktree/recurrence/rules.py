"""A clock rule, whichever way it was spelled: times of day on dates."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from tasktree.recurrence.batches import Passes, Times
from tasktree.recurrence.dates import Dates
from tasktree.recurrence.weekdays import allows


@dataclass(frozen=True, slots=True)
class ClockRule:
    times: Times
    dates: Dates
    words: str
    passes: Passes = "first"
    spread: int = 0  # How many seconds into its `between` range the moment lies.
    once: bool = False
    warnings: tuple[str, ...] = ()

    def fires_on(self, mask: int) -> bool:
        """Whether it ever falls on one of these weekdays."""
        return bool(mask) if self.dates.daily else _falls_on(self.dates, mask)


@lru_cache(maxsize=1024)
def _falls_on(dates: Dates, mask: int) -> bool:
    return any(allows(mask, day) for day in dates.sample())
