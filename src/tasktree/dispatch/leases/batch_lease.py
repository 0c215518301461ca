"""Holding a batch to its server's lease, so that its jobs have ended before another server could start them."""

from __future__ import annotations

from collections.abc import Iterable

from tasktree.dispatch.leases.lease_guard import LeaseGuard
from tasktree.dispatch.processes.worker_process import Worker
from tasktree.store import policy
from tasktree.store.records import JobRecord, Outcome
from tasktree.text import reasons
from tasktree.text.reasons import Code

LAPSED = Outcome.INTERRUPTED, reasons.of(Code.LEASE_LAPSED)


class BatchLease:
    def __init__(self, guard: LeaseGuard, began: float) -> None:
        self._guard = guard
        self._began = began

    def has_lapsed(self) -> bool:
        return self._guard.has_lapsed(self._began)

    def watch(self, worker: Worker) -> str | None:
        """Have the worker killed if the lease runs out.

        Returns None, or the reason why it must not be sent the jobs.
        """
        try:
            if worker.pid:
                self._guard.watch(worker.pid)
        except OSError as error:
            return error.strerror or str(error)
        return "this server's lease has run out" if self.has_lapsed() else None

    def release(self, worker: Worker) -> None:
        if worker.pid:
            self._guard.release(worker.pid)


def lease_for(jobs: Iterable[JobRecord], guard: LeaseGuard, began: float) -> BatchLease | None:
    return BatchLease(guard, began) if any(map(_needs_lease, jobs)) else None


def _needs_lease(job: JobRecord) -> bool:
    """Whether another server could take over the job, or what it holds, once this one is taken for dead."""
    rules = policy.load(job.policy)
    return bool(job.mutex or job.pool or rules.takes_work or job.attempt <= rules.retries)
