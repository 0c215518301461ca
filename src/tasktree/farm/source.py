"""Turning Procrastinate's deliveries into jobs that the agent may claim."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Collection, Sequence

from tasktree import clock
from tasktree.dispatch.claimed import Room
from tasktree.dispatch.sources import Offer
from tasktree.farm.receiver import Delivery, Receiver
from tasktree.planner.admission import Server, turn
from tasktree.store import claims
from tasktree.store.claims import Claim
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, Stage

_PASS_ON_AFTER = 0.1
_SLOW_COMMIT = 0.02
_MOST_AHEAD = 4
"""For each worker."""


class DeliverySource:
    """A delivery that finds no room waits here, and other servers are sent a second one.

    That happens because the sync job and the async jobs come through separate workers, but share the agent's.
    While commits are slow, as with a distant database, as many jobs are fetched and claimed ahead as end during two.
    """

    def __init__(self, receiver: Receiver) -> None:
        self.has_other_agents = False
        """Whether other agents take jobs."""
        self._receiver = receiver
        self._server: Server | None = None
        self._waiting: list[Delivery] = []
        self._running: dict[int, Delivery] = {}
        self._ends: deque[float] = deque()
        self._commit_seconds = 0.0

    def serve(self, server: Server | None) -> None:
        self._server = server
        self._receiver.serve(server)

    def on_store_change(self) -> None:
        pass

    def on_release(self, job: JobRecord) -> None:
        self._ends.append(clock.monotonic())
        if delivery := self._running.pop(job.id, None):
            self._receiver.finish(delivery)

    def wants_store_at(self, room: Room) -> float:
        if self._receiver.arrivals or (self._waiting and not self._server):
            return 0
        if room.workers and any(room.lane or not each.sync for each in self._waiting):
            return 0
        unshared = [each.arrived for each in self._waiting if self.has_other_agents and not each.is_passed_on]
        return min(unshared, default=math.inf) + _PASS_ON_AFTER

    def offer(self, tx: Transaction, room: Room, claimed: Collection[JobRecord]) -> Offer:
        self._receiver.start()  # Not before now, when it is known whether this server is drained.
        while self._receiver.arrivals:
            self._waiting.append(self._receiver.arrivals.popleft())
        if self._server is None:
            tx.ready += [each.job for each in self._waiting]
        if self._server is None or not self._waiting:
            return Offer([], {})
        ready = claims.still_ready(tx, [each.job for each in self._waiting])
        found = [claim for claim in ready.values() if self._server.serves(claim.job)]
        found.sort(key=lambda claim: turn(claim.job))
        if 0 < room.workers <= len(found):
            found += self._overtaking(tx, self._server, found[room.workers - 1].job, ready)
        return Offer(
            sorted(found, key=lambda claim: turn(claim.job)), {False: max(self._ahead() - len(claimed), 0)}
        )

    def settle(self, tx: Transaction, taken: Sequence[JobRecord], left: Sequence[JobRecord]) -> None:
        staying = {(job.id, bool(job.sync)) for job in left}
        waiting = [each for each in self._waiting if (each.job, each.sync) in staying]
        overdue = clock.monotonic() - _PASS_ON_AFTER if self.has_other_agents else -math.inf
        passed_on = [each for each in waiting if not each.is_passed_on and each.arrived <= overdue]
        tx.ready += [each.job for each in passed_on]

        def committed() -> None:
            started = {(job.id, bool(job.sync)) for job in taken if job.stage == Stage.RUNNING}
            for each in self._waiting:
                if (each.job, each.sync) in started and each.job not in self._running:
                    self._running[each.job] = each
                elif each not in waiting:
                    self._receiver.finish(each)
            for each in passed_on:
                each.is_passed_on = True
            self._waiting = waiting
            self._commit_seconds += (clock.monotonic() - tx.began - self._commit_seconds) / 4
            self._receiver.extra = self._ahead() - len(waiting)

        tx.afterwards.append(committed)

    def _ahead(self) -> int:
        since = clock.monotonic() - 2 * self._commit_seconds
        while self._ends and self._ends[0] < since:
            self._ends.popleft()
        is_slow = self._server and self._commit_seconds > _SLOW_COMMIT
        return min(len(self._ends), _MOST_AHEAD * self._server.workers) if self._server and is_slow else 0

    def _overtaking(
        self, tx: Transaction, server: Server, last: JobRecord, known: Collection[int]
    ) -> list[Claim]:
        """The jobs with a better right than `last` to the last free worker, whose deliveries have yet to come.

        Procrastinate orders each of its workers' jobs, but not those of one against those of the other.
        """
        better = [
            job.id
            for job in claims.first_ready(tx, server.names)
            if job.id not in known
            and (job.priority > last.priority or (job.sync != last.sync and turn(job) < turn(last)))
        ]
        return list(claims.still_ready(tx, better).values())
