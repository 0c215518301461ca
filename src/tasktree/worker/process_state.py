"""What a job has done to its process: what it used, what it left running, and whether it changed anything."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import contextlib
import decimal
import gc
import os
import resource
import signal
import socket
import sys
import threading

from tasktree.api.current import OWN_THREADS
from tasktree.host import system
from tasktree.protocol import Done
from tasktree.worker import django_setup, event_loop, job_logging, preloading
from tasktree.worker.open_files import OpenFiles, inode_of

_NOTABLE_GROWTH = 4 << 20
_MOST_GROWTH = 256 << 20
_NO_USAGE = resource.struct_rusage([0] * 16)
_LIMITS = resource.RLIMIT_CPU, resource.RLIMIT_AS, resource.RLIMIT_NOFILE, resource.RLIMIT_FSIZE
_SIGCHLD, _IGNORED = _signal.SIGCHLD, _signal.SIG_IGN
_SIGNALS = _signal.SIGTERM, _signal.SIGINT, _signal.SIGPIPE, _SIGCHLD


class ProcessState:
    """No change is undone between jobs. Instead, a worker exits if it differs from how it was after its imports."""

    def __init__(self) -> None:
        self._streams = sys.stdout, sys.stderr
        self._output = os.dup(2)
        self.files = OpenFiles(preloading.files_being_read)
        self._is_imported = False
        self._usage, self._childrens_usage = _NO_USAGE, _NO_USAGE
        self._inherited_memory = system.peak_memory_in(resource.getrusage(resource.RUSAGE_SELF))
        self._held_memory = self._sleeps = 0
        self._remember()

    def note_imported(self) -> None:
        """The first job's code has been imported."""
        if not self._is_imported:
            self._is_imported = True
            self.files.note_imported()
            self._remember()

    def note_woken(self) -> None:
        """The worker has waited for a batch, which is no wait of the batch's first job."""
        self._sleeps = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw

    def needs_exit(self) -> bool:
        """Whether the job has left something that Python would wait for or close when it exits."""
        children = getattr(sys.modules.get("multiprocessing.process"), "_children", ())
        return (
            self._has_further_threads()
            or any(not child.daemon for child in children)
            or self.files.must_be_closed()
        )

    def _has_further_threads(self) -> bool:
        """Tasks that were left on the event loop count too."""
        return (threading.active_count() > 1 and not _threads() <= self._threads) or event_loop.has_tasks()

    def settle(self, done: Done) -> bool:
        """Kill the processes that the job left, and add its figures to its report. True if nothing has changed."""
        is_unchanged = True
        job_logging.flush()
        self.files.flush()
        streams = sys.stdout, sys.stderr
        for stream in streams if streams == self._streams else (*streams, *self._streams):
            try:
                stream.flush()
            except Exception:  # The job closed it, or put something else in its place.
                is_unchanged = False
        left = self._started_processes() - self._children
        if left and (unwanted := left - _multiprocessing_helpers()):
            self._kill(unwanted)
        is_unchanged = self.measure(done) and is_unchanged and not left
        return (
            is_unchanged
            and streams == self._streams
            and system.environment() == self._environment
            and _folder() == self._folder
            and _settings() == self._settings
            and os.umask(self._umask) == self._umask
            and not signal.getitimer(signal.ITIMER_REAL)[0]  # The alarm would go off in the next job.
            and not self._has_further_threads()
        )

    def _remember(self) -> None:
        self._environment, self._folder = dict(system.environment()), _folder()
        self._settings, self._umask = _settings(), os.umask(0o77)
        os.umask(self._umask)
        self._threads, self._children = _threads(), self._started_processes()
        self._memory = self._first_memory = system.peak_memory_in(resource.getrusage(resource.RUSAGE_SELF))

    def _started_processes(self) -> set[int]:
        """The processes that jobs have started and that still run, orphans included."""
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            # Only a child that has ended can have left orphans. With SIGCHLD ignored, it would not be counted.
            faults = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
            if faults == self._childrens_usage.ru_minflt and _signal.getsignal(_SIGCHLD) != _IGNORED:
                return set()
        return set(filter(system.is_running, system.family(os.getpid())[1:]))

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
        """Add the job's processor time and memory to `done`. False if the worker must not be used for a further job."""
        own, children = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
        before, childrens_before = self._usage, self._childrens_usage
        self._usage, self._childrens_usage = own, children
        done.cpu_seconds = _cpu(own) - _cpu(before)
        done.never_slept, self._sleeps = 0 < own.ru_nvcsw == self._sleeps, own.ru_nvcsw
        memory = system.peak_memory_in(own)
        touched = system.memory_touched_in(own) - system.memory_touched_in(before)
        own_peak = min(memory - self._inherited_memory, self._held_memory + touched)
        childrens_peak = 0
        if children.ru_minflt != childrens_before.ru_minflt:
            done.cpu_seconds += _cpu(children) - _cpu(childrens_before)
            touched = system.memory_touched_in(children) - system.memory_touched_in(childrens_before)
            childrens_peak = min(system.peak_memory_in(children), touched)
        done.peak_memory = max(own_peak, childrens_peak)
        if memory > self._memory + _NOTABLE_GROWTH:
            if not system.reset_peak_memory():
                return False
            self._memory = system.peak_memory_in(resource.getrusage(resource.RUSAGE_SELF))
            own_peak = min(own_peak, self._memory - self._inherited_memory)
        self._held_memory = own_peak
        return (
            childrens_peak < self._memory + 2 * _NOTABLE_GROWTH
            and self._memory < self._first_memory + _MOST_GROWTH
        )


def _cpu(usage: resource.struct_rusage) -> float:
    return usage.ru_utime + usage.ru_stime


def _settings() -> tuple[object, ...]:
    """What a job can set for its whole process, and a further job would be affected by."""
    return (
        list(map(resource.getrlimit, _LIMITS)),
        list(map(_signal.getsignal, _SIGNALS)),  # `signal.getsignal` takes many times as long.
        sys.excepthook,
        sys.getrecursionlimit(),
        gc.isenabled(),
        socket.getdefaulttimeout(),
        ((context := decimal.getcontext()).prec, context.rounding),
        list(map(inode_of, (0, 1, 2))),
        event_loop.is_closed(),
        job_logging.configuration(),
        django_setup.activated(),
    )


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
