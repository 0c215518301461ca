"""How a worker exits. It takes the steps that Python would, so that what a job left open is flushed and closed."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import sys
import threading
from collections.abc import Callable, Sequence
from types import FunctionType, ModuleType
from typing import NoReturn

from tasktree.worker.open_files import OpenFiles

_exit_as_in_c = ctypes.PyDLL(None).exit
"""Unlike `os._exit`, it lets C libraries flush their output and run their own exit handlers."""
_site_has_handlers = False


def watch_handlers(is_site_file: Callable[[str], bool]) -> None:
    """Call in the template before any of the site's code, for `site_has_handlers`."""
    register = atexit.register

    def noting_register(function: Callable[..., object], /, *arguments: object, **keywords: object) -> object:
        global _site_has_handlers
        _site_has_handlers = _site_has_handlers or is_site_file(sys._getframe(1).f_code.co_filename)
        return register(function, *arguments, **keywords)

    atexit.register = noting_register  # type: ignore[assignment]


def site_has_handlers() -> bool:
    """Whether the site's own code has registered an `atexit` handler, which is then part of the job.

    Many libraries have one too. Those can wait until the worker has run its last job.
    """
    return _site_has_handlers


def finish_program() -> None:
    """Wait for the threads, and run the `atexit` handlers. `multiprocessing` ends its processes by the same calls."""
    with contextlib.suppress(BaseException):  # Python, too, goes on if the wait is interrupted.
        threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()


def leave(site_modules: Sequence[ModuleType], files: OpenFiles) -> NoReturn:
    """Close the archives, temporary files and the like that the site's modules hold, newest first, and exit."""
    # A daemon thread may fail on a global that is gone, and should print nothing.
    threading.excepthook = lambda _: None
    for module in site_modules:
        for name in list(variables := vars(module))[::-1]:
            is_code = callable(variables.get(name)) or type(variables.get(name)) is ModuleType
            if not (is_code or name.startswith("__")):
                variables.pop(name, None)
    gc.collect()
    # Python would now take every module apart. That copies most of the template's memory, which costs more than the
    # rest of a short job, so it is done only if a class or a library still holds something that may need closing.
    if files.flush_all() or _has_objects_to_finalize():
        sys.exit()
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):  # The job closed it, or put something else in its place.
            stream.flush()  # type: ignore[union-attr]
    _exit_as_in_c(0)
    raise AssertionError("exit has returned")


def _has_objects_to_finalize() -> bool:
    """Whether an object with a `__del__` in Python is left. Those of the template are frozen, and so not listed."""
    kinds = {id(kind): kind for kind in map(type, gc.get_objects())}  # A class may be unhashable.
    return any(
        type(vars(base).get("__del__")) is FunctionType for each in kinds.values() for base in each.__mro__
    )
