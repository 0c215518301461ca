"""Waiting jobs that have not begun within their `Expires`.

It counts from a job's time, which for a step is the end of its wait, or from a later `start` that returned the job for
its key. A further attempt and a backfill never expire.
"""

from __future__ import annotations

from collections.abc import Iterable

from sqlalchemy import Double, bindparam, literal_column, select, text

from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord
from tasktree.store.sql.job_queries import RECORDS
from tasktree.store.sql.prepared import MOST, Lookup, Prepared
from tasktree.store.tables import EXPIRES_AT, MAY_EXPIRE, jobs

_AT = literal_column(EXPIRES_AT, Double)
_HAS_EXPIRED = text(MAY_EXPIRE), bindparam("now", type_=Double) >= _AT
_FIRST = Prepared(RECORDS.where(*_HAS_EXPIRED).order_by(_AT).limit(MOST), "now", "most")
_AMONG = Lookup(select(jobs.c.id).where(*_HAS_EXPIRED), jobs.c.id, "now")

NEXT = select(_AT).select_from(jobs).where(text(MAY_EXPIRE)).order_by(_AT).limit(1).scalar_subquery()
"""When the next job expires."""


def first(tx: Transaction, most: int) -> list[JobRecord]:
    """The jobs that expired first."""
    return list(map(JobRecord._make, _FIRST.fetch(tx, tx.now, most)))


def among(tx: Transaction, some: Iterable[JobRecord]) -> set[int]:
    """The ids of the expired jobs among these. The store is asked only about those that are old enough."""
    old = [job.id for job in some if job.expires and job.ready_at + job.expires <= tx.now]
    return {job for (job,) in _AMONG.fetch(tx, old, tx.now)} if old else set()
