"""A schedule string once read, and what can be said about it."""

from __future__ import annotations

from datetime import date
from typing import Literal, NamedTuple, final

from msgspec.structs import replace

from tasktree.recurrence.daylight_saving import coming_changes, skipped_time_words
from tasktree.recurrence.moments import moment_words, time_words, wall_words
from tasktree.recurrence.series import Position, Series, next_occurrence, occurrences
from tasktree.recurrence.weekdays import EVERY_DAY, WEEKDAYS, allows, days_words, weekday
from tasktree.recurrence.zones import DAY, FIRST_MOMENT, day_of, from_wall, to_date, to_day, to_wall
from tasktree.text.timewords import duration_words

_NO_REAL_END = to_day(date(9998, 12, 30)) * DAY  # Sitecore's way to say "never" is the year 9999.
_NEAREST_MISS_FIRST = ("time", "date", "days", "start", "end")


class Exclusion(NamedTuple):
    """Why a moment is not a time to run: the part of the schedule, and a clause that says so."""

    part: Literal["manual", "start", "end", "days", "date", "time", "interval", "holiday"]
    words: str


@final
class Recurrence(Series, frozen=True):
    """A `Series` with the text that it was read from."""

    text: str
    signature: int  # A hash that differs after an edit, unless that only changed spacing or letter case.
    spread: int  # How many seconds into its `between` range the rule fires; for a list, the sum.
    notes: tuple[str, ...]  # Warnings that came up while it was read.

    def __hash__(self) -> int:
        return self.signature + self.spread

    def words(self, now: float | None = None) -> str:
        """As in "every 5 minutes, Mon-Fri". Given `now`, a start that has passed is left out."""
        if self.members:
            return "; ".join(member.words(now) for member in self.members)
        parts = [self._when_words()]
        if self.days != EVERY_DAY:
            parts.append(days_words(self.days))
        if self.start is not None and (now is None or self.start > now):
            parts.append(f"from {moment_words(self.start, self.zone).removesuffix(' 00:00')}")
        if self.end is not None and self.end < _NO_REAL_END:
            parts.append(f"until {moment_words(self.end, self.zone).removesuffix(' 23:59:59')}")
        return ", ".join(parts)

    def _when_words(self) -> str:
        if self.rule:
            return self.rule.words
        words = duration_words(self.interval or 0)
        return f"every {words.removeprefix('1 ') if words.count(' ') == 1 else words}"

    def next_after(self, position: Position) -> int | None:
        found = next_occurrence(self, position)
        return found[1].moment if found else None

    def expires_at(self) -> int | None:
        """The moment from which it is expired if nothing is left to deal with."""
        if self.members:
            each = [member.expires_at() for member in self.members]
            return None if None in each else max(moment for moment in each if moment is not None)
        moments = [] if self.end is None else [self.end + 1]
        if self.rule and self.rule.once:
            day = next(iter(self.rule.dates.sample()))
            moments.append(from_wall(self.zone, day * DAY + self.rule.times[0]))
        elif self.rule and self.rule.dates.years:
            moments.append(from_wall(self.zone, to_day(date(self.rule.dates.years[-1] + 1, 1, 1)) * DAY))
        return min(moments, default=None)

    def warnings(self, now: float) -> list[str]:
        """What is allowed but probably not meant, or surprising."""
        if self.members:
            return [f"in {each.text!r}, {warning}" for each in self.members for warning in each.warnings(now)]
        found = list(self.notes)
        start = FIRST_MOMENT if self.start is None else self.start
        if self.end is not None and start > self.end:
            found.append(
                f"the start, {moment_words(start, self.zone)}, is after the end, "
                f"{moment_words(self.end, self.zone)}, so it never runs; correct one of them."
            )
        elif self.next_after(Position(start - 1, fresh=True)) is None:
            found.append("its window holds no occurrence, so it never runs; widen the start or the end.")
        if self.rule:
            found += self.rule.warnings
            found += coming_changes(self, self.rule, max(int(now), start))
        return found

    def excludes(self, moment: int, last_run: int | None = None) -> Exclusion | None:
        """The part of the string that rules this moment out, or None if it is an occurrence.

        An interval is counted from `last_run`, a due time before `moment`. Without one, every moment
        inside the window on an allowed day could be an occurrence.
        """
        if self.start is not None and moment < self.start:
            return Exclusion("start", f"it is before the start, {moment_words(self.start, self.zone)}")
        if self.end is not None and moment > self.end:
            return Exclusion("end", f"it is after the end, {moment_words(self.end, self.zone)}")
        position = Position(moment - 1, fresh=True)
        if self.interval and last_run is not None and last_run < moment:
            position = Position(last_run)
        if any(batch.last == moment for batch in occurrences(self, position, moment)):
            return None
        if self.members:
            each = [found for member in self.members if (found := member.excludes(moment))]
            part = min((found.part for found in each), key=_NEAREST_MISS_FIRST.index)
            return Exclusion(part, "; ".join(dict.fromkeys(found.words for found in each)))
        day = day_of(self.zone, moment)
        if not allows(self.days, day):
            name = WEEKDAYS[weekday(day)]
            return Exclusion("days", f"it is a {name}, and the allowed days are {days_words(self.days)}")
        words = self._when_words()
        if self.rule is None:
            origin = moment_words(position.moment, self.zone)
            return Exclusion("interval", f"it runs {words}, counted from {origin}")
        if day not in self.rule.dates.between(day, day):
            return Exclusion("date", f"the rule ({words}) does not name the date {to_date(day)}")
        if skipped := skipped_time_words(self, moment):
            return Exclusion("time", skipped)
        wall = to_wall(self.zone, moment)
        other = from_wall(self.zone, wall)
        if other != moment and replace(self, start=None).excludes(other) is None:
            twice = f"{wall_words(wall)} came twice when daylight saving ended"
            return Exclusion("time", f"{twice}, and only the first time counts")
        return Exclusion("time", f"the rule ({words}) does not name the time {time_words(wall % DAY)}")
