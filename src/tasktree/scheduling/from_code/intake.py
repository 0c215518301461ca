"""Admitting the jobs whose time has come: those that callers have inserted, and retries.

Every attempt at a job that has a task or a key passes through here, under the site's lock. It is parked while its task
is disabled, invalid, unknown or at its `Concurrency`, or while another job has its key. So agents need to know of none
of these when they claim it. Whatever may end such a wait wakes the planner, which then looks at the parked jobs again.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from tasktree.scheduling.endings import transitions
from tasktree.scheduling.from_code.tasks import Task, Tasks
from tasktree.settings import Settings
from tasktree.store import logs, policy
from tasktree.store.active import claims, expiry, inbox, links, offers, parking, queue
from tasktree.store.active.claims import AttemptReport, Ending
from tasktree.store.database import Transaction
from tasktree.store.finished import covering
from tasktree.store.records import JobRecord, Outcome, Stage, is_one_off
from tasktree.text import reasons
from tasktree.text.reasons import Code


def admit(
    tx: Transaction, settings: Settings, tasks: Callable[[], Tasks | None] = lambda: None
) -> float | None:
    """Admit one batch of the jobs whose time has come. Returns when to call this again.

    `tasks` gives None while this agent does not know the site's tasks. Their jobs are then parked until an agent does.
    """
    has_more = inbox.go_on_with_long_lists(tx)
    ripe, next_time = queue.delayed_now_due(tx)
    queue.let_in(tx, [job for job in ripe if not (job.is_new_step or job.may_be_parked)])
    arrived = _without_replaced(tx, settings, [job for job in ripe if job.may_be_parked])
    arrived = _without_repeats(tx, settings, arrived)
    steps = [job.id for job in ripe if job.is_new_step and not job.may_be_parked]
    has_more |= _park_or_let_in(tx, settings, arrived, tasks, steps)
    admit_steps(tx, settings, steps)
    if ripe:
        next_time = queue.next_to_admit(tx)
    if next_time is not None and next_time <= tx.now and _expire(tx, settings, tasks):
        next_time = queue.next_to_admit(tx)
    return tx.now if has_more else next_time


def _expire(tx: Transaction, settings: Settings, tasks: Callable[[], Tasks | None]) -> bool:
    """Cancel one batch of the jobs that have not begun within their `Expires`. True if there were any."""
    found = expiry.first(tx, queue.WAKE_AT_ONCE)
    # A parked job has the `Expires` that its task had when it came, and the file may have been edited since.
    parked = [job for job in found if job.stage == Stage.PARKED and job.options is not None]
    known = site.of(tx, {job.series for job in parked}) if parked and (site := tasks()) else {}
    revised = {
        job.id: new
        for job in parked
        if job.series in known and (new := known[job.series].applied_to(job)).expires != job.expires
    }
    parking.save(tx, list(revised.values()))
    # Lock them, since an agent or a caller may have changed a job since it was read.
    locked = claims.locked(tx, [job.id for job in found if job.id not in revised])
    expired = expiry.among(tx, locked)
    endings = [
        Ending(job, Outcome.CANCELLED, reasons.of(Code.EXPIRED, seconds=job.expires), tx.now, AttemptReport())
        for job in locked
        if job.id in expired
    ]
    transitions.end_attempts(tx, settings, endings)
    return bool(found)


def admit_steps(tx: Transaction, settings: Settings, ids: list[int]) -> None:
    if not ids:
        return
    offers.set_stages(tx, dict.fromkeys(ids, Stage.UPSTREAM))
    steps = links.records(tx, ids).values()
    transitions.settle_steps(tx, settings, [job for job in steps if job.code is not Code.DISABLED])
    disabled = links.records(tx, [job.id for job in steps if job.code is Code.DISABLED]).values()
    transitions.skip_steps(tx, settings, [(job, reasons.of(Code.DISABLED)) for job in disabled if job.stage])


def _without_replaced(tx: Transaction, settings: Settings, arrived: list[JobRecord]) -> list[JobRecord]:
    """Of several jobs of one key that have not begun, keep the last to come, with the earliest of their times.

    There can be several because a caller's own transaction always makes a new job. A job that has `after`, or that
    another job names in its `after`, is left as it is: it stands for more than its key.
    """
    by_key: dict[str | None, list[JobRecord]] = {}
    for job in parking.with_keys(tx, {job.key for job in arrived if job.key}):
        if _has_not_begun(job) and not policy.load(job.policy).step:
            by_key.setdefault(job.key, []).append(job)
    kept = {
        key: max(jobs, key=lambda job: (job.stage == Stage.DELAYED, job.id))
        for key, jobs in by_key.items()
        if len(jobs) > 1
    }
    others = {job.id for key in kept for job in by_key[key] if job is not kept[key]}
    replaced = list(filter(_has_not_begun, claims.locked(tx, others - links.awaited_among(tx, others))))
    for job in replaced:
        parking.advance(tx, kept[job.key].id, job.ready_at)
    if replaced:
        transitions.cancel(tx, settings, replaced, reasons.of(Code.SAME_KEY))
    gone = {job.id for job in replaced}
    return [job for job in arrived if job.id not in gone]


def _without_repeats(tx: Transaction, settings: Settings, arrived: list[JobRecord]) -> list[JobRecord]:
    """Cancel the jobs that `unique_for` would have prevented, had their caller seen another's job of their key.

    A long list of `start_many` locks no keys, so it misses the jobs that others add while it is being written.
    """
    unique = [job for job in arrived if _unique_for(job) and job.cause is None]
    if not unique:
        return arrived
    since = min(job.created - _unique_for(job) for job in unique)
    begun = {
        job.key: job
        for job in parking.recent_with_keys(tx, {job.key for job in unique if job.key}, since)
        if _unique_for(job) and (job.outcome == Outcome.SUCCEEDED or (job.stage or 0) >= Stage.CLAIMED)
    }
    repeats = {
        job.id
        for job in unique
        if (other := begun.get(job.key))
        and abs(job.created - other.created) < min(_unique_for(job), _unique_for(other))
    }
    if repeats := repeats - links.awaited_among(tx, repeats):
        transitions.cancel(tx, settings, claims.locked(tx, repeats), reasons.of(Code.SAME_KEY))
    return [job for job in arrived if job.id not in repeats]


def _unique_for(job: JobRecord) -> float:
    """The job's `unique_for`. Zero if it has none, or is past its first attempt."""
    return (policy.load(job.policy).unique_for or 0) if job.key and job.attempt == 1 else 0


def _has_not_begun(job: JobRecord) -> bool:
    return job.attempt == 1 and job.stage is not None and job.stage < Stage.CLAIMED


def _park_or_let_in(
    tx: Transaction,
    settings: Settings,
    arrived: Sequence[JobRecord],
    tasks: Callable[[], Tasks | None],
    steps: list[int],
) -> bool:
    """Park or admit the jobs that have just come due, and the parked ones. True if more may be admitted at once.

    Jobs that must first wait for the jobs in their `after` are added to `steps`.
    """
    parked = parking.series(tx)
    if not (arrived or parked):
        return False
    of_tasks = {name for name in (*parked, *(job.series for job in arrived)) if not is_one_off(name)}
    known = site.of(tx, of_tasks) if of_tasks and (site := tasks()) else {}
    for name in parked:
        if name in known and known[name].series != name:
            parking.move(tx, name, known[name].series)
    parked = list(dict.fromkeys(known[name].series if name in known else name for name in parked))
    known |= {task.series: task for task in known.values()}
    room = _room(tx, known)
    waiting, left = list(arrived), queue.WAKE_AT_ONCE
    for name in parked:
        if left and (is_one_off(name) or (name in known and _runs(known[name]) and room.get(name, 1) > 0)):
            waiting += (found := parking.first(tx, name, min(left, room.get(name, left))))
            left -= len(found)
    rivals = parking.with_keys(tx, {job.key for job in arrived if job.key})
    taken = {job.key for job in rivals if (job.stage or 0) >= Stage.BLOCKED}
    # Read this after the keys. In the other order, a job with the key could succeed unseen between the two reads.
    outdated = {
        job.id: job for job in waiting if job.code is Code.RETRY and covering.has_later_success(tx, job)
    }
    waiting = [job for job in waiting if job.id not in outdated]
    revised = [known[job.series].applied_to(job) if job.series in known else job for job in waiting]
    changed = []
    for job in sorted(revised, key=lambda job: (-job.priority, job.id)):
        is_open = is_one_off(job.series) or (job.series in known and _runs(known[job.series], job))
        # If the batch was too small for all parked jobs, new jobs are parked too, so that they do not overtake those.
        must_queue = not left and job.stage == Stage.DELAYED and job.series in parked
        if job.is_new_step and (is_one_off(job.series) or job.series in known):
            steps.append(job.id)
            changed.append(job._replace(stage=Stage.UPSTREAM.value))
        elif is_open and not must_queue and job.key not in taken and room.get(job.series, 1) > 0:
            if job.series in room:
                room[job.series] -= 1
            if job.key:
                taken.add(job.key)
            stage = offers.first_stage(serial=job.serial, limited=bool(job.mutex or job.pool))
            changed.append(job._replace(stage=stage.value))
        elif job.stage != Stage.PARKED:
            changed.append(job._replace(stage=Stage.PARKED.value))
    parking.save(tx, changed)
    # A parked job that was passed over for its key took a place in this batch, so another job may still fit.
    is_let_in = any(job.stage != Stage.PARKED for job in changed)
    is_any_passed_over = len(changed) < len(waiting)
    if outdated:
        _drop_retries(tx, settings, list(outdated.values()))
    return bool(outdated) or (is_let_in and (not left or is_any_passed_over or bool(steps)))


def _drop_retries(tx: Transaction, settings: Settings, jobs: Sequence[JobRecord]) -> None:
    """Cancel retries whose older parameters would undo what a later job with their key has done."""
    for job in jobs:
        logs.append(tx, job.id, "[a later job with its key has succeeded, so it is not tried again]\n")
    transitions.cancel(tx, settings, jobs, reasons.of(Code.SAME_KEY))


def _runs(task: Task, job: JobRecord | None = None) -> bool:
    """Whether the task's jobs may start. A retry that a person asked for may, even while the task is disabled."""
    return not task.schedule.error and (task.is_on or (job is not None and job.code is Code.RETRY_BY_HAND))


def _room(tx: Transaction, known: Mapping[str, Task]) -> dict[str, int]:
    """For each task that has a `Concurrency`, how many more of its jobs may be let in."""
    limits = {task.series: limit for task in known.values() if (limit := task.schedule.most_at_once)}
    used = parking.admitted(tx, limits)
    return {series: limit - used.get(series, 0) for series, limit in limits.items()}
