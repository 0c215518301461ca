"""The servers that share a site: who is up, who plans, and taking one out of service."""

from __future__ import annotations

from collections import Counter
from typing import Literal, NamedTuple

from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.scheduling.availability import Availability, availability
from tasktree.site.core import Site
from tasktree.store.active import claims
from tasktree.store.operating import audit
from tasktree.store.servers import agents, drains
from tasktree.store.servers.agents import AgentRecord

_STOPPED_SHOWN = 3600

Status = Literal["up", "draining", "drained", "quiet", "stopped"]


class ServerRow(NamedTuple):
    name: str
    status: Status
    planner: bool
    running: int
    workers: int
    tree: str | None
    """A digest of its schedules and their commands."""
    tree_differs: bool
    """Whether its `tree` differs from the planner's."""
    drained: bool
    """Whether it was told to take no new jobs, whatever its status."""
    pid: int
    started: float
    seen: float
    tags: tuple[str, ...]

    def as_json(self) -> dict[str, object]:
        return self._asdict() | {"started": clock.iso(self.started), "seen": clock.iso(self.seen)}


def rows(site: Site) -> list[ServerRow]:
    """By name: each server that has an agent, had one within the hour, or is drained."""
    with site.store.read() as tx:
        alive = {agent.id for agent in agents.responsive(site.store, tx)}
        drained, load = drains.drained(tx), Counter(job.agent for job in claims.held(tx))
        by_server: dict[str, list[AgentRecord]] = {}
        for agent in agents.latest(tx):
            name = agent.server.casefold()
            recent = agent.stopped is None or tx.now - agent.stopped < _STOPPED_SHOWN
            if recent or name in drained:
                by_server.setdefault(name, []).append(agent)
    live = [agent for own in by_server.values() for agent in own if agent.id in alive]
    # On SQLite there is no lease: every agent that is set to plan does.
    planners = [agent for agent in live if agent.leads or (agent.plans and not site.store.is_farm)]
    trees = Counter(agent.tree for agent in planners or live if agent.tree)
    usual = max(trees, key=trees.__getitem__, default=None)
    found = []
    for name, own in sorted(by_server.items()):
        up = [agent for agent in own if agent.id in alive]
        latest = max(up or own, key=lambda agent: (agent.stopped is None, agent.started))
        running = sum(load.get(agent.id, 0) for agent in own)
        status: Status = "up"
        if not up:
            status = "quiet" if latest.stopped is None else "stopped"
        elif name in drained:
            status = "draining" if running else "drained"
        found.append(
            ServerRow(
                name=latest.server,
                status=status,
                planner=any(agent in planners for agent in up),
                running=running,
                workers=sum(agent.workers for agent in up or [latest]),
                tree=latest.tree,
                tree_differs=any(agent.tree not in (None, usual) for agent in up),
                drained=name in drained,
                pid=latest.pid,
                started=latest.started,
                seen=latest.seen,
                tags=latest.tag_list,
            )
        )
    return found


class PoolRow(NamedTuple):
    name: str
    size: int
    running: int


def pools(site: Site) -> list[PoolRow]:
    """The config's pools, with the places that are in use across the farm."""
    with site.store.read() as tx:
        used = Counter(job.pool for job in claims.held(tx))
    return [PoolRow(name, size, used[name]) for name, size in sorted(site.settings.pools.items())]


def drain(site: Site, name: str, who: str, draining: bool = True) -> None:
    """Have a server finish its jobs and take no new ones, through restarts too; or with False, resume."""
    with site.store.read() as tx:
        known = {agent.server for agent in agents.unstopped(tx) + agents.last_stopped(tx)}
        drained = drains.drained(tx)
    if name.casefold() not in drained | {server.casefold() for server in known}:
        remedy = f"The site has {', '.join(sorted(known))}." if known else "No agent has run yet."
        raise TasktreeError(f"There is no server {name!r}. {remedy}")
    with site.writable_store().write() as tx:
        drains.turn(tx, name, draining=draining)
        audit.add(tx, who, "drain" if draining else "resume", f"server {name}")


def current_availability(site: Site) -> Availability:
    with site.store.read() as tx:
        return availability(site.store, tx, site.settings)
