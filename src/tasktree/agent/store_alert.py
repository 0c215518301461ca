"""Tells people that the store is away. These messages cannot go through the outbox, which is in the store."""

from __future__ import annotations

import functools
import logging

from tasktree import protocol
from tasktree.agent.store_access import StoreAccess
from tasktree.dispatch.processes.pending_requests import Answer, PendingRequest
from tasktree.dispatch.processes.pool import Pool
from tasktree.host import clock
from tasktree.notify import messages
from tasktree.notify.recipients import label_of
from tasktree.settings import Settings
from tasktree.tasks.policy import default_audience
from tasktree.text.secrets import Secrets
from tasktree.text.timewords import lasting

_TRY_AGAIN_AFTER = 60.0
_MOST_ATTEMPTS = 60

log = logging.getLogger("tasktree")


class StoreAlert:
    """The messages are kept in memory only. For each recipient, a newer one replaces one that has not gone out."""

    def __init__(self, access: StoreAccess, pool: Pool) -> None:
        self._access = access
        self._pool = pool
        self._told_at: float | None = None
        self._unsent: dict[str, tuple[str, int, float]] = {}
        """By channel: the payload, the attempts so far, and the monotonic time of the next."""
        self._pending: dict[str, PendingRequest] = {}

    def tick(self, settings: Settings) -> None:
        now = clock.monotonic()
        self._look(settings, now)
        for pending in list(self._pending.values()):
            pending.watch()
        for channel, (payload, attempts, at) in list(self._unsent.items()):
            if at <= now and channel not in self._pending:
                from tasktree.notify.sending import TIME_ALLOWED

                del self._unsent[channel]
                then = functools.partial(self._finish, settings, channel, payload, attempts + 1)
                message = protocol.SendMessage(channel, payload)
                self._pending[channel] = PendingRequest(self._pool, message, TIME_ALLOWED, then)
                self._pending[channel].start()

    def close(self) -> None:
        while self._pending:
            self._pending.popitem()[1].abandon()

    def _look(self, settings: Settings, now: float) -> None:
        trouble, away = self._access.trouble, now - self._access.trouble_since
        who = f"The agent on {settings.server}"
        if trouble is None:
            if self._told_at is not None:
                self._told_at = None
                self._tell(settings, "success", "The store is back", f"{who} can use the store again.")
            return
        if self._told_at is None:
            is_due, title = away >= settings.late_after, "The store is away"
        else:
            is_due, title = 0 < settings.remind_after <= now - self._told_at, "The store is away (reminder)"
        if is_due:
            self._told_at = now
            body = f"{who} has been unable to use the store for {lasting(away)}, so it starts no jobs.\n\n{trouble}"
            self._tell(settings, "failure", title, body)

    def _tell(self, settings: Settings, kind: str, title: str, body: str) -> None:
        audience = default_audience(settings)
        if ("failure" if kind == "failure" else "recovery") in audience["notify_on"]:
            message = messages.Notification(kind, title, body)
            for channel, payload in messages.to_site(settings, audience["notify"], message):
                self._unsent[channel] = payload, 0, 0.0

    def _finish(self, settings: Settings, channel: str, payload: str, attempts: int, answer: Answer) -> None:
        del self._pending[channel]
        if answer.error:
            error = Secrets(settings.secrets).hide(answer.error)
            log.warning("A message about the store was not sent to %s: %s", label_of(channel), error)
            if not answer.is_permanent and attempts < _MOST_ATTEMPTS:
                self._unsent.setdefault(channel, (payload, attempts, clock.monotonic() + _TRY_AGAIN_AFTER))
