"""Runs a parsed query. Each step visits an item once, however many of the items before it lead there."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, Protocol

from tasktree.content.item import Item, OwningTree, Value, sort_order
from tasktree.content.names import fold, parse_guid
from tasktree.content.query.syntax import (
    NUMBER,
    Arithmetic,
    Expression,
    FieldReference,
    Operation,
    PathStep,
    Query,
    QueryError,
    Route,
)

# Predicates can ask for work that grows with the square of the tree, or worse.
_FREE_VISITS = 1_000_000
_VISITS_PER_ITEM = 100

_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "div": operator.truediv,
    "mod": math.fmod,
}
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "contains": operator.contains,
    "startswith": str.startswith,
    "endswith": str.endswith,
    "comparecaseinsensitive": lambda left, right: fold(left) == fold(right),
}

Result = str | float | bool | list[Item]


class Searchable(OwningTree, Protocol):
    """What a query needs from the tree that it runs on."""

    database: str

    @property
    def root(self) -> Item: ...
    def get(self, path_or_guid: str) -> Item | None: ...


def evaluate(query: Query, tree: Searchable, context: Item) -> list[Item]:
    """The selected items, each once, in tree order."""
    run = _Run(tree, query.fast)
    return run.in_order(_unique(item for route in query.routes for item in run.follow(route, context)))


class _Run:
    """Items are told apart by identity, and their children and positions are remembered until the query ends."""

    def __init__(self, tree: Searchable, fast: bool) -> None:
        self._tree = tree
        self._fast = fast
        self._top = Item(tree, tree.database, "")  # Above /sitecore, where an absolute path starts.
        self._children: dict[int, list[Item]] = {id(self._top): [tree.root]}
        self._positions: dict[int, int] = {}
        self._results: dict[tuple[PathStep, int], list[Item]] = {}
        self._visits = 0

    def follow(self, route: Route, context: Item) -> list[Item]:
        items, steps = [context], route.steps
        if steps and steps[0].id and steps[0].axis == "child" and not route.absolute:
            target = self._tree.get(steps[0].id)
            items = [target.parent or self._top] if target else []
        elif route.absolute:
            names_child_of_root = steps and not steps[0].deep and steps[0].name not in (None, "sitecore")
            items = [self._tree.root if names_child_of_root else self._top]
        for step in steps:
            if not items:
                break
            # Each step's result is kept, so that `[../*]` is worked out once for all siblings.
            key = step, id(items[0] if len(items) == 1 else items)
            if key not in self._results:
                self._results[key] = self._step(step, items)
            items = self._results[key]
        return items

    def in_order(self, items: list[Item]) -> list[Item]:
        if len(items) < 2:
            return items
        chosen = set(map(id, items))
        on_the_way = set(map(id, self._ancestors(items, set()))) | chosen
        ordered, waiting = [], [self._tree.root]
        while waiting:
            item = waiting.pop()
            if id(item) in chosen:
                ordered.append(item)
            waiting += [child for child in reversed(self._children_of(item)) if id(child) in on_the_way]
        return ordered

    def _step(self, step: PathStep, contexts: list[Item]) -> list[Item]:
        if step.deep:
            contexts = _unique(self._along("descendant-or-self", contexts))
        # A position counts from each context item separately. Other predicates can test all items in one pass.
        groups = [[each] for each in contexts] if any(map(_is_positional, step.predicates)) else [contexts]
        return _unique(item for group in groups for item in self._filtered(step, group))

    def _filtered(self, step: PathStep, contexts: list[Item]) -> Iterable[Item]:
        items: Iterable[Item] = (
            item
            for item in self._along(step.axis, contexts)
            if item is not self._top
            and (step.name is None or fold(item.name) == step.name)
            and (step.id is None or item.id == step.id)
        )
        for predicate in step.predicates:
            wanted = _fixed_position(predicate)
            if wanted is not None:
                items = list(islice(items, wanted - 1, wanted))
            else:
                candidates = list(items)
                items = [
                    item
                    for position, item in enumerate(candidates, 1)
                    if _holds(self._value(predicate, item, position, len(candidates)), position)
                ]
        return items

    def _along(self, axis: str, contexts: list[Item]) -> Iterator[Item]:
        for item in self._axis(axis, contexts):
            self._visits += 1
            if self._visits > _FREE_VISITS + _VISITS_PER_ITEM * len(self._positions):
                raise QueryError(
                    f"the query is over the limit of {_VISITS_PER_ITEM} visits to each item; "
                    "start it lower in the tree, or take paths and positions out of its predicates."
                )
            yield item

    def _axis(self, axis: str, contexts: list[Item]) -> Iterator[Item]:
        """The items along an axis, nearest first."""
        seen: set[int] = set()
        if axis.endswith("self"):
            yield from contexts
        if axis == "child":
            for item in contexts:
                yield from self._children_of(item)
        elif axis == "parent":
            yield from filter(None, (item.parent for item in contexts))
        elif axis.startswith("ancestor"):
            yield from self._ancestors(contexts, seen)
        elif axis.startswith("descendant"):
            for context in contexts:
                waiting = [] if id(context) in seen else self._children_of(context)[::-1]
                while waiting:
                    if id(item := waiting.pop()) not in seen:
                        seen.add(id(item))
                        yield item
                        waiting += reversed(self._children_of(item))
        elif axis != "self":
            for context in contexts:
                yield from self._siblings(context, 1 if axis == "following" else -1, seen)

    def _ancestors(self, contexts: list[Item], seen: set[int]) -> Iterator[Item]:
        for item in contexts:
            while (parent := item.parent) and id(parent) not in seen:
                seen.add(id(parent))
                yield (item := parent)

    def _siblings(self, item: Item, direction: int, seen: set[int]) -> Iterator[Item]:
        siblings = self._children_of(parent) if (parent := item.parent) else []
        if id(item) in self._positions:
            index = self._positions[id(item)] + direction
            while 0 <= index < len(siblings) and id(siblings[index]) not in seen:
                seen.add(id(siblings[index]))
                yield siblings[index]
                index += direction

    def _children_of(self, item: Item) -> list[Item]:
        if id(item) not in self._children:
            children = self._children[id(item)] = item.children
            self._positions.update((id(child), index) for index, child in enumerate(children))
        return self._children[id(item)]

    def _value(self, expression: Expression, item: Item, position: int, size: int) -> Result:
        if isinstance(expression, Route):
            items = self.follow(expression, item)
            if expression.field is None:
                return items
            return self._field(items[0], expression.field) if items else ""
        if isinstance(expression, Arithmetic):
            numbers = [_number(self._value(each, item, position, size)) for each in expression.operands]
            return _calculated(numbers, expression.operators)
        if not isinstance(expression, Operation):
            return expression
        name = expression.name
        values = (self._value(argument, item, position, size) for argument in expression.arguments)
        if name in ("and", "or", "not"):
            return all(values) if name == "and" else any(values) == (name == "or")
        if name == "xor":
            return sum(map(bool, values)) % 2 == 1
        if name == "fold":
            return fold(self._text(*values))
        if name in _COMPARISONS:
            return self._compare(name, *values)
        if name in _TEXT_TESTS:
            return _TEXT_TESTS[name](*map(self._text, values))
        return {"position": float(position), "last": float(size), "true": True, "false": False}[name]

    def _field(self, item: Item, field: FieldReference) -> str:
        if not field.built_in:
            return _flat(item[field.name])
        if field.name in ("name", "key", "id", "path"):
            return item.name.lower() if field.name == "key" else getattr(item, field.name) or ""
        if field.name == "parentid":
            return item._own.parent_id or ((parent := item.parent) and parent.id) or ""
        if field.name == "sortorder":
            return str(sort_order(item))
        if field.name in ("masterid", "mid"):
            branch = item._own.branch_id or parse_guid(_flat(item._own.setting("BranchID"))) or ""
            return branch if branch.strip("{0-}") else ""
        if field.name in ("templateid", "tid"):
            template = item.template or ""
            return parse_guid(template) or ((found := self._tree.get(template)) and found.id) or ""
        name = item.template_name or ""
        return name.lower() if field.name == "templatekey" else name

    def _compare(self, name: str, left: Result, right: Result) -> bool:
        compare = _COMPARISONS[name]
        if isinstance(left, bool) or isinstance(right, bool):
            return compare(_switch(left), _switch(right))
        if isinstance(left, float) or isinstance(right, float):
            return compare(_number(left), _number(right))
        text, other = self._text(left), self._text(right)
        if self._fast and name in ("=", "!=") and "%" in other:
            return _like(text, other) == (name == "=")
        return compare(text, other)

    def _text(self, value: Result) -> str:
        text = f"{value:.15g}" if isinstance(value, float) else "" if isinstance(value, list) else str(value)
        return fold(text) if self._fast else text


def _unique(items: Iterable[Item]) -> list[Item]:
    return list({id(item): item for item in items}.values())


def _holds(result: Result, position: int) -> bool:
    return result == position if isinstance(result, float) else bool(result)


def _is_positional(predicate: Expression) -> bool:
    return isinstance(predicate, float | Arithmetic) or _asks_position(predicate)


def _asks_position(expression: Expression) -> bool:
    if isinstance(expression, Arithmetic):
        return any(map(_asks_position, expression.operands))
    return isinstance(expression, Operation) and (
        expression.name in ("position", "last") or any(map(_asks_position, expression.arguments))
    )


def _fixed_position(predicate: Expression) -> int | None:
    """The N of `[N]` or `[position() = N]`, for which the rest of the axis need not be looked at."""
    position = Operation("position", ())
    if isinstance(predicate, Operation) and predicate.name == "=" and predicate.arguments[0] == position:
        predicate = predicate.arguments[1]
    if isinstance(predicate, float) and predicate.is_integer() and 1 <= predicate < 1e9:
        return int(predicate)
    return None


def _flat(value: Value) -> str:
    """A value as text. A list is joined as Sitecore would store it."""
    if isinstance(value, str):
        return value
    return "|".join(map(_flat, value.values() if isinstance(value, dict) else value))


def _number(value: Result) -> float:
    if isinstance(value, str) and NUMBER.fullmatch(value):
        return float(value)
    return value if isinstance(value, float) else float("nan")


def _calculated(numbers: list[float], operators: tuple[str, ...]) -> float:
    """The result of the arithmetic. It is NaN if an operand is no number, or after a division by zero."""
    result = numbers[0]
    try:
        for name, number in zip(operators, numbers[1:], strict=True):
            result = _OPERATORS[name](result, number)
    except (ZeroDivisionError, ValueError):
        return math.nan
    return float(f"{result:.15g}")  # So that 0.1 + 0.2 equals 0.3.


def _switch(value: Result) -> bool:
    return value.strip().lower() in ("1", "true", "yes", "on") if isinstance(value, str) else bool(value)


def _like(text: str, pattern: str) -> bool:
    """Whether the text fits a pattern in which % is any text. A regex could backtrack without end."""
    first, *middle, last = pattern.split("%")
    if not text.startswith(first):
        return False
    position = len(first)
    for piece in middle:
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return text.endswith(last, position)
