"""Creating and updating items on behalf of commands: safely, exactly, and only inside the tree."""

from __future__ import annotations

import contextlib
import datetime
import enum
import json
import os
from collections.abc import Iterator, Mapping, Set
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from uuid import UUID

from tasktree.content.edit import locations, rendering, safe_files, splice, writing
from tasktree.content.formats.handwritten import MAX_DEPTH
from tasktree.content.formats.record import HANDWRITTEN_LIMIT, TOO_LARGE_BY_HAND, Value
from tasktree.content.item import Item
from tasktree.content.names import ROOT, field_key, full_path
from tasktree.errors import ProblemsError, TasktreeError, short_path


class ItemExistsError(TasktreeError):
    """An item of that name is already there."""


def update_item(
    folder: Path, file: Path | None, path: str, fields: Mapping[str, object], language: str
) -> Path:
    """Set fields of the item at `path`, and give its file. An item that has none gets one."""
    with _naming_in_errors(path):
        if file is None:
            if full_path(path) == ROOT:
                raise TasktreeError(f"{ROOT} has no file to hold fields; add a child to it instead.")
            parent, _, name = full_path(path).rpartition("/")
            place = locations.folder_for(folder, parent)
            with contextlib.suppress(ItemExistsError):  # Another job may have been first.
                return _create(place, name, fields)
            file = locations.namesake(place, name) or place / f"{name}.yaml"
        locations.check_inside(folder, file)
        writing.change_fields(file, lambda record: _values(fields, record.serialized), language=language)
        return file


def create_item(
    folder: Path, parent_path: str, parent_file: Path | None, name: str, fields: Mapping[str, object]
) -> Path:
    """Write a new hand-written item below a parent, and give its file. Raises ItemExistsError."""
    locations.check_name(name)
    with _naming_in_errors(f"{parent_path}/{name}"):
        place = locations.folder_for(folder, parent_path)
        # Sitecore's tools put an item's children beside its file, wherever that lies.
        if parent_file and (other := locations.namesake(parent_file.with_suffix(""), name)):
            raise _exists(name, other)
        if (other := locations.folder_for(folder, f"{parent_path}/{name}")).is_dir():
            raise _exists(name, other)
        return _create(place, name, fields)


def render_item(fields: Mapping[str, object], file: Path, comment: str = "") -> bytes:
    """The content of a hand-written item, checked by reading it back. `comment` is whole `#` lines."""
    values = _values(fields, serialized=False)
    data = (comment + (rendering.block(values) if values else "")).encode()
    record = splice.read(data, file)
    if record.problems:
        raise ProblemsError(record.problems)
    if record.fields != values or record.serialized:
        raise splice.SpliceError(
            f"{short_path(file)}: these fields would not read back as given; "
            "give names and keys no outer spaces, and do not begin with ID, Parent, Template and Path."
        )
    return data


def _create(place: Path, name: str, fields: Mapping[str, object]) -> Path:
    locations.check_name(name)
    file = place / f"{name}.yaml"
    data = render_item(fields, file) or b"# An item without fields.\n"  # An empty file looks half saved.
    place.mkdir(parents=True, exist_ok=True)

    def attempt() -> None:
        # The file system sees no clash between Report.yaml and report.yml, so creators take turns.
        fd = os.open(place, os.O_RDONLY)
        try:
            if not safe_files.try_lock(fd):
                raise safe_files.BusyError(place)
            entries = locations.entries_of(place)
            if other := locations.namesake(place, name, entries):
                raise _exists(name, other)
            safe_files.create_file(file, data)
            locations.remember(place, entries, file.name)
        except FileExistsError:
            raise _exists(name, file) from None
        finally:
            os.close(fd)

    writing.retry_while_busy(attempt)
    return file


def _exists(name: str, other: Path) -> ItemExistsError:
    return ItemExistsError(
        f"{name!r} exists already, as {short_path(other)}; update it or choose another name."
    )


@contextlib.contextmanager
def _naming_in_errors(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TasktreeError(f"{path} cannot be written: {error}.") from error


def _values(fields: Mapping[str, object], serialized: bool) -> dict[str, Value]:
    values: dict[str, Value] = {}
    seen = set()
    for name, value in fields.items():
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise TasktreeError(f"{name!r:.80} cannot name a field; use text on one line.")
        if field_key(name) in seen:
            raise TasktreeError(f"The field {name!r} is given twice, in two spellings; remove one.")
        seen.add(field_key(name))
        values[name.strip()] = _flat(value, name) if serialized else _value(value, name, 1)
    if not serialized and _length(values) >= HANDWRITTEN_LIMIT:
        raise TasktreeError(f"{', '.join(values):.80}: {TOO_LARGE_BY_HAND}")
    return values


def _length(value: Value) -> int:
    if isinstance(value, str):
        return len(value)
    return sum(1 + _length(part) for part in (value.values() if isinstance(value, dict) else value))


def _flat(value: object, field: str) -> str:
    """A value for a Sitecore file, whose fields are all text."""
    if isinstance(value, bool):
        return str(int(value))
    result = _value(value, field, 1)
    if isinstance(result, list) and all(isinstance(part, str) and "|" not in part for part in result):
        return "|".join(map(str, result))
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


def _value(value: object, field: str, depth: int) -> Value:
    if depth > MAX_DEPTH:
        raise TasktreeError(f"{field}: the value is over the limit of {MAX_DEPTH} levels of nesting.")
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case enum.Enum():
            return _value(value.value, field, depth)
        case str() | int() | float() | Decimal() | Fraction() | UUID() | PurePath():
            return str(value)
        case datetime.date() | datetime.time():
            return value.isoformat()
        case Item():
            return value.id or value.path
        case Mapping():
            return {str(key): _value(part, field, depth + 1) for key, part in value.items()}
        case list() | tuple():
            return [_value(part, field, depth + 1) for part in value]
        case Set():
            return sorted((_value(part, field, depth + 1) for part in value), key=str)
    raise TasktreeError(
        f"{field}: a {type(value).__name__} cannot be stored; use text, a number, a date, a list or a map."
    )
