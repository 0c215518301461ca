"""Who did what, on the pages or the command line."""

from __future__ import annotations

from tasktree.site.core import Site
from tasktree.store import audit
from tasktree.store.audit import Act
from tasktree.tasks.schedule import Schedule


def latest(site: Site, limit: int, before: int | None = None) -> list[Act]:
    """Newest first, from below the id `before`."""
    with site.store.read() as tx:
        return audit.latest(tx, limit, before)


def schedule_target(site: Site, schedule: Schedule) -> str:
    """A schedule named in full: with its database, where the site has several."""
    several = len(site.settings.databases) > 1 and schedule.item is not None
    return f"{schedule.database}:{schedule.path}" if several else schedule.path
