"""Keeps the agent's jobs and the store in step: saves what has happened, acts on what others asked, and claims more."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping

from tasktree.dispatch.batches.attempt import Attempt, OutcomeAndReason
from tasktree.dispatch.batches.batch import LAPSED
from tasktree.dispatch.batches.running import RunningJobs
from tasktree.dispatch.batches.work_feed import ConsumerLimit, WorkFeed
from tasktree.dispatch.claims.claiming import Claiming
from tasktree.dispatch.claims.held_jobs import Room
from tasktree.dispatch.claims.sources import JobSource, Offer
from tasktree.dispatch.claims.wait_causes import WaitCauses
from tasktree.dispatch.leases.lease_guard import LeaseGuard
from tasktree.dispatch.processes.pool import Pool
from tasktree.host import clock
from tasktree.planner.admission import Server
from tasktree.scheduling.endings import transitions
from tasktree.settings import Settings
from tasktree.store.active import claims, offers
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, Outcome
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRecord
from tasktree.text import reasons
from tasktree.text.secrets import Secrets

_GROUP_WHILE_IDLE = 0.004
"""With a worker free, an ending is committed within this many seconds, since it may let another job start."""
_IDLE_OF_OTHER_KINDS = 48
"""How many idle workers are kept beyond `workers`, so that a burst of many Types needs no new process for each job."""
_RECONSIDER_WITHIN = 0.1
_LOOK_AGAIN = 0.25
"""How often to look at what nobody wakes the agent for: another agent's sync job, or a job that one here waits for."""


class Dispatcher:
    def __init__(self, pool: Pool, source: JobSource, marks: int, guard: LeaseGuard | None) -> None:
        self.running = RunningJobs(pool, marks, guard, source.on_release)
        self.wait_causes = WaitCauses()
        self._source = source
        self.waits_for_items = False
        """Whether a job that was started on arrival may wait a moment for more work items."""
        self._is_open = True
        self._is_paused = True  # Until the store has said whether this server is drained.
        self._owned: dict[int, claims.ClaimStatus] = {}
        self._lane_is_taken = False
        """Whether another agent of this server holds the sync lane."""
        self._look_at = math.inf
        self._reconsidered: list[JobRecord | offers.QueuedJobRow] = []
        """The jobs that the last transaction moved. `store.active.offers` says why they are looked at once more."""

    @property
    def is_idle(self) -> bool:
        running = self.running
        has_jobs = running.batches or running.claimed or running.recorder.unsaved
        return not has_jobs and self.wants_store_at() > clock.monotonic()

    @property
    def serving(self) -> Server | None:
        """This server, while it takes jobs."""
        return self.running.server if self._takes_jobs else None

    def configure(self, settings: Settings) -> None:
        self.running.secrets = self.running.pool.secrets = Secrets(settings.secrets)
        self.running.pool.most_idle = settings.workers + _IDLE_OF_OTHER_KINDS
        self.running.server = Server(settings.server.casefold(), settings.workers, settings.server_tags)
        self._update_source()

    def pause(self, paused: bool) -> None:
        """Take no jobs for now, or take them again."""
        if paused != self._is_paused:
            self._is_paused = paused
            self._update_source()

    def close(self) -> None:
        """Take no jobs any more."""
        self._is_open = False
        for each in list(self.running.batches):
            each.withdraw_if_unsent()
        self._update_source()

    def start_jobs(self) -> None:
        running = self.running
        if not running.claimed:
            if not running.in_burst:
                running.activity.flush()
        elif self._takes_jobs and clock.monotonic() < running.claimed.stale_at():
            running.start_jobs()
        else:
            # Give back all claims. If only the oldest went, they would at once be claimed again.
            running.take_back()

    def stop_all(self, verdict: OutcomeAndReason, *, at_once: bool) -> None:
        for each in list(self.running.batches):
            each.kill(verdict) if at_once else each.stop(verdict)

    def wants_store_at(self) -> float:
        running, room = self.running, self._room()
        recorder = running.recorder
        if recorder.unsaved and not running.batches:
            return 0
        is_idle = room.workers and not running.claimed.next_to_start(running.usable_server())
        if is_idle and any(attempt.outcome for attempt in recorder.unsaved.values()):
            recorder.save_within(_GROUP_WHILE_IDLE)
        return min(
            recorder.save_at,
            self._source.wants_store_at(room),
            self._look_at,
            running.claimed.stale_at(),
            running.limited_until(),
            *(feed.look_at for feed in self._feeds()),
        )

    def on_store_change(self) -> None:
        self._source.on_store_change()
        self.on_new_items()

    def on_new_items(self) -> None:
        """Have the jobs that wait for work items look again. They then also learn whether they may go on."""
        for feed in self._feeds():
            feed.look_soon()

    def save(self, tx: Transaction, me: AgentRecord, settings: Settings) -> None:
        """Write what has happened since the last commit, and make the store's claims and ours agree."""
        running = self.running
        running.activity.flush()
        running.store_clock, running.in_burst = tx.now - clock.monotonic(), False
        tx.to_reconsider = self._reconsidered
        agents.lock(tx, me.id)
        owned = self._owned = claims.owned(tx, me.id)
        stops = _follow_cancellations(running, owned)
        for attempt in (each.current for each in running.batches):
            if attempt.work and attempt.work.look_at <= clock.monotonic():
                running.recorder.note(attempt, 0)
        ready = functools.cache(lambda: claims.first_ready(tx, running.server.names))
        ended = running.recorder.save(tx, settings, owned, lambda job: self._allowed_to(job, ready))
        # A stop may end a job at once, so it must run after the recorder has cleared what it saved.
        tx.afterwards += stops
        ours = {*ended, *(job.id for job in running.claimed.jobs())}
        for each in running.batches:
            ours.update([each.current.job.id], (pending_job.claim.job.id for pending_job in each.pending))
        if owned.keys() - ours:
            transitions.give_back(tx, settings, [job for job in claims.held(tx, me.id) if job.id not in ours])

    def claim(self, tx: Transaction, me: AgentRecord) -> None:
        """Claim what the source offers, and jobs for the places of those that wait for others."""
        running = self.running
        if tx.to_reconsider:
            offers.reconsider(tx, [])
        if tx.ready:
            self._source.on_store_change()
        room = self._room(despite_others=True)
        offer = self._source.offer(tx, room, list(running.claimed.jobs()))
        lenders = self._lenders()
        claiming = Claiming(tx, me, self._running_here() if offer.claims or lenders else [])
        claiming.lock_shared((claim.job for claim in offer.claims), lane=self._lane_is_taken)
        claiming.take_offer(offer, room, running.server)
        for lender in () if running.shortage.is_pausing else lenders:
            claiming.take_for_loan(lender.job.id, lender.awaited, running.server, room)
        ready_before = len(tx.ready)
        claiming.write(self.wait_causes)
        offered = [claim.job for claim in claiming.taken if claim.job.id not in claiming.lenders]
        self._source.settle(tx, offered, claiming.left)
        has_more = len(tx.ready) > ready_before  # Refusing some jobs has made others ready.

        def committed() -> None:
            self._accept(claiming)
            running.grouping = self._source.grouping
            must_look = self._lane_is_taken or len(claiming.lenders) < len(lenders)
            self._look_at = clock.monotonic() + _LOOK_AGAIN if must_look else math.inf
            self._reconsidered = tx.reconsidered
            if tx.reconsidered:
                self._look_at = clock.monotonic() + running.grouping + _RECONSIDER_WITHIN
            if has_more:
                self._source.on_store_change()
            # A ready job may need the worker of a consumer that is only waiting for work items.
            if len(tx.ready) > len(offered):
                self.on_new_items()

        tx.afterwards.append(committed)

    def claim_at_once(self, tx: Transaction, me: AgentRecord, job: JobRecord) -> bool:
        """Claim one job, whatever else waits, and start it after the commit. False if it may not start."""
        claiming = Claiming(tx, me, [])
        offer = Offer(list(claims.still_ready(tx, [job.id]).values()), {})
        claiming.lock_shared([job])
        claiming.take_offer(offer, Room(1, True), self.running.server)
        claiming.write(self.wait_causes)
        tx.afterwards += [functools.partial(self.running.start_on_loan, each, 0) for each in claiming.taken]
        return bool(claiming.taken)

    @property
    def _takes_jobs(self) -> bool:
        return self._is_open and not self._is_paused

    def _lenders(self) -> list[Attempt]:
        """The jobs that wait for others, and have not yet lent their places."""
        waiting = [each.current for each in self.running.batches if each.current.awaited]
        return [each for each in waiting if self._is_open and each.job.id not in self.running.loans]

    def _accept(self, claiming: Claiming) -> None:
        running = self.running
        # A job with a mutex or a pool cannot be claimed ahead, so drop the less urgent claims, or they would start
        # first.
        if priorities := [job.priority for job in claiming.left if job.mutex or job.pool]:
            highest = max(priorities)
            if behind := [job for job in running.claimed.jobs() if job.priority < highest]:
                running.drop_claims(behind)
                running.recorder.save_within(0)
        if claiming.taken:  # A more urgent job does not wait for the rest of a batch.
            most_urgent = max(claim.job.priority for claim in claiming.taken)
            for each in running.batches:
                if each.pending and each.current.job.priority < most_urgent:
                    each.take_back()
        if claiming.pool_sizes is not None:
            running.claimed.holdings.pools = claiming.pool_sizes
        for claim in claiming.taken:
            if claim.job.id in claiming.lenders:
                running.start_on_loan(claim, claiming.lenders[claim.job.id])
            else:
                running.claimed.add(claim)
        self._lane_is_taken = claiming.lane_is_taken()

    def _running_here(self) -> list[JobRecord]:
        """The jobs that run on this agent. Claims that have not begun are left out: `WaitingJobs` orders those."""
        return [each.current.job for each in self.running.batches if each.current.job.id in self._owned]

    def _update_source(self) -> None:
        self._source.serve(self.serving)
        self.on_new_items()
        if not self._takes_jobs:
            self.running.take_back()

    def _feeds(self) -> list[WorkFeed]:
        return [each.current.work for each in self.running.batches if each.current.work]

    def _allowed_to(self, job: JobRecord, ready: Callable[[], list[JobRecord]]) -> ConsumerLimit:
        if job.cancel or not self._takes_jobs:
            return ConsumerLimit.END
        is_full = not self._room().workers
        if job.sync or is_full:
            others = (*self.running.claimed.jobs(), *ready())
            if any(other.series != job.series and (is_full or other.sync) for other in others):
                return ConsumerLimit.YIELD
        return ConsumerLimit.STAY if self.waits_for_items else ConsumerLimit.TAKE

    def _room(self, *, despite_others: bool = False) -> Room:
        if not self._takes_jobs:
            return Room(0, False)
        room = self.running.claimed.room(self.running.usable_server())
        lane = room.lane and (despite_others or not self._lane_is_taken)
        return Room(room.workers, lane, self.running.sizing.pace(self.running.server))


def _follow_cancellations(
    running: RunningJobs, owned: Mapping[int, claims.ClaimStatus]
) -> list[Callable[[], object]]:
    """Drop the cancelled, disabled or lost jobs that have not begun, and return the calls that stop those that have.

    `owned` is what the store says that this agent holds.
    """
    stops: list[Callable[[], object]] = []
    wanted = {job for job, stored in owned.items() if not stored.cancel}
    for batch in list(running.batches):
        if any(pending_job.claim.job.id not in wanted for pending_job in batch.pending):
            batch.take_back()
        stored = owned.get(batch.current.job.id)
        if stored and stored.cancel and stored.cause:
            reason = reasons.load(stored.cause)
            if reason.code in reasons.SWITCHED_OFF:  # A job that has begun goes on.
                batch.withdraw_if_unsent()
            else:
                stops.append(functools.partial(batch.stop, (Outcome.CANCELLED, reason)))
        elif batch.guard and not stored:
            # The lease guard may not have killed it, since its clock stands still while a machine is suspended.
            stops.append(functools.partial(batch.kill, LAPSED))
        elif not stored:
            # Other agents took it for dead, and now offer the next job of its series. Do not refuse that one.
            running.claimed.holdings.remove(batch.current.job, only=reasons.Code.ITSELF)
    running.drop_claims(job for job in running.claimed.jobs() if job.id not in wanted)
    return stops
