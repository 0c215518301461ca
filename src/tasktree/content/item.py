"""An item: a node of the content tree, as commands and the scheduler see it."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar, overload

from tasktree.content.formats.record import Record, Value, record_of
from tasktree.content.names import field_key, full_path
from tasktree.errors import Problem, TasktreeError

__all__ = ["Item", "Source", "Value"]

_Default = TypeVar("_Default")


class Source(Protocol):
    """Where an item finds its relatives and has its changes kept."""

    def parent_of(self, item: Item) -> Item | None: ...
    def children_of(self, item: Item) -> list[Item]: ...
    def template_name_of(self, template: str) -> str | None: ...
    def update_item(self, item: Item, fields: Mapping[str, object]) -> Item: ...
    def create_item(self, parent: Item, name: str, fields: Mapping[str, object]) -> Item: ...


class Item:
    """Fields at a path. Field names ignore case, spaces, `_` and `-`; values are text, lists or maps.

    `file` is None for an item that only its descendants imply. `writable` is off for a feature's items.
    """

    __slots__ = (
        "_digest",
        "_names",
        "_source",
        "database",
        "file",
        "fingerprint",
        "path",
        "record",
        "writable",
    )

    def __init__(
        self,
        source: Source,
        database: str,
        path: str,
        record: Record | None = None,
        file: Path | None = None,
        *,
        writable: bool = True,
        fingerprint: str | None = None,
    ) -> None:
        self._source = source
        self.database = database
        self.path = path
        self.file = file
        self.writable = writable
        self._hold(record or Record(), fingerprint)

    def _hold(self, record: Record, fingerprint: str | None) -> None:
        self.record = record
        self.fingerprint = fingerprint
        self._names = _names_by_key(tuple(record.fields))
        self._digest: str | None = None

    @classmethod
    def from_dict(
        cls,
        fields: Mapping[str, object] | None = None,
        path: str = "/sitecore/content/Item",
        database: str = "master",
    ) -> Self:
        """An item without a tree, for tests. `update` and `add_child` work on it, in memory."""
        source = _Memory()
        item = cls.__new__(cls)
        Item.__init__(item, source, database, full_path(path), _record_from(fields or {}))
        return item

    def __getitem__(self, name: str) -> Any:
        """The field's value. A missing one is empty text: Sitecore leaves empty fields out of its files."""
        return self.get(name, "")

    @overload
    def get(self, name: str) -> Value | None: ...
    @overload
    def get(self, name: str, default: _Default) -> Value | _Default: ...
    def get(self, name: str, default: object = None) -> object:
        """The field's value, or `default` if the item has no such field."""
        fields = self.record.fields
        spelled = name if name in fields else self._names.get(field_key(name))
        return default if spelled is None else _own(fields[spelled])

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and field_key(name) in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self.record.fields)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Item):
            return NotImplemented
        return self is other or (
            (self.path, self.database, self.file, self.id)
            == (other.path, other.database, other.file, other.id)
            and (self.record.fields, self.problems) == (other.record.fields, other.problems)
            and self.record.nulls == other.record.nulls
        )

    def __hash__(self) -> int:
        return hash((self.path, self.file))

    def __repr__(self) -> str:
        return f"<Item {self.database}:{self.path}>"

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def id(self) -> str | None:
        """The GUID, in braces and upper case."""
        return self.record.id

    @property
    def template(self) -> str | None:
        """The template's GUID, or what a hand-written `Template` says."""
        return self.record.template

    @property
    def template_name(self) -> str | None:
        record = self.record
        return record.template_name or (record.template and self._source.template_name_of(record.template))

    @property
    def fields(self) -> dict[str, Value]:
        """A copy of the fields, under their names as spelled."""
        return {name: _own(value) for name, value in self.record.fields.items()}

    @property
    def serialized(self) -> bool:
        """Whether Sitecore wrote the file."""
        return self.record.serialized

    @property
    def problems(self) -> tuple[Problem, ...]:
        return self.record.problems

    @property
    def parent(self) -> Item | None:
        return self._source.parent_of(self)

    @property
    def children(self) -> list[Item]:
        """In tree order: by `__Sortorder`, then by name."""
        return self._source.children_of(self)

    @property
    def digest(self) -> str:
        """Equal for items with equal fields, whatever their place, order and `Last run`."""
        if self._digest is None:
            fields = {key: self.record.fields[name] for key, name in self._names.items() if key != "lastrun"}
            self._digest = hashlib.blake2b(ascii(sorted(fields.items())).encode(), digest_size=16).hexdigest()
        return self._digest

    def line(self, field: str) -> int | None:
        """The line of the file on which the field stands."""
        return self.record.lines.get(self._names.get(field_key(field), ""))

    def update(self, fields: Mapping[str, object] | None = None, /, **more: object) -> None:
        """Set these fields in the item's file, and leave the rest of it as it is."""
        if not self.writable:
            raise TasktreeError(
                f"{self.path} belongs to a feature and cannot be changed; copy its file into the site's tree."
            )
        if changes := {**(fields or {}), **more}:
            fresh = self._source.update_item(self, changes)
            self.file = fresh.file
            self._hold(fresh.record, fresh.fingerprint)

    def add_child(self, name: str, fields: Mapping[str, object] | None = None, /, **more: object) -> Item:
        """Create an item below this one."""
        return self._source.create_item(self, name, {**(fields or {}), **more})

    def unchanged_on_disk(self) -> bool:
        """Whether the file still holds what this item was read from."""
        from tasktree.content.disk.files import fingerprint_of

        return bool(self.file and self.fingerprint and self.fingerprint == fingerprint_of(self.file))

    def snapshot(self) -> dict[str, Any]:
        """The item as JSON data, from which a view restores it in another process."""
        return {
            "path": self.path,
            "id": self.id,
            "template": self.template,
            "template_name": self.record.template_name,
            "parent_id": self.record.parent_id,
            "database": self.database,
            "file": self.file and str(self.file),
            "serialized": self.serialized,
            "writable": self.writable,
            "fields": self.fields,
        }


class _Memory:
    """The source of a free-standing item and of the children added to it."""

    def __init__(self) -> None:
        self._parents: dict[int, Item] = {}
        self._children: dict[int, list[Item]] = {}

    def parent_of(self, item: Item) -> Item | None:
        return self._parents.get(id(item))

    def children_of(self, item: Item) -> list[Item]:
        return sorted(self._children.get(id(item), []), key=sibling_order)

    def template_name_of(self, template: str) -> str | None:
        return None

    def update_item(self, item: Item, fields: Mapping[str, object]) -> Item:
        spelled = {item._names.get(field_key(name), name): value for name, value in fields.items()}
        return Item(self, item.database, item.path, _record_from({**item.fields, **spelled}))

    def create_item(self, parent: Item, name: str, fields: Mapping[str, object]) -> Item:
        child = Item(self, parent.database, f"{parent.path}/{name}", _record_from(fields))
        self._parents[id(child)] = parent
        self._children.setdefault(id(parent), []).append(child)
        return child


def sibling_order(item: Item) -> tuple[int, str, str]:
    try:
        order = int(str(item.get("__Sortorder") or 0))
    except ValueError:
        order = 0
    return order, item.name.casefold(), str(item.file)


@lru_cache(maxsize=256)
def _names_by_key(names: tuple[str, ...]) -> dict[str, str]:
    """Shared by all items that have the same field names."""
    return {field_key(name): name for name in reversed(names)}


def _own(value: Value) -> Value:
    """A value that the caller may change: items outlive the job that reads them."""
    return value if isinstance(value, str) else copy.deepcopy(value)


def _record_from(fields: Mapping[str, object]) -> Record:
    return record_of({name: _as_read(value) for name, value in fields.items()}, {}, None)


def _as_read(value: object) -> Value:
    """A Python value as it would come back from a file."""
    if isinstance(value, Mapping):
        return {str(name): _as_read(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_as_read(entry) for entry in value]
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
