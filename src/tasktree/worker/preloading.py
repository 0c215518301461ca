"""The config's `preload` and `django`: doing those imports, and making sure that workers can be forked afterwards."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import os
import random
import socket
import stat
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tasktree.errors import TasktreeError, short_path
from tasktree.host import clock, system
from tasktree.worker import django_setup, job_logging, open_files
from tasktree.worker.workplace import Workplace

_TIME_FOR_THREADS_TO_END = 0.1
_UNNEEDED_THREADS = {"jemalloc_bg_thd"}
"""Threads that a forked process does well without. pyarrow, and so pandas, starts this one."""

files_being_read: list[int] = []
"""The descriptors of the files that preloaded modules keep open."""
_renewals: list[Callable[[], object]] = []
"""Calls that reseed the random generators of preloaded modules, so that workers do not all draw the same numbers."""


def preload(workplace: Workplace, *, only_django: bool = False) -> None:
    """Do the config's imports in a worker whose template has not done them."""
    if not workplace.is_preloaded:
        for name, step in _steps(workplace, only_django=only_django):
            _run(name, step)
        workplace.is_preloaded = not only_django


def preload_for_forks(workplace: Workplace) -> str | None:
    """Do the config's imports in a template. Returns why workers cannot be forked from it, if they cannot."""
    known = open_files.with_inodes()
    with _noting_generators(), _noting_temporary_paths() as temporary:
        for name, step in _steps(workplace, for_forks=True):
            try:
                _run(name, step)
            except TasktreeError as error:
                return str(error)
            _close_own_connections(workplace)
            job_logging.renew_files()
            if thread := _further_thread():
                return f"{name} starts a thread ({thread}), which a forked process would not have."
            if shared := _unshareable(open_files.with_inodes() - known):
                return f"{name} leaves {shared} open, which forked processes would share."
            if path := next(filter(os.path.exists, temporary), None):
                kind = "folder" if os.path.isdir(path) else "file"
                return f"{name} keeps a temporary {kind}, which forked processes would share."
    files_being_read.extend(each for each, _ in open_files.with_inodes() - known if os.path.isfile(each))
    workplace.is_preloaded = True
    return None


def renew_in_worker() -> None:
    """Give a new worker its own random seeds, and its own positions in the files that preloaded modules hold open."""
    for renew in _renewals:
        renew()
    for descriptor in files_being_read:
        with contextlib.suppress(OSError):  # A file that may no longer be opened can still be shared.
            system.reopen(descriptor)


def _close_own_connections(workplace: Workplace) -> None:
    """Close Django's connections and those of any `JobManager`. Both connect again when they are used."""
    django_setup.close_connections(workplace)
    if database := sys.modules.get("tasktree.store.database"):
        for store in database.open_stores():
            store.close()


def _steps(
    workplace: Workplace, *, only_django: bool = False, for_forks: bool = False
) -> Iterator[tuple[str, Callable[[], object]]]:
    """Django comes first, since a module that has models needs it."""

    def load(module: str) -> None:
        workplace.code.watch(importlib.import_module(module))
        if module == "tasktree":
            import_api(workplace)

    def set_up_django() -> None:
        django_setup.set_up(workplace)
        if for_forks:
            django_setup.load_lazy_parts()

    settings = workplace.settings
    if settings.django:
        yield f"django: {settings.django}", set_up_django
    for module in () if only_django else settings.preload:
        yield f"preload: {module}", functools.partial(load, module)


def import_api(workplace: Workplace) -> None:
    """Import all that `JobManager` and `WorkQueue` need, which the package otherwise leaves to their first use."""
    names = ["tasktree.api.manager", "tasktree.api.work_queue", "sqlalchemy.dialects.sqlite"]
    if isinstance(workplace.settings.store, str):
        names += ["tasktree.store.engines.postgres", "tasktree.store.active.deliveries"]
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


@contextlib.contextmanager
def _noting_temporary_paths() -> Iterator[list[str]]:
    """Gives the list of the files and folders that `tempfile` makes. All of its functions go through these two."""
    module: Any = importlib.import_module("tempfile")
    make_folder, make_file = module.mkdtemp, module._mkstemp_inner
    made: list[str] = []

    def noting_folder(*arguments: Any, **keywords: Any) -> Any:
        made.append(path := make_folder(*arguments, **keywords))
        return path

    def noting_file(*arguments: Any) -> Any:
        descriptor, path = make_file(*arguments)
        made.append(path)
        return descriptor, path

    module.mkdtemp, module._mkstemp_inner = noting_folder, noting_file
    try:
        yield made
    finally:
        module.mkdtemp, module._mkstemp_inner = make_folder, make_file


@contextlib.contextmanager
def _noting_generators() -> Iterator[None]:
    """Fills `_renewals` for the random generators that are made without a seed. A generator itself does not tell."""
    module: Any = random
    seed, urandom, shared = random.Random.seed, module._urandom, module._inst
    unseeded: dict[random.Random, bool] = {}
    entropy: set[int] = set()  # numpy asks `secrets` for the seed that it was not given.
    is_watching = True

    def noting_seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        if is_watching:
            unseeded[self] = a is None
        seed(self, a, version)

    def noting_urandom(size: int) -> bytes:
        data: bytes = urandom(size)
        entropy.add(int.from_bytes(data))
        return data

    module.Random.seed, module._urandom = noting_seed, noting_urandom
    module.seed = shared.seed
    try:
        yield
    finally:
        is_watching = False  # A module may have kept `seed` by `from random import seed`.
        module.Random.seed, module._urandom = seed, urandom
        module.seed = shared.seed
    if not unseeded.pop(shared, True):  # Python reseeds this one after a fork, even if it was given a seed.
        _renewals.append(functools.partial(random.setstate, random.getstate()))
    _renewals.extend(functools.partial(seed, each) for each, is_unseeded in unseeded.items() if is_unseeded)
    if numpy_random := sys.modules.get("numpy.random"):
        for each in gc.get_objects():
            if issubclass(type(each), numpy_random.BitGenerator):
                drawn = getattr(each._seed_seq, "entropy", None)
                if isinstance(drawn, int) and drawn in entropy:
                    _renewals.append(each.__init__)


def _further_thread() -> str | None:
    """The name of a thread that a worker would miss, be it Python's or a library's own."""
    if threads := [each.name for each in threading.enumerate() if each is not threading.current_thread()]:
        return threads[0]
    if not _native_threads():
        return None
    # Fork once: a library that supports forking, such as OpenBLAS, ends its threads then, and starts them again later.
    if not (pid := os.fork()):
        os._exit(0)
    with contextlib.suppress(ChildProcessError):  # A module has had SIGCHLD ignored.
        os.waitpid(pid, 0)
    deadline = clock.monotonic() + _TIME_FOR_THREADS_TO_END
    while (threads := _native_threads()) and clock.monotonic() < deadline:
        time.sleep(0.005)
    return threads[0] if threads else None


def _native_threads() -> list[str]:
    own, names = threading.get_native_id(), system.names_of_threads()
    return [name for each, name in names.items() if each != own and name not in _UNNEEDED_THREADS]


def _unshareable(descriptors: set[tuple[int, int]]) -> str | None:
    """Words for something open that workers can neither share nor open again for themselves, or None."""
    if _has_open_sqlite_connection():
        return "a connection"
    for descriptor, _ in sorted(descriptors):
        mode = os.fstat(descriptor).st_mode
        if stat.S_ISSOCK(mode) and _is_stream(descriptor):
            return "a connection"
        if stat.S_ISFIFO(mode):
            return "a pipe"
        if stat.S_ISREG(mode) and open_files.is_for_writing(descriptor):
            return f"a file ({os.path.basename(system.path_of_descriptor(descriptor))})"
    return None


def _is_stream(descriptor: int) -> bool:
    """Datagram sockets, as for syslog, are safe to share."""
    was_blocking = os.get_blocking(descriptor)
    with socket.socket(fileno=os.dup(descriptor)) as copy:
        is_stream = copy.type == socket.SOCK_STREAM
    # After `socket.setdefaulttimeout`, making the copy has made the original non-blocking.
    os.set_blocking(descriptor, was_blocking)
    return is_stream


def _has_open_sqlite_connection() -> bool:
    if sqlite := sys.modules.get("sqlite3"):
        # Not isinstance, which would make a lazy object, such as Django's settings, load itself.
        for each in gc.get_objects():
            if issubclass(type(each), sqlite.Connection):
                with contextlib.suppress(sqlite.ProgrammingError):  # It is closed.
                    return bool(each.total_changes >= 0)
    return False
