"""The agent's use of the store: riding out its outages, going by its clock, and saving it if its file is deleted."""

from __future__ import annotations

import contextlib
import filecmp
import logging
from collections.abc import Callable
from pathlib import Path

from tasktree.errors import TasktreeError, short_path
from tasktree.host import clock
from tasktree.scheduling.restoring import restore_store
from tasktree.scheduling.site_store import store_of
from tasktree.settings import Settings
from tasktree.store.database import LockTimeoutError, NeedsSiteLock, Store, StoreError, Transaction
from tasktree.store.maintenance import backup
from tasktree.store.servers.clock_jumps import ClockJumps
from tasktree.store.state_folder import make_state

_LOCK_PATIENCE = 0.5
_RETRY_AFTER = 0.5
_MOST_LOCK_TIMEOUTS = 4

log = logging.getLogger("tasktree")


class StoreAccess:
    def __init__(self, settings: Settings) -> None:
        # This makes or upgrades the store, with more patience than the agent's own connection has.
        store_of(settings).close()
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
        """Run `work` in a transaction. If the store is away, that is logged, and `retry_at` says when to try again.

        Unless `locked`, the site's lock is taken only if the work turns out to need it.
        """
        try:
            self._write(work, locked=locked)
        except StoreError as error:
            if self.trouble is None:
                self.trouble_since = clock.monotonic()
            if str(error) != self.trouble:
                cause = str(error).rstrip(".")
                log.error("%s. Jobs run on, and their outcomes are kept until it is back.", cause)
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


def save_removed_store(store: Store, settings: Settings) -> None:
    """Save a copy of a deleted store, through the connection that is still open. Not if the whole site has gone."""
    if not (store.was_replaced() and settings.file.exists()):
        return
    with contextlib.suppress(OSError, LookupError):
        folder = make_state(settings.state_folder, settings.group) / "backups"
        folder.mkdir(0o700, exist_ok=True)
        copy = folder / f"removed-{clock.to_datetime(clock.now()):%Y%m%dT%H%M%S.%f}Z.db"
        draft = copy.with_name(f".{copy.name}")  # Another agent must not find it half written.
        if store.save_removed(draft):
            log.error(
                "What the removed store held is saved as %s. The next agent goes on from it, unless something "
                "has been added to the new store by then.",
                short_path(draft.rename(copy)),
            )


def restore_removed_store(settings: Settings) -> None:
    """Restore the saved copy of a deleted store, if the new store is empty. Otherwise nothing is planned."""
    try:
        copies = backup.copies_of_removed(settings.state_folder) if isinstance(settings.store, Path) else []
        if not copies or not all(filecmp.cmp(copies[0], each, shallow=False) for each in copies[1:]):
            return
        with store_of(settings) as store:
            if not backup.is_empty(store):
                return
        restore_store(settings, copies[0], f"the agent on {settings.server}", only_if_empty=True).unlink()
    except (OSError, TasktreeError) as error:
        log.error("The saved copy of the removed store was not restored: %s", error)
    else:
        log.warning("The store had been removed, and was restored from the copy that an agent saved.")
