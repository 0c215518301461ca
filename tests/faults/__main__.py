"""Cause faults under load, hold the store against the commands' own notes, and print a Markdown summary."""

import argparse
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

from tests.faults.checker import check, died
from tests.faults.processes import clean_environment
from tests.faults.rig import Rig
from tests.faults.scenarios import POSTGRES_ONLY, SCENARIOS

_COUNTS = "Occurrences", "Skipped", "Jobs", "Cut short", "Work items"
_MOST_SHOWN = 5


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument(
        "scenarios", nargs="*", metavar="SCENARIO", help=f"default: all of {', '.join(SCENARIOS)}"
    )
    parser.add_argument("--store", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument(
        "--seed", type=int, metavar="N", help="for the moments and victims (default: a new one)"
    )
    parser.add_argument("--short", action="store_true", help="only seconds of each fault")
    arguments = parser.parse_args()
    possible = [name for name in SCENARIOS if arguments.store == "postgres" or name not in POSTGRES_ONLY]
    if unknown := [name for name in arguments.scenarios if name not in possible]:
        parser.error(f"{arguments.store} has no scenario {unknown[0]}; choose from {', '.join(possible)}")
    for name in os.environ.keys() - clean_environment().keys():
        del os.environ[name]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its processes and mounts go with it.
    seed = random.randrange(10**6) if arguments.seed is None else arguments.seed
    heading = f"{arguments.store}, seed {seed}{', short' if arguments.short else ''}"
    print(heading, file=sys.stderr)
    rows = [
        run(name, Rig(arguments.store, seed, arguments.short)) for name in arguments.scenarios or possible
    ]
    head = "Scenario", "Faults", *_COUNTS, "Seconds", "Breaches"
    for cells in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(f'{cell:,}' if isinstance(cell, int) else cell for cell in cells)} |")
    print(f"\nOn {heading}. A job is cut short when its agent or worker is killed and it has no retry left.")
    return int(any(row[-1] for row in rows))


def run(name, rig):
    """Run one scenario, tell of its breaches, and return its row of the summary."""
    print(f"{name}: {SCENARIOS[name].__doc__}", file=sys.stderr)
    began, counts = time.monotonic(), [""] * len(_COUNTS)
    try:
        SCENARIOS[name](rig)
        evidence = rig.settle()
        rig.findings += check(evidence)
        counts = count(evidence)
    except (TimeoutError, subprocess.TimeoutExpired, ChildProcessError) as error:
        rig.findings.append(f"stalled: {error}")
    finally:
        rig.close(keep=bool(rig.findings))
    kinds = Counter()
    for finding in rig.findings:
        kinds[kind := finding.partition(":")[0]] += 1
        if kinds[kind] <= _MOST_SHOWN:
            print(f"  {finding}", file=sys.stderr)
    if rig.findings:
        print(f"  {len(rig.findings)} in all; the logs and notes are kept in {rig.folder}", file=sys.stderr)
    caused = "; ".join(
        filter(None, [*(f"{kind}: {number:,}" for kind, number in rig.caused.items()), rig.remark])
    )
    return name, caused, *counts, round(time.monotonic() - began), len(rig.findings)


def count(evidence):
    jobs = [job for job in evidence.jobs if not job.skips]
    skipped = sum(job.skips or 0 for job in evidence.jobs)
    occurrences = skipped + sum(job.due is not None for job in jobs)
    return occurrences, skipped, len(jobs), sum(map(died, jobs)), len(evidence.noted("accepted item"))


if __name__ == "__main__":
    sys.exit(main())
