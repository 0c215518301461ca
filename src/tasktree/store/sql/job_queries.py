"""Parts of queries on jobs that several modules share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sqlalchemy import CTE, ColumnElement, FromClause, Integer, Select, bindparam, literal_column, select

from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, NewJob, Outcome, Stage
from tasktree.store.sql.prepared import Lookup, Prepared, quoted
from tasktree.store.tables import jobs

RECORDS = select(*(jobs.c[name] for name in JobRecord._fields))
IS_ACTIVE = jobs.c.stage.is_not(None)
BY_ID = jobs.update().where(jobs.c.id == bindparam("job"))
"""Sets whichever columns the parameters name."""
BY_TURN = (jobs.c.priority.desc(), jobs.c.ready_at, jobs.c.id)
"""The order of `admission.turn`."""
SUCCESS = quoted(Outcome.SUCCEEDED)
INSERTED = *NewJob._fields, "id", "stage", "created", "attempt", "cause"
INSERT = Prepared(jobs.insert(), *INSERTED)
_BY_IDS = Lookup(RECORDS, jobs.c.id)


def records(tx: Transaction, query: Select[*tuple[Any, ...]], **parameters: object) -> list[JobRecord]:
    return list(map(JobRecord._make, tx.connection.execute(query, parameters).all()))


def by_ids(tx: Transaction, ids: Iterable[int]) -> list[JobRecord]:
    """Those of the jobs that exist, in no order."""
    return list(map(JobRecord._make, _BY_IDS.fetch(tx, ids)))


def number(stage: Stage) -> ColumnElement[int]:
    """A stage as a literal in the SQL. With a parameter, the database could not use a partial index."""
    return literal_column(str(stage.value), Integer)


def walked(walk: CTE, step: Select[Any]) -> Select[Any]:
    """The ids that a recursive query passes, each once. `step` gives the next id, or none.

    Nothing is joined: with statistics from before a burst, PostgreSQL would read the whole table for that.
    """
    whole = walk.union(select(step.correlate(walk).scalar_subquery()).where(walk.c.id.is_not(None)))
    return select(whole.c.id).where(whole.c.id.is_not(None))


def has_key(table: FromClause = jobs) -> ColumnElement[bool]:
    """The condition of the index `history_by_key`, which holds finished jobs too.

    Its second part is always true. It keeps a query for active jobs from reading a key's whole history there.
    """
    return table.c.key.is_not(None) & (table.c.created > literal_column("0"))


# The condition of the index `jobs_by_turn`, which SQLite needs to find word for word.
_IS_OFFERED_OR_HELD = jobs.c.stage >= number(Stage.READY)
IS_READY = _IS_OFFERED_OR_HELD & (jobs.c.stage == number(Stage.READY))
IS_HELD = _IS_OFFERED_OR_HELD & jobs.c.stage.in_([number(Stage.CLAIMED), number(Stage.RUNNING)])
