"""Updates a cursor after changes from outside: to the clock, the rule, the zone or the file's Last run."""

from __future__ import annotations

from math import ceil, floor

from msgspec.structs import replace

from tasktree.planner.cursor import Cursor
from tasktree.planner.model import Situation, Skip, SkipReason, Timing
from tasktree.recurrence import Recurrence, format_moment
from tasktree.recurrence.series import Position
from tasktree.recurrence.zones import DAY, FIRST_MOMENT, from_wall, to_wall

CLOCK_SKEW = 5  # Servers' clocks may differ by this many seconds without anything being "in the future".
# If the clock is set back by up to this much, a clock rule does not repeat the runs of that time.
SMALL_STEP_BACK = 6 * 3600


def signature_of(timing: Timing) -> int | None:
    """What `Cursor.rule` holds."""
    if (recurrence := timing.recurrence) is None:
        return None
    return recurrence.signature if recurrence.interval is None else ~recurrence.signature


def reconcile(
    timing: Timing, cursor: Cursor | None, now: float, situation: Situation
) -> tuple[Cursor, list[Skip], list[str]]:
    """The cursor to plan from, the waiting runs that an edit cancelled, and the notes for the log."""
    recurrence = timing.recurrence
    by_clock = recurrence is not None and recurrence.interval is None
    signature = signature_of(timing)
    spread = recurrence.spread if recurrence else 0
    # Sitecore writes .NET's smallest date for "never".
    file = timing.file_last_run if (timing.file_last_run or 0) > FIRST_MOMENT + DAY else None
    skips: list[Skip] = []
    notes: list[str] = []
    last_run = cursor.last_run if cursor else None
    if cursor and situation.is_saved_anew(cursor, now):
        cursor = None
    if situation.saved and (cursor is None or cursor.rule != signature):
        now = min(now, max(situation.saved.timed, cursor.seen if cursor else 0))
    check_ranges = cursor is None or cursor.spread != spread
    if cursor is None:
        done = ceil(now) - 1 if by_clock else floor(now) - 1
        if by_clock and situation.new_store and file is not None:
            done = min(done, file)
        cursor = Cursor(done=done, fresh=not by_clock, seen=floor(now), rule=signature, last_run=last_run)
    elif now < cursor.seen - CLOCK_SKEW:
        cursor = _clock_set_back(recurrence, cursor, now, notes)
        check_ranges |= cursor.last_run == last_run
    if cursor.rule != signature:
        cursor = _edited(recurrence, signature, cursor, now, skips)
    if cursor.file != file:
        cursor = _file_changed(file, cursor, floor(now), notes)
    if recurrence and by_clock:
        if check_ranges and (spread or cursor.spread):
            cursor = replace(cursor, spread=spread, done=_after_used_ranges(recurrence, cursor))
        if cursor.wall is not None and to_wall(recurrence.zone, cursor.done) < cursor.wall:
            # New zone rules put a time that has already run later, where it would run again.
            cursor = replace(cursor, done=from_wall(recurrence.zone, cursor.wall))
    return cursor, skips, notes


def _future_note(value: int, now: int) -> str:
    return (
        f"Last run {format_moment(value)} is in the future, so it counts as {format_moment(now)}; "
        "check the value and this machine's clock."
    )


def _clock_set_back(recurrence: Recurrence | None, cursor: Cursor, now: float, notes: list[str]) -> Cursor:
    second, last_run = floor(now), cursor.last_run
    cursor = replace(cursor, seen=second)
    if last_run is not None and last_run > second:
        notes.append(_future_note(last_run, second))
        cursor = replace(cursor, last_run=second, future=last_run)
    if cursor.done <= second:
        return cursor
    if recurrence is None or recurrence.interval:
        done = second - 1 if cursor.fresh else second
    elif cursor.done - second <= SMALL_STEP_BACK:
        return cursor
    else:
        done = ceil(now) - 1
        if last_run is not None and recurrence.next_after(Position(done)) == last_run:
            done = last_run  # The next occurrence is the one that has already run, so pass over it.
    return replace(cursor, done=done, wall=None, owed=None, owed_at=None, moved=(), early=())


def _edited(
    recurrence: Recurrence | None, signature: int | None, cursor: Cursor, now: float, skips: list[Skip]
) -> Cursor:
    """A clock rule applies from now. An interval that replaces something else counts from the last run."""
    is_interval = recurrence is not None and recurrence.interval is not None
    if is_interval and (cursor.rule or 0) < 0 and not cursor.fresh:
        # One interval replaces another, and counts on from the same run.
        return replace(cursor, rule=signature)
    # A run that a holiday has moved is kept as a time of day, which only a clock rule can take over.
    keeps_moves = recurrence is not None and not is_interval and (cursor.rule or 0) >= 0
    if cursor.owed is not None and recurrence is None:
        skips.append(Skip(SkipReason.MISSED, cursor.owed, cursor.owed, 1))
        cursor = replace(cursor, owed=None, owed_at=None)
    for day, low, high, _, size in () if keeps_moves else cursor.moved:
        first, last = (
            from_wall(recurrence.zone, day * DAY + time) if recurrence else day * DAY + time
            for time in (low, high)
        )
        skips.append(Skip(SkipReason.HOLIDAY, first, last, size))
    if not is_interval:
        # `done` may be in the future. Keep it if the clock was set back, but not if it only marked the
        # old rule's `between` range as used.
        stepped_back = not cursor.spread and cursor.done - now <= SMALL_STEP_BACK
        done, fresh = max(ceil(now) - 1, cursor.done if stepped_back else min(cursor.done, floor(now))), False
    elif cursor.fresh or cursor.last_run is None or _overdue(recurrence, cursor.last_run, now):
        # It is due at once, unless the old rule has just dealt with this very second.
        done, fresh = cursor.done if cursor.done == floor(now) else floor(now) - 1, True
    else:
        done, fresh = cursor.last_run, False
    return replace(
        cursor,
        rule=signature,
        done=done,
        wall=None,
        fresh=fresh,
        seen=floor(now),
        moved=cursor.moved if keeps_moves else (),
        early=cursor.early if keeps_moves else (),
    )


def _overdue(recurrence: Recurrence | None, last_run: int, now: float) -> bool:
    """Whether a new interval would count occurrences from before it was written as missed."""
    following = recurrence.next_after(Position(last_run)) if recurrence else None
    return following is not None and following < floor(now)


def _file_changed(file: int | None, cursor: Cursor, now: int, notes: list[str]) -> Cursor:
    """Of the file's Last run and the cursor's, the later counts."""
    earlier, last_run = cursor.file, cursor.last_run
    if file is not None and file == cursor.future:
        return replace(cursor, file=file)
    if file is not None and (last_run is None or file > last_run):
        ran = file
        if file > now + CLOCK_SKEW:
            if not notes:  # A clock that was set back has just been reported.
                notes.append(_future_note(file, now))
            cursor, ran = replace(cursor, future=file), now
        if cursor.owed is not None and cursor.owed <= ran:
            cursor = replace(cursor, owed=None, owed_at=None)
        done, wall = (ran, None) if cursor.fresh or ran > cursor.done else (cursor.done, cursor.wall)
        seen = max(cursor.seen, now)
        return replace(cursor, file=file, last_run=ran, done=done, wall=wall, fresh=False, seen=seen)
    cursor = replace(cursor, file=file)
    # Replacing a value from the future is a correction, most often the agent's own.
    if earlier is None or last_run is None:
        return cursor
    if file is None or (file < earlier <= last_run and earlier != cursor.future):
        notes.append(
            f"Last run was set back in the file, but the later value, {format_moment(last_run)}, still "
            "counts; to run it now, use `tasktree run`."
        )
    return cursor


def _after_used_ranges(recurrence: Recurrence, cursor: Cursor) -> int:
    """The moment from which to look for occurrences, so that a `between` range that has had its run gets no second."""
    zone, last_run = recurrence.zone, cursor.last_run
    if last_run is None or not recurrence.spread:
        return cursor.done
    used, coming = [], []
    for member, rule in recurrence.clock_rules():
        until = last_run + rule.spread
        if not rule.every_hour:
            until = from_wall(zone, to_wall(zone, last_run) + rule.spread)
        used.append(until)
        coming.append(member.next_after(Position(max(until, cursor.done))))
    # In a list, another rule's run may come before the end of the range, and must not be passed over.
    return max(cursor.done, min([max(used), *(moment - 1 for moment in coming if moment is not None)]))
