"""A clock rule, whichever way it was spelled: times of day on dates."""

from __future__ import annotations

import hashlib
from functools import lru_cache

from msgspec import Struct

from tasktree.recurrence.batches import Passes, Times
from tasktree.recurrence.dates import Dates
from tasktree.recurrence.weekdays import allows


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


def spread_number(identity: str, attempt: int = 0) -> int:
    """Chooses a schedule's moment in a `between` range. Another hash would move every such schedule."""
    return int.from_bytes(hashlib.sha256(f"{attempt}:{identity}".encode(errors="replace")).digest()[:8])


@lru_cache(maxsize=1024)
def _falls_on(dates: Dates, mask: int) -> bool:
    return any(allows(mask, day) for day in dates.sample())
