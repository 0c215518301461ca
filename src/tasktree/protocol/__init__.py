"""The messages between the agent and its worker processes: all that `dispatch` and `worker` share.

Each message is MessagePack after four bytes that give its length. Users' values travel inside them as JSON text,
which the agent never has to parse.
"""

from __future__ import annotations

import functools
import struct
from typing import Any, Generic, TypeVar

import msgspec

from tasktree.store.records import JobRecord, UpstreamJob

LONGEST_MESSAGE = 64 << 20
KEPT_MESSAGES = 1000
"""How many of a job's own messages are kept."""
BUILT_IN = "tasktree.commands."
"""Begins the Type of a job that runs none of the site's code."""

_LENGTH = struct.Struct("<I")
_encode = msgspec.msgpack.Encoder().encode

M = TypeVar("M")


class Message(msgspec.Struct, tag=True, tag_field="message", array_like=True, gc=False):
    pass


# To a template, the process that workers are forked from.


class Setup(Message):
    """The first message. Paths are as `os.fsencode` gives them."""

    settings: bytes
    """Pickled, with their secrets. They only ever go from an agent to a process that it has started."""
    code: list[bytes]
    overlays: list[bytes]
    """The content folders of the active features."""
    has_preloads: bool


class Fork(Message):
    """It comes with the new worker's channel, output, parent pipe and batch pipe."""


class Reap(Message):
    """Asks how a worker ended. Until then its process id cannot be reused, so the agent can safely signal it."""

    pid: int


# From a template.


class Built(Message):
    problem: str | None
    """None, or why workers must not be forked from this template."""


class Exited(Message):
    pid: int
    code: int | None
    """Negative for a signal. None if the process is stuck in the kernel."""
    cpu_seconds: float
    peak_memory: int


# To a worker.


class JobOrder(Message):
    job: JobRecord
    spec: str
    properties: str | None
    overrides: str | None
    mark: int
    """Where in the marks file to note that the job began."""
    after: list[UpstreamJob] | None = None
    last_success: int | None = None


class RunJobs(Message):
    """A batch. The worker begins each job after the first only by reading a byte from its batch pipe."""

    jobs: list[JobOrder]


class SendMessage(Message):
    channel: str
    payload: str


class FireEvent(Message):
    event: str
    payload: str


class CheckCall(Message):
    """Import a Type and see whether a call would fit it."""

    question: str
    """JSON, for `worker.checking`."""


class CallHook(Message):
    type: str
    method: str


class WorkItems(Message):
    """The answer to `TakeItems`: each item's id, payload and attempt."""

    items: list[tuple[int, str, int]]
    total: int
    processed: int
    until: float
    """The monotonic time from which the worker must begin none of these items but the first."""
    may_refuse: bool
    """Whether to hand them back and end, if the job's code has changed."""


class Acknowledged(Message):
    """The answer to `Hide`."""


# From a worker.


class Started(Message):
    pid: int


class Declined(Message):
    """The worker did nothing, and must be replaced."""

    template_is_stale: bool


class Progress(Message):
    processed: int | None = None
    total: int | None = None
    messages: list[str] = []


class Raised(Message):
    """The exception that ended a job."""

    type: str
    text: str
    is_listed: bool = False
    """Whether `Retry on` names its class."""
    asks_for_retry: bool = False
    retry_after: float | None = None


class Done(Message):
    """The end of a job or a request."""

    error: str | None = None
    traceback: str | None = None
    raised: Raised | None = None
    is_permanent: bool = False
    """For a request: whether trying again would not help."""
    result: str | None = None
    properties: dict[str, str | None] | None = None
    """By each changed property's name as JSON: the JSON to save, or None to forget it."""
    progress: Progress | None = None
    seconds: float = 0
    """How long the job took. 0 for a worker's first job, whose imports say nothing about further jobs."""
    cpu_seconds: float = 0
    never_slept: bool = False
    """Whether it waited for nothing but a free core. False where the system does not tell."""
    peak_memory: int = 0
    was_terminated: bool = False
    was_cancelled: bool = False
    """By Ctrl-C, under `run --here`."""
    is_reusable: bool = False
    is_last: bool = False
    """Whether the worker is exiting. The job then ends only once the process has, and has let go of its files."""
    next_began: float | None = None
    """The monotonic time at which the worker went on to the next job of its batch."""


class Terminated(Message):
    """The worker was sent SIGTERM during a job."""


class HandlerFailed(Message):
    text: str


class Hide(Message):
    """A secret that the job has read, which must be hidden in all that is stored."""

    text: bytes


class Awaiting(Message):
    """The jobs that the running job now waits for."""

    jobs: list[int]


class TakeItems(Message):
    """Settle the work items that the job holds, and ask for more."""

    type: str
    most: int
    last: int
    """The id of the last item that the job dealt with, or 0. Those after it go back."""


class ItemFailed(Message):
    item: int
    error: str
    was_stopped: bool
    asks_for_retry: bool = False
    retry_after: float | None = None


Request = SendMessage | FireEvent | CheckCall | CallHook
ToTemplate = Setup | Fork | Reap
FromTemplate = Built | Exited
ToWorker = RunJobs | Request | WorkItems | Acknowledged
FromWorker = (
    Started
    | Declined
    | Progress
    | Done
    | Terminated
    | HandlerFailed
    | Hide
    | Awaiting
    | TakeItems
    | ItemFailed
)


def encode(message: Message) -> bytes:
    data = _encode(message)
    return _LENGTH.pack(len(data)) + data


def sendable(text: str) -> str:
    """The text with lone surrogates escaped. MessagePack refuses them, and a file's name may hold some."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


@functools.cache  # Making one takes a millisecond.
def _decoder_of(kinds: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kinds, strict=False)  # SQLite gives a record's booleans as 0 and 1.


class Decoder(Generic[M]):
    """Turns a stream of bytes into messages."""

    def __init__(self, kinds: Any) -> None:
        self._decode = _decoder_of(kinds).decode
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[M]:
        """The messages that are now complete. Raises ValueError for bytes that are no message."""
        buffer, start, messages = self._buffer, 0, []
        buffer += data
        while len(buffer) - start >= _LENGTH.size:
            (length,) = _LENGTH.unpack_from(buffer, start)
            if length > LONGEST_MESSAGE:
                raise ValueError(f"a message of {length:,} bytes")
            if len(buffer) < (end := start + _LENGTH.size + length):
                break
            messages.append(self._decode(buffer[start + _LENGTH.size : end]))
            start = end
        del buffer[:start]
        return messages
