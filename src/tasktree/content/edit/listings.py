"""A folder's entries by folded name, so that adding an item need not list all its siblings again."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

from tasktree.content.names import fold

_MOST_FOLDERS = 16

# For the folders that this process last added to: the mark that it left on each, and the entries.
_remembered: dict[Path, tuple[tuple[int, int], dict[str, str]]] = {}


def entries_of(folder: Path) -> dict[str, str]:
    """Each entry's name as spelled, by its folded name. Empty if there is no such folder."""
    try:
        mark, entries = _remembered.get(folder, (None, {}))
        if mark == _mark_of(folder):
            return entries
        return {fold(name): name for name in os.listdir(folder)}
    except (FileNotFoundError, NotADirectoryError):
        return {}


def remember(folder: Path, entries: dict[str, str], added: str) -> None:
    """Keep what `entries_of` gave, and one new name, until the folder changes. Hold the folder's lock.

    The kernel dates changes with a clock that stands still for milliseconds, so a change by another process could
    leave the folder's time as it is. Setting that time to the exact nanosecond makes every later change show.
    """
    _remembered.pop(folder, None)
    with contextlib.suppress(OSError):  # Only its owner may set a folder's time. Others list it every time.
        moment = time.time_ns() | 1  # Odd, so that a file system that rounds times is noticed.
        os.utime(folder, ns=(moment, moment))
        if (mark := _mark_of(folder))[1] == moment:
            entries[fold(added)] = added
            _remembered[folder] = mark, entries
    if len(_remembered) > _MOST_FOLDERS:
        _remembered.pop(next(iter(_remembered)), None)


def _mark_of(folder: Path) -> tuple[int, int]:
    status = os.stat(folder)
    return status.st_ino, status.st_mtime_ns
