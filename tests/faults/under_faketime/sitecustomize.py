"""Loaded by every Python process on the fake clock.

Told to leave the monotonic clock alone, libfaketime 0.9.10 still shifts the absolute deadline that `time.sleep`
gives to clock_nanosleep, which then fails with EINVAL. `select` takes a duration, and waits just as long.
"""

import select
import time


def _sleep(seconds):
    select.select([], [], [], seconds)


time.sleep = _sleep
