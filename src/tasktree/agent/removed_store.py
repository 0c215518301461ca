"""A store whose file is deleted under the agent, as by a careless deploy: saving it, and going on from it."""

from __future__ import annotations

import contextlib
import filecmp
import logging
from pathlib import Path

from tasktree.errors import TasktreeError, short_path
from tasktree.host import clock
from tasktree.scheduling.access import store_of
from tasktree.scheduling.restoring import restore_store
from tasktree.settings import Settings
from tasktree.store.database import Store
from tasktree.store.maintenance import backup
from tasktree.store.state_folder import make_state

log = logging.getLogger("tasktree")


def save_removed_store(store: Store, settings: Settings) -> None:
    """The agent's open connection can still read the file. Nothing is saved if the whole site has gone."""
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
    """Go on from the saved copy, if that loses nothing. If it stays, it is `store` trouble and nothing is planned."""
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
