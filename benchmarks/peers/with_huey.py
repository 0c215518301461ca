"""huey on SQLite: adding tasks one by one, or consuming them. A trickle has its pause in place of `kind`."""

import logging
import sys
import time
from pathlib import Path

import body
from huey import SqliteHuey


def main(action, fsync, count, kind="thread"):
    options = {} if fsync == "default" else {"fsync": fsync == "on"}
    huey = SqliteHuey(filename="huey.db", **options)
    note = huey.task()(body.note)
    slow = huey.task()(body.slow)
    if action == "add-slow":
        for number in range(int(count)):
            slow(number)
    elif action == "trickle":
        for number in range(int(count)):
            time.sleep(float(kind))
            note(number, time.time())
    elif action == "add":
        began = time.perf_counter()
        for number in range(int(count)):
            note(number)
        Path("seconds").write_text(str(time.perf_counter() - began))
    else:
        logging.basicConfig(level=logging.WARNING)
        huey.storage.close()  # Its connection must not cross the consumer's forks.
        huey.create_consumer(workers=int(count), worker_type=kind).run()


if __name__ == "__main__":
    main(*sys.argv[1:])
