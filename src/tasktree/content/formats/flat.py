"""The commonest hand-written file, read at a tenth of the parser's cost: one `Name: text` on each line.

Only what YAML can read in one way is accepted. Anything else, and every mistake, is left to the parser.
"""

from __future__ import annotations

import re
import sys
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
    names = []
    for field in map(_field_on, data.splitlines()):
        if field is None:
            return None
        name, value = field
        names.append(name)
        if name:
            fields[name] = value
    lines = _lines_of(tuple(names))
    return None if lines is None else record_of(fields, lines, file)


@lru_cache(maxsize=1024)  # Files repeat each other's lines, and so come to share their texts.
def _field_on(line: bytes) -> tuple[str, str] | None:
    text = line.decode()
    if not text.isprintable():
        return None
    if match := _FIELD.fullmatch(text):
        name, bare, single, double = match.groups("")
        bare = bare.rstrip()
        return None if bare == "null" else (sys.intern(name), bare or single or double)
    return _NO_FIELD if text.lstrip()[:1] in ("", "#") else None


@lru_cache(maxsize=256)
def _lines_of(names: tuple[str, ...]) -> dict[str, int] | None:
    """Shared by all files that are laid out alike. None if a name is given twice."""
    given = [name for name in names if name]
    if len(set(map(field_key, given))) < len(given):
        return None
    return {name: number for number, name in enumerate(names, 1) if name}
