"""A worker's SIGTERM handler, which the processes that its job forks must not inherit."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable


def handle_in_this_process_only(handler: Callable[..., object]) -> None:
    """A forked child ends on SIGTERM, as in any program, unless the job has set a handler of its own.

    The signal is blocked during a fork. Python would drop one that reached the child before its first instruction,
    as `multiprocessing.Process.terminate` straight after `start` does.
    """
    forking = threading.local()

    def before() -> None:
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def in_child() -> None:
        if signal.getsignal(signal.SIGTERM) is handler:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        unblock()

    if not callable(signal.getsignal(signal.SIGTERM)):  # A preloaded module may have set one.
        signal.signal(signal.SIGTERM, handler)
    os.register_at_fork(before=before, after_in_parent=unblock, after_in_child=in_child)
