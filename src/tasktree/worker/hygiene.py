"""Keeping one job from leaving its mark on the next that the same worker runs."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` wraps each answer in an enum, which is slow.
import contextlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator

from tasktree import clock, system

_MOST_GROWTH = 256 << 20
_WEIGH_EVERY = 0.02
_SIGNALS = (signal.SIGTERM, signal.SIGALRM, signal.SIGCHLD)

_LoggerState = tuple[list[logging.Handler], list[object], int, bool, bool]
_UNTOUCHED: _LoggerState = ([], [], logging.NOTSET, True, False)


class Hygiene:
    """What a module sets up as it is first imported stays, since it will not be imported again."""

    def __init__(self) -> None:
        self._folder = os.getcwd()
        self._output = os.dup(1)
        self._streams = sys.stdin, sys.stdout, sys.stderr
        self._umask = os.umask(0o077)
        os.umask(self._umask)
        self._signals = {number: _signal.getsignal(number) for number in _SIGNALS}
        self._most_memory = system.resident_memory() + _MOST_GROWTH
        self._weigh_at = 0.0
        self._spoiled = False
        self._remember()

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        # If the job has changed things already, its changes and the module's cannot be told apart.
        self._spoiled = self._spoiled or (_environment(), sys.path, _loggers()) != self._usual
        before = system.resident_memory()
        yield
        self._most_memory += max(system.resident_memory() - before, 0)
        self._remember()

    def clean_up(self) -> bool:
        """Undo what the job changed and kill the processes that it left. False if the worker should be replaced."""
        fit = not _kill_children() and not self._spoiled
        try:
            for stream in (sys.stdout, sys.stderr, *self._streams[1:]):
                stream.flush()
            sys.stdin, sys.stdout, sys.stderr = self._streams
            os.dup2(self._output, 1)
            os.dup2(self._output, 2)
            os.chdir(self._folder)
            self._restore()
        except Exception:
            return False
        if threading.active_count() > 1:
            fit = fit and sum(not thread.daemon for thread in threading.enumerate()) == 1
        if (now := clock.monotonic()) > self._weigh_at:
            self._weigh_at = now + _WEIGH_EVERY
            fit = fit and system.resident_memory() < self._most_memory
        return fit

    def _remember(self) -> None:
        self._usual = dict(_environment()), list(sys.path), _loggers()
        self._variables = dict(os.environ)
        self._modules = set(sys.modules)

    def _adopt_library_loggers(self) -> None:
        """A library that the job imported set its logger's level just once; undoing that would make it chatter."""
        imported, self._modules = sys.modules.keys() - self._modules, set(sys.modules)
        for logger, (handlers, _, level, propagate, disabled) in _loggers().items():
            if logger.name.partition(".")[0] in imported:
                quiet = [handler for handler in handlers if isinstance(handler, logging.NullHandler)]
                self._usual[2][logger] = [*quiet], [], level, propagate or quiet != handlers, disabled

    def _restore(self) -> None:
        environment, path, loggers = self._usual
        os.umask(self._umask)
        signal.alarm(0)
        for number, handler in self._signals.items():
            if _signal.getsignal(number) != handler:
                _signal.signal(number, handler)
        if _environment() != environment:
            os.environ.clear()
            os.environ.update(self._variables)
        sys.path[:] = path
        if logging.root.manager.disable:
            logging.disable(logging.NOTSET)
        if len(sys.modules) != len(self._modules):
            self._adopt_library_loggers()
        if (now := _loggers()) != loggers:
            for logger in now.keys() | loggers.keys():
                handlers, filters, level, logger.propagate, logger.disabled = loggers.get(logger, _UNTOUCHED)
                logger.handlers, logger.filters = list(handlers), list(filters)  # type: ignore[arg-type]
                logger.setLevel(level)


def _environment() -> dict[bytes, bytes]:
    """The variables as stored. Comparing them decoded would cost more than a short job does."""
    return os.environ._data  # type: ignore[attr-defined,no-any-return]


def _loggers() -> dict[logging.Logger, _LoggerState]:
    return {
        logger: (list(logger.handlers), list(logger.filters), logger.level, logger.propagate, logger.disabled)
        for logger in (logging.root, *logging.root.manager.loggerDict.values())
        if isinstance(logger, logging.Logger)
        and (logger.handlers or logger.filters or logger.level or logger.disabled or not logger.propagate)
    }


def _kill_children() -> bool:
    """Whether any were still running."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    for pid in system.descendants(os.getpid()):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)
    return True
