"""A further attempt at finished jobs, and taking up again the chains that they had stopped."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence

from tasktree.scheduling.endings import transitions, upstream
from tasktree.settings import Settings
from tasktree.store import logs, schedules
from tasktree.store.active import links
from tasktree.store.database import Transaction
from tasktree.store.finished import reopening
from tasktree.store.finished.verdicts import Judgement
from tasktree.store.records import JobRecord, Outcome, Source
from tasktree.text import reasons
from tasktree.text.reasons import Code

Renewal = Callable[[JobRecord], tuple[JobRecord, str | None] | None]
"""Gives a step's job as its schedule would make it now, with its spec. None if the step is no longer to run."""


def retry(
    tx: Transaction,
    settings: Settings,
    jobs: Sequence[tuple[JobRecord, str | None]],
    who: str,
    renew: Renewal | None = None,
) -> list[int]:
    """Queue finished jobs again, each given as its new record and spec. Returns the steps that now wait again."""
    never_began = {job.id for job, _ in jobs if job.started is None and job.attempt == 1}
    steps = {link.job for link in links.of_steps(tx, never_began)}
    reason, others, notes = reasons.of(Code.RETRY_BY_HAND, who=who), [], {}
    for job, spec in jobs:
        if job.id not in steps:
            ending = job.outcome if job.outcome == Outcome.SKIPPED else f"attempt {job.attempt} {job.outcome}"
            notes[job.id] = f"[{ending}{f': {job.reason}' if job.reason else ''}; {reason}]\n"
            others.append((job._replace(attempt=job.attempt + (job.outcome != Outcome.SKIPPED)), spec))
    logs.append_each(tx, notes)
    reopening.reopen(tx, others, reason)
    wait_again(tx, settings, [(job, spec) for job, spec in jobs if job.id in steps])
    return resume_behind(tx, settings, [job for job, _ in jobs if job.outcome != Outcome.SUCCEEDED], renew)


def resume_behind(
    tx: Transaction, settings: Settings, jobs: Sequence[JobRecord], renew: Renewal | None = None
) -> list[int]:
    """Have the steps that were skipped because of these jobs wait for them again, and the steps after those too.

    A step that also needs another failed job is skipped again at once. Returns the ids of all the steps.
    """
    found: dict[int, tuple[JobRecord, str | None]] = {}
    level = [job.id for job in jobs]
    while level:
        behind = [s for s in links.skipped_behind(tx, level) if s.code is Code.UPSTREAM and s.id not in found]
        behind = [step for step in behind if step.judgement != Judgement.DISMISSED]
        from_code = [step for step in behind if step.source == Source.API]
        behind = [step for step in behind if step.source != Source.API]
        renewed = list(filter(None, map(renew, behind))) if renew else _still_active(tx, behind)
        specs = reopening.specs(tx, [step.id for step in from_code])
        renewed += [(step, specs[step.id]) for step in from_code]
        found |= {step.id: (step, spec) for step, spec in renewed}
        level = [step.id for step, _ in renewed]
    wait_again(tx, settings, list(found.values()))
    return list(found)


def wait_again(tx: Transaction, settings: Settings, steps: list[tuple[JobRecord, str | None]]) -> None:
    """Have skipped steps wait for their upstream jobs again. Each comes with its spec."""
    names: dict[int, dict[str, None]] = {step.id: {} for step, _ in steps}
    for link in links.of_steps(tx, names):
        names[link.job][link.name] = None
    reopening.remember_endings(tx, [step for step, _ in steps])
    links.wait_again(tx, [(step, spec, upstream.waiting(names[step.id])) for step, spec in steps])
    transitions.settle_steps(tx, settings, list(links.records(tx, names).values()))


def _still_active(tx: Transaction, steps: list[JobRecord]) -> list[tuple[JobRecord, str | None]]:
    known = schedules.identities_by(tx, "series", [step.series for step in steps])
    active = {
        each.series for each in known if json.loads(each.status_record or "{}").get("status") == "active"
    }
    return [(step, None) for step in steps if step.series in active]
