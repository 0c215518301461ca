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
_RLIMIT_LOCKS = 10
_PAGE_SIZE = resource.getpagesize()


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


def die_with_parent(parent_pipe: int) -> None:
    """Have this process group killed when the other end of the pipe closes. Nothing is written to it."""
    if sys.platform == "linux":
        signal_at_end_of(parent_pipe, signal.SIGKILL)
        with contextlib.suppress(BlockingIOError):
            _kill_group_at_end_of(parent_pipe)  # The parent may have died already.
    else:
        threading.Thread(target=_kill_group_at_end_of, args=(parent_pipe,), daemon=True).start()


def signal_at_end_of(parent_pipe: int, number: int) -> None:
    """On Linux, have this process group signalled when the other end of the pipe closes.

    The kernel itself sends the signal, so it reaches a process that is stopped or stuck in C.
    """
    if sys.platform == "linux":
        fcntl.fcntl(parent_pipe, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(parent_pipe, fcntl.F_SETSIG, number)
        fcntl.fcntl(parent_pipe, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)


def _kill_group_at_end_of(parent_pipe: int) -> None:
    os.read(parent_pipe, 1)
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
    """The ids of a process's children. Empty where /proc does not tell."""
    found: list[int] = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            found += map(int, _read_of(pid, f"task/{thread}/children").split())
    return found


def descendants(pid: int) -> list[int]:
    """The processes below one, those that left its group included."""
    found = [pid]
    for parent in found:
        found += children(parent)
    return found[1:]


def mark_family() -> None:
    """Have all that this process starts carry its id, so that `family` still finds them once they are orphans.

    The id is kept in the limit on file locks, which every process inherits and which Linux does not enforce.
    """
    if sys.platform == "linux":
        with contextlib.suppress(ValueError):  # The hard limit is lower.
            resource.setrlimit(_RLIMIT_LOCKS, (os.getpid(), resource.getrlimit(_RLIMIT_LOCKS)[1]))


def leader_of(pid: int) -> int | None:
    """The id that a process has inherited from `mark_family`. None if it has none, as after `su`."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # This is far quicker, but is refused for another user's process.
            return max(resource.prlimit(pid, _RLIMIT_LOCKS)[0], 0) or None
    return _number_after(b"Max file locks", _read_of(pid, "limits")) or None


def family(leader: int) -> list[int]:
    """A process, its descendants, and those of them that its parent has adopted."""
    beside = children(_parent_of(leader))
    heads = [leader, *(pid for pid in beside if pid != leader and leader_of(pid) == leader)]
    return [pid for head in heads for pid in (head, *descendants(head))]


def kill_family(leader: int) -> None:
    """Kill a process group, and the members of its leader's family that have left it."""
    for target in (-leader, *family(leader)):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(target, signal.SIGKILL)


def is_running(pid: int) -> bool:
    """Whether a process runs. False also for one that has ended and is yet to be reaped."""
    return _read_of(pid, "stat").rpartition(b")")[2][1:2] not in (b"", b"Z", b"X")


def names_of_threads() -> dict[int, str]:
    """This process's threads by their native ids, also those that Python does not know. Empty outside Linux."""
    threads = map(int, os.listdir("/proc/self/task")) if sys.platform == "linux" else ()
    return {thread: name_of_process(thread) for thread in threads if is_running(thread)}


def path_of_descriptor(descriptor: int) -> str:
    if sys.platform == "darwin":
        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return os.readlink(f"/proc/self/fd/{descriptor}")


def has_exclusive_lock(descriptor: int) -> bool:
    """By `flock` or `lockf`. Always False outside Linux."""
    return b" WRITE " in _read_of(os.getpid(), f"fdinfo/{descriptor}")


def count_descriptors() -> int:
    """How many this process has open. 0 where that is not known, which is before Linux 6.2 and on macOS."""
    return os.stat("/proc/self/fd").st_size if sys.platform == "linux" else 0


def reopen(descriptor: int) -> None:
    """Give this process its own position and locks in a file that it reads, and that it shares since a fork."""
    path = f"/proc/self/fd/{descriptor}" if sys.platform == "linux" else path_of_descriptor(descriptor)
    own = os.open(path, os.O_RDONLY)
    os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
    os.dup2(own, descriptor, os.get_inheritable(descriptor))
    os.close(own)


def name_of_process(pid: int) -> str:
    return _read_of(pid, "comm").decode(errors="replace").strip() or str(pid)


def memory_of_family(leader: int, *, exact_above: int = 0) -> int:
    """The bytes that a worker's family holds, without mapped files and what the worker got from its template.

    Pages that its members share are counted once only if the sum passes `exact_above`, since that takes longer.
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
    members, template = family(leader), _parent_of(leader)
    # `auxv` has addresses that are chosen when a program starts, so it tells a fork from another program.
    program = _read_of(template, "auxv")
    forks = sum(_read_of(pid, "auxv") == program for pid in members) if program else 0

    def held(file: str, *labels: bytes) -> int:
        inherited, *sizes = (
            sum(_number_after(label, text) for label in labels)
            for text in (_read_of(pid, file) for pid in (template, *members))
        )
        return max(sum(sizes) - forks * inherited, 0) * 1024

    total = held("status", b"RssAnon:", b"RssShmem:")
    # Linux tells each process's share since 5.3.
    if len(members) > 1 and 0 < exact_above < total and b"Pss_Anon:" in _read_of(leader, "smaps_rollup"):
        # If a process forks or ends between two reads, the shares add up to too much. So a high sum is confirmed.
        for _ in range(3):
            total = min(total, held("smaps_rollup", b"Pss_Anon:", b"Pss_Shmem:"))
            if total <= exact_above:
                break
    return total


def _parent_of(pid: int) -> int:
    return os.getppid() if pid == os.getpid() else _number_after(b"PPid:", _read_of(pid, "status"))


def _read_of(pid: int, file: str) -> bytes:
    """Empty if the process has ended, or there is no /proc."""
    try:
        with open(f"/proc/{pid}/{file}", "rb", buffering=0) as opened:
            return opened.read()
    except OSError:
        return b""


def _number_after(label: bytes, text: bytes) -> int:
    words = text.partition(label)[2].split(maxsplit=1)
    return int(words[0]) if words and words[0].isdigit() else 0


def peak_memory_in(usage: resource.struct_rusage) -> int:
    """In bytes. It includes mapped files, and what the process got from the one that forked it."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def memory_touched_in(usage: resource.struct_rusage) -> int:
    """The bytes that a process has got through page faults.

    This is an upper limit for its own part of `peak_memory_in`: inherited pages need no fault, and mapped files few.
    """
    return usage.ru_minflt * _PAGE_SIZE


def reset_peak_memory() -> bool:
    """Have this process's peak count from what it holds now. False where the system does not allow it."""
    try:
        return Path("/proc/self/clear_refs").write_bytes(b"5") > 0
    except OSError:
        return False


def environment() -> dict[bytes, bytes]:
    """`os.environ` as it is stored, not to be changed. Decoding every variable costs more than a short job does."""
    return os.environ._data  # type: ignore[attr-defined,no-any-return]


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
