"""What programs that start jobs get from a PostgreSQL that is 5 ms away, and what they cost a schedule."""

import contextlib
import functools
import itertools
import multiprocessing
import time

from benchmarks.folder import Folder
from benchmarks.report import Row
from tasktree import JobManager, JobOptions, WorkQueue
from tests.database_proxy import DatabaseProxy
from tests.faults.processes import TASKTREE
from tests.postgres import PostgresServer

_DISTANCE = 0.005
_SECONDS = 5
_SCHEDULES = {
    "Tick": "Type: body.scheduled\nSchedule: 1s\nAsync: true\nPriority: Highest\n",
    "Minutely": "Type: os.getpid\nSchedule: '* * * * *'\nAsync: true\n",
}


@contextlib.contextmanager
def _site(postgres):
    """A folder whose config has the distant address, and that of the database itself."""
    url = postgres.new_database()
    with Folder() as folder, DatabaseProxy(url) as proxy:
        (config := folder.path / "sitecore.config.yaml").write_text(f"store: {proxy.url}\ntime_zone: UTC\n")
        with JobManager(config) as jobs:
            jobs.get_jobs()  # This makes the tables.
        proxy.delay = _DISTANCE
        yield folder, config, proxy.url, url


def _start(config, url):
    jobs = JobManager(config)
    return lambda number: jobs.start(JobOptions(f"j{number}", type="os.getpid"))


def _add(config, url):
    return functools.partial(WorkQueue(config).add, "kind")


def _defer(config, url):
    import procrastinate

    connector = procrastinate.SyncPsycopgConnector(conninfo=url, min_size=1, max_size=1)
    deferrer = procrastinate.App(connector=connector).open().configure_task("bare")
    return lambda number: deferrer.defer(number=number)


def _call(caller, config, url, seconds, barrier, total):
    call = caller(config, url)
    call(0)
    barrier.wait()
    count, end = 0, time.monotonic() + seconds
    while time.monotonic() < end:
        call(count := count + 1)
    with total.get_lock():
        total.value += count


def _calls_a_second(caller, processes, config, url, seconds):
    context = multiprocessing.get_context("fork")
    barrier, total = context.Barrier(processes), context.Value("q")
    arguments = caller, config, url, seconds, barrier, total
    started = [context.Process(target=_call, args=arguments) for _ in range(processes)]
    for process in started:
        process.start()
    for process in started:
        process.join()
        assert process.exitcode == 0
    return total.value / seconds


def rates(effort):
    """Eight processes that each call `start`, `add` or Procrastinate's `defer` in a loop. No agent is up."""

    def rate(caller):
        with _site(postgres) as (_, config, distant, _):
            return {"rate": _calls_a_second(caller, 8, config, distant, effort.size(_SECONDS))}

    with PostgresServer(durable=True) as postgres:
        callers = {"start": _start, "add": _add, "defer": _defer}
        found = effort.medians({name: functools.partial(rate, each) for name, each in callers.items()})
    bare = "bare Procrastinate", found["defer"]["rate"], ("≥", 0.8)
    return [
        Row(f"8 callers of `{name}`, the database 5 ms away", "/s", found[name]["rate"], *bare)
        for name in ("start", "add")
    ]


def beside_callers(effort):
    """The latest start of a one-second schedule, whose agent is beside the database, while callers are 5 ms away."""

    def lateness(disturb):
        with _site(postgres) as (folder, config, distant, near):
            (schedules := folder.path / "content/system/Tasks/Schedules").mkdir(parents=True)
            for name, text in _SCHEDULES.items():
                (schedules / f"{name}.yaml").write_text(text)
            folder.start("env", f"TASKTREE_STORE={near}", TASKTREE, "agent")
            count = len(folder.wait_for_notes(3))
            disturb(folder, config, distant)
            notes = folder.wait_for_notes(len(folder.notes()) + 3)[count - 1 :]
        # An occurrence that never ran counts as late until the next one did.
        return {"late": max(note.began - before.due - 1 for before, note in itertools.pairwise(notes))}

    def start(folder, config, url):
        _calls_a_second(_start, effort.size(40, 2), config, url, effort.size(_SECONDS))

    def backfill(folder, config, url):
        last = time.strftime("%Y-%m-%d %H:%M", time.gmtime((effort.size(10_000) - 1) * 60 + 1767225600))
        folder.time(TASKTREE, "run", "Minutely", "--from", "2026-01-01 00:00", "--to", last, "--yes")

    cases = {
        f"{effort.size(40, 2)} callers start jobs": start,
        f"a backfill of {effort.size(10_000):,} is queued": backfill,
    }
    with PostgresServer(durable=True) as postgres:
        found = effort.medians({name: functools.partial(lateness, each) for name, each in cases.items()})
    return [
        Row(f"a 1 s schedule's latest start while {name}", "s", found[name]["late"], target=("<", 1))
        for name in cases
    ]
