"""The agent's ends of the socket and pipes to one of its processes. They never block."""

from __future__ import annotations

import os
import socket
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Generic, TypeVar

from tasktree import protocol
from tasktree.dispatch.loop import Loop

READ_SIZE = 1 << 16
_BUFFER_SIZE = 1 << 19
"""Room for a whole batch and its reports, so that the worker need not wait while the agent commits."""

M = TypeVar("M")


def make_pipes(ours: ExitStack, theirs: ExitStack) -> tuple[socket.socket, int, list[int]]:
    """Make a new process's socket, its output pipe, and the parent pipe by which it notices the agent's death.

    Returns the agent's ends of the first two, and the process's ends of all three. The stacks close each side's ends.
    """
    end, its_end = socket.socketpair()
    ours.enter_context(end)
    for each in (end, its_end):
        each.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_SIZE)
    theirs.callback(os.close, channel := its_end.detach())
    output, its_output = os.pipe()
    ours.callback(os.close, output)
    theirs.callback(os.close, its_output)
    os.set_blocking(output, False)
    parent_pipe, held = os.pipe()
    ours.callback(os.close, held)
    theirs.callback(os.close, parent_pipe)
    return end, output, [channel, its_output, parent_pipe]


class Channel(Generic[M]):
    def __init__(
        self,
        loop: Loop,
        end: socket.socket,
        decoder: protocol.Decoder[M],
        on_message: Callable[[M], object],
        on_end: Callable[[], object],
    ) -> None:
        """`on_end` is called when the process has gone, or has written something that is no message."""
        self.is_open = True
        self._loop = loop
        self._socket = end
        self._decoder = decoder
        self._on_message = on_message
        self._on_end = on_end
        self._outgoing: deque[tuple[memoryview, Sequence[int]]] = deque()
        end.setblocking(False)
        loop.watch(end.fileno(), self.exchange)

    def send(self, message: protocol.Message, descriptors: Sequence[int] = ()) -> None:
        """The descriptors are closed here once they have been passed on."""
        self._outgoing.append((memoryview(protocol.encode(message)), descriptors))
        if not self.is_open:
            self._discard()
        elif len(self._outgoing) == 1:
            self._write()
            if self._outgoing:
                self._loop.watch_writing(self._socket.fileno(), True)

    def exchange(self) -> bool:
        """Write and read what can be. Returns whether more may be there to read."""
        if not self.is_open:
            return False
        if self._outgoing:
            self._write()
            self._loop.watch_writing(self._socket.fileno(), bool(self._outgoing))
        try:
            data = self._socket.recv(READ_SIZE)
            messages = self._decoder.feed(data)
        except BlockingIOError:
            return False
        except (OSError, ValueError):
            data, messages = b"", []
        for message in messages:
            if self.is_open:
                self._on_message(message)
        if not data:
            self._on_end()
        return self.is_open

    def finish_sending(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._loop.forget(self._socket.fileno())
            self._socket.close()
            self._discard()

    def _write(self) -> None:
        while self._outgoing:
            data, descriptors = self._outgoing[0]
            try:
                sent = (
                    socket.send_fds(self._socket, [data], descriptors)
                    if descriptors
                    else self._socket.send(data)
                )
            except BlockingIOError:
                return
            except OSError:  # The process is dead, as the next read will show.
                self._discard()
                return
            _close_all(descriptors)
            if sent < len(data):
                self._outgoing[0] = data[sent:], ()
            else:
                self._outgoing.popleft()

    def _discard(self) -> None:
        while self._outgoing:
            _close_all(self._outgoing.pop()[1])


def _close_all(descriptors: Sequence[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
