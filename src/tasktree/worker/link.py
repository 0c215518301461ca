"""A worker's end of its socket to the agent."""

from __future__ import annotations

import os
import threading
from collections import deque

from tasktree import protocol
from tasktree.protocol import Progress, ToWorker


class AgentLink:
    """Any thread may send. In a process that a job has forked, sending does nothing."""

    def __init__(self, descriptor: int) -> None:
        # It takes a descriptor and no socket object, which Python would close too early as it shuts down.
        self._descriptor = descriptor
        self._pid = os.getpid()
        self._decoder: protocol.Decoder[ToWorker] = protocol.Decoder(ToWorker)
        self._received: deque[ToWorker] = deque()
        self._sending = threading.Lock()
        self._asking = threading.Lock()

    @property
    def is_in_forked_child(self) -> bool:
        return os.getpid() != self._pid

    def receive(self) -> ToWorker | None:
        """None once the agent has no more work."""
        while not self._received:
            if not (data := os.read(self._descriptor, 1 << 16)):
                return None
            self._received += self._decoder.feed(data)
        return self._received.popleft()

    def send(self, message: protocol.Message) -> None:
        if not self.is_in_forked_child:
            data = protocol.encode(message)
            with self._sending:
                while data:
                    data = data[os.write(self._descriptor, data) :]

    def ask(self, message: protocol.Message) -> ToWorker | None:
        if self.is_in_forked_child:
            return None
        with self._asking:
            self.send(message)
            return self.receive()

    def report(self, progress: Progress) -> None:
        self.send(progress)

    def hide(self, secret: str) -> None:
        self.ask(protocol.Hide(os.fsencode(secret)))  # Once it is acknowledged, the job may print it.

    def awaiting(self, jobs: list[int]) -> None:
        self.send(protocol.Awaiting(jobs))
