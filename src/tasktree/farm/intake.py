"""Turning deliveries into claims."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence

from tasktree import clock
from tasktree.dispatch.intake import NO_ROOM, Room
from tasktree.farm.receiver import Delivery, Receiver
from tasktree.planner.admission import LANE_LIMIT
from tasktree.store import claims
from tasktree.store.claims import Claim
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, Stage

_LOOK_AGAIN = 0.5


class FarmIntake:
    """Claims only what can start at once. Any other job that is still ready is sent out again."""

    def __init__(self, agent: str, server: str, receiver: Receiver) -> None:
        self._agent = agent
        self._server = server
        self._receiver = receiver
        self._claimed: dict[int, tuple[Claim, Delivery]] = {}
        self._running: dict[int, Delivery] = {}
        self._rival_until = math.inf
        """While another agent of this server has the sync lane: when to look again."""

    def on_news(self) -> None:
        pass

    def on_end(self, job: JobRecord) -> None:
        if delivery := self._running.pop(job.id, None):
            self._receiver.finish(delivery)

    def wants_store_at(self, room: Room) -> float:
        return 0 if self._arrivals() else self._rival_until

    def claim(self, tx: Transaction, room: Room) -> None:
        arrivals = self._arrivals()
        if self._rival_until < math.inf or any(delivery.sync for delivery in arrivals):
            rival = claims.lane_taken(tx, self._agent, self._server, tx.now - LANE_LIMIT)
            self._rival_until = clock.monotonic() + _LOOK_AGAIN if rival else math.inf
        ready = claims.still_ready(tx, self._server, [delivery.job for delivery in arrivals])
        workers, lane = self._less(room, [delivery for _, delivery in self._claimed.values()])
        taken: dict[int, tuple[Claim, Delivery]] = {}
        for delivery in arrivals:
            claim = ready.pop(delivery.job, None)
            if (
                claim
                and claim.job.sync == delivery.sync
                and len(taken) < workers
                and (lane or not delivery.sync)
            ):
                lane = lane and not delivery.sync
                taken[delivery.job] = claim._replace(job=claim.job._replace(stage=Stage.RUNNING)), delivery
            elif claim:
                tx.ready.append(delivery.job)
        claims.take(tx, list(taken), self._agent, self._server, running=True)

        def keep() -> None:
            self._claimed |= taken
            for delivery in set(arrivals) - {delivery for _, delivery in taken.values()}:
                self._receiver.finish(delivery)

        if arrivals:
            tx.afterwards.append(keep)

    def refuse(self, tx: Transaction) -> None:
        self.claim(tx, NO_ROOM)

    def next(self, room: Room) -> Claim | None:
        for job, (claim, delivery) in self._claimed.items():
            if room.workers > 0 and (room.lane or not delivery.sync):
                del self._claimed[job]
                self._running[job] = delivery
                self._receiver.offer(self._less(room, [delivery]), started=delivery)
                return claim
        self._receiver.offer(self._less(room, []))
        return None

    def spare(self, most: int, room: Room, fits: Callable[[JobRecord], bool]) -> list[Claim]:
        return []

    def put_back(self, claims: Sequence[Claim]) -> None:
        assert not claims

    def held(self) -> dict[int, Claim]:
        return {job: claim for job, (claim, _) in self._claimed.items()}

    def drop(self, jobs: Collection[int]) -> None:
        for job in self._claimed.keys() & jobs:
            self._receiver.finish(self._claimed.pop(job)[1])

    def _arrivals(self) -> list[Delivery]:
        claimed = {delivery for _, delivery in self._claimed.values()}
        return [delivery for delivery in self._receiver.waiting() if delivery not in claimed]

    def _less(self, room: Room, taken: list[Delivery]) -> Room:
        lane = room.lane and self._rival_until == math.inf and not any(delivery.sync for delivery in taken)
        return Room(room.workers - len(taken), lane)
