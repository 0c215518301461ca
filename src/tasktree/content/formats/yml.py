"""The `.yml` of Unicorn and the Sitecore CLI. It only looks like YAML: values are literal, line by line."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tasktree.content.formats.serialized import SerializedReader, field_name

_QUOTED = re.compile(r'"(.*)"\s*')
_QUOTED_BEFORE_COMMENT = re.compile(r'\s*"((?:[^"\\]|\\.?)*+)"\s*(?:#.*)?')


def parse(reading: SerializedReader) -> None:
    in_header = True
    field_id = hint = ""
    is_blob = False
    language_indent = 0
    for indent, key, value, line in _entries(reading):
        if key in ("SharedFields", "Languages"):
            in_header = False
            reading.enter_shared()
        elif in_header:
            reading.header(key.lower(), value)
        elif key == "Value":
            if reading.keep_long_lines:
                reading.add(field_name(field_id, hint), value, line)
        elif key == "Language":
            language_indent = indent
            reading.enter_language(value)
        elif key == "Version":
            reading.enter_version(value)
        elif key == "Fields":
            if indent <= language_indent:
                reading.enter_unversioned()
        else:
            if key == "ID":
                field_id, hint, is_blob = value, "", False
            elif key == "Hint":
                hint = value
            elif key == "BlobID" or (key == "Type" and value.lower() == "attachment"):
                is_blob = True
            reading.keep_long_lines = not is_blob and reading.wants(field_name(field_id, hint))


def _entries(reading: SerializedReader) -> Iterator[tuple[int, str, str, int]]:
    """Each indentation, key, value and line number, with blocks joined."""
    lines = reading.lines()
    line = next(lines, None)
    while line is not None:
        text = line.lstrip(" -")
        if not text.strip() or text[0] == "#":
            line = next(lines, None)
            continue
        key, colon, value = text.partition(":")
        if not colon or not key.rstrip().isalnum():
            raise reading.unexpected_line(line)
        indent, key, number = len(line) - len(text), key.rstrip(), reading.number
        value = value.removeprefix(" ")
        if value == "|":
            wanted = reading.keep_long_lines or key != "Value"
            value, line = _block(lines, indent + 2, reading.longest_value if wanted else -1)
            yield indent, key, value, number
            continue
        if quoted := (_QUOTED if key == "Value" else _QUOTED_BEFORE_COMMENT).fullmatch(value):
            value = quoted[1].replace('\\"', '"')
        yield indent, key, value, number
        line = next(lines, None)


def _block(lines: Iterator[str], indent: int, longest: int) -> tuple[str, str | None]:
    """A block's text, cut short once it is longer than `longest`, and the line after it."""
    margin = " " * indent
    kept: list[str] = []
    size = -1
    blanks = 0  # Editors trim the margin off empty lines; those count only if the block goes on.
    for line in lines:
        if line.startswith(margin):
            if size <= longest:
                kept.append("\n" * blanks + line[indent:])
                size += len(kept[-1]) + 1
            blanks = 0
        elif line.strip():
            return "\n".join(kept), line
        else:
            blanks += 1
    return "\n".join(kept), None
