"""What a head has run and skipped while its follower was invalid or gone."""

from __future__ import annotations

import bisect

from tasktree.planner import Cursor, Skip, SkipReason, steps
from tasktree.scheduling.endings import upstream
from tasktree.scheduling.planning.agenda import RegisteredSchedule
from tasktree.scheduling.state import past_rules
from tasktree.store import schedules
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord
from tasktree.tasks.schedule import Schedule
from tasktree.text import reasons
from tasktree.text.reasons import Reason


def skipped(
    tx: Transaction, series: str, head: steps.Head, follower: Schedule, cursor: Cursor | None
) -> list[tuple[Skip, Reason]]:
    """What the head has skipped since its last run, if its rule is unchanged. The planner finds the earlier ones."""
    if head.unseen:
        return list(head.unseen.skips)
    if cursor is None or (since := steps.behind_since(cursor, head.before)) is None:
        return []
    found = []
    for job in _records(tx, series, since):
        if job.skips and job.cause:
            whole = Skip(SkipReason.UPSTREAM, job.due or 0, job.last_due or 0, job.skips)
            if part := steps.part_after(whole, since, follower.timing, cursor):
                found.append((part, reasons.load(job.cause)))
    return found


def from_records(
    tx: Transaction, entry: RegisteredSchedule, head: steps.Head, cursor: Cursor | None
) -> steps.Unseen | None:
    """The head's jobs and skips, if its rule cannot tell them: it was edited, or a skipped run was retried."""
    before = head.before
    if cursor is None or before is None or (cursor.rule, cursor.done) == (before.rule, before.done):
        return None
    is_same_rule = cursor.rule == before.rule == head.plan.cursor.rule
    if is_same_rule and not _has_retried_skip(tx, entry.series, before, cursor):
        return None
    changes = schedules.changes_of(tx, [entry.series]).get(entry.series, [])
    in_force = max(bisect.bisect([each.at for each in changes], cursor.seen) - 1, 0)
    if not past_rules.former_rule(entry.schedule, cursor, changes[in_force:]):
        return None  # The follower's own file was edited: it did not follow this head before.
    found = steps.Unseen([], [])
    for job in _records(tx, entry.series, cursor.done):
        first, last = job.due or 0, job.last_due or job.due or 0
        if last <= cursor.done:
            continue
        if not (job.skips and job.cause):
            found.jobs.append(first)
            continue
        size = job.skips
        if first <= cursor.done:
            times = past_rules.times_of_skip_range(entry.schedule, changes, first, last, size)
            place = bisect.bisect(times, cursor.done)
            first, size = times[place], len(times) - place
        found.skips.append((Skip(SkipReason.UPSTREAM, first, last, size), reasons.load(job.cause)))
    return found


def _has_retried_skip(tx: Transaction, series: str, head: Cursor, follower: Cursor) -> bool:
    """Whether `retry` has made a job of an occurrence that the head has skipped since its last run."""
    since = steps.behind_since(follower, head)
    return since is not None and any(
        not job.skips and (job.due or 0) > since for job in _records(tx, series, since)
    )


def _records(tx: Transaction, series: str, since: int) -> list[JobRecord]:
    """The head's records since that time, in order: one for each due time, whatever the number of slots."""
    by_due = {job.due or 0: job for job in upstream.recent(tx, [(series, since, True)])[series]}
    return [by_due[due] for due in sorted(by_due)]
