"""Who did what, and when."""

from __future__ import annotations

from typing import NamedTuple

from sqlalchemy import select

from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord
from tasktree.store.tables import audit
from tasktree.text.timewords import counted


class AuditEntry(NamedTuple):
    id: int
    at: float
    who: str
    action: str
    target: str


def add(tx: Transaction, who: str, action: str, target: str) -> None:
    tx.connection.execute(audit.insert().values(at=tx.now, who=who, action=action, target=target))


def job_target(job: JobRecord, more_runs: int = 0) -> str:
    """A job named in full, so that the entry is still clear once the job has been pruned."""
    slot = f", {job.slot}" if job.slot else ""
    others = f" and {counted(more_runs, 'more run')}" if more_runs else ""
    return f"{job.schedule or job.name} (job {job.handle}{slot}){others}"


def latest(tx: Transaction, limit: int, before: int | None = None) -> list[AuditEntry]:
    query = select(audit).order_by(audit.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(audit.c.id < before)
    return list(map(AuditEntry._make, tx.connection.execute(query).all()))


def after(tx: Transaction, seen: int, action: str) -> list[AuditEntry]:
    """The entries of one action above the id `seen`, oldest first."""
    query = select(audit).where(audit.c.id > seen, audit.c.action == action).order_by(audit.c.id)
    return list(map(AuditEntry._make, tx.connection.execute(query).all()))
