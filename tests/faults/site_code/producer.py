"""A program that queues jobs and work items until SIGTERM, and writes down those that were accepted."""

import itertools
import signal
import time

from notes import note

from tasktree import JobManager, JobOptions, TasktreeError, WorkQueue


def main():
    stop = []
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
                work.add("number", number)
                note("accepted item", item=number)
            except TasktreeError as error:
                note("refused", reason=str(error))
            time.sleep(0.1)


if __name__ == "__main__":
    main()
