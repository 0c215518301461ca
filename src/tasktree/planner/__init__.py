"""Decides what to run, what to skip and when to look again. Pure: the time is an argument."""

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

__all__ = [
    "CatchUp",
    "Cursor",
    "FormerRule",
    "OnHoliday",
    "Outlook",
    "Overlap",
    "Plan",
    "SavedTimes",
    "Situation",
    "Skip",
    "SkipReason",
    "Timing",
    "admits",
    "due_later_same_day",
    "excludes",
    "first_due",
    "idle_until",
    "may_have_moved",
    "occurrence_before",
    "outlook",
    "plan",
    "share_due_times",
    "signature_of",
    "skipped_times",
    "upcoming",
]
