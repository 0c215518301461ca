"""Commands that write down when they begin and end, and some that misbehave in between."""

import contextlib
import os
import signal
import subprocess
import sys
import time

from notes import note

from tasktree import current_job

_leaked = []


@contextlib.contextmanager
def _noted(**facts):
    job = current_job()
    facts |= {"name": job.name, "handle": job.handle, "attempt": job.attempt, "pid": os.getpid()}
    note("begin", **facts)
    yield
    note("end", **facts)


def scheduled(items, command, schedule):
    after = {name: status.result for name, status in schedule.after.items()}
    with _noted(due=int(schedule.due.timestamp()), edition=schedule.get("Edition"), after=after):
        time.sleep(float(schedule.get("Seconds") or 0))
        if schedule.get("Raises"):
            raise ValueError(f"job {current_job().handle} fails, as it was told to")
    return current_job().handle


def one_off():
    with _noted():
        time.sleep(0.01)


def work_item(item):
    note("taken", item=item.payload, pid=os.getpid())
    time.sleep(0.005)
    note("delivered", item=item.payload, pid=os.getpid())


def flood(megabytes):
    with _noted():
        for number in range(megabytes):
            # Short lines on one stream, and no line end at all on the other.
            (sys.stdout, sys.stderr)[number % 2].write(("x" * 99 + "\ny"[number % 2]) * 10_000)


def leak(megabytes):
    with _noted():
        _leaked.append(b"x" * megabytes * 1_000_000)


def leave_children():
    with _noted():
        note("child", pid=subprocess.Popen(["sleep", "600"]).pid)
        reading, writing = os.pipe()
        if not os.fork():  # A daemon: a session of its own, and a parent that is gone.
            os.setsid()
            if not os.fork():
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                note("child", pid=os.getpid())
                os.write(writing, b"!")
                time.sleep(600)
            os._exit(0)
        os.read(reading, 1)


def ignore_sigterm():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with _noted():
        child = subprocess.Popen(["sleep", "600"])
        note("child", pid=child.pid)
        child.wait()
