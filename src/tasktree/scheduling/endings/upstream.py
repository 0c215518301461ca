"""Reading the records of an upstream schedule for the planner, and saying why a step is skipped."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from tasktree.planner.steps import UpstreamHistory, UpstreamRecord
from tasktree.store.database import Transaction
from tasktree.store.finished import recent_runs
from tasktree.store.records import JobRecord, Outcome
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason


def timelines(
    tx: Transaction, asked: Iterable[tuple[str, int, bool]]
) -> Mapping[str, UpstreamHistory[JobRecord]]:
    return {series: UpstreamHistory(map(record_of, jobs)) for series, jobs in recent(tx, asked).items()}


def recent(
    tx: Transaction, asked: Iterable[tuple[str, int, bool]], *, finished: bool = False
) -> dict[str, list[JobRecord]]:
    """For each series, enough of its records to find the occurrence that a step waits for at each due time.

    Each item of `asked` is a series, a due time, and whether only the occurrence due exactly then is wanted. With
    `finished`, it reads back to a finished job, in case the active ones are passed over later.
    """
    earliest: dict[str, int] = {}
    looking_back = set()
    for series, due, exact in asked:
        if not exact:
            looking_back.add(series)
        earliest[series] = min(due, earliest.get(series, due))

    def counts(job: JobRecord) -> bool:
        return not (is_superseded(job) or (finished and job.stage is not None))

    return recent_runs.scheduled(tx, earliest, looking_back, counts)


def record_of(job: JobRecord) -> UpstreamRecord[JobRecord]:
    due = job.due or 0
    if job.outcome != Outcome.SKIPPED or not job.cause:
        return UpstreamRecord(due, due, job.slot, True, False, None, job)
    code, facts = reasons.first_cause(reasons.load(job.cause))
    passed_over, made_up = code in recent_runs.PASSED_OVER, facts.get("made_up")
    return UpstreamRecord(due, job.last_due or due, job.slot, job.skips is None, passed_over, made_up, job)


def is_superseded(job: JobRecord) -> bool:
    """Whether a step must wait for another occurrence instead: this one was passed over, or is made up for."""
    record = record_of(job)
    return record.passed_over or record.made_up is not None


def waiting(names: Iterable[str]) -> Reason:
    return reasons.of(Code.AFTER, names=list(names))


def absent(name: str, state: str) -> Reason:
    """The reason for skipping a step whose upstream schedule has no job.

    `state` is `disabled`, `invalid`, `removed`, `put_off` or `no_job`.
    """
    return reasons.of(Code.UPSTREAM, upstream=name, state=state)


def skipped(name: str, cause: Reason, **facts: object) -> Reason:
    """The reason for skipping a step after a skipped one. It holds only the first cause, so it does not grow."""
    if cause.code is Code.UPSTREAM and "cause" in cause.facts:
        inner = reasons.load(cause.facts["cause"])
        cause = inner if inner.code is Code.UPSTREAM else cause
    return reasons.of(Code.UPSTREAM, upstream=name, state="skipped", **facts, cause=cause.dump())


def shown_name(link_name: str, job: JobRecord) -> str:
    """The name to show for an upstream job. A link made by the option `after` is only called `after[N]`."""
    return job.name if link_name.startswith("after[") else link_name


def ended(name: str, job: JobRecord) -> Reason:
    """The reason for skipping a step whose upstream job failed, was cancelled or was skipped."""
    name = shown_name(name, job)
    if job.outcome == Outcome.SKIPPED and job.cause:
        return skipped(name, reasons.load(job.cause), job=job.handle)
    return reasons.of(Code.UPSTREAM, upstream=name, state=job.outcome, job=job.handle, at=job.ended)
