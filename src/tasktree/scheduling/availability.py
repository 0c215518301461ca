"""Whether anything can run now, and what a queued job waits for."""

from __future__ import annotations

from typing import NamedTuple

from tasktree import reasons
from tasktree.planner.admission import Holdings, Server
from tasktree.reasons import Code
from tasktree.settings import Settings
from tasktree.store import agents, claims, drains
from tasktree.store.agents import AgentRecord, Role
from tasktree.store.database import Store, Transaction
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
    held: list[JobRecord]
    holdings: Holdings[JobRecord]

    @property
    def all_drained(self) -> bool:
        return bool(self.agents) and all(agent.server in self.drained for agent in self.agents)

    def waits_for(self, job: JobRecord) -> str:
        """Completes "This queued job waits for …"."""
        if job.stage == Stage.UPSTREAM and job.cause:
            return " and ".join(reasons.load(job.cause).facts["names"])
        if job.stage == Stage.DELAYED:
            return f"its time, {distance(job.ready_at, self.now)}"
        servers = {
            each.server: Server(each.server.casefold(), each.workers, each.tag_list) for each in self.agents
        }
        able = sorted(name for name, server in servers.items() if server.serves(job))
        if not able:
            return (
                f"an agent on {job.pinned}; none is alive there" if job.pinned else "an agent; none is alive"
            )
        if not (serving := [servers[name] for name in able if name not in self.drained]):
            return f"{' or '.join(able)}, which {'are' if able[1:] else 'is'} drained"
        obstacles = [self.holdings.obstacle(job, server) for server in serving]
        obstacle = obstacles[0] if all(obstacles) else None
        if obstacle and obstacle.code is Code.POOL:
            return f"a place in the pool {job.pool}"
        if obstacle and obstacle.code in (Code.MUTEX, Code.SYNC):
            holder = next(iter(obstacle.holders)).name
            return (
                f"the mutex {job.mutex}, held by {holder}"
                if obstacle.code is Code.MUTEX
                else f"the sync job {holder}"
            )
        if job.stage == Stage.BLOCKED or (obstacle and obstacle.code is Code.ITSELF):
            return "its earlier job"
        return "a free worker" if obstacle else "its turn"


def availability(store: Store, tx: Transaction, settings: Settings) -> Availability:
    alive = [agent for agent in agents.responsive(store, tx) if agent.role != Role.SINGLE]
    drained, held = drains.drained(tx), claims.held(tx)
    last = None if alive else max(agents.last_stopped(tx), key=lambda each: each.stopped or 0, default=None)
    holdings: Holdings[JobRecord] = Holdings(settings.pools)
    for job in held:
        holdings.add(job, (job.server or "").casefold())
    ended = last.stopped if last and last.role == Role.ONCE else None
    return Availability(
        tx.now,
        alive,
        sorted({agent.server for agent in alive if agent.server.casefold() in drained}),
        ended if ended and tx.now - ended < _RECENT_PASS else None,
        held,
        holdings,
    )
