"""The template process: it imports what workers need, runs no job, and forks a worker whenever the agent asks."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import resource
import select
import signal
import socket
import sys
from collections import deque
from collections.abc import Iterator
from typing import NoReturn

from tasktree import protocol
from tasktree.host import clock, system
from tasktree.protocol import Built, Exited, Fork, Reap, Setup, ToTemplate, ToWorker, specs
from tasktree.worker import exiting, preloading
from tasktree.worker.workplace import Workplace

_DESCRIPTORS = 4
_MOST_RECEIVED = 64
_TIME_TO_DIE = 2.0
_USED_BY_MOST_JOBS = "tasktree.commands.program", "tasktree.worker.conversion", "ast"


class Template:
    def __init__(self, channel: int, *, preloaded: bool, with_api: bool) -> None:
        self._socket = socket.socket(fileno=channel)
        self._decoder = protocol.Decoder[ToTemplate](ToTemplate)
        self._messages: deque[ToTemplate] = deque()
        self._descriptors: deque[int] = deque()
        self._dying: dict[int, float] = {}
        while not self._messages:
            self._receive()
        setup = self._messages.popleft()
        assert isinstance(setup, Setup)
        for name in _USED_BY_MOST_JOBS:
            importlib.import_module(name)
        # msgspec prepares each type at its first use, which would cost every worker some milliseconds.
        protocol.Decoder[ToWorker](ToWorker)
        specs.load(specs.dump(specs.OneOffSpec(type="")))
        system.adopt_orphans()
        self.workplace = Workplace(setup)
        if with_api:
            preloading.import_api(self.workplace)
        exiting.watch_handlers(self.workplace.code.is_own)
        problem = self._build(preloaded=preloaded)
        self._preloaded_processes = set(system.children(os.getpid()))
        self._workers: set[int] = set()
        self._orphans: dict[int, set[int]] = {}
        """The id of each adopted process, with those of the workers that it may have come from."""
        self._memory = system.peak_memory_in(resource.getrusage(resource.RUSAGE_SELF))
        self._send(Built(problem and protocol.sendable(problem)))
        if problem:
            os._exit(1)

    def serve(self) -> list[int]:
        """Returns only in a new worker, with the descriptors that the agent made for it."""
        with _readable_when_a_child_ends() as child_ended:
            return self._serve(child_ended)

    def _serve(self, child_ended: int) -> list[int]:
        gc.freeze()  # The collector would write to every inherited object, and so copy all of the memory.
        while True:
            while self._messages:
                match self._messages.popleft():
                    case Reap(pid):
                        self._dying[pid] = clock.monotonic() + _TIME_TO_DIE
                    case Fork():
                        descriptors = [self._descriptors.popleft() for _ in range(_DESCRIPTORS)]
                        if self._fork():
                            return descriptors
                        for descriptor in descriptors:
                            os.close(descriptor)
            self._reap()
            patience = max(min(self._dying.values()) - clock.monotonic(), 0) if self._dying else None
            ready = select.select([self._socket.fileno(), child_ended], [], [], patience)[0]
            if child_ended in ready:
                os.read(child_ended, 1 << 16)
                self._reap_orphans()
            if self._socket.fileno() in ready:
                self._receive()

    def _build(self, *, preloaded: bool) -> str | None:
        try:
            self.workplace.enter()
        except OSError as error:
            return f"the site's folder cannot be entered: {error}"
        problem = preloading.preload_for_forks(self.workplace) if preloaded else None
        self.workplace.code.note_template()
        sys.stdout.flush()
        sys.stderr.flush()
        return problem

    def _fork(self) -> bool:
        """Whether this is the new process. If none can be made, the agent sees its descriptors close."""
        try:
            if pid := os.fork():
                self._workers.add(pid)
                return False
        except OSError:
            return False
        self._socket.close()
        for descriptor in self._descriptors:  # They are for other workers.
            os.close(descriptor)
        return True

    def _reap(self) -> None:
        for pid, deadline in list(self._dying.items()):
            exited = Exited(pid, None, 0, 0)
            with contextlib.suppress(ChildProcessError):
                ended, status, usage = os.wait4(pid, os.WNOHANG)
                if ended:
                    cpu = usage.ru_utime + usage.ru_stime
                    memory = min(system.peak_memory_in(usage) - self._memory, system.memory_touched_in(usage))
                    exited = Exited(pid, os.waitstatus_to_exitcode(status), cpu, max(memory, 0))
                elif clock.monotonic() < deadline:
                    continue
            del self._dying[pid]
            self._workers.discard(pid)
            self._kill_orphans()
            self._send(exited)

    def _adopted(self) -> set[int]:
        """A process of a job comes to this one when its parent ends, be that the worker or another."""
        return set(system.children(os.getpid())) - self._workers - self._preloaded_processes

    def _reap_orphans(self) -> None:
        """Reap adopted processes, as init would. A worker cannot tell them from the children that its job waits for."""
        for pid in self._adopted():
            with contextlib.suppress(ChildProcessError):
                if os.waitpid(pid, os.WNOHANG)[0]:
                    self._orphans.pop(pid, None)
        self._kill_orphans()

    def _kill_orphans(self) -> None:
        """Kill the adopted processes whose worker has ended."""
        for pid in self._adopted():
            if pid not in self._orphans:
                leader = system.leader_of(pid)
                self._orphans[pid] = {leader} if leader else set(self._workers)
            if not self._orphans[pid] & self._workers:
                system.kill_family(pid)

    def _end(self) -> NoReturn:
        """Exit because the agent is gone. First kill the processes that had left their workers' groups."""
        for pid in system.children(os.getpid()):
            system.kill_family(pid)
        os._exit(0)

    def _receive(self) -> None:
        try:
            data, descriptors, _, _ = socket.recv_fds(self._socket, 1 << 16, _MOST_RECEIVED)
        except ConnectionError:
            self._end()
        if not data:
            self._end()
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        self._descriptors += descriptors
        self._messages += self._decoder.feed(data)

    def _send(self, message: protocol.Message) -> None:
        with contextlib.suppress(ConnectionError):  # The next read ends this process.
            self._socket.sendall(protocol.encode(message))


@contextlib.contextmanager
def _readable_when_a_child_ends() -> Iterator[int]:
    """Gives a descriptor to wait on. Only a new worker leaves the block, and gets its signals back."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    handler = signal.signal(signal.SIGCHLD, lambda *_: None)
    wakeup = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    yield reader
    signal.set_wakeup_fd(wakeup)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL if handler is None else handler)
    os.close(reader)
    os.close(writer)
