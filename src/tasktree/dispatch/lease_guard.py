"""Ending the jobs that another server could start, before this one's lease runs out."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import subprocess
import sys

from tasktree import clock

log = logging.getLogger("tasktree")


class Fence:
    """The agent's side of the warden, which is started when there is first something to guard."""

    def __init__(self) -> None:
        self._deadline = -math.inf
        self._lapsed_until = -math.inf
        self._workers: set[int] = set()
        self._warden: subprocess.Popen[bytes] | None = None

    def renew(self, deadline: float) -> None:
        """`deadline` is in monotonic time."""
        old, self._deadline = self._deadline, deadline
        if self._workers:
            try:
                self._tell()
            except OSError as error:
                log.error("No process could be started to hold jobs to this server's lease: %s", error)
        if (now := clock.monotonic()) >= old:
            self._lapsed_until = now

    def has_lapsed(self, since: float) -> bool:
        """Whether the deadline has passed at any time after that one."""
        return self._lapsed_until > since or clock.monotonic() >= self._deadline

    def guard(self, worker: int) -> None:
        """Raises OSError if the warden cannot be started."""
        self._workers.add(worker)
        self._tell()

    def free(self, worker: int) -> None:
        if worker in self._workers:
            self._workers.remove(worker)
            with contextlib.suppress(OSError):  # Then there is no warden that could kill it.
                self._tell()

    def close(self) -> None:
        warden, self._warden = self._warden, None
        if warden:
            warden.kill()
            warden.communicate()

    def _tell(self) -> None:
        line = " ".join(map(repr, (self._deadline, *self._workers))).encode() + b"\n"
        with contextlib.suppress(BrokenPipeError, BlockingIOError):
            if (
                self._warden
                and self._warden.stdin
                and os.write(self._warden.stdin.fileno(), line) == len(line)
            ):
                return
        self.close()
        self._warden = subprocess.Popen(
            [sys.executable, "-P", "-m", "tasktree.dispatch.lease_guard_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,  # Whatever stops the agent's process group must not stop this.
        )
        assert self._warden.stdin
        os.write(self._warden.stdin.fileno(), line)
        os.set_blocking(self._warden.stdin.fileno(), False)
