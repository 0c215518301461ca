"""Play many random histories of a site on a simulated clock, and show the first of each kind of fault."""

import argparse
import contextlib
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import pytest

from tests.histories import history
from tests.histories.world import World
from tests.postgres import PostgresServer

_MEMORY = Path("/dev/shm")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.histories", description=__doc__)
    parser.add_argument("--store", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the first history (default: 0)")
    parser.add_argument("--count", type=int, default=1, metavar="N", help="how many histories (default: 1)")
    arguments = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory(dir=_MEMORY if _MEMORY.is_dir() else None))
        )
        url = stack.enter_context(PostgresServer()).new_database() if arguments.store == "postgres" else None
        world = World(stack.enter_context(pytest.MonkeyPatch.context()), folder, url)
        stack.callback(world.close)
        faulty, attempts, began = defaultdict(list), 0, time.process_time()
        for seed in range(arguments.seed, arguments.seed + arguments.count):
            if kind := history.kind_of(history.play(world, seed)[0]):
                faulty[kind].append(seed)
            attempts += len(world.model.attempts)
        seconds = time.process_time() - began
        for kind, seeds in faulty.items():
            print(
                f"{kind}: {len(seeds):,} histories, such as {seeds[:10]}\n{history.account(world, seeds[0])}\n"
            )
    print(
        f"{arguments.count:,} histories on {arguments.store}, with {attempts:,} attempts at jobs, in {seconds:,.0f} s "
        f"of this process's CPU time: {sum(map(len, faulty.values())):,} with a fault."
    )
    return int(bool(faulty))


if __name__ == "__main__":
    sys.exit(main())
