"""Sitecore's intervals, which are .NET time spans, and how often its database agents looked for due schedules."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from tasktree.importer.changes import is_below
from tasktree.importer.report import assumed
from tasktree.importer.sitecore.config import stock
from tasktree.recurrence import duration_words, parse_duration
from tasktree.recurrence.durations import MAX_DAYS, dotnet_days

FREQUENCY_ZERO = "Sitecore's frequency was zero, which turns all its agents off"
_DAY = 86400
_TIMESPAN = re.compile(
    r"(?:(\d{1,7})[.:](?=\d+:\d+:)|(\d{1,7})\.)?(\d{1,7}):(\d\d?)(?::(\d\d?)(?:\.\d+)?)?", re.ASCII
)


def read_interval(text: str) -> tuple[int, list[str]]:
    """The seconds, and notes if the text could be read in another way. Raises RecurrenceError."""
    text = text.strip()
    if days := dotnet_days(text):
        seconds = parse_duration(text)
        return seconds, [
            f"the interval {text} is taken as {days} hours and written {timespan(seconds)}; "
            f".NET may have read it as {days} days."
        ]
    if re.fullmatch(r"[0-9]{1,5}", text):
        seconds = int(text) * _DAY
        note = (
            f".NET reads the interval {text} as {duration_words(seconds)}, so it is now {timespan(seconds)}; "
            "change it if that was never meant."
        )
        return seconds, [note] if seconds else []
    if (exact := _dotnet_seconds(text)) is not None:
        return exact, []
    seconds = parse_duration(text)
    return seconds, [f".NET cannot read the interval {text}; it is taken as {duration_words(seconds)}."]


def no_shorter_than(seconds: int, polling: int) -> tuple[int, list[str]]:
    """Sitecore ran a task at most once each time that it looked for due ones."""
    if seconds >= polling:
        return seconds, []
    return polling, [
        f"the interval was {timespan(seconds)}, but was polled only every {duration_words(polling)}, "
        f"so it is now {timespan(polling)}."
    ]


def timespan(seconds: int) -> str:
    """A spelling that means the same to .NET and to us."""
    days, rest = divmod(seconds, _DAY)
    return f"{f'{days}.' if days else ''}{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"


def _dotnet_seconds(text: str) -> int | None:
    match = _TIMESPAN.fullmatch(text)
    if match is None:
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in (match[1] or match[2], *match.groups()[2:]))
    if days > MAX_DAYS or hours > 23 or minutes > 59 or seconds > 59:
        return None
    return days * _DAY + hours * 3600 + minutes * 60 + seconds


@dataclass(frozen=True, slots=True)
class Polling:
    """For the schedules below one root. `off` says why they did not run, or may not have."""

    seconds: int = 0
    off: str | None = None
    assumption: str | None = None
    known: bool = True  # False if the source has no database agent for them.


@dataclass(slots=True)
class DatabaseAgents:
    """Those of the source, including the ones that were deleted or turned off."""

    site_frequency: int
    dump: str | None = None
    frequency: int | None = None  # The source's own. Zero turned all agents off.
    _roots: list[tuple[str, str, Polling]] = field(default_factory=list)

    def learn_from(self, file: Path) -> bool:
        """Take over what an earlier import found, for the roots that this source is silent on. True if it found any."""
        own = self.as_json()
        with contextlib.suppress(OSError, msgspec.DecodeError):
            earlier = msgspec.json.decode(file.read_bytes(), type=DatabaseAgents)
            if not self.dump:
                self._roots += [each for each in earlier._roots if self.root_of(*each[:2]) is None]
                self.dump = earlier.dump
                self.frequency = earlier.frequency if self.frequency is None else self.frequency
        return self.as_json() != own

    def as_json(self) -> bytes | None:
        """For a later import's `learn_from`. None if there is nothing to tell."""
        return msgspec.json.encode(self) if self._roots or self.dump or self.frequency is not None else None

    def add(self, database: str, root: str, polling: Polling) -> None:
        self._roots.append((database, root, polling))

    def root_of(self, database: str, path: str) -> str | None:
        return next(
            (root for name, root, _ in self._roots if name == database and is_below(path, root)), None
        )

    def polling(self, database: str, path: str) -> Polling:
        if self.frequency == 0:
            return Polling(off=FREQUENCY_ZERO)
        found = [each for name, root, each in self._roots if name == database and is_below(path, root)]
        if running := [each for each in found if not each.off]:
            fastest = min(running, key=lambda each: each.seconds)
            assumption = fastest.assumption or self.frequency_assumption(fastest.seconds)
            return Polling(max(fastest.seconds, self.frequency or 0), assumption=assumption)
        if found:
            return found[0]
        if self.dump:
            return Polling(off=f"{self.dump} has no database agent for it")
        seconds = self.frequency or self.site_frequency or stock.FREQUENCY
        assumption = assumed(
            f"Sitecore's database agent was on and looked for due schedules every {duration_words(seconds)}; "
            "importing the config that has this agent settles it."
        )
        return Polling(seconds, assumption=assumption, known=False)

    def frequency_assumption(self, interval: int) -> str | None:
        if self.frequency is not None or interval >= stock.FREQUENCY:
            return None
        return assumed(
            "Sitecore's <frequency> was short enough for the agents whose intervals are under 5 minutes; "
            "importing the whole config settles it."
        )
