"""Text as people type it, and the error for text that cannot be read."""

from __future__ import annotations

from collections.abc import Sequence

from tasktree.errors import TasktreeError

MAX_LENGTH = 1000

# What word processors and web pages put into copied text: typographic dashes and invisible marks.
_TYPOGRAPHY = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-") | dict.fromkeys(
    [*range(0x200B, 0x2010), 0x2060, 0xFEFF], ""
)


class RecurrenceError(TasktreeError):
    """Names the value and the remedy. The caller adds the file and the field."""


def clean(text: str) -> str:
    """The text with plain hyphens and single spaces. Letter case is kept for messages."""
    if len(text) > MAX_LENGTH:
        raise RecurrenceError(
            f"{text[:30]!r}... is {len(text):,} characters long; the limit is {MAX_LENGTH:,}."
        )
    return " ".join((text if text.isascii() else text.translate(_TYPOGRAPHY)).split())


def is_number(text: str) -> bool:
    return text.isascii() and text.isdigit()


def name_index(text: str, names: Sequence[str]) -> int | None:
    """Where the name is that the text spells in full or by its first three letters or more."""
    if len(text) >= 3:
        for index, name in enumerate(names):
            if name.lower().startswith(text.lower()):
                return index
    return None


def listed(words: Sequence[str]) -> str:
    """Joins words as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def spans(numbers: Sequence[int], names: Sequence[str] | None = None) -> list[str]:
    """Rising numbers, or their short names, with three or more in a row written as "9-17"."""
    rows: list[list[str]] = []
    for index, number in enumerate(numbers):
        if index == 0 or number != numbers[index - 1] + 1:
            rows.append([])
        rows[-1].append(names[number][:3] if names else str(number))
    return [word for row in rows for word in (row if len(row) < 3 else [f"{row[0]}-{row[-1]}"])]
