"""What many schedules and a long history cost.

The bare parse reads and loads every schedule file with PyYAML's C loader. Beside a command, both are timed as whole
processes. An idle agent's memory is its resident size and its workers', added up.
"""

import contextlib
import itertools
import signal
import sys
import time
from functools import partial

import yaml
from sqlalchemy import select

import tasktree.site
from benchmarks.report import Row
from benchmarks.sites import Site, numbered, quiet_rules
from tasktree import JobManager, JobOptions
from tasktree.content.view import View
from tasktree.host import system
from tasktree.scheduling.endings import transitions
from tasktree.scheduling.site_store import store_of
from tasktree.settings import load_settings
from tasktree.site.owed import requeueing, retrying
from tasktree.store import tables
from tasktree.store.active import queue
from tasktree.store.active.claims import AttemptReport, Ending
from tasktree.store.database import batches
from tasktree.store.finished.periods import Period
from tasktree.store.records import Outcome
from tasktree.store.sql import counters
from tasktree.text import reasons
from tests.faults import processes
from tests.faults.processes import TASKTREE

_PARSE = "a bare PyYAML C parse"
_PARSE_PROCESS = "a process that only parses them"
_IMPORTS = "import typer, rich, yaml, sqlite3"
_LIBRARIES = f"{_IMPORTS}, sqlalchemy.dialects.sqlite, pydantic; pydantic.TypeAdapter(int)"
_TENTH = "tasktree at a tenth of that"
_NO_SLOWER = "≤", 1.1  # A tenth is allowed for noise.


def due(effort):
    """`due` and `list` on 10,000 schedules, of which one in a hundred is due."""
    count = effort.size(10_000)
    with _site(count) as site:
        site.start_agent()
        site.stop()
        for number in range(0, count, 100):
            site.schedule(numbered(number), "1h")

        def commands():
            return {name: site.time(TASKTREE, name) for name in ("due", "list")}

        ours, parse = effort.medians({"tasktree": commands, "parse": partial(_parse_process, site)}).values()
    return [
        Row(f"`{name}` on {count:,} schedules", "s", seconds, _PARSE_PROCESS, parse["s"], ("≤", 2))
        for name, seconds in ours.items()
    ]


def small(effort):
    """The commands that only read, on 20 schedules, where starting Python is most of the cost."""
    commands = ["due", "list", "status", "history", "why s7", "next s7"]

    def ours():
        return {f"`{each}`": site.time(TASKTREE, *each.split()) for each in commands}

    def python(code):
        return {"s": site.time(sys.executable, "-c", code)}

    with Site() as site:
        site.schedules(["1d"] * 20)
        site.time(TASKTREE, "agent", "--once")
        site.start_agent()  # Without one, `status` reports trouble and exits with 1.
        found, bare, libraries = effort.medians(
            {"tasktree": ours, "imports": partial(python, _IMPORTS), "libraries": partial(python, _LIBRARIES)}
        ).values()
    return [
        *(
            Row(f"{name} on 20 schedules", "s", took, f"`{_IMPORTS}`", bare["s"], ("≤", 3))
            for name, took in found.items()
        ),
        Row(
            "Those imports with SQLAlchemy and typer's pydantic",
            "s",
            libraries["s"],
            f"`{_IMPORTS}`",
            bare["s"],
        ),
    ]


def restart(effort):
    """An agent's start on 100,000 schedules: on a new store, and again on the store that then knows them."""
    count = effort.size(100_000, least=10)

    def first():
        site.forget_store()
        return _start(site)

    with _site(count) as site:
        new, known = effort.medians({"new store": first, "known": partial(_start, site)}).values()
    case = f"{count:,} schedules that the store knows"
    seconds, memory = known
    return [
        Row(f"{count:,} schedules on a new store: {seconds}", "s", new[seconds], target=("≤", 20)),
        Row(f"{case}: {seconds}", "s", known[seconds]),
        Row(f"{case}: {memory}", "MB", known[memory]),
    ]


def add_child(effort):
    """The processor time of one `add_child` beside 5,000 siblings, and beside 500."""
    count, added, numbers = effort.size(5000, least=10), 50, itertools.count()

    def measure(siblings):
        folder = site.path / f"database {next(numbers)}"
        (folder / "List").mkdir(parents=True)
        for number in range(siblings):
            (folder / f"List/Entry {number}.yaml").write_text("Text: x\n")
        parent = View("master", folder).get("/List")
        parent.add_child("First", Text="x")  # This one lists the folder.
        began = time.process_time()
        for number in range(added):
            parent.add_child(f"New {number}", Text="x")
        return {"ms": (time.process_time() - began) / added * 1000}

    with Site() as site:
        many, few = effort.medians(
            {"many": partial(measure, count), "few": partial(measure, count // 10)}
        ).values()
    return [Row(f"`add_child` beside {count:,} siblings", "ms", many["ms"], _TENTH, few["ms"], ("≤", 1.5))]


def edit(effort):
    """From saving one of 10,000 files, so that it is due, until its job runs."""
    count = effort.size(10_000, least=effort.runs)
    numbers = itertools.count()

    def save():
        time.sleep(1)
        site.forget_notes()
        saved = time.time()
        site.schedule(numbered(next(numbers)), "1h")
        return {"s": site.wait_for_notes(1)[0].began - saved}

    with _site(count) as site:
        site.start_agent()
        ours, parse = effort.medians({"tasktree": save, "parse": partial(_parse, site)}).values()
    return [
        Row(f"A saved file takes effect, {count:,} schedules", "s", ours["s"], _PARSE, parse["s"], ("<", 1))
    ]


def idle(effort):
    """An idle agent with 10,000 schedules. The full pass is asked for, and counted once per `frequency`."""
    count, window = effort.size(10_000), effort.size(12, least=3)

    def cpu_during(seconds):
        before = sum(map(processes.cpu_seconds, family))
        time.sleep(seconds)
        return sum(map(processes.cpu_seconds, family)) - before

    def measure():
        resting = cpu_during(window) / window
        before = sum(map(processes.cpu_seconds, family))
        agent.send_signal(signal.SIGHUP)
        while cpu_during(1) > 0.02:
            pass
        full_pass = sum(map(processes.cpu_seconds, family)) - before
        return {
            "cpu": 100 * (resting + full_pass / load_settings(site.config).frequency),
            "MB": _memory(agent),
        }

    with _site(count) as site:
        agent, _ = site.start_agent()
        time.sleep(3)
        family = [agent.pid, *system.descendants(agent.pid)]
        ours = effort.medians({"tasktree": measure})["tasktree"]
    return [
        Row(f"Idle with {count:,} schedules: processor", "% of a core", ours["cpu"], target=("<", 0.5)),
        Row(f"Idle with {count:,} schedules: memory", "MB", ours["MB"], target=("<", 150)),
    ]


def schedules(effort):
    """100,000 schedules beside 10,000. Each agent begins with a new store."""
    count = effort.size(100_000, least=10)

    def measure(site):
        site.forget_store()
        return _start(site) | {"`due`": site.time(TASKTREE, "due")}

    with _site(count) as large, _site(count // 10) as small:
        found = effort.medians({"large": partial(measure, large), "small": partial(measure, small)})
    return _growth(f"{count:,} schedules", found, {})


def history(effort):
    """A million finished jobs beside 100,000, spread over 100 schedules."""
    count = effort.size(1_000_000, least=1000)
    commands = {
        "`jobs`": ["jobs"],
        "`history`": ["history"],
        "`history NAME`": ["history", "s7"],
        "`why NAME`": ["why", "s7"],
        "`report`": ["report"],
    }

    def measure(site):
        timed = _start(site) | {name: site.time(TASKTREE, *words) for name, words in commands.items()}
        # It exits with 1, since no agent is up.
        return timed | {"`status`": site.time("sh", "-c", '"$0" status; test $? = 1', TASKTREE)}

    with _site_with_history(count) as large, _site_with_history(count // 10) as small:
        found = effort.medians({"large": partial(measure, large), "small": partial(measure, small)})
    return _growth(f"{count:,} jobs of history", found, dict.fromkeys([*commands, "`status`"], _NO_SLOWER))


def retry(effort):
    """Retrying 10,000 owed jobs, and the longest that one of its commits keeps other writers waiting."""
    count = effort.size(10_000, least=200)

    def measure():
        with Site() as site, JobManager(site.config) as manager, tasktree.site.Site(site.config) as opened:
            manager.start_many(JobOptions(f"job {number}", type="shop.charge") for number in range(count))
            store, commits = opened.writable_store(), []
            with store.write() as tx:
                cause = reasons.of(reasons.Code.ERROR, text="down")
                endings = [
                    Ending(job, Outcome.FAILED, cause, tx.now, AttemptReport()) for job in queue.active(tx)
                ]
                transitions.end_attempts(tx, opened.settings, endings)
            write = store.write

            @contextlib.contextmanager
            def timed_write():
                with write() as tx:
                    yield tx
                commits.append(time.monotonic() - tx.began)

            store.write, began = timed_write, time.monotonic()
            requeueing.carry_out(opened, retrying.of_period(opened, None, Period()), "benchmark")
            return {"all": time.monotonic() - began, "longest": max(commits)}

    ours = effort.medians({"tasktree": measure})["tasktree"]
    return [
        Row(f"Retrying {count:,} owed jobs", "s", ours["all"]),
        Row(f"Retrying {count:,} owed jobs: the longest commit", "s", ours["longest"], target=("≤", 1)),
    ]


def forecast(effort):
    """A week's forecast for 1,000 hourly schedules, spread over the minutes of the hour."""
    count = effort.size(1000)
    with Site() as site:
        site.schedules(f"hourly at {number % 60}" for number in range(count))
        ours = effort.medians({"tasktree": lambda: {"s": site.time(TASKTREE, "forecast")}})["tasktree"]
    return [Row(f"`tasktree forecast` on {count:,} hourly schedules", "s", ours["s"])]


@contextlib.contextmanager
def _site(count):
    with Site() as site:
        site.schedules(quiet_rules(count))
        yield site


@contextlib.contextmanager
def _site_with_history(count):
    """Each schedule runs once, and its record is copied back over the last weeks."""
    with Site() as site:
        site.schedules(["1d"] * 100)
        site.time(TASKTREE, "agent", "--once")
        with store_of(load_settings(site.config)) as store, store.write() as tx:
            real = tx.connection.execute(select(tables.jobs)).mappings().all()
            ids, ordinals = (counters.take(tx, name, count - len(real)) for name in ("job", "ordinal"))
            for batch in batches(zip(ids, ordinals, itertools.cycle(real)), 10_000):
                rows = []
                for job, ordinal, row in batch:
                    moment = int(tx.now) - count + ordinal
                    times = dict.fromkeys(("due", "created", "ready_at", "started", "ended"), moment)
                    rows.append({**row, **times, "id": job, "ordinal": ordinal})
                tx.connection.execute(tables.jobs.insert(), rows)
        yield site


def _parse(site):
    files = site.files()
    began = time.perf_counter()
    for file in files:
        yaml.load(file.read_bytes(), yaml.CSafeLoader)
    return {"s": time.perf_counter() - began}


def _parse_process(site):
    code = (
        "import pathlib, yaml\n"
        "for file in pathlib.Path('content').rglob('*.yaml'): yaml.load(file.read_bytes(), yaml.CSafeLoader)"
    )
    return {"s": site.time(sys.executable, "-c", code)}


def _memory(agent):
    return system.memory_of_family(agent.pid, exact_above=1) / 1e6  # Shared pages count once.


def _start(site):
    agent, seconds = site.start_agent()
    figures = {"start to first job": seconds, "agent's memory": processes.megabytes(agent.pid)}
    site.stop()
    return figures


def _growth(case, found, targets):
    large, small = found.values()
    return [
        Row(
            f"{case}: {key}",
            "MB" if "memory" in key else "s",
            ours,
            _TENTH,
            small[key],
            targets.get(key, ("≤", 12)),
        )
        for key, ours in large.items()
    ]
