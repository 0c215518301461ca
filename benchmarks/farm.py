"""How a farm scales with its agents, and what it costs beside bare Procrastinate.

All of it runs on this machine, with a PostgreSQL of its own that syncs every commit.
"""

import argparse
import functools

from benchmarks.folder import WORKERS, Folder
from benchmarks.report import Effort, Row, table
from tasktree import JobManager, JobOptions
from tasktree.site import Site, servers
from tests.database_proxy import DatabaseProxy
from tests.faults.processes import TASKTREE, wait_for
from tests.postgres import PostgresServer

_NAP = 0.1
_DISTANCE = 0.005
_SLEEPING_WORKERS = 4
"""Few enough that the sleeping, and not one machine's processor, limits an agent."""
_CODE = f"""
import time
from body import note

def nap(name):
    note(name)
    time.sleep({_NAP})
"""


def rate(notes):
    """Starts a second, over the middle of the run."""
    starts = sorted(note.began for note in notes)
    middle = starts[len(starts) // 10 : -(len(starts) // 10)]
    return {"rate": (len(middle) - 1) / (middle[-1] - middle[0])}


def tasktree(postgres, agents, workers, method, count, distance=None):
    """`distance` is the seconds that each of the agents' requests takes to reach the database."""
    url = postgres.new_database()
    with Folder() as folder, DatabaseProxy(url) as proxy:
        config = folder.path / "sitecore.config.yaml"
        config.write_text(f"store: {url}\nworkers: {workers}\n")
        store = f"TASKTREE_STORE={url if distance is None else proxy.url}"
        (folder.path / "work.py").write_text(_CODE)
        for number in range(agents):
            folder.start("env", f"TASKTREE_SERVER=s{number}", store, TASKTREE, "agent")
        with Site(config) as site, JobManager(config) as jobs:
            wait_for(lambda: len(servers.rows(site)) == agents, "the agents")

            def run(method, count):
                folder.forget_notes()
                options = [
                    JobOptions(f"j{n}", type="work", method=method, parameters=[n]) for n in range(count)
                ]
                jobs.start_many(options)
                return folder.wait_for_notes(count)

            run("nap", agents * workers * 10)  # Starts every worker.
            proxy.delay = distance or 0
            return rate(run(method, count))


def procrastinate(postgres, count):
    with Folder() as folder:
        folder.finish(folder.start_peer("with_procrastinate", postgres.new_database(), WORKERS, count))
        return rate(folder.notes())


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.farm", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="runs behind each median")
    parser.add_argument("--scale", type=float, default=1, metavar="F", help="multiplies every size")
    effort = Effort(**vars(parser.parse_args()))
    naps, quick = effort.size(300, 20), effort.size(3000, 20)
    with PostgresServer(durable=True) as postgres:
        found = effort.medians(
            {
                f"{agents} agent(s)": functools.partial(
                    tasktree, postgres, agents, _SLEEPING_WORKERS, "nap", naps * agents
                )
                for agents in (1, 2, 4)
            }
            | {
                "near": functools.partial(tasktree, postgres, 4, WORKERS, "nap", naps * 4),
                "far": functools.partial(tasktree, postgres, 4, WORKERS, "nap", naps * 4, _DISTANCE),
                "no-op": functools.partial(tasktree, postgres, 1, WORKERS, "note", quick),
                "bare": functools.partial(procrastinate, postgres, quick),
            }
        )
    one, two, four, near, far, ours, bare = (figures["rate"] for figures in found.values())
    sleeping = f"jobs that sleep {_NAP * 1000:.0f} ms, {_SLEEPING_WORKERS} workers an agent"
    rows = [
        Row(f"2 agents, {sleeping}", "/s", two, "1 agent", one),
        Row(f"4 agents, {sleeping}", "/s", four, "1 agent", one, ("≥", 3.5)),
        Row(
            f"4 agents of {WORKERS} workers, such jobs, the database 5 ms away",
            "/s",
            far,
            "on loopback",
            near,
            ("≥", 0.8),
        ),
        Row(f"no-op jobs, 1 agent, {WORKERS} at once", "/s", ours, "bare Procrastinate", bare, ("≥", 0.6)),
    ]
    print(table(rows))


if __name__ == "__main__":
    main()
