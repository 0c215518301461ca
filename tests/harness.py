"""A site in a temporary folder, driven through the installed command and real processes."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import yaml

from tests import command_runner
from tests.command_runner import COMMAND  # noqa: F401 (for tests that start the installed command)

# `note` is how a command writes down what it saw, for the test to read with `notes`.
PRELUDE = '''
import json, os, signal, subprocess, sys, time
from tasktree import current_job

HOME = os.path.dirname(os.path.abspath(__file__))

def note(what="ran", **facts):
    with open(os.path.join(HOME, "notes.jsonl"), "a") as file:
        file.write(json.dumps({"what": what, "pid": os.getpid(), **facts}, default=str) + "\\n")

def hold(gate="go"):
    """Block until the test opens the gate."""
    while not os.path.exists(os.path.join(HOME, gate)):
        time.sleep(0.01)

def record(items, command, schedule):
    note(schedule.name, due=schedule.due.timestamp())

def held(items, command, schedule):
    note(schedule.name, due=schedule.due.timestamp())
    hold()
'''


def wait_for(condition, seconds=60, pause=0.02):
    """The condition's first true value. A slow condition is tried less often, to leave the cores to the agent."""
    deadline = (began := time.monotonic()) + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(pause and max(pause, min(6 * (time.monotonic() - began), 0.25)))
        began = time.monotonic()
    return value


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return sys.platform != "linux" and subprocess.run(["kill", "-0", str(pid)]).returncode == 0


class RunningAgent:
    def __init__(self, process, log_file):
        self.process = process
        self.pid = process.pid
        self._log_file = log_file

    @property
    def log(self):
        return self._log_file.read_text()

    def wait_for_log(self, text):
        wait_for(lambda: text in self.log or self.process.poll() is not None)
        assert text in self.log, self.log

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(45)


class TestSite:
    """Its Python is the module `site_code`; the commands Record and Held call `record` and `held` there."""

    __test__ = False

    def __init__(self, folder):
        self.folder = folder
        self.config_file = folder / "sitecore.config.yaml"
        self.agents = []
        self.config()
        self.code("")
        self.command("Record", Type="site_code", Method="record")
        self.command("Held", Type="site_code", Method="held")

    def write(self, path, text):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        return file

    def config(self, **keys):
        return self.write(self.config_file, yaml.safe_dump({"time_zone": "UTC", **keys}))

    def code(self, source):
        return self.write("site_code.py", PRELUDE + textwrap.dedent(source))

    def item(self, path, **fields):
        fields = {name.replace("_", " "): value for name, value in fields.items()}
        return self.write(f"content/{path}.yaml", yaml.safe_dump(fields, sort_keys=False))

    def command(self, name, **fields):
        return self.item(f"system/Tasks/Commands/{name}", **fields)

    def schedule(self, name, when="1h", Command="Record", **fields):
        when = {"Schedule": when} if when else {}
        return self.item(f"system/Tasks/Schedules/{name}", Command=Command, **when, **fields)

    def task(self, name, when="1h", **fields):
        """A schedule whose command is the function of that name in `site_code`."""
        self.command(name, Type="site_code", Method=name)
        return self.schedule(name, when, name, **fields)

    def notes(self, what=None):
        file = self.folder / "notes.jsonl"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [note for note in map(json.loads, lines) if what in (None, note["what"])]

    def wait_for_notes(self, what=None, count=1):
        wait_for(lambda: len(self.notes(what)) >= count)
        return self.notes(what)

    def open_gate(self, gate="go"):
        (self.folder / gate).touch()

    def cli(self, *arguments, code=0, env=None, input=None):
        """Run the command and check its exit code, unless that is None."""
        done = command_runner.run(
            arguments,
            cwd=self.folder,
            env=os.environ | (env or {}),
            input=input or "",
            timeout=90,
        )
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *arguments, code=0):
        return json.loads(self.cli(*arguments, "--json", code=code).stdout)

    def once(self, code=0):
        return self.cli("agent", "--once", code=code)

    def history(self, name=None):
        """As `history --json`, without starting a process."""
        from tasktree.site import Site
        from tasktree.site.runs import jobs

        with Site(self.config_file) as site:
            return [row.as_json() for row in jobs.finished(site, name)]

    def start(self, *arguments, env=None):
        """Start a command that runs until it is stopped, or until the site is closed."""
        log_file = self.folder / f".agent-{len(self.agents)}.log"
        with open(os.devnull) as nothing, log_file.open("w") as log:
            process = command_runner.start(
                arguments,
                cwd=self.folder,
                env=os.environ | (env or {}),
                stdin=nothing,
                stdout=log,
                stderr=log,
            )
        self.agents.append(agent := RunningAgent(process, log_file))
        return agent

    def start_agent(self, *arguments, env=None, wait=True):
        agent = self.start("agent", *arguments, env=env)
        if wait:
            agent.wait_for_log("Agent on")
        return agent

    def close(self):
        for agent in self.agents:
            agent.process.kill()
            agent.process.wait()
            print(agent.log[-5000:])  # Shown if the test failed.
        assert not any("Traceback" in agent.log for agent in self.agents)
