"""Cancelling, retrying and dismissing a job at a program's request.

These need the site's lock, which a caller must not hold in a farm: it may be far away or frozen. So there it leaves
the request in the outbox, and an agent carries it out.
"""

from __future__ import annotations

import json
import time
from typing import Literal

from tasktree.host import clock
from tasktree.scheduling.endings import judging, resuming, transitions
from tasktree.settings import Settings
from tasktree.store.database import Store, StoreError, Transaction
from tasktree.store.finished import history, verdicts
from tasktree.store.operating import outbox
from tasktree.store.records import JobRecord
from tasktree.store.servers import agents
from tasktree.text import reasons

Action = Literal["cancel", "retry", "dismiss"]

_WAIT_FOR_AGENT = 3.0


def make(store: Store, settings: Settings, action: Action, job: JobRecord) -> None:
    """Make a request, and return once it is done. If no agent does it within seconds, the caller does it itself."""
    request = json.dumps([job.id, job.attempt, job.ordinal])
    if not store.is_farm:
        with store.write() as tx:
            _carry_out(tx, settings, action, request)
        return
    with store.write_unlocked() as tx:
        entry = outbox.add_request(tx, action, request)
        deadline = clock.monotonic() + (_WAIT_FOR_AGENT if agents.responsive(store, tx) else 0)
    try:
        pause = 0.002
        while clock.monotonic() < deadline:
            time.sleep(pause := min(pause * 2, 0.1))
            with store.read() as tx:
                if not outbox.has(tx, entry):
                    return
        with store.write() as tx:
            carry_out_waiting(tx, settings)
    except StoreError as error:
        raise StoreError(
            f"{str(error).rstrip('.')}. The request to {action} job {job.handle} is stored, and an agent will "
            "carry it out.",
            in_doubt=True,
        ) from None


def carry_out_waiting(tx: Transaction, settings: Settings) -> None:
    if waiting := outbox.requests(tx):
        tx.require_site_lock()
        for entry in waiting:
            _carry_out(tx, settings, entry.channel, entry.payload)
        outbox.done(tx, [entry.id for entry in waiting])
        tx.wake_agents = True  # More requests may be waiting.


def _carry_out(tx: Transaction, settings: Settings, action: str, request: str) -> None:
    """Do one request. A retry or a dismissal is dropped if the job has run again since the caller read it."""
    job_id, attempt, ordinal = json.loads(request)
    if (job := history.get(tx, job_id)) is None:
        return
    is_as_seen = job.stage is None and (job.attempt, job.ordinal) == (attempt, ordinal)
    if action == "cancel":
        transitions.cancel(tx, settings, [job], reasons.of(reasons.Code.CANCELLED, who="a program"))
    elif action == "retry" and is_as_seen:
        spec = None if job.schedule else history.details(tx, job.id).spec
        resuming.retry(tx, settings, [(job, spec)], "a program")
    elif action == "dismiss" and is_as_seen and verdicts.is_owed(job):
        judging.dismiss(tx, [job])
