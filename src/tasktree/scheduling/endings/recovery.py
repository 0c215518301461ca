"""Ending or queueing again the jobs of an agent that died."""

from __future__ import annotations

import json
import logging
from pathlib import Path

from tasktree.scheduling.endings import transitions
from tasktree.settings import Settings
from tasktree.store import work_taking
from tasktree.store.active import claims, queue
from tasktree.store.active.claims import AttemptReport, Ending
from tasktree.store.database import Store, Transaction
from tasktree.store.finished import history, verdicts
from tasktree.store.operating import outbox
from tasktree.store.records import Outcome, Source
from tasktree.store.servers import agents, drains, presence
from tasktree.store.servers.agents import AgentRecord
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason

log = logging.getLogger("tasktree")

_BACKUP_TASKS = {
    f"{verdicts.TYPE_TASK}tasktree.commands.{name}" for name in ("BackUpStore", "backup.BackUpStore")
}


def recover_dead(store: Store, tx: Transaction, settings: Settings, me: AgentRecord) -> None:
    for agent in agents.unstopped(tx):
        if agent.id != me.id:
            alive = presence.is_alive(store.run_folder, agent.id)
            if alive is False or (alive is None and abs(tx.now - agent.seen) > agent.lease):
                recover(store, tx, settings, agent, marks_of(store, agent, me))


def marks_of(store: Store, dead: AgentRecord, me: AgentRecord) -> list[presence.Mark] | None:
    """A dead agent's marks, or None if the machine has restarted: marks are not synced, so some may be lost."""
    return presence.read_marks(store.run_folder, dead.id) if dead.boot == me.boot else None


def skip_stranded(tx: Transaction, settings: Settings, me: AgentRecord) -> None:
    """Skip the `Lock: None` jobs of servers that are drained, or gone for longer than a restart takes."""
    if not (waiting := queue.waiting_for_their_server(tx)):
        return
    drained = drains.drained(tx)
    present = {agent.server.casefold() for agent in agents.unstopped(tx)}
    if any(job.pinned not in present for job in waiting):
        lately = [agent for agent in agents.last_stopped(tx) if abs(tx.now - (agent.stopped or 0)) < me.lease]
        present |= {agent.server.casefold() for agent in lately}
    over = []
    for job in waiting:
        gone = job.pinned not in present and abs(tx.now - job.created) > me.lease
        if gone or (job.pinned in drained and job.source == Source.SCHEDULE):
            reason = reasons.of(Code.SERVER_GONE if gone else Code.SERVER_DRAINED, server=job.pinned)
            over.append(Ending(job, Outcome.SKIPPED, reason, tx.now, AttemptReport()))
    transitions.end_attempts(tx, settings, over)


def recover(
    store: Store, tx: Transaction, settings: Settings, agent: AgentRecord, marks: list[presence.Mark] | None
) -> None:
    """Record a dead agent's jobs as interrupted, but queue again those that its marks show never began."""
    reason = reasons.of(
        Code.AGENT_LOST if marks is None else Code.AGENT_DIED, server=agent.server, pid=agent.pid
    )
    over = _take_jobs_from(tx, settings, agent, marks, reason)

    def tell() -> None:
        presence.forget(store.run_folder, agent.id)
        log.warning("The agent on %s (process %s) is gone without stopping.", agent.server, agent.pid)
        for job, outcome, *_ in over:
            log.warning("%s %s (job %s)", job.name, outcome, job.handle, extra={"job": job.handle})

    tx.afterwards.append(tell)


def finish_backup_job(tx: Transaction, settings: Settings, backup: Path) -> None:
    """After a restore, record the job that made the backup as succeeded. The backup shows it as still running."""
    makers = [job for job in claims.held(tx) if verdicts.type_task(job.policy) in _BACKUP_TASKS]
    if len(makers) != 1:  # If several backup jobs were running, it is not known which made this file.
        return
    tx.require_site_lock()
    (job,) = claims.locked(tx, [each.id for each in makers])
    began = job.started or job.ready_at
    report = AttemptReport(began, result=json.dumps(str(backup.absolute())))
    transitions.end_attempts(tx, settings, [Ending(job, Outcome.SUCCEEDED, None, began, report)])


def recover_restored(tx: Transaction, settings: Settings) -> None:
    """After a restore, stop the agents that the backup shows as running, and end their jobs as `restored`."""
    for agent in agents.unstopped(tx):
        _take_jobs_from(tx, settings, agent, None, reasons.of(Code.RESTORED))


def _take_jobs_from(
    tx: Transaction, settings: Settings, agent: AgentRecord, marks: list[presence.Mark] | None, reason: Reason
) -> list[Ending]:
    """Record the agent as stopped. Returns the jobs that were interrupted."""
    tx.require_site_lock()
    agents.lock(tx, agent.id)
    begun = {(mark.job, mark.attempt): mark for mark in marks or ()}
    untouched, over = [], []
    for job in claims.held(tx, agent.id):
        if marks is None or (job.id, job.attempt) in begun:
            work_taking.put_back(tx, job.id, begun.get((job.id, job.attempt)), str(reason))
            messages = history.details(tx, job.id).messages
            report = AttemptReport(job.started, job.processed, job.total, messages)
            last_heard = min(max(agent.seen, job.started or agent.seen), tx.now)
            over.append(Ending(job, Outcome.INTERRUPTED, reason, last_heard, report))
        else:
            untouched.append(job)
    transitions.give_back(tx, settings, untouched)
    transitions.end_attempts(tx, settings, over)
    outbox.release(tx, agent.id)
    agents.stop(tx, agent.id, agent.seen)
    tx.wake_agents = True  # The dead agent may have been the planner, and another must take over.
    return over
