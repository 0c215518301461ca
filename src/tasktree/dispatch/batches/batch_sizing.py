"""How many jobs to put in a batch, and how many batches to run at once, going by those that have just ended."""

from __future__ import annotations

import math
from collections.abc import Hashable

from tasktree.dispatch.batches.batch import Batch
from tasktree.dispatch.claims.held_jobs import batch_key
from tasktree.host import clock, system
from tasktree.planner.admission import Server
from tasktree.store.records import JobRecord

_SECONDS = 0.06
"""How long a batch is meant to take. It should outlast a commit, during which the agent starts no other."""
_LONGEST = 256
_ENOUGH_TO_TELL = 4
"""A batch of fewer jobs says too little about those that follow."""
_FILLS_A_CORE = 64
"""A batch of fewer short jobs may be over before a commit is, so it counts as half."""
_MOSTLY = 0.75
_LIMIT_LASTS = 0.3
_MOST_KINDS = 1000
_FADING = 0.9
"""With each batch that ends, the earlier ones keep this much of their weight."""


class BatchSizing:
    def __init__(self) -> None:
        self.limited_until = -math.inf
        self._sizes: dict[Hashable, int] = {}
        self._jobs = self._seconds = self._computing = 0.0
        """The latest batches' jobs, their seconds, and the seconds of those batches that only computed."""
        self._cores = system.usable_cores()

    def pace(self, server: Server) -> float:
        """How many jobs like the latest ones the server can run in a second, at least. 0 if that is not known."""
        return self._seconds and min(server.workers, self._cores) * self._jobs / self._seconds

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
            # A batch that was cut short early has met a slow job. One that got far was only too long.
            judged = max(ended.timed, min(ended.size, _FILLS_A_CORE))
            computed = ended.never_waited >= max(judged * _MOSTLY, _ENOUGH_TO_TELL)
            self._computing = self._computing * _FADING + computed * ended.seconds
            if computed and self._computing > self._seconds * _MOSTLY:
                self.limited_until = clock.monotonic() + _LIMIT_LASTS

    def limit(self, server: Server, running: list[Batch]) -> Server:
        """Allow one batch for each core while the jobs are very short and only compute: more would be slower.

        A batch that is tiny or has turned out to be slow does not count against that.
        """
        if clock.monotonic() >= self.limited_until:
            return server
        counted = [each for each in running if each.size >= _ENOUGH_TO_TELL and not each.was_taken_back]
        others = len(running) - len(counted) + sum(each.size < _FILLS_A_CORE for each in counted) // 2
        return server._replace(workers=min(server.workers, self._cores + others))
