"""A job's status as the store has it."""

from __future__ import annotations

from tasktree.api.status import JobStatus, state_of, status_of
from tasktree.errors import TasktreeError
from tasktree.store.database import Store, Transaction
from tasktree.store.finished import history
from tasktree.store.records import JobRecord, Stage, handle_of
from tasktree.store.servers import agents


def read_record(tx: Transaction, job: int) -> JobRecord:
    record = history.get(tx, job)
    if record is None:
        raise TasktreeError(f"Job {handle_of(job)} is no longer in the history, or is not committed yet.")
    return record


def read_status(store: Store, tx: Transaction, job: int) -> JobStatus:
    record = read_record(tx, job)
    held = record.stage is not None and record.stage >= Stage.CLAIMED
    responds = not held or any(agent.id == record.agent for agent in agents.responsive(store, tx))
    details, state = history.details(tx, job), state_of(record, agent_responds=responds)
    return status_of(record, state, details.messages, details.result, details.traceback)
