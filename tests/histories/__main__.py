"""Play many random histories of a site on a simulated clock. Each fault is printed as soon as it is found."""

import argparse
import contextlib
import gc
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from tests.histories import history
from tests.histories.world import World
from tests.postgres import PostgresServer

_MEMORY = Path("/dev/shm")
_LEAST_PER_PROCESS = 50


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.histories", description=__doc__)
    parser.add_argument("--store", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the first history (default: 0)")
    parser.add_argument("--count", type=int, default=1, metavar="N", help="how many histories (default: 1)")
    parser.add_argument(
        "--processes",
        type=int,
        default=os.cpu_count(),
        metavar="N",
        help="at most (default: one for each core)",
    )
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.count)
    processes = max(min(arguments.processes, len(seeds) // _LEAST_PER_PROCESS), 1)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(PostgresServer()) if arguments.store == "postgres" else None
        urls = [server and server.new_database() for _ in range(processes)]
        shares = [seeds[place::processes] for place in range(processes)]
        each = stack.enter_context(ProcessPoolExecutor(processes)).map if processes > 1 else map
        faulty, attempts, seconds = map(sum, zip(*each(_play, shares, urls), strict=True))
    print(
        f"{len(seeds):,} histories on {arguments.store}, with {attempts:,} attempts at jobs, in {seconds:,.0f} s "
        f"of Python's CPU time: {faulty:,} with a fault."
    )
    return int(bool(faulty))


def _play(seeds, url):
    """Returns the number of histories with a fault, that of attempts at jobs, and the seconds of CPU time."""
    # As in a real agent, the garbage collector runs seldom and leaves out what was imported.
    gc.set_threshold(50_000, 10, 10)
    gc.freeze()
    with (
        tempfile.TemporaryDirectory(dir=_MEMORY if _MEMORY.is_dir() else None) as folder,
        pytest.MonkeyPatch.context() as patch,
        contextlib.closing(World(patch, Path(folder), url)) as world,
    ):
        kinds, attempts, began = [], 0, time.process_time()
        for seed in seeds:
            kind = history.kind_of(history.play(world, seed)[0])
            attempts += len(world.model.attempts)
            if kind:  # Shortening a history takes long, so only the first of each kind is told in full.
                print(
                    f"History {seed}: {kind}" if kind in kinds else history.account(world, seed), flush=True
                )
                kinds.append(kind)
        return len(kinds), attempts, time.process_time() - began


if __name__ == "__main__":
    sys.exit(main())
