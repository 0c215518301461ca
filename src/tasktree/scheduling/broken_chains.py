"""Ending the waits that an edit of the site's files has made pointless."""

from __future__ import annotations

from collections.abc import Sequence

from tasktree import reasons
from tasktree.reasons import Code
from tasktree.scheduling import transitions
from tasktree.scheduling.entries import Entry
from tasktree.settings import Settings
from tasktree.store import queue
from tasktree.store.database import Transaction
from tasktree.store.records import Stage


def end_waits(tx: Transaction, settings: Settings, invalid: Sequence[Entry]) -> None:
    """Skip the waiting jobs of steps whose `After` no longer holds, and the steps behind any invalid schedule."""
    problems = {
        entry.series: entry.schedule.problems[-1].message  # Those of `After` come last.
        for entry in invalid
        if entry.schedule.chain and entry.schedule.chain.is_broken
    }
    active = queue.active_in(tx, [entry.series for entry in invalid])
    broken = [job for job in active if job.stage == Stage.UPSTREAM and job.series in problems]
    skipped = [(job, reasons.of(Code.CHAIN_BROKEN, problem=problems[job.series])) for job in broken]
    transitions.skip_steps(tx, settings, skipped)
    transitions.skip_steps_behind(tx, settings, active, "invalid")


def end_waits_of_removed(tx: Transaction, settings: Settings, series: Sequence[str]) -> None:
    active = queue.active_in(tx, series)
    waiting = [job for job in active if job.stage == Stage.UPSTREAM]
    transitions.skip_steps(tx, settings, [(job, reasons.of(Code.STEP_REMOVED)) for job in waiting])
    transitions.skip_steps_behind(tx, settings, active, "removed")
