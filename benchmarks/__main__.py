"""Measure tasktree beside its peers and print a Markdown table of medians. Single runs go to stderr."""

import argparse
import importlib
import os
import platform
import sqlite3
import sys
import time

from benchmarks import (
    aging,
    callers,
    chains,
    deadlines,
    django_jobs,
    farm,
    large_sites,
    lateness,
    queues,
    saved,
    shell_jobs,
    starting,
    task_queues,
    work_items,
)
from benchmarks.folder import WORKERS
from benchmarks.report import Effort, table, version
from tests.faults.processes import clean_environment

USUAL = {
    "burst": lateness.burst,
    "steady": lateness.steady,
    "heavy": lateness.heavy,
    "single": lateness.single,
    "shell": shell_jobs.burst,
    "backlog": queues.backlog,
    "one-name": queues.one_name,
    "work": work_items.work,
    "start-many": starting.start_many,
    "django": django_jobs.django,
    "empty-tasks": task_queues.empty_tasks,
    "mixed-tasks": task_queues.mixed_tasks,
    "other-queues": task_queues.other_queues,
    "task-wait": task_queues.wait,
    "keyed-start": task_queues.keyed_start,
    "slow-items": work_items.slow_items,
    "arrival": work_items.arrival,
    "items-due-later": work_items.due_later,
    "chain": chains.chain,
    "many-chains": chains.many_chains,
    "due": large_sites.due,
    "small": large_sites.small,
    "restart": large_sites.restart,
    "add-child": large_sites.add_child,
    "edit": large_sites.edit,
    "idle": large_sites.idle,
    "schedules": large_sites.schedules,
    "saved": saved.changes,
    "saved-burst": saved.burst,
    "saved-page": saved.page,
    "history": large_sites.history,
    "retry": large_sites.retry,
    "forecast": large_sites.forecast,
}
CASES = USUAL | {
    "aging": aging.on_sqlite,
    "aging-postgres": aging.on_postgres,
    "deadline-warnings": deadlines.warnings,
    "deadline-watch": deadlines.watching,
    "callers": callers.rates,
    "beside-callers": callers.beside_callers,
    "steady-sqlite": lateness.steady_sqlite,
    "farm": farm.scaling,
    "far-farm": farm.at_a_distance,
    "procrastinate": farm.beside_procrastinate,
}
PROGRAMS = {
    "interfaces": lambda effort: [f"--scale={effort.scale}"],
}
"""Modules that print tables of their own, with the arguments for each."""
DEFAULT = *USUAL, "interfaces"


def main():
    others = ", ".join(name for name in (*CASES, *PROGRAMS) if name not in DEFAULT)
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"default: {', '.join(DEFAULT)}; also: {others}"
    )
    parser.add_argument(
        "--runs", type=int, default=3, metavar="N", help="runs behind each median (default: 3)"
    )
    parser.add_argument(
        "--scale", type=float, default=1, metavar="F", help="multiplies every size (default: 1)"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES | PROGRAMS]:
        parser.error(f"there is no case {unknown[0]}; choose from {', '.join(CASES | PROGRAMS)}")
    if arguments.runs < 1 or not arguments.scale > 0:
        parser.error("--runs and --scale must be above zero")
    for name in os.environ.keys() - clean_environment().keys():
        del os.environ[name]

    effort = Effort(arguments.runs, arguments.scale)
    names = arguments.cases or DEFAULT
    rows = []
    try:
        for name in filter(CASES.__contains__, names):
            began = time.monotonic()
            print(f"{name}: {CASES[name].__doc__}", file=sys.stderr)
            rows += CASES[name](effort)
            print(f"  took {time.monotonic() - began:.0f} s", file=sys.stderr)
    finally:
        if rows:
            print(f"{table(rows)}\n\n{method(effort)}")
    for name in filter(PROGRAMS.__contains__, names):
        sys.argv[1:] = PROGRAMS[name](effort)
        importlib.import_module(f"benchmarks.{name.replace('-', '_')}").main()


def method(effort):
    return (
        f"Medians of {effort.runs} run(s); a ratio is tasktree's figure over the other. "
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}, "
        f"SQLite {sqlite3.sqlite_version}. tasktree is the `tasktree agent` process with an empty config: "
        f"{WORKERS} workers, every commit synced, its log in a file. "
        f"APScheduler {version('apscheduler')} has a warm pool of {WORKERS} processes and "
        "`misfire_grace_time=None`; in WAL mode it has `synchronous=NORMAL`, which syncs no commit. "
        f"huey {version('huey')} leaves `fsync` to SQLite by default, which syncs every commit. "
        f"{task_queues.settings()} The peers log warnings only. All run the same job, which writes down when it began."
    )


if __name__ == "__main__":
    main()
