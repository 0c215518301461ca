"""How ready jobs reach an agent: the interface, and its implementation for SQLite."""

from __future__ import annotations

import bisect
import math
from collections import Counter, deque
from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from tasktree.dispatch.claims.held_jobs import Room
from tasktree.host import clock
from tasktree.planner.admission import Server, turn
from tasktree.store.active import claims
from tasktree.store.active.claims import Claim
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord

PACE_WINDOW = 0.15
"""Jobs are claimed this many seconds ahead, so that the workers have enough to do during a commit."""
SHORTEST_GROUPING = 0.03
_MOST_AHEAD = 1000
_MOST_GROWTH = 16
_OUTRANKING = 8
"""How many new jobs are looked at, in case they outrank those that are claimed already."""


class Offer(NamedTuple):
    claims: list[Claim]
    """Jobs that are ready, in the order of their turn."""
    ahead: dict[bool, int]
    """How many sync (True) and async jobs may be claimed though they cannot start yet."""


class JobSource(Protocol):
    @property
    def grouping(self) -> float:
        """For how many seconds starts and ends wait for others to share their commit, while all workers are busy."""

    def serve(self, server: Server | None) -> None:
        """Set the server to fetch jobs for, or None while the agent takes no jobs."""

    def on_store_change(self) -> None:
        """More jobs may be ready."""

    def on_release(self, job: JobRecord) -> None:
        """A job has ended, or no longer holds up the sync lane."""

    def wants_store_at(self, room: Room) -> float:
        """The monotonic time at which `offer` should next be called."""

    def offer(self, tx: Transaction, room: Room, claimed: Collection[JobRecord]) -> Offer: ...

    def settle(self, tx: Transaction, taken: Sequence[JobRecord], left: Sequence[JobRecord]) -> None:
        """Learn what became of the offer. Jobs in neither list were refused, and are no longer ready."""


class RecentEnds:
    """The times at which this agent's latest jobs ended."""

    def __init__(self) -> None:
        self._moments: deque[float] = deque(maxlen=_MOST_AHEAD)

    def note(self) -> None:
        self._moments.append(clock.monotonic())

    def within(self, seconds: float) -> int:
        return len(self._moments) - bisect.bisect(self._moments, clock.monotonic() - seconds)


def expected_ends(ended: int, room: Room) -> int:
    """How many async jobs will end within `PACE_WINDOW`, given how many have just ended.

    It goes by the workers' pace too: early in a burst, few jobs have ended only because few were claimed.
    """
    return max(ended, min(int(room.pace * PACE_WINDOW), _MOST_GROWTH * ended, _MOST_AHEAD))


class StoreSource:
    """Reads the store's queue.

    A claim costs a synced commit, so while jobs are short, as many are claimed ahead as ended in the last instant.
    """

    grouping = SHORTEST_GROUPING

    def __init__(self, near: Sequence[JobRecord] = ()) -> None:
        """With `near`, it offers only jobs that share a series, mutex or pool with one of those."""
        self._near = near
        self._server: Server | None = None
        self._may_have_new = False
        self._more = {False: True, True: True}
        """Whether sync (True) and async jobs may be ready."""
        self._exhausted: list[bool] = []
        self._ends = {sync: RecentEnds() for sync in self._more}

    def serve(self, server: Server | None) -> None:
        self._server = server
        self.on_store_change()

    def on_store_change(self) -> None:
        self._may_have_new, self._more = True, {False: True, True: True}

    def on_release(self, job: JobRecord) -> None:
        self._ends[job.sync].note()

    def wants_store_at(self, room: Room) -> float:
        return 0 if room.workers and (self._more[False] or (self._more[True] and room.lane)) else math.inf

    def offer(self, tx: Transaction, room: Room, claimed: Collection[JobRecord]) -> Offer:
        found: list[Claim] = []
        ahead, held, self._exhausted = {}, Counter(bool(job.sync) for job in claimed), []
        for sync, more in self._more.items():
            ended = self._ends[sync].within(PACE_WINDOW)
            ahead[sync] = max(
                (ended if sync else expected_ends(ended, room)) - held[sync],
                _OUTRANKING if self._may_have_new and held[sync] else 0,
            )
            most = ahead[sync] + (min(room.workers, int(room.lane)) if sync else room.workers)
            if self._server and more and most:
                ready = self._ready(tx, self._server, sync=sync, most=most)
                found += ready
                if len(ready) < most:
                    self._exhausted.append(sync)
        return Offer(sorted(found, key=lambda claim: turn(claim.job)), ahead)

    def settle(self, tx: Transaction, taken: Sequence[JobRecord], left: Sequence[JobRecord]) -> None:
        exhausted = set(self._exhausted) - {bool(job.sync) for job in left}

        def committed() -> None:
            self._may_have_new = False
            self._more |= dict.fromkeys(exhausted, False)

        tx.afterwards.append(committed)

    def _ready(self, tx: Transaction, server: Server, *, sync: bool, most: int) -> list[Claim]:
        if not self._near:
            return claims.ready(tx, server.names, sync=sync, most=most)
        lists = [claims.ready(tx, server.names, sync=sync, most=most, near=job) for job in self._near]
        found = {claim.job.id: claim for ready in lists for claim in ready}
        return sorted(found.values(), key=lambda claim: turn(claim.job))[:most]
