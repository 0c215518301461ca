"""Which of a schedule's active jobs count for `Overlap`. The agent and `forecast` both use these rules.

`Overlap` is for a run that takes too long. A backfill or a catch-up is no such run, so an occurrence that falls due
during one waits instead of being skipped.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar

from tasktree.planner.decide import CATCH_UP_LIMIT, MISSED_AFTER
from tasktree.planner.model import CatchUp, Overlap, Plan, Situation, Skip, SkipReason, admits

T = TypeVar("T")


class Arrears(StrEnum):
    """A job's part in a backfill or a catch-up. Every kind but BACKFILL is stored, and starts before a backfill."""

    BACKFILL = "backfill"
    """A person asked for it: it is part of a backfill, or a further attempt at an old job."""
    CATCH_UP = "catch_up"
    """It makes up for a missed occurrence."""
    HELD = "held"
    """It had to wait for a backfill or a catch-up, so the next occurrence is not skipped for it either."""
    NEXT = "next"
    """It had to wait for a HELD job, or was waiting when a catch-up came.

    Unlike HELD, it counts for `Overlap`. Otherwise slow regular runs would pile up, and the backfill never continue.
    """


class ActiveJob(NamedTuple, Generic[T]):
    job: T
    arrears: Arrears | None
    due: float | None
    """None for a run by hand."""
    attempt: int
    running: bool
    started: float | None


def is_catch_up(runs: Sequence[int], now: float) -> bool:
    """Whether the jobs that are made now, for these due times, make up for missed occurrences."""
    return len(runs) > 1 or now - runs[0] >= MISSED_AFTER


class ActiveJobs(Generic[T]):
    """The active jobs of one schedule and slot. One job is enough to stand for a whole backfill."""

    def __init__(self, active: Sequence[ActiveJob[T]] = ()) -> None:
        # A HELD job that is past its first attempt is treated as NEXT, so it counts for `Overlap` again.
        self._active = [
            each._replace(arrears=Arrears.NEXT) if each.arrears is Arrears.HELD and each.attempt > 1 else each
            for each in active
        ]
        self._kinds = {each.arrears for each in self._active}
        self._held = [each for each in self._active if each.arrears is Arrears.HELD and not each.running]
        self.has_arrears = bool(self._kinds - {None, Arrears.NEXT})
        self.in_the_way = [each for each in self._active if self._counts(each)]

    def state(self) -> tuple[bool, bool]:
        """Whether a job that counts is running, and whether one is queued."""
        running = [each.running for each in self.in_the_way]
        return any(running), not all(running)

    def displaced(self, catch_up: CatchUp) -> list[T]:
        """The waiting jobs whose place a new occurrence takes."""
        return [] if catch_up is CatchUp.ALL else [each.job for each in self._held]

    def arrears_of_new(self, catch_up: CatchUp) -> Arrears | None:
        """The `Arrears` of an occurrence that is on time and is queued now, behind these jobs."""
        if not self.has_arrears:
            return None
        running = [each for each in self._active if each.running and each.arrears is not Arrears.BACKFILL]
        if Arrears.CATCH_UP in self._kinds or (Arrears.BACKFILL in self._kinds and not running):
            return Arrears.HELD
        if catch_up is not CatchUp.ALL or Arrears.HELD not in self._kinds:
            return Arrears.NEXT
        # Waiting runs stay exempt from `Overlap` only while each takes less time than lies between two occurrences.
        latest = max(each.due or 0 for each in self._active if each.arrears is Arrears.HELD)
        too_slow = any(each.started is not None and each.started < latest for each in running)
        return Arrears.NEXT if too_slow else Arrears.HELD

    def _counts(self, job: ActiveJob[T]) -> bool:
        if job.arrears is Arrears.HELD:
            # Otherwise a job that hangs would let the queue grow without limit.
            return len(self._held) >= CATCH_UP_LIMIT
        if job.arrears is None and job.due is None and not job.running:
            # A run by hand waits until the backfill is over, and must not have occurrences skipped meanwhile.
            return not self.has_arrears
        return job.arrears in (None, Arrears.NEXT)


def over_slots(
    overlap: Overlap, situation: Situation, slots: Sequence[tuple[bool, bool]]
) -> tuple[Situation, list[int]]:
    """The situation to plan with, and the indexes of the slots that have no room for a further job.

    A schedule with a `Lock` has a slot, and so a job, for each server or database.
    `slots` says of each whether a job is running there and whether one is queued. The occurrence counts as run if
    any slot has room. If none has, no index is returned: the planner itself refuses it, unless it is catching up.
    """
    room = [slot for slot in slots if admits(overlap, *slot)]
    if overlap is Overlap.REPLACE or not room:
        running, queued = max(slots, default=(False, False))
    else:
        running, queued = min(room)
    full = [index for index, slot in enumerate(slots) if slot not in room] if room else []
    return replace(situation, running=running, queued=queued), full


def overlap_skip(step: Plan) -> Skip:
    """The skip to record, in place of the plan's runs, for a slot whose earlier job is still active."""
    return Skip(SkipReason.OVERLAP, step.runs[0], step.runs[-1], len(step.runs))
