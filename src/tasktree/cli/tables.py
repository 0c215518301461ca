"""Colours and tables for people. Nothing that passes through here is read as markup or as an escape.

Tables are laid out here because rich's Table takes seconds over 10,000 rows.
"""

from __future__ import annotations

import functools
import os
import sys
import textwrap
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple

from rich.cells import cell_len, chop_cells

from tasktree.host.terminal import printable

if TYPE_CHECKING:
    from rich.console import Console

STYLES = {
    **dict.fromkeys(("invalid", "failed", "timed_out", "interrupted", "error", "set_aside"), "red"),
    **dict.fromkeys(("store", "no_agent", "trees_differ", "overdue", "stuck", "failing", "quiet"), "red"),
    **dict.fromkeys(("at_risk", "late", "owed", "unconsumed", "undelivered"), "yellow"),
    **dict.fromkeys(("due", "unknown", "cancelled", "warning", "suspect", "draining", "drained"), "yellow"),
    **dict.fromkeys(("running", "initializing", "taken"), "cyan"),
    **dict.fromkeys(("disabled", "expired", "skipped", "stopped"), "dim"),
    **dict.fromkeys(("succeeded", "up"), "green"),
}
_GAP = "  "
_NARROWEST = 10
_WIDEST_PADDED = 120  # One enormous cell must not widen every other row.


class Styled(NamedTuple):
    """A table's cell and its rich style, such as "bold red"."""

    text: str
    style: str


@functools.cache
def status(word: str) -> Styled:
    """A status, state or outcome in its colour."""
    return Styled(word, STYLES.get(word, ""))


@functools.cache
def console() -> Console:
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False)


def is_terminal() -> bool:
    """Whether stdout counts as a terminal. rich decides, but is slow to import, so a plain pipe skips it."""
    may_be = _is_tty() or "FORCE_COLOR" in os.environ or "TTY_COMPATIBLE" in os.environ
    return may_be and console().is_terminal


def _is_tty() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def has_unicode() -> bool:
    """Whether stdout can take the characters that lines and bars are drawn with."""
    return (getattr(sys.stdout, "encoding", None) or "utf-8").lower().startswith("utf")


def painted(text: str, style: str) -> str:
    """The text made printable and, for a terminal, with the escapes of the style around it."""
    if not (style and is_terminal()) or console().no_color or not (colours := console().color_system):
        return printable(text)
    from rich.console import COLOR_SYSTEMS

    return console().get_style(style).render(printable(text), color_system=COLOR_SYSTEMS[colours])


def print_table(
    headings: Sequence[str], rows: Iterable[Iterable[object]], spare: Collection[str] = ()
) -> None:
    """Piped, a row is one line. In a narrow terminal the `spare` columns go, then the widest ones wrap."""
    print("\n".join(table_lines(headings, rows, spare)))


def table_lines(
    headings: Sequence[str], rows: Iterable[Iterable[object]], spare: Collection[str] = ()
) -> Iterator[str]:
    columns = list(zip([Styled(heading, "bold") for heading in headings], *rows, strict=True))
    # Most of a column's cells are alike, so each distinct one is measured and drawn once.
    texts = [{cell: _one_line(cell) for cell in set(column)} for column in columns]
    widths = {place: min(max(map(_width, own.values())), _WIDEST_PADDED) for place, own in enumerate(texts)}
    if wraps := _is_tty():  # Not `is_terminal`: FORCE_COLOR must not wrap a pipe's lines.
        _fit(widths, [place for place in widths if headings[place] in spare])
    drawn = []
    for place, width in widths.items():
        lines = {cell: _lines(cell, text, width, wraps) for cell, text in texts[place].items()}
        drawn.append([lines[cell] for cell in columns[place]])
    blanks = [" " * width for width in widths.values()]
    for row in zip(*drawn, strict=True):
        for parts in zip_longest(*row, fillvalue=""):
            filled = parts if all(parts) else (part or blanks[place] for place, part in enumerate(parts))
            yield _GAP.join(filled).rstrip()


def _one_line(cell: object) -> str:
    text = cell.text if isinstance(cell, Styled) else "" if cell is None else str(cell)
    return text if text.isprintable() else " ".join(printable(text).replace("\t", " ").splitlines())


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _fit(widths: dict[int, int], spare: list[int]) -> None:
    room = console().width

    def too_wide() -> bool:
        return sum(widths.values()) + len(_GAP) * (len(widths) - 1) > room

    while spare and too_wide():
        del widths[spare.pop()]
    while too_wide() and widths[widest := max(reversed(widths), key=widths.__getitem__)] > _NARROWEST:
        widths[widest] -= 1


def _lines(cell: object, text: str, width: int, wraps: bool) -> list[str]:
    """A cell's text in its style, as lines that are padded to the width."""
    lines = [text]
    if wraps and _width(text) > width:
        lines = textwrap.wrap(text, width, break_on_hyphens=False) if " " in text else lines
        lines = [part for line in lines for part in chop_cells(line, width)]
    style = cell.style if isinstance(cell, Styled) else ""
    return [(painted(line, style) if style else line) + " " * (width - _width(line)) for line in lines]
