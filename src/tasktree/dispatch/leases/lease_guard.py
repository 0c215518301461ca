"""Ending the jobs that another server could start, before this one's lease runs out.

A process of its own kills them, because the agent may be frozen, and a thread in the worker cannot run while a
command is stuck in C.
"""

from __future__ import annotations

import contextlib
import logging
import math
import os
import select
import signal
import subprocess
import sys
import threading

from tasktree.host import clock, system

log = logging.getLogger("tasktree")


class LeaseGuard:
    """The agent's side of the guard process, which is started when it is first needed. Any thread may call it."""

    def __init__(self) -> None:
        self._deadline = -math.inf
        self._lapsed_until = -math.inf
        self._lock = threading.RLock()
        self._workers: set[int] = set()
        self._process: subprocess.Popen[bytes] | None = None

    def renew(self, deadline: float) -> None:
        """`deadline` is in monotonic time."""
        with self._lock:
            old, self._deadline = self._deadline, max(deadline, self._deadline)
            if self._workers:
                try:
                    self._tell()
                except OSError as error:
                    log.error("No process could be started to hold jobs to this server's lease: %s", error)
            if (now := clock.monotonic()) >= old:
                self._lapsed_until = now

    def has_lapsed(self, since: float) -> bool:
        """Whether the lease has run out at any time after `since`."""
        with self._lock:
            return self._lapsed_until > since or clock.monotonic() >= self._deadline

    def watch(self, worker: int) -> None:
        """Have the worker killed if the deadline passes. Raises OSError if the guard cannot be started."""
        with self._lock:
            self._workers.add(worker)
            self._tell()

    def release(self, worker: int) -> None:
        with self._lock:
            if worker in self._workers:
                self._workers.remove(worker)
                with contextlib.suppress(OSError):  # Then there is no guard process that could kill it.
                    self._tell()

    def close(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process:
            process.kill()
            process.communicate()

    def _tell(self) -> None:
        line = " ".join(map(repr, (self._deadline, *self._workers))).encode() + b"\n"
        with contextlib.suppress(BrokenPipeError, BlockingIOError):
            if (pipe := self._process and self._process.stdin) and os.write(pipe.fileno(), line) == len(line):
                return
        self.close()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,  # Whatever stops the agent's process group must not stop this.
        )
        assert self._process.stdin
        os.write(self._process.stdin.fileno(), line)
        os.set_blocking(self._process.stdin.fileno(), False)


def _guard() -> None:
    """The guard process. Each line of its input is the deadline and the workers that it applies to."""
    for number in (signal.SIGTERM, signal.SIGINT):  # It is needed through the agent's grace period.
        signal.signal(number, signal.SIG_IGN)
    deadline, unfinished = 0.0, b""
    workers: list[int] = []
    while True:
        if select.select([0], [], [], max(deadline - clock.monotonic(), 0) if workers else None)[0]:
            if not (data := os.read(0, 1 << 16)):
                return  # The agent is gone, and has taken its workers along.
            *lines, unfinished = (unfinished + data).split(b"\n")
            if lines:
                first, *rest = lines[-1].split()
                deadline, workers = float(first), list(map(int, rest))
        else:
            while workers:
                system.kill_family(workers.pop())


if __name__ == "__main__":
    _guard()
