"""Cancelling several jobs: those of one `tasktree run`, those that handles name, or all of a task."""

from __future__ import annotations

from collections.abc import Sequence

from tasktree.errors import TasktreeError
from tasktree.host.garbage import collector_paused
from tasktree.scheduling.endings import transitions
from tasktree.site.core import Site
from tasktree.site.owed import report
from tasktree.site.runs import jobs
from tasktree.store.active import links, queue
from tasktree.store.database import batches
from tasktree.store.finished import periods
from tasktree.store.operating import audit
from tasktree.store.records import JobRecord
from tasktree.text import reasons


def of_handles(site: Site, handles: Sequence[str]) -> list[JobRecord]:
    """The jobs with these handles. If one of them has finished, all are refused."""
    with site.store.read() as tx:
        found = jobs.distinct_records(tx, handles)
    for job in found:
        if job.stage is None:
            raise TasktreeError(f"Job {job.handle} ({job.name}) has already finished: {job.outcome}.")
    return found


def of_name(site: Site, name: str) -> list[JobRecord]:
    """The task's active jobs."""
    scope = report.scope_of(site, name)
    with site.store.read() as tx:
        return periods.active(tx, scope)


@collector_paused()
def cancel_active(site: Site, some: Sequence[JobRecord], who: str) -> list[JobRecord]:
    """Cancel jobs, and return the new records of those that had not finished meanwhile.

    The last in the queue are cancelled first, so that none starts in the place of a cancelled job.
    """
    cancelled: list[JobRecord] = []
    for batch in batches(reversed(some)):
        with site.writable_store().write() as tx:
            ids = queue.active_among(tx, [job.id for job in batch])
            if active := [job for job in batch if job.id in ids]:
                transitions.cancel(tx, site.settings, active, reasons.of(reasons.Code.CANCELLED, who=who))
                if not cancelled:
                    audit.add(tx, who, "cancel", audit.job_target(active[-1], len(some) - 1))
                cancelled += links.records(tx, ids).values()
    return sorted(cancelled, key=lambda job: job.id)
