"""The agent's side of a template: a process that has run no job, and that workers are forked from."""

from __future__ import annotations

import contextlib
import math
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Hashable, Sequence

from tasktree import protocol
from tasktree.dispatch.loop import Loop
from tasktree.dispatch.processes.channel import READ_SIZE, Channel, make_pipes
from tasktree.host import clock, system
from tasktree.protocol import Built, Exited, Fork, FromTemplate, Reap, Setup

_KEPT_OUTPUT = 2000
_TIME_TO_BUILD = 120.0
_TIME_TO_ANSWER = 15.0


class TemplateProcess:
    def __init__(self, loop: Loop, marks: int, setup: Setup, *, preloaded: bool, with_api: bool) -> None:
        """Raises OSError if the process cannot be started. `with_api` has it import what `JobManager` needs."""
        self.is_built = False
        self.problem: str | None = None
        """Why it could not be built."""
        self.workers = 0
        """How many of its workers have not ended."""
        self._loop = loop
        self._printed = b""
        self._build_ends = clock.monotonic() + _TIME_TO_BUILD
        self._unanswered: dict[Hashable, float] = {}
        """The workers that it is to fork and the process ids that it is to reap, each with when it was asked."""
        self._reaping: dict[int, Callable[[Exited | None], object]] = {}
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            end, self._output, (channel, output, parent_pipe) = make_pipes(ours, theirs)
            passed = channel, parent_pipe, marks
            options = ["preload"] * preloaded + ["api"] * with_api
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tasktree.worker", *map(str, passed), *options],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=passed,
                env={k: v for k, v in os.environ.items() if not k.startswith("TASKTREE_ADMIN_")},
                cwd="/",  # The agent's own folder may be a release that has been deleted.
                start_new_session=True,
            )
            self._descriptors = ours.pop_all()
        loop.watch(self._output, self._read_output)
        decoder = protocol.Decoder[FromTemplate](FromTemplate)
        self._channel = Channel(loop, end, decoder, self._on_message, self._on_death)
        self._channel.send(setup)

    @property
    def is_alive(self) -> bool:
        return self._channel.is_open

    def fork(self, worker: Hashable, descriptors: Sequence[int]) -> None:
        """Ask for a worker. On failure the descriptors are closed. Call `stop_expecting` once it starts or ends."""
        self._unanswered[worker] = clock.monotonic()
        self._channel.send(Fork(), descriptors)

    def stop_expecting(self, worker: Hashable) -> None:
        self._unanswered.pop(worker, None)

    def reap(self, pid: int, then: Callable[[Exited | None], object]) -> None:
        """Learn how a worker ended. None means that the template is gone and cannot tell."""
        if self.is_alive:
            self._reaping[pid], self._unanswered[pid] = then, clock.monotonic()
            self._channel.send(Reap(pid))
        else:
            then(None)

    def close_if_hung(self) -> None:
        """End a template that does not answer. Otherwise the jobs that wait for it would neither start nor end."""
        if not self.is_alive:
            return
        now = clock.monotonic()
        if not self.is_built and now > self._build_ends:
            self._give_up(f"importing took longer than {_TIME_TO_BUILD:g} s")
        elif self.is_built and now - next(iter(self._unanswered.values()), math.inf) > _TIME_TO_ANSWER:
            self._give_up(f"the process that workers are forked from did not answer in {_TIME_TO_ANSWER:g} s")

    def close(self) -> None:
        """End the template and what its imports started. Its workers go on, in process groups of their own."""
        if not self.is_alive:
            return
        if self.is_built:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        else:
            system.kill_family(self._process.pid)
        with contextlib.suppress(subprocess.TimeoutExpired):  # Stuck in the kernel; it is reaped later.
            self._process.wait(0.5)
        self._channel.close()
        self._loop.forget(self._output)
        self._descriptors.close()
        while self._reaping:
            self._reaping.popitem()[1](None)

    def _give_up(self, problem: str) -> None:
        self.problem = self.problem or problem
        self.close()

    def _on_message(self, message: FromTemplate) -> None:
        match message:
            case Built(problem=None):
                self.is_built = True
                self._unanswered = dict.fromkeys(self._unanswered, clock.monotonic())
            case Built(problem=str(problem)):
                self._give_up(problem)
            case Exited() if then := self._reaping.pop(message.pid, None):
                del self._unanswered[message.pid]
                then(message)

    def _on_death(self) -> None:
        if self.is_built:
            self.close()
        else:
            self._read_output()
            last_line = self._printed.decode(errors="replace").strip().rpartition("\n")[2]
            self._give_up(
                f"the process that workers are forked from died: {last_line or 'it printed nothing'}"
            )

    def _read_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if self.is_alive and (data := os.read(self._output, READ_SIZE)):
                self._printed = (self._printed + data)[-_KEPT_OUTPUT:]
            elif self.is_alive:
                self._loop.forget(self._output)
