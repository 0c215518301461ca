"""The agent's side of a worker process, which leads a process group of its own."""

from __future__ import annotations

import contextlib
import errno
import os
import resource
import signal
import socket
from collections.abc import Hashable
from typing import NamedTuple, Protocol

from tasktree import protocol
from tasktree.dispatch.loop import Loop
from tasktree.dispatch.processes.channel import READ_SIZE, Channel, make_pipes
from tasktree.dispatch.processes.template import TemplateProcess
from tasktree.host import clock, system
from tasktree.protocol import Done, Exited, FromWorker, Started

_RESERVED_DESCRIPTORS = 24
"""How many descriptors workers must leave free for the store and the site's files."""
_MOST_READS = 32
"""Enough to empty a pipe, but limited, since a process may still be writing to it."""


class Death(NamedTuple):
    how: str
    """The rest of a sentence that begins "its worker"."""
    cpu_seconds: float | None = None
    """What it used after its last report."""
    peak_memory: int | None = None


class Assignment(Protocol):
    """What a worker is busy with."""

    def on_ready(self, worker: Worker) -> None:
        """The process exists, and can be sent its work."""

    def on_output(self, data: bytes) -> None: ...

    def on_message(self, message: FromWorker) -> None: ...

    def on_death(self, death: Death) -> None:
        """It may come without `on_ready`, if the process could not be made."""


class Worker:
    """The agent's handle on a worker. This base class is for one in the agent's own process, as with `run --here`."""

    def __init__(self, loop: Loop, end: socket.socket) -> None:
        self.task: Assignment | None = None
        self.kind: Hashable = None
        """The kind of task that it was first given. It takes no other."""
        self.pid: int | None = None
        """None if there is no process that may be signalled."""
        self.is_ready = False
        self.first_used = self.idle_since = clock.monotonic()
        self._channel = Channel(
            loop, end, protocol.Decoder[FromWorker](FromWorker), self._on_message, self.kill
        )

    @property
    def is_alive(self) -> bool:
        return self._channel.is_open

    def assign(self, task: Assignment) -> None:
        self.task = task
        if self.is_ready:
            task.on_ready(self)

    def send(self, message: protocol.Message) -> None:
        self._channel.send(message)

    def allow_jobs(self, count: int) -> None:
        """Let it go on to this many further jobs of a batch."""

    def withdraw_jobs(self) -> int:
        """Take back the batch's jobs that the worker has not begun, and return how many those are."""
        return 0

    def terminate(self) -> None:
        """Ask the job to stop."""

    def drain_output(self) -> None:
        pass

    def read_messages(self) -> None:
        """Pass what it has sent so far to its task, without waiting for the loop."""
        for _ in range(_MOST_READS):
            if not self._channel.exchange():
                break

    def dismiss(self) -> None:
        """Let it exit in good order."""
        self.idle_since = clock.monotonic()
        self._channel.finish_sending()

    def kill(self) -> None:
        """End it and all that it started. Its task is told, perhaps a moment later."""
        if self.is_alive:
            self._channel.close()
            self._tell(Death("exited"))

    def _on_message(self, message: FromWorker) -> None:
        if isinstance(message, Started):
            self.is_ready = True
            if self.task:
                self.task.on_ready(self)
        elif self.task:
            self.task.on_message(message)

    def _tell(self, death: Death) -> None:
        task, self.task = self.task, None
        if task:
            task.on_death(death)


class ForkedWorker(Worker):
    def __init__(self, loop: Loop, template: TemplateProcess) -> None:
        """Raises OSError if the agent has too few descriptors left."""
        self.template = template
        self._loop = loop
        self._in_batch = False
        self._cpu_reported = 0.0
        self._last_report: Done | None = None
        """The worker's last report. The task gets it only once the process has gone."""
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            end, self._output, its_ends = make_pipes(ours, theirs)
            self._batch_reader, self._batch_writer = os.pipe()
            ours.callback(os.close, self._batch_reader)
            ours.callback(os.close, self._batch_writer)
            theirs.callback(os.close, batch_reader := os.dup(self._batch_reader))
            if 0 < resource.getrlimit(resource.RLIMIT_NOFILE)[0] < batch_reader + _RESERVED_DESCRIPTORS:
                raise OSError(errno.EMFILE, "Too many open files; raise the limit (ulimit -n)")
            theirs.pop_all()
            self._descriptors = ours.pop_all()
        os.set_blocking(self._batch_reader, False)
        super().__init__(loop, end)
        loop.watch(self._output, self._read_output)
        template.workers += 1
        template.fork(self, [*its_ends, batch_reader])

    def allow_jobs(self, count: int) -> None:
        self._in_batch = True
        os.write(self._batch_writer, bytes(count))

    def withdraw_jobs(self) -> int:
        try:
            return len(os.read(self._batch_reader, READ_SIZE))
        except BlockingIOError:
            return 0

    def terminate(self) -> None:
        if self.pid and self.is_alive:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGTERM)

    def drain_output(self) -> None:
        for _ in range(_MOST_READS):
            if not self._take_output():
                break

    def kill(self) -> None:
        if not self.is_alive:
            return
        if self.pid:
            system.kill_family(self.pid)
        self._channel.close()
        if self.pid:
            self.template.reap(self.pid, self._on_exit)
        else:
            self._on_exit(None)  # If it is forked after all, it finds its parent pipe closed and dies.

    def _on_exit(self, exited: Exited | None) -> None:
        self.drain_output()
        if self._last_report:
            super()._on_message(self._last_report)
        self._loop.forget(self._output)
        self.template.workers -= 1
        self.template.stop_expecting(self)
        with self._descriptors:
            if exited:
                cpu = max(exited.cpu_seconds - self._cpu_reported, 0)
                self._tell(Death(_how_it_died(exited.code), cpu, exited.peak_memory))
            else:
                self._tell(Death("died" if self.pid else "could not be started"))
        self._output = -1

    def _on_message(self, message: FromWorker) -> None:
        if isinstance(message, Done):
            self._cpu_reported += message.cpu_seconds
            if message.is_last:
                self._last_report = message
                return
        elif isinstance(message, Started):
            self.pid = self.pid or message.pid
            self.template.stop_expecting(self)
        super()._on_message(message)

    def _read_output(self) -> None:
        if self._in_batch:  # Read its messages first, so that the output goes to the right job's log.
            self.read_messages()
        self._take_output()

    def _take_output(self) -> bool:
        if self._output < 0:
            return False
        try:
            data = os.read(self._output, READ_SIZE)
        except BlockingIOError:
            return False
        if not data:
            self._loop.forget(self._output)
        elif self.task:
            self.task.on_output(data)
        return bool(data)


def _how_it_died(code: int | None) -> str:
    if code is not None and code >= 0:
        return f"exited with code {code}"
    number = signal.SIGKILL if code is None else -code
    name = signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
    return f"was killed by {name} ({signal.strsignal(number)})"
