"""Deciding about steps that wait: released, skipped, or left waiting. `transitions` carries out the endings."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tasktree.planner import CatchUp, Overlap, steps
from tasktree.planner.overlap import ActiveJobs, Arrears
from tasktree.scheduling import active_jobs
from tasktree.scheduling.endings import upstream
from tasktree.store import policy, schedules, work
from tasktree.store.active import links, queue, queue_heads
from tasktree.store.active.links import StepLink
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, Outcome, Source, Stage
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason


class Settled(NamedTuple):
    skipped: list[tuple[JobRecord, Reason]]
    replaced: list[JobRecord]
    """Active jobs that a released step replaces."""
    arrears: dict[int, Arrears]
    """Of the released steps, by their ids."""


def settle(tx: Transaction, waiting: Iterable[JobRecord]) -> Settled:
    """Release those of the steps whose upstream jobs have all succeeded. Says which jobs must end."""
    by_id = {job.id: job for job in waiting}
    settled = Settled([], [], {})
    if not by_id:
        return settled
    tx.require_site_lock()
    own = links.of_steps(tx, by_id)
    known = links.awaited(tx, (link.upstream for link in own))
    own = _past_stand_ins(tx, by_id, own, known, settled)
    by_step = {step: list(group) for step, group in itertools.groupby(own, lambda link: link.job)}
    gone = {job.id for job, _ in settled.skipped}
    free: list[tuple[JobRecord, bool]] = []
    for step in sorted(by_id.keys() - gone):
        job, its_links = by_id[step], by_step.get(step, [])
        if reason := _why_not(its_links, known):
            settled.skipped.append((job, reason))
        elif all(known[link.upstream].outcome == Outcome.SUCCEEDED for link in its_links):
            free.append((job, any(link.always for link in its_links)))
    _release(tx, free, settled)
    return settled


def _why_not(own: Sequence[StepLink], known: Mapping[int, JobRecord]) -> Reason | None:
    for link in own:
        if (job := known.get(link.upstream)) is None:
            return upstream.absent(link.name, "no_job")
        if job.outcome not in (None, Outcome.SUCCEEDED):
            return upstream.ended(link.name, job)
    return None


def _past_stand_ins(
    tx: Transaction,
    waiting: Mapping[int, JobRecord],
    own: list[StepLink],
    known: dict[int, JobRecord],
    settled: Settled,
) -> list[StepLink]:
    """Link steps anew whose upstream job was passed over after they began to wait. Returns all their links."""
    stale = {
        (link.job, link.name): link
        for link in own
        if (job := known.get(link.upstream))
        and upstream.is_superseded(job)
        and waiting[link.job].source == Source.SCHEDULE
    }
    if not stale:
        return own
    asked = {link: (known[link.upstream].series, waiting[link.job].due or 0) for link in stale.values()}
    timelines = upstream.timelines(tx, ((*each, link.exact) for link, each in asked.items()))
    new, skipped = [], {}
    for link, (series, due) in asked.items():
        choose = timelines[series].same_occurrence if link.exact else timelines[series].latest_occurrence
        found = [each.source for each in choose(due, waiting[link.job].slot)]
        new += [link._replace(upstream=job.id) for job in found]
        if not found:
            skipped[link.job] = waiting[link.job], upstream.absent(link.name, "no_job")
            new.append(link)
    links.remove(tx, list(stale))
    links.add(tx, new)
    known.update(links.awaited(tx, (link.upstream for link in new)))
    settled.skipped.extend(skipped.values())
    return sorted([link for link in own if (link.job, link.name) not in stale] + new)


def _release(tx: Transaction, free: Sequence[tuple[JobRecord, bool]], settled: Settled) -> None:
    """Queue steps whose wait is over, or skip them: `Overlap`, `Catch up` and lack of work are applied only now."""
    released: list[JobRecord] = []
    together: dict[tuple[str, str], list[JobRecord]] = {}
    has_work: dict[str, bool] = {}
    known = schedules.identities_by(tx, "series", [job.series for job, _ in free])
    removed = {each.series for each in known if each.removed is not None}
    for job, always in free:
        rules = policy.load(job.policy).step
        if rules and rules.work and rules.work not in has_work:
            has_work[rules.work] = work.any_waiting(tx, rules.work)
        if job.series in removed:
            settled.skipped.append((job, reasons.of(Code.STEP_REMOVED)))
        elif rules is None or job.source != Source.SCHEDULE:
            released.append(job)
        elif rules.work and not has_work[rules.work]:
            settled.skipped.append((job, reasons.of(Code.NO_WORK)))
        elif always and policy.load(job.policy).concurrency == 1:
            released.append(job)
        else:
            together.setdefault((job.series, job.slot), []).append(job)
    ahead: dict[tuple[str, str], list[JobRecord]] = {}
    for job in queue.active_in(tx, {series for series, _ in together}):
        if job.stage != Stage.UPSTREAM:
            ahead.setdefault((job.series, job.slot), []).append(job)
    by_slot = active_jobs.of(tx, {series for series, _ in ahead})
    for place, jobs in together.items():
        if policy.load(jobs[-1].policy).concurrency == 1:
            released += _admitted(jobs, ahead.get(place, []), by_slot.get(place, ActiveJobs()), settled)
        else:
            released += _sharing(jobs, ahead.get(place, []), settled)
    queue_heads.note_arrears(tx, settled.arrears)
    links.release(tx, released)


def _admitted(
    jobs: list[JobRecord], ahead: list[JobRecord], slot_jobs: ActiveJobs[JobRecord], settled: Settled
) -> list[JobRecord]:
    """Which of one step and slot's `jobs` may start. The others are added to `settled`.

    `ahead` are the jobs of that step and slot that were released earlier and are still active.
    """
    rules = policy.load(jobs[-1].policy).step
    assert rules is not None
    dues = sorted({job.due or 0 for job in jobs})
    running, queued = slot_jobs.state()
    catch_up = CatchUp(rules.catch_up)
    decided = steps.release(dues, catch_up, Overlap(rules.overlap), running=running, queued=queued)
    if decided.replace:
        in_the_way = [each.job for each in slot_jobs.in_the_way]
        settled.replaced.extend(in_the_way if slot_jobs.has_arrears else ahead)
    runs = set(decided.runs)
    if runs and jobs[-1].serial:
        settled.skipped.extend((job, active_jobs.DISPLACED) for job in slot_jobs.displaced(catch_up))
        if kind := Arrears.CATCH_UP if len(runs) > 1 else slot_jobs.arrears_of_new(catch_up):
            settled.arrears.update((job.id, kind) for job in jobs if job.due in runs)
    for job in jobs:
        if job.due == dues[-1] and not runs:
            settled.skipped.append((job, active_jobs.overlap(slot_jobs)))
        elif job.due not in runs:
            facts = {} if catch_up is CatchUp.NONE else {"made_up": dues[-1]}
            settled.skipped.append((job, reasons.of(Code.MISSED, **facts, together=True)))
    return [job for job in jobs if job.due in runs]


def _sharing(jobs: list[JobRecord], ahead: list[JobRecord], settled: Settled) -> list[JobRecord]:
    """Which jobs of a step with `Concurrency` may start: as many as it leaves room for, the latest first."""
    room = max(policy.load(jobs[-1].policy).concurrency - len(ahead), 0)
    latest_first = sorted(jobs, key=lambda job: -(job.due or 0))
    settled.skipped.extend((job, reasons.of(Code.OVERLAP)) for job in latest_first[room:])
    return latest_first[:room]
