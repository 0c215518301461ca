"""Winding an agent down: the grace period for its jobs, and the time left for its last commits and messages."""

from __future__ import annotations

import logging
import math

from tasktree.dispatch.dispatcher import Dispatcher
from tasktree.host import clock
from tasktree.store.records import Outcome
from tasktree.text import reasons
from tasktree.text.reasons import Code

_TIME_FOR_LAST_WRITES = 5.0

log = logging.getLogger("tasktree")


class Stopping:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.requests = 0
        """How often the agent has been asked to stop. A signal handler may raise it."""
        self.failure: str | None = None
        self._dispatcher = dispatcher
        self._grace_ends: float | None = None
        self._patience_ends = math.inf

    def give_up(self, reason: str) -> None:
        """Stop as for a signal, and then fail, so that a service manager starts another agent."""
        if not self.failure:
            self.failure, self.requests = reason, self.requests or 1

    def proceed(self, grace_period: float) -> None:
        if self._grace_ends is None:
            self._dispatcher.close()
            self._grace_ends = clock.monotonic() + grace_period
            if running := len(self._dispatcher.running.batches):
                log.info(
                    "Stopping. %s running job(s) have %s s to finish; a second signal ends them.",
                    running,
                    grace_period,
                )
        if self.requests > 1:
            self._dispatcher.stop_all((Outcome.INTERRUPTED, reasons.of(Code.AGENT_STOPPED)), at_once=True)
        elif clock.monotonic() >= self._grace_ends:
            self._dispatcher.stop_all(
                (Outcome.INTERRUPTED, reasons.of(Code.GRACE_PERIOD_OVER)), at_once=False
            )

    def is_over(self, *, idle: bool) -> bool:
        if self._grace_ends is None or self._dispatcher.running.batches:
            return False
        patience = _TIME_FOR_LAST_WRITES if self.requests == 1 else 0
        self._patience_ends = min(self._patience_ends, clock.monotonic() + patience)
        return idle or clock.monotonic() >= self._patience_ends
