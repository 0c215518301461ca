"""The planner's inputs and its result."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from tasktree.planner.cursor import Cursor
from tasktree.recurrence import Holidays, Recurrence


class CatchUp(StrEnum):
    ONCE = "once"
    ALL = "all"
    NONE = "none"


class Overlap(StrEnum):
    SKIP = "skip"
    QUEUE = "queue"
    ALLOW = "allow"
    REPLACE = "replace"


class OnHoliday(StrEnum):
    SKIP = "skip"
    NEXT = "next"
    PREVIOUS = "previous"


class SkipReason(StrEnum):
    MISSED = "missed"
    OVERLAP = "overlap"
    HOLIDAY = "holiday"
    DISABLED = "disabled"
    NO_WORK = "no_work"
    UPSTREAM = "upstream"


@dataclass(frozen=True, slots=True)
class Timing:
    """What a schedule's file says about when. Without a recurrence it runs only by hand."""

    recurrence: Recurrence | None
    catch_up: CatchUp = CatchUp.ONCE
    overlap: Overlap = Overlap.SKIP
    holidays: Holidays | None = None
    on_holiday: OnHoliday = OnHoliday.SKIP
    file_last_run: int | None = None


class FormerRule(NamedTuple):
    """The timing that a cursor was made with, and when an edit replaced it."""

    timing: Timing
    until: float


class SavedTimes(NamedTuple):
    """When a saved schedule was saved. Its rule applies from then, however late an agent reads it."""

    created: float
    timed: float
    """When its present rule was saved."""


@dataclass(frozen=True, slots=True)
class Situation:
    """What the store knows of a schedule right now."""

    enabled: bool = True
    enabled_at: float | None = None  # When it was last switched on from outside its file.
    running: bool = False
    queued: bool = False
    has_work: bool = True
    new_store: bool = False  # The store held no schedules before this load.
    disabled_until: float | None = None  # When it comes on by itself.
    disabled_at: float | None = None  # When it was last switched off.
    # The start and end of each earlier time that it was off.
    earlier_off: tuple[tuple[float, float], ...] = ()
    former: FormerRule | None = None  # Given when its rule has been edited since it was last planned.
    saved: SavedTimes | None = None

    def is_saved_anew(self, cursor: Cursor, now: float) -> bool:
        """Whether the cursor is left from a deleted schedule that had the same path as this saved one."""
        return self.saved is not None and cursor.seen + 1 <= self.saved.created <= now

    def at(self, moment: float) -> Situation:
        """The situation at a later moment, by which `disable --until` may have ended."""
        if self.disabled_until is None or moment < self.disabled_until:
            return self
        return replace(self, enabled=True, enabled_at=self.disabled_until, disabled_until=None)


@dataclass(frozen=True, slots=True)
class Skip:
    """`count` occurrences, due from `first` to `last`, that get no job."""

    reason: SkipReason
    first: int
    last: int
    count: int


class Plan(NamedTuple):
    """To be carried out in one transaction: store the cursor, create the jobs, record the skips."""

    cursor: Cursor
    runs: tuple[int, ...] = ()  # Due times, in order.
    skips: tuple[Skip, ...] = ()
    replace: bool = False  # Cancel the schedule's active jobs first.
    wake: int | None = None
    expired: bool = False
    notes: tuple[str, ...] = ()  # For the log; each is given once.


def admits(overlap: Overlap, running: bool, queued: bool) -> bool:
    """Whether a new job may join the schedule's active ones."""
    if overlap == Overlap.SKIP:
        return not (running or queued)
    return not (overlap == Overlap.QUEUE and queued)
