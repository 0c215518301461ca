"""What an agent keeps in files so that other processes on its machine can find it.

- A wake-up pipe (a FIFO), which other processes write to after a commit that concerns agents.
- A marks file. It is locked for as long as the agent or one of its workers lives, and a worker notes there,
  unsynced, each job that it begins. After a crash that tells a job that began from one that was only claimed.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
import struct
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from tasktree.errors import TasktreeError

_RECORD = struct.Struct("<qiiq")
_own_pipes: set[str] = set()


class Mark(NamedTuple):
    job: int
    attempt: int
    work_item: int
    """The work item in hand, or 0."""
    failed_items: int = 0
    """How many items of its batch have failed before it."""


class Presence:
    def __init__(self, folder: Path, agent: str) -> None:
        self._pipe_file, self._marks_file = _files(folder, agent)
        mode = 0o660 if folder.stat().st_mode & stat.S_IWGRP else 0o600
        # Lock the file before it gets its real name, since an unlocked one would make the agent look dead.
        draft = self._marks_file.with_suffix(".new")
        self.marks = os.open(draft, os.O_RDWR | os.O_CREAT, mode)
        fcntl.flock(self.marks, fcntl.LOCK_EX)
        draft.rename(self._marks_file)
        try:
            os.mkfifo(self._pipe_file, mode)
        except OSError as error:
            os.close(self.marks)
            forget(folder, agent)
            raise TasktreeError(
                f"The agent cannot make a named pipe in {folder}: {error.strerror}. Keep the site on a Linux or "
                "macOS file system (under WSL, below ~ and not /mnt/c), or set `store` to a file on one."
            ) from None
        self.wake_pipe = os.open(self._pipe_file, os.O_RDWR | os.O_NONBLOCK)
        for file in (self._pipe_file, self._marks_file):
            file.chmod(mode)  # The umask may have removed the group's permissions.

    def drain_wake_pipe(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self.wake_pipe, 65536)

    def ignore_own_commits(self) -> None:
        """Keep this process's commits from waking it: an agent knows what it wrote."""
        _own_pipes.add(self._pipe_file.name)

    def close(self) -> None:
        """The files stay until `forget`, since the marks may still be needed."""
        _own_pipes.discard(self._pipe_file.name)
        os.close(self.wake_pipe)
        os.close(self.marks)


def wake_agents(folder: Path) -> None:
    """Wake every agent. One that misses it still looks at the store at its next heartbeat."""
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if name.endswith(".wake") and name not in _own_pipes:
                with contextlib.suppress(OSError):
                    # Opened for reading too, so that an agent's death cannot bring a SIGPIPE.
                    pipe = os.open(os.path.join(folder, name), os.O_RDWR | os.O_NONBLOCK)
                    try:
                        os.write(pipe, b"!")
                    finally:
                        os.close(pipe)


def is_alive(folder: Path, agent: str) -> bool | None:
    """Whether the agent or one of its workers lives. None if it has no file here."""
    try:
        with _files(folder, agent)[1].open("rb") as marks:
            fcntl.flock(marks, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


def any_alive(folder: Path) -> bool:
    return any(is_alive(folder, file.stem) for file in folder.glob("*.marks"))


def forget(folder: Path, agent: str) -> None:
    for file in _files(folder, agent):
        with contextlib.suppress(OSError):
            file.unlink()


def forget_others(folder: Path, recorded: Container[str]) -> None:
    """Remove the files of agents that died before their first heartbeat, or after their last."""
    for file in folder.glob("*.marks"):
        if file.stem not in recorded and is_alive(folder, file.stem) is False:
            forget(folder, file.stem)


def write_mark(marks: int, place: int, mark: Mark) -> None:
    record = _RECORD.pack(mark.job, mark.attempt, mark.failed_items, mark.work_item)
    os.pwrite(marks, record, place * _RECORD.size)


def read_mark(marks: int, place: int) -> Mark:
    record = os.pread(marks, _RECORD.size, place * _RECORD.size)
    return _mark_of(*_RECORD.unpack(record.ljust(_RECORD.size, b"\0")))


def read_marks(folder: Path, agent: str) -> list[Mark] | None:
    try:
        data = _files(folder, agent)[1].read_bytes()
    except OSError:
        return None
    return [_mark_of(*record) for record in _RECORD.iter_unpack(data[: len(data) - len(data) % _RECORD.size])]


def _mark_of(job: int, attempt: int, failed_items: int, work_item: int) -> Mark:
    return Mark(job, attempt, work_item, failed_items)


def _files(folder: Path, agent: str) -> tuple[Path, Path]:
    return folder / f"{agent}.wake", folder / f"{agent}.marks"
