"""What a query is parsed into."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from tasktree.errors import TasktreeError


class QueryError(TasktreeError):
    """A query cannot be read, or would take too long."""


@dataclass(frozen=True, slots=True, eq=False)
class PathStep:
    """`name` is folded; with neither it nor `id`, any item fits. `deep` is a `//` before the step."""

    axis: str
    name: str | None = None
    id: str | None = None
    predicates: tuple[Expression, ...] = ()
    deep: bool = False


@dataclass(frozen=True, slots=True)
class FieldReference:
    """A field or, if `built_in`, an attribute such as `@@name`."""

    name: str
    built_in: bool


@dataclass(frozen=True, slots=True)
class Route:
    """A path. Inside a predicate it may end in a field; `@Title` is a route without steps."""

    absolute: bool
    steps: tuple[PathStep, ...]
    field: FieldReference | None


@dataclass(frozen=True, slots=True)
class Operation:
    """A function, a comparison, `and`, `or` or `xor`."""

    name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Arithmetic:
    """Operators of one precedence, applied from left to right. There is one fewer than there are operands."""

    operands: tuple[Expression, ...]
    operators: tuple[str, ...]


Expression: TypeAlias = "str | float | Route | Operation | Arithmetic"


@dataclass(frozen=True, slots=True)
class Query:
    routes: tuple[Route, ...]
    fast: bool
