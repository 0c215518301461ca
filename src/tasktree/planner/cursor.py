"""All that the planner remembers of one schedule."""

from __future__ import annotations

from typing import NamedTuple, final

from msgspec import Struct, json

from tasktree.recurrence.series import Position


class Postponed(NamedTuple):
    """Occurrences of the holiday `day` that wait for the next working day.

    They are the times of day from `low` to `high`: every `step` seconds, or the clock rule's if that is 0.
    """

    day: int
    low: int
    high: int
    step: int
    size: int


class BroughtForward(NamedTuple):
    """The occurrences of the holiday `day` that were brought forward: its times from `low` to `high`."""

    day: int
    low: int
    high: int


@final
class Cursor(Struct, frozen=True, omit_defaults=True, gc=False):
    """The names of the fields are a stored format: add to them, with a default, but never rename one."""

    last_run: int | None = None
    done: int = 0  # With `wall` and `fresh`, the position from which occurrences are counted.
    wall: int | None = None
    fresh: bool = False
    seen: int = 0  # The time of the last planning that changed anything. An earlier clock has been set back.
    rule: int | None = None  # The recurrence's signature, negative for an interval; None if manual.
    spread: int = 0  # Where in its `between` range the rule fired.
    file: int | None = None  # The file's Last run as last seen.
    future: int | None = None  # A Last run that was in the future when first seen, and has been counted.
    disabled: bool = False
    enabled_at: float | None = None  # The latest `tasktree enable` that has been taken into account.
    owed: int | None = None  # A missed occurrence whose job waits for an allowed day.
    owed_at: int | None = None  # When that day begins.
    moved: tuple[Postponed, ...] = ()  # Runs that `On holiday: next` has put off.
    early: tuple[BroughtForward, ...] = ()  # Runs that `On holiday: previous` has brought forward.

    @property
    def position(self) -> Position:
        return Position(self.done, self.wall, self.fresh)

    def dump(self) -> str:
        return _encode(self).decode()

    @staticmethod
    def load(text: str) -> Cursor:
        return _decode(text)


_encode = json.Encoder().encode
_decode = json.Decoder(Cursor).decode
