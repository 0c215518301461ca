"""A connection to a SQLite file that can tell whether the file is still the one at its path."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from pathlib import Path
from typing import Self

from tasktree.store.engines.write_turns import WriteTurns

Inode = tuple[int, int] | None


class SqliteConnection(sqlite3.Connection):
    file: Path | None = None
    inode: Inode = None
    _index: str = ""
    _index_inode: Inode = None
    _busy_timeout: float | None = None

    @classmethod
    def to(cls, file: Path | None, turns: WriteTurns) -> Self:
        """`file` must exist. None gives a database in memory."""
        inode = inode_of(file) if file else None
        address = f"{file.as_uri()}?mode=rw" if file else ":memory:"
        self = cls(address, uri=True, timeout=0, isolation_level=None, check_same_thread=False)
        turns.take(self._set_up)
        if file:
            self.file, self.inode, self._index = file, inode, f"{os.path.realpath(file)}-shm"
            self._index_inode = inode_of(self._index)
        return self

    def _set_up(self) -> None:
        if not self.execute("PRAGMA page_count").fetchall()[0][0]:
            self.execute("PRAGMA auto_vacuum = INCREMENTAL")  # Possible only while the file is empty.
        self.execute("PRAGMA journal_mode = WAL").fetchall()
        self.execute("PRAGMA synchronous = FULL")
        self.execute("PRAGMA fullfsync = ON")  # macOS leaves a plain sync in the drive's cache.
        self.execute("PRAGMA journal_size_limit = 33554432").fetchall()
        self.execute("PRAGMA schema_version").fetchall()  # The first read makes the -shm file.

    def wait_for_locks(self, seconds: float) -> None:
        if seconds != self._busy_timeout:
            self.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}").fetchall()
            self._busy_timeout = seconds

    def is_stale(self) -> bool:
        """Whether what it writes would be lost, because the file was removed, replaced or overwritten."""
        return self.file is not None and (
            inode_of(self.file, self.inode) != self.inode or self.was_overwritten()
        )

    def was_overwritten(self) -> bool:
        """Copying a backup over the file keeps its inode, but the -wal and -shm files are deleted for that."""
        file = self.file
        if file is None or inode_of(self._index, self._index_inode) == self._index_inode:
            return False
        # If its folder has only been moved, the -shm file is beside the place that the path leads to now.
        self._index = f"{os.path.realpath(file)}-shm"
        return inode_of(file) == self.inode and inode_of(self._index) != self._index_inode

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            if self.file and self.was_overwritten():
                # The last connection to close writes its log into the file, which would ruin the copy that
                # is there now. A read-only connection cannot do that, so one is kept open to be the last.
                with contextlib.suppress(sqlite3.Error):
                    last = sqlite3.connect(f"{self.file.as_uri()}?mode=ro", uri=True, timeout=0)
                    stack.callback(last.close)
                    last.execute("BEGIN")
                    last.execute("PRAGMA schema_version").fetchall()
            self.file = None
            super().close()

    def __del__(self) -> None:
        with contextlib.suppress(Exception):  # Python may be shutting down.
            self.close()


def inode_of(path: Path | str, if_unreadable: Inode = None) -> Inode:
    """None if there is no such file. A disk or a permission that fails says nothing about that."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return if_unreadable
    return status.st_dev, status.st_ino
