"""The template process: it imports what workers need, runs no job, and forks a worker whenever the agent asks."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import select
import socket
import sys
from collections import deque
from typing import NoReturn

from tasktree import clock, protocol, system
from tasktree.protocol import Built, Exited, Fork, Reap, Setup, ToTemplate, ToWorker
from tasktree.worker import exiting, preloading
from tasktree.worker.workplace import Workplace

_DESCRIPTORS = 4
_MOST_RECEIVED = 64
_TIME_TO_DIE = 2.0
_LOOK_AGAIN = 0.001
_USED_BY_MOST_JOBS = "tasktree.commands.program", "tasktree.worker.conversion", "ast"


class Template:
    def __init__(self, channel: int, *, preloaded: bool) -> None:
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
        protocol.Decoder[ToWorker](ToWorker)
        system.adopt_orphans()
        self.workplace = Workplace(setup)
        exiting.prepare()
        problem = self._build(preloaded=preloaded)
        self._known = set(system.children(os.getpid()))
        """Its workers, and what a preloaded module has started."""
        self._send(Built(problem and protocol.sendable(problem)))
        if problem:
            os._exit(1)

    def serve(self) -> list[int]:
        """Returns only in a new worker, with the descriptors that the agent made for it."""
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
            if not self._dying or select.select([self._socket], [], [], _LOOK_AGAIN)[0]:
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
                self._known.add(pid)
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
            with contextlib.suppress(ChildProcessError):  # A preloaded module has had children reaped for it.
                ended, status, usage = os.wait4(pid, os.WNOHANG)
                if ended:
                    cpu = usage.ru_utime + usage.ru_stime
                    exited = Exited(pid, os.waitstatus_to_exitcode(status), cpu, system.peak_memory_in(usage))
                elif clock.monotonic() < deadline:
                    continue
            del self._dying[pid]
            self._known.discard(pid)
            self._kill_orphans()
            self._send(exited)

    def _kill_orphans(self) -> None:
        """What a worker had started comes to this process when the worker dies."""
        for pid in set(system.children(os.getpid())) - self._known:
            system.kill_family(pid)
            self._known.add(pid)
            self._dying[pid] = clock.monotonic() + _TIME_TO_DIE

    def _end(self) -> NoReturn:
        """The agent is gone. So are the workers, but not the processes that had left their groups."""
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
