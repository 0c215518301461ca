"""Measuring the memory of a running job's processes, and ending a job that passes its limit."""

from __future__ import annotations

from tasktree.dispatch.batches.batch import Batch
from tasktree.host import system
from tasktree.store.records import Outcome
from tasktree.text import reasons
from tasktree.text.reasons import Code

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


def watch(batch: Batch, now: float) -> float:
    """Measure the job's memory if that is due. Returns the monotonic time of the next measurement."""
    attempt, limit = batch.current, batch.current.policy.memory_limit
    age = attempt.peak_measured - attempt.began
    peak_every = min(_SHORTEST_PAUSE + age / 4, _LONGEST_PAUSE)  # So that a short job's peak is seen too.
    every = _SHORTEST_PAUSE if limit else peak_every
    if now >= attempt.memory_measured + every:
        attempt.memory_measured = now
        # An exact measurement is slow. Between two measurements of the peak, make one only near the limit.
        if is_for_peak := not limit or now >= attempt.peak_measured + peak_every:
            attempt.peak_measured = now
        if batch.worker and batch.worker.pid and batch.worker.is_alive:
            peak = attempt.peak_memory or 1
            exact_above = min(peak, limit or peak) if is_for_peak else limit or 0
            used = system.memory_of_family(batch.worker.pid, exact_above=exact_above)
            if used > exact_above:
                attempt.note_usage(None, used)
            if limit and used > limit:
                batch.kill((Outcome.FAILED, reasons.of(Code.MEMORY_LIMIT, bytes=limit)))
    return attempt.memory_measured + every
