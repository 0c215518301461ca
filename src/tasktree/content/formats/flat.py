"""The commonest hand-written file, read at a tenth of the parser's cost: one `Name: text` on each line.

Only what YAML can read in one way is accepted. Anything else, and every mistake, is left to the parser.
"""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path

from tasktree.content.formats.record import Record, Value, record_of
from tasktree.content.names import field_key

_LARGEST = 4096
_FIELD = re.compile(
    r"""(\w (?:[\w -]{0,80} \w)?) :
        (?: [ ]++ (?: ( [\w/] [^:\#]*+ (?: :[^ :\#] [^:\#]*+ )*+ ) | '([^']*)' | "([^"\\]*)" ) )? [ ]*""",
    re.ASCII | re.VERBOSE,
)
_NO_FIELD = "", ""


def read_flat(data: bytes, file: Path) -> Record | None:
    """What `read_handwritten` would give; None if the file is not that simple."""
    if len(data) > _LARGEST or not data.isascii():
        return None
    fields: dict[str, Value] = {}
    lines: dict[str, int] = {}
    for number, field in enumerate(map(_field_on, data.splitlines()), 1):
        if field is None or field[0] in fields:
            return None
        name, value = field
        if name:
            fields[name], lines[name] = value, number
    return record_of(fields, lines, file) if _are_distinct(tuple(fields)) else None


@lru_cache(maxsize=1024)  # Files repeat each other's lines, and so come to share their texts.
def _field_on(line: bytes) -> tuple[str, str] | None:
    text = line.decode()
    if not text.isprintable():
        return None
    if match := _FIELD.fullmatch(text):
        name, bare, single, double = match.groups("")
        bare = bare.rstrip()
        return None if bare == "null" else (name, bare or single or double)
    return _NO_FIELD if text.lstrip()[:1] in ("", "#") else None


@lru_cache(maxsize=256)
def _are_distinct(names: tuple[str, ...]) -> bool:
    return len(set(map(field_key, names))) == len(names)
