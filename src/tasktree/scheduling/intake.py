"""Admitting the jobs whose time has come: those that callers have inserted, and retries."""

from __future__ import annotations

from tasktree import reasons
from tasktree.reasons import Code
from tasktree.scheduling import transitions
from tasktree.settings import Settings
from tasktree.store import inbox, links, offers, queue
from tasktree.store.database import Transaction
from tasktree.store.records import Stage


def admit(tx: Transaction, settings: Settings) -> float | None:
    """Move on one batch of them, under the site's lock. Returns the time at which there is more to do."""
    has_more = inbox.go_on_with_long_lists(tx)
    ripe, next_time = queue.ripe(tx)
    if ripe:
        queue.let_in(tx, [job for job in ripe if not job.is_new_step])
        _admit_steps(tx, settings, [job.id for job in ripe if job.is_new_step])
        next_time = queue.next_delayed(tx)
    return tx.now if has_more else next_time


def _admit_steps(tx: Transaction, settings: Settings, ids: list[int]) -> None:
    if not ids:
        return
    offers.set_stages(tx, dict.fromkeys(ids, Stage.UPSTREAM))
    steps = links.records(tx, ids).values()
    transitions.settle_steps(tx, settings, [job for job in steps if job.code is not Code.DISABLED])
    disabled = links.records(tx, [job.id for job in steps if job.code is Code.DISABLED]).values()
    transitions.skip_steps(tx, settings, [(job, reasons.of(Code.DISABLED)) for job in disabled if job.stage])
