"""Jobs and work items a page at a time, at a cost that does not grow with the history."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, literal, or_, select

from tasktree.store import counters
from tasktree.store.database import Transaction
from tasktree.store.history import IS_FINISHED
from tasktree.store.queue import BY_TURN, IS_ACTIVE, RECORDS, records
from tasktree.store.records import JobRecord, Stage, id_of
from tasktree.store.tables import jobs, work_items
from tasktree.store.work import ItemRecord

_LATEST = (
    select(jobs.c.id, jobs.c.outcome, jobs.c.ended)
    .where(jobs.c.series == bindparam("of"), IS_FINISHED)
    .order_by(jobs.c.ordinal.desc())
    .limit(bindparam("most"))
)


class JobFilter(NamedTuple):
    """What is empty lets every job through."""

    text: str = ""
    """Part of a name, or a whole category or handle."""
    server: str = ""
    outcomes: Collection[str] = ()
    series: Collection[str] | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        found = []
        if self.text:
            named = jobs.c.name.icontains(self.text, autoescape=True)
            found.append(or_(named, jobs.c.category == self.text, jobs.c.id == (id_of(self.text) or 0)))
        if self.server:
            server = func.coalesce(jobs.c.server, jobs.c.pinned)
            found.append(func.lower(server) == func.lower(literal(self.server, server.type)))
        if self.outcomes:
            found.append(jobs.c.outcome.in_(self.outcomes))
        if self.series is not None:
            found.append(jobs.c.series.in_(self.series))
        return found


class Finished(NamedTuple):
    jobs: list[JobRecord]
    older: int | None
    """The `before` of the next page, if there may be one."""


class Mark(NamedTuple):
    job: int
    outcome: str
    ended: float


def active(
    tx: Transaction, wanted: JobFilter, *, started: bool, limit: int | None, offset: int = 0
) -> tuple[list[JobRecord], int]:
    """Some of the jobs that an agent holds, or else of those that wait, in turn; and how many there are."""
    stage = jobs.c.stage >= Stage.CLAIMED.value if started else jobs.c.stage < Stage.CLAIMED.value
    where = IS_ACTIVE, stage, *wanted.conditions()
    query = RECORDS.where(*where).order_by(jobs.c.stage.desc(), *BY_TURN).limit(limit).offset(offset)
    count = tx.connection.scalar(select(func.count()).select_from(jobs).where(*where))
    return records(tx.connection.execute(query)), count or 0


def finished(
    tx: Transaction, wanted: JobFilter, *, limit: int, before: int | None = None, reach: int | None = None
) -> Finished:
    """Newest first, from below the ordinal `before`. A search gives up after `reach` jobs, to be continued."""
    before = before or counters.get(tx, "ordinal") + 1
    floor = max(before - reach, 0) if reach else 0
    query = RECORDS.where(IS_FINISHED, jobs.c.ordinal < before, jobs.c.ordinal >= floor, *wanted.conditions())
    found = records(tx.connection.execute(query.order_by(jobs.c.ordinal.desc()).limit(limit + 1)))
    if len(found) > limit:
        return Finished(found[:limit], found[limit - 1].ordinal)
    beyond = select(jobs.c.ordinal).where(IS_FINISHED, jobs.c.ordinal < floor).limit(1)
    return Finished(found, floor if floor and tx.connection.scalar(beyond) else None)


def latest_outcomes(tx: Transaction, series: Iterable[str], most: int) -> dict[str, list[Mark]]:
    """For each series, oldest first."""
    return {
        name: [Mark._make(row) for row in tx.connection.execute(_LATEST, {"of": name, "most": most})][::-1]
        for name in series
    }


def items(
    tx: Transaction, item_type: str, states: Collection[str], *, after: int, limit: int, longest: int
) -> list[ItemRecord]:
    """Oldest first, each with no more than the first `longest` characters of its payload."""
    columns = [work_items.c[name] for name in ItemRecord._fields[:-1]]
    query = select(*columns, func.substr(work_items.c.payload, 1, longest)).order_by(work_items.c.id)
    query = query.where(work_items.c.type == item_type, work_items.c.id > after).limit(limit)
    # A query for each state, since that is the order of the index.
    found = [
        row for state in states for row in tx.connection.execute(query.where(work_items.c.state == state))
    ]
    return sorted(map(ItemRecord._make, found))[:limit]


def item_types(tx: Transaction, ids: Collection[int]) -> list[str]:
    query = select(work_items.c.type).where(work_items.c.id.in_(ids)).distinct()
    return sorted(tx.connection.scalars(query))
