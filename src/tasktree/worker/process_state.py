"""What a job has done to its process: what it used, what it left running, and whether it changed anything."""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import sys
import threading

from tasktree import system
from tasktree.api.current import OWN_THREADS
from tasktree.protocol import Done
from tasktree.worker import event_loop

_NOTABLE_GROWTH = 4 << 20
_MOST_GROWTH = 256 << 20
_LIMITS = resource.RLIMIT_CPU, resource.RLIMIT_AS, resource.RLIMIT_NOFILE, resource.RLIMIT_FSIZE


class ProcessState:
    """Nothing is put back between jobs: a worker that differs from how it was after its imports exits."""

    def __init__(self) -> None:
        self._streams = sys.stdout, sys.stderr
        self._output = os.dup(2)
        self._is_imported = False
        self._cpu = self._childrens_cpu = 0.0
        self._remember()

    def note_imported(self) -> None:
        """The first job's code has been imported."""
        if not self._is_imported:
            self._is_imported = True
            self._remember()

    def has_further_threads(self) -> bool:
        """Tasks that were left on the event loop count too."""
        return (threading.active_count() > 1 and not _threads() <= self._threads) or event_loop.has_tasks()

    def settle(self, done: Done) -> bool:
        """Kill the processes that the job left, and add its figures to its report. True if nothing has changed."""
        is_unchanged = True
        streams = sys.stdout, sys.stderr
        for stream in streams if streams == self._streams else (*streams, *self._streams):
            try:
                stream.flush()
            except Exception:  # The job closed it, or put something else in its place.
                is_unchanged = False
        left = _children() - self._children
        if left and (unwanted := left - _multiprocessing_helpers()):
            self._kill(unwanted)
        is_unchanged = self.measure(done) and is_unchanged and not left
        return (
            is_unchanged
            and streams == self._streams
            and _environment() == self._environment
            and _folder() == self._folder
            and _limits() == self._limits
            and os.umask(self._umask) == self._umask
            and not signal.getitimer(signal.ITIMER_REAL)[0]  # The alarm would go off in the next job.
            and not self.has_further_threads()
        )

    def _remember(self) -> None:
        self._environment, self._folder = dict(_environment()), _folder()
        self._limits, self._umask = _limits(), os.umask(0o77)
        os.umask(self._umask)
        self._threads, self._children = _threads(), _children()
        self._memory = self._first_memory = system.peak_memory_in(resource.getrusage(resource.RUSAGE_SELF))

    def _kill(self, left: set[int]) -> None:
        names = sorted({system.name_of_process(pid) for pid in left})
        for pid in left:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        count = f"{len(left)} process{'es' if len(left) > 1 else ''}"
        note = f"[The job left {count} running ({', '.join(names)}), killed now. Wait for those that should finish.]\n"
        with contextlib.suppress(OSError):
            os.write(self._output, note.encode(errors="replace"))

    def measure(self, done: Done) -> bool:
        """False if a further job's figures would be wrong, or if the process has kept too much memory."""
        own, children = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu, childrens_cpu = own.ru_utime + own.ru_stime, children.ru_utime + children.ru_stime
        done.cpu_seconds = cpu - self._cpu + childrens_cpu - self._childrens_cpu
        memory = system.peak_memory_in(own)
        childrens_memory = system.peak_memory_in(children) if childrens_cpu > self._childrens_cpu else 0
        done.peak_memory = max(memory, childrens_memory)
        self._cpu, self._childrens_cpu = cpu, childrens_cpu
        if memory > self._memory + _NOTABLE_GROWTH:
            if not system.reset_peak_memory():
                return False
            self._memory = system.peak_memory_in(resource.getrusage(resource.RUSAGE_SELF))
        return (
            childrens_memory < self._memory + 2 * _NOTABLE_GROWTH
            and self._memory < self._first_memory + _MOST_GROWTH
        )


def _environment() -> dict[bytes, bytes]:
    """The variables as stored. Comparing them decoded would cost more than a short job does."""
    return os.environ._data  # type: ignore[attr-defined,no-any-return]


def _limits() -> list[tuple[int, int]]:
    return list(map(resource.getrlimit, _LIMITS))


def _folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:  # It was deleted.
        return None


def _threads() -> set[threading.Thread]:
    return {thread for thread in threading.enumerate() if not thread.name.startswith(OWN_THREADS)}


def _multiprocessing_helpers() -> set[int | None]:
    """The processes that `multiprocessing` keeps until its program exits. It has no public way to name them."""
    tracker = getattr(sys.modules.get("multiprocessing.resource_tracker"), "_resource_tracker", None)
    server = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    return {getattr(tracker, "_pid", None), getattr(server, "_forkserver_pid", None)}


def _children() -> set[int]:
    """The processes below this one that still run."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return set()
    return set(system.descendants(os.getpid()))
