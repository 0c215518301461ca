"""The agent's use of the store: riding out its outages, and going by its clock."""

from __future__ import annotations

import logging
from collections.abc import Callable

from tasktree.host import clock
from tasktree.scheduling.access import store_of
from tasktree.settings import Settings
from tasktree.store.database import LockTimeoutError, NeedsSiteLock, StoreError, Transaction
from tasktree.store.servers.clock_jumps import ClockJumps

_LOCK_PATIENCE = 0.5
_RETRY_AFTER = 0.5
_MOST_LOCK_TIMEOUTS = 4

log = logging.getLogger("tasktree")


class StoreAccess:
    def __init__(self, settings: Settings) -> None:
        store_of(settings).close()  # Makes or upgrades it, waiting its turn.
        self.store = store_of(settings, patience=_LOCK_PATIENCE, follow=False)
        self.trouble: str | None = None
        """Why the last transaction failed, if it did."""
        self.trouble_since = clock.monotonic()
        self.retry_at = 0.0
        self._jumps = ClockJumps()
        with self.store.read() as tx:
            self._skew = tx.now - clock.now()

    def now(self) -> float:
        """By the store's clock."""
        return clock.now() + self._skew

    def as_monotonic(self, moment: float) -> float:
        return clock.monotonic() + moment - self.now()

    def write(self, work: Callable[[Transaction], object], *, locked: bool = True) -> None:
        """If the store cannot be used, that is logged, and `retry_at` says when to try again.

        Unless `locked`, the site's lock is taken only if the work turns out to need it.
        """
        try:
            self._write(work, locked=locked)
        except StoreError as error:
            if self.trouble is None:
                self.trouble_since = clock.monotonic()
            if str(error) != self.trouble:
                log.error(
                    "%s. Jobs run on, and their outcomes are kept until it is back.", str(error).rstrip(".")
                )
            self.trouble, self.retry_at = str(error), clock.monotonic() + _RETRY_AFTER
        else:
            if self.trouble:
                log.info("The store is back.")
            self.trouble = None

    def _write(self, work: Callable[[Transaction], object], *, locked: bool) -> None:
        timeouts = 0
        while True:
            try:
                with self.store.write() if locked else self.store.write_unlocked() as tx:
                    self._skew = tx.now - clock.now()
                    work(tx)
                return
            except NeedsSiteLock:
                locked = True
            except LockTimeoutError:
                timeouts += 1
                if locked or timeouts == _MOST_LOCK_TIMEOUTS:
                    raise

    def clock_jump(self, tx: Transaction) -> float:
        """By how many seconds the store's clock was set since the last call. Small corrections count as none."""
        jump = self._jumps.since_last(tx)
        if jump < -1:
            log.warning("The clock was set back by %.0f s.", -jump)
        return jump if abs(jump) > 1 else 0
