"""Keeping `Last run` current in files: promptly, but at most once per `frequency` for each."""

from __future__ import annotations

import heapq
import logging
import math
from collections.abc import Mapping

from tasktree import clock
from tasktree.content.edit.writing import write_last_run
from tasktree.errors import TasktreeError, short_path
from tasktree.recurrence import RecurrenceError, format_moment, parse_moment
from tasktree.tasks.schedule import Schedule

_TRY_AGAIN = 0.5
_AT_ONCE = 20
_REST = 0.04
"""After each batch, since every file written is then read and planned again."""
_GIVE_WAY = 0.3
_LONGEST_DELAY = 30.0

log = logging.getLogger("tasktree")


class LastRuns:
    def __init__(self) -> None:
        self._owed: dict[str, int] = {}
        self._turns: list[tuple[float, str]] = []
        self._written: dict[str, float] = {}
        self._unwritable: set[str] = set()
        self._rest_until = self._way_until = 0.0
        self._burst_at = math.inf

    def give_way(self) -> None:
        """May be called from any thread."""
        self._way_until = clock.monotonic() + _GIVE_WAY

    def expect_burst(self, at: float) -> None:
        """Give way from a little before that monotonic time, so that no file is still being read back then."""
        self._burst_at = at

    def owe(self, key: str, last_run: int, frequency: int) -> None:
        if key not in self._owed:
            earliest = self._written.get(key, -math.inf) + frequency
            heapq.heappush(self._turns, (max(earliest, clock.monotonic() + _GIVE_WAY), key))
        self._owed[key] = last_run

    def next_turn(self) -> float:
        turn = self._turns[0][0] if self._turns else math.inf
        clear, burst = self._way_until, self._burst_at
        if max(clear, clock.monotonic()) > burst - _GIVE_WAY:
            clear = max(clear, burst + _GIVE_WAY)
        return max(turn, self._rest_until, min(clear, turn + _LONGEST_DELAY))

    def write_some(self, schedules: Mapping[str, Schedule], language: str) -> None:
        """Write those whose turn has come, up to a number that leaves time to read edits."""
        for _ in range(_AT_ONCE):
            if self.next_turn() > clock.monotonic():
                return
            _, key = heapq.heappop(self._turns)
            if not self._write(key, schedules, language):
                heapq.heappush(self._turns, (clock.monotonic() + _TRY_AGAIN, key))
        self._rest_until = clock.monotonic() + _REST

    def write_all(self, schedules: Mapping[str, Schedule], language: str) -> bool:
        """On exit. False if a file was busy."""
        self._turns.clear()
        done = [self._write(key, schedules, language) for key in list(self._owed)]
        return all(done)

    def _write(self, key: str, schedules: Mapping[str, Schedule], language: str) -> bool:
        schedule, last_run = schedules.get(key), self._owed[key]
        if schedule and schedule.file and schedule.writes_last_run:

            def is_newer(text: str) -> bool:
                try:
                    present = parse_moment(text, schedule.zone) if text.strip() else -math.inf
                except RecurrenceError:  # Half typed; the person gets to finish.
                    return False
                return present < last_run or present > max(last_run, clock.now())

            try:
                if not write_last_run(schedule.file, format_moment(last_run), is_newer, language):
                    return False
                self._unwritable.discard(key)
            except FileNotFoundError:
                pass
            except (OSError, TasktreeError) as error:
                if key not in self._unwritable:
                    self._unwritable.add(key)
                    reason = error.strerror if isinstance(error, OSError) else error
                    log.warning(
                        "%s: Last run cannot be written (%s); the store has it.",
                        short_path(schedule.file),
                        reason,
                    )
            self._written[key] = clock.monotonic()
        del self._owed[key]
        return True
