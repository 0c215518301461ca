"""What a worker does last. It exits in Python's own way, so that what a job left open is flushed and closed."""

from __future__ import annotations

import atexit
import logging
import sys
import threading
from collections.abc import Callable
from types import ModuleType

_last_steps: list[Callable[[], object]] = []
_inherited: list[object] = []
_kept_modules: dict[str, ModuleType] = {}
_site_has_handlers = False


def prepare(is_site_file: Callable[[str], bool]) -> None:
    """Call in the template before any of the site's code, so that this runs after the site's `atexit` handlers."""
    keep_libraries(is_site_file)
    # This cycle keeps the modules alive to the end: once the template has frozen it, it is never collected.
    _inherited.extend((_kept_modules, _inherited))
    atexit.register(_finish, is_site_file)
    register = atexit.register

    def noting_register(function: Callable[..., object], /, *arguments: object, **keywords: object) -> object:
        global _site_has_handlers
        _site_has_handlers = _site_has_handlers or is_site_file(sys._getframe(1).f_code.co_filename)
        return register(function, *arguments, **keywords)

    atexit.register = noting_register  # type: ignore[assignment]


def keep_libraries(is_site_file: Callable[[str], bool]) -> None:
    """Note the library modules imported so far, so that workers skip tearing them down at exit."""
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if name not in ("sys", "builtins") and not (file and is_site_file(file)):
            _kept_modules[name] = module


def site_has_handlers() -> bool:
    """Whether the site's own code has registered an `atexit` handler, which is then part of the job.

    Many libraries have one too. Those can wait until the worker has run its last job.
    """
    return _site_has_handlers


def do_last(step: Callable[[], object]) -> None:
    """Have this done once threads have been joined and the other `atexit` handlers have run."""
    _last_steps.append(step)


def _finish(is_site_file: Callable[[str], bool]) -> None:
    while _last_steps:
        _last_steps.pop()()
    _release_globals(is_site_file)
    # Python tears down only the modules in `sys.modules`. Tearing down ours and the preloaded libraries would copy all
    # of the template's memory, which costs more than the rest of a short job.
    for name in _kept_modules:
        sys.modules.pop(name, None)


def _release_globals(is_site_file: Callable[[str], bool]) -> None:
    """Close the archives, temporary files and the like that the site's modules hold, newest first.

    Python would not, since the worker still refers to the site's functions, and they to their globals.
    """
    logging.shutdown()  # A handler of the site's may need its globals.
    # A daemon thread may fail on a global that is gone, and should print nothing.
    threading.excepthook = lambda _: None
    for module in list(sys.modules.values())[::-1]:
        if type(module) is ModuleType and is_site_file(vars(module).get("__file__", "")):
            for name in list(variables := vars(module))[::-1]:
                is_code = callable(variables.get(name)) or type(variables.get(name)) is ModuleType
                if not (is_code or name.startswith("__")):
                    variables.pop(name, None)
