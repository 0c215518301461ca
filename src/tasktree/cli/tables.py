"""Text and tables for people. Nothing that passes through here is read as markup or as an escape."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tasktree.terminal import printable

console = Console(markup=False, emoji=False, highlight=False)


def text(value: object, style: str = "") -> Text:
    return Text(printable("" if value is None else str(value)), style)


def say(value: object, style: str = "") -> None:
    """A line or more, left to the terminal to wrap."""
    console.print(value if isinstance(value, Text) else text(value, style), soft_wrap=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    console.print(table)
