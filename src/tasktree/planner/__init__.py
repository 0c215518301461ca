"""Decides what to run, what to skip and when to look again. Pure: the time is an argument."""

# Every name that is imported here is for other packages to use.
# mypy: implicit-reexport
# ruff: noqa: F401

from tasktree.planner.cursor import Cursor
from tasktree.planner.decide import plan
from tasktree.planner.dependencies import due_later_same_day, share_due_times
from tasktree.planner.model import (
    CatchUp,
    FormerRule,
    OnHoliday,
    Overlap,
    Plan,
    SavedTimes,
    Situation,
    Skip,
    SkipReason,
    Timing,
    admits,
)
from tasktree.planner.questions import (
    Outlook,
    excludes,
    first_due,
    idle_until,
    may_have_moved,
    occurrence_before,
    outlook,
    skipped_times,
    upcoming,
)
from tasktree.planner.reconcile import signature_of
