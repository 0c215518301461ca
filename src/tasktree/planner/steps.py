"""The rules of `After`: when a step is due, which run it waits for, and what starts once the wait is over.

A step is a schedule with `After`. A follower is a step with no `Schedule` of its own: it takes its due times from its
heads, the nearest schedules before it that have one. The agent and `forecast` both use these rules.
"""

from __future__ import annotations

import bisect
import itertools
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from tasktree.planner.backlog import backlog, count, take_latest
from tasktree.planner.cursor import Cursor
from tasktree.planner.decide import CATCH_UP_LIMIT, TIME_TO_PLAN
from tasktree.planner.model import CatchUp, Overlap, Plan, Situation, Skip, SkipReason, Timing, admits
from tasktree.planner.overlap import is_catch_up
from tasktree.recurrence.batches import TimeBatch
from tasktree.recurrence.series import Position
from tasktree.recurrence.zones import DAY, day_of
from tasktree.text.reasons import Reason

T = TypeVar("T")


class Unseen(NamedTuple):
    """What a head did while its follower was invalid or gone, if the head's rule alone cannot tell."""

    jobs: list[int]
    """The due times of the head's jobs, in order."""
    skips: list[tuple[Skip, Reason]]


class Head(NamedTuple):
    """A schedule that a follower takes its due times from, as it has just been planned."""

    before: Cursor | None
    plan: Plan
    unseen: Unseen | None = None


class FollowerPlan(NamedTuple):
    plan: Plan
    head: str
    """The key of the head whose occurrences it took."""
    head_skips: Sequence[Skip]
    """The head's skips, which are recorded for the follower as well as its own."""


def follow(
    timing: Timing, cursor: Cursor | None, heads: Mapping[str, Head], now: float, situation: Situation
) -> FollowerPlan:
    """Plan a follower. `heads` has, by key, those of its heads that were just planned: at least one."""
    key = max(heads, key=lambda each: (len(heads[each].plan.runs), heads[each].plan.cursor.done))
    head = heads[key].plan
    last_run = cursor and cursor.last_run
    dues, skips = _catch_up(timing, cursor, heads[key])
    runs: list[int] = []
    for due in dues:
        if last_run is not None and due <= last_run <= now:
            continue  # It has already run for this due time, which it took from another head.
        if (reason := _refusal(timing, situation, due, now)) is None:
            runs.append(due)
            continue
        # Only the head's new runs share a range: a skip of the head's may lie between earlier ones.
        goes_on = skips and skips[-1].reason is reason and not runs and due in head.runs[1:]
        skip_range = skips.pop() if goes_on else Skip(reason, due, due, 0)
        skips.append(Skip(reason, skip_range.first, due, skip_range.count + 1))
    moved = head.cursor
    if cursor and not head.runs and moved.rule == cursor.rule and moved.done < cursor.done <= now:
        # This head lags, as when it is disabled. Keep the progress that was made with another head.
        moved = cursor
    moved = replace(moved, last_run=runs[-1] if runs else last_run, file=timing.file_last_run)
    # A head that is enabled again reports old skips. Leave out those for times that another head has covered.
    new_skips = [s for s in head.skips if len(heads) == 1 or not (cursor and s.first <= cursor.done <= now)]
    return FollowerPlan(Plan(moved, tuple(runs), tuple(skips), expired=head.expired), key, new_skips)


def _refusal(timing: Timing, situation: Situation, due: int, now: float) -> SkipReason | None:
    """Why a follower does not run at a due time. Its head may be catching up, so that time may be long past."""
    off, on = situation.disabled_at, situation.enabled_at
    periods = [*situation.earlier_off, *([(off, on)] if off and on else [])]
    if any(first - TIME_TO_PLAN < due < last <= now for first, last in periods):
        return SkipReason.DISABLED
    if not situation.enabled and not (off and due + TIME_TO_PLAN <= off <= now):
        return SkipReason.DISABLED
    if timing.holidays and timing.recurrence and timing.holidays.has(day_of(timing.recurrence.zone, due)):
        return SkipReason.HOLIDAY
    return None if situation.enabled else SkipReason.MISSED


def _catch_up(timing: Timing, cursor: Cursor | None, head: Head) -> tuple[Sequence[int], list[Skip]]:
    """A follower's due times to run, and its missed ones, including those from while its file was invalid."""
    before, runs = head.before, head.plan.runs
    most = {CatchUp.ALL: CATCH_UP_LIMIT, CatchUp.ONCE: 0 if runs else 1, CatchUp.NONE: 0}[timing.catch_up]
    if unseen := head.unseen:
        left = max(len(unseen.jobs) - most, 0)
        return [*unseen.jobs[left:], *runs], _missed_at(unseen, left)
    ran, recurrence = before and before.last_run, timing.recurrence
    if cursor is None or before is None or ran is None or recurrence is None or ran <= cursor.done:
        return runs, []
    if cursor.rule != before.rule:  # The follower has only just begun to follow this head.
        return runs, []
    missed = [*backlog(timing, recurrence, cursor, ran - 1).due, TimeBatch(ran // DAY, ran, (0,))]
    dues = [*take_latest(missed, most), *runs]
    return dues, [Skip(SkipReason.MISSED, missed[0].first, missed[-1].last, count(missed))] if missed else []


def _missed_at(unseen: Unseen, number: int) -> list[Skip]:
    """Skips for the due times of the head's first `number` jobs, none of which reaches across a skip of the head's.

    A skip stores only its first and last due time, and no rule gives the rest here, so each is evenly spaced.
    """
    skips: list[Skip] = []
    breaks = sorted(skip.first for skip, _ in unseen.skips)
    for due in unseen.jobs[:number]:
        goes_on = skips and bisect.bisect(breaks, skips[-1].last) == bisect.bisect(breaks, due)
        last = skips[-1] if goes_on else None
        if last and (due - last.last) * (last.count - 1) == last.last - last.first:
            skips[-1] = Skip(SkipReason.MISSED, last.first, due, last.count + 1)
        else:
            skips.append(Skip(SkipReason.MISSED, due, due, 1))
    return skips


def behind_since(cursor: Cursor, head: Cursor | None) -> int | None:
    """If a head was planned without its follower, the moment since which it has only skipped. Otherwise None."""
    if head is None or head.rule != cursor.rule:
        return None
    since = max(cursor.done, head.last_run or cursor.done)
    return since if since < head.done else None


def part_after(skip: Skip, since: int, timing: Timing, cursor: Cursor) -> Skip | None:
    """The part of a head's skip range that lies after `since`. The follower may have recorded the rest already."""
    if skip.first > since:
        return skip
    if (
        timing.recurrence
        and skip.last > since
        and (due := backlog(timing, timing.recurrence, cursor, skip.last).due)
    ):
        return Skip(skip.reason, due[0].first, skip.last, count(due))
    return None


def is_unplanned(timing: Timing, cursor: Cursor | None, moment: int) -> bool:
    """Whether an occurrence at or before the moment has no record yet, as while its schedule is disabled."""
    if cursor is None or timing.recurrence is None or (cursor.done >= moment and cursor.owed is None):
        return False
    due = backlog(timing, timing.recurrence, cursor, moment).due
    return bool(due) and due[0].first <= moment


class UpstreamRecord(NamedTuple, Generic[T]):
    """What became of some occurrences of an upstream schedule: one job, or a skip range."""

    first: int
    last: int
    slot: str
    is_job: bool
    passed_over: bool
    """Whether it was skipped for a holiday, an overlap or lack of work, so that an earlier run counts instead."""
    made_up: int | None
    """If it was missed, the due time of the job that makes up for it."""
    source: T


class UpstreamHistory(Generic[T]):
    """The records of one upstream schedule."""

    def __init__(
        self, records: Iterable[UpstreamRecord[T]] = (), most_skip_ranges: int | None = None
    ) -> None:
        self._dues: list[int] = []
        self._jobs: dict[int, list[UpstreamRecord[T]]] = {}
        self._skip_ranges: deque[UpstreamRecord[T]] = deque(maxlen=most_skip_ranges)
        for record in records:
            self.add(record)

    def add(self, record: UpstreamRecord[T]) -> None:
        if not record.is_job:
            self._skip_ranges.append(record)
        elif record.first in self._jobs:
            self._jobs[record.first].append(record)
        else:
            bisect.insort(self._dues, record.first)
            self._jobs[record.first] = [record]

    def revise(self, record: UpstreamRecord[T]) -> None:
        """Replace the record of the same job."""
        if known := self._jobs.get(record.first):
            known[:] = [record if each.source == record.source else each for each in known]

    def same_occurrence(self, due: int, slot: str) -> list[UpstreamRecord[T]]:
        """For a follower: the jobs with its own due time, or else the record of why there are none."""
        found = self.at(due)
        if len(found) == 1:
            return found
        return _counting(found, slot) or [each for each in found if each.passed_over][:1]

    def latest_occurrence(self, due: int, slot: str, timing: Timing | None = None) -> list[UpstreamRecord[T]]:
        """For a step with its own Schedule: the latest occurrence that counts. `timing` is the upstream's.

        If all were passed over, it is the latest of those, so that the step is skipped for the same reason.
        """
        made_up = self._interval_made_up(due, timing) if timing else None
        if made_up is not None and (found := _counting(self.at(made_up), slot)):
            return found
        moment, limit = self._latest(due), due
        while moment is not None:
            found = _counting(self.at(moment), slot)
            made_up = next((each.made_up for each in found if each.made_up is not None), None)
            if instead := (found if made_up is None else _counting(self.at(made_up), slot)):
                return instead
            moment = self._latest(min((each.first for each in found), default=moment) - 1)
            limit = max(limit, made_up or limit)
        records = itertools.chain(self._skip_ranges, *self._jobs.values())
        passed_over = [each for each in records if each.passed_over and each.first <= limit]
        return sorted(passed_over, key=lambda each: each.first)[-1:]

    def at(self, moment: int) -> list[UpstreamRecord[T]]:
        if not self._skip_ranges:
            return self._jobs.get(moment, [])
        covering = [each for each in self._skip_ranges if each.first <= moment <= each.last]
        return self._jobs.get(moment, []) + covering

    def _latest(self, limit: int) -> int | None:
        moments = [min(s.last, limit) for s in self._skip_ranges if s.first <= limit and not s.passed_over]
        place = bisect.bisect_right(self._dues, limit)
        return max(moments + self._dues[max(place - 1, 0) : place], default=None)

    def _interval_made_up(self, due: int, timing: Timing) -> int | None:
        """The due time of the job that makes up for an interval's missed occurrence at or before `due`, if any.

        That occurrence has no record, because its job gets the time of the catch-up as its due time.
        """
        place, recurrence = bisect.bisect_right(self._dues, due), timing.recurrence
        if not (recurrence and recurrence.interval and 0 < place < len(self._dues)):
            return None
        skipped = [each.last for each in self._skip_ranges if each.first <= due]
        missed = recurrence.next_after(Position(max([self._dues[place - 1], *skipped])))
        return self._dues[place] if missed is not None and missed <= due else None


def _counting(found: list[UpstreamRecord[T]], slot: str) -> list[UpstreamRecord[T]]:
    """Of one occurrence's records, those that a step in this slot waits for. Empty if it was passed over."""
    own = [each for each in found if slot and each.slot == slot]
    if own and all(each.passed_over for each in [each for each in own if each.is_job] or own):
        return []
    kept = [each for each in found if not each.passed_over]
    return [each for each in kept if each.is_job] or kept[:1]


def always_runs(timing: Timing, runs: Sequence[int], now: float) -> bool:
    """Whether a step's runs make up for missed ones under `Catch up: all`, which no overlap stops."""
    return timing.catch_up is CatchUp.ALL and is_catch_up(runs, now)


def make_up_of(timing: Timing, step: Plan) -> int | None:
    """The due time of the run that makes up for the occurrences that a plan has missed, if one does.

    That run may itself be passed over, for an overlap or lack of work. Then the missed ones do not count either.
    """
    if timing.catch_up is CatchUp.NONE:
        return None
    refused = (skip.first for skip in step.skips if skip.reason in (SkipReason.OVERLAP, SkipReason.NO_WORK))
    return step.runs[0] if step.runs else next(refused, None)


class Release(NamedTuple):
    runs: Sequence[int]
    """The due times that start. Of the others, the latest is skipped for an overlap and earlier ones are missed."""
    replace: bool = False


def release(
    dues: Sequence[int], catch_up: CatchUp, overlap: Overlap, *, running: bool, queued: bool
) -> Release:
    """Which runs of a step start, of those whose wait has just ended. `dues` are in order."""
    if catch_up == CatchUp.ALL and len(dues) > 1:
        return Release(dues)
    if not admits(overlap, running, queued):
        return Release(())
    return Release(dues[-1:], replace=overlap == Overlap.REPLACE and (running or queued))
