"""The first active job of each series, slot and stage.

The queries jump along the index `jobs_by_series`, so their cost does not depend on how many jobs wait.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import BindParameter, ColumnElement, FromClause, Select, Text, bindparam, func, select

from tasktree.store.database import Transaction
from tasktree.store.records import FUNCTION, JobRecord, Source, Stage
from tasktree.store.sql.job_queries import IS_ACTIVE, RECORDS, by_ids, walked
from tasktree.store.sql.prepared import Lookup, Prepared, as_table, first_value
from tasktree.store.tables import jobs
from tasktree.text.reasons import Code

_PLACES = Lookup(select(*jobs.c["series", "slot", "stage", "id"]), jobs.c.id)
_WITH_ARREARS = Lookup(
    # The order makes SQLite use the index `jobs_with_arrears`, and not read every job of a backfill.
    RECORDS.add_columns(jobs.c.arrears)
    .where(IS_ACTIVE, jobs.c.arrears.is_not(None))
    .order_by(*jobs.c["series", "slot", "stage", "id"]),
    jobs.c.series,
)
_NOTE_ARREARS = Lookup(jobs.update().where(jobs.c.arrears.is_(None)), jobs.c.id, "arrears")
_WITHOUT_ARREARS = Lookup(
    RECORDS.where(IS_ACTIVE, jobs.c.arrears.is_(None), jobs.c.serial, jobs.c.source == Source.SCHEDULE.value),
    jobs.c.series,
)


def _first(table: FromClause, *conditions: ColumnElement[bool]) -> ColumnElement[Any]:
    order = table.c.series, table.c.slot, table.c.stage, table.c.priority.desc(), table.c.id
    query = select(table.c.id).where(table.c.stage.is_not(None), *conditions).order_by(*order)
    return first_value(query.correlate_except(table))


def _next_in_series(here: FromClause) -> list[ColumnElement[Any]]:
    stage, slot = jobs.alias("next_stage"), jobs.alias("next_slot")
    in_slot = stage.c.series == here.c.series, stage.c.slot == here.c.slot
    next_stage = _first(stage, *in_slot, stage.c.stage > here.c.stage)
    return [next_stage, _first(slot, slot.c.series == here.c.series, slot.c.slot > here.c.slot)]


def _through_series(names: Sequence[BindParameter[Any]]) -> Select[Any]:
    wanted = as_table(names)
    start, here = jobs.alias("start"), jobs.alias("here")
    # Without the cast, newer releases of SQLite sort all jobs of the series instead of taking the index's order.
    first = _first(start, start.c.series == wanted.c.value.cast(Text))
    walk = select(first.label("id")).select_from(wanted).cte("walk", recursive=True)
    return walked(walk, select(func.coalesce(*_next_in_series(here))).where(here.c.id == walk.c.id))


@functools.cache
def _through_schedules() -> Prepared:
    start = jobs.alias("start")
    walk = select(_first(start, start.c.series >= bindparam("first")).label("id")).cte("walk", recursive=True)
    here, other = jobs.alias("here"), jobs.alias("next_series")
    following = func.coalesce(*_next_in_series(here), _first(other, other.c.series > here.c.series))
    # A task's series begins with a digit or a letter up to f, so it sorts before "job:…", where the walk can stop.
    step = select(following).where(here.c.id == walk.c.id, here.c.schedule.is_not(None))
    return Prepared(walked(walk, step), "first")


_THROUGH_SERIES = Lookup(_through_series, jobs.c.series)


def _ids(tx: Transaction, series: Iterable[str] | None) -> list[int]:
    found = _through_schedules().fetch(tx, "") if series is None else _THROUGH_SERIES.fetch(tx, series)
    return [row[0] for row in found]


def of(tx: Transaction, series: Iterable[str] | None) -> list[JobRecord]:
    """The first job of each slot and stage of these series, the furthest along first.

    If `series` is None, it returns those of every schedule, and perhaps the one-off job at which the search stopped.
    """
    found = by_ids(tx, _ids(tx, series))
    return sorted(found, key=lambda job: (-(job.stage or 0), -job.priority, job.ready_at, job.id))


def of_functions(tx: Transaction) -> list[JobRecord]:
    """As `of`, in no order, for the functions that code has started as tasks."""
    ids = (row[0] for row in _through_schedules().fetch(tx, FUNCTION))
    return [job for job in by_ids(tx, ids) if job.series.startswith(FUNCTION)]


def with_arrears(tx: Transaction, series: Iterable[str]) -> dict[int, tuple[JobRecord, str | None]]:
    """The active jobs that have stored `Arrears`, by id, each with that value."""
    return {row[0]: (JobRecord._make(row[:-1]), row[-1]) for row in _WITH_ARREARS.fetch(tx, series)}


def note_arrears(tx: Transaction, arrears: Mapping[int, str]) -> None:
    """Give jobs their `planner.overlap.Arrears`, unless they have one."""
    for kind in set(arrears.values()):
        _NOTE_ARREARS.run(tx, [job for job, its in arrears.items() if its == kind], str(kind))
    if catch_ups := [job for job, kind in arrears.items() if kind == "catch_up"]:
        # Jobs with `Arrears` start first, so mark the older waiting runs too, or the catch-up would overtake them.
        series = {row[0] for row in _PLACES.fetch(tx, catch_ups)}
        older = [
            job.id
            for job in map(JobRecord._make, _WITHOUT_ARREARS.fetch(tx, series))
            if job.stage not in (Stage.UPSTREAM, Stage.CLAIMED, Stage.RUNNING)
            and job.code is not Code.RETRY_BY_HAND
            and job.judgement is None
        ]
        _NOTE_ARREARS.run(tx, older, "next")


def occupancy(tx: Transaction, series: Iterable[str] | None) -> dict[str, dict[str, dict[int, int]]]:
    """For each series with active jobs: slot, then stage, then the id of the first job at that stage."""
    found: dict[str, dict[str, dict[int, int]]] = {}
    for name, slot, stage, job in _PLACES.fetch(tx, _ids(tx, series)):
        found.setdefault(name, {}).setdefault(slot, {})[stage] = job
    return found
