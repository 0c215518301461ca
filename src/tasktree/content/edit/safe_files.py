"""Changing and creating files that a person may be saving at the same moment.

A file is changed in place, never replaced by a rename: an editor that has it open, or is waiting to open
it, would go on to write to the file that was replaced, and that save would be gone.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import mmap
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from tasktree.content.disk.files import Stamp, stamp_of
from tasktree.errors import TasktreeError, short_path
from tasktree.host import clock
from tasktree.host.system import Lease, lease

QUIET = 2.0  # Seconds for which a file must lie unchanged where no lease is to be had.
_REMEMBERED = 10_000

_waiting_since: dict[Stamp, float] = {}
# After its own write, this process need not wait for the file to be quiet.
_own_writes: dict[Stamp, int] = {}


class BusyError(TasktreeError):
    """Someone else is using the file. Nothing was changed, and a later try may succeed."""

    def __init__(self, file: Path) -> None:
        super().__init__(f"{short_path(file)}: another program is writing this file; try again in a moment.")


def read_settled(file: Path) -> bytes:
    """The file's content, or BusyError if a save may be under way. Never waits."""
    with opened(file, os.O_RDONLY) as fd, lease(fd, write=False) as state:
        data = read_all(fd)
        if state is Lease.BUSY or (state is Lease.UNAVAILABLE and not is_quiet(os.fstat(fd), data)):
            raise BusyError(file)
        return data


def replace_content(file: Path, old: bytes, new: bytes, filler: bytes, *, durable: bool) -> None:
    """Turn a file that holds `old` into `new`, or raise BusyError. Never waits.

    `filler` is a line end, which can be added to the file without changing its meaning. The shorter content is
    padded with it, so that a kill or a full disk between two steps leaves a whole file, old or new.
    """
    if new == old:
        return
    with opened(file, os.O_RDWR) as fd:
        if not os.fstat(fd).st_mode & 0o222:  # Even root respects a file that was marked read-only.
            raise PermissionError(errno.EACCES, "The file is marked read-only", str(file))
        if not try_lock(fd):  # Keeps our own processes apart where there are no leases.
            raise BusyError(file)
        start, patch = _patch(old, new, filler)
        with lease(fd, write=True) as state:
            status = os.fstat(fd)
            # A pager may hold the file open for days. read_settled has shown that it only reads.
            if state is Lease.BUSY and not _has_stayed_the_same(status):
                raise BusyError(file)
            if state is Lease.UNAVAILABLE and not is_quiet(status, old):
                raise BusyError(file)
            if not _is_at(fd, file) or read_all(fd) != old:
                raise BusyError(file)
            try:
                _write(fd, len(old), _fill(len(new) - len(old), filler))
                if state is Lease.HELD and start // mmap.PAGESIZE < (start + len(patch) - 1) // mmap.PAGESIZE:
                    _write_detached(fd, start, patch)
                _write(fd, start, patch)
            except OSError:
                with contextlib.suppress(OSError):
                    os.ftruncate(fd, len(old))
                    _write(fd, start, old[start : start + len(patch)])
                raise
            if len(new) < len(old):
                os.ftruncate(fd, len(new))
            if state is Lease.UNAVAILABLE:
                _clear_if_full(_own_writes)
                _own_writes[stamp_of(os.fstat(fd))] = hash(new)
            # An editor has replaced the file by a rename, so our change went to the old one.
            if not _is_at(fd, file):
                raise BusyError(file)
        if durable:
            os.fsync(fd)  # After the lease, so that no editor waits for the disk.


def create_file(file: Path, data: bytes) -> None:
    """Make a file that appears whole or not at all. Raises FileExistsError rather than overwrite."""
    draft = hidden_beside(file)
    try:
        with open(draft, "xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        move_new(draft, file)
    finally:
        draft.unlink(missing_ok=True)


def move_new(source: Path, target: Path) -> None:
    """Rename within one file system. Raises FileExistsError rather than overwrite."""
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS):
            raise
        # No hard links here: FAT, some shared folders, or a file that belongs to someone else.
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target)) from None
        os.rename(source, target)
    else:
        source.unlink()


def hidden_beside(file: Path) -> Path:
    """An unused name in the file's folder. It is hidden, so it is not read as an item."""
    return file.with_name(f".tasktree-{os.urandom(8).hex()}.tmp")


def is_quiet(status: os.stat_result, data: bytes) -> bool:
    """Whether nobody else has written the file for some seconds."""
    if _own_writes.get(stamp_of(status)) == hash(data):
        return True
    # Its date may be in the future.
    return clock.now() - status.st_mtime >= QUIET or _has_stayed_the_same(status)


def try_lock(fd: int) -> bool:
    """Take the lock that tasktree's processes share, until the descriptor is closed."""
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Where the file system has no locks, go on without one.
        return not isinstance(error, BlockingIOError)
    return True


@contextlib.contextmanager
def opened(file: Path, flags: int) -> Iterator[int]:
    """A descriptor of a regular file, without waiting for another's lease."""
    try:
        fd = os.open(file, flags | os.O_NONBLOCK)
    except BlockingIOError:
        raise BusyError(file) from None
    try:
        if not stat.S_ISREG(os.fstat(fd).st_mode):
            raise OSError(errno.EINVAL, "Not a regular file", str(file))
        yield fd
    finally:
        os.close(fd)


def read_all(fd: int) -> bytes:
    with open(fd, "rb", buffering=0, closefd=False) as stream:
        stream.seek(0)
        return stream.readall()


def _patch(old: bytes, new: bytes, filler: bytes) -> tuple[int, bytes]:
    """The offset and bytes to write: the one range that differs once both contents are padded to the same length."""
    before, after = old + _fill(len(new) - len(old), filler), new + _fill(len(old) - len(new), filler)
    start = _common_length(before, after)
    return start, after[start : len(after) - _common_length(before[::-1], after[::-1])]


def _common_length(one: bytes, other: bytes) -> int:
    length = 0
    for step in (65536, 256, 1):
        while length < len(one) and one[length : length + step] == other[length : length + step]:
            length += step
    return min(length, len(one))


def _fill(length: int, filler: bytes) -> bytes:
    return filler * (length // len(filler))


def _write(fd: int, offset: int, data: bytes) -> None:
    done = 0
    while done < len(data):
        done += os.pwrite(fd, data[done:], offset + done)


def _write_detached(fd: int, offset: int, data: bytes) -> None:
    """Have a process of its own write, since SIGKILL stops a write between any two pages.

    It shares the lease and outlives a kill of our process group. The caller writes the same bytes again,
    and so learns of any failure.
    """
    import subprocess
    import tempfile

    with contextlib.suppress(OSError), tempfile.TemporaryFile() as source:
        source.write(data)
        source.seek(0)
        os.lseek(fd, offset, os.SEEK_SET)
        subprocess.run(
            ["/bin/cat"], stdin=source, stdout=fd, stderr=subprocess.DEVNULL, start_new_session=True
        )


def _is_at(fd: int, file: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(fd), os.stat(file))
    except FileNotFoundError:
        return False


def _has_stayed_the_same(status: os.stat_result) -> bool:
    """Whether the file was just the same when this was first asked, some seconds ago."""
    _clear_if_full(_waiting_since)
    now = clock.monotonic()
    return now - _waiting_since.setdefault(stamp_of(status), now) >= QUIET


def _clear_if_full(memory: dict[Stamp, int] | dict[Stamp, float]) -> None:
    if len(memory) > _REMEMBERED:
        memory.clear()
