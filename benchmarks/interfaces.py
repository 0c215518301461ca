"""Times what users do, through each interface, on a small and a large site in each store.

An agent is up and plans, but its server is drained until the last row, so the backlog stays. A command is timed
once, as a whole process. A call or a request that only reads is the median of up to three, unless its row says "first".
"""

import argparse
import contextlib
import itertools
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
from benchmarks.varied_site import BUSY, ONE_OFF, RARE, SAVED, SERVER, USUAL, Size, VariedSite
from tasktree import JobManager, JobOptions, Priority, ScheduleManager, WorkQueue
from tasktree.site import Site
from tasktree.site.health import servers
from tests.faults.processes import TASKTREE, clean_environment, wait_for
from tests.postgres import PostgresServer

SMALL = Size(schedules=20, saved_schedules=20, past_jobs=200, waiting_jobs=50, work_items=50)
LARGE = Size(
    schedules=2000, saved_schedules=20_000, past_jobs=200_000, waiting_jobs=50_000, work_items=50_000
)

COMMANDS = (
    *("list", "due", f"next {USUAL}", "status", "jobs", "history", f"history {USUAL}"),
    *("history --outcome timed_out --since yesterday", f"logs {BUSY}", f"why {BUSY}", f"why {SAVED}"),
    *("forecast --for 1d", "graph", f"show /sitecore/system/Tasks/Schedules/{USUAL}", "tree --depth 4"),
    *("query //*[@Mutex='database']", "validate", "diff before", f"run {USUAL}", "report"),
    *(f"report {USUAL} --since 30d", "retry FAILED", "retry --dry-run", "dismiss FAILED", "cancel WAITING"),
    *(f"disable {BUSY}", f"enable {BUSY}", "delete Tenants/2 --recursive", "queue list", "queue add mail"),
    *("token create shop --role viewer", "token list", "token revoke shop", "feature list", "recycle list"),
    "servers",
)
PAGES = (
    *("overview", "jobs", "jobs?outcome=timed_out", "jobs?q=nothing", "jobs/FAILED", "jobs/FAILED/log"),
    *("schedules", "schedules?q=Task1", "schedules?status=waiting", f"schedule?name={BUSY}"),
    *(f"schedule?name={RARE}", f"schedule?name={SAVED}", f"schedule/preview?name={USUAL}&rule=hourly"),
    *("work", "work/item?id=2", "features", "servers", "audit", "banners"),
    *("report", "report?since=30d", f"report?name={USUAL}&since=30d"),
)
READS = (
    *("status", "jobs", "jobs?outcome=failures", f"jobs?schedule={BUSY}", "jobs/FAILED", "jobs/FAILED/log"),
    *("schedules", f"schedules/{SAVED}", "work", "features", "servers", "report"),
)
WRITES = (
    *("POST jobs/WAITING/cancel", "POST jobs/FAILED/again", "POST jobs/FAILED/dismiss"),
    *(f"POST schedules/{BUSY}/run", f"POST schedules/{BUSY}/disable", f"POST schedules/{BUSY}/enable"),
    *("POST work/retry?type=mail", "POST work/drop?type=export", f"POST servers/{SERVER}/drain"),
    *("POST retry?dry_run=1", "DELETE schedules/Tenants/3?recursive=1"),
)
WRITES_WITH_BODY = {
    "POST jobs": {"task": USUAL, "key": "order 7"},
    "POST work": {"type": "mail", "payload": {"order": 7}},
    "PUT schedules/Tenants/new/Digest": {"Command": "Note", "Schedule": "daily at 07:00"},
}
# These clear much of the backlog and of what is owed, so they come after the others.
LAST_COMMANDS = (
    *(f"dismiss {USUAL} --yes", f"retry {BUSY} --all --yes", "retry --since 7d --all --yes"),
    *(f"cancel {BUSY} --yes", "disable Tenants", "enable Tenants"),
)
LAST_WRITES = "POST retry?since=14d&all=1", f"POST dismiss?name={BUSY}", f"POST cancel?name={ONE_OFF}"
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


def command_line(site, commands):
    def run(arguments):
        done = subprocess.run(
            [TASKTREE, *arguments], cwd=site.path, env=clean_environment(), capture_output=True, text=True
        )
        tells_of_trouble = arguments[0] in ("status", "report") and done.stdout  # They then exit with 1.
        if done.returncode and not tells_of_trouble:
            raise RuntimeError(f"{arguments} failed: {done.stdout[-1000:]}{done.stderr[-1000:]}")

    for command in commands:
        yield command, milliseconds(partial(run, with_handles(site, command).split()))


def _job(name, **more):
    return JobOptions(name, type="body.note", parameters=[name], **more)


def python(site):
    with JobManager(site.config) as jobs, WorkQueue(site.config) as items:
        job = jobs.get_job(site.waiting.pop())
        items.add("mail")
        numbers = itertools.count()
        calls = {
            "start": lambda: jobs.start(_job(ONE_OFF)),
            "start, with a key": lambda: jobs.start(_job(ONE_OFF, key=f"order {next(numbers)}")),
            "start, with a key that is taken": lambda: jobs.start(_job(ONE_OFF, key="order 0")),
            "start, by a schedule's name": lambda: jobs.start(USUAL),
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


def saving(site):
    def save():
        schedules.save(f"New/{next(numbers)}", command="Note", schedule="daily at 07:00")

    numbers = itertools.count()
    with ScheduleManager(site.config) as schedules:
        yield "save, first", milliseconds(save)
        yield "save", milliseconds(save, 3)
        yield "get", milliseconds(lambda: schedules.get(SAVED), 3)
        yield "list(folder)", milliseconds(lambda: schedules.list("New"), 3)
        yield "list(), every saved schedule", milliseconds(schedules.list)
        yield "delete", milliseconds(lambda: schedules.delete("New/0"))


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


def _request(site, client, address, times=1, method="GET", body=None):
    address = with_handles(site, address)
    return milliseconds(lambda: client.request(method, address, json=body).raise_for_status(), times)


def pages(site, client):
    yield "overview, first", _request(site, client, _PAGES + "overview")
    yield "forecast, first", _request(site, client, _PAGES + "forecast")
    for page in PAGES:
        yield page, _request(site, client, _PAGES + page, 3)


def json_api(site, client):
    yield "/metrics, first", _request(site, client, "/metrics")
    for address in ("/metrics", "/healthz", *(f"/api/{each}" for each in READS)):
        yield address, _request(site, client, address, 3)
    for call, body in WRITES_WITH_BODY.items():
        yield from writes(site, client, [call], body)
    yield from writes(site, client, WRITES)


def writes(site, client, calls, body=None):
    for method, address in (call.split(" ", 1) for call in calls):
        yield f"{method} /api/{address}", _request(site, client, f"/api/{address}", 1, method, body)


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
                ("Command line", command_line(site, COMMANDS)),
                ("Page", pages(site, client)),
                ("HTTP", json_api(site, client)),
                ("Python", python(site)),
                ("ScheduleManager", saving(site)),
                ("Command line", command_line(site, LAST_COMMANDS)),
                ("HTTP", writes(site, client, LAST_WRITES)),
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
