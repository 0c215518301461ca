"""The jobs that this agent has claimed and not yet begun, and what its running jobs hold."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from tasktree import clock
from tasktree.dispatch.grouping import batch_key
from tasktree.planner.admission import Holdings, Server, WaitingJobs, turn
from tasktree.store.claims import Claim
from tasktree.store.records import JobRecord

_LONGEST_HOLD = 0.5
"""Claims that have not started by then are given back."""


class Room(NamedTuple):
    workers: int
    """How many are free."""
    lane: bool
    """Whether a sync job may start."""


class Claimed:
    """A claim that is dropped here is held by nobody, and the next commit gives it back to the store."""

    def __init__(self) -> None:
        self.holdings = Holdings[JobRecord]({})
        self._waiting = WaitingJobs(self.holdings)
        self._claims: dict[int, tuple[Claim, float]] = {}

    def __len__(self) -> int:
        return len(self._claims)

    def jobs(self) -> Iterable[JobRecord]:
        return self._waiting.jobs.values()

    def add(self, claim: Claim) -> None:
        self._claims[claim.job.id] = claim, clock.monotonic()
        self._waiting.add(claim.job)

    def drop(self, job: JobRecord) -> None:
        del self._claims[job.id]
        self._waiting.remove(job)

    def stale_at(self) -> float:
        """The monotonic time at which the oldest claim has been held for too long."""
        return next(iter(self._claims.values()))[1] + _LONGEST_HOLD if self._claims else math.inf

    def room(self, server: Server) -> Room:
        return Room(self.holdings.free_workers(server), self.holdings.lane_is_free(server))

    def take_next(self, server: Server) -> Claim | None:
        """The job whose turn it is, which from now on holds a worker."""
        job = self._waiting.first(server) if self._claims and self.holdings.free_workers(server) else None
        if job is None:
            return None
        self._waiting.start(job, server.name)
        return self._claims.pop(job.id)[0]

    def take_followers(self, first: JobRecord, server: Server, most: int) -> list[Claim]:
        """The jobs that would be next on the worker of `first`, as long as they may share its batch."""
        found: list[Claim] = []
        last, key = first, batch_key(first)
        # Each runs only after the one before it, so that one's series and lane are no obstacle. A server without
        # a name serves the same jobs, and nothing holds its lane.
        lane = server._replace(name="", tags=server.names) if first.sync else server
        while key and self._claims and len(found) < most:
            job, in_series = self._waiting.first(lane), self._waiting.first_of_series(last)
            if in_series and last.serial and (job is None or turn(in_series) < turn(job)):
                job = in_series
            if job is None or batch_key(job) != key:
                break
            self._waiting.start(job, None)
            found.append(self._claims.pop(job.id)[0])
            last = job
        return found

    def release(self, job: JobRecord) -> None:
        """The job no longer runs, or will not after all."""
        self._waiting.remove(job)
