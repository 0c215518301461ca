"""What an agent last read from a large tree, kept in one file so that the next reader need not parse it again.

An entry counts only while its file's size, times and inode are as they were, so an edit is never missed. A cache
that is damaged, or was written by other code or for another language, is passed over.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tasktree.content import formats
from tasktree.content.disk.files import Loaded, Stamp, stamp_of
from tasktree.content.formats.record import Record, Value, layout

FEWEST_FILES = 500
"""A smaller tree is parsed in the time that the cache's decoder takes to import."""

_Header = tuple[str | None, str | None, str | None, str | None, str | None, str | None, str | None, bool]
_Places = tuple[tuple[str | int, ...], ...]
_Layout = tuple[tuple[str, ...], tuple[int, ...], tuple[str, ...], _Places]  # Names, lines, nulls and quoted.
# Layouts and values are kept once each, and an entry has their numbers.
_Entry = tuple[str, Stamp, bytes, int, tuple[int, ...], _Header | None]
_NO_HEADER: _Header = (None, None, None, None, None, None, None, False)


def read_cache(file: Path, language: str) -> dict[str, Loaded]:
    """By name, the files that are unchanged since the cache was written."""
    try:
        data = memoryview(file.read_bytes())
    except OSError:
        return {}
    if data[:4] != _checksum(data[4:], language):
        return {}
    import msgspec

    try:
        layouts, values, entries = msgspec.msgpack.decode(
            data[4:], type=tuple[list[_Layout], list[Any], list[_Entry]]
        )
        shapes = [(names, layout(names, lines), nulls, quoted) for names, lines, nulls, quoted in layouts]
        return {
            name: Loaded(
                stamp, fingerprint, _record(map(values.__getitem__, own), *shapes[number], header), False
            )
            for name, stamp, fingerprint, number, own, header in entries
            if _stamp_now(name) == stamp
        }
    except (msgspec.DecodeError, ValueError, IndexError):
        return {}


def write_cache(file: Path, language: str, files: Iterable[tuple[str, Stamp, bytes, Record]]) -> None:
    """Keep each file's name, stamp, fingerprint and record. Without the cache readers are only slower, so a
    failure to write it is ignored."""
    import msgspec

    layouts: dict[_Layout, int] = {}
    entries: list[_Entry] = []
    values: list[Value] = []
    texts: dict[str, int] = {}

    def number_of(value: Value) -> int:
        number = texts.setdefault(value, len(values)) if isinstance(value, str) else len(values)
        if number == len(values):
            values.append(value)
        return number

    for name, stamp, fingerprint, record in files:
        # Not those whose long values were left out.
        if not (record.problems or record.slips) and type(record.fields) is dict:
            lines = tuple(map(record.lines.__getitem__, record.fields))
            number = layouts.setdefault(
                (tuple(record.fields), lines, record.nulls, record.quoted), len(layouts)
            )
            own = tuple(map(number_of, record.fields.values()))
            entries.append((name, stamp, fingerprint, number, own, _header(record)))
    with contextlib.suppress(OSError, UnicodeError):
        data = msgspec.msgpack.encode((list(layouts), values, entries))
        fd, draft = tempfile.mkstemp(prefix=f"{file.name}.", dir=file.parent)
        try:
            with open(fd, "wb") as stream:
                os.fchmod(fd, file.parent.stat().st_mode & 0o660)  # For those who may use the state folder.
                stream.writelines((_checksum(data, language), data))
            os.replace(draft, file)
        finally:
            Path(draft).unlink(missing_ok=True)


def _header(record: Record) -> _Header | None:
    header = (
        *(record.id, record.template, record.template_name, record.path),
        *(record.parent_id, record.database, record.branch_id, record.serialized),
    )
    return None if header == _NO_HEADER else header


def _record(
    values: Iterable[Value],
    names: tuple[str, ...],
    lines: dict[str, int],
    nulls: tuple[str, ...],
    quoted: _Places,
    header: _Header | None,
) -> Record:
    record = Record(dict(zip(names, values, strict=True)), lines, nulls=nulls, quoted=quoted)
    if header:
        record.id, record.template, record.template_name, record.path = header[:4]
        record.parent_id, record.database, record.branch_id, record.serialized = header[4:]
    return record


def _stamp_now(name: str) -> Stamp | None:
    try:
        return stamp_of(os.stat(name))
    except OSError:
        return None


def _checksum(data: bytes | memoryview, language: str) -> bytes:
    """Also covers what else decides a record: the language, and the code that parses and keeps it."""
    parsers = Path(formats.__file__).parent
    code = [Path(__file__), parsers.parent / "names.py", *sorted(parsers.glob("*.py"))]
    start = zlib.crc32(b"".join([language.encode(), *map(Path.read_bytes, code)]))
    return zlib.crc32(data, start).to_bytes(4)
