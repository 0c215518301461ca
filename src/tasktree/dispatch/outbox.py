"""Works through the outbox, messages and `job:ended` events, in workers of its own so that no job is delayed."""

from __future__ import annotations

import functools
import logging
import math
from collections import deque

from tasktree import protocol
from tasktree.dispatch.processes.pending_requests import Answer, PendingRequest
from tasktree.dispatch.processes.pool import Pool
from tasktree.host import clock
from tasktree.notify.recipients import label_of
from tasktree.store.database import Transaction
from tasktree.store.operating import alarms, outbox
from tasktree.store.operating.outbox import OutboxEntry, OutboxKind
from tasktree.text.secrets import Secrets

_AT_ONCE = {OutboxKind.EVENT: 1, OutboxKind.MESSAGE: 8}
"""Events keep their order. Each message is for another recipient, so a slow one holds up no other."""
_EVENT_SECONDS = 60.0
_TAKEN_AT_ONCE = 100
_FIRST_RETRY = 2.0
_FEWEST_ATTEMPTS = 3
_LIFETIME = 3 * 86400
"""The seconds after which a message is given up, counted from when it was queued, so that a backlog does not grow."""

log = logging.getLogger("tasktree")


class Outbox:
    """Works through the entries of one kind."""

    def __init__(self, kind: OutboxKind, agent: str, pool: Pool) -> None:
        self.secrets = Secrets(())
        self._kind = kind
        self._agent = agent
        self._pool = pool
        self._taken: deque[OutboxEntry] = deque()
        self._pending: dict[int, PendingRequest] = {}
        self._done: list[int] = []
        self._failed: list[OutboxEntry] = []
        self._problems: dict[str, str | None] = {}
        """For each channel that was tried since the last save, why its message was not sent."""

    @property
    def is_idle(self) -> bool:
        return not (self._taken or self._pending or self._done or self._failed)

    @property
    def wants_store(self) -> bool:
        return not self._taken and bool(self._done or self._failed)

    def save(self, tx: Transaction, *, take_more: bool) -> None:
        outbox.done(tx, self._done)
        for entry in self._failed:
            outbox.postpone(tx, entry.id, _FIRST_RETRY * 2 ** min(entry.attempts, 20))
        if self._problems:
            alarms.note_deliveries(tx, self._problems)
        more = (take_more or self.wants_store) and not self._taken
        taken = outbox.take(tx, self._kind, self._agent, _TAKEN_AT_ONCE, self._pending.keys()) if more else []

        def saved() -> None:
            self._done, self._failed, self._problems = [], [], {}
            self._taken += taken

        tx.afterwards.append(saved)

    def proceed(self) -> float:
        """Start the next entries, and end those that hang. Returns the monotonic time to be called again by."""
        for pending in list(self._pending.values()):
            pending.watch()
        while self._taken and len(self._pending) < _AT_ONCE[self._kind]:
            entry = self._taken.popleft()
            finish = functools.partial(self._finish, entry)
            pending = self._pending[entry.id] = PendingRequest(self._pool, *self._request(entry), finish)
            pending.start()
        return min((pending.deadline for pending in self._pending.values()), default=math.inf)

    def close(self) -> None:
        """Stop the entries in hand. They stay in the store for the next agent."""
        while self._pending:
            self._pending.popitem()[1].abandon()

    def _request(self, entry: OutboxEntry) -> tuple[protocol.Request, float]:
        if self._kind is OutboxKind.EVENT:
            return protocol.FireEvent(entry.channel, entry.payload), _EVENT_SECONDS
        from tasktree.notify.sending import TIME_ALLOWED

        return protocol.SendMessage(entry.channel, entry.payload), TIME_ALLOWED

    def _finish(self, entry: OutboxEntry, answer: Answer) -> None:
        del self._pending[entry.id]
        error = answer.error and self.secrets.hide(answer.error)
        hopeful = entry.attempts + 1 < _FEWEST_ATTEMPTS or clock.now() - entry.created < _LIFETIME
        again = bool(error) and self._kind is OutboxKind.MESSAGE and hopeful and not answer.is_permanent
        self._failed.append(entry) if again else self._done.append(entry.id)
        if self._kind is OutboxKind.EVENT:
            for line in self.secrets.hide(answer.output).splitlines():
                log.info("job:ended: %s", line)
            if error:
                log.error("A job:ended handler failed: %s", error)
        elif error:
            outlook = "it will be tried again" if again else "giving up"
            problem = f"A message to {label_of(entry.channel)} was not sent; {outlook}: {error}"
            self._problems[entry.channel] = problem
            log.warning("%s", problem)
        else:
            self._problems[entry.channel] = None
