"""Imports that are put off until first use, in a program that has threads and forks.

A child that is forked while another thread imports a module waits for ever when it needs that module too. So a fork
waits for the imports in `delaying_forks`.
"""

from __future__ import annotations

# The next line also imports `logging`. Both take a lock of their own at a fork, which an import may need. Python calls
# the last handler to be registered first, so with this line they take those locks only after our wait.
import concurrent.futures.thread  # noqa: F401
import contextlib
import os
import threading
from collections.abc import Iterator

_LONGEST_WAIT = 30
"""In seconds. The import might itself be waiting for a module that the forking thread is importing."""
_importing_threads: list[int] = []
_waiting_forks: set[int] = set()
_changed = threading.Condition()


@contextlib.contextmanager
def delaying_forks() -> Iterator[None]:
    """Any number of threads may be in this block at once."""
    with _changed:
        _importing_threads.append(threading.get_ident())
    try:
        yield
    finally:
        with _changed:
            _importing_threads.remove(threading.get_ident())
            _changed.notify_all()
            # A fork that already waits skips the fork handlers of what was just imported, so it has to go first.
            if threading.get_ident() not in _importing_threads:
                _changed.wait_for(lambda: not _waiting_forks)


def _before_fork() -> None:
    _changed.acquire()
    _waiting_forks.add(threading.get_ident())
    try:
        _changed.wait_for(lambda: set(_importing_threads) <= {threading.get_ident()}, _LONGEST_WAIT)
    finally:
        _waiting_forks.remove(threading.get_ident())
        _changed.notify_all()


def _in_child() -> None:
    _waiting_forks.clear()
    _changed.release()


os.register_at_fork(before=_before_fork, after_in_parent=_changed.release, after_in_child=_in_child)
