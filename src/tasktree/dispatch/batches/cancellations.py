"""Acting on what others have done to an agent's jobs: cancelled them, disabled their schedules, or taken them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping

from tasktree.dispatch.batches.running import RunningJobs
from tasktree.dispatch.leases.batch_lease import LAPSED
from tasktree.store.active.claims import Held
from tasktree.store.records import Outcome
from tasktree.text import reasons


def follow(running: RunningJobs, owned: Mapping[int, Held]) -> list[Callable[[], object]]:
    """Drop the cancelled or lost jobs that have not begun, and return the calls that stop those that have.

    `owned` is what the store says that this agent holds.
    """
    stops: list[Callable[[], object]] = []
    wanted = {job for job, stored in owned.items() if not stored.cancel}
    for batch in list(running.batches):
        if any(follower.claim.job.id not in wanted for follower in batch.followers):
            batch.recall()
        stored = owned.get(batch.current.job.id)
        if stored and stored.cancel and stored.cause:
            reason = reasons.load(stored.cause)
            if reason.code in reasons.SWITCHED_OFF:  # A job that has begun goes on.
                batch.withdraw_if_unsent()
            else:
                stops.append(functools.partial(batch.stop, (Outcome.CANCELLED, reason)))
        elif batch.lease and not stored:
            # The lease guard may not have killed it, since its clock stands still while a machine is suspended.
            stops.append(functools.partial(batch.kill, LAPSED))
        elif (
            not stored
        ):  # Other agents took it for dead, and now offer the next job of its series. Do not refuse that one.
            running.claimed.holdings.remove(batch.current.job, only=reasons.Code.ITSELF)
    running.drop_claims(job for job in running.claimed.jobs() if job.id not in wanted)
    return stops
