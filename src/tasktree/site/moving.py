"""Moving a site from SQLite to PostgreSQL."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from tasktree.errors import TasktreeError, short_path
from tasktree.scheduling.endings import recovery
from tasktree.scheduling.site_store import store_of
from tasktree.settings.keys import POSTGRESQL
from tasktree.site.core import Site
from tasktree.store.engines.sqlite import moved_marker
from tasktree.store.operating import audit
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRole


def copy_store(site: Site, url: str, who: str) -> tuple[str, dict[str, int]]:
    """Copy all or nothing. Returns the new store's name, without its password, and the rows of each table."""
    file = site.settings.store
    if not POSTGRESQL.match(url):
        raise TasktreeError("The store to copy to must be a URL, as postgresql://user@host/database.")
    if not isinstance(file, Path):
        raise TasktreeError(
            "This site's store is on PostgreSQL already. Copy while `store` still names the SQLite file."
        )
    if not file.exists():
        raise TasktreeError(f"There is no store {short_path(file)} to copy; just set `store` to the URL.")
    source = site.writable_store()
    with source.write() as tx:
        recovery.recover_dead(
            source, tx, site.settings, agents.new(site.settings.server, AgentRole.SINGLE, tx.now)
        )
    # Under the writers' lock, so that nothing is accepted that the copy would lack.
    with source.write() as tx:
        for agent in agents.unstopped(tx)[:1]:
            raise TasktreeError(
                f"An agent (process {agent.pid}) is using the store. Stop it first, or its runs would be repeated."
            )
        with store_of(dataclasses.replace(site.settings, store=url)) as target, target.write() as into:
            from tasktree.store.maintenance import copying

            if not copying.is_unused(into):
                raise TasktreeError(f"The store {target.label} is in use already; copy to an empty database.")
            counts = copying.copy(tx, into)
            audit.add(into, who, "copy store", short_path(file))
        Path(moved_marker(source.label)).touch()
    return target.label, counts
