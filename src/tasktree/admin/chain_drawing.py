"""Lays a chain out as rows with lines beside them, as a graph of commits is drawn. That also fits a phone."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tasktree.site import Site
from tasktree.site.runs import jobs
from tasktree.site.runs.jobs import JobRecord
from tasktree.site.tree import chains, schedules
from tasktree.site.tree.chains import ChainNode
from tasktree.tasks.schedule import Schedule

_MOST_ROWS = 100


class Lines(NamedTuple):
    """The lines in one row of the drawing. Each number is a column, counted from 0."""

    dot: int
    from_above: list[int]
    to_below: list[int]
    joining: list[int]
    """The columns of the schedules that this one runs after."""


class DrawingRow(NamedTuple):
    node: ChainNode
    lines: Lines
    enabled: bool
    retry: JobRecord | None
    """The failed job to retry from. It is offered on the first row that it stopped."""


class Drawing(NamedTuple):
    rows: list[DrawingRow]
    columns: int
    left_out: int
    has_followers: bool
    """Whether any step would follow a run of the schedule by hand."""


def of(site: Site, schedule: Schedule) -> Drawing | None:
    """None if the schedule is in no chain."""
    if not (nodes := chains.chain_of(site, schedule)):
        return None
    after = {node.schedule.key: node.after for node in nodes}
    first = max(min(list(after).index(schedule.key) - _MOST_ROWS // 2, len(nodes) - _MOST_ROWS), 0)
    shown = list(zip(nodes, lines(after), strict=True))[first : first + _MOST_ROWS]
    failed = jobs.records(site, {node.retry for node, _ in shown if node.retry})
    states, _ = schedules.surveyed(site, [node.schedule for node, _ in shown])
    enabled = {each.schedule.key: each.situation.enabled for each in states}
    return Drawing(
        rows=[
            DrawingRow(node, own, enabled[node.schedule.key], failed.pop(node.retry or "", None))
            for node, own in shown
        ],
        columns=1 + max(max([own.dot, *own.from_above]) for _, own in shown),
        left_out=len(nodes) - len(shown),
        has_followers=any(node.schedule.follows and schedule.key in node.after for node in nodes),
    )


def lines(after: Mapping[str, Sequence[str]]) -> list[Lines]:
    """The lines of each row. `after` has the keys in order, each with those that it runs after.

    A link to a later row, as in a cycle, is not drawn.
    """
    last_step_row = {before: row for row, befores in enumerate(after.values()) for before in befores}
    open_columns: dict[str, int] = {}
    found = []
    for row, (key, befores) in enumerate(after.items()):
        from_above = sorted(open_columns.values())
        joining = sorted(open_columns[each] for each in befores if each in open_columns)
        open_columns = {each: column for each, column in open_columns.items() if last_step_row[each] > row}
        taken = set(open_columns.values())
        dot = next(column for column in itertools.chain(joining, itertools.count()) if column not in taken)
        if last_step_row.get(key, row) > row:
            open_columns[key] = dot
        found.append(Lines(dot, from_above, sorted(open_columns.values()), joining))
    return found
