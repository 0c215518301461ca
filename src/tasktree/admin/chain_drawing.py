"""Lays a chain out as rows with lines beside them, as a graph of commits is drawn. That also fits a phone."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Lines(NamedTuple):
    """Of one row. Each number is a column, counted from 0."""

    dot: int
    from_above: list[int]
    to_below: list[int]
    joining: list[int]
    """The columns of the schedules that this one runs after."""


def lines(after: Mapping[str, Sequence[str]]) -> list[Lines]:
    """`after` has the keys in order, each with those that it runs after. A link back up, in a cycle, is not drawn."""
    last_follower = {before: row for row, befores in enumerate(after.values()) for before in befores}
    open_columns: dict[str, int] = {}
    found = []
    for row, (key, befores) in enumerate(after.items()):
        from_above = sorted(open_columns.values())
        joining = sorted(open_columns[each] for each in befores if each in open_columns)
        open_columns = {each: column for each, column in open_columns.items() if last_follower[each] > row}
        taken = set(open_columns.values())
        dot = next(column for column in itertools.chain(joining, itertools.count()) if column not in taken)
        if last_follower.get(key, row) > row:
            open_columns[key] = dot
        found.append(Lines(dot, from_above, sorted(open_columns.values()), joining))
    return found
