"""Having a worker do something that is no job: send a message, call handlers, check a Type."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from typing import NamedTuple, Self

from tasktree import protocol
from tasktree.dispatch.loop import Loop
from tasktree.dispatch.processes.pool import Pool
from tasktree.dispatch.processes.worker_process import Death, Worker
from tasktree.host import clock
from tasktree.protocol import FromWorker, Request, Setup

_KEPT_OUTPUT = 1 << 16
_MOST_FALSE_STARTS = 3
_TRY_AGAIN_AFTER = 1.0
_MOST_REFUSALS = 30


class Answer(NamedTuple):
    error: str | None
    output: str
    result: str | None = None
    is_permanent: bool = False
    """Whether trying again would not help."""


class PendingRequest:
    """A request to a worker that has not been answered yet."""

    def __init__(
        self, pool: Pool, request: Request, seconds: float, then: Callable[[Answer], object]
    ) -> None:
        self.deadline = clock.monotonic() + seconds
        self._pool = pool
        self._request = request
        self._seconds = seconds
        self._then: Callable[[Answer], object] | None = then
        self._worker: Worker | None = None
        self._output = b""
        self._false_starts = self._refusals = 0
        self._try_again_at = math.inf

    def start(self) -> None:
        self._try_again_at = math.inf
        try:
            site_code = not isinstance(self._request, protocol.SendMessage)
            self._worker = self._pool.take(type(self._request), site_code=site_code)
        except OSError as error:
            self._refusals += 1  # Wait, as a job would, since a shortage of descriptors may pass.
            self._try_again_at = clock.monotonic() + _TRY_AGAIN_AFTER
            if self._refusals > _MOST_REFUSALS or self._try_again_at >= self.deadline:
                self._answer(f"no worker could be started: {error}")
        else:
            self._worker.assign(self)

    def watch(self) -> None:
        if clock.monotonic() >= self.deadline:
            self._answer(f"it did not finish within {self._seconds:g} s")
            self.abandon()
        elif self._then and clock.monotonic() >= self._try_again_at:
            self.start()

    def abandon(self) -> None:
        """Kill its worker, and give no answer."""
        worker, self._worker, self._then = self._worker, None, None
        if worker:
            worker.task = None
            worker.kill()

    def on_ready(self, worker: Worker) -> None:
        worker.send(self._request)

    def on_output(self, data: bytes) -> None:
        self._output = (self._output + data)[-_KEPT_OUTPUT:]

    def on_message(self, message: FromWorker) -> None:
        worker = self._worker
        assert worker
        if isinstance(message, protocol.Done):
            self._worker = None
            self._pool.give_back(worker, reusable=message.is_reusable)
            self._answer(message.error, message.result, is_permanent=message.is_permanent)
        elif isinstance(message, protocol.Declined):
            if message.template_is_stale:
                self._pool.replace_template_of(worker)
            self._pool.give_back(worker, reusable=False)
            self.start()

    def on_death(self, death: Death) -> None:
        worker, self._worker = self._worker, None
        self._false_starts += 1
        if worker and not worker.is_ready and self._false_starts <= _MOST_FALSE_STARTS:
            self.start()  # As when the template with the preloads could not be built.
        else:
            self._answer(self._pool.start_problem or f"its worker {death.how}")

    def _answer(self, error: str | None, result: str | None = None, *, is_permanent: bool = False) -> None:
        then, self._then = self._then, None
        if then:
            then(Answer(error, self._output.decode(errors="replace"), result, is_permanent))


class WorkerClient:
    """Asks workers on behalf of a command that has no agent, such as `validate`."""

    def __init__(self, setup: Setup) -> None:
        self._loop = Loop()
        self._marks = os.open(os.devnull, os.O_RDWR)
        self._pool = Pool(self._loop, self._marks, quiet=True)
        self._pool.configure(setup)

    def start(self) -> None:
        """Start the templates now, so that they load while the caller does other work."""
        self._pool.prepare(0)

    def ask(self, request: Request, *, seconds: float) -> Answer:
        """A worker that takes too long is killed."""
        answers: list[Answer] = []
        pending = PendingRequest(self._pool, request, seconds, answers.append)
        pending.start()
        try:
            while not answers:
                self._loop.wait(0.1)
                self._pool.tidy()
                pending.watch()
        finally:
            pending.abandon()
        return answers[0]

    def preload_problem(self) -> str | None:
        """Why jobs would have to do the config's `preload` and `django` themselves."""
        self.start()
        while self._pool.is_building:
            self._loop.wait(0.1)
            self._pool.tidy()
        self._pool.tidy()
        return self._pool.preload_problem

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()
        self._loop.close()
        os.close(self._marks)
