"""The part of `run` and `retry` that concerns chains."""

from __future__ import annotations

import bisect
from collections.abc import Sequence

from tasktree.errors import ProblemsError
from tasktree.scheduling.endings import upstream
from tasktree.scheduling.state import identity
from tasktree.site.core import Site
from tasktree.store.active import inbox, links, queue
from tasktree.store.active.links import StepLink
from tasktree.store.database import Transaction
from tasktree.store.finished import history, recent_runs
from tasktree.store.operating import switches
from tasktree.store.records import FAILURES, JobRecord, NewJob, Outcome, Stage, id_of
from tasktree.tasks import cycles
from tasktree.tasks.schedule import Schedule
from tasktree.text import reasons
from tasktree.text.reasons import Code

_LOOKED_AT = 50


def followers_of(site: Site, schedule: Schedule) -> list[Schedule]:
    """The steps after a schedule that have no Schedule of their own, each after those that it waits for."""
    found = {step.key: step for step in site.catalog.chains.behind(schedule.key, only_followers=True)}
    if errors := [step.error for step in found.values() if step.error]:
        raise ProblemsError(errors)
    return [
        found[key] for key in cycles.in_order({key: set(step.upstream_keys) for key, step in found.items()})
    ]


def add_followers(
    site: Site,
    tx: Transaction,
    first: Schedule,
    started: Sequence[JobRecord],
    new: Sequence[tuple[Schedule, NewJob]],
) -> list[int]:
    """Queue the jobs that follow those just started by hand, with the same due times. Returns their ids.

    If a follower also names a schedule that is not part of this run, it is linked to that schedule's latest job.
    """
    turned = switches.load(tx)
    causes = [
        upstream.waiting(step.after)
        if identity.switched(step, job.series, turned).enabled
        else reasons.of(Code.DISABLED)
        for step, job in new
    ]
    ids = inbox.add(tx, [job for _, job in new], [cause.dump() for cause in causes])
    jobs = [(step, job.as_record(job_id)) for (step, job), job_id in zip(new, ids, strict=True)]
    made: dict[str, dict[int | None, list[JobRecord]]] = {}
    for schedule, job in [*((first, job) for job in started), *jobs]:
        made.setdefault(schedule.key, {}).setdefault(job.due, []).append(job)
    dues, new_links = list(made[first.key]), []
    for (step, job), cause in zip(jobs, causes, strict=True):
        for name, key in step.upstream if cause.code is not Code.DISABLED else ():
            if key not in made:
                made[key] = _latest_jobs(site, tx, site.catalog.schedules[key], dues, exact=True)
            # No job has the id 0, so a step that is linked to it is skipped for lack of a job.
            before = [each.id for each in made[key][job.due]] or [0]
            new_links += [StepLink(job.id, name, each, True, True) for each in before]
    links.add(tx, new_links)
    return ids


def will_not_run(site: Site, queued: Sequence[JobRecord]) -> dict[int, str]:
    """By id, why some of these jobs do not run. A disabled step is skipped only when the planner admits it.

    Each job must come after those that it waits for.
    """
    with site.store.read() as tx:
        awaited = links.of_steps(tx, [job.id for job in queued])
    before: dict[int, list[StepLink]] = {}
    for link in awaited:
        before.setdefault(link.job, []).append(link)
    causes: dict[int, reasons.Reason] = {}
    for job in queued:
        if job.cause and (job.outcome == Outcome.SKIPPED or job.code is Code.DISABLED):
            causes[job.id] = reasons.load(job.cause)
        elif first := next((each for each in before.get(job.id, ()) if each.upstream in causes), None):
            causes[job.id] = upstream.skipped(first.name, causes[first.upstream])
    return {job: str(cause) for job, cause in causes.items()}


def link_to_latest(site: Site, tx: Transaction, step: Schedule, started: Sequence[JobRecord]) -> None:
    """Link a step that is run by hand to the latest upstream successes, for `schedule.after`. It waits for nothing."""
    dues = list({job.due: None for job in started})
    for name, key in step.upstream:
        found = _latest_jobs(site, tx, site.catalog.schedules[key], dues, exact=False)
        links.add(
            tx, [StepLink(job.id, name, each.id, True, True) for job in started for each in found[job.due]]
        )


def job_to_retry(tx: Transaction, job: JobRecord) -> JobRecord | None:
    """The job that stopped a chain: this one, or the first before it that did not succeed."""
    if job.code is Code.UPSTREAM and job.cause:
        code, facts = reasons.first_cause(reasons.load(job.cause))
        first = history.get(tx, id_of(facts.get("job", "")) or 0) if code is Code.UPSTREAM else None
        return first and job_to_retry(tx, first)
    return job if job.outcome in FAILURES or job.outcome == Outcome.CANCELLED else None


def with_jobs_awaited(site: Site, jobs: Sequence[JobRecord]) -> list[JobRecord]:
    """The jobs, and the active ones that they wait for, directly or not."""
    found = {job.id: job for job in jobs}
    with site.store.read() as tx:
        level = jobs
        while waiting := [job.id for job in level if job.stage == Stage.UPSTREAM or job.is_new_step]:
            awaited = {link.upstream for link in links.of_steps(tx, waiting)} - found.keys()
            level = [job for job in links.records(tx, awaited).values() if job.stage is not None]
            found |= {job.id: job for job in level}
    return list(found.values())


def _latest_jobs(
    site: Site, tx: Transaction, schedule: Schedule, dues: Sequence[int | None], *, exact: bool
) -> dict[int | None, list[JobRecord]]:
    """The jobs of a schedule's run for each due time, or of its latest run for None.

    With `exact`, the run must have that due time and may end in any way. Without, it is the last that succeeded.
    """
    known = identity.identify(tx, [schedule], site.catalog.schedules).get(schedule.key)
    times = [due for due in dues if due is not None]
    if known is None:
        return {due: [] for due in dues}
    if times:
        jobs = recent_runs.jobs_by_due(tx, known.series, min(times), max(times))
    elif exact:
        jobs = queue.active_in(tx, [known.series]) + recent_runs.last_jobs(tx, known.series, _LOOKED_AT)
    else:
        jobs = recent_runs.last_jobs(tx, known.series, _LOOKED_AT, Outcome.SUCCEEDED.value)
    runs: dict[float, dict[str, JobRecord]] = {}
    # A later job of one occurrence and slot replaces the earlier.
    for job in sorted(jobs, key=lambda job: job.id):
        if not upstream.is_superseded(job) if exact else job.outcome == Outcome.SUCCEEDED:
            runs.setdefault((job.due or 0) if times else job.created, {})[job.slot] = job
    moments = sorted(runs)
    found: dict[int | None, list[JobRecord]] = {}
    for due in dues:
        place = len(moments) if due is None else bisect.bisect_right(moments, due)
        fits = place > 0 and (due is None or not exact or moments[place - 1] == due)
        found[due] = list(runs[moments[place - 1]].values()) if fits else []
    return found
