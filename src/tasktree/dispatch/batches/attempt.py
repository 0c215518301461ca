"""One attempt at a job, as the agent knows it from its start until its outcome is in the store.

Its output waits here on its way to the store: bounded in size, and without the config's secrets.
"""

from __future__ import annotations

import json
import math
from collections import deque
from collections.abc import Callable

from tasktree.api import payloads
from tasktree.dispatch.batches.work_feed import WorkFeed
from tasktree.host import clock
from tasktree.protocol import KEPT_MESSAGES, Done, Progress, TakeItems, WorkItems
from tasktree.scheduling.endings.transitions import error_reason
from tasktree.store import policy
from tasktree.store.active.claims import AttemptReport, Claim, Ending
from tasktree.store.logs import KEPT, Chunk
from tasktree.store.records import Outcome
from tasktree.store.servers.presence import Mark
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason
from tasktree.text.secrets import Secrets

OutcomeAndReason = tuple[Outcome, Reason | None]


class Output:
    def __init__(self, job: int, start: int, secrets: Secrets) -> None:
        self._job = job
        self.secrets = secrets
        self._start = start
        self._data = bytearray()
        self._held = b""
        self._head: Chunk | None = None

    def add(self, data: bytes) -> None:
        safe, self._held = self.secrets.hide_in_stream(self._held + data)
        self._data += safe
        if len(self._data) > 2 * KEPT:
            if self._start < KEPT:
                self._head = Chunk(self._job, self._start, bytes(self._data[: KEPT - self._start]))
            self._start += len(self._data) - KEPT
            del self._data[:-KEPT]

    def close(self) -> None:
        self._data += self._held
        self._held = b""

    def unsaved(self) -> list[Chunk]:
        rest = Chunk(self._job, self._start, bytes(self._data)) if self._data else None
        return [chunk for chunk in (self._head, rest) if chunk]

    def saved(self) -> None:
        self._start += len(self._data)
        self._data.clear()
        self._head = None


class Attempt:
    def __init__(self, claim: Claim, mark: int, secrets: Secrets, began: float, started: float) -> None:
        """`mark` is its place in the marks file. `began` is monotonic, and `started` is by the store's clock."""
        self.claim = claim
        self.job = claim.job
        self.policy = policy.load(self.job.policy)
        self.handle = self.job.handle
        self.mark = mark
        self.began = self.memory_measured = self.peak_measured = began
        self.deadline = began + self.policy.timeout if self.policy.timeout else math.inf
        self.secrets = secrets
        self.output = Output(self.job.id, claim.log_length, secrets)
        self.stopped_as: OutcomeAndReason | None = None
        """The outcome and reason of a stop that was asked for. They count whatever the job then returns."""
        self.outcome: Outcome | None = None
        self.reason: Reason | None = None
        self.duration = 0.0
        self.properties: dict[str, str | None] | None = None
        """Its changes to the property bag."""
        self.work: WorkFeed | None = None
        self.awaited: list[int] = []
        self.messages: deque[str] | None = None
        self.started = started
        self._processed: int | None = None
        self._total: int | None = None
        self._cpu_seconds: float | None = None
        self.peak_memory: int | None = None
        self._result: str | None = None
        self._traceback: str | None = None

    def hide(self, secret: str) -> None:
        self.secrets = self.output.secrets = self.secrets.including(secret)

    def note_progress(self, progress: Progress) -> None:
        if progress.processed is not None:
            self._processed, self._total = progress.processed, progress.total
        if progress.messages:
            self.messages = self.messages or deque(maxlen=KEPT_MESSAGES)
            self.messages += map(self.secrets.hide, progress.messages)

    def note_usage(self, cpu_seconds: float | None, memory: int | None) -> None:
        if cpu_seconds is not None:
            self._cpu_seconds = round((self._cpu_seconds or 0) + cpu_seconds, 6)
        if memory:
            self.peak_memory = max(self.peak_memory or 0, memory)

    def ask_for_items(
        self, request: TakeItems, send: Callable[[WorkItems], object], read_mark: Callable[[], Mark | None]
    ) -> None:
        work = self.work = self.work or WorkFeed(self.claim, read_mark)
        # A job that is started on arrival goes on while items come, so its timeout is for each item.
        timeout = self.policy.timeout if work.on_arrival else None

        def answer(items: WorkItems) -> None:
            if timeout and not self.stopped_as:
                self.deadline = items.until + timeout
            send(items)

        if timeout and not self.stopped_as:
            self.deadline = math.inf
        work.ask(request, answer)

    def take_report(self, done: Done) -> OutcomeAndReason:
        """Take in the worker's final report. Returns the attempt's outcome, unless it was stopped."""
        if done.progress:
            self.note_progress(done.progress)
        self.note_usage(done.cpu_seconds, done.peak_memory)
        self.properties, self._result = done.properties, done.result
        self._traceback = done.traceback and self.secrets.hide(done.traceback)
        if done.was_cancelled:
            return Outcome.CANCELLED, reasons.of(Code.CANCELLED, who="Ctrl-C")
        if done.was_terminated:
            return Outcome.FAILED, reasons.of(Code.TERMINATED)
        error = done.error or (self.work and self.work.failures())
        if error:
            return Outcome.FAILED, error_reason(error, done.raised, self.secrets.hide)
        return Outcome.SUCCEEDED, None

    def end(self, verdict: OutcomeAndReason, at: float | None = None) -> None:
        if self.stopped_as:
            self._traceback = None  # It would only show where the job was when it was stopped.
        self.outcome, self.reason = self.stopped_as or verdict
        self.duration = (at or clock.monotonic()) - self.began
        self.awaited = []
        self.output.close()

    def report(self) -> AttemptReport:
        shown = self._result and self.secrets.hide_in_json(payloads.as_json(self._result))
        processed, total = self._processed, self._total
        if self.work and self.work.total is not None:  # The worker's own reports lag, or die with it.
            processed, total = max(processed or 0, self.work.processed), max(total or 0, self.work.total)
        return AttemptReport(
            self.started,
            processed,
            total,
            json.dumps(list(self.messages)) if self.messages else None,
            self.awaited[0] if self.awaited else None,
            self._cpu_seconds,
            self.peak_memory,
            self._result,
            None if shown == self._result else shown,
            self._traceback,
        )

    def ending(self) -> Ending:
        assert self.outcome
        return Ending(self.job, self.outcome, self.reason, self.started + self.duration, self.report())
