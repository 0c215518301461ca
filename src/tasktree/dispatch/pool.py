"""Worker processes as the agent holds them: started on demand, kept warm, each leading a process group.

A worker is sent lines of tab-separated JSON, and answers with lines of `[kind, body]`.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from typing import Any, Protocol

from tasktree import clock, system
from tasktree.dispatch.loop import Loop

_READ = 1 << 16
_LONGEST_LINE = 64 << 20
_IDLE_LIFE = 300.0
_TIME_TO_LEAVE = 2.0


class Task(Protocol):
    """What a worker is busy with."""

    def on_output(self, data: bytes) -> None: ...

    def on_message(self, kind: str, body: Any) -> None: ...

    def on_death(self, how: str) -> None: ...


class Worker:
    def __init__(self, loop: Loop, marks: int, setup: bytes) -> None:
        self.task: Task | None = None
        self.setup = setup
        self.alive = True
        self.since = clock.monotonic()
        """When it last became idle, or was dismissed."""
        self._loop = loop
        self._incoming = bytearray()
        self._outgoing = b""
        self._issued = False
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            self._channel, channel = socket.socketpair()
            ours.enter_context(self._channel)
            theirs.enter_context(channel)
            self._output, output = os.pipe()
            ours.callback(os.close, self._output)
            theirs.callback(os.close, output)
            lifeline, held = os.pipe()
            ours.callback(os.close, held)
            theirs.callback(os.close, lifeline)
            self._tickets, self._issue = os.pipe()
            ours.callback(os.close, self._tickets)
            ours.callback(os.close, self._issue)
            os.set_blocking(self._tickets, False)
            passed = channel.fileno(), lifeline, marks, self._tickets
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tasktree.worker", *map(str, passed)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=passed,
                env={k: v for k, v in os.environ.items() if not k.startswith("TASKTREE_ADMIN_")},
                start_new_session=True,
            )
            self._descriptors = ours.pop_all()
        self.pid = self._process.pid
        self._channel.setblocking(False)
        os.set_blocking(self._output, False)
        loop.watch(self._channel.fileno(), self._exchange)
        loop.watch(self._output, self._read_output)
        self.send(setup)

    def send(self, line: bytes) -> None:
        waiting = bool(self._outgoing)
        self._outgoing += line
        if not waiting:
            self._write()
            if self._outgoing:
                self._loop.watch_writing(self._channel.fileno(), True)

    def issue_tickets(self, count: int) -> None:
        """Allow it to go on to this many of the jobs that are sent behind the next."""
        self._issued = True
        os.write(self._issue, bytes(count))

    def take_tickets(self) -> int:
        """How many it had not used, and now never will."""
        try:
            return len(os.read(self._tickets, _READ))
        except BlockingIOError:
            return 0

    def signal(self, number: int) -> None:
        """Signal its whole group. Until it is reaped, its number cannot be another's."""
        if self.alive:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def dismiss(self) -> None:
        """Let it exit in good order."""
        self.since = clock.monotonic()
        with contextlib.suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)

    def kill(self) -> None:
        """End it and all that it started. Its task, if any, is told how it died."""
        if not self.alive:
            return
        system.kill_family(self.pid)
        self.alive = False
        with contextlib.suppress(subprocess.TimeoutExpired):  # Stuck in the kernel; it is reaped later.
            self._process.wait(0.5)
        self.drain_output()
        self._loop.forget(self._channel.fileno())
        self._loop.forget(self._output)
        with self._descriptors:
            if self.task:
                self.task.on_death(_how_it_died(self._process.returncode))
        self.task = None

    def drain_output(self) -> None:
        for _ in range(32):  # More than a pipe holds, yet an end, should something still be writing.
            if not self._take_output():
                break

    def _read_output(self) -> None:
        for _ in range(32 if self._issued else 0):  # First learn which job of a convoy it is at.
            if not self._exchange():
                break
        if self.alive:
            self._take_output()

    def _take_output(self) -> bool:
        try:
            data = os.read(self._output, _READ)
        except BlockingIOError:
            return False
        if not data:
            self._loop.forget(self._output)
        elif self.task:
            self.task.on_output(data)
        return bool(data)

    def _write(self) -> None:
        try:
            self._outgoing = self._outgoing[self._channel.send(self._outgoing) :]
        except BlockingIOError:
            pass
        except OSError:  # It is dead, as the next read will show.
            self._outgoing = b""

    def _exchange(self) -> bool:
        """Whether more may be there to read."""
        if not self.alive:
            return False
        if self._outgoing:
            self._write()
            self._loop.watch_writing(self._channel.fileno(), bool(self._outgoing))
        try:
            data = self._channel.recv(_READ)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        self._incoming += data
        if not data or len(self._incoming) > _LONGEST_LINE:
            self.kill()
        elif b"\n" in data:
            *lines, self._incoming = self._incoming.split(b"\n")
            for line in lines:
                try:
                    kind, body = json.loads(line.decode())
                except (ValueError, TypeError):  # A command wrote to a descriptor that was not its own.
                    self.kill()
                    break
                if self.task:
                    self.task.on_message(kind, body)
        return self.alive


class Pool:
    """Idle workers. The caller decides how many may be busy."""

    def __init__(self, loop: Loop, marks: int) -> None:
        self._loop = loop
        self._marks = marks
        self._setup = b""
        self._idle: list[Worker] = []
        self._leaving: list[Worker] = []

    def configure(self, setup: bytes) -> None:
        """Workers that were set up otherwise take no further task."""
        if setup != self._setup:
            self._setup = setup
            while self._idle:
                self._dismiss(self._idle.pop())

    def take(self, task: Task) -> Worker:
        """Raises OSError if a process cannot be started."""
        while self._idle:
            worker = self._idle.pop()
            if worker.alive:
                break
        else:
            worker = Worker(self._loop, self._marks, self._setup)
        worker.task = task
        return worker

    def give_back(self, worker: Worker, *, reusable: bool) -> None:
        worker.drain_output()
        worker.task = None
        if reusable and worker.setup == self._setup:
            worker.since = clock.monotonic()
            self._idle.append(worker)
        else:
            self._dismiss(worker)

    def warm(self, count: int) -> None:
        """Have this many waiting, if they can be started."""
        self._idle = [worker for worker in self._idle if worker.alive]
        with contextlib.suppress(OSError):
            while len(self._idle) < count:
                self._idle.insert(0, Worker(self._loop, self._marks, self._setup))

    def tidy(self) -> None:
        """Dismiss all but one of those long idle, and kill any that is slow to leave."""
        now = clock.monotonic()
        while len(self._idle) > 1 and now - self._idle[0].since > _IDLE_LIFE:
            self._dismiss(self._idle.pop(0))
        for worker in self._leaving:
            if now - worker.since > _TIME_TO_LEAVE:
                worker.kill()
        self._leaving = [worker for worker in self._leaving if worker.alive]

    def close(self) -> None:
        self.configure(b"")
        while self._leaving:
            self._loop.wait(0.02)
            self.tidy()

    def _dismiss(self, worker: Worker) -> None:
        if worker.alive:
            worker.dismiss()
            self._leaving.append(worker)


def _how_it_died(code: int | None) -> str:
    if code is not None and code >= 0:
        return f"its worker exited with code {code}"
    number = signal.SIGKILL if code is None else -code
    name = signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
    return f"its worker was killed by {name} ({signal.strsignal(number)})"
