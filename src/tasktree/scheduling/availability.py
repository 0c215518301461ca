"""Whether anything can run now, and what a queued job waits for."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import NamedTuple

from tasktree.planner import waits
from tasktree.planner.admission import LANE_LIMIT, Holdings, Server
from tasktree.settings import Settings
from tasktree.store import policy, schedules
from tasktree.store.active import claims, parking
from tasktree.store.database import Store, Transaction
from tasktree.store.operating import switches
from tasktree.store.records import JobRecord, Stage, is_one_off
from tasktree.store.servers import agents, drains
from tasktree.store.servers.agents import AgentRecord, AgentRole
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason
from tasktree.text.timewords import distance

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
    stopped_tasks: Mapping[str, str]
    """For each stopped task with parked jobs, by series: the words for what those jobs wait for."""

    @property
    def all_drained(self) -> bool:
        return bool(self.agents) and all(agent.server in self.drained for agent in self.agents)

    def obstacle(self, job: JobRecord) -> Reason | None:
        """What keeps a queued job that is due from starting now. None if nothing does."""
        if job.stage == Stage.PARKED and job.series in self.stopped_tasks:
            return reasons.of(Code.TASK, what=self.stopped_tasks[job.series])
        able = [agent for agent in self.agents if _server(agent, [agent]).serves(job)]
        if not able:
            return reasons.of(Code.SERVER if job.pinned else Code.NO_AGENT, server=job.pinned)
        if not (serving := [agent for agent in able if agent.server not in self.drained]):
            return reasons.of(Code.DRAINED, server=" or ".join(sorted({agent.server for agent in able})))
        if job.stage == Stage.PARKED:
            return reasons.of(Code.TASK, what=self._parked_for(job))
        obstacles = [self.holdings.obstacle(job, _server(agent, serving)) for agent in serving]
        found = obstacles[0] if all(obstacles) else None
        if job.stage == Stage.BLOCKED and not (found and found.code is Code.ITSELF):
            return reasons.of(Code.ITSELF)  # It waits behind an earlier job of its series that is queued too.
        if found is None:
            return None
        oldest = min(found.holders, key=lambda holder: holder.started or 0, default=None)
        return waits.reason_for(
            job, found.code, {"job": oldest.handle, "name": oldest.name} if oldest else {}
        )

    def _parked_for(self, job: JobRecord) -> str:
        if rival := next((each for each in self.held if job.key and each.key == job.key), None):
            return f"job {rival.handle}, which has its key"
        if limit := policy.load(job.policy).most_at_once:
            return f"a place among the {limit:,} that its task's Concurrency allows"
        return "an earlier job with its key" if job.key else "its turn"

    def waits_for(self, job: JobRecord) -> str:
        """The words that follow "This queued job waits for"."""
        if any(each.id == job.id for each in self.held):  # An agent has claimed the job since `job` was read.
            return "nothing: it is starting"
        if (job.stage == Stage.UPSTREAM or job.is_new_step) and job.cause:
            return " and ".join(reasons.load(job.cause).facts.get("names", ["its turn"]))
        if job.waits_for_its_time(self.now):
            return f"its time, {distance(job.ready_at, self.now)}"
        match self.obstacle(job):
            case None:
                return "its turn"
            case Reason(Code.NO_AGENT):
                return "an agent; none is alive"
            case Reason(Code.SERVER):
                return f"an agent on {job.pinned}; none is alive there"
            case Reason(Code.DRAINED, facts):
                return f"{facts['server']}, which {'are' if self.drained[1:] and not job.pinned else 'is'} drained"
            case reason:
                return str(reason)


def _server(agent: AgentRecord, among: list[AgentRecord]) -> Server:
    """The agent's server, with the workers of all its agents."""
    workers = sum(each.workers for each in among if each.server == agent.server)
    return Server(agent.server.casefold(), workers, agent.tag_list)


def availability(store: Store, tx: Transaction, settings: Settings) -> Availability:
    alive = [agent for agent in agents.responsive(store, tx) if agent.role != AgentRole.SINGLE]
    drained, held = drains.drained(tx), claims.held(tx)
    last = None if alive else max(agents.last_stopped(tx), key=lambda each: each.stopped or 0, default=None)
    holdings: Holdings[JobRecord] = Holdings(settings.pools)
    for job in held:
        if job.stage == Stage.RUNNING:
            # A job that waits for another job occupies no worker.
            holdings.add(job, (job.server or "").casefold(), worker=job.awaits is None)
            if tx.now - (job.started or tx.now) > LANE_LIMIT:
                holdings.remove(job, only=Code.SYNC)
    ended = last.stopped if last and last.role == AgentRole.ONCE else None
    return Availability(
        tx.now,
        alive,
        sorted({agent.server for agent in alive if agent.server.casefold() in drained}),
        ended if ended and tx.now - ended < _RECENT_PASS else None,
        held,
        holdings,
        _stopped_tasks(tx),
    )


def _stopped_tasks(tx: Transaction) -> dict[str, str]:
    if not (parked := [series for series in parking.series(tx) if not is_one_off(series)]):
        return {}
    found = dict.fromkeys(parked, "its task, which no agent knows")
    turned = switches.load(tx)
    for known in schedules.identities_by(tx, "series", parked):
        status = json.loads(known.status_record or "{}").get("status")
        if status == "disabled" or turned.is_off(turned.of(known.series, known.place.partition(":")[2])):
            found[known.series] = "its task, which is disabled"
        elif status == "invalid":
            found[known.series] = "its task, whose file is invalid"
        elif status == "removed":
            found[known.series] = "its task, whose file is gone"
        elif status:
            del found[known.series]
    return found
