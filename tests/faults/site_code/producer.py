"""A program that queues jobs and work items until SIGTERM, and writes down those that were accepted."""

import itertools
import os
import signal
import time

from notes import note

from tasktree import JobManager, JobOptions, TasktreeError, WorkQueue


def main():
    stop, burst = [], int(os.environ.get("FAULTS_BURST", 1))
    signal.signal(signal.SIGTERM, lambda *_: stop.append(True))
    with JobManager() as jobs, WorkQueue() as work:
        for number in itertools.takewhile(lambda _: not stop, itertools.count()):
            insists = number % 2 == 0
            options = JobOptions(
                f"one-off {number % 7}",
                type="commands",
                method="one_off",
                retries=20 * insists,
                retry_delay=0.05,
            )
            try:
                note("accepted job", handle=jobs.start(options).handle, insists=insists)
                for item in range(number * burst, (number + 1) * burst):
                    work.add("number", item)
                    note("accepted item", item=item)
            except TasktreeError as error:
                note("refused", reason=str(error))
            time.sleep(0.1)


if __name__ == "__main__":
    main()
