"""Who did what, on the pages or the command line."""

from __future__ import annotations

from tasktree.site.core import Site
from tasktree.store import audit
from tasktree.store.audit import Act


def latest(site: Site, limit: int, before: int | None = None) -> list[Act]:
    """Newest first, from below the id `before`."""
    with site.store.read() as tx:
        return audit.latest(tx, limit, before)
