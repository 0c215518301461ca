"""Keeping `Last run` current in files: promptly, but at most once per `frequency` for each."""

from __future__ import annotations

import heapq
import logging
import math
from collections.abc import Mapping

from tasktree.content.edit.writing import write_last_run
from tasktree.errors import TasktreeError, short_path
from tasktree.host import clock
from tasktree.recurrence import RecurrenceError, format_moment, parse_moment
from tasktree.tasks.schedule import Schedule

_TRY_AGAIN = 0.5
_BATCH = 20
_PAUSE = 0.04
"""The pause after each batch, since every file written is then read and planned again."""
_YIELD_TO_JOBS = 0.3
_LONGEST_DELAY = 30.0

log = logging.getLogger("tasktree")


class LastRuns:
    def __init__(self) -> None:
        self._pending: dict[str, int] = {}
        self._write_times: list[tuple[float, str]] = []
        self._written: dict[str, float] = {}
        self._unwritable: set[str] = set()
        self._pause_until = self._jobs_busy_until = 0.0
        self._burst_at = math.inf

    def give_way(self) -> None:
        """Put writes off for a moment, because jobs are starting. May be called from any thread."""
        self._jobs_busy_until = clock.monotonic() + _YIELD_TO_JOBS

    def expect_burst(self, at: float) -> None:
        """Stop writing shortly before that monotonic time, so that no written file is being read again then."""
        self._burst_at = at

    def owe(self, key: str, last_run: int, frequency: int) -> None:
        if key not in self._pending:
            earliest = self._written.get(key, -math.inf) + frequency
            heapq.heappush(self._write_times, (max(earliest, clock.monotonic() + _YIELD_TO_JOBS), key))
        self._pending[key] = last_run

    def next_turn(self) -> float:
        turn = self._write_times[0][0] if self._write_times else math.inf
        clear, burst = self._jobs_busy_until, self._burst_at
        if max(clear, clock.monotonic()) > burst - _YIELD_TO_JOBS:
            clear = max(clear, burst + _YIELD_TO_JOBS)
        return max(turn, self._pause_until, min(clear, turn + _LONGEST_DELAY))

    def write_some(self, schedules: Mapping[str, Schedule], language: str) -> None:
        """Write those that are due, but only a batch, to leave time for reading edits."""
        for _ in range(_BATCH):
            if self.next_turn() > clock.monotonic():
                return
            _, key = heapq.heappop(self._write_times)
            if not self._write(key, schedules, language):
                heapq.heappush(self._write_times, (clock.monotonic() + _TRY_AGAIN, key))
        self._pause_until = clock.monotonic() + _PAUSE

    def write_all(self, schedules: Mapping[str, Schedule], language: str) -> bool:
        """On exit. False if a file was busy."""
        self._write_times.clear()
        done = [self._write(key, schedules, language) for key in list(self._pending)]
        return all(done)

    def _write(self, key: str, schedules: Mapping[str, Schedule], language: str) -> bool:
        schedule, last_run = schedules.get(key), self._pending[key]
        if schedule and schedule.file and schedule.writes_last_run:

            def is_newer(text: str) -> bool:
                try:
                    present = parse_moment(text, schedule.zone) if text.strip() else -math.inf
                except RecurrenceError:  # Someone may be in the middle of editing it.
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
        del self._pending[key]
        return True
