"""Statements that run for every job.

SQLAlchemy writes their SQL once; after that they go to the driver with plain tuples, since its handling of each
row's parameters costs several times what the database does.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy
from sqlalchemy import CTE, BindParameter, ClauseElement, ColumnElement, Dialect, Select, Update, bindparam
from sqlalchemy.sql.compiler import SQLCompiler

from tasktree.store.database import Transaction, batches
from tasktree.store.tables import UserText
from tasktree.store.text import is_storable, storable

Row = tuple[Any, ...]
_Maker = Callable[[Sequence[BindParameter[Any]]], ClauseElement]


class _Compiled(NamedTuple):
    sql: str
    constants: Row
    arrange: Callable[[Row], Row]
    texts: list[int]


class Prepared:
    def __init__(self, statement: ClauseElement, *names: str) -> None:
        """`names` are the parameters, or the columns to set, in the order in which rows give them."""
        self._statement = statement
        self._names = names
        self._compiled: dict[tuple[str, str | None], _Compiled] = {}

    def run_each(self, tx: Transaction, rows: Sequence[Row]) -> None:
        if rows:
            tx.send(*self.bound(tx.dialect, rows))

    def fetch(self, tx: Transaction, *values: object) -> Sequence[Row]:
        """The rows as the driver gives them: on SQLite, a boolean is 0 or 1."""
        sql, (row,) = self.bound(tx.dialect, [values])
        rows: Sequence[Row] = tx.ask((sql, row))[0].fetchall()
        return rows

    def bound(
        self, dialect: Dialect, rows: Sequence[Row], schema: str | None = None
    ) -> tuple[str, list[Row]]:
        """The SQL, and each row's values in the order of its placeholders. `schema` goes before each table's name."""
        if (dialect.name, schema) not in self._compiled:
            self._compiled[dialect.name, schema] = self._compile(dialect, schema)
        sql, constants, arrange, texts = self._compiled[dialect.name, schema]
        if not is_storable("".join([row[place] or "" for row in rows for place in texts])):
            rows = [
                tuple(storable(value) if isinstance(value, str) else value for value in row) for row in rows
            ]
        return sql, [arrange(row + constants) for row in rows]

    def _compile(self, dialect: Dialect, schema: str | None) -> _Compiled:
        positional = dialect if dialect.positional else type(dialect)(paramstyle="format")  # type: ignore[call-arg]
        in_schema: dict[str, Any] = {"schema_translate_map": {None: schema}, "render_schema_translate": True}
        compiled = self._statement.compile(
            dialect=positional, column_keys=list(self._names), **(in_schema if schema else {})
        )
        assert isinstance(compiled, SQLCompiler) and compiled.positiontup is not None
        constants = {
            name: compiled.binds[name].value for name in compiled.positiontup if name not in self._names
        }
        places = list(map([*self._names, *constants].index, compiled.positiontup))
        texts = [
            place for place, name in enumerate(self._names) if isinstance(compiled.binds[name].type, UserText)
        ]
        arrange = itemgetter(*places) if len(places) > 1 else lambda row: tuple(row[each] for each in places)
        return _Compiled(compiled.string, tuple(constants.values()), arrange, texts)


class Step(NamedTuple):
    """A statement with its values, for `Store.send`."""

    statement: Prepared
    values: Row


def as_table(parameters: Sequence[BindParameter[Any]]) -> CTE:
    """A Lookup's values as the column `value`, for a query that asks something about each of them."""
    table = sqlalchemy.values(sqlalchemy.column("value", parameters[0].type))
    return table.data([(each,) for each in parameters]).cte("wanted")


class Lookup:
    """A query or an update for the rows whose column has one of any number of values."""

    _SIZES = 1, 10, 50, 200

    def __init__(
        self, query: Select[*tuple[Any, ...]] | Update | _Maker, column: ColumnElement[Any], *others: str
    ) -> None:
        """`others` names its further parameters, or the columns to set.

        Where an IN clause will not do, `query` is a function that makes the statement from the values' parameters.
        """

        @functools.cache
        def of_size(size: int) -> Prepared:
            names = [f"value{number}" for number in range(size)]
            listed = [bindparam(name, type_=column.type) for name in names]
            whole = query.where(column.in_(listed)) if isinstance(query, Select | Update) else query(listed)
            return Prepared(whole, *others, *names)

        self._of_size = of_size

    def fetch(self, tx: Transaction, values: Iterable[str | int], *others: object) -> list[Row]:
        return [row for query, listed in self._parts(values) for row in query.fetch(tx, *others, *listed)]

    def run(self, tx: Transaction, values: Iterable[str | int], *others: object) -> None:
        for statement, listed in self._parts(values):
            statement.run_each(tx, [(*others, *listed)])

    def _parts(self, values: Iterable[str | int]) -> Iterator[tuple[Prepared, list[str | int]]]:
        for batch in batches(dict.fromkeys(values), self._SIZES[-1]):
            size = next(size for size in self._SIZES if size >= len(batch))
            yield self._of_size(size), batch + batch[:1] * (size - len(batch))
