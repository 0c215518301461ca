"""The decision itself: which of the occurrences that have come become jobs."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import lru_cache
from math import ceil, floor

from msgspec.structs import replace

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
from tasktree.planner.reconcile import reconcile, signature_of
from tasktree.recurrence import Recurrence
from tasktree.recurrence.batches import TimeBatch
from tasktree.recurrence.series import HORIZON, Position
from tasktree.recurrence.weekdays import allows
from tasktree.recurrence.zones import DAY, LAST_MOMENT, day_of, from_wall

MISSED_AFTER = 60
CATCH_UP_LIMIT = 1000
# An occurrence this many seconds before a schedule was disabled counts as disabled, not as missed.
TIME_TO_PLAN = 1


# Schedules that come due together mostly have equal rules and cursors, so they share one answer.
@lru_cache(maxsize=512)
def plan(timing: Timing, cursor: Cursor | None, now: float, situation: Situation) -> Plan:
    """What to do about one schedule now. `cursor` is None for one never seen before.

    It may be called at any time: called again with the cursor it returned, it finds nothing to do
    until `wake`.
    """
    catch_up = timing.catch_up
    if cursor is None and situation.new_store and catch_up == CatchUp.ALL:
        # An imported Last run may be years old, and must not start a job for every occurrence since.
        catch_up = CatchUp.ONCE
    skips: list[Skip] = []
    notes: list[str] = []
    # Go through each earlier time that it was off, as if it had been planned whenever it came on.
    for off, on in situation.earlier_off:
        if cursor and cursor.seen < ceil(on) - 1 < now and not situation.is_saved_anew(cursor, now):
            former = situation.former
            rule = former.timing if former and former.until > on else timing
            then = Situation(enabled_at=on, disabled_at=off, former=former, saved=situation.saved)
            cursor = _follow_changes(rule, cursor, on, then, skips, notes)[0]
    cursor, earlier = _follow_changes(timing, cursor, now, situation, skips, notes)
    recurrence = timing.recurrence
    if recurrence is None or not situation.enabled:
        return Plan(cursor, skips=tuple(skips), notes=tuple(notes))

    second = floor(now)
    found = backlog(timing, recurrence, cursor, second)
    last_of_old_rule = None
    if earlier and earlier.due:
        last_of_old_rule = earlier.due[-1].last
        later = (batch.within(last_of_old_rule + 1, LAST_MOMENT) for batch in found.due)
        found.due = [*earlier.due, *filter(None, later)]
    runs: list[int] = []
    replaces = False
    if found.due or found.differs_from(cursor):
        runs, owed, owed_at = _choose(timing, recurrence, catch_up, cursor, found, second, last_of_old_rule)
        if found.holidays or found.due:
            skips += _skip(SkipReason.HOLIDAY, found.holidays) + _missed(found.due, last_of_old_rule)
        if runs and (situation.running or situation.queued or not situation.has_work):
            catching_up = catch_up == CatchUp.ALL and (len(runs) > 1 or _late(runs[0], second))
            if reason := _refusal(timing, situation, catching_up):
                skips.append(Skip(reason, runs[0], runs[-1], len(runs)))
                runs = []
            else:
                replaces = timing.overlap == Overlap.REPLACE and not catching_up
        cursor = found.dealt_with(cursor)
        seen = max(cursor.seen, cursor.done, *runs[-1:]) if cursor.done <= second else cursor.seen
        last_run = runs[-1] if runs else cursor.last_run
        cursor = replace(cursor, last_run=last_run, seen=seen, owed=owed, owed_at=owed_at)

    wake = _next_event(timing, recurrence, cursor, found.following)
    expired = False
    if wake is None and (expiry := recurrence.expires_at()) is not None:
        expired = second >= expiry
        wake = None if expired or expiry > LAST_MOMENT else expiry
    return Plan(cursor, tuple(runs), tuple(skips), replaces, wake, expired, tuple(notes))


def certain_start(timing: Timing, cursor: Cursor, now: int, situation: Situation) -> int | None:
    """When the next job starts, if the next occurrence alone tells; None if it takes a whole plan to know."""
    recurrence = timing.recurrence
    if recurrence is None or timing.holidays or cursor.moved or cursor.early or cursor.owed is not None:
        return None
    if not situation.enabled or _was_just_enabled(cursor, situation) or situation.former:
        return None
    first = recurrence.next_after(cursor.position)
    if first is None or first > now:
        return first
    catches_up = (
        timing.catch_up != CatchUp.NONE
        and not _refusal(timing, situation, catching_up=False)
        and first > now - HORIZON
        and now <= recurrence.last
        and first_allowed(timing, now) == now
    )
    return now if catches_up else None


def _follow_changes(
    timing: Timing,
    cursor: Cursor | None,
    now: float,
    situation: Situation,
    skips: list[Skip],
    notes: list[str],
) -> tuple[Cursor, Backlog | None]:
    """Bring the cursor in line with an edit, and with disabling and enabling. It adds to `skips` and `notes`.

    Also returns what an old rule has left to run.
    """
    earlier, edited = None, now
    if cursor and (situation.former or situation.disabled_at) and not situation.is_saved_anew(cursor, now):
        cursor, earlier, edited = _before_change(timing, cursor, now, situation)
    cursor, cancelled, said = reconcile(timing, cursor, edited, situation)
    skips += cancelled
    notes += said
    recurrence = timing.recurrence
    if earlier:
        skips += _skip(SkipReason.HOLIDAY, earlier.holidays)
        if recurrence is None or not situation.enabled or _was_just_enabled(cursor, situation):
            skips += _skip(SkipReason.MISSED, earlier.due)
            earlier = None
    if recurrence is None or not situation.enabled:
        cursor = replace(cursor, disabled=not situation.enabled, enabled_at=situation.enabled_at)
    elif _was_just_enabled(cursor, situation):
        cursor = _enable(timing, recurrence, cursor, now, situation, skips)
    return cursor, earlier


def _before_change(
    timing: Timing, cursor: Cursor, now: float, situation: Situation
) -> tuple[Cursor, Backlog | None, float]:
    """Find what was due and not dealt with when the schedule's rule was edited, or it was disabled.

    Returns the cursor after those occurrences, their backlog if there are any, and the time of the edit.
    """
    former = situation.former if cursor.rule != signature_of(timing) else None
    old = former.timing if former else timing
    if old.recurrence is None or cursor.disabled or cursor.fresh or cursor.rule != signature_of(old):
        return cursor, None, now
    # The file's modification time dates the edit, unless the old rule was still being followed after that time.
    edited = former.until if former and cursor.seen < former.until < now else now
    if not situation.enabled or _was_just_enabled(cursor, situation):
        until = floor(max(min((situation.disabled_at or 0) - TIME_TO_PLAN, edited), cursor.done))
    elif former:
        until = floor(edited)
    else:
        return cursor, None, now
    start = cursor
    if cursor.file != timing.file_last_run:  # A later Last run in the file marks occurrences as done.
        start = reconcile(
            dataclasses.replace(old, file_last_run=timing.file_last_run), cursor, now, situation
        )[0]
    if not backlog(old, old.recurrence, start, floor(now)).due:
        return cursor, None, now
    found = backlog(old, old.recurrence, start, until)
    return (found.dealt_with(start), found, edited) if former or found.due else (cursor, None, now)


def _was_just_enabled(cursor: Cursor, situation: Situation) -> bool:
    return cursor.disabled or situation.enabled_at not in (None, cursor.enabled_at)


def _skip(reason: SkipReason, batches: Sequence[TimeBatch]) -> list[Skip]:
    return [Skip(reason, batches[0].first, batches[-1].last, count(batches))] if batches else []


def _missed(batches: Sequence[TimeBatch], last_of_old_rule: int | None) -> list[Skip]:
    """The missed occurrences, as one skip for each rule: a skip's due times are worked out later from one rule."""
    old = [each for each in batches if last_of_old_rule is not None and each.last <= last_of_old_rule]
    return _skip(SkipReason.MISSED, old) + _skip(SkipReason.MISSED, batches[len(old) :])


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
    """Pass over what came due while the schedule was disabled.

    An interval keeps its rhythm. One that has never run has none yet, and is due from the moment of enabling.
    """
    moment = now
    if situation.enabled_at is not None and situation.enabled_at != cursor.enabled_at:
        moment = min(now, situation.enabled_at)
        cursor = replace(cursor, enabled_at=situation.enabled_at)
    if cursor.fresh:
        return replace(cursor, disabled=False, done=max(cursor.done, floor(moment) - 1))
    until = ceil(moment) - 1
    found = backlog(timing, recurrence, cursor, until)
    skips += _skip(SkipReason.DISABLED, sorted(found.due + found.holidays, key=lambda batch: batch.first))
    return replace(found.dealt_with(cursor), disabled=False, seen=max(cursor.seen, until))


def _choose(
    timing: Timing,
    recurrence: Recurrence,
    catch_up: CatchUp,
    cursor: Cursor,
    found: Backlog,
    now: int,
    last_of_old_rule: int | None,
) -> tuple[list[int], int | None, int | None]:
    """Remove from `found.due` the occurrences that will run, leaving the missed ones.

    Returns the due times to run now, a due time whose job must wait for an allowed day, and when that day begins.
    """
    if not found.due:
        return [], None, None
    latest = found.due[-1].last
    on_time = not _late(latest, now) and latest != cursor.owed
    if catch_up == CatchUp.ALL and now <= recurrence.last and latest != cursor.owed:
        return take_latest(found.due, CATCH_UP_LIMIT + on_time), None, None
    if on_time:
        return take_latest(found.due, 1), None, None
    if catch_up == CatchUp.NONE:
        return [], None, None
    # A job that was owed for the last second of the window may start up to a minute late, like any other.
    awaited = cursor.owed_at if latest == cursor.owed else None
    since = awaited if awaited is not None and awaited <= now and not _late(awaited, now) else now
    allowed = first_allowed(timing, since)
    if allowed > recurrence.last:
        return [], None, None
    take_latest(found.due, 1)
    if allowed > now:
        return [], latest, allowed
    if recurrence.interval and recurrence.interval % DAY:
        found.position = Position(max(allowed, found.position.moment))
        found.following = recurrence.next_after(found.position)
        # What an earlier rule owed keeps its due time, or that occurrence would have no record.
        return [latest if latest == last_of_old_rule else found.position.moment], None, None
    return [latest], None, None


def first_allowed(timing: Timing, moment: int) -> int:
    """The first moment from this one that is inside the window's start, on an allowed day and no holiday."""
    if (recurrence := timing.recurrence) is None:
        return moment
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


def _next_event(timing: Timing, recurrence: Recurrence, cursor: Cursor, regular: int | None) -> int | None:
    """The earliest of: the next `regular` occurrence, a catch-up that was put off, and a run that a holiday moves."""
    moments = [each for each in (regular, cursor.owed_at) if each is not None]
    for entry in cursor.moved:
        moments.append(postponed_times(recurrence, timing.holidays, entry)[0].first)
    if regular is not None and timing.holidays and timing.on_holiday == OnHoliday.PREVIOUS:
        moments += (batch.first for batch in bring_forward(recurrence, timing.holidays, cursor, regular)[0])
    return min(moments) if moments else None
