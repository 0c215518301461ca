"""The occurrences that have come and are not dealt with yet, sorted out by the holiday policy."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from tasktree.planner.cursor import BroughtForward, Cursor, Postponed
from tasktree.planner.model import OnHoliday, Timing
from tasktree.planner.moves import bring_forward, postpone, take_postponed, without_early
from tasktree.recurrence import Recurrence
from tasktree.recurrence.batches import TimeBatch, merge
from tasktree.recurrence.series import Position, come_due
from tasktree.recurrence.zones import DAY, day_of


class Backlog(Struct):
    due: list[TimeBatch]  # The occurrences that need a job.
    holidays: list[TimeBatch]  # The occurrences that a holiday cancels.
    position: Position  # Where counting goes on afterwards.
    following: int | None  # The first occurrence after `position`.
    postponed: tuple[Postponed, ...] = ()
    early: tuple[BroughtForward, ...] = ()

    def differs_from(self, cursor: Cursor) -> bool:
        return (
            self.position != cursor.position or self.postponed != cursor.moved or self.early != cursor.early
        )

    def dealt_with(self, cursor: Cursor) -> Cursor:
        """The cursor after all these occurrences."""
        return replace(
            cursor,
            done=self.position.moment,
            wall=self.position.wall,
            fresh=self.position.fresh,
            owed=None,
            owed_at=None,
            moved=self.postponed,
            early=self.early,
        )


def backlog(timing: Timing, recurrence: Recurrence, cursor: Cursor, until: int) -> Backlog:
    by_day = bool(timing.holidays or cursor.moved or cursor.early)
    batches, position, following = come_due(recurrence, cursor.position, until, by_day=by_day)
    found = Backlog(batches, [], position, following)
    if by_day:
        _apply_holidays(timing, recurrence, cursor, until, found)
    if cursor.owed is not None:
        found.due.insert(0, TimeBatch(cursor.owed // DAY, cursor.owed, (0,)))
    return found


def _apply_holidays(
    timing: Timing, recurrence: Recurrence, cursor: Cursor, until: int, found: Backlog
) -> None:
    """Takes the holidays' occurrences out of `found.due`, and adds the moved runs whose time has come."""
    holidays, early, waiting = timing.holidays, cursor.early, list(cursor.moved)
    moved_here: list[TimeBatch] = []
    if holidays and timing.on_holiday == OnHoliday.PREVIOUS:
        moved_here, early = bring_forward(recurrence, holidays, cursor, until)
    regular = []
    for batch in without_early(found.due, early):
        if not (holidays and holidays.has(batch.day)):
            regular.append(batch)
        elif timing.on_holiday == OnHoliday.NEXT:
            found.holidays += postpone(recurrence, holidays, batch, waiting)
        else:
            found.holidays.append(batch)
    postponed, found.postponed = take_postponed(recurrence, holidays, waiting, until)
    found.early = tuple(entry for entry in early if entry.day >= day_of(recurrence.zone, until))
    found.due = _merged(regular + moved_here + postponed) if moved_here or postponed else regular


def _merged(batches: list[TimeBatch]) -> list[TimeBatch]:
    """Sort the due times. A moved run that lands on a regular one becomes a single run."""
    days: dict[int, list[TimeBatch]] = {}
    for batch in batches:
        days.setdefault(batch.day, []).append(batch)
    return [batch for day in sorted(days) for batch in merge(days[day])]


def count(batches: Sequence[TimeBatch]) -> int:
    return sum(len(batch.times) for batch in batches)


def take_latest(batches: list[TimeBatch], limit: int) -> list[int]:
    """Removes the last `limit` moments from the batches and returns them in order."""
    taken: list[int] = []
    while batches and len(taken) < limit:
        batch = batches.pop()
        times = batch.times
        kept = max(0, len(times) - (limit - len(taken)))
        taken[:0] = [batch.base + time for time in times[kept:]]
        if kept:
            batches.append(replace(batch, times=times[:kept]))
    return taken
