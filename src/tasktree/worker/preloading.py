"""The config's `preload` and `django`: doing those imports, and checking that they are safe to fork."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import os
import socket
import stat
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from tasktree.errors import TasktreeError, short_path
from tasktree.worker import django_setup
from tasktree.worker.workplace import Workplace


def preload(workplace: Workplace, *, only_django: bool = False) -> None:
    """For a worker whose template has not done it."""
    if not workplace.is_preloaded:
        for name, step in _steps(workplace, only_django=only_django):
            _run(name, step)
        workplace.is_preloaded = not only_django


def preload_for_forks(workplace: Workplace) -> str | None:
    """Returns why workers cannot be forked from this process, if they cannot."""
    known = _connected_sockets()
    for name, step in _steps(workplace, for_forks=True):
        try:
            _run(name, step)
        except TasktreeError as error:
            return str(error)
        _close_own_connections(workplace)
        if threads := [each.name for each in threading.enumerate() if each is not threading.current_thread()]:
            return f"{name} starts a thread ({threads[0]}), which a forked process would not have."
        if _connected_sockets() - known or _has_open_sqlite_connection():
            return f"{name} leaves a connection open, which forked processes would share."
    workplace.is_preloaded = True
    return None


def _close_own_connections(workplace: Workplace) -> None:
    """Django's, and those of a `JobManager` that a module keeps. Both connect again when they are used."""
    django_setup.close_connections(workplace)
    if database := sys.modules.get("tasktree.store.database"):
        for store in database.open_stores():
            store.close()


def _steps(
    workplace: Workplace, *, only_django: bool = False, for_forks: bool = False
) -> Iterator[tuple[str, Callable[[], object]]]:
    """Django comes first, since a module that has models needs it."""

    def load(module: str) -> None:
        workplace.code.watch(getattr(importlib.import_module(module), "__file__", None))
        if module == "tasktree":
            _import_api(workplace)

    def set_up_django() -> None:
        django_setup.set_up(workplace)
        if for_forks:
            django_setup.load_lazy_parts()

    settings = workplace.settings
    if settings.django:
        yield f"django: {settings.django}", set_up_django
    for module in () if only_django else settings.preload:
        yield f"preload: {module}", functools.partial(load, module)


def _import_api(workplace: Workplace) -> None:
    """The package imports its parts on first use, so `preload: [tasktree]` would otherwise save nothing."""
    names = ["tasktree.api.manager", "tasktree.api.work_queue", "sqlalchemy.dialects.sqlite"]
    if isinstance(workplace.settings.store, str):
        names += ["tasktree.store.engines.postgres", "tasktree.store.deliveries"]
    for name in names:
        importlib.import_module(name)


def _run(name: str, step: Callable[[], object]) -> None:
    importlib.invalidate_caches()
    try:
        step()
    except BaseException as error:
        raise TasktreeError(
            f"{name} cannot be imported: {type(error).__name__}: {error}{_place(error)}"
        ) from error


def _place(error: BaseException) -> str:
    """The line of the module whose import failed. A SyntaxError names its own."""
    lines = [each for each in traceback.extract_tb(error.__traceback__) if each.name == "<module>"]
    if isinstance(error, SyntaxError) or not lines:
        return ""
    return f" ({short_path(Path(lines[-1].filename))}, line {lines[-1].lineno})"


def _connected_sockets() -> set[int]:
    """Datagram sockets, as for syslog, are safe to share."""
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            if stat.S_ISSOCK((status := os.fstat(descriptor)).st_mode):
                was_blocking = os.get_blocking(descriptor)
                with socket.socket(fileno=os.dup(descriptor)) as copy:
                    if copy.type == socket.SOCK_STREAM:
                        found.add(status.st_ino)
                # After `socket.setdefaulttimeout`, making the copy has made the original non-blocking.
                os.set_blocking(descriptor, was_blocking)
    return found


def _has_open_sqlite_connection() -> bool:
    if sqlite := sys.modules.get("sqlite3"):
        # Not isinstance, which would make a lazy object, such as Django's settings, load itself.
        for each in gc.get_objects():
            if issubclass(type(each), sqlite.Connection):
                with contextlib.suppress(sqlite.ProgrammingError):  # It is closed.
                    return bool(each.total_changes >= 0)
    return False
