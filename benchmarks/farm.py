"""How a farm scales with its agents, and what it costs beside bare Procrastinate.

All of it runs on this machine, with a PostgreSQL of its own that syncs every commit.
"""

import functools

from benchmarks.folder import WORKERS, Folder
from benchmarks.report import Row
from tasktree import JobManager, JobOptions
from tasktree.site import Site
from tasktree.site.health import servers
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
            site.writable_store()  # A store that the agents have not made yet would go on reading as empty.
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


def scaling(effort):
    """Two and four servers beside one, with jobs of 100 ms."""
    naps = effort.size(150, 20)
    one, two, four = _rates(
        effort,
        {f"{agents} server(s)": (agents, _SLEEPING_WORKERS, "nap", naps * agents) for agents in (1, 2, 4)},
    )
    sleeping = f"jobs that sleep {_NAP * 1000:.0f} ms, {_SLEEPING_WORKERS} workers each"
    return [
        Row(f"2 servers, {sleeping}", "/s", two, "1 server", one),
        Row(f"4 servers, {sleeping}", "/s", four, "1 server", one, ("≥", 3.5)),
    ]


def at_a_distance(effort):
    """Four servers with jobs of 100 ms, 5 ms from their database."""
    naps = effort.size(250, 20)
    near, far, one = _rates(
        effort,
        {
            "four near": (4, WORKERS, "nap", naps * 4),
            "four far": (4, WORKERS, "nap", naps * 4, _DISTANCE),
            "one far": (1, WORKERS, "nap", naps, _DISTANCE),
        },
    )
    case = f"4 servers of {WORKERS} workers, jobs that sleep {_NAP * 1000:.0f} ms, the database 5 ms away"
    return [
        Row(case, "/s", far, "on loopback", near, ("≥", 0.8)),
        Row(case, "/s", far, "1 server", one, ("≥", 3.2)),
    ]


def beside_procrastinate(effort):
    """Empty jobs on one server, beside bare Procrastinate."""
    count = effort.size(3000, 20)
    with PostgresServer(durable=True) as postgres:
        ours, bare = effort.medians(
            {
                "tasktree": functools.partial(tasktree, postgres, 1, WORKERS, "note", count),
                "Procrastinate": functools.partial(procrastinate, postgres, count),
            }
        ).values()
    case = f"Empty jobs on PostgreSQL, 1 server, {WORKERS} at once"
    return [Row(case, "/s", ours["rate"], "bare Procrastinate", bare["rate"], ("≥", 2))]


def _rates(effort, farms):
    with PostgresServer(durable=True) as postgres:
        found = effort.medians(
            {name: functools.partial(tasktree, postgres, *farm) for name, farm in farms.items()}
        )
    return [figures["rate"] for figures in found.values()]
