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
from collections.abc import Callable, Iterator

from tasktree.errors import TasktreeError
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
    for name, step in _steps(workplace):
        try:
            _run(name, step)
        except TasktreeError as error:
            return str(error)
        close_django_connections(workplace)
        if threads := [each.name for each in threading.enumerate() if each is not threading.current_thread()]:
            return f"{name} starts a thread ({threads[0]}), which a forked process would not have."
        if _connected_sockets() - known or _has_open_sqlite_connection():
            return f"{name} leaves a connection open, which forked processes would share."
    workplace.is_preloaded = True
    return None


def close_django_connections(workplace: Workplace) -> None:
    if workplace.settings.django and (database := sys.modules.get("django.db")):
        database.connections.close_all()


def _steps(workplace: Workplace, *, only_django: bool = False) -> Iterator[tuple[str, Callable[[], object]]]:
    """Django comes first, since a module that has models needs it."""

    def load(module: str) -> None:
        workplace.code.watch(getattr(importlib.import_module(module), "__file__", None))

    settings = workplace.settings
    if settings.django:
        yield f"django: {settings.django}", lambda: importlib.import_module("django").setup()
    for module in () if only_django else settings.preload:
        yield f"preload: {module}", functools.partial(load, module)


def _run(name: str, step: Callable[[], object]) -> None:
    importlib.invalidate_caches()
    try:
        step()
    except BaseException as error:
        raise TasktreeError(f"{name} cannot be imported: {type(error).__name__}: {error}") from error


def _connected_sockets() -> set[int]:
    """Datagram sockets, as for syslog, are safe to share."""
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            if stat.S_ISSOCK((status := os.fstat(descriptor)).st_mode):
                with socket.socket(fileno=os.dup(descriptor)) as copy:
                    if copy.type == socket.SOCK_STREAM:
                        found.add(status.st_ino)
    return found


def _has_open_sqlite_connection() -> bool:
    if sqlite := sys.modules.get("sqlite3"):
        # Not isinstance, which would make a lazy object, such as Django's settings, load itself.
        for each in gc.get_objects():
            if issubclass(type(each), sqlite.Connection):
                with contextlib.suppress(sqlite.ProgrammingError):  # It is closed.
                    return bool(each.total_changes >= 0)
    return False
