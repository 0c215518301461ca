"""Measuring the memory of a running job's processes, and ending a job that passes its limit."""

from __future__ import annotations

from tasktree import reasons, system
from tasktree.dispatch.batch import Batch
from tasktree.reasons import Code
from tasktree.store.records import Outcome

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


def watch(batch: Batch, now: float) -> float:
    """Measure if it is time to. Returns the monotonic time at which it next will be."""
    attempt, limit = batch.current, batch.current.policy.memory_limit
    age = 0 if limit else attempt.memory_measured - attempt.began
    every = min(_SHORTEST_PAUSE + age / 4, _LONGEST_PAUSE)  # So that a short job's peak is seen too.
    if now >= attempt.memory_measured + every:
        attempt.memory_measured = now
        if batch.worker and batch.worker.pid and batch.worker.is_alive:
            used = system.memory_of_family(batch.worker.pid, exact_above=limit or 0)
            attempt.note_usage(None, used)
            if limit and used > limit:
                batch.kill((Outcome.FAILED, reasons.of(Code.MEMORY_LIMIT, bytes=limit)))
    return attempt.memory_measured + every
