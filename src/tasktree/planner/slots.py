"""One occurrence over several slots: a schedule with a `Lock` has a job for each server or database."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tasktree.planner.model import Overlap, Plan, Situation, Skip, SkipReason, admits


def over_slots(
    overlap: Overlap, situation: Situation, slots: Sequence[tuple[bool, bool]]
) -> tuple[Situation, list[int]]:
    """The situation to plan with, and the indexes of the slots that have no room for a further job.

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
    """What a slot without room records in place of the plan's runs."""
    return Skip(SkipReason.OVERLAP, step.runs[0], step.runs[-1], len(step.runs))
