"""Setting fields in the bytes of an item's file, whatever its format, and changing nothing else."""

from __future__ import annotations

import codecs
import dataclasses
import io
import json
import uuid
from collections.abc import Mapping
from pathlib import Path

from tasktree.content.edit.splice.serialized import put_item, put_yml
from tasktree.content.formats import HEAD_SIZE, format_of, read_record
from tasktree.content.formats.record import Record, Value
from tasktree.content.formats.serialized import KNOWN_FIELDS
from tasktree.content.names import field_key
from tasktree.errors import ProblemsError, TasktreeError, short_path

_FIELD_IDS = {field_key(name): guid for guid, name in KNOWN_FIELDS.items()}


class SpliceError(TasktreeError):
    """The file would not read back as it should, so it is left alone."""


def read(data: bytes, file: Path, language: str = "en") -> Record:
    """The item in these bytes. Raises TasktreeError unless all of it can be read."""
    record = read_record(io.BytesIO(data), file, language)
    if record is None:
        raise TasktreeError(f"{short_path(file)} holds no item.")
    if not record.readable:
        raise ProblemsError(record.problems)
    return record


def spliced(data: bytes, file: Path, record: Record, fields: Mapping[str, Value], language: str) -> bytes:
    """The bytes from which `record` was read, with the fields set. The result is read back as a check."""
    expected = _by_key(record.fields)
    changes = {name: value for name, value in fields.items() if expected.get(field_key(name)) != value}
    if not changes:
        return data
    expected |= _by_key(changes)
    kind = format_of(data[:HEAD_SIZE], file)
    advice = "a Sitecore file cannot hold every text, such as one with a carriage return"
    if kind == "handwritten":
        advice = "write the field as a plain `Name: value` line that no alias refers to"
    refusal = f"{short_path(file)}: {', '.join(changes)} cannot be set"
    try:
        new = (
            _set_in_handwritten(data, changes)
            if kind == "handwritten"
            else _set_in_serialized(data, kind, changes, language)
        )
        result = read(new, file, language)
    except (UnicodeError, TasktreeError) as error:
        raise SpliceError(f"{refusal}, since the file would become unreadable ({error}).") from error
    if len(result.problems) > len(record.problems):
        raise SpliceError(f"{refusal}: {result.problems[-1].message}")
    same_header = not record.serialized or record == dataclasses.replace(
        result, fields=record.fields, lines=record.lines
    )
    if _by_key(result.fields) != expected or not same_header:
        raise SpliceError(f"{refusal} exactly and alone; {advice}.")
    return new


def encoding_of(data: bytes) -> tuple[bytes, str]:
    """The byte order mark, if any, and the codec of what follows it. Encoding again gives the same bytes."""
    for mark, codec in (
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ):
        if data.startswith(mark):
            return mark, codec
    return b"", json.detect_encoding(data)


def filler_for(data: bytes) -> bytes:
    """What may stand at the end of this file without changing its meaning."""
    return "\n".encode(encoding_of(data)[1])


def _set_in_handwritten(data: bytes, fields: Mapping[str, Value]) -> bytes:
    from tasktree.content.edit.splice.outline import Outline

    outline = Outline(data)
    for name, value in fields.items():
        outline.put(outline.root, name, value)
    return outline.data


def _set_in_serialized(data: bytes, kind: str | None, fields: Mapping[str, Value], language: str) -> bytes:
    mark, codec = encoding_of(data)
    text = data[len(mark) :].decode(codec, "surrogateescape")
    for name, value in fields.items():
        key = field_key(name)
        # Sitecore knows a field by its ID alone. One that it does not know gets a stable ID of ours.
        field_id = _FIELD_IDS.get(key) or f"{{{uuid.uuid5(uuid.NAMESPACE_OID, key)}}}".upper()
        text = (put_yml if kind == "yml" else put_item)(text, name, field_id, str(value), language)
    return mark + text.encode(codec, "surrogateescape")


def _by_key(fields: Mapping[str, Value]) -> dict[str, Value]:
    return {field_key(name): value for name, value in fields.items()}
