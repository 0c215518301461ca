"""Settling the affairs of an agent that died."""

from __future__ import annotations

import logging

from tasktree.jobs import endings, policy
from tasktree.settings import Settings
from tasktree.store import agents, claims, errands, history, presence, queue
from tasktree.store.agents import AgentRecord
from tasktree.store.claims import Ending, Report
from tasktree.store.database import Store, Transaction
from tasktree.store.records import Outcome

LEASE = 20.0
"""Seconds without a heartbeat after which an agent that left no other sign is taken for dead."""

log = logging.getLogger("tasktree")


def recover_dead(store: Store, tx: Transaction, settings: Settings, me: AgentRecord) -> None:
    for agent in agents.unstopped(tx):
        if agent.id != me.id:
            alive = presence.is_alive(store.run_folder, agent.id)
            if alive is False or (alive is None and abs(tx.now - agent.seen) > LEASE):
                # Marks are not synced, so they prove nothing after the machine has restarted.
                marks = presence.read_marks(store.run_folder, agent.id) if agent.boot == me.boot else None
                recover(store, tx, settings, agent, marks)


def recover(
    store: Store, tx: Transaction, settings: Settings, agent: AgentRecord, marks: list[presence.Mark] | None
) -> None:
    """Record its jobs as interrupted, but queue again those that the marks show never began."""
    begun = {(mark.job, mark.attempt): mark.work_item for mark in marks or ()}
    reason = f"its agent on {agent.server} (process {agent.pid}) died"
    untouched, over = [], []
    for job in claims.held_by(tx, agent.id):
        if marks is None or (job.id, job.attempt) in begun:
            if policy.load(job.policy).takes_work:
                endings.return_work(tx, job, begun.get((job.id, job.attempt), 0), reason)
            report = Report(job.started, job.processed, job.total, history.details(tx, job.id).messages)
            over.append(Ending(job, Outcome.INTERRUPTED, reason, tx.now, report))
        elif job.cancel:
            over.append(Ending(job, Outcome.CANCELLED, job.reason, tx.now, Report()))
        else:
            untouched.append(job.id)
    queue.make_ready(tx, untouched)
    endings.end_attempts(tx, settings, over)
    errands.release(tx, agent.id)
    agents.stop(tx, agent.id, agent.seen)

    def tell() -> None:
        presence.forget(store.run_folder, agent.id)
        log.warning("The agent on %s (process %s) died without stopping.", agent.server, agent.pid)
        for job, outcome, *_ in over:
            log.warning("%s %s (job %s)", job.name, outcome, job.handle, extra={"job": job.handle})

    tx.afterwards.append(tell)
