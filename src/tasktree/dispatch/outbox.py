"""Does the errands of one kind, one at a time, in a worker of its own, so that they delay no job."""

from __future__ import annotations

import json
import logging
import math
from collections import deque
from typing import Any

from tasktree import clock
from tasktree.dispatch.pool import Pool, Worker
from tasktree.notify.recipients import label_of
from tasktree.secrets import Secrets
from tasktree.store import outbox
from tasktree.store.database import Transaction
from tasktree.store.outbox import Errand, Kind

_TIME_ALLOWED = 60.0
_BATCH = 100
_FIRST_RETRY = 2.0
_FEWEST_ATTEMPTS = 3
_LIFETIME = 3 * 86400
"""Counted from its cause, so that the messages behind one that never goes out do not pile up for ever."""
_KEPT_OUTPUT = 4000

log = logging.getLogger("tasktree")


class Courier:
    def __init__(self, kind: Kind, agent: str, pool: Pool, secrets: Secrets) -> None:
        self.kind = kind
        self.pool = pool
        self.secrets = secrets
        self._agent = agent
        self._queue: deque[Errand] = deque()
        self._worker: Worker | None = None
        self._deadline = math.inf
        self._output = b""
        self._done: list[int] = []
        self._failed: list[Errand] = []

    @property
    def idle(self) -> bool:
        return not (self._queue or self._done or self._failed)

    @property
    def wants_store(self) -> bool:
        return not self._queue and bool(self._done or self._failed)

    def save(self, tx: Transaction, *, take_more: bool) -> None:
        outbox.done(tx, self._done)
        for errand in self._failed:
            outbox.postpone(tx, errand.id, _FIRST_RETRY * 2**errand.attempts)
        more = (take_more or self.wants_store) and not self._queue
        taken = outbox.take(tx, self.kind, self._agent, _BATCH) if more else []

        def saved() -> None:
            self._done, self._failed = [], []
            self._queue += taken

        tx.afterwards.append(saved)

    def proceed(self) -> float:
        """Start the next errand, or end one that hangs. Returns the monotonic time to be called again by."""
        if self._worker and clock.monotonic() >= self._deadline:
            self._worker.kill()
        if self._queue and not self._worker:
            try:
                self._worker = self.pool.take(self)
            except OSError as error:
                log.error("No worker could be started for %ss: %s", self.kind, error)
                return math.inf
            errand = self._queue[0]
            self._deadline = clock.monotonic() + _TIME_ALLOWED
            self._worker.send(f"{self.kind}\t{json.dumps(errand.channel)}\t{errand.payload}\n".encode())
        return self._deadline

    def close(self) -> None:
        """The errand in hand is left for the next agent."""
        if self._worker:
            self._worker.task = None
            self._worker.kill()
        self.pool.close()

    def on_output(self, data: bytes) -> None:
        self._output = (self._output + data)[-_KEPT_OUTPUT:]

    def on_message(self, kind: str, body: Any) -> None:
        if kind in ("done", "stale") and self._worker:
            self.pool.give_back(self._worker, reusable=kind == "done" and not body.get("retire"))
            self._worker = None
            if kind == "done":
                self._finish(body.get("error"))

    def on_death(self, how: str) -> None:
        self._worker = None
        self._finish(f"it took over {_TIME_ALLOWED:g} s" if clock.monotonic() >= self._deadline else how)

    def _finish(self, error: str | None) -> None:
        errand = self._queue.popleft()
        output, self._output, self._deadline = self._output, b"", math.inf
        error = error and self.secrets.hide(error)
        hopeful = errand.attempts + 1 < _FEWEST_ATTEMPTS or clock.now() - errand.created < _LIFETIME
        again = bool(error) and self.kind is Kind.MESSAGE and hopeful
        self._failed.append(errand) if again else self._done.append(errand.id)
        if self.kind is Kind.EVENT:
            for line in self.secrets.hide(output.decode(errors="replace")).splitlines():
                log.info("job:ended: %s", line)
            if error:
                log.error("A job:ended handler failed: %s", error)
        elif error:
            outlook = "it will be tried again" if again else "giving up"
            log.warning("A message to %s was not sent; %s: %s", label_of(errand.channel), outlook, error)
