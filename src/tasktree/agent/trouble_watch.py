"""Looks for trouble every few seconds, on a thread and a connection of its own, and logs and announces it."""

from __future__ import annotations

import contextlib
import logging
import threading
from collections.abc import Callable, Sequence

from tasktree.agent.reader import SiteUpdate
from tasktree.host import clock
from tasktree.scheduling.site_store import store_of
from tasktree.settings import Settings
from tasktree.store.database import Store, StoreError, Transaction
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRecord, AgentRole
from tasktree.trouble import finding
from tasktree.trouble.announcing import Announcement
from tasktree.trouble.deadlines import DeadlineWatch
from tasktree.trouble.model import Trouble, TroubleKind
from tasktree.trouble.schedules import ScheduleIndex

_CHECK_EVERY = 3.0
_PAUSE_PER_CHECK = 50
_LONGEST_PAUSE = 10.0
_PATIENCE = 2.0
_MOST_LOGGED = 20
_SHARE_FOR_DEADLINES = 0.007
"""The share of one core's time that watching deadlines may take."""

log = logging.getLogger("tasktree")


class TroubleWatch:
    def __init__(self, me: AgentRecord, on_messages: Callable[[], object]) -> None:
        """`on_messages` is called, from any thread, when messages were queued."""
        self._me = me
        self._on_messages = on_messages
        self._index: ScheduleIndex | None = None
        self._store: Store | None = None
        self._thread: threading.Thread | None = None
        self._check_at = 0.0
        self._deadlines = DeadlineWatch(_SHARE_FOR_DEADLINES)
        self._logged: dict[object, float] = {}
        self._trees_differed = False

    def load(self, update: SiteUpdate) -> None:
        changed = [each.schedule for each in update.changed]
        if update.settings or self._index is None:
            self._index = ScheduleIndex(changed, settings=update.settings)
        else:
            self._index.update(changed, update.removed)

    def tick(self, settings: Settings) -> None:
        """Start a check if one is due, and return at once."""
        if clock.monotonic() >= self._check_at and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(
                target=self._check, args=(settings, self._deadlines), name="tasktree-trouble", daemon=True
            )
            self._thread.start()

    def check_now(self, settings: Settings) -> None:
        self._join()
        self._check(settings, DeadlineWatch())

    def stop(self) -> None:
        self._join()
        if self._store:
            self._store.close()

    def _join(self) -> None:
        if self._thread:
            self._thread.join()

    def _check(self, settings: Settings, deadlines: DeadlineWatch) -> None:
        began = clock.monotonic()
        with contextlib.suppress(StoreError):  # The agent's loop reports a store that is away.
            if self._index is not None:
                self._store = self._store or store_of(settings, patience=_PATIENCE, follow=False)
                self._look(self._store, settings, self._index, deadlines)
        # With thousands of entries a check takes long, and is then made less often.
        pause = min((clock.monotonic() - began) * _PAUSE_PER_CHECK, _LONGEST_PAUSE)
        self._check_at = began + max(pause, min(_CHECK_EVERY, settings.late_after)) - 0.1

    def _look(self, store: Store, settings: Settings, index: ScheduleIndex, deadlines: DeadlineWatch) -> None:
        with store.read() as tx:
            found = finding.find(store, tx, settings, index, deadlines)
            has_news = not Announcement(tx, settings, found, index).is_empty
            must_announce = has_news and self._announces(store, tx)
        self._log(found, settings, tx.now)
        if must_announce:
            with store.write() as tx:
                Announcement(tx, settings, found, index).save()
            if tx.wake_agents:
                self._on_messages()

    def _announces(self, store: Store, tx: Transaction) -> bool:
        """Whether this agent sends the messages. Two with different files would raise and clear an alarm by turns."""
        live = [each for each in agents.responsive(store, tx) if each.role != AgentRole.SINGLE]
        first = min(live, key=lambda each: (not each.leads, each.role != AgentRole.SERVICE), default=None)
        return first is not None and first.id == self._me.id

    def _log(self, found: Sequence[Trouble], settings: Settings, now: float) -> None:
        """Log each entry once, and again every `remind_after`."""
        # Two agents read an edit of the same files a moment apart, so a difference counts from its second sighting.
        others = [each for each in found if each.kind is not TroubleKind.TREES_DIFFER]
        lasting = found if self._trees_differed else others
        self._trees_differed = len(others) < len(found)
        logged: dict[object, float] = {}
        lines = []
        for trouble in lasting:
            if (subject := _subject(trouble)) in logged:
                continue
            last = self._logged.get(subject, now if self._was_logged_at_once(trouble) else None)
            if last is None or 0 < settings.remind_after <= abs(now - last):
                lines.append(trouble.message)
                last = now
            logged[subject] = last
        self._logged = logged
        for line in lines[:_MOST_LOGGED]:
            log.warning("%s", line)
        if len(lines) > _MOST_LOGGED:
            log.warning("`tasktree status` shows %s more.", f"{len(lines) - _MOST_LOGGED:,}")

    def _was_logged_at_once(self, trouble: Trouble) -> bool:
        """A broken file is logged as it is read, and a failure as it happens."""
        if trouble.kind in (TroubleKind.FAILING, TroubleKind.UNDELIVERED):
            return (trouble.since or 0) >= self._me.started
        return trouble.kind is TroubleKind.INVALID


def _subject(trouble: Trouble) -> object:
    if trouble.kind is TroubleKind.LATE and trouble.schedule is None:
        # One subject for all, since a different one-off job is first in the queue at each check.
        return TroubleKind.LATE
    return trouble.key, trouble.job_id if trouble.kind is TroubleKind.STUCK else None
