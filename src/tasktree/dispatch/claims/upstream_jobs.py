"""Adding to a step's claim the jobs that it ran after, for `schedule.after`. Workers cannot read the store."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tasktree.store import policy
from tasktree.store.active import links
from tasktree.store.active.claims import Claim
from tasktree.store.database import Transaction
from tasktree.store.records import SERVER_SLOT, JobRecord, UpstreamJob

MOST_BYTES = 16 << 20
"""Of results and messages, for one step."""
_READ_AT_ONCE = 10


def added_to(tx: Transaction, taken: list[Claim]) -> list[Claim]:
    steps = {claim.job.id: claim.job for claim in taken if policy.load(claim.job.policy).step}
    if not steps:
        return taken
    own = links.of_steps(tx, steps)
    known = links.records(tx, (link.upstream for link in own))
    chosen: dict[int, dict[str, JobRecord]] = {}
    for (step, name), group in itertools.groupby(own, lambda link: link[:2]):
        if jobs := [known[link.upstream] for link in group if link.upstream in known]:
            chosen.setdefault(step, {})[name] = _nearest(steps[step], jobs)
    few = [job.id for named in chosen.values() if len(named) <= _READ_AT_ONCE for job in named.values()]
    read = links.results(tx, few)
    return [
        claim._replace(after=_with_results(tx, chosen[claim.job.id], read))
        if claim.job.id in chosen
        else claim
        for claim in taken
    ]


def _nearest(step: JobRecord, jobs: Sequence[JobRecord]) -> JobRecord:
    """The job of the step's own database or server, else the last to end."""

    def is_own(job: JobRecord) -> bool:
        if job.slot.startswith(SERVER_SLOT):
            return job.slot == SERVER_SLOT + (step.server or "").casefold()
        return job.slot == step.database

    return max(jobs, key=lambda job: (is_own(job), job.ordinal or 0))


def _with_results(
    tx: Transaction, named: dict[str, JobRecord], read: dict[int, tuple[str | None, str | None]]
) -> list[UpstreamJob]:
    """Many jobs' results are read a few at a time, so that no more is read than can be passed on."""
    found, room, jobs = [], MOST_BYTES, list(named.values())
    for place, (name, job) in enumerate(named.items()):
        if job.id not in read and room >= 0:
            read = links.results(tx, (each.id for each in jobs[place : place + _READ_AT_ONCE]))
        messages, result = read.get(job.id, (None, None))
        room -= len(messages or "") + len(result or "")
        found.append(UpstreamJob(name, job, messages, result) if room >= 0 else UpstreamJob(name, None))
    return found
