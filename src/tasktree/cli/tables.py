"""Text and tables for people. Nothing that passes through here is read as markup or as an escape.

Tables are laid out here because rich's Table takes seconds over 10,000 rows.
"""

from __future__ import annotations

import functools
import textwrap
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells
from rich.console import COLOR_SYSTEMS, Console
from rich.style import Style
from rich.text import Text

from tasktree.cli.words import STYLES
from tasktree.host.terminal import printable

_GAP = "  "
_NARROWEST = 10
_WIDEST_PADDED = 120  # One enormous cell must not widen every other row.

console = Console(markup=False, emoji=False, highlight=False)


def text(value: object, style: str = "") -> Text:
    return Text(printable("" if value is None else str(value)), style)


@functools.cache
def status(word: str) -> Text:
    """A status, state, outcome or severity in its colour. Shared, so do not change it."""
    return text(word, STYLES.get(word, ""))


def print_text(line: Text) -> None:
    """In its colours if this is a terminal, which is left to wrap it."""
    if console.is_terminal:
        console.print(line, soft_wrap=True)
    else:
        print(printable(line.plain))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], spare: Collection[str] = ()
) -> None:
    """Piped, a row is one line. In a narrow terminal the `spare` columns go, then the widest ones wrap."""
    print("\n".join(table_lines(headings, rows, spare)))


def table_lines(
    headings: Sequence[str], rows: Iterable[Sequence[object]], spare: Collection[str] = ()
) -> Iterator[str]:
    cells = [[text(heading, "bold") for heading in headings], *rows]
    columns = [[_one_line(cell) for cell in column] for column in zip_longest(*cells)]
    widest = [max(map(_width, set(column))) for column in columns]
    widths = {place: min(width, _WIDEST_PADDED) for place, width in enumerate(widest)}
    terminal = console.file.isatty()  # Not `is_terminal`: FORCE_COLOR must not wrap a pipe's lines.
    if terminal:
        _fit(widths, [place for place in widths if headings[place] in spare])
    colours = console.color_system if console.is_terminal and not console.no_color else None
    if not colours and all(widest[place] <= width for place, width in widths.items()):
        padded = [_padded(columns[place], width) for place, width in widths.items()]
        yield from (_GAP.join(parts).rstrip() for parts in zip(*padded, strict=True))
        return
    for number, row in enumerate(cells):
        blocks = []
        for place, width in widths.items():
            plain = columns[place][number]
            lines = _wrapped(plain, width) if terminal and _width(plain) > width else (plain,)
            cell = row[place] if colours and place < len(row) else None
            blocks.append([_painted(line, cell, colours) + " " * (width - _width(line)) for line in lines])
        for parts in zip_longest(*blocks):
            yield _GAP.join(
                part or " " * width for part, width in zip(parts, widths.values(), strict=True)
            ).rstrip()


def _one_line(cell: object) -> str:
    plain = "" if cell is None else str(cell)
    if plain.isprintable():
        return plain
    return " ".join(printable(plain).replace("\t", " ").splitlines())


def _width(plain: str) -> int:
    return len(plain) if plain.isascii() else cell_len(plain)


def _padded(column: list[str], width: int) -> list[str]:
    padded = {plain: plain + " " * (width - _width(plain)) for plain in set(column)}
    return [padded[plain] for plain in column]


def _fit(widths: dict[int, int], spare: list[int]) -> None:
    room = console.width

    def too_wide() -> bool:
        return sum(widths.values()) + len(_GAP) * (len(widths) - 1) > room

    while spare and too_wide():
        del widths[spare.pop()]
    while too_wide() and widths[widest := max(reversed(widths), key=widths.__getitem__)] > _NARROWEST:
        widths[widest] -= 1


@functools.lru_cache(maxsize=1024)
def _wrapped(plain: str, width: int) -> tuple[str, ...]:
    lines = textwrap.wrap(plain, width, break_on_hyphens=False) if " " in plain else [plain]
    return tuple(
        part for line in lines for part in (chop_cells(line, width) if _width(line) > width else [line])
    )


def _painted(line: str, cell: object, colours: str | None) -> str:
    if not (colours and isinstance(cell, Text)):
        return line
    base = console.get_style(cell.style) if cell.style else Style.null()
    parts = cell.render(console) if cell.spans and line == cell.plain else [(line, None, None)]
    return "".join(
        (base + style).render(part, color_system=COLOR_SYSTEMS[colours]) for part, style, _ in parts
    )
