"""How ready jobs reach an agent: the interface, and the way of a store on this machine."""

from __future__ import annotations

import heapq
import math
from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Protocol

from tasktree import clock
from tasktree.planner.admission import LANE_LIMIT
from tasktree.store import claims
from tasktree.store.claims import Claim
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, Stage

_PACE_WINDOW = 0.05
_MOST_AHEAD = 250
_LONGEST_HOLD = 0.5


class Room(NamedTuple):
    workers: int
    """How many are free."""
    lane: bool
    """Whether a sync job may start."""


NO_ROOM = Room(0, False)


class Intake(Protocol):
    def on_news(self) -> None:
        """More jobs may be ready."""

    def on_end(self, job: JobRecord) -> None: ...

    def wants_store_at(self, room: Room) -> float:
        """The monotonic time at which `claim` should next be called."""

    def claim(self, tx: Transaction, room: Room) -> None: ...

    def refuse(self, tx: Transaction) -> None:
        """Called in the place of `claim` while the agent takes no jobs."""

    def next(self, room: Room) -> Claim | None:
        """Hand over the claimed job whose turn it is."""

    def spare(self, most: int, room: Room, fits: Callable[[JobRecord], bool]) -> list[Claim]:
        """Hand over the next async jobs too, as long as they fit and are more than the free workers can take."""

    def put_back(self, claims: Sequence[Claim]) -> None:
        """Hold again what `spare` gave."""

    def held(self) -> dict[int, Claim]:
        """Claimed and not yet handed over."""

    def drop(self, jobs: Collection[int]) -> None:
        """Forget claims. The dispatcher gives the store back any that nobody holds."""


class _Lane:
    """Claims of one kind, sync or not, in the order of their turn."""

    def __init__(self) -> None:
        self.heap: list[tuple[tuple[int, float, int], float, Claim]] = []
        self.more = True
        self.ends: deque[float] = deque(maxlen=_MOST_AHEAD)

    def pace(self, now: float) -> int:
        while self.ends and now - self.ends[0] > _PACE_WINDOW:
            self.ends.popleft()
        return len(self.ends)


class LocalIntake:
    """Claims straight from the store.

    A claim costs a synced commit, so while jobs are short it claims as many ahead as ended in the last
    instant. It gives back any that it has not started within half a second.
    """

    def __init__(self, agent: str, server: str, near: JobRecord | None = None) -> None:
        self._agent = agent
        self._server = server
        self._near = near
        self._lanes = {False: _Lane(), True: _Lane()}
        self._news = False
        self._review_at = math.inf

    def on_news(self) -> None:
        self._news = True
        for lane in self._lanes.values():
            lane.more = True

    def on_end(self, job: JobRecord) -> None:
        self._lanes[job.sync].ends.append(clock.monotonic())

    def wants_store_at(self, room: Room) -> float:
        for sync, lane in self._lanes.items():
            if room.workers > 0 and lane.more and not lane.heap and (room.lane or not sync):
                return 0
        return self._review_at

    def claim(self, tx: Transaction, room: Room) -> None:
        now = clock.monotonic()
        found: list[Claim] = []
        more, ahead = {}, 0
        for sync, lane in self._lanes.items():
            pace = lane.pace(now)
            most = pace + (min(room.workers, int(room.lane)) if sync else room.workers) - len(lane.heap)
            if self._news and lane.heap:
                most = max(most, 8)  # What has just come may outrank what is held.
            if most > 0 and lane.more:
                batch = claims.ready(tx, self._server, sync=sync, most=most, near=self._near)
                if sync and batch and claims.lane_taken(tx, self._agent, self._server, tx.now - LANE_LIMIT):
                    batch = []
                more[sync] = len(batch) == most
                found += batch
            ahead += pace + len(lane.heap)
        found.sort(key=_turn)
        for left in found[room.workers + ahead :]:
            more[left.job.sync] = True
        del found[room.workers + ahead :]
        at_once = len(found) <= room.workers and sum(claim.job.sync for claim in found) <= room.lane
        at_once = at_once and not any(lane.heap for lane in self._lanes.values())
        claims.take(tx, [claim.job.id for claim in found], self._agent, self._server, running=at_once)

        def keep() -> None:
            self._news = False
            for sync, lane in self._lanes.items():
                lane.more = more.get(sync, lane.more)
            for claim in found:
                if at_once:
                    claim = claim._replace(job=claim.job._replace(stage=Stage.RUNNING))
                heapq.heappush(self._lanes[claim.job.sync].heap, (_turn(claim), now, claim))
            self._review(now)

        tx.afterwards.append(keep)

    def refuse(self, tx: Transaction) -> None:
        self._review_at = math.inf

    def next(self, room: Room) -> Claim | None:
        free, sync = self._lanes[False].heap, self._lanes[True].heap
        if room.workers > 0:
            if room.lane and sync and not (free and free[0] < sync[0]):
                return heapq.heappop(sync)[2]
            if free:
                return heapq.heappop(free)[2]
        return None

    def spare(self, most: int, room: Room, fits: Callable[[JobRecord], bool]) -> list[Claim]:
        heap = self._lanes[False].heap
        taken: list[Claim] = []
        while len(taken) < most and len(heap) > room.workers and fits(heap[0][2].job):
            taken.append(heapq.heappop(heap)[2])
        return taken

    def put_back(self, claims: Sequence[Claim]) -> None:
        now = clock.monotonic()
        self._review_at = min(self._review_at, now + _LONGEST_HOLD)
        for claim in claims:
            heapq.heappush(self._lanes[False].heap, (_turn(claim), now, claim))

    def held(self) -> dict[int, Claim]:
        return {claim.job.id: claim for lane in self._lanes.values() for _, _, claim in lane.heap}

    def drop(self, jobs: Collection[int]) -> None:
        for lane in self._lanes.values():
            lane.heap = sorted(entry for entry in lane.heap if entry[2].job.id not in jobs)

    def _review(self, now: float) -> None:
        entries = [entry for lane in self._lanes.values() for entry in lane.heap]
        if stale := any(now - since > _LONGEST_HOLD for _, since, _ in entries):
            self.drop(self.held())  # All, or each that came back would be claimed again beside the rest.
        self._review_at = now if stale else now + _LONGEST_HOLD if entries else math.inf


def _turn(claim: Claim) -> tuple[int, float, int]:
    return -claim.job.priority, claim.job.ready_at, claim.job.id
