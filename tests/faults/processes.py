"""Watching processes through Linux's /proc, and waiting for them."""

import contextlib
import os
import sys
import time
from pathlib import Path

TASKTREE = str(Path(sys.executable).with_name("tasktree"))


def clean_environment():
    """This process's variables, without those that would point tasktree at a real site or store."""
    return {name: value for name, value in os.environ.items() if not name.startswith("TASKTREE_")}


def wait_for(condition, what, seconds=60, every=0.05):
    """The condition's first true value. Raises TimeoutError, saying what was awaited."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:.0f} s in vain for {what}")
        time.sleep(every)
    return value


def children(pid):
    found = []
    with contextlib.suppress(OSError):  # The process, or one of its threads, may end at any moment.
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return found


def workers(agent):
    """They are the children of its templates."""
    return [
        pid
        for child in children(agent)
        if "tasktree.worker" in command_line(child)
        for pid in children(child)
    ]


def carrying(variable):
    """The live processes that were started with `NAME=value`, whoever their parent now is."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if variable.encode() in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                found.append(int(pid))
    return found


def command_line(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ").strip()
    return ""


def cpu_seconds(pid):
    """Of its live threads. Counted in nanoseconds, since an idle process uses only a few clock ticks."""
    return (
        sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def megabytes(pid):
    """Resident memory."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def open_files(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))
