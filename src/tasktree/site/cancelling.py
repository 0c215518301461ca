"""Cancelling all the jobs that one `tasktree run` queued."""

from __future__ import annotations

from collections.abc import Sequence

from tasktree import reasons
from tasktree.scheduling import transitions
from tasktree.site.core import Site
from tasktree.store import audit, queue
from tasktree.store.records import JobRecord


def cancel_active(site: Site, jobs: Sequence[JobRecord], who: str) -> None:
    """In one commit, so that none starts in the place of another. Finished ones are left alone."""
    ids = {job.id for job in jobs}
    with site.writable_store().write() as tx:
        if active := [job for job in queue.active(tx, {job.series for job in jobs}) if job.id in ids]:
            transitions.cancel(tx, site.settings, active, reasons.of(reasons.Code.CANCELLED, who=who))
            more = f" and {len(active) - 1:,} more" if active[1:] else ""
            audit.add(tx, who, "cancel", audit.job_target(active[0]) + more)
