"""The latest finished jobs of many series, in one query."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Integer,
    Select,
    Text,
    bindparam,
    cast,
    func,
    literal_column,
    select,
)

from tasktree.store.database import Transaction
from tasktree.store.finished.history import IS_FINISHED
from tasktree.store.sql.prepared import Lookup, as_table
from tasktree.store.tables import jobs


class LatestJobs:
    """Each series' jobs come as one text: for a join, PostgreSQL may search once for every job of the history."""

    def __init__(self, *columns: str, where: Sequence[ColumnElement[bool]] = ()) -> None:
        """The columns must never be null among these jobs, nor hold a space or a comma."""

        def query(series: Sequence[BindParameter[Any]]) -> Select[str, str]:
            wanted = as_table(series)
            texts: list[ColumnElement[str]] = [cast(jobs.c[name], Text) for name in ("ordinal", *columns)]
            job = functools.reduce(lambda left, right: left + " " + right, texts).label("job")
            own = select(job).where(IS_FINISHED, jobs.c.series == wanted.c.value, *where).correlate(wanted)
            latest = own.order_by(jobs.c.ordinal.desc()).limit(bindparam("most", type_=Integer)).subquery()
            comma: Any = literal_column("','")  # A prepared statement cannot take it as a parameter.
            return select(
                wanted.c.value, select(func.aggregate_strings(latest.c.job, comma)).scalar_subquery()
            )

        self._lookup = Lookup(query, jobs.c.series, "most")

    def of(self, tx: Transaction, series: Iterable[str], most: int) -> dict[str, list[list[str]]]:
        """For each series that has such jobs, their columns as text, newest first."""
        found = {}
        for name, text in self._lookup.fetch(tx, series, most):
            if text:
                rows = sorted(map(str.split, text.split(",")), key=lambda row: -int(row[0]))
                found[name] = [row[1:] for row in rows]
        return found
