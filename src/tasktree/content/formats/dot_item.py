"""Sitecore's older `.item` format: blocks of `key: value` lines, a field's followed by its value."""

from __future__ import annotations

from collections.abc import Iterator

from tasktree.content.formats.serialized import SerializedReader, field_name

_FIELD = "----field----"
_VERSION = "----version----"
_FIRST_KEYS = {_FIELD: "field:", _VERSION: "language:"}


def parse(reading: SerializedReader) -> None:
    lines = _marked(reading.lines())
    marker = None
    for line, is_marker in lines:
        if is_marker:
            marker = line
            break
        if line.strip() not in ("", "----item----"):
            reading.header(*_pair(reading, line))
    while marker:
        marker = _block(reading, lines, marker)


def _block(reading: SerializedReader, lines: Iterator[tuple[str, bool]], marker: str) -> str | None:
    """Read one field or version, and return the marker of the next."""
    following = None
    header: dict[str, str] = {}
    for line, is_marker in lines:
        if is_marker or not line.strip():
            following = line if is_marker else None
            break
        header.update([_pair(reading, line)])
    first_line = reading.number + 1
    name = field_name(header.get("field", ""), header.get("name", ""))
    if marker == _VERSION:
        reading.enter_language(header["language"])
        reading.enter_version(header.get("version", ""))
    keep = reading.keep_long_lines = marker == _FIELD and reading.wants(name)
    kept = []
    size = 0
    for line, is_marker in () if following else lines:
        if is_marker:
            following = line
            break
        if line.startswith("<<<<<<< "):
            raise reading.unexpected_line(line)
        if keep and size <= reading.longest_value:
            kept.append(line)
            size += len(line) + 1
    if keep:
        value = _trimmed("\n".join(kept), header.get("content-length", ""))
        reading.add(name, value, first_line, cut_short=size > reading.longest_value)
    return following


def _marked(lines: Iterator[str]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it opens a block.

    `content-length` cannot end a value, since git's line-end conversion leaves it wrong. So a marker opens
    a block if that block's first key follows it, and is otherwise part of a value.
    """
    held = None
    for line in lines:
        if held is not None:
            opens = line.startswith(_FIRST_KEYS[held.rstrip()])
            yield held.rstrip() if opens else held, opens
        held = line if line.rstrip() in _FIRST_KEYS else None
        if held is None:
            yield line, False
    if held is not None:
        yield held, False


def _pair(reading: SerializedReader, line: str) -> tuple[str, str]:
    key, colon, value = line.partition(":")
    if not colon:
        raise reading.unexpected_line(line)
    return key.strip().lower(), value.strip()


def _trimmed(value: str, length: str) -> str:
    """The value without the empty lines and spaces that follow it and that its stated length does not cover."""
    stated = int(length) if length.isdecimal() and len(length) < 12 else 0
    return value[: max(stated, len(value.rstrip()))]
