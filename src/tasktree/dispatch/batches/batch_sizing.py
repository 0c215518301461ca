"""How many jobs to put in a batch, and how many batches to run at once, going by those that have just ended."""

from __future__ import annotations

import math
from collections.abc import Hashable

from tasktree.dispatch.batches.batch import Batch
from tasktree.dispatch.claims.claimed import batch_key
from tasktree.host import clock, system
from tasktree.planner.admission import Server
from tasktree.store.records import JobRecord

_SECONDS = 0.06
"""How long a batch is meant to take. It should outlast a commit, during which the agent starts no other."""
_LONGEST = 256
_LARGE = 32
"""A batch of fewer jobs says too little about those that follow, and does not keep a core busy for long."""
_LIMIT_LASTS = 0.15
_MOST_KINDS = 1000
_FADING = 0.9
"""With each batch that ends, the earlier ones keep this much of their weight in `pace`."""


class BatchSizing:
    def __init__(self) -> None:
        self.limited_until = -math.inf
        self._sizes: dict[Hashable, int] = {}
        self._jobs = self._seconds = 0.0
        self._cores = system.usable_cores()

    @property
    def pace(self) -> float:
        """How many jobs a worker has lately got through in a second. 0 if that is not known."""
        return self._seconds and self._jobs / self._seconds

    def size_for(self, first: JobRecord) -> int:
        """Each kind of job has its own size, so that slow tasks do not shorten the batches of quick ones."""
        return self._sizes.get(batch_key(first), 2)

    def note(self, ended: Batch) -> None:
        if len(self._sizes) > _MOST_KINDS:
            self._sizes.clear()
        if ended.seconds:
            fitting = int(_SECONDS * ended.timed / ended.seconds)
            self._sizes[batch_key(ended.current.job)] = min(max(fitting, 1), _LONGEST)
            self._jobs = self._jobs * _FADING + ended.timed
            self._seconds = self._seconds * _FADING + ended.seconds
        if ended.never_waited >= max(ended.size * 3 // 4, _LARGE):
            self.limited_until = clock.monotonic() + _LIMIT_LASTS

    def limit(self, server: Server, running: list[Batch]) -> Server:
        """Allow one large batch for each core while the jobs are very short and only compute: more would be slower.

        A batch that is small or has turned out to be slow does not count against that.
        """
        if clock.monotonic() >= self.limited_until:
            return server
        others = sum(each.size < _LARGE or each.was_recalled for each in running)
        return server._replace(workers=min(server.workers, self._cores + others))
