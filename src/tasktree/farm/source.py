"""Fetching Procrastinate's deliveries when the agent has room, in the transaction that claims their jobs."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from tasktree.dispatch.claims.held_jobs import Room
from tasktree.dispatch.claims.sources import PACE_WINDOW, SHORTEST_GROUPING, Offer, RecentEnds, expected_ends
from tasktree.host import clock
from tasktree.planner.admission import Server
from tasktree.store.active import claims, deliveries
from tasktree.store.active.claims import Claim
from tasktree.store.active.deliveries import Delivery
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord

_FIRST_FETCH = 2
"""How many deliveries to fetch after an idle spell. It starts small and doubles, so that idle servers share a burst."""
_MOST_JOBS = 1000
_MOST_SHARING = 200
"""How many jobs a transaction claims at most, and how many of them may have a name, mutex or pool to lock.

PostgreSQL has room for only a few thousand locks in all.
"""
_SLOW_COMMIT = 0.02
_LONGEST_GROUPING = 0.15
_LONGEST_AHEAD = 0.35
"""At most this many seconds of work are claimed ahead, or four times as much while every worker is idle."""
_STEADY_FOR = 0.5
"""While commits are slow, the rate at which jobs end is measured over this many seconds."""
_PAUSE_FOR_EACH_AGENT = 0.002
_PAUSE_WHEN_BUSY = 0.01


class DeliverySource:
    """Jobs are claimed ahead of a free worker only while that pays: they are very short, or commits are slow."""

    def __init__(self, wake: Callable[[], object]) -> None:
        self.other_agents = 0
        self._wake = wake
        self._server: Server | None = None
        self._empty: set[bool] = set()
        """Which of the sync (True) and async queues had nothing left at the last fetch."""
        self._look_at = math.inf
        """The monotonic time at which to try the empty queues again."""
        self._busy_share = 0.0
        self._most_deliveries = _FIRST_FETCH
        self._jobs_in_delivery = 1
        self._most_jobs = _MOST_SHARING
        self._passed_over: list[JobRecord] = []
        """The jobs that were fetched and not offered, because they would have taken too many locks."""
        self._skips_sync = False
        self._fetched: list[Delivery] = []
        self._deferred: set[int] = set()
        """The deliveries that this transaction made before it fetched."""
        self._exhausted: set[bool] = set()
        self._ends = {False: RecentEnds(), True: RecentEnds()}
        self._commit_seconds = 0.0

    @property
    def grouping(self) -> float:
        """Twice the time of a commit, so that the agent spends at most a third of its time waiting for the database."""
        return min(max(2 * self._commit_seconds, SHORTEST_GROUPING), _LONGEST_GROUPING)

    def serve(self, server: Server | None) -> None:
        self._server = server
        self._empty.clear()

    def on_store_change(self) -> None:
        """Idle servers do not all fetch at once: the least busy comes first, and a large farm spreads them out."""
        spread = random.uniform(0, self.other_agents * _PAUSE_FOR_EACH_AGENT)
        pause = self._busy_share * _PAUSE_WHEN_BUSY + spread if self.other_agents else 0
        if self._look_at == math.inf:
            self._look_at = clock.monotonic() + pause

    def hear_from_thread(self) -> None:
        self.on_store_change()
        self._wake()

    def on_release(self, job: JobRecord) -> None:
        self._ends[job.sync].note()

    def wants_store_at(self, room: Room) -> float:
        if not (room.workers and self._server):
            return math.inf
        self._busy_share = 1 - room.workers / self._server.workers
        return 0 if False not in self._empty or (room.lane and True not in self._empty) else self._look_at

    def offer(self, tx: Transaction, room: Room, claimed: Collection[JobRecord]) -> Offer:
        self._fetched, self._passed_over, self._deferred, self._exhausted = [], [], set(), set()
        if self._server is None:
            return Offer([], {})
        # Jobs that this transaction made ready need no second commit to start here, unless another server may be
        # less busy than this one.
        takes_own = bool(tx.ready) and (not self.other_agents or room.workers == self._server.workers)
        if takes_own:
            self._deferred = deliveries.defer(tx)
        if takes_own or self._look_at <= clock.monotonic():
            self._look_at, self._empty = math.inf, set()
        held = Counter(bool(job.sync) for job in claimed)
        ahead = {
            sync: max(self._ahead(self._server, room, sync=sync) - held[sync], 0) for sync in (False, True)
        }
        wanted = {False: room.workers + ahead[False], True: min(room.workers, int(room.lane)) + ahead[True]}
        if self._skips_sync:
            wanted[True] = 0
        kinds = {sync for sync in wanted if wanted[sync] and sync not in self._empty}
        if not kinds:
            return Offer([], ahead)
        most_jobs = min(
            sum(wanted[sync] for sync in kinds), room.workers + sum(ahead.values()), self._most_jobs
        )
        spare = self._jobs_in_delivery - 1  # The first delivery may have only one job left.
        most = min(math.ceil((most_jobs + spare) / self._jobs_in_delivery), self._most_deliveries)
        queues = [
            deliveries.queue_of(name, sync=sync) for name in (None, *self._server.names) for sync in kinds
        ]
        self._fetched = deliveries.fetch(tx, queues, most)
        if len(self._fetched) < most:
            self._exhausted, self._most_deliveries, self._jobs_in_delivery = kinds, _FIRST_FETCH, 1
        else:
            self._most_deliveries = max(2 * most, min(2 * self._most_deliveries, self._server.workers))
            self._jobs_in_delivery = max(1, *(len(each.jobs) for each in self._fetched))
        ready = claims.still_ready(tx, [job for each in self._fetched for job in each.jobs])
        found = {
            job: ready[job]
            for each in self._fetched
            for job in each.jobs
            if job in ready and each.fits(ready[job].job)
        }
        return Offer(self._within_lock_limit(list(found.values())), ahead)

    def settle(self, tx: Transaction, taken: Sequence[JobRecord], left: Sequence[JobRecord]) -> None:
        left = [*left, *self._passed_over]
        staying = {job.id for job in left}
        for each in self._fetched:
            if staying.isdisjoint(each.jobs):
                deliveries.finish(tx, each.id)
                self._deferred.discard(each.id)
            else:
                deliveries.put_back(tx, each.id)
        tx.wake_idle |= bool(self._deferred)
        delivered = tx.delivered
        left_kinds = {bool(job.sync) for job in left}
        exhausted = self._exhausted - left_kinds

        def committed() -> None:
            self._empty |= exhausted
            # Sync jobs that wait for the lane must not hide the async jobs behind them from free workers.
            self._skips_sync = left_kinds == {True} and False not in self._empty
            if taken:
                self._commit_seconds += (clock.monotonic() - tx.began - self._commit_seconds) / 4
            if len(tx.ready) > delivered:  # Their deliveries were deferred only at the commit.
                self.on_store_change()

        tx.afterwards.append(committed)

    def _within_lock_limit(self, found: list[Claim]) -> list[Claim]:
        sharing = [place for place, (job, *_) in enumerate(found) if job.serial or job.mutex or job.pool]
        self._most_jobs = (
            min(_MOST_SHARING * len(found) // len(sharing), _MOST_JOBS) if sharing else _MOST_JOBS
        )
        end = sharing[_MOST_SHARING] if len(sharing) > _MOST_SHARING else len(found)
        self._passed_over = [claim.job for claim in found[end:]]
        return found[:end]

    def _ahead(self, server: Server, room: Room, *, sync: bool) -> int:
        """About as many jobs as will end here before the next claim has been committed."""
        ends, span = self._ends[sync], max(PACE_WINDOW, 5 * self._commit_seconds)
        # Limit the span, since claims that wait long are given back. If every worker is idle, more are safe.
        span = min(span, _LONGEST_AHEAD * (4 if room.workers == server.workers else 1))
        # Subtract one for each worker, since long jobs can also end together.
        in_burst = ends.within(span) - server.workers
        if not sync:
            in_burst = expected_ends(in_burst, room)
        steady = int(ends.within(_STEADY_FOR) * min(span, _LONGEST_AHEAD) / _STEADY_FOR)
        return in_burst if self._commit_seconds < _SLOW_COMMIT else max(in_burst, steady)
