"""How many jobs to put in a batch, and how many batches to run at once, going by those that have just ended."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping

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
"""A batch with fewer short jobs left may be over before a commit is."""
_MOSTLY = 0.75
_BURST_LASTS = 0.3
_MOST_KINDS = 1000
_FADING = 0.9
"""With each batch that ends, the earlier ones keep this much of their weight."""


class BatchSizing:
    def __init__(self) -> None:
        self._sizes: dict[Hashable, int] = {}
        self._computes: dict[Hashable, bool] = {}
        self._burst_ends = -math.inf
        self._jobs = self._seconds = 0.0
        """The latest batches' jobs and their seconds."""
        self._cores = system.usable_cores()

    @property
    def computes(self) -> Mapping[Hashable, bool]:
        """By `batch_key`: whether those jobs are very short and only compute. Empty unless such jobs have just run."""
        return self._computes if clock.monotonic() < self._burst_ends else {}

    def pace(self, server: Server) -> float:
        """How many jobs like the latest ones the server can run in a second, at least. 0 if that is not known."""
        return self._seconds and min(server.workers, self._cores) * self._jobs / self._seconds

    def size_for(self, first: JobRecord) -> int:
        """Each kind of job has its own size, so that slow tasks do not shorten the batches of quick ones."""
        return self._sizes.get(batch_key(first), 2)

    def note(self, ended: Batch) -> None:
        if len(self._sizes) > _MOST_KINDS:
            self._sizes, self._computes = {}, {}
        if ended.seconds:
            key, fitting = batch_key(ended.current.job), int(_SECONDS * ended.timed / ended.seconds)
            # One slow job says little about the next, so a size is at most halved.
            self._sizes[key] = min(max(fitting, self._sizes.get(key, 0) // 2, 1), _LONGEST)
            self._jobs = self._jobs * _FADING + ended.timed
            self._seconds = self._seconds * _FADING + ended.seconds
            # A batch that was cut short early has met a slow job. One that got far was only too long.
            judged = max(ended.timed, min(ended.size, _FILLS_A_CORE))
            if ended.never_waited < judged * _MOSTLY:
                self._computes[key] = False
            elif ended.never_waited >= _ENOUGH_TO_TELL:
                self._computes[key], self._burst_ends = True, clock.monotonic() + _BURST_LASTS

    def free_cores(self, running: list[Batch], *, sharing: bool = False) -> int:
        """For how many more batches that only compute there is a core. More would be slower, and take up workers.

        A batch stops counting at its last job, or when it has turned out to be slow and was taken back. With `sharing`,
        two small batches count as one, so that their core has work while the agent commits.
        """
        computes = self.computes
        left = [len(each.pending) for each in running if computes.get(batch_key(each.current.job))]
        small = sum(0 < count < _FILLS_A_CORE for count in left) if sharing else 0
        return self._cores - sum(map(bool, left)) + small // 2
