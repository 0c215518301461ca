"""Statements that run for every job, and the parts that they are made of.

SQLAlchemy writes their SQL once; after that they go to the driver with plain tuples, since its handling of each
row's parameters costs several times what the database does.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import BindParameter, ClauseElement, ColumnElement, Dialect, Select, Update, bindparam
from sqlalchemy.sql.compiler import SQLCompiler

from tasktree.store.database import Transaction, batches
from tasktree.store.sql.text import is_storable, storable
from tasktree.store.tables import UserText

Row = tuple[Any, ...]
_Maker = Callable[[Sequence[BindParameter[Any]]], ClauseElement]
_MOST_IN_ARRAY = 2000

MOST = bindparam("most", type_=sa.Integer)
"""The parameter for a query's limit."""


def quoted(word: str) -> ColumnElement[str]:
    """A word of our own as a literal in the SQL. With a parameter, the database could not use a partial index."""
    return sa.literal_column(f"'{word}'", sa.Text)


def first_value(query: Select[Any]) -> sa.ScalarSelect[Any]:
    """A subquery for the value in the query's first row, or null."""
    return query.limit(sa.literal_column("1")).scalar_subquery()


def distinct_values(ordered: Select[Any]) -> Prepared:
    """Each value of the query's one column, once. It jumps from each to the next along the index of its order."""
    walk = sa.select(first_value(ordered).label("name")).cte("walk", recursive=True)
    following = first_value(ordered.where(ordered.selected_columns[0] > walk.c.name))
    whole = walk.union_all(sa.select(following).where(walk.c.name.is_not(None)))
    return Prepared(sa.select(whole.c.name).where(whole.c.name.is_not(None)))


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
        if not rows:
            return
        sql, values = self.bound(tx.dialect, rows)
        # `executemany` of newer Pythons refuses such a statement.
        if not tx.is_farm and " RETURNING " in sql:
            tx.ask(*((sql, row) for row in values))
        else:
            tx.send(sql, values)

    def fetch(self, tx: Transaction, *values: object) -> Sequence[Row]:
        """The rows as the driver gives them: on SQLite, a boolean is 0 or 1."""
        sql, (row,) = self.bound(tx.dialect, [values])
        return tx.ask((sql, row))[0]

    def bound(
        self, dialect: Dialect, rows: Sequence[Row], schema: str | None = None
    ) -> tuple[str, list[Row]]:
        """The SQL, and each row's values in the order of its placeholders. `schema` goes before each table's name."""
        if (dialect.name, schema) not in self._compiled:
            self._compiled[dialect.name, schema] = self._compile(dialect, schema)
        sql, constants, arrange, texts = self._compiled[dialect.name, schema]
        if not is_storable("".join([row[place] or "" for row in rows for place in texts])):
            rows = [tuple(map(_storable, row)) for row in rows]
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


class BoundStatement(NamedTuple):
    """A statement with its values, for `Store.send`."""

    statement: Prepared
    values: Row


def as_table(parameters: Sequence[BindParameter[Any]]) -> sa.CTE:
    """A Lookup's values as the column `value`, for a query that asks something about each of them."""
    table = sa.values(sa.column("value", parameters[0].type))
    return table.data([(each,) for each in parameters]).cte("wanted")


class Lookup:
    """A query or an update for the rows whose column has one of any number of values."""

    _SIZES = 1, 10, 50, 200

    def __init__(
        self,
        query: Select[*tuple[Any, ...]] | Update | _Maker,
        column: ColumnElement[Any],
        *others: str,
        or_else: ColumnElement[bool] | None = None,
    ) -> None:
        """`others` names its further parameters, or the columns to set. Rows that meet `or_else` count as well.

        Where an IN clause will not do, `query` is a function that makes the statement from the values' parameters.
        """

        def where(has_value: ColumnElement[bool]) -> ClauseElement:
            assert isinstance(query, Select | Update)
            return query.where(has_value if or_else is None else has_value | or_else)

        @functools.cache
        def of_size(size: int) -> Prepared:
            names = [f"value{number}" for number in range(size)]
            listed = [bindparam(name, type_=column.type) for name in names]
            whole = where(column.in_(listed)) if isinstance(query, Select | Update) else query(listed)
            return Prepared(whole, *others, *names)

        @functools.cache
        def with_array() -> Prepared:
            # In a subquery the array's length is hidden, so PostgreSQL keeps one plan and does not make one each time.
            array = sa.ARRAY(column.type)
            values = sa.select(bindparam("values", type_=array)).scalar_subquery().cast(array)
            return Prepared(where(column == sa.any_(values)), *others, "values")

        self._of_size = of_size
        self._with_array = with_array if isinstance(query, Select | Update) else None

    def fetch(self, tx: Transaction, values: Iterable[str | int], *others: object) -> list[Row]:
        return [row for query, listed in self._parts(tx, values) for row in query.fetch(tx, *others, *listed)]

    def run(self, tx: Transaction, values: Iterable[str | int], *others: object) -> None:
        for statement, listed in self._parts(tx, values):
            statement.run_each(tx, [(*others, *listed)])

    def _parts(
        self, tx: Transaction, values: Iterable[str | int]
    ) -> Iterator[tuple[Prepared, Sequence[object]]]:
        if tx.is_farm and self._with_array:  # PostgreSQL takes them as one parameter, which costs far less.
            for batch in batches(dict.fromkeys(values), _MOST_IN_ARRAY):
                yield self._with_array(), [[_storable(value) for value in batch]]
            return
        for batch in batches(dict.fromkeys(values), self._SIZES[-1]):
            size = next(size for size in self._SIZES if size >= len(batch))
            yield self._of_size(size), batch + batch[:1] * (size - len(batch))


class UpdateByIds:
    """Gives each of many rows its own values. On PostgreSQL that is one statement, and not one for each row."""

    def __init__(self, table: sa.Table, *columns: str, only_if: str = "TRUE") -> None:
        """A row is an id and then the values of `columns`. `only_if` is SQL about the old row."""
        self._names = "id", *columns
        by_id = table.update().where(table.c.id == bindparam("row_id"), sa.text(only_if))
        self._each = Prepared(by_id, "row_id", *columns)
        settings = ", ".join(f'"{name}" = given."{name}"' for name in columns)
        # The ids are given twice, or PostgreSQL might join by reading the whole table.
        self._all = (
            f"UPDATE {table.name} SET {settings} FROM json_populate_recordset(NULL::{table.name}, %s::json) given "
            f"WHERE {table.name}.id = given.id AND {table.name}.id = ANY((SELECT %s::bigint[])::bigint[]) AND {only_if}"
        )

    def run_each(self, tx: Transaction, rows: Sequence[Row]) -> None:
        if not (tx.is_farm and len(rows) > 1):
            self._each.run_each(tx, rows)
            return
        pairs = (zip(self._names, row, strict=True) for row in rows)
        named = [{name: _storable(value) for name, value in each if value is not None} for each in pairs]
        tx.send(self._all, [(json.dumps(named, ensure_ascii=False), [row[0] for row in rows])])


def _storable(value: object) -> object:
    return storable(value) if isinstance(value, str) and not is_storable(value) else value
