"""What a worker does last. It exits in Python's own way, so that what a job left open is flushed and closed."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Callable
from types import ModuleType

_last_steps: list[Callable[[], object]] = []
_inherited: list[object] = []


def prepare() -> None:
    """Call in the template before any of the site's code, so that this runs after the site's `atexit` handlers."""
    modules = {name: module for name, module in sys.modules.items() if name not in ("sys", "builtins")}
    # This cycle keeps the modules alive to the end: once the template has frozen it, it is never collected.
    _inherited.extend((modules, _inherited))
    atexit.register(_finish, modules)


def do_last(step: Callable[[], object]) -> None:
    """Have this done once threads have been joined and the other `atexit` handlers have run."""
    _last_steps.append(step)


def _finish(modules: dict[str, ModuleType]) -> None:
    while _last_steps:
        _last_steps.pop()()
    # Python takes apart only the modules that it finds here. Ours hold nothing that needs it, and taking them
    # apart would copy all of the template's memory, which costs more than the rest of a short job.
    for name in modules:
        sys.modules.pop(name, None)
