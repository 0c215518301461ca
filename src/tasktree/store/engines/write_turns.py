"""Fair turns at SQLite's write lock.

SQLite keeps no queue of writers: one that is refused sleeps and tries again, so a program that writes in a loop
would hold the lock nearly all the time. Here a writer that waits shows that with a shared lock on a folder, and
a writer that sees this lock pauses for long enough to let another in. Nobody ever blocks on the folder's lock,
so a process that freezes while it waits holds up no one.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from sqlalchemy.exc import DBAPIError

from tasktree.host import clock

T = TypeVar("T")

_TURN = 0.005
"""How long a writer may go on before it looks for others. Changing after every write would slow them all."""
_RETRY = 0.001
_GIVE_WAY = 2 * _RETRY
_LONG_WAIT = 2.0
_SLOW_RETRY = 0.02


class WriteTurns:
    def __init__(self, folder: Path, patience: float) -> None:
        self._folder = folder
        self._patience = patience
        self._turn_ends = 0.0

    def take(self, attempt: Callable[[], T]) -> T:
        """Call `attempt` until SQLite does not answer "busy", for up to `patience` seconds."""
        began = clock.monotonic()
        if began < self._turn_ends:
            try:
                return attempt()
            except (sqlite3.Error, DBAPIError) as error:
                if not is_busy(error):
                    raise
        try:
            folder = os.open(self._folder, os.O_RDONLY)
        except OSError:  # No agent has used this store yet.
            return self._wait(attempt, None, began)
        try:
            if _lock(folder, fcntl.LOCK_EX):
                _lock(folder, fcntl.LOCK_UN)
            else:
                time.sleep(_GIVE_WAY)
            return self._wait(attempt, folder, began)
        finally:
            os.close(folder)

    def _wait(self, attempt: Callable[[], T], folder: int | None, began: float) -> T:
        while True:
            self._turn_ends = clock.monotonic() + _TURN
            try:
                return attempt()
            except (sqlite3.Error, DBAPIError) as error:
                waited = clock.monotonic() - began
                if not is_busy(error) or waited >= self._patience:
                    raise
            if folder is not None:
                _lock(folder, fcntl.LOCK_SH)
            time.sleep(_RETRY if waited < _LONG_WAIT else _SLOW_RETRY)


def is_busy(error: BaseException) -> bool:
    cause = error.orig if isinstance(error, DBAPIError) else error
    return bool(getattr(cause, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY)


def _lock(folder: int, how: int) -> bool:
    with contextlib.suppress(OSError):
        fcntl.flock(folder, how | fcntl.LOCK_NB)
        return True
    return False
