"""What tasktree itself needs to know of an item. These are functions so that `Item` shows only its public API."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from tasktree.content.formats.record import Record
from tasktree.content.item import SAVED, Item, OwningTree

_Kind = TypeVar("_Kind", bound=Item)
_HEADER = "id", "template", "template_name", "parent_id", "serialized"


def record(item: Item) -> Record:
    """What was read for the item, with the fields that it inherits."""
    return item._record


def own_record(item: Item) -> Record:
    """What the item's own file holds."""
    return item._own


def file_name(item: Item) -> str:
    """Its file as text, which is far cheaper than `item.file` as a key. Empty if it is only implied."""
    return item._file or ""


def has_file(item: Item) -> bool:
    """Whether `item.file` is set, which is slow to ask."""
    return item._file is not None and not item._file.startswith(SAVED)


def is_saved(item: Item) -> bool:
    """Whether it is kept in the store, and so has no file."""
    return (item._file or "").startswith(SAVED)


def is_serialized(item: Item) -> bool:
    """Whether Sitecore wrote its file."""
    return item._own.serialized


def is_writable(item: Item) -> bool:
    """False for a feature's items, and for saved schedules."""
    return not item._layer


def line(item: Item, field: str) -> int | None:
    """The line of the item's own file on which the field stands."""
    return item._own.lines.get(item._own.spelling(field) or "")


def place(item: Item, field: str) -> tuple[Path | None, int | None]:
    """The file and line on which the field stands. For an inherited one, those of the standard values."""
    found = item._record
    if origin := found.inherited.get(found.spelling(field) or ""):
        return origin.file, origin.line
    return item.file, line(item, field)


def digest(item: Item) -> str:
    """Equal for items with equal fields, whatever their place, order and `Last run`."""
    if item._digest is None:
        found = item._record
        fields = sorted((key, found.fields[name]) for key, name in found.names().items() if key != "lastrun")
        said = ascii([*fields, *sorted(map(ascii, found.quoted))])
        item._digest = hashlib.blake2b(said.encode(), digest_size=16).hexdigest()
    return item._digest


def changed_on_disk(item: Item) -> bool:
    """Whether the file no longer holds what the item was read from. False for one not read from a file."""
    from tasktree.content.disk.files import fingerprint_of

    return bool(item.file and item._fingerprint and item._fingerprint != fingerprint_of(item.file))


def snapshot(item: Item) -> dict[str, Any]:
    """The item as JSON data, inherited fields included, for `restore` in another process."""
    own = item._own
    data = {
        "path": item.path,
        "database": item.database,
        "file": item._file,
        "writable": is_writable(item),
        "fields": item.fields,
    }
    if own.id or own.template or own.serialized:  # Most hand-written files have none of these.
        data |= {name: getattr(own, name) for name in _HEADER}
    return data | ({"quoted": quoted} if (quoted := item._record.quoted) else {})


def restore(data: Mapping[str, Any], source: OwningTree, cls: type[_Kind]) -> _Kind:
    """The item of which a snapshot was taken, as a `cls` whose own `__init__` is not called."""
    whole = Record(dict(data["fields"]), **{name: data[name] for name in _HEADER if name in data})
    whole.quoted = tuple(map(tuple, data.get("quoted", ())))
    item = cls.__new__(cls)
    Item.__init__(
        item, source, data["database"], data["path"], whole, data["file"], layer=int(not data["writable"])
    )
    item._whole = whole  # It has its inherited fields already, so the tree need not be read for them.
    return item
