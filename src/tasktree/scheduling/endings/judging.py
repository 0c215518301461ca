"""The rules of what is owed: which runs leave work undone, and which later successes make them good."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from tasktree.recurrence import FinishBy, load_zone
from tasktree.store import policy
from tasktree.store.active import links
from tasktree.store.active.claims import Ending
from tasktree.store.database import Transaction
from tasktree.store.finished import covering, verdicts
from tasktree.store.finished.covering import LatestSuccesses, OwedBefore
from tasktree.store.finished.periods import DeadlineRun
from tasktree.store.finished.verdicts import Judgement, Verdict, task_of, time_of
from tasktree.store.records import FAILURES, JobRecord, Outcome, Source, id_of
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason

_CHOSEN_SKIPS = frozenset({Code.HOLIDAY, Code.DISABLED, Code.NO_WORK, Code.OVERLAP, Code.SERVER_DRAINED})
"""Skips that the site or a person chose. Any other skip is owed, and so is an overlap that has a deadline."""
_CANCELLED_BY_RULE = frozenset({Code.EXPIRED, Code.REPLACED})
"""No person cancelled such a run, so it is owed if it or a later step of its chain has a deadline."""


def jobs_ended(tx: Transaction, endings: Sequence[Ending]) -> None:
    """Judge jobs whose endings have just been stored. If nothing is owed, all the successes cost one query."""
    succeeded = [each for each in endings if each.outcome is Outcome.SUCCEEDED]
    others = [each for each in endings if each.outcome is not Outcome.SUCCEEDED]
    # A job that was retried still has the judgement of its earlier attempt, which no longer applies.
    verdicts.judge(tx, [(each.job, None) for each in endings if each.job.judgement])
    failed = [each.job.id for each in others if each.outcome in FAILURES]
    skips = {each.job.id: each.reason for each in others if each.outcome is Outcome.SKIPPED and each.reason}
    dropped = [
        each.job.id
        for each in others
        if each.reason and each.reason.code in _CANCELLED_BY_RULE and _has_deadline(each.job)
    ]
    judge_undone(tx, failed + dropped)
    skips_recorded(tx, skips)
    _make_good(tx, succeeded)


def job_corrected(tx: Transaction, ending: Ending) -> None:
    """A job that was recorded as interrupted has ended in another way after all."""
    if ending.outcome not in FAILURES:
        verdicts.judge(tx, [(ending.job, None)])
        jobs_ended(tx, [ending])


def skips_recorded(tx: Transaction, skips: Mapping[int, Reason]) -> None:
    """Judge new records of runs that never began. `skips` has the reason of each, by the record's id."""
    firsts = {record: reasons.first_cause(reason) for record, reason in skips.items()}
    undone = [record for record, first in firsts.items() if not _was_chosen(first)]
    overlaps = {record: first for record, first in firsts.items() if first.code is Code.OVERLAP}
    behind_cancelled = [record for record, first in firsts.items() if first.facts.get("state") == "cancelled"]
    judge_undone(tx, [*undone, *_owed_overlaps(tx, overlaps), *_owed_cancellations(tx, behind_cancelled)])
    # A consumer that finds no work items has nothing to make up for, so its missed runs are waived.
    idle = links.records(tx, [record for record, first in firsts.items() if first.code is Code.NO_WORK])
    owed = verdicts.owed_skips(tx, {each.series for each in idle.values()})
    verdicts.judge(tx, [(each, Judgement.WAIVED) for each in owed if first_code(each) is Code.MISSED])


def _owed_overlaps(tx: Transaction, firsts: Mapping[int, Reason]) -> set[int]:
    """Which overlap skips are owed: those with a deadline, and the steps that were skipped because of those."""
    skipped = links.records(tx, firsts)
    before = links.records(tx, filter(None, map(skipped_for, skipped.values())))
    owed = {job.id for job in before.values() if verdicts.is_owed(job)}
    for job_id, job in sorted(skipped.items()):
        has_deadline = policy.load(job.policy).finish_by or "deadline" in firsts[job_id].facts
        if has_deadline or skipped_for(job) in owed:
            owed.add(job_id)
    return owed & firsts.keys()


def _owed_cancellations(tx: Transaction, steps: Collection[int]) -> set[int]:
    """The ids that become owed because a rule cancelled a job before these steps, and a deadline needs that job.

    They are the cancelled jobs, and every step that was skipped because of them.
    """
    found = [
        first
        for step in links.records(tx, steps).values()
        for first in records_before(tx, step)[-1:]
        if first.code in _CANCELLED_BY_RULE and (first.judgement or _has_deadline(step))
    ]
    owed: set[int] = set()
    while found:
        owed.update(job.id for job in found if not job.judgement)
        behind = links.skipped_behind(tx, {job.id for job in found})
        found = [step for step in behind if step.code is Code.UPSTREAM]
    return owed


def _has_deadline(job: JobRecord) -> bool:
    return job.source == Source.SCHEDULE and policy.load(job.policy).finish_by is not None


def deadline_of(job: JobRecord | DeadlineRun, due: int | None = None) -> int | None:
    """A job's deadline, by the `Finish by` that it was queued with. `due` picks one run of a skip range."""
    given = policy.load(job.policy).finish_by
    if given is None or job.due is None or job.source != Source.SCHEDULE:
        return None
    seconds, is_time_of_day, zone = given
    return FinishBy(seconds, is_time_of_day).after(due or job.due, load_zone(zone))


def records_before(tx: Transaction, step: JobRecord) -> list[JobRecord]:
    """The upstream record that caused a step's skip, then the record that caused that one's, and so on."""
    found = [step]
    while (before := skipped_for(found[-1])) and (record := links.records(tx, [before]).get(before)):
        found.append(record)
    return found[1:]


def first_code(record: JobRecord) -> Code | None:
    """Why a run was skipped or, for a step, why the first skipped run of its chain was."""
    return reasons.first_cause(reasons.load(record.cause)).code if record.cause else None


def _was_chosen(first: Reason) -> bool:
    if first.code is Code.UPSTREAM:
        return first.facts["state"] in ("cancelled", "disabled")
    return first.code in _CHOSEN_SKIPS


def judge_undone(tx: Transaction, ids: Collection[int]) -> None:
    """Judge records that failed, or were skipped though nobody chose so."""
    if not ids:
        return
    undone = list(links.records(tx, ids).values())
    known = {
        (series, slot): found
        for slot in {job.slot for job in undone if job.schedule}
        for series, found in covering.latest_successes(
            tx, [job.series for job in undone if job.schedule and job.slot == slot], slot
        ).items()
    }
    from_code = {} if all(job.schedule for job in undone) else covering.recent_successes_from_code(tx)
    before = filter(None, map(skipped_for, undone))
    waived = _with_verdict(tx, before, Verdict.WAIVED).difference(ids)

    def judgement(job: JobRecord) -> Judgement:
        if skipped_for(job) in waived and first_code(job) is not Code.OVERLAP:
            return Judgement.WAIVED
        if covering.has_later_success(tx, job):
            return Judgement.COVERED
        latest = known.get((job.series, job.slot)) or LatestSuccesses(0, 0, from_code.get(task_of(job), 0))
        return _judgement(job, latest)

    verdicts.judge(tx, [(job, judgement(job)) for job in undone])


def _with_verdict(tx: Transaction, ids: Iterable[int], *wanted: Verdict) -> set[int]:
    jobs = list(links.records(tx, ids).values())
    return {job.id for job, verdict in zip(jobs, verdicts.of(tx, jobs), strict=True) if verdict in wanted}


def skipped_for(step: JobRecord) -> int | None:
    """The id of the upstream record that caused a step's skip, if its reason names one."""
    if step.outcome != Outcome.SKIPPED or step.code is not Code.UPSTREAM or not step.cause:
        return None
    return id_of(reasons.load(step.cause).facts.get("job", ""))


def can_be_covered(job: JobRecord) -> bool:
    """Whether a later success can make the run good. A run with work of its own needs its own retry."""
    return would_cover(job, job)


def would_cover(later: JobRecord, job: JobRecord) -> bool:
    """Whether the success of a later run of its schedule would make the run good.

    The later run's policy decides, since `Catch up` may have been edited between the two.
    """
    return job.source in _covered_sources(policy.load(later.policy)) and job.schedule is not None


def _covered_sources(rules: policy.Policy) -> tuple[Source, ...]:
    if rules.takes_work:
        return tuple(Source)
    return (Source.MANUAL,) if rules.own_work else (Source.MANUAL, Source.SCHEDULE)


def _judgement(job: JobRecord, latest: LatestSuccesses) -> Judgement:
    moment, has_failed = time_of(job), job.outcome in FAILURES
    if has_failed and policy.load(job.policy).takes_work:
        # A consumer's latest failure counts whatever its due time, since it had the newest work items.
        return Judgement.FAILING
    if can_be_covered(job) and (latest.scheduled > moment or latest.by_hand >= moment):
        return Judgement.COVERED
    return Judgement.FAILING if has_failed and latest.of_any_kind <= moment else Judgement.OWED


def _make_good(tx: Transaction, succeeded: Sequence[Ending]) -> None:
    owing = verdicts.owing(tx, {task_of(each.job) for each in succeeded})
    if not owing:
        return
    succeeded = [each for each in succeeded if task_of(each.job) in owing]
    special = covering.with_overrides(tx, [each.job.id for each in succeeded if each.job.schedule])
    covered: list[OwedBefore] = []
    covered_ended: list[OwedBefore] = []
    not_latest: list[OwedBefore] = []
    for ending in succeeded:
        job, rules = ending.job, policy.load(ending.job.policy)
        place, sources = (task_of(job), job.slot), _covered_sources(rules)
        if rules.takes_work:
            covered_ended += [OwedBefore(*place, source.value, _items_taken_at(ending)) for source in sources]
            continue
        if job.source == Source.SCHEDULE:
            covered += [OwedBefore(*place, source.value, time_of(job)) for source in sources]
        elif job.source == Source.MANUAL and job.id not in special:
            just_after = math.nextafter(job.created, math.inf)
            covered += [OwedBefore(*place, source.value, just_after) for source in sources]
        not_latest += [OwedBefore(*place, source.value, time_of(job)) for source in Source]
    covering.cover_keys(tx, [each.job for each in succeeded])
    covering.cover(tx, _latest_of(covered))
    covering.cover_ended(tx, _latest_of(covered_ended))
    covering.end_failing(tx, _latest_of(not_latest))


def _items_taken_at(success: Ending) -> float:
    """The moment up to which a consumer's success makes earlier failures good.

    With `Concurrency`, a job that ran beside a failed one, or got no item, proves nothing about that failure. A job
    that started on arrival and took items does, since it may have taken the failed item again.
    """
    job, report, rules = success.job, success.report, policy.load(success.job.policy)
    if rules.concurrency == 1 or (rules.on_arrival and report.processed):
        return math.inf
    return (report.processed and report.started) or job.ready_at


def _latest_of(some: Iterable[OwedBefore]) -> list[OwedBefore]:
    """Keep the latest moment for each task, slot and source. Sorted, so that two agents lock rows in one order."""
    return list({each[:3]: each for each in sorted(some)}.values())


def dismiss(tx: Transaction, owed: Sequence[JobRecord]) -> None:
    """Waive these runs, and each step that was skipped because of them and of nothing else that is undone."""
    verdicts.judge(tx, [(job, Judgement.DISMISSED) for job in owed])
    while owed:
        behind = [
            step
            for step in links.skipped_behind(tx, [job.id for job in owed])
            if step.judgement == Judgement.OWED and step.code is Code.UPSTREAM
        ]
        awaited = links.of_steps(tx, [step.id for step in behind])
        undone = _with_verdict(tx, [link.upstream for link in awaited], Verdict.OWED, Verdict.COVERED)
        still_owed = {link.job for link in awaited if link.upstream in undone}
        owed = [step for step in behind if step.id not in still_owed]
        verdicts.judge(tx, [(step, Judgement.WAIVED) for step in owed])
