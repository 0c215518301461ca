"""Taking a chain up again, when the job that stopped it gets a further attempt."""

from __future__ import annotations

import json
from collections.abc import Callable

from tasktree.reasons import Code
from tasktree.scheduling import transitions, upstream
from tasktree.settings import Settings
from tasktree.store import links, schedules
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord

Renewal = Callable[[JobRecord], tuple[JobRecord, str | None] | None]
"""Gives a step's job as its schedule would make it now, and what it calls. None if it is not to run any more."""


def resume_behind(tx: Transaction, settings: Settings, job: JobRecord, renew: Renewal | None = None) -> None:
    """Have the steps that were skipped because of this job wait for it again, and so on down.

    Those that another job still stands in the way of are skipped again at once.
    """
    found: dict[int, tuple[JobRecord, str | None]] = {}
    level = [job.id]
    while level:
        behind = [s for s in links.skipped_behind(tx, level) if s.code is Code.UPSTREAM and s.id not in found]
        renewed = list(filter(None, map(renew, behind))) if renew else _still_active(tx, behind)
        found |= {step.id: (step, spec) for step, spec in renewed}
        level = [step.id for step, _ in renewed]
    wait_again(tx, settings, list(found.values()))


def wait_again(tx: Transaction, settings: Settings, steps: list[tuple[JobRecord, str | None]]) -> None:
    """For finished steps that never started. Each comes with what it is to call."""
    names: dict[int, dict[str, None]] = {step.id: {} for step, _ in steps}
    for link in links.of_steps(tx, names):
        names[link.job][link.name] = None
    links.wait_again(tx, [(step, spec, upstream.waiting(names[step.id])) for step, spec in steps])
    transitions.settle_steps(tx, settings, list(links.records(tx, names).values()))


def _still_active(tx: Transaction, steps: list[JobRecord]) -> list[tuple[JobRecord, str | None]]:
    known = schedules.identities_by(tx, "series", [step.series for step in steps])
    active = {each.series for each in known if json.loads(each.standing or "{}").get("status") == "active"}
    return [(step, None) for step in steps if step.series in active]
