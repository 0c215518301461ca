"""The files that a job leaves open. A program's are written out and unlocked when it exits, so a job's must be too."""

from __future__ import annotations

import contextlib
import fcntl
import gc
import io
import os
import weakref
from collections.abc import Collection

from tasktree.host import system
from tasktree.worker import job_logging


class OpenFiles:
    def __init__(self, preloaded: Collection[int]) -> None:
        """`preloaded` are the descriptors that belong to the site's modules. The others are the worker's own."""
        self._ignored = {descriptor for descriptor, _ in with_inodes()}.difference(preloaded)
        self._count = 0
        self._open: set[tuple[int, int]] = set()
        self._regular: set[tuple[int, int]] = set()
        self._of_imports: set[tuple[int, int]] = set()
        self._buffers: weakref.WeakSet[io.IOBase] = weakref.WeakSet()

    def note_imported(self) -> None:
        """A file that a module opens on import is meant for all its jobs, so it is only flushed after each."""
        self._of_imports = self._files()
        self._note_buffers()

    def must_be_closed(self) -> bool:
        """Whether the job has left a file locked, or open for writing."""
        return any(
            system.has_exclusive_lock(descriptor)
            or ((descriptor, inode) not in self._of_imports and _may_be_unfinished(descriptor))
            for descriptor, inode in self._files()
        )

    def flush(self) -> None:
        for file in self._buffers or ():  # Even an empty WeakSet is slow to go through.
            with contextlib.suppress(Exception):  # It is closed, or only for reading.
                file.flush()

    def flush_all(self) -> bool:
        """For the worker's exit: also flush the files that the last job opened. Returns whether any is still open."""
        self._note_buffers()
        self.flush()
        return any(type(file) is io.FileIO and not file.closed for file in self._buffers)

    def _note_buffers(self) -> None:
        if any(_may_be_unfinished(descriptor) for descriptor, _ in self._files()):
            kinds = io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom, io.FileIO
            self._buffers.update(each for each in gc.get_objects() if type(each) in kinds)

    def _files(self) -> set[tuple[int, int]]:
        """Listing the descriptors costs more than a short job, so it is done only when they have changed."""
        count = system.count_descriptors()
        if not count or count != self._count or any(inode_of(each) != inode for each, inode in self._open):
            self._count, self._open = count, with_inodes(self._ignored)
            self._regular = {each for each in self._open if os.path.isfile(each[0])}
        return self._regular


def with_inodes(ignored: Collection[int] = ()) -> set[tuple[int, int]]:
    """The open descriptors. The inode tells when a number has been reused for something else."""
    listed = set(map(int, os.listdir("/dev/fd"))).difference(ignored)
    return {(descriptor, inode) for descriptor in listed if (inode := inode_of(descriptor)) is not None}


def inode_of(descriptor: int) -> int | None:
    """None if the descriptor is closed, as the one that was used to list them is."""
    try:
        return os.fstat(descriptor).st_ino
    except OSError:
        return None


def is_for_writing(descriptor: int) -> bool:
    return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY


def _may_be_unfinished(descriptor: int) -> bool:
    """Whether a file may need closing to be complete. A log, or an SQLite database that is not locked, does not."""
    if not is_for_writing(descriptor):
        return False
    path = system.path_of_descriptor(descriptor)
    if path.endswith(("-wal", "-shm")) or path in job_logging.paths():
        return False
    try:
        return os.pread(descriptor, 15, 0) != b"SQLite format 3"
    except OSError:  # It is open only for writing.
        return True
