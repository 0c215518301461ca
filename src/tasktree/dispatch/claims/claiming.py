"""Claiming jobs. Wherever a job comes from, the admission rules are applied to it here.

Before they are, the agent locks what the job shares with others: its name, mutex and pool, and the server's lane.
Whoever else claims under one of those waits, and then sees this claim.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from tasktree.dispatch.claims.held_jobs import Room
from tasktree.dispatch.claims.sources import Offer
from tasktree.dispatch.claims.wait_causes import WaitCauses
from tasktree.planner.admission import LANE_LIMIT, Holdings, Server, limits_of
from tasktree.store import policy
from tasktree.store.active import claims, expiry, links, offers, queue
from tasktree.store.active.claims import Claim
from tasktree.store.database import Transaction
from tasktree.store.finished import earlier_runs, history
from tasktree.store.records import SERVER_SLOT, JobRecord, Source, Stage, UpstreamJob
from tasktree.store.servers.agents import AgentRecord
from tasktree.store.sql import locks
from tasktree.text.reasons import Code

_CANDIDATES_FOR_A_LOAN = 8
MOST_BYTES = 16 << 20
"""Of results and messages, for one step."""
_READ_AT_ONCE = 10


class Claiming:
    """The claims of one transaction."""

    def __init__(self, tx: Transaction, me: AgentRecord, here: Sequence[JobRecord]) -> None:
        """`here` is what runs on this agent."""
        self.taken: list[Claim] = []
        self.left: list[JobRecord] = []
        """The offered jobs that were not claimed, and stay ready."""
        self.lenders: dict[int, int] = {}
        """For each taken job that is to run in a waiting job's place among `workers`, that waiting job."""
        self._tx = tx
        self._me = me
        self._held_by_others: list[JobRecord] = []
        self._starting: set[int] = set()
        self._refused: list[JobRecord] = []
        self._expired: dict[int, JobRecord] = {}
        self.pool_sizes: dict[str, int] | None = None
        """Read only if a job has a pool."""
        self._holdings = Holdings[JobRecord]({})
        for job in here:
            self._holdings.add(job)

    def lock_shared(self, jobs: Iterable[JobRecord], *, lane: bool = False) -> None:
        """Lock these jobs' series, mutexes and pools, and read who holds them.

        `lane` also reads who holds the sync lane.
        """
        me, series = self._me, set()
        shared: list[Iterable[str]] = []
        for job in jobs:
            shared += limits_of(job)
            if job.serial:
                shared.append((Code.ITSELF, job.series, job.slot))
                series.add(job.series)
            if job.sync:
                shared.append((Code.SYNC, me.server))
        if shared or lane:
            locks.take(self._tx, shared)
            found = claims.held_by_others(self._tx, me.id, me.server, series)
            self._held_by_others += found
            for job in found:
                self._holdings.add(job)

    def lane_is_taken(self) -> bool:
        """Whether another agent of this server holds a sync job. Agents of one server share its lane."""
        me, since = self._me, self._tx.now - LANE_LIMIT
        others = [job for job in self._held_by_others if job.sync and job.server == me.server]
        return any(job.started is None or job.started > since for job in others)

    def take_offer(self, offer: Offer, room: Room, server: Server) -> None:
        """Claim what can start now, and then as much as may be claimed ahead. `lock_shared` comes first."""
        workers, lane = room.workers, room.lane
        ahead = dict(offer.ahead)
        if self.lane_is_taken():
            lane, ahead[True] = False, 0
        for claim in self._not_expired(offer.claims):
            job = claim.job
            if not self._is_admitted(job):
                continue
            if workers and (lane or not job.sync):
                workers, lane = workers - 1, lane and not job.sync
                self._take(claim, Stage.RUNNING)
            elif ahead.get(job.sync) and _may_be_held(job):
                ahead[job.sync] -= 1
                self._take(claim, Stage.CLAIMED)
            else:
                ahead[job.sync] = 0  # Claim no later job of its kind, which would overtake it.
                self.left.append(job)
        self._take_successors(ahead, server)

    def take_for_loan(self, lender: int, awaited: Sequence[int], server: Server, room: Room) -> None:
        """Claim a job that the running job `lender` waits for, or else a job that stands in the way of that one."""
        lane = room.lane and not any(each.job.sync for each in self.taken)
        for target in filter(None, (history.get(self._tx, job) for job in awaited)):
            if target.stage not in (Stage.BLOCKED, Stage.LIMITED, Stage.READY):
                continue
            found = list(claims.still_ready(self._tx, [target.id]).values())
            for sync in [] if found else {False, lane}:
                found += claims.ready(
                    self._tx, server.names, sync=sync, most=_CANDIDATES_FOR_A_LOAN, near=target
                )
            self.lock_shared(claim.job for claim in found)
            lane = lane and not self.lane_is_taken()
            for claim in self._not_expired(found):
                job = claim.job
                is_new = all(job.id != each.job.id for each in self.taken)
                if is_new and server.serves(job) and (lane or not job.sync) and self._is_admitted(job):
                    self._take(claim, Stage.RUNNING)
                    self.lenders[job.id] = lender
                    return

    def write(self, causes: WaitCauses) -> None:
        """Store the claims, each with what it waited for, and have the jobs that were refused wait again."""
        agent, server, offered = self._me.id, self._me.server, self.taken
        waits = causes.of(self._tx, [claim.job for claim in offered], server)
        starting, waiting = (Stage.RUNNING.value, self._tx.now), (Stage.CLAIMED.value, None)
        self.taken = []
        for claim, waited in zip(offered, waits, strict=True):
            stage, started = starting if claim.job.id in self._starting else waiting
            self.taken.append(Claim(claim.job.claimed(stage, agent, server, started, waited), *claim[1:]))
        self.taken = _with_earlier_runs(self._tx, _with_upstream_jobs(self._tx, self.taken))
        claims.take(self._tx, [claim.job for claim in self.taken])
        queue.put_back(self._tx, self._refused)
        if self._expired:  # Only the planner may end a job that waits.
            offers.set_stages(self._tx, dict.fromkeys(self._expired, Stage.DELAYED))
            offers.reconsider(self._tx, list(self._expired.values()))
            self._tx.wake_planner = self._tx.wake_agents = True  # Other jobs may be ready behind these.

    def _not_expired(self, found: Sequence[Claim]) -> Sequence[Claim]:
        if not (expired := expiry.among(self._tx, (claim.job for claim in found))):
            return found
        self._expired |= {claim.job.id: claim.job for claim in found if claim.job.id in expired}
        return [claim for claim in found if claim.job.id not in expired]

    def _is_admitted(self, job: JobRecord) -> bool:
        if job.pool and self.pool_sizes is None:
            self._holdings.pools = self.pool_sizes = offers.pool_sizes(self._tx)
        if obstacle := self._holdings.shared_obstacle(job):
            # If the holder is this very job, it was claimed a moment ago, and must not be put back.
            if all(each.id != job.id for each in obstacle.holders):
                self._refused.append(job)
            return False
        return True

    def _take_successors(self, ahead: dict[bool, int], server: Server) -> None:
        """Claim the next jobs of a few series too, so that short jobs of one name do not need a commit each.

        A schedule's jobs are left out: each must learn how the one before ended, and a regular run may have to go
        between.
        """
        serial = (claim.job for claim in self.taken if claim.job.serial and claim.job.source == Source.API)
        firsts = [job for job in serial if ahead.get(job.sync)]
        if len(firsts) > server.workers:
            return
        firsts = claims.with_others_behind(self._tx, firsts)
        for first in firsts:
            for claim in self._not_expired(claims.behind(self._tx, first, ahead[first.sync] // len(firsts))):
                job = claim.job
                is_alike = job.source == Source.API and job.sync == first.sync
                if not (is_alike and _may_be_held(job) and server.serves(job)):
                    break
                self._take(claim, Stage.CLAIMED)

    def _take(self, claim: Claim, stage: Stage) -> None:
        self.taken.append(claim)
        if stage is Stage.RUNNING:
            self._holdings.add(claim.job)
            self._starting.add(claim.job.id)


def _with_earlier_runs(tx: Transaction, taken: list[Claim]) -> list[Claim]:
    """Add what `schedule.last_run` and `schedule.last_success` are to be."""
    found = earlier_runs.before(tx, [claim.job for claim in taken if claim.job.source != Source.API])
    return [
        claim._replace(job=claim.job._replace(previous=before.last_run), last_success=before.last_success)
        if (before := found.get(claim.job.id))
        else claim
        for claim in taken
    ]


def _may_be_held(job: JobRecord) -> bool:
    """Whether it may be claimed before it can start. A step's claim holds other jobs' results, which may be large."""
    return not (job.mutex or job.pool or policy.load(job.policy).step)


def _with_upstream_jobs(tx: Transaction, taken: list[Claim]) -> list[Claim]:
    """Add to a step's claim the jobs that it ran after, for `schedule.after`. Workers cannot read the store."""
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
