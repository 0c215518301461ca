"""Reading schedules' active jobs from the store, in the form that `planner.overlap` decides on."""

from __future__ import annotations

from collections.abc import Collection

from tasktree.planner.overlap import ActiveJob, ActiveJobs, Arrears
from tasktree.store.active import queue_heads
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, Source, Stage
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason


def of(tx: Transaction, series: Collection[str]) -> dict[tuple[str, str], ActiveJobs[JobRecord]]:
    """The active jobs of each series and slot. Steps that wait for their `After` are left out."""
    if not series:
        return {}
    found = {job.id: (job, None) for job in queue_heads.of(tx, series)} | queue_heads.with_arrears(tx, series)
    active: dict[tuple[str, str], list[ActiveJob[JobRecord]]] = {}
    for job, arrears in found.values():
        if job.stage != Stage.UPSTREAM:
            due = job.due if job.source == Source.SCHEDULE else None
            running = (job.stage or 0) >= Stage.CLAIMED
            each = ActiveJob(job, arrears_of(job, arrears), due, job.attempt, running, job.started)
            active.setdefault((job.series, job.slot), []).append(each)
    return {place: ActiveJobs(jobs) for place, jobs in active.items()}


def arrears_of(job: JobRecord, stored: str | None) -> Arrears | None:
    """A job's `Arrears`. Jobs from code and retries by hand count as a backfill: they have no occurrence skipped."""
    # A step that waits again after a retry has no RETRY_BY_HAND cause, but is known by its earlier judgement.
    is_retried = job.code is Code.RETRY_BY_HAND or job.judgement is not None
    if job.source in (Source.BACKFILL, Source.API) or (job.due is not None and is_retried):
        return Arrears.BACKFILL
    return Arrears(stored) if stored else None


def overlap(slot_jobs: ActiveJobs[JobRecord]) -> Reason:
    """Why an occurrence is skipped, naming the job in its way that is furthest along."""
    if not slot_jobs.in_the_way:
        return reasons.of(Code.OVERLAP)
    first = max(slot_jobs.in_the_way, key=lambda each: (each.job.stage or 0, -each.job.id))
    return reasons.of(Code.OVERLAP, job=first.job.handle, state="running" if first.running else "queued")


DISPLACED = reasons.of(Code.OVERLAP, displaced=True)
"""Why a run is skipped that was still waiting for a backfill or a catch-up when the next one fell due."""
