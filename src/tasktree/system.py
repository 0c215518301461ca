"""Everything that differs between operating systems."""

from __future__ import annotations

import contextlib
import enum
import errno
import fcntl
import functools
import os
import resource
import signal
import sys
import termios
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

REPORTS_CLOSED_FILES = sys.platform == "linux"
"""Whether file events tell when a file that was written is closed."""

_PR_SET_CHILD_SUBREAPER = 36


class Lease(enum.Enum):
    HELD = enum.auto()
    BUSY = enum.auto()  # Someone else has the file open.
    UNAVAILABLE = enum.auto()  # Not Linux, not the file's owner, or a file system without leases.


@contextlib.contextmanager
def lease(fd: int, *, write: bool) -> Iterator[Lease]:
    """Try to make other openers of the file wait until the block ends.

    A write lease is had only if nobody else has the file open. A read lease needs a read-only descriptor
    and is had only if nobody has the file open for writing.
    """
    state = Lease.UNAVAILABLE
    if sys.platform == "linux":
        try:
            # An opener signals the holder. The default, SIGIO, would kill it; SIGURG is ignored.
            fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_WRLCK if write else fcntl.F_RDLCK)
            state = Lease.HELD
        except OSError as error:
            state = Lease.BUSY if error.errno == errno.EAGAIN else Lease.UNAVAILABLE
    try:
        yield state
    finally:
        if sys.platform == "linux" and state is Lease.HELD:
            with contextlib.suppress(OSError):  # The kernel takes back a lease that is held too long.
                fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_UNLCK)


def die_with_parent(lifeline: int) -> None:
    """Have this process group killed when the other end of the pipe closes. Nothing is written to it."""
    if sys.platform == "linux":
        signal_at_end_of(lifeline, signal.SIGKILL)
        with contextlib.suppress(BlockingIOError):
            _kill_group_at_end_of(lifeline)  # The parent may have died already.
    else:
        threading.Thread(target=_kill_group_at_end_of, args=(lifeline,), daemon=True).start()


def signal_at_end_of(lifeline: int, number: int) -> None:
    """On Linux, have this process group signalled when the other end of the pipe closes.

    The kernel itself sends the signal, so it reaches a process that is stopped or stuck in C.
    """
    if sys.platform == "linux":
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, number)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)


def _kill_group_at_end_of(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


@functools.cache
def _c_library() -> Any:
    import ctypes

    return ctypes.CDLL(None)


def adopt_orphans() -> None:
    """Become the parent of orphaned descendants, where the system allows, so that they can be found."""
    if sys.platform == "linux":
        _c_library().prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def never_preempt() -> None:
    """Have this process, when woken, wait for a free core or its turn. Its share of the processor stays."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def children(pid: int) -> list[int]:
    """Empty where /proc does not tell."""
    found: list[int] = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{thread}/children", "rb", buffering=0) as listing:
                found += map(int, listing.read().split())
    return found


def descendants(pid: int) -> list[int]:
    """The processes below one, those that left its group included."""
    found = [pid]
    for parent in found:
        found += children(parent)
    return found[1:]


def kill_family(leader: int) -> None:
    """Kill a process group, and the descendants of its leader that have left it."""
    for target in (-leader, leader, *descendants(leader)):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(target, signal.SIGKILL)


def name_of_process(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/comm").read_text(errors="replace").strip()
    except OSError:
        return str(pid)


def memory_of_family(leader: int, *, exact_above: int = 0) -> int:
    """The bytes that a process and its descendants hold.

    Pages that they share are counted once only if the sum passes `exact_above`, since that takes longer.
    """
    if sys.platform != "linux":
        import subprocess

        try:
            listing = subprocess.run(
                ["ps", "-o", "rss=", "-g", str(leader)], capture_output=True, check=False
            )
        except OSError:  # No process or descriptor is to be had just now.
            return 0
        return sum(map(int, listing.stdout.split())) * 1024
    family = [leader, *descendants(leader)]
    total = sum(_kilobytes_of(pid, "status", b"VmRSS:") for pid in family) * 1024
    if len(family) > 1 and 0 < exact_above < total:
        return sum(_kilobytes_of(pid, "smaps_rollup", b"Pss:") for pid in family) * 1024
    return total


def _kilobytes_of(pid: int, file: str, label: bytes) -> int:
    try:
        return int(Path(f"/proc/{pid}/{file}").read_bytes().partition(label)[2].split()[0])
    except (OSError, IndexError):  # It has ended.
        return 0


def peak_memory_in(usage: resource.struct_rusage) -> int:
    """In bytes."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def reset_peak_memory() -> bool:
    """Have this process's peak count from what it holds now. False where the system does not allow it."""
    try:
        return Path("/proc/self/clear_refs").write_bytes(b"5") > 0
    except OSError:
        return False


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@functools.cache
def boot_id() -> str:
    """A text that changes when the machine restarts."""
    if sys.platform == "linux":
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    import subprocess

    command = ["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def release_free_memory() -> None:
    """Give the system back what has been freed, where the allocator would keep it."""
    if trim := getattr(_c_library(), "malloc_trim", None):  # Only glibc has it.
        trim(0)


def is_drained(pipe: int) -> bool:
    """Whether all that was written to this end of a pipe has been read. Always False outside Linux."""
    return sys.platform == "linux" and not any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))
