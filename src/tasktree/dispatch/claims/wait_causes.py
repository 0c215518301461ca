"""Working out, as jobs are claimed, what they waited for."""

from __future__ import annotations

import math
from collections import deque

from tasktree.planner import waits
from tasktree.planner.waits import OtherRun, Outage
from tasktree.store.active import claims
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord
from tasktree.text import reasons
from tasktree.text.reasons import Reason

_KEPT_OUTAGES = 50
_MOST_RUNS = 200


class WaitCauses:
    def __init__(self) -> None:
        self._outages: deque[Outage] = deque(maxlen=_KEPT_OUTAGES)

    def note_outage(self, reason: Reason, start: float, end: float) -> None:
        """This agent could start nothing between these moments, by the store's clock."""
        self._outages.append(Outage(reason, start, end))

    def of(self, tx: Transaction, jobs: list[JobRecord], server: str) -> list[str | None]:
        """The `waits` of each job: None unless it has waited noticeably."""
        since_when = [max(job.created, job.ready_at) for job in jobs]
        earliest = min(since_when, default=math.inf)
        if tx.now - earliest <= waits.NOTICEABLE:
            return [None] * len(jobs)
        runs = [
            OtherRun(
                job,
                job.handle,
                job.name,
                (job.server or "").casefold(),
                job.started or 0,
                job.ended or tx.now,
            )
            for job in claims.long_runs(tx, earliest, _MOST_RUNS)
        ]
        outages = [outage for outage in self._outages if outage.end > earliest]
        series_that_ran = {run.job.series for run in runs}
        known: dict[object, str | None] = {}
        found = []
        for job, since in zip(jobs, since_when, strict=True):
            # In a burst, thousands of jobs have waited alike.
            key = (
                round(since, 1),  # As exactly as a wait is stored.
                job.sync,
                job.mutex,
                job.pool,
                job.pinned,
                job.unblocked,
                job.serial,
                job.serial and job.series in series_that_ran and (job.series, job.slot),
            )
            if key not in known and tx.now - since > waits.NOTICEABLE:
                causes = waits.causes(job, server.casefold(), (since, tx.now), runs, outages, job.unblocked)
                known[key] = reasons.dump_waits(causes)
            found.append(known.get(key))
        return found
