"""Brings a cursor up to date with the world: the clock, an edited rule, the file's Last run."""

from __future__ import annotations

from math import ceil, floor

from tasktree.planner.cursor import Cursor
from tasktree.planner.model import Situation, Skip, SkipReason, Timing
from tasktree.recurrence import Recurrence, format_moment
from tasktree.recurrence.series import Position
from tasktree.recurrence.zones import DAY, FIRST_MOMENT, from_wall, to_wall

SKEW = 5  # Servers' clocks may differ by this many seconds without anything being "in the future".
SMALL_STEP_BACK = 6 * 3600  # A clock rule waits out a step back this long rather than repeat itself.


def reconcile(
    timing: Timing, cursor: Cursor | None, now: float, situation: Situation
) -> tuple[Cursor, list[Skip], list[str]]:
    """The cursor to plan from, what an edit made void, and the notes for the log."""
    recurrence = timing.recurrence
    rule = recurrence.rule if recurrence else None
    signature = None if recurrence is None else recurrence.signature if rule else ~recurrence.signature
    spread = rule.spread if rule else 0
    # Sitecore writes .NET's smallest date for "never".
    file = timing.file_last_run if (timing.file_last_run or 0) > FIRST_MOMENT + DAY else None
    skips: list[Skip] = []
    notes: list[str] = []
    range_in_doubt = cursor is None or cursor.spread != spread
    if cursor is None:
        done = floor(now) - 1 if rule is None else ceil(now) - 1
        if rule and situation.new_store and file is not None:
            done = min(done, file)
        cursor = Cursor(done=done, fresh=rule is None, seen=floor(now), rule=signature)
    elif now < cursor.seen - SKEW:
        last_run = cursor.last_run
        cursor = _clock_set_back(recurrence, cursor, now, notes)
        range_in_doubt |= cursor.last_run == last_run
    if cursor.rule != signature:
        cursor = _edited(recurrence, signature, cursor, now, skips)
    if cursor.file != file:
        cursor = _file_changed(file, cursor, floor(now), notes)
    if range_in_doubt and recurrence and rule and (spread or cursor.spread):
        cursor = cursor._replace(
            spread=spread, done=max(cursor.done, _range_done(recurrence, cursor, spread))
        )
    return cursor, skips, notes


def _future_note(value: int, now: int) -> str:
    return (
        f"Last run {format_moment(value)} is in the future, so it counts as {format_moment(now)}; "
        "check the value and this machine's clock."
    )


def _clock_set_back(recurrence: Recurrence | None, cursor: Cursor, now: float, notes: list[str]) -> Cursor:
    second, last_run = floor(now), cursor.last_run
    cursor = cursor._replace(seen=second)
    if last_run is not None and last_run > second:
        notes.append(_future_note(last_run, second))
        cursor = cursor._replace(last_run=second, future=last_run)
    if cursor.done <= second:
        return cursor
    if recurrence is None or recurrence.rule is None:
        done = second - 1 if cursor.fresh else second
    elif cursor.done - second <= SMALL_STEP_BACK:
        return cursor
    else:
        done = ceil(now) - 1
        if last_run is not None and recurrence.next_after(Position(done)) == last_run:
            done = last_run  # Leaving out the one that has run stalls nothing.
    return cursor._replace(done=done, wall=None, owed=None, owed_at=None, moved=())


def _edited(
    recurrence: Recurrence | None, signature: int | None, cursor: Cursor, now: float, skips: list[Skip]
) -> Cursor:
    """A clock rule applies from now. An interval that replaces something else counts from the last run."""
    is_interval = recurrence is not None and recurrence.rule is None
    if is_interval and (cursor.rule or 0) < 0 and not cursor.fresh:
        return cursor._replace(rule=signature)  # One interval for another: the counting goes on.
    if cursor.owed is not None:
        skips.append(Skip(SkipReason.MISSED, cursor.owed, cursor.owed, 1))
    for day, low, high, _, size in cursor.moved:
        first, last = (
            from_wall(recurrence.zone, day * DAY + time) if recurrence else day * DAY + time
            for time in (low, high)
        )
        skips.append(Skip(SkipReason.HOLIDAY, first, last, size))
    if not is_interval:
        # The counting is ahead of a clock that stepped back, or to close the old rule's `between` range.
        stepped_back = not cursor.spread and cursor.done - now <= SMALL_STEP_BACK
        done, fresh = max(ceil(now) - 1, cursor.done if stepped_back else min(cursor.done, floor(now))), False
    elif cursor.fresh or cursor.last_run is None or _overdue(recurrence, cursor.last_run, now):
        done, fresh = floor(now) - 1, True
    else:
        done, fresh = cursor.last_run, False
    return cursor._replace(
        rule=signature, done=done, wall=None, fresh=fresh, seen=floor(now), owed=None, owed_at=None, moved=()
    )


def _overdue(recurrence: Recurrence | None, last_run: int, now: float) -> bool:
    """Whether a new interval would find turns missed from before it was written."""
    following = recurrence.next_after(Position(last_run)) if recurrence else None
    return following is not None and following < floor(now)


def _file_changed(file: int | None, cursor: Cursor, now: int, notes: list[str]) -> Cursor:
    """Of the file's Last run and the cursor's, the later counts."""
    earlier, last_run = cursor.file, cursor.last_run
    if file is not None and file == cursor.future:
        return cursor._replace(file=file)
    if file is not None and (last_run is None or file > last_run):
        ran = file
        if file > now + SKEW:
            if not notes:  # A clock that was set back has just been reported.
                notes.append(_future_note(file, now))
            cursor, ran = cursor._replace(future=file), now
        if cursor.owed is not None and cursor.owed <= ran:
            cursor = cursor._replace(owed=None, owed_at=None)
        done, wall = (ran, None) if cursor.fresh or ran > cursor.done else (cursor.done, cursor.wall)
        seen = max(cursor.seen, now)
        return cursor._replace(file=file, last_run=ran, done=done, wall=wall, fresh=False, seen=seen)
    cursor = cursor._replace(file=file)
    # Replacing a value from the future is a correction, most often the agent's own.
    if earlier is None or last_run is None:
        return cursor
    if file is None or (file < earlier <= last_run and earlier != cursor.future):
        notes.append(
            f"Last run was set back in the file, but the later value, {format_moment(last_run)}, still "
            "counts; to run it now, use `tasktree run`."
        )
    return cursor


def _range_done(recurrence: Recurrence, cursor: Cursor, spread: int) -> int:
    """The moment that covers every `between` range which had opened by the last run."""
    if cursor.last_run is None or not spread:
        return cursor.done
    if recurrence.rule and recurrence.rule.passes == "both":
        return cursor.last_run + spread
    return from_wall(recurrence.zone, to_wall(recurrence.zone, cursor.last_run) + spread)
