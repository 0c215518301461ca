"""How many jobs to put in a batch, and how many batches to run at once, going by those that have just ended."""

from __future__ import annotations

import math

from tasktree.dispatch.batches.batch import Batch
from tasktree.host import clock, system
from tasktree.planner.admission import Server

_LONGEST = 256
_ENOUGH_TO_TELL = 8
"""A batch of fewer jobs says too little about those that follow."""
_LIMIT_LASTS = 0.05
_QUICK = 0.01
"""Once jobs are sent singly, one that takes fewer seconds than this starts batching again."""


class BatchSizing:
    def __init__(self) -> None:
        self.size = 2
        """It grows while batches run to their end, and halves when one is recalled. With slow jobs it falls to 1."""
        self.limited_until = -math.inf
        self._cores = system.usable_cores()

    def note(self, ended: Batch) -> None:
        if ended.was_recalled:
            self.size = max(self.size // 2, 1)
        elif self.size == 1:
            self.size = 2 if ended.current.duration < _QUICK else 1
        elif ended.size > 1:
            self.size = min(self.size + max(self.size // 4, 2), _LONGEST)
        if ended.never_waited >= max(ended.size * 3 // 4, _ENOUGH_TO_TELL):
            self.limited_until = clock.monotonic() + _LIMIT_LASTS

    def limit(self, server: Server, running: list[Batch]) -> Server:
        """Allow one batch for each core while the jobs are very short and only compute: more would be slower.

        A job that runs alone or has turned out to be slow does not count against that.
        """
        if clock.monotonic() >= self.limited_until:
            return server
        others = sum(each.size == 1 or each.was_recalled for each in running)
        return server._replace(workers=min(server.workers, self._cores + others))
