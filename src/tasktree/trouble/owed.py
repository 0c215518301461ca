"""One entry of trouble for each task that owes runs: `failing` if its latest run failed, and else `owed`."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from operator import attrgetter

from tasktree.scheduling.endings import judging
from tasktree.store.active import links
from tasktree.store.database import Transaction
from tasktree.store.finished import verdicts
from tasktree.store.finished.verdicts import TYPE_TASK, Judgement, OwedGroup, Verdict
from tasktree.store.operating.switches import Switches
from tasktree.store.records import JobRecord, Outcome
from tasktree.tasks.schedule import Schedule
from tasktree.text import reasons
from tasktree.text.timewords import counted
from tasktree.trouble.model import Trouble, TroubleKind
from tasktree.trouble.schedules import ScheduleIndex, is_on


def find(
    tx: Transaction, index: ScheduleIndex, turned: Switches, has_slot: Callable[[Schedule, str], bool]
) -> Iterator[Trouble]:
    """The entries of all tasks that owe runs, except schedules that are disabled or removed."""
    groups = verdicts.owed_groups(tx)
    series = {group.task for group in groups if not group.task.startswith(TYPE_TASK)}
    schedules = {
        name: each for name, each in index.by_series(tx, series).items() if is_on(each, name, turned)
    }
    by_task: dict[str, list[OwedGroup]] = {}
    for group in groups:
        if group.task not in series or group.task in schedules:
            by_task.setdefault(group.task, []).append(group)
    gone = {
        (task, group.slot)
        for task, schedule in schedules.items()
        for group in by_task[task]
        if not has_slot(schedule, group.slot)
    }
    skips = _skips(tx, by_task)
    pending = dict.fromkeys(by_task, 0)
    owed_skips = []
    for job, verdict in zip(skips, verdicts.of(tx, skips), strict=True):
        if verdict is Verdict.OWED:
            owed_skips.append(job)
        else:
            pending[job.series] += job.skips or 1
    counts = {task: sum(group.runs for group in own) - pending[task] for task, own in by_task.items()}
    owing = {task: each for task, each in schedules.items() if counts.get(task)}
    listed = _without_listed_cause(tx, index, turned, owing, owed_skips)
    latest = {job.series: job.id for job in sorted(listed, key=attrgetter("id"))}
    for task, own in by_task.items():
        if failures := [group for group in own if group.outcome != Outcome.SKIPPED]:
            latest[task] = max(
                failures,
                key=lambda each: (
                    each.judgement == Judgement.FAILING and (each.task, each.slot) not in gone,
                    each.latest,
                ),
            ).latest
    records = links.records(tx, latest.values())
    for task, job_id in latest.items():
        absent = {group.slot for group in by_task[task] if (task, group.slot) in gone}
        yield _entry(task, schedules.get(task), by_task[task], counts[task], records[job_id], absent)


def _skips(tx: Transaction, by_task: Mapping[str, Sequence[OwedGroup]]) -> list[JobRecord]:
    sizes = {
        task: sum(group.records for group in own if group.outcome == Outcome.SKIPPED)
        for task, own in by_task.items()
    }
    found = verdicts.owed_skips(
        tx, [task for task, size in sizes.items() if 0 < size <= verdicts.MOST_SKIPS_READ]
    )
    for task, size in sizes.items():
        if size > verdicts.MOST_SKIPS_READ:
            found += verdicts.latest_owed_skips(tx, task, verdicts.MOST_SKIPS_READ)
    # Set `series` to the task: a record that counts pruned jobs from code still has one job's series.
    return [job._replace(series=verdicts.task_of(job)) for job in found]


def _without_listed_cause(
    tx: Transaction,
    index: ScheduleIndex,
    turned: Switches,
    owing: Mapping[str, Schedule],
    skips: Collection[JobRecord],
) -> Iterator[JobRecord]:
    """The skips, without those of steps whose upstream cause has an entry of its own in the list of trouble."""
    causes = list(links.records(tx, filter(None, map(judging.skipped_for, skips))).values())
    in_list = {
        job.id
        for job, verdict in zip(causes, verdicts.of(tx, causes), strict=True)
        if verdict is Verdict.PENDING or (verdict is Verdict.OWED and job.series in owing)
    }
    invalid = {each.key for each, _ in index.enabled(tx, index.invalid.values(), turned)} if skips else set()
    troubled = invalid | {each.key for each in owing.values()}
    for job in skips:
        step = owing.get(job.series)
        if step is None or step.chain is None or job.code is not reasons.Code.UPSTREAM:
            yield job
        elif cause := judging.skipped_for(job):
            if cause not in in_list:
                yield job
        elif troubled.isdisjoint(key for _, key in step.chain.upstream) and invalid.isdisjoint(step.heads):
            yield job


def _entry(
    task: str,
    schedule: Schedule | None,
    groups: Sequence[OwedGroup],
    count: int,
    job: JobRecord,
    gone: Collection[str],
) -> Trouble:
    """One task's entry. `gone` has the slots on which it can no longer run, where a failure is only `owed`."""
    name = schedule.title if schedule else task.removeprefix(TYPE_TASK)
    slots = ", ".join(sorted({group.slot for group in groups if group.slot}))
    label = schedule.label if schedule else name
    subject = f"{label} ({slots})" if slots else label
    cause = (job.reason or str(job.outcome)).rstrip(".")
    typed = shlex.quote(schedule.typed_name if schedule else name)
    remedy = f"`tasktree retry {typed}` makes up for it, and `tasktree dismiss {typed}` lets it go."
    if all(group.slot in gone for group in groups):
        remedy = f"it cannot run there any more, and `tasktree dismiss {typed}` lets it go."
    log = f"See `tasktree logs {job.handle}`."
    is_failing = job.judgement == Judgement.FAILING and job.slot not in gone
    if is_failing and count == 1:
        message = f"{subject} failed: {cause}. {log}"
    elif is_failing:
        message = f"{subject} failed: {cause}. {log} It owes {count:,} runs; {remedy}"
    else:
        which = "It" if count == 1 else "The latest"
        what = f"did not run: {cause}." if job.outcome == Outcome.SKIPPED else f"failed: {cause}. {log}"
        if job.outcome == Outcome.CANCELLED:
            what = f"was cancelled: {cause}."
        message = f"{subject} owes {counted(count, 'run')}. {which} {what.rstrip('.')}; {remedy}"
    kind, since = (
        TroubleKind.FAILING if is_failing else TroubleKind.OWED,
        min(group.since for group in groups),
    )
    return Trouble(kind, message, since, schedule, job.id, task, name=name, count=count)
