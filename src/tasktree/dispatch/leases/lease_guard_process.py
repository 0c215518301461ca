"""A process that kills workers when a deadline passes. `LeaseGuard` starts it.

Each line of its input is the deadline, in monotonic time, and the workers that it applies to. It is a process of
its own because the agent may be frozen, and a thread in the worker cannot run while a command is stuck in C.
"""

from __future__ import annotations

import os
import select
import signal

from tasktree.host import clock, system


def main() -> None:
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
    main()
