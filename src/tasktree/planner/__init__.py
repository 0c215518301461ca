"""Decides what to run, what to skip and when to look again. Pure: the time is an argument."""

from tasktree.planner.cursor import Cursor
from tasktree.planner.decide import plan
from tasktree.planner.model import (
    CatchUp,
    OnHoliday,
    Overlap,
    Plan,
    Situation,
    Skip,
    SkipReason,
    Timing,
    admits,
)
from tasktree.planner.questions import Outlook, excludes, first_due, outlook, upcoming

__all__ = [
    "CatchUp",
    "Cursor",
    "OnHoliday",
    "Outlook",
    "Overlap",
    "Plan",
    "Situation",
    "Skip",
    "SkipReason",
    "Timing",
    "admits",
    "excludes",
    "first_due",
    "outlook",
    "plan",
    "upcoming",
]
