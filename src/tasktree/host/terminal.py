"""Users' text on its way to a terminal."""

from __future__ import annotations

import re

# Control characters but tab and line feed, those that turn the direction of text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ERASE_REST = re.compile(r"\x1b\[0?K")
_ERASE_LINE = "\x1b[2K"
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def printable(text: str) -> str:
    """The text with whatever a terminal would obey spelled out, as `\\x1b`."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def drawn(text: str) -> str:
    """Output as a terminal would leave it: without colours, and with a progress bar as one line."""
    return printable("\n".join(map(_line, text.split("\n"))))


def _line(line: str) -> str:
    """A line as it looks after its redrawings with \\r. An earlier drawing shows only where it was longer."""
    shown = ""
    for drawing in reversed(line.split("\r")):
        kept = _without_backspaces(_ESCAPES.sub("", drawing.rpartition(_ERASE_LINE)[2]))
        shown += kept[len(shown) :]
        if _ERASE_LINE in drawing or _ERASE_REST.search(drawing):
            break
    return shown


def _without_backspaces(text: str) -> str:
    if "\b" not in text:
        return text
    cells: list[str] = []
    column = 0
    for character in text:
        if character == "\b":
            column = max(column - 1, 0)
        else:
            cells[column : column + 1] = character
            column += 1
    return "".join(cells)
