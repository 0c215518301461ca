"""Choosing what `retry` runs: jobs by their handles, or all that a task or a period owes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tasktree.errors import ProblemsError, TasktreeError
from tasktree.host import clock
from tasktree.scheduling.availability import availability
from tasktree.scheduling.endings import judging
from tasktree.scheduling.job_templates import revised
from tasktree.scheduling.state import identity, past_rules
from tasktree.site.core import Site
from tasktree.site.owed import report
from tasktree.site.owed.report import ReportedTask
from tasktree.site.runs import chain_runs, jobs
from tasktree.store import policy, schedules
from tasktree.store.active import links, queue
from tasktree.store.database import Transaction
from tasktree.store.finished import covering, periods, verdicts
from tasktree.store.finished.periods import Period, Scope
from tasktree.store.finished.verdicts import Verdict, task_of, time_of
from tasktree.store.records import JobRecord, Outcome, Source
from tasktree.text.reasons import Code
from tasktree.text.timewords import counted
from tasktree.trouble.jobs import has_slot

MOST_RUNS = 100_000


class RunToRetry(NamedTuple):
    """A record to run again. For a skip range, `taken` selects the runs among its due `times`."""

    task: ReportedTask
    record: JobRecord
    times: Sequence[int] = ()
    taken: slice = slice(0, 0)

    @property
    def dues(self) -> Sequence[int | None]:
        return self.times[self.taken] if self.times else [self.record.due]


class TaskPlan(NamedTuple):
    task: ReportedTask
    runs: int
    first: float
    last: float
    cause: str
    """Why the last of them is owed."""


class RetryPlan(NamedTuple):
    chosen: list[RunToRetry]
    """Oldest first."""
    left_out: list[str]
    """A sentence for each task and reason."""
    everything: bool
    """Whether the covered steps behind the chosen jobs follow them too."""

    @property
    def size(self) -> int:
        return sum(len(each.dues) for each in self.chosen)

    def by_task(self) -> list[TaskPlan]:
        own: dict[str, list[RunToRetry]] = {}
        for each in self.chosen:
            own.setdefault(each.task.name, []).append(each)
        return [
            TaskPlan(
                some[0].task,
                sum(len(each.dues) for each in some),
                some[0].dues[0] or some[0].record.created,
                some[-1].dues[-1] or some[-1].record.created,
                some[-1].record.reason or str(some[-1].record.outcome),
            )
            for some in own.values()
        ]

    def as_json(self) -> list[dict[str, object]]:
        """One element for each run. Those of one skip range have the same handle."""
        return [
            {
                "task": each.task.name,
                "handle": each.record.handle,
                "due": clock.iso(due),
                "reason": each.record.reason,
            }
            for each in self.chosen
            for due in each.dues
        ]


def of_handles(site: Site, handles: Sequence[str], *, everything: bool = False) -> RetryPlan:
    """Plan to retry these finished jobs, whatever their verdicts. If one cannot be retried, all are refused."""
    _ = site.catalog  # Loading it reads the store, so that must come before the transaction.
    with site.store.read() as tx:
        records = jobs.distinct_records(tx, handles)
        tasks = report.tasks(site, tx, {task_of(job) for job in records})
        named = {job.id for job in records}
        for job, verdict in zip(records, verdicts.of(tx, records), strict=True):
            _check(tx, job, verdict, tasks[task_of(job)], named)
        changes = schedules.changes_of(tx, {job.series for job in records if job.skips})
    chosen = [_chosen(tasks[task_of(job)], job, changes, Period(), each=everything) for job in records]
    return _plan(chosen, [], everything=True)


def _check(tx: Transaction, job: JobRecord, verdict: Verdict, task: ReportedTask, named: set[int]) -> None:
    if job.schedule and task.schedule is None:
        raise TasktreeError(f"Job {job.handle} cannot be retried: its schedule, {job.schedule}, is gone.")
    if task.schedule and task.schedule.error:
        raise ProblemsError([task.schedule.error])
    if job.stage is not None:
        raise TasktreeError(f"Job {job.handle} ({job.name}) has not finished, so it cannot be retried yet.")
    failed = chain_runs.job_to_retry(tx, job) if job.code is Code.UPSTREAM else None
    if failed and failed.id not in named and verdicts.of(tx, [failed]) != [Verdict.COVERED]:
        raise TasktreeError(
            f"{job.name} did not run, as {job.reason}. `tasktree retry {failed.handle}` takes the chain up "
            "again from there."
        )
    if job.outcome == Outcome.SKIPPED and verdict is Verdict.PENDING:
        raise TasktreeError(f"A job that makes up for what {job.name} missed is already queued or running.")
    if (
        job.outcome == Outcome.SKIPPED
        and not failed
        and (verdict is Verdict.WAIVED or job.code is Code.PRUNED)
    ):
        raise TasktreeError(
            f"{job.handle} records skipped occurrences of {job.name}, not a job. To run them, use a backfill: "
            "`tasktree run NAME --from TIME --to TIME`."
        )


def of_period(site: Site, name: str | None, period: Period, *, everything: bool = False) -> RetryPlan:
    """What is owed in the period by one task and the steps skipped behind it, or by all that are enabled.

    Where a success would cover earlier runs, only the latest is taken. `everything` takes each, and those that
    are covered too.
    """
    scope = report.scope_of(site, name)
    _ = site.catalog  # Loading it reads the store, so that must come before the transaction.
    with site.store.read() as tx:
        own = periods.undone(tx, scope, period, covered=everything)
        steps = periods.undone(tx, _steps_behind(site, tx, scope), period, covered=everything)
        found = own + [job for job in steps if job.code is Code.UPSTREAM]
        pairs = zip(found, verdicts.of(tx, found), strict=True)
        found = [job for job, verdict in pairs if verdict is not Verdict.PENDING]
        tasks = report.tasks(site, tx, {task_of(job) for job in found})
        named = {task_of(job) for job in own} if name else set()
        state, left_out = availability(site.store, tx, site.settings), Counter[tuple[str, str]]()
        possible = []
        for job in found:
            task = tasks[task_of(job)]
            obstacle = _obstacle(site, task, job, is_named=task_of(job) in named)
            if not obstacle and task.schedule and not has_slot(task.schedule, job.slot, site.settings, state):
                obstacle = f"{job.slot} is gone"
            if obstacle:
                left_out[task.name, obstacle] += job.skips or 1
            else:
                possible.append(revised(job, task.schedule, site.settings) if task.schedule else job)
        active = queue.active_in(tx, {job.series for job in possible if job.schedule or job.key})
        if not everything:
            possible = list(_not_to_be_covered(tx, possible, active))
        blocked = _behind_owed(tx, possible, active)
        changes = schedules.changes_of(tx, {job.series for job in possible if job.skips})
    for job in possible:
        if job.id in blocked:
            obstacle = f"{blocked[job.id].name}, which it runs after, is still owed, so retry that"
            left_out[tasks[task_of(job)].name, obstacle] += job.skips or 1
    chosen = [
        _chosen(tasks[task_of(job)], job, changes, period, each=everything)
        for job in possible
        if job.id not in blocked
    ]
    notes = [f"Left out {counted(runs, 'run')} of {task}: {why}." for (task, why), runs in left_out.items()]
    notes = [*sorted(notes), *report.not_yet_recorded(site, name)]
    return _plan([each for each in chosen if each.dues], notes, everything=everything)


def _plan(chosen: list[RunToRetry], left_out: list[str], *, everything: bool) -> RetryPlan:
    chosen.sort(key=lambda each: (each.dues[0] or each.record.created, each.record.id))
    plan = RetryPlan(chosen, left_out, everything)
    if plan.size > MOST_RUNS:
        raise TasktreeError(
            f"That is {plan.size:,} runs, and the limit is {MOST_RUNS:,}; take the period in parts."
        )
    return plan


def _steps_behind(site: Site, tx: Transaction, scope: Scope) -> Scope:
    present = site.catalog.schedules
    named = identity.schedules_of(tx, scope.series or (), present).values()
    steps = [step for each in named for step in site.catalog.chains.behind(each.key)]
    return Scope(tuple(known.series for known in identity.identify(tx, steps, present).values()))


def _obstacle(site: Site, task: ReportedTask, job: JobRecord, *, is_named: bool) -> str | None:
    if job.code is Code.PRUNED:
        return "only their count is kept, which `tasktree dismiss` clears"
    if task.state == "removed":
        return "its schedule is gone"
    if task.schedule and task.schedule.error:
        return "its schedule is invalid"
    if task.state == "disabled" and not is_named:
        return "it is disabled, so only a retry that names it runs them"
    for name, key in task.schedule.upstream if task.schedule and job.outcome == Outcome.SKIPPED else ():
        if site.catalog.schedules[key].error:
            return f"{name}, which it runs after, is invalid"
    return None


def _not_to_be_covered(
    tx: Transaction, owed: Sequence[JobRecord], active: Sequence[JobRecord]
) -> Iterator[JobRecord]:
    """The owed runs, without those that a later run will cover if it succeeds. That run may be owed or active."""
    special = covering.with_overrides(tx, [job.id for job in (*owed, *active) if job.source == Source.MANUAL])
    covered_before: dict[tuple[str, str], float] = {}

    def place_of(job: JobRecord) -> tuple[str, str]:
        return ("key", job.key) if job.key else (job.series, job.slot)

    def count_on(job: JobRecord) -> None:
        place = place_of(job)
        if policy.load(job.policy).takes_work:
            covered_before[place] = math.inf
        elif job.key or (job.source in (Source.SCHEDULE, Source.MANUAL) and job.id not in special):
            covered_before[place] = max(covered_before.get(place, -math.inf), time_of(job))

    for job in active:
        count_on(job)
    for job in sorted(owed, key=time_of, reverse=True):
        limit = covered_before.get(place_of(job), -math.inf)
        if not ((job.key or judging.can_be_covered(job)) and time_of(job) < limit):
            count_on(job)
            yield job


def _behind_owed(
    tx: Transaction, chosen: Sequence[JobRecord], active: Sequence[JobRecord]
) -> Mapping[int, JobRecord]:
    """The steps whose upstream run is not being retried and will stay owed, each with that run."""
    behind = {job.id: cause for job in chosen if (cause := judging.skipped_for(job))}
    causes = links.records(tx, behind.values())
    pairs = zip(causes, verdicts.of(tx, list(causes.values())), strict=True)
    owed = {job for job, verdict in pairs if verdict is Verdict.OWED}
    blocked: dict[int, JobRecord] = {}
    while True:
        running = [job for job in (*chosen, *active) if job.id not in blocked]
        ids = {job.id for job in running}
        latest = {job.series: job for job in sorted(running, key=time_of)}
        more = {
            step: causes[cause]
            for step, cause in behind.items()
            if step not in blocked and cause in owed and cause not in ids
            if not ((later := latest.get(causes[cause].series)) and judging.would_cover(later, causes[cause]))
        }
        if not more:
            return blocked
        blocked |= more


def _chosen(
    task: ReportedTask,
    job: JobRecord,
    changes: Mapping[str, list[schedules.StatusChange]],
    period: Period,
    *,
    each: bool,
) -> RunToRetry:
    if job.skips is None:
        return RunToRetry(task, job)
    assert task.schedule is not None
    times = past_rules.times_of_skip_range(
        task.schedule, changes.get(job.series, []), job.due or 0, job.last_due or 0, job.skips
    )
    start, stop = period.places_in(times)
    only_latest = not each and judging.can_be_covered(job)
    return RunToRetry(task, job, times, slice(max(start, stop - 1) if only_latest else start, stop))
