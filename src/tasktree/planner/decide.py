"""The decision itself: which of the occurrences that have come become jobs."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, floor

from tasktree.planner.backlog import Backlog, backlog, count, take_latest
from tasktree.planner.cursor import Cursor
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
from tasktree.planner.moves import bring_forward, postponed_times
from tasktree.planner.reconcile import reconcile
from tasktree.recurrence import Recurrence
from tasktree.recurrence.batches import Batch
from tasktree.recurrence.series import Position, advance
from tasktree.recurrence.weekdays import allows
from tasktree.recurrence.zones import DAY, LAST_MOMENT, day_of, from_wall

MISSED_AFTER = 60
CATCH_UP_LIMIT = 1000


def plan(timing: Timing, cursor: Cursor | None, now: float, situation: Situation) -> Plan:
    """What to do about one schedule now. `cursor` is None for one never seen before.

    It may be called at any time: called again with the cursor it returned, it finds nothing to do
    until `wake`.
    """
    catch_up = timing.catch_up
    if cursor is None and situation.new_store and catch_up == CatchUp.ALL:
        catch_up = CatchUp.ONCE  # A Last run from elsewhere may be years old.
    cursor, skips, notes = reconcile(timing, cursor, now, situation)
    recurrence = timing.recurrence
    routine = not (skips or notes) and is_routine(timing, cursor, situation)
    if routine and recurrence and (step := _routine_step(recurrence, cursor, floor(now))):
        return step
    if recurrence is None or not situation.enabled:
        cursor = cursor._replace(disabled=not situation.enabled, enabled_at=situation.enabled_at)
        return Plan(cursor, skips=tuple(skips), notes=tuple(notes))
    if cursor.disabled or situation.enabled_at not in (None, cursor.enabled_at):
        cursor = _enable(timing, recurrence, cursor, now, situation, skips)

    second = floor(now)
    found = backlog(timing, recurrence, cursor, second)
    runs: list[int] = []
    replace = False
    unchanged = (found.position, found.postponed, found.early) == (
        cursor.position,
        cursor.moved,
        cursor.early,
    )
    if found.due or found.holidays or not unchanged:
        _record(skips, SkipReason.HOLIDAY, found.holidays)
        runs, owed, owed_at = _choose(timing, recurrence, catch_up, cursor, found, second)
        _record(skips, SkipReason.MISSED, found.due)
        catching_up = catch_up == CatchUp.ALL and bool(runs) and (len(runs) > 1 or _late(runs[0], second))
        if runs and (reason := _refusal(timing, situation, catching_up)):
            skips.append(Skip(reason, runs[0], runs[-1], len(runs)))
            runs = []
        if runs and timing.overlap == Overlap.REPLACE and not catching_up:
            replace = situation.running or situation.queued
        done, wall, fresh = found.position
        cursor = cursor._replace(
            last_run=runs[-1] if runs else cursor.last_run,
            done=done,
            wall=wall,
            fresh=fresh,
            seen=max(cursor.seen, done, *runs[-1:]) if done <= second else cursor.seen,
            owed=owed,
            owed_at=owed_at,
            moved=found.postponed,
            early=found.early,
        )

    wake = _next_event(timing, recurrence, cursor)
    expired = False
    if wake is None and (closes := recurrence.expires_at()) is not None:
        expired = second >= closes
        wake = None if expired or closes > LAST_MOMENT else closes
    return Plan(cursor, tuple(runs), tuple(skips), replace, wake, expired, tuple(notes))


def is_routine(timing: Timing, cursor: Cursor, situation: Situation) -> bool:
    """Whether the recurrence alone decides: nothing is switched, owed, postponed or in the way."""
    return (
        situation.enabled
        and situation.has_work
        and not (situation.running or situation.queued or cursor.disabled or cursor.moved or cursor.early)
        and situation.enabled_at in (None, cursor.enabled_at)
        and timing.holidays is None
        and cursor.owed is None
    )


def _routine_step(recurrence: Recurrence, cursor: Cursor, now: int) -> Plan | None:
    """A shortcut for nearly every call: nothing has come, or one occurrence, on time. Otherwise None."""
    first = advance(recurrence, cursor.position)
    if first is None or _late(first.moment, now):
        return None
    due = first.moment
    if due > now:
        return Plan(cursor, wake=due)
    second = advance(recurrence, first)
    if second is None or second.moment <= now:
        return None
    cursor = cursor._replace(last_run=due, done=due, wall=first.wall, fresh=False, seen=max(cursor.seen, due))
    return Plan(cursor, (due,), wake=second.moment)


def makes_up_now(timing: Timing, recurrence: Recurrence, now: int) -> bool:
    """Whether occurrences that have come are sure to give a job at this moment, however late they are."""
    return (
        timing.catch_up != CatchUp.NONE
        and (recurrence.end is None or now <= recurrence.end)
        and _first_allowed(timing, recurrence, now) == now
    )


def _record(skips: list[Skip], reason: SkipReason, batches: Sequence[Batch]) -> None:
    if batches:
        skips.append(Skip(reason, batches[0].first, batches[-1].last, count(batches)))


def _late(due: int, now: int) -> bool:
    return now - due >= MISSED_AFTER


def _enable(
    timing: Timing,
    recurrence: Recurrence,
    cursor: Cursor,
    now: float,
    situation: Situation,
    skips: list[Skip],
) -> Cursor:
    """Passes over what came due while the schedule was disabled.

    An interval keeps its rhythm. One that has never run has none yet, and is due from the moment of enabling.
    """
    moment = now
    if situation.enabled_at is not None and situation.enabled_at != cursor.enabled_at:
        moment = min(now, situation.enabled_at)
        cursor = cursor._replace(enabled_at=situation.enabled_at)
    if cursor.fresh:
        return cursor._replace(disabled=False, done=max(cursor.done, floor(moment) - 1))
    until = ceil(moment) - 1
    found = backlog(timing, recurrence, cursor, until)
    _record(skips, SkipReason.DISABLED, sorted(found.due + found.holidays, key=lambda batch: batch.first))
    done, wall, fresh = found.position
    return cursor._replace(
        disabled=False,
        done=done,
        wall=wall,
        fresh=fresh,
        seen=max(cursor.seen, until),
        owed=None,
        owed_at=None,
        moved=found.postponed,
        early=found.early,
    )


def _choose(
    timing: Timing, recurrence: Recurrence, catch_up: CatchUp, cursor: Cursor, found: Backlog, now: int
) -> tuple[list[int], int | None, int | None]:
    """Takes out of `found.due` what is not missed: the due times to run now, or one owed and when."""
    if not found.due:
        return [], None, None
    latest = found.due[-1].last
    on_time = not _late(latest, now) and latest != cursor.owed
    end = LAST_MOMENT if recurrence.end is None else recurrence.end
    # A job that was owed at the very end of the window is as little late as a regular one.
    awaited = cursor.owed_at if latest == cursor.owed else None
    since = awaited if awaited is not None and awaited <= now and not _late(awaited, now) else now
    if catch_up == CatchUp.ALL and now <= end and latest != cursor.owed:
        return take_latest(found.due, CATCH_UP_LIMIT + on_time), None, None
    if on_time:
        return take_latest(found.due, 1), None, None
    if catch_up == CatchUp.NONE:
        return [], None, None
    allowed = _first_allowed(timing, recurrence, since)
    if allowed > end:
        return [], None, None
    take_latest(found.due, 1)
    if allowed > now:
        return [], latest, allowed
    if recurrence.interval and recurrence.interval % DAY:
        found.position = Position(max(allowed, found.position.moment))
        return [found.position.moment], None, None
    return [latest], None, None


def _first_allowed(timing: Timing, recurrence: Recurrence, moment: int) -> int:
    """The first moment from this one that is inside the window's start, on an allowed day and no holiday."""
    if recurrence.start is not None:
        moment = max(moment, recurrence.start)
    day = day_of(recurrence.zone, moment)
    while moment <= LAST_MOMENT and (
        not allows(recurrence.days, day) or (timing.holidays and timing.holidays.has(day))
    ):
        day += 1
        moment = from_wall(recurrence.zone, day * DAY)
    return moment


def _refusal(timing: Timing, situation: Situation, catching_up: bool) -> SkipReason | None:
    if not catching_up and not admits(timing.overlap, situation.running, situation.queued):
        return SkipReason.OVERLAP
    return None if situation.has_work else SkipReason.NO_WORK


def _next_event(timing: Timing, recurrence: Recurrence, cursor: Cursor) -> int | None:
    regular = recurrence.next_after(cursor.position)
    moments = [] if regular is None else [regular]
    if cursor.owed_at is not None:
        moments.append(cursor.owed_at)
    moments += (postponed_times(recurrence, timing.holidays, entry)[0].first for entry in cursor.moved)
    if regular is not None and timing.holidays and timing.on_holiday == OnHoliday.PREVIOUS:
        moments += (batch.first for batch in bring_forward(recurrence, timing.holidays, cursor, regular)[0])
    return min(moments, default=None)
