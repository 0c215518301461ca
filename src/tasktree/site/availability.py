"""Whether anything can run now, and what a queued job waits for."""

from __future__ import annotations

from typing import NamedTuple

from tasktree.site.core import Site
from tasktree.store import agents, drains
from tasktree.store.agents import AgentRecord, Role
from tasktree.store.records import JobRecord, Stage
from tasktree.timewords import distance

_RECENT_PASS = 3600


class Availability(NamedTuple):
    now: float
    agents: list[AgentRecord]
    """The live ones that take queued jobs, `agent --once` among them."""
    drained: list[str]
    """The names of their servers that take no new jobs."""
    last_pass: float | None
    """When `agent --once` ended, if it was the last agent to stop and did so within the hour."""

    @property
    def all_drained(self) -> bool:
        return bool(self.agents) and all(agent.server in self.drained for agent in self.agents)

    def waits_for(self, job: JobRecord) -> str:
        """Completes "This queued job waits for …"."""
        if job.stage == Stage.DELAYED:
            return f"its time, {distance(job.ready_at, self.now)}"
        able = {agent.server for agent in self.agents if job.pinned in (None, agent.server.casefold())}
        if not able:
            return (
                f"an agent on {job.pinned}; none is alive there" if job.pinned else "an agent; none is alive"
            )
        if able <= set(self.drained):
            return f"{' or '.join(sorted(able))}, which {'are' if len(able) > 1 else 'is'} drained"
        if job.stage == Stage.BLOCKED:
            return f"the mutex {job.mutex}" if job.mutex else "its earlier job"
        return "its turn among sync jobs" if job.sync else "a worker"


def current(site: Site) -> Availability:
    with site.store.read() as tx:
        alive = [agent for agent in agents.responsive(site.store, tx) if agent.role != Role.SINGLE]
        drained = drains.drained(tx)
        last = (
            None if alive else max(agents.last_stopped(tx), key=lambda each: each.stopped or 0, default=None)
        )
    ended = last.stopped if last and last.role == Role.ONCE else None
    return Availability(
        tx.now,
        alive,
        sorted({agent.server for agent in alive if agent.server.casefold() in drained}),
        ended if ended and tx.now - ended < _RECENT_PASS else None,
    )
