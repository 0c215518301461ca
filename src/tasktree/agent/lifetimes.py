"""How long an agent lives and what it does meanwhile: as a service, for one pass, or for one run."""

from __future__ import annotations

from collections.abc import Sequence

from tasktree.planner.admission import Server
from tasktree.store.active import claims, queue
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord
from tasktree.store.servers.agents import AgentRole

_ONCE_WAITS = 60.0


class Lifetime:
    role: AgentRole
    lasts: bool = False
    """Whether it runs until it is stopped. It then follows the files, and keeps a new worker waiting."""
    plans: bool = True
    """Whether it reads the tree and turns schedules into jobs."""
    near: Sequence[JobRecord] = ()
    """If there are any, it serves only these jobs' series, and the jobs that they may wait for."""

    def takes_jobs(self, *, drained: bool) -> bool:
        return not drained

    def is_over(self, tx: Transaction, server: Server | None) -> bool:
        """Whether the agent should stop. Asked whenever it is idle. `server` is None while it takes no jobs."""
        return False


class Service(Lifetime):
    role = AgentRole.SERVICE
    lasts = True


class Once(Lifetime):
    """`agent --once`."""

    role = AgentRole.ONCE

    def is_over(self, tx: Transaction, server: Server | None) -> bool:
        delayed = queue.next_delayed(tx)
        is_soon = delayed is not None and delayed - tx.now <= _ONCE_WAITS
        return not (is_soon or (server and claims.first_ready(tx, server.names)))


class OneRun(Lifetime):
    """`tasktree run` while no agent is up."""

    role = AgentRole.SINGLE
    plans = False

    def __init__(self, jobs: Sequence[JobRecord]) -> None:
        """With no jobs yet, it takes none from the queue."""
        self.jobs = jobs
        self.near = list({job.series: job for job in jobs}.values())

    def takes_jobs(self, *, drained: bool) -> bool:
        return bool(self.near)

    def is_over(self, tx: Transaction, server: Server | None) -> bool:
        ids = {job.id for job in self.jobs}
        return not any(job.id in ids for job in queue.active_in(tx, {job.series for job in self.jobs}))
