"""Saving what a store held when its file was deleted under the agent, as a careless deploy does."""

from __future__ import annotations

import contextlib
import logging

from tasktree import clock
from tasktree.errors import short_path
from tasktree.settings import Settings
from tasktree.store.database import Store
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
        if store.save_removed(copy):
            log.error(
                "What the removed store held has been saved. To go on from it: tasktree store restore %s",
                short_path(copy),
            )
