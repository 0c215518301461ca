"""A program that starts bursts of jobs that share a mutex, a pool, a name or nothing, and cancels some of them."""

import itertools
import os
import random
import signal
import sys
import time

from notes import note

from tasktree import JobManager, JobOptions, TasktreeError


def options(choice, number):
    own = f"{os.getpid()}-{number}"
    name, limits = choice(
        [
            (f"mutex {own}", {"mutex": "shared"}),
            (f"pool {own}", {"pool": "shared"}),
            (f"pool with a mutex {own}", {"pool": "shared", "mutex": f"customer {number % 3}"}),
            ("one name", {}),
            *[(f"alone {own}", {})] * 8,
        ]
    )
    return JobOptions(name, type="commands", method="one_off", retries=20, retry_delay=0.05, **limits)


def main():
    stop, chance, numbers = [], random.Random(sys.argv[1]), itertools.count()
    signal.signal(signal.SIGTERM, lambda *_: stop.append(True))
    with JobManager() as jobs:
        while not stop:
            burst = [options(chance.choice, next(numbers)) for _ in range(chance.randint(1, 12))]
            try:
                started = jobs.start_many(burst)
                doomed = chance.choice(started)
                for job in started:
                    note("accepted job", handle=job.handle, insists=job is not doomed)
                time.sleep(chance.uniform(0, 0.15))  # About as long as it takes to be claimed.
                note("cancelling", handle=doomed.handle)
                doomed.cancel()
            except TasktreeError as error:
                note("refused", reason=str(error))
            time.sleep(chance.uniform(0.3, 1.5))


if __name__ == "__main__":
    main()
