"""Times what users do, through each interface, on a small and a large site in each store.

An agent is up and plans, but its server is drained until the last row, so the backlog stays. A command is timed
once, as a whole process. A call or a request that only reads is the median of up to three, unless its row says "first".
"""

import argparse
import contextlib
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from functools import partial

import httpx

from benchmarks.report import Effort, number
from benchmarks.varied_site import BUSY, ONE_OFF, RARE, SERVER, USUAL, Size, VariedSite
from tasktree import JobManager, JobOptions, Priority, WorkQueue
from tasktree.site import Site
from tasktree.site.health import servers
from tests.faults.processes import TASKTREE, clean_environment, wait_for
from tests.postgres import PostgresServer

SMALL = Size(schedules=20, past_jobs=200, waiting_jobs=50, work_items=50)
LARGE = Size(schedules=2000, past_jobs=200_000, waiting_jobs=50_000, work_items=50_000)

COMMANDS = (
    *("list", "due", f"next {USUAL}", "status", "jobs", "history", f"history {USUAL}"),
    *("history --outcome timed_out --since yesterday", f"logs {BUSY}", f"why {BUSY}", "forecast --for 1d"),
    *("graph", f"show /sitecore/system/Tasks/Schedules/{USUAL}", "validate", "diff before", f"run {USUAL}"),
    *("retry FAILED", "cancel WAITING", f"disable {BUSY}", f"enable {BUSY}", "queue list", "servers"),
    "retry --dry-run",
)
PAGES = (
    *("overview", "jobs", "jobs?outcome=timed_out", "jobs?q=nothing", "jobs/FAILED", "jobs/FAILED/log"),
    *("schedules", "schedules?q=Task1", "schedules?status=waiting", f"schedule?name={BUSY}"),
    *(f"schedule?name={RARE}", f"schedule/preview?name={USUAL}&rule=hourly", "work", "work/item?id=2"),
    *("features", "servers", "audit", "banners", "report"),
)
READS = (
    *("status", "jobs", "jobs?outcome=failures", f"jobs?schedule={BUSY}", "jobs/FAILED", "jobs/FAILED/log"),
    *("schedules", "work", "features", "servers", "report"),
)
WRITES = (
    *("jobs/WAITING/cancel", "jobs/FAILED/again", f"schedules/{BUSY}/run", f"schedules/{BUSY}/disable"),
    *(f"schedules/{BUSY}/enable", "work/retry?type=mail", "work/drop?type=export", f"servers/{SERVER}/drain"),
)
_PAGES = "/sitecore/admin/"
_ENOUGH = 300
"""Milliseconds after which an operation is not repeated."""


def milliseconds(action, times=1):
    taken = []
    while len(taken) < times and sum(taken) < _ENOUGH:
        began = time.perf_counter()
        action()
        taken.append((time.perf_counter() - began) * 1000)
    return statistics.median(taken)


def with_handles(site, text):
    """Puts a job that has not been used yet in the place of FAILED or WAITING."""
    return re.sub("FAILED|WAITING", lambda word: getattr(site, word[0].lower()).pop(), text)


def command_line(site):
    def run(arguments):
        done = subprocess.run(
            [TASKTREE, *arguments], cwd=site.path, env=clean_environment(), capture_output=True, text=True
        )
        if done.returncode and not (arguments == ["status"] and done.stdout):  # It exits with 1 for trouble.
            raise RuntimeError(f"{arguments} failed: {done.stdout[-1000:]}{done.stderr[-1000:]}")

    for command in COMMANDS:
        yield command, milliseconds(partial(run, with_handles(site, command).split()))


def _job(name, **more):
    return JobOptions(name, type="body.note", parameters=[name], **more)


def python(site):
    with JobManager(site.config) as jobs, WorkQueue(site.config) as items:
        job = jobs.get_job(site.waiting.pop())
        items.add("mail")
        calls = {
            "start": lambda: jobs.start(_job(ONE_OFF)),
            "start_many, 100": lambda: jobs.start_many(_job(f"new {each}") for each in range(100)),
            "status": lambda: job.status,
            "get_jobs(name)": lambda: jobs.get_jobs(USUAL),
            "get_jobs(), every active job": jobs.get_jobs,
            "is_job_queued": lambda: jobs.is_job_queued(ONE_OFF),
            "add": lambda: items.add("mail", {"order": 1}),
            "add_many, 100": lambda: items.add_many("mail", range(100)),
        }
        for name, call in calls.items():
            yield name, milliseconds(call, 3)


def waiting(site):
    """The agent now works on the backlog, and this job passes it."""
    with Site(site.config) as opened, JobManager(site.config) as jobs:
        servers.drain(opened, SERVER, "the benchmark", False)
        site.wait_for_notes(1)
        urgent = _job("urgent", priority=Priority.HIGHEST)
        yield "start and wait, on a busy agent", milliseconds(lambda: jobs.start(urgent).wait(120), 3)


@contextlib.contextmanager
def admin(site):
    token = os.urandom(16).hex()
    environment = clean_environment() | {"TASKTREE_ADMIN_PASSWORD": "", "TASKTREE_ADMIN_TOKEN": token}
    command = [TASKTREE, "admin", "--port", "0"]
    with subprocess.Popen(
        command, cwd=site.path, env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            link = re.search(r"http\S+", server.stdout.readline())[0]
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=link.split("/login")[0], headers=headers, timeout=300) as client:
                client.get(link)
                yield client
        finally:
            server.terminate()


def _request(site, client, address, times=1, method="GET"):
    address = with_handles(site, address)
    return milliseconds(lambda: client.request(method, address).raise_for_status(), times)


def pages(site, client):
    yield "overview, first", _request(site, client, _PAGES + "overview")
    yield "forecast, first", _request(site, client, _PAGES + "forecast")
    for page in PAGES:
        yield page, _request(site, client, _PAGES + page, 3)


def json_api(site, client):
    yield "/metrics, first", _request(site, client, "/metrics")
    for address in ("/metrics", "/healthz", *(f"/api/{each}" for each in READS)):
        yield address, _request(site, client, address, 3)
    for address in WRITES:
        yield f"POST /api/{address}", _request(site, client, f"/api/{address}", method="POST")


def column(size, store):
    """Milliseconds, by interface and operation."""
    with VariedSite(size, store) as site:
        shutil.copytree(site.path / "content", site.path / "before/content")
        shutil.copy(site.config, site.path / "before")
        site.write_item(f"Schedules/{USUAL}", "Command: Note\nSchedule: daily at 03:30\n")
        site.start_tasktree("agent")
        with Site(site.config) as opened:
            wait_for(opened.agent_is_up, "the agent")
        with admin(site) as client:
            interfaces = (
                ("Command line", command_line(site)),
                ("Page", pages(site, client)),
                ("HTTP", json_api(site, client)),
                ("Python", python(site)),
                ("Python", waiting(site)),
            )
            return {(interface, name): figure for interface, rows in interfaces for name, figure in rows}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    effort = Effort(1, parser.parse_args().scale)
    large = Size(*map(effort.size, LARGE, SMALL))
    columns = {}
    with PostgresServer(durable=True) as postgres:
        for store, new in {"SQLite": lambda: None, "PostgreSQL": postgres.new_database}.items():
            for label, size in {"small": SMALL, "large": large}.items():
                began = time.monotonic()
                columns[f"{store} {label}"] = column(size, new())
                print(f"interfaces: {store} {label} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(f"\n| Interface | Operation, in ms | {' | '.join(columns)} |\n|---|---|{'--:|' * len(columns)}")
    for row in columns["SQLite small"]:
        figures = " | ".join(number(each[row]) for each in columns.values())
        print(f"| {row[0]} | `{row[1]}` | {figures} |")
    for label, size in {"Small": SMALL, "Large": large}.items():
        counts = (f"{count:,} {name.replace('_', ' ')}" for name, count in size._asdict().items())
        print(f"\n{label}: {', '.join(counts)}.", end="")
    print()


if __name__ == "__main__":
    main()
