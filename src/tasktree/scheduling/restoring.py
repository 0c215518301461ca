"""Restoring a site's store from a backup."""

from __future__ import annotations

import filecmp
from pathlib import Path

from tasktree.errors import TasktreeError, short_path
from tasktree.host import clock
from tasktree.scheduling.endings import recovery
from tasktree.scheduling.site_store import location_of, store_of
from tasktree.settings import Settings
from tasktree.store.database import StoreError
from tasktree.store.maintenance import backup
from tasktree.store.opening import file_of, run_folder_of
from tasktree.store.operating import audit
from tasktree.store.servers import agents, presence
from tasktree.store.state_folder import make_state


def restore_store(
    settings: Settings, file: Path, who: str, *, only_if_empty: bool = False, with_tokens: bool = False
) -> Path:
    """Restore all or nothing. Returns the copy that was made of the store as it stood."""
    location = location_of(settings)
    try:
        backup.check_kind(location, file)
        if _agent_is_up(settings):
            raise TasktreeError("An agent is using the store. Stop every agent, and then restore.")
        folder = make_state(settings.state_folder, settings.group) / "backups"
        folder.mkdir(0o700, exist_ok=True)
        keep_as = folder / f"before-restore-{clock.to_datetime(clock.now()):%Y%m%dT%H%M%S.%f}Z"
        # Several agents may each have saved the deleted store. All copies equal to this file count as restored.
        copies = backup.copies_of_removed(settings.state_folder)
        same = [each for each in copies if filecmp.cmp(each, file, shallow=False)]
        # An agent's copy of a deleted store is its last state, so it holds no token that was revoked later.
        with_tokens = with_tokens or bool(same)
        kept = backup.restore(location, file, keep_as, only_if_empty=only_if_empty, with_tokens=with_tokens)
        for copy in same:
            copy.rename(copy.with_name(copy.name.replace("removed", "restored")))
    except OSError as error:
        raise StoreError(f"{short_path(file)} was not restored: {error}.") from None
    with store_of(settings) as store, store.write() as tx:
        # These files were not made by a backup job.
        if not file.name.startswith(("before-restore-", "removed-", "restored-")):
            recovery.finish_backup_job(tx, settings, file)
        recovery.recover_restored(tx, settings)
        audit.add(tx, who, "restore store", short_path(file))
    return kept


def _agent_is_up(settings: Settings) -> bool:
    # Ask the agents' lock files, since the store may be too damaged to read.
    if isinstance(settings.store, Path):
        return presence.any_alive(run_folder_of(file_of(location_of(settings))))
    with store_of(settings, create=False) as store, store.read() as tx:
        return any(
            tx.now - agent.seen < agent.lease and agents.is_alive(store, agent) is not False
            for agent in agents.unstopped(tx)
        )
