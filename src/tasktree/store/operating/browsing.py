"""Jobs and work items a page at a time, at a cost that does not grow with the history."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, literal, select

from tasktree.store.active import claims, links, queue_heads
from tasktree.store.database import Transaction
from tasktree.store.finished import history, history_search
from tasktree.store.finished.history import IN_WHOLE_HISTORY, IS_FINISHED, LatestJobs
from tasktree.store.records import JobRecord, Outcome, Stage
from tasktree.store.sql import counters
from tasktree.store.sql.job_queries import BY_TURN, IS_ACTIVE, IS_HELD
from tasktree.store.tables import jobs, work_items
from tasktree.store.work import ItemRecord, ItemState, oldest_first

Searchable = tuple[int, str, str, str | None, str | None, int | None, float | None]
"""A job's id, name, category, schedule, cause, due time and end."""

_SEARCHABLE = select(*jobs.c["id", "name", "category", "schedule", "cause", "due", "ended"])
_SCAN = 5000
_NEWEST_FIRST = jobs.c.ordinal.desc()
_MARKS = LatestJobs("outcome", "ended", "id")
_STARTED = LatestJobs("started", where=[jobs.c.started.is_not(None)])
_NOT_SKIPPED = LatestJobs("id", where=[jobs.c.outcome != Outcome.SKIPPED.value])


class JobFilter(NamedTuple):
    """Which jobs to list. A field that is empty leaves out nothing."""

    matches: Callable[[Searchable], bool] | None = None
    """The search. It runs in Python, since neither database can ignore accents without an extension."""
    server: str = ""
    outcomes: Collection[str] = ()
    series: Collection[str] | None = None
    since: int | None = None
    until: int | None = None
    """The first and last second in which a finished job ended. An active one must exist by `until`."""

    def conditions(self) -> list[ColumnElement[bool]]:
        found = []
        if self.server:
            server = func.coalesce(jobs.c.server, jobs.c.pinned)
            found.append(func.lower(server) == func.lower(literal(self.server, server.type)))
        if self.outcomes:
            found.append(jobs.c.outcome.in_(self.outcomes))
        if self.series is not None:
            found.append(jobs.c.series.in_(self.series))
        return found


class PastOutcome(NamedTuple):
    job: int
    outcome: str
    ended: float


def active(
    tx: Transaction, wanted: JobFilter, *, started: bool, limit: int, offset: int = 0
) -> tuple[list[JobRecord], int]:
    """Some of the jobs that an agent holds, or else of those that wait, in turn; and how many there are."""
    where = [IS_HELD if started else IS_ACTIVE & (jobs.c.stage < Stage.CLAIMED.value), *wanted.conditions()]
    if wanted.until is not None:
        where.append(jobs.c.created < wanted.until + 1)
    order = jobs.c.stage.desc(), *BY_TURN
    if wanted.matches:
        rows = tx.connection.execute(_SEARCHABLE.where(*where).order_by(*order))
        ids = [row[0] for row in rows if wanted.matches(row)]
        return links.listed(tx, ids[offset : offset + limit]), len(ids)
    count = tx.connection.scalar(select(func.count()).select_from(jobs).where(*where)) or 0
    query = select(jobs.c.id).where(*where).order_by(*order).limit(limit).offset(offset)
    return links.listed(tx, list(tx.connection.scalars(query)) if count > offset else []), count


def run_again(tx: Transaction, limit: int) -> tuple[list[JobRecord], int]:
    """The first of the active jobs that are at a further attempt, or wait for one, and how many there are."""
    is_one = jobs.c.stage.is_not(None) & jobs.c.earlier_ending.is_not(None)
    ids = sorted(tx.connection.scalars(select(jobs.c.id).where(is_one)))
    return links.listed(tx, ids[:limit]), len(ids)


def finished(
    tx: Transaction, wanted: JobFilter, *, limit: int, before: int | None = None, reach: int | None = None
) -> tuple[list[JobRecord], int | None]:
    """Newest first, from below the ordinal `before`, and the `before` of the next page if there may be one.

    A search gives up after `reach` jobs, to be continued.
    """
    before = before or counters.get(tx, "ordinal") + 1
    if wanted.until is not None:
        before = min(before, history_search.first_ordinal_from(tx, wanted.until + 1))
    oldest = 0 if wanted.since is None else history_search.first_ordinal_from(tx, wanted.since)
    floor = max(before - reach, oldest) if reach else oldest
    if wanted.matches:
        where = IN_WHOLE_HISTORY if wanted.series is None else IS_FINISHED, *wanted.conditions()
        ids = (row[0] for row in _scan(tx, where, floor, before) if wanted.matches(row))
        found = links.listed(tx, list(itertools.islice(ids, limit + 1)))
    else:
        others = wanted._replace(series=None, outcomes=()).conditions()
        others += jobs.c.ordinal < before, jobs.c.ordinal >= floor
        found = history.newest(tx, wanted.series, limit + 1, wanted.outcomes, others)
    if len(found) > limit:
        return found[:limit], found[limit - 1].ordinal
    beyond = select(jobs.c.ordinal).where(IN_WHOLE_HISTORY, jobs.c.ordinal < floor).limit(1)
    return found, floor if floor > oldest and tx.connection.scalar(beyond) else None


def _scan(
    tx: Transaction, where: Iterable[ColumnElement[bool]], floor: int, before: int
) -> Iterator[Searchable]:
    """Newest first and in parts, so that a search that has filled its page reads no further."""
    query = _SEARCHABLE.where(*where).order_by(_NEWEST_FIRST)
    for top in range(before, floor, -_SCAN):
        part = query.where(jobs.c.ordinal < top, jobs.c.ordinal >= max(top - _SCAN, floor))
        yield from tx.connection.execute(part).all()


def last_starts(tx: Transaction, series: Collection[str]) -> dict[str, float | None]:
    """When a job of each series last started: None if its jobs never have, and no entry if it has no jobs."""
    found: dict[str, float | None] = {
        name: float(started) for name, [(started,)] in _STARTED.of(tx, series, 1).items()
    }
    found |= dict.fromkeys(_NOT_SKIPPED.of(tx, set(series) - found.keys(), 1))
    for job in (*queue_heads.of(tx, series), *claims.held(tx)):
        if job.series in series:
            found[job.series] = max(filter(None, (job.started, found.get(job.series))), default=None)
    return found


def latest_outcomes(tx: Transaction, series: Collection[str], most: int) -> dict[str, list[PastOutcome]]:
    """The latest outcomes of each series that has any, oldest first."""
    return {
        name: [PastOutcome(int(job), outcome, float(ended)) for outcome, ended, job in reversed(latest)]
        for name, latest in _MARKS.of(tx, series, most).items()
    }


def items(
    tx: Transaction, item_type: str, states: Collection[str], *, after: int, limit: int, longest: int
) -> list[ItemRecord]:
    """Oldest first, each with no more than the first `longest` characters of its payload."""
    columns = [work_items.c[name] for name in ItemRecord._fields[:-1]]
    query = select(*columns, func.substr(work_items.c.payload, 1, longest))
    query = query.where(work_items.c.id > after).limit(limit)
    # A query for each state, since that is the order of the index.
    parts = (oldest_first(query, ItemState(state)) for state in states)
    found = [row for part in parts for row in tx.connection.execute(part, {"of_type": item_type})]
    return sorted(map(ItemRecord._make, found))[:limit]


def item_types(tx: Transaction, ids: Collection[int]) -> list[str]:
    query = select(work_items.c.type).where(work_items.c.id.in_(ids)).distinct()
    return sorted(tx.connection.scalars(query))


def item(tx: Transaction, item_id: int) -> tuple[ItemRecord, int | None] | None:
    """A work item whole, and the id of the job that holds it or else last tried it."""
    columns = work_items.c[(*ItemRecord._fields, "job", "tried")]
    row = tx.connection.execute(select(*columns).where(work_items.c.id == item_id)).first()
    if row is None:
        return None
    *fields, holder, tried = row
    return ItemRecord._make(fields), holder or (int(tried.partition(".")[0]) if tried else None)
