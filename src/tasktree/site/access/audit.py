"""Who did what, on the pages or the command line."""

from __future__ import annotations

from collections.abc import Callable

from tasktree.site.core import Site
from tasktree.store.operating import audit
from tasktree.store.operating.audit import AuditEntry
from tasktree.tasks.schedule import Schedule

__all__ = ["AuditEntry"]

_SCANNED_AT_ONCE = 2000


def latest(
    site: Site, limit: int, before: int | None = None, wanted: Callable[[AuditEntry], bool] | None = None
) -> list[AuditEntry]:
    """The latest entries of the audit, newest first, from below the id `before`."""
    found: list[AuditEntry] = []
    step = _SCANNED_AT_ONCE if wanted else limit
    while len(found) < limit:
        # A transaction for each part, so that a long search holds up no other page.
        with site.store.read() as tx:
            part = audit.latest(tx, step, before)
        found += filter(wanted, part)
        if len(part) < step:
            break
        before = part[-1].id
    return found[:limit]


def schedule_target(site: Site, schedule: Schedule) -> str:
    """A schedule named in full: with its database, where the site has several."""
    several = len(site.settings.databases) > 1 and schedule.item is not None
    return f"{schedule.database}:{schedule.path}" if several else schedule.path
