"""The temporary folder of one run: the job's body, its notes, and the processes started there."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tests.faults.processes import clean_environment, wait_for

WORKERS = 8
"""tasktree's default, which the peers are given too."""

_HERE = Path(__file__).parent
_PATIENCE = 600


class Note(NamedTuple):
    name: str
    due: float
    began: float


class Folder:
    def __init__(self):
        self.path = Path(tempfile.mkdtemp(prefix="tasktree-bench-"))
        self._log = self.path / "log"
        self._notes = self.path / "notes"
        self._processes = []
        self._notes.touch()
        shutil.copy(_HERE / "body.py", self.path)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.path)

    def start(self, *command):
        """Start a process that logs to a file."""
        with self._log.open("a") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.path,
                env=clean_environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._processes.append(process)
        return process

    def start_peer(self, name, *arguments):
        shutil.copy(_HERE / "peers" / f"{name}.py", self.path)
        return self.start(sys.executable, f"{name}.py", *arguments)

    def finish(self, process):
        process.wait()
        self._check()
        self._processes.remove(process)

    def time(self, *command):
        """The seconds that a command takes."""
        began = time.perf_counter()
        self.finish(self.start(*command))
        return time.perf_counter() - began

    def stop(self):
        while self._processes:
            process = self._processes.pop()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def notes(self):
        lines = (line.rsplit(" ", 2) for line in self._notes.read_text().split("\n")[:-1])
        return [Note(name, float(due), float(began)) for name, due, began in lines]

    def forget_notes(self):
        os.truncate(self._notes, 0)

    def wait_for_notes(self, count):
        """Looks seldom, so as not to take the processor from what is measured."""

        def enough():
            self._check()
            return self._notes.read_bytes().count(b"\n") >= count

        wait_for(enough, f"{count:,} jobs in {self.path}", _PATIENCE, every=0.25)
        return self.notes()

    def _check(self):
        for process in self._processes:
            if code := process.poll():
                raise RuntimeError(
                    f"{' '.join(process.args)} exited with {code}:\n{self._log.read_text()[-3000:]}"
                )
