"""Times the admin pages on a large site: `python -m benchmarks admin-pages`.

The site is made in a temporary folder, on SQLite. Its past jobs are written straight into the store, spread
evenly over 30 days and over the schedules; one in fifty has failed. `tasktree admin` serves it, and each
address is asked once, then five times more, over loopback. Times are until the last byte; CPU is the server's
mean over the five, which other work on the machine disturbs less.
"""

import argparse
import itertools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from tasktree.scheduling import identity
from tasktree.site import Site
from tasktree.store import counters, tables
from tasktree.store.database import batches
from tasktree.store.records import handle_of

RULES = ("daily between 00:00 and 23:59", "daily between 01:00 and 05:00", "0 3 * * Mon", "@06:30")
PAGES = "/sitecore/admin"
REPEATS = 5
MONTH = 30 * 86400


def make_site(folder, schedules, jobs):
    tasks = folder / "content/system/Tasks"
    files = {
        folder / "sitecore.config.yaml": "time_zone: UTC\n",
        tasks / "Commands/Work.yaml": "Type: work\n",
    }
    for number, rule in zip(range(schedules), itertools.cycle(RULES)):
        file = tasks / f"Schedules/Team{number % 50:02}/Task{number}.yaml"
        files[file] = f"Command: Work\nSchedule: '{rule}'\n"
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    with Site(folder) as site:
        present = site.catalog.schedules
        with site.writable_store().write() as tx:
            known = identity.register(tx, list(present.values()), present)
            counters.take(tx, "ordinal", jobs)
            past = zip(counters.take(tx, "job", jobs), itertools.cycle(present.values()))
            for batch in batches(past, 10_000):
                rows = [
                    past_job(
                        number, each, known[each.key].series, int(tx.now - MONTH * (1 - number / jobs)) - 9
                    )
                    for number, each in batch
                ]
                tx.connection.execute(tables.jobs.insert(), rows)


def past_job(number, schedule, series, due):
    return {
        **dict.fromkeys(("id", "ordinal"), number),
        **dict.fromkeys(("due", "created", "ready_at", "started"), due),
        "series": series,
        "slot": "",
        "name": schedule.name,
        "schedule": schedule.path,
        "category": "schedule",
        "source": "schedule",
        "database": "master",
        "server": "web-1",
        "priority": 2,
        "sync": True,
        "serial": True,
        "policy": "{}",
        "attempt": 1,
        "outcome": "succeeded" if hash((number, 0)) % 50 else "failed",
        "ended": due + number % 7,
    }


def processor_time(pid):
    """In milliseconds, from Linux's /proc."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) * 1000 / os.sysconf("SC_CLK_TCK")


def measure(client, address, pid):
    def once():
        began = time.perf_counter()
        client.get(address).raise_for_status()
        return (time.perf_counter() - began) * 1000

    first, before = once(), processor_time(pid)
    median = statistics.median(once() for _ in range(REPEATS))
    spent = (processor_time(pid) - before) / REPEATS
    print(f"{address:52} {first:7.0f} {median:7.0f} {spent:7.0f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=10_000)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    options = parser.parse_args()
    pages = (
        *("jobs", f"jobs?before={options.jobs // 2}", "jobs?outcome=failures", "jobs?q=nothing"),
        *(f"jobs/{handle_of(1)}", "schedules", "schedules?q=Task99", "schedules?status=waiting"),
        *("schedule?name=Task0", "forecast"),
    )
    with tempfile.TemporaryDirectory() as folder:
        make_site(Path(folder), options.schedules, options.jobs)
        environment = os.environ | {
            "TASKTREE_ADMIN_PASSWORD": "",
            "TASKTREE_ADMIN_TOKEN": os.urandom(16).hex(),
        }
        command = [sys.executable, "-m", "tasktree", "admin", "--port", "0", "--config", folder]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                link = re.search(r"http\S+", server.stdout.readline())[0]
                headers = {"Authorization": f"Bearer {environment['TASKTREE_ADMIN_TOKEN']}"}
                client = httpx.Client(base_url=link.split("/login")[0], headers=headers, timeout=300)
                client.get(link)
                print(f"{'Milliseconds':52} {'first':>7} {'median':>7} {'CPU':>7}")
                for address in (
                    *(f"{PAGES}/{page}" for page in pages),
                    "/api/jobs",
                    "/api/schedules",
                    "/metrics",
                ):
                    measure(client, address, server.pid)
                memory = subprocess.check_output(["ps", "-o", "rss=", "-p", str(server.pid)])
                print(f"Resident memory: {int(memory) >> 10} MiB. Load average: {os.getloadavg()[0]:.1f}.")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
