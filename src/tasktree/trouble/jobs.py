"""The trouble that jobs make: `stuck` and `late` while they are active, and then `failing` or `owed`."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from operator import attrgetter

from tasktree.scheduling.availability import Availability
from tasktree.scheduling.endings import judging
from tasktree.scheduling.state import identity
from tasktree.settings import Settings
from tasktree.store.active import links
from tasktree.store.database import Store, Transaction
from tasktree.store.finished import verdicts
from tasktree.store.finished.verdicts import TYPE_TASK, Judgement, OwedGroup, Verdict
from tasktree.store.operating import trouble_queries
from tasktree.store.operating.switches import Switches
from tasktree.store.records import SERVER_SLOT, JobRecord, Outcome, Source, Stage
from tasktree.store.servers import agents
from tasktree.tasks.schedule import Lock, Schedule
from tasktree.text import reasons
from tasktree.text.timewords import counted, lasting
from tasktree.trouble.model import Trouble, TroubleKind
from tasktree.trouble.schedules import ScheduleIndex, is_on

_STUCK_AT_LEAST = 600
_STUCK_WITHOUT_HISTORY = 3600
_TIMES_THE_LONGEST = 3
_MOST_LATE_ONE_OFFS = 10


def find(
    store: Store,
    tx: Transaction,
    settings: Settings,
    index: ScheduleIndex,
    state: Availability,
    turned: Switches,
) -> Iterator[Trouble]:
    alive = {agent.id for agent in agents.responsive(store, tx)} if state.held else set()
    running = [job for job in state.held if job.started and job.agent in alive]
    late = _late_jobs(tx, tx.now - settings.late_after, state.held)
    schedules = index.by_series(tx, [job.series for job in running + late if job.schedule])
    yield from _stuck(tx, running, schedules)
    yield from _owing(tx, settings, index, state, turned)
    one_of_many = {job.handle for job in state.held if _is_one_of_many(job)}
    for job in late:
        obstacle = state.obstacle(job) if _is_one_of_many(job) else None
        if obstacle and obstacle.facts.get("job") in one_of_many:
            # The jobs of a backfill or a mass retry are meant to wait for each other, also across schedules.
            continue
        since = _waiting_since(job)
        if job.options and (task := schedules.get(job.series)):
            # A task that is disabled or invalid holds its jobs, and they count as waiting only from when that ends.
            situation = identity.switched(task, job.series, turned)
            since = max(since, situation.enabled_at or 0)
            if task.error or not situation.enabled or since >= tx.now - settings.late_after:
                continue
        message = f"{_name(job, schedules)} is late: job {job.handle} waits for {state.waits_for(job)}."
        yield _of_job(TroubleKind.LATE, message, since + settings.late_after, job, schedules)


def _stuck(
    tx: Transaction, running: Sequence[JobRecord], schedules: Mapping[str, Schedule]
) -> Iterator[Trouble]:
    """An entry for each series and slot whose oldest running job has run for too long."""
    for job in {(job.series, job.slot): job for job in sorted(running, key=_started, reverse=True)}.values():
        schedule = schedules.get(job.series)
        limit: float | None = schedule.stuck_after if schedule else None
        basis = "its `Stuck after`"
        if limit is None and tx.now - _started(job) > _STUCK_AT_LEAST:
            longest = trouble_queries.longest_recent_success(tx, job.series)
            if longest is None:
                limit, basis = _STUCK_WITHOUT_HISTORY, "and has no success to go by"
            else:
                limit = max(longest * _TIMES_THE_LONGEST, _STUCK_AT_LEAST)
                basis = f"and its longest recent success took {lasting(longest)}"
        if limit and tx.now - _started(job) > limit:
            message = (
                f"{_name(job, schedules)} is stuck: job {job.handle} has run for over {lasting(limit)}, "
                f"{basis}. `tasktree cancel {job.handle}` stops it."
            )
            yield _of_job(TroubleKind.STUCK, message, _started(job) + limit, job, schedules)


def has_slot(schedule: Schedule, slot: str, settings: Settings, state: Availability) -> bool:
    """Whether a job could still succeed there: the server or database may be gone, or `Lock` changed."""
    if not slot:
        return True
    if schedule.lock is Lock.CONTENT_DATABASE:
        return slot in settings.databases
    if schedule.lock is Lock.NONE and slot.startswith(SERVER_SLOT):
        servers = {SERVER_SLOT + agent.server.casefold() for agent in state.agents}
        return slot in servers or not servers
    return False


def _late_jobs(tx: Transaction, moment: float, held: Sequence[JobRecord]) -> list[JobRecord]:
    """For each series and slot, the job that has waited longest, if that began before the moment."""
    first: dict[tuple[str, str], JobRecord] = {}
    for job in sorted(trouble_queries.first_waiting(tx, moment, held), key=_waiting_since):
        takes_turns = _is_one_of_many(job) and job.stage == Stage.BLOCKED
        if _waiting_since(job) < moment and not takes_turns:
            first.setdefault((job.series, job.slot), job)
    one_offs = [job for job in first.values() if not job.schedule]
    return [job for job in first.values() if job.schedule] + one_offs[:_MOST_LATE_ONE_OFFS]


def _of_job(
    kind: TroubleKind, message: str, since: float, job: JobRecord, schedules: Mapping[str, Schedule]
) -> Trouble:
    return Trouble(kind, message, since, schedules.get(job.series), job.id, job.series, job.slot, job)


def _is_one_of_many(job: JobRecord) -> bool:
    """Whether the job is part of a backfill or a retry, whose jobs are queued together and meant to take turns."""
    return job.source == Source.BACKFILL or job.code is reasons.Code.RETRY_BY_HAND or bool(job.judgement)


def _waiting_since(job: JobRecord) -> float:
    if job.unblocked and _is_one_of_many(job):
        return max(job.unblocked, job.ready_at)
    return max(job.created, job.ready_at)


def _started(job: JobRecord) -> float:
    return job.started or 0


def _name(job: JobRecord, schedules: Mapping[str, Schedule]) -> str:
    schedule = schedules.get(job.series)
    name = schedule.label if schedule and schedule.saved else job.name
    return f"{name} ({job.slot})" if job.slot else name


def _owing(
    tx: Transaction, settings: Settings, index: ScheduleIndex, state: Availability, turned: Switches
) -> Iterator[Trouble]:
    """An entry for each task that owes runs, unless it is disabled or removed: `failing` if its latest run failed."""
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
        if not has_slot(schedule, group.slot, settings, state)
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
            failing = [each for each in failures if each.judgement == Judgement.FAILING]
            failing = [each for each in failing if (task, each.slot) not in gone]
            latest[task] = max(each.latest for each in failing or failures)
    records = links.records(tx, latest.values())
    for task, job_id in latest.items():
        absent = {group.slot for group in by_task[task] if (task, group.slot) in gone}
        yield _owed_entry(task, schedules.get(task), by_task[task], counts[task], records[job_id], absent)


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


def _owed_entry(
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
    kind = TroubleKind.FAILING if is_failing else TroubleKind.OWED
    since = min(group.since for group in groups)
    return Trouble(kind, message, since, schedule, job.id, task, name=name, count=count)
