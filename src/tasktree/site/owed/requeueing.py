"""Carrying out a plan of `retrying`, in commits short enough to hold up no other writer."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Sequence

from tasktree.errors import TasktreeError
from tasktree.scheduling.endings import judging, resuming
from tasktree.scheduling.job_templates import revised, spec_of
from tasktree.scheduling.state import identity
from tasktree.site.core import Site
from tasktree.site.owed import report, retrying
from tasktree.site.owed.retrying import RetryPlan, RunToRetry
from tasktree.store.active import links, queue
from tasktree.store.active.links import StepLink
from tasktree.store.database import Transaction, batches
from tasktree.store.finished import covering, periods, reopening, verdicts
from tasktree.store.finished.periods import Period, Scope
from tasktree.store.finished.verdicts import Judgement, time_of
from tasktree.store.operating import audit
from tasktree.store.records import JobRecord, Outcome, Source
from tasktree.tasks import cycles
from tasktree.tasks.schedule import Schedule
from tasktree.text import reasons

_PER_COMMIT = 100


def retry_one(site: Site, handle: str, who: str) -> JobRecord:
    """Queue a further attempt at a finished job, with its `due`, `last_run` and parameters, on today's code."""
    if queued := carry_out(site, retrying.of_handles(site, [handle]), who):
        return queued[0]
    raise TasktreeError(
        f"Nothing was queued: job {handle} has just been retried, or the run that it comes after is still owed."
    )


def carry_out(site: Site, plan: RetryPlan, who: str) -> list[JobRecord]:
    """Returns the jobs that were queued, each after those that it waits for.

    A run that somebody else has retried or dismissed since the plan was made is left alone.
    """
    if not plan.chosen:
        return []
    work = _Requeueing(site, plan, who)
    for chosen in _by_place_in_chain(site, plan.chosen):
        work.queue(chosen)
    with site.store.read() as tx:
        return links.listed(tx, list(work.queued))


def _by_place_in_chain(site: Site, chosen: Sequence[RunToRetry]) -> list[list[RunToRetry]]:
    """First the runs that wait for no other, then those of the steps that run after these, and so on."""
    steps = {
        key: each.upstream_keys
        for key, each in site.catalog.schedules.items()
        if each.chain and not each.error
    }
    depths: dict[str, int] = {}
    for key in cycles.in_order(steps):
        depths[key] = 1 + max((depths.get(before, 0) for before in steps[key]), default=0)
    levels: dict[int, list[RunToRetry]] = {}
    for each in chosen:
        schedule = each.task.schedule
        levels.setdefault(depths.get(schedule.key, 0) if schedule else 0, []).append(each)
    return [levels[depth] for depth in sorted(levels)]


class _Requeueing:
    def __init__(self, site: Site, plan: RetryPlan, who: str) -> None:
        self.queued: dict[int, None] = {}
        self._site = site
        self._plan = plan
        self._who = who
        self._store = site.writable_store()
        self._spec_of = functools.cache(self._spec)
        self._steps: dict[str, report.ReportedTask] = {}
        self._upstream: dict[str, _UpstreamRuns] = {}
        self._last: dict[str, tuple[int, int]] = {}
        # The jobs of a large retry get a lower priority, so that runs which come due meanwhile go first.
        self._lowered = int(plan.size > _PER_COMMIT)

    def queue(self, chosen: Sequence[RunToRetry]) -> None:
        for is_skip_range, alike in itertools.groupby(chosen, lambda each: bool(each.times)):
            if is_skip_range:
                for each in alike:
                    self._queue_skip_range(each)
                continue
            for batch in batches(alike, _PER_COMMIT):
                with self._store.write() as tx:
                    now = links.records(tx, [each.record.id for each in batch])
                    self._reopen(tx, [each for each in batch if _is_unchanged(each.record, now)])

    def _queue_skip_range(self, chosen: RunToRetry) -> None:
        skip_range: JobRecord | None = chosen.record
        times, start, stop = chosen.times, chosen.taken.start, chosen.taken.stop
        while skip_range and skip_range.cause and start < stop:
            end = min(stop, start + _PER_COMMIT)
            with self._store.write() as tx:
                if not _is_unchanged(skip_range, links.records(tx, [skip_range.id])):
                    return
                singles, skip_range = reopening.split(
                    tx, skip_range, reasons.load(skip_range.cause), times, slice(start, end)
                )
                self._reopen(tx, [RunToRetry(chosen.task, job) for job in singles])
            times, start, stop = times[end:], 0, stop - end

    def _reopen(self, tx: Transaction, chosen: Sequence[RunToRetry]) -> None:
        specs = reopening.specs(tx, [each.record.id for each in chosen if not each.task.schedule])
        renewed = []
        for task, job, *_ in chosen:
            if task.schedule is None:
                renewed.append((self._in_order(job), specs[job.id]))
            elif job.outcome != Outcome.SKIPPED or self._link(tx, job, task.schedule):
                job, spec = self._renewed(job, task.schedule)
                renewed.append((self._in_order(job), spec))
        if not renewed:
            return
        if not self.queued:
            audit.add(tx, self._who, "retry", audit.job_target(renewed[0][0], self._plan.size - 1))
        self.queued |= {job.id: None for job, _ in renewed}
        behind = resuming.retry(
            tx, self._site.settings, renewed, self._who, functools.partial(self._renew_step, tx)
        )
        self.queued |= dict.fromkeys(behind)

    def _renewed(self, job: JobRecord, schedule: Schedule) -> tuple[JobRecord, str]:
        """The job as its schedule would make it now, and its spec. With `Concurrency` it waits for the running jobs."""
        serial = schedule.timing.overlap != "allow" or job.source == Source.BACKFILL
        new = revised(job, schedule, self._site.settings)._replace(serial=serial)
        return new, self._spec_of(schedule.key)

    def _spec(self, key: str) -> str:
        catalog = self._site.catalog
        return spec_of(catalog.schedules[key], catalog.trees.get(catalog.schedules[key].database))

    def _in_order(self, job: JobRecord) -> JobRecord:
        """Lower the job's priority if its id is older than the last one's, or it would start before that job."""
        last, lowered = self._last.get(job.series, (0, self._lowered))
        lowered += job.id < last
        self._last[job.series] = job.id, lowered
        return job._replace(priority=max(job.priority - lowered, 0))

    def _renew_step(self, tx: Transaction, step: JobRecord) -> tuple[JobRecord, str] | None:
        """The new record and spec of a step that was skipped after a job that is now retried.

        None if it is not to run.
        """
        if step.series not in self._steps:
            self._steps |= report.tasks(self._site, tx, [step.series])
        task = self._steps[step.series]
        is_covered = step.judgement == Judgement.COVERED and not self._plan.everything
        if task.state or not task.schedule or is_covered:
            return None
        return self._renewed(step, task.schedule)

    def _link(self, tx: Transaction, job: JobRecord, step: Schedule) -> bool:
        """Link a skipped step to the upstream runs that it must now wait for. False if one of those is still owed."""
        if not step.chain:
            return True
        old = links.of_steps(tx, [job.id])
        linked = links.records(tx, [link.upstream for link in old])
        new = []
        for name, key in step.chain.upstream:
            own = [linked[link.upstream] for link in old if link.name == name and link.upstream in linked]
            if key not in self._upstream:
                self._upstream[key] = _UpstreamRuns(self._site, tx, key)
            found = self._upstream[key].for_step(tx, job, own, exact=step.follows)
            if found is None:
                return False
            new += [StepLink(job.id, name, each, True, True) for each in found]
        links.remove(tx, list({(job.id, link.name) for link in old}))
        links.add(tx, new)
        return True


def _is_unchanged(planned: JobRecord, now: dict[int, JobRecord]) -> bool:
    job = now.get(planned.id)
    if job is None or job.stage is not None:
        return False
    is_settled = job.judgement in {Judgement.DISMISSED, Judgement.WAIVED} - {planned.judgement}
    return (job.ordinal, job.skips) == (planned.ordinal, planned.skips) and not is_settled


class _UpstreamRuns:
    """The active and the owed runs of an upstream schedule, read after its own retries were queued."""

    def __init__(self, site: Site, tx: Transaction, key: str) -> None:
        present = site.catalog.schedules
        known = identity.identify(tx, [present[key]], present).get(key)
        self._series = known.series if known else ""
        self._active = sorted(queue.active_in(tx, [self._series]), key=time_of)
        self._owed = periods.undone(tx, Scope((self._series,)), Period())

    def for_step(
        self, tx: Transaction, step: JobRecord, linked: Sequence[JobRecord], *, exact: bool
    ) -> list[int] | None:
        """The ids of the jobs to wait for, if any. None if the run that the step needs is owed and not queued."""
        if linked and all(job.outcome in (None, Outcome.SUCCEEDED) for job in linked):
            return [job.id for job in linked]
        moment = time_of(step)
        place = bisect.bisect_right(self._active, moment, key=time_of)
        if place and (not exact or time_of(self._active[place - 1]) == moment):
            return self._same_run(place - 1, step.slot)
        owed = [job for job in linked if job.judgement in (Judgement.OWED, Judgement.FAILING)]
        owed += [job for job in self._owed if (job.due or job.created) <= moment <= time_of(job)]
        still_owed = [
            job for job in links.records(tx, [job.id for job in owed]).values() if verdicts.is_owed(job)
        ]
        if not still_owed:
            return covering.success_for(tx, self._series, step.slot, step.due)
        if self._active[place:] and all(judging.would_cover(self._active[-1], job) for job in still_owed):
            return self._same_run(len(self._active) - 1, step.slot)
        return None

    def _same_run(self, last: int, slot: str) -> list[int]:
        """The active jobs with the same time as the one at index `last`. If one is in the step's slot, only that."""
        first = bisect.bisect_left(self._active, time_of(self._active[last]), key=time_of)
        jobs = self._active[first : last + 1]
        return [job.id for job in [job for job in jobs if slot and job.slot == slot] or jobs]
