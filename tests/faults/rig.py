"""A site under load in a temporary folder: its agents, a producer of jobs and work items, and their notes."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import yaml

from tasktree.scheduling.site_store import store_of
from tasktree.settings import load_settings
from tasktree.store import tables, work
from tasktree.store.active import queue
from tasktree.store.servers import agents
from tests.faults import processes
from tests.faults.checker import CONSUMER, MUTEX, POOL, POOL_SIZE, Allowances, Evidence, Expected
from tests.faults.clock import FakeClock
from tests.faults.processes import TASKTREE, wait_for

EVERY_SECOND = "* * * * * ?"
_CATCHES_UP = "catches-up"
_NO_WORK = "never-has-work"
LOAD = {
    "interval": {},
    "rule": {"Schedule": EVERY_SECOND},
    "sync-a": {"Async": "false", "Seconds": "0.05"},
    "sync-b": {"Async": "false", "Seconds": "0.05", "Schedule": EVERY_SECOND},
    "slow": {"Seconds": "1.2"},
    "queues": {"Seconds": "0.3", "Overlap": "queue"},
    "overlaps": {"Seconds": "0.3", "Overlap": "allow", "Catch up": "none"},
    _CATCHES_UP: {"Catch up": "all", "Schedule": EVERY_SECOND},
    "retries": {"Seconds": "0.3", "Retries": "2", "Retry delay": "1s"},
    f"{MUTEX}-a": {"Seconds": "0.1", "Mutex": "shared"},
    f"{MUTEX}-b": {"Seconds": "0.1", "Mutex": "shared"},
    **{f"{POOL}-{name}": {"Seconds": "0.2", "Pool": "shared"} for name in "abc"},
}


class Rig:
    """A scenario prepares it, calls `start`, causes its faults and returns; `settle` then gathers the evidence."""

    def __init__(self, store, seed, short):
        self.short = short
        self.random = random.Random(seed)
        self.lease = 20
        self.allowed = Allowances()
        self.caused = Counter()
        """The faults, by kind."""
        self.remark = ""
        """What was measured, for the summary."""
        self.findings = []
        self.agents = {}
        """The process that serves, by the name of its server."""
        self.launcher = []
        """Put before each agent's command."""
        self.scheduling = {}
        self.postgres = None
        self.stack = contextlib.ExitStack()
        self.folder = Path(tempfile.mkdtemp(prefix="tasktree-faults-"))
        self.folder.chmod(0o711)
        self.site = self.folder / "a"
        self.content = self.site / "content"
        self.clock = FakeClock(self.folder)
        self._store_kind = store
        self._address = str(self.site / ".tasktree/tasktree.db")
        self._servers = ["a"]
        self._expected = {}
        self._started = []
        self._callers = {}
        self._notes = []
        self._environment = processes.clean_environment() | {"FAULTS_RIG": str(self.folder)}
        self._reader = self.stack.enter_context((self.folder / "notes").open("a+b"))
        self._partial = b""

    def pick(self, full, short):
        return short if self.short else full

    def expect(self, condition, finding):
        if not condition:
            self.findings.append(finding)

    def prepare(self, *, servers=1, fake_clock=False):
        """Write the site, and start PostgreSQL if that is the store."""
        faked = self.clock.environment() if fake_clock else {}
        self._environment |= faked
        if self._store_kind == "postgres":
            from tests.postgres import PostgresServer

            with mock.patch.dict(os.environ, faked):
                self.postgres = self.stack.enter_context(PostgresServer(durable=not self.short))
            self._address = self.postgres.new_database()
        shutil.copytree(Path(__file__).with_name("site_code"), self.site / "code")
        self._servers = list("ab"[:servers])
        self._configure()
        for method in ("scheduled", "work_item"):
            self._write(
                self.content / f"system/Tasks/Commands/{method}.yaml", {"Type": "commands", "Method": method}
            )
        for name, fields in LOAD.items():
            if not (self.short and fake_clock and name == _CATCHES_UP):  # A leap owes it 1,000 jobs in a row.
                self.schedule(name, **fields)
        self.schedule(CONSUMER, **{"Command": "work_item", "Work item type": "number"})
        self.schedule(_NO_WORK, **{"Command": "work_item", "Work item type": "none"})

    def schedule(self, name, every=1, **fields):
        """Write a schedule, before `start`, that the checker will expect to be due every so many seconds."""
        fields = {"Command": "scheduled", "Schedule": f"{every}s", "Last run": "", "Async": "true"} | fields
        outcome = "failed" if "Raises" in fields else "succeeded"
        self._expected[name] = Expected(
            every,
            fields["Schedule"] not in (EVERY_SECOND, ""),
            0,
            outcome,
            tuple(fields.get("After", ())),
            not fields["Schedule"],
        )
        self._write(self.file_of(name), fields)

    def take_items_on_arrival(self, concurrency, burst):
        """Before `start`. The producer then adds `burst` items at a time."""
        fields = {"Command": "work_item", "Work item type": "number", "Retry delay": "1s"}
        self._write(self.file_of(CONSUMER), fields | {"Schedule": "on arrival", "Concurrency": concurrency})
        del self._expected[CONSUMER]
        self._environment["FAULTS_BURST"] = str(burst)

    def file_of(self, name):
        return self.content / f"system/Tasks/Schedules/{name}.yaml"

    def shorten_lease(self):
        """In the short form only, for a fault that must outlast a lease."""
        if self.short:
            self.lease = 4
            self._environment["TASKTREE_LEASE"] = str(self.lease)
            store_of(self.settings()).close()  # Making the tables may take more of a lease than is allowed.

    def settings(self):
        return load_settings(self.site / "sitecore.config.yaml")

    def start(self):
        """Start the agents and the producer, and wait until all of the load runs."""
        for server in self._servers:
            self.start_agent(server)
        self.start_caller("producer", "code/producer.py")
        self.await_progress("the start", self._expected.keys() - {CONSUMER, _NO_WORK})
        wait_for(lambda: self.noted("delivered"), "the first work item")
        now = self.clock.now()
        self._expected = {name: each._replace(since=now) for name, each in self._expected.items()}

    def start_caller(self, name, *arguments, launcher=()):
        """Start a Python program that runs until `settle` sends it SIGTERM."""
        self._callers[name] = self._spawn(name, self.site, *launcher, sys.executable, *map(str, arguments))
        return self._callers[name]

    def run(self, *command):
        code = self._spawn("commands", self.site, *command).wait(60)
        self.expect(code == 0, f"died: `{' '.join(command[-2:])}` exited with {code}; see commands.log")

    def start_agent(self, server="a"):
        self.agents[server] = self._spawn(server, self._home(server), *self.launcher, TASKTREE, "agent")

    def stop_agent(self, server="a", number=signal.SIGTERM):
        agent = self.agents.pop(server)
        self.expect(
            agent.poll() is None, f"died: the agent on {server} exited by itself with {agent.returncode}"
        )
        agent.send_signal(number)
        code = agent.wait(60)
        self.allowed.deaths |= number == signal.SIGKILL
        self.expect(number == signal.SIGKILL or code == 0, f"died: the agent on {server} stopped with {code}")

    def log(self, name="a"):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def family(self):
        """Every live process that this rig started, or that one of those did."""
        return processes.carrying(f"FAULTS_RIG={self.folder}")

    def notes(self):
        *lines, self._partial = (self._partial + self._reader.read()).split(b"\n")
        self._notes += map(json.loads, lines)
        return self._notes

    def noted(self, what, after=0):
        return [note for note in self.notes()[after:] if note["what"] == what]

    def await_progress(self, after, names=LOAD):
        """Wait until each schedule has begun a job due from now on or, if it catches up on all, any job."""
        waiting, seen, now = self._expected.keys() & names, len(self.notes()), int(self.clock.now())

        def all_ran():
            nonlocal seen
            for note in self.notes()[seen:]:
                is_new = now <= note.get("due", 0) <= self.clock.now() or note.get("name") == _CATCHES_UP
                if note["what"] == "begin" and is_new:
                    waiting.discard(note["name"])
            seen = len(self._notes)
            for server, agent in self.agents.items():
                if agent.poll() is not None:
                    raise ChildProcessError(
                        f"the agent on {server} exited after {after}:\n{self.log(server)[-1500:]}"
                    )
            return not waiting

        try:
            wait_for(all_ran, "the schedules", 60 + self.lease)
        except TimeoutError:
            raise TimeoutError(
                f"after {after}, these no longer run: {', '.join(sorted(waiting)[:12])}"
            ) from None

    def settle(self):
        """Let everything finish, stop it in good order, and return the evidence."""
        for name, caller in self._callers.items():
            caller.terminate()
            self.expect(caller.wait(60) == 0, f"died: the {name} exited with {caller.returncode}")
        until = self.clock.now()
        self.await_progress("the faults", self._expected.keys() - {CONSUMER, _NO_WORK})
        with store_of(self.settings()) as store:

            def ask(question):
                with store.read() as tx:
                    return question(tx)

            def stop_planning():
                self.scheduling["frequency"] = "00:00:00"
                self._configure()
                wait_for(lambda: not any(agent.plans for agent in ask(agents.unstopped)), "planning to stop")

            patience = 30 + self.lease
            with contextlib.suppress(TimeoutError):  # The checker names what is stuck.
                wait_for(
                    lambda: all(item.state == "set_aside" for item in ask(work.listing)), "items", patience
                )
            stop_planning()
            with contextlib.suppress(TimeoutError):
                while left := len(ask(queue.active)):
                    wait_for(lambda: len(ask(queue.active)) < left, "a job to finish", patience)
            for server in list(self.agents):
                self.stop_agent(server)
            self.expect(not ask(agents.unstopped), "stuck: the store shows an agent that has not stopped")
            jobs = ask(lambda tx: queue.records(tx, queue.RECORDS.order_by(tables.jobs.c.id)))
            items = {json.loads(item.payload): item.state for item in ask(work.listing)}
        self._look_for_leftovers()
        return Evidence(self._expected, until, self.notes(), jobs, items, self.allowed)

    def close(self, *, keep=False):
        for process in self._started:
            process.kill()
            process.wait()
        for pid in self.family():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.stack.close()
        if not keep:
            shutil.rmtree(self.folder)

    def _look_for_leftovers(self):
        with contextlib.suppress(TimeoutError):
            wait_for(lambda: not self.family(), "processes to end", 5)
        self.findings += [f"stray: process {pid}, {processes.command_line(pid)}" for pid in self.family()]
        for name in (*self._servers, *self._callers):
            self.expect("Traceback" not in self.log(name), f"died: {name}.log holds a traceback")
        left = [
            file.name for kind in ("marks", "wake") for file in self.folder.glob(f"*/.tasktree/*/*.{kind}")
        ]
        self.expect(not left, f"stray: {len(left)} file(s) of agents that are gone, such as {left[:1]}")

    def _home(self, server):
        """A farm's servers share no state folder, so that they know of each other only through the store."""
        return self.folder / server if self.postgres else self.site

    def _configure(self):
        shared = {
            "databases": {"master": str(self.content)},
            "code": [str(self.site / "code")],
            "time_zone": "UTC",
            "pools": {"shared": POOL_SIZE},
        }
        for server in reversed(self._servers):
            own = {"server": server, "store": self._address, "scheduling": self.scheduling}
            self._write(self._home(server) / "sitecore.config.yaml", shared | own)

    def _write(self, file, fields):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(yaml.safe_dump(fields, sort_keys=False))

    def _spawn(self, name, folder, *command):
        with (self.folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=self._environment | {"PWD": str(folder)},  # As a shell would, so that a link stays one.
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._started.append(process)
        return process
