"""The jobs that this agent has claimed and not yet begun, which of them may share a worker, and what jobs hold."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from tasktree.host import clock
from tasktree.planner.admission import Holdings, Server, WaitingJobs, turn
from tasktree.store import policy
from tasktree.store.active.claims import Claim
from tasktree.store.records import JobRecord, Source

_LONGEST_HOLD = 0.5
"""Claims that have not started by then are given back."""
_LONGEST_PASSED = 0.25
"""A claim that has been held for this many seconds lets no very short jobs go first."""
_WORTH_PASSING = 8
"""Fewer very short jobs of one kind keep their turn, since more of them may come to share their batch."""


class Room(NamedTuple):
    workers: int
    """How many are free."""
    lane: bool
    """Whether a sync job may start."""
    pace: float = 0
    """How many async jobs could be run in a second, going by how long the latest jobs took."""


class HeldJobs:
    """A claim that is dropped from here is given back to the store by the next commit."""

    def __init__(self) -> None:
        self.holdings = Holdings[JobRecord]({})
        self._waiting = WaitingJobs(self.holdings)
        self._claims: dict[int, tuple[Claim, float]] = {}
        self._alike: dict[Hashable, dict[int, JobRecord]] = {}
        """By `batch_key`, the jobs that may overtake others in order to share a batch."""

    def __len__(self) -> int:
        return len(self._claims)

    def jobs(self) -> Iterable[JobRecord]:
        return self._waiting.jobs.values()

    def add(self, claim: Claim) -> None:
        self._claims[claim.job.id] = claim, clock.monotonic()
        self._waiting.add(claim.job)
        if may_pass(claim.job):
            self._alike.setdefault(batch_key(claim.job), {})[claim.job.id] = claim.job

    def drop(self, job: JobRecord) -> None:
        self._pop(job)
        self._waiting.remove(job)

    def stale_at(self) -> float:
        """The monotonic time at which the oldest claim has been held for too long."""
        return next(iter(self._claims.values()))[1] + _LONGEST_HOLD if self._claims else math.inf

    def room(self, server: Server) -> Room:
        return Room(self.holdings.free_workers(server), self.holdings.lane_is_free(server))

    def next_to_start(self, server: Server) -> JobRecord | None:
        return self._waiting.first(server) if self._claims and self.holdings.free_workers(server) else None

    def take_next(self, server: Server, computes: Mapping[Hashable, bool], *, has_core: bool) -> Claim | None:
        """The job to start next, which from now on holds a worker. `computes` is as in `BatchSizing`.

        Very short jobs that only compute start only if there is a core for them. Among async jobs from code, they take
        a free core out of turn, and jobs that are known to wait pass them while there is none.
        """
        job = self.next_to_start(server)
        if job and computes:
            if computes.get(batch_key(job)):
                if not has_core:
                    job = self._passing(job, (key for key in self._alike if computes.get(key) is False))
            elif has_core and clock.monotonic() < self._claims[job.id][1] + _LONGEST_PASSED:
                many = (key for key, alike in self._alike.items() if len(alike) >= _WORTH_PASSING)
                job = self._passing(job, filter(computes.get, many)) or job
        if job is None:
            return None
        self._waiting.start(job, server.name)
        return self._pop(job)

    def take_for_batch(self, first: JobRecord, server: Server, most: int, *, in_order: bool) -> list[Claim]:
        """The jobs that would be next on the worker of `first`, as long as they may share its batch.

        Unless `in_order`, async jobs from code may pass each other, so that a mix of Types is batched too.
        """
        found: list[Claim] = []
        last, key = first, batch_key(first)
        # The jobs of a batch run one after another, so they need not wait for each other's series or sync lane. `first`
        # holds the lane under the server's name, which would hide all other sync jobs from `WaitingJobs.first`. So ask
        # for a server without a name, and give the name as a tag so that pinned jobs are still found.
        lane = server._replace(name="", tags=server.names) if first.sync else server
        while key and self._claims and len(found) < most:
            job, in_series = self._waiting.first(lane), self._waiting.first_of_series(last)
            if in_series and last.serial and (job is None or turn(in_series) < turn(job)):
                job = in_series
            if job and batch_key(job) != key:
                if in_order or job.priority != first.priority or not may_pass(job):
                    break
                job = next(filter(self._is_free, self._alike.get(key, {}).values()), None)
            if job is None:
                break
            self._waiting.start(job, None)
            found.append(self._pop(job))
            last = job
        return found

    def release(self, job: JobRecord) -> None:
        """Free what a job holds, when it has ended or will not run after all."""
        self._waiting.remove(job)

    def _passing(self, job: JobRecord, keys: Iterable[Hashable]) -> JobRecord | None:
        """The first of the jobs with these batch keys that may start before `job`."""
        heads = (next(iter(self._alike[key].values())) for key in keys) if may_pass(job) else ()
        free = (each for each in heads if each.priority == job.priority and self._is_free(each))
        return min(free, key=turn, default=None)

    def _is_free(self, job: JobRecord) -> bool:
        """Whether no other job of its name runs or comes before it."""
        return not job.serial or (
            self._waiting.first_of_series(job) is job and not self.holdings.shared_obstacle(job)
        )

    def _pop(self, job: JobRecord) -> Claim:
        if alike := self._alike.get(key := batch_key(job)):
            alike.pop(job.id, None)
            if not alike:
                del self._alike[key]
        return self._claims.pop(job.id)[0]


def may_pass(job: JobRecord) -> bool:
    """Whether it may start out of turn among others like it."""
    return job.source == Source.API and not job.sync


def kind_of(job: JobRecord) -> Hashable:
    """Only jobs of one kind ever share a process."""
    return _code_of(job.policy), job.priority


def batch_key(job: JobRecord) -> Hashable:
    """Equal for jobs that may be in one batch. None for a job with a limit of any kind, which is watched alone."""
    return None if job.mutex or job.pool else _batch_key(job.policy, job.priority, job.sync)


@functools.lru_cache(maxsize=1024)
def _batch_key(stored_policy: str, priority: int, sync: bool) -> Hashable:
    rules = policy.load(stored_policy)
    # A step is sent alone, since its message holds the results of other jobs and may be large.
    is_alone = rules.timeout or rules.takes_work or rules.memory_limit or rules.step
    return None if is_alone else (_code_of(stored_policy), priority, bool(sync))


def _code_of(stored_policy: str) -> Hashable:
    rules = policy.load(stored_policy)
    return rules.type, rules.method, rules.memory_limit
