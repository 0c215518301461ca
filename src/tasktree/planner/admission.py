"""Who may start. The agent, `forecast` and `why` all decide by these rules.

A job holds its turn in its series, its mutex, its place in a pool, the sync lane and a worker only while it runs.
Among the jobs that nothing stands in the way of, the order is by priority, then by how long each has been due.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Collection, Mapping
from typing import Generic, NamedTuple, Protocol, TypeVar

from tasktree.text.reasons import Code

LANE_LIMIT = 3600.0
"""Seconds after which a sync job no longer holds up the others."""

# Looking up an enum member each time would double the cost of the checks below.
_ITSELF, _SYNC, _WORKER = (Code.ITSELF, Code.SYNC, Code.WORKER)


class AdmissionJob(Protocol):
    @property
    def id(self) -> int: ...
    @property
    def series(self) -> str: ...
    @property
    def slot(self) -> str: ...
    @property
    def priority(self) -> int: ...
    @property
    def ready_at(self) -> float: ...
    @property
    def serial(self) -> bool: ...
    @property
    def sync(self) -> bool: ...
    @property
    def mutex(self) -> str | None: ...
    @property
    def pool(self) -> str | None: ...
    @property
    def pinned(self) -> str | None: ...


J = TypeVar("J", bound=AdmissionJob)
Turn = tuple[int, float, int]
Resource = tuple[Code, ...] | tuple[Code, str] | tuple[Code, str, str]
"""Something that running jobs hold: the code for waiting for it, and its name."""


class Server(NamedTuple):
    name: str
    """Casefolded, like its tags."""
    workers: int
    tags: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """What a job that is pinned to it may call it."""
        return self.name, *self.tags

    def serves(self, job: AdmissionJob) -> bool:
        return job.pinned is None or job.pinned == self.name or job.pinned in self.tags


class Obstacle(NamedTuple, Generic[J]):
    resource: Resource
    holders: Collection[J]

    @property
    def code(self) -> Code:
        return self.resource[0]


def turn(job: AdmissionJob) -> Turn:
    return -job.priority, job.ready_at, job.id


def turn_in_series(job: AdmissionJob) -> tuple[int, int]:
    """The order within a series. It goes by id, so that setting the clock back does not reorder jobs."""
    return -job.priority, job.id


def limits_of(job: AdmissionJob) -> list[Resource]:
    """The job's mutex and pool, as far as it has them."""
    limits: list[Resource] = [(Code.MUTEX, job.mutex)] if job.mutex else []
    return [*limits, (Code.POOL, job.pool)] if job.pool else limits


class Holdings(Generic[J]):
    """What the running jobs hold."""

    def __init__(self, pools: Mapping[str, int]) -> None:
        """A pool whose size is not known has one place."""
        self.pools = pools
        self._holders: dict[Resource, dict[int, J]] = {}
        self._held: dict[int, list[Resource]] = {}

    def add(self, job: J, server: str | None = None, *, worker: bool = True) -> None:
        """Record what a job holds: without `server`, only its series, mutex and pool. A later call can add more."""
        resources = self._held.get(job.id)
        new: list[Resource] = []
        if resources is None:
            resources = self._held[job.id] = []
            new.append((_ITSELF, job.series, job.slot))
            if job.mutex or job.pool:
                new += limits_of(job)
        if server is not None:
            if job.sync:
                new.append((_SYNC, server))
            if worker:
                new.append((_WORKER, server))
        for resource in new:
            holders = self._holders.setdefault(resource, {})
            if job.id not in holders:
                holders[job.id] = job
                resources.append(resource)

    def remove(self, job: AdmissionJob, only: Code | None = None) -> None:
        """Free what a job holds, or with `only` one resource, as when a sync job leaves the lane after LANE_LIMIT."""
        resources = self._held.pop(job.id, [])
        if only:
            self._held[job.id] = [each for each in resources if each[0] is not only]
            resources = [each for each in resources if each[0] is only]
        for resource in resources:
            holders = self._holders[resource]
            del holders[job.id]
            if not holders:
                del self._holders[resource]

    def holders(self, resource: Resource) -> Collection[J]:
        holders = self._holders.get(resource)
        return holders.values() if holders else ()

    def is_full(self, limit: Resource) -> bool:
        """Whether a mutex or a pool has no place left."""
        return len(self.holders(limit)) >= (self.pools.get(limit[-1], 1) if limit[0] is Code.POOL else 1)

    def free_workers(self, server: Server) -> int:
        return max(server.workers - len(self._holders.get((_WORKER, server.name), ())), 0)

    def lane_is_free(self, server: Server) -> bool:
        return (_SYNC, server.name) not in self._holders

    def shared_obstacle(self, job: AdmissionJob) -> Obstacle[J] | None:
        """What keeps the job from starting on any server."""
        if job.serial and (series := (_ITSELF, job.series, job.slot)) in self._holders:
            return self._obstacle(series)
        for resource in limits_of(job) if job.mutex or job.pool else ():
            if self.is_full(resource):
                return self._obstacle(resource)
        return None

    def obstacle(self, job: AdmissionJob, server: Server) -> Obstacle[J] | None:
        """What keeps the job from starting on this server."""
        if not server.serves(job):
            return Obstacle((Code.SERVER,), ())
        if shared := self.shared_obstacle(job):
            return shared
        if job.sync and not self.lane_is_free(server):
            return self._obstacle((_SYNC, server.name))
        return None if self.free_workers(server) else self._obstacle((_WORKER, server.name))

    def _obstacle(self, resource: Resource) -> Obstacle[J]:
        return Obstacle(resource, list(self.holders(resource)))


_Destination = tuple[str | None, bool]
"""The server that a job is pinned to, and whether it is sync."""


class WaitingJobs(Generic[J]):
    """Jobs that are due, in memory. Finding the next one costs no more when many cannot start.

    The heaps hold turns. An entry whose job is gone, or is no longer the first of its series, is dropped when seen.
    """

    def __init__(self, holdings: Holdings[J], order: Callable[[J], tuple[int, ...]] = turn_in_series) -> None:
        """`order` sorts the serial jobs of one series. The last number that it gives is the job's id."""
        self.holdings = holdings
        self._order = order
        self.jobs: dict[int, J] = {}
        self._series: dict[tuple[str, str], list[tuple[int, ...]]] = {}
        self._candidates: dict[_Destination, list[Turn]] = {}
        self._limited: dict[Resource, dict[_Destination, list[Turn]]] = {}
        self._passed_over: list[J] = []

    def add(self, job: J) -> None:
        self.jobs[job.id] = job
        if job.serial:
            heapq.heappush(self._series.setdefault((job.series, job.slot), []), self._order(job))
        self._offer(job)

    def first(self, server: Server) -> J | None:
        """The job that is to start next on that server, once it has a free worker."""
        while True:
            best: J | None = None
            for (_, sync), heap in self._candidates.items():
                job = self._top(heap) if heap and (not sync or self.holdings.lane_is_free(server)) else None
                if job and server.serves(job) and (best is None or turn(job) < turn(best)):
                    best = job
            if not (self._passed_over and self._offered_more()):
                return best

    def first_of_series(self, job: AdmissionJob) -> J | None:
        """The serial job that is next to start in the same series and slot as `job`."""
        heap = self._series.get((job.series, job.slot))
        while heap and heap[0][-1] not in self.jobs:
            heapq.heappop(heap)
        if heap:
            return self.jobs[heap[0][-1]]
        self._series.pop((job.series, job.slot), None)
        return None

    def start(self, job: J, server: str | None, *, worker: bool = True) -> None:
        del self.jobs[job.id]
        self.holdings.add(job, server, worker=worker)

    def remove(self, job: AdmissionJob) -> None:
        """Forget a job that waits or runs, and let those behind it go on."""
        self.jobs.pop(job.id, None)
        self.holdings.remove(job)
        if following := self.first_of_series(job):
            self._offer(following)
        if job.mutex or job.pool:
            self._wake_limited(job)

    def _offer(self, job: J) -> None:
        heapq.heappush(self._candidates.setdefault((job.pinned, job.sync), []), turn(job))

    def _top(self, heap: list[Turn]) -> J | None:
        while heap:
            job = self.jobs.get(heap[0][2])
            obstacle = job and self.holdings.shared_obstacle(job)
            if job and not obstacle and (not job.serial or self.first_of_series(job) is job):
                return job
            entry = heapq.heappop(heap)
            if job and obstacle and obstacle.code is not Code.ITSELF:
                waiting = self._limited.setdefault(obstacle.resource, {})
                heapq.heappush(waiting.setdefault((job.pinned, job.sync), []), entry)
            if job and (job.mutex or job.pool):
                self._passed_over.append(job)
        return None

    def _offered_more(self) -> bool:
        """Offer the next job for each free mutex or pool whose first job could not start. True if there was one."""
        passed_over, self._passed_over = self._passed_over, []
        return any([self._wake_limited(job) for job in passed_over])  # noqa: C419 (each call is needed)

    def _wake_limited(self, job: AdmissionJob) -> bool:
        woke = False
        for resource in limits_of(job):
            if not self.holdings.is_full(resource):
                for heap in self._limited.get(resource, {}).values():
                    while heap and heap[0][2] not in self.jobs:
                        heapq.heappop(heap)
                    if heap:
                        self._offer(self.jobs[heapq.heappop(heap)[2]])
                        woke = True
        return woke
