"""An item: a node of the content tree, as commands and the scheduler see it."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar, overload

from tasktree.content.formats.record import Record, Value, record_of
from tasktree.content.names import field_key, full_path
from tasktree.errors import TasktreeError

__all__ = ["Item", "OwningTree", "Value"]

_Default = TypeVar("_Default")


class OwningTree(Protocol):
    """The tree that an item belongs to: it finds its relatives and writes its changes."""

    def parent_of(self, item: Item) -> Item | None: ...
    def children_of(self, item: Item) -> list[Item]: ...
    def template_name_of(self, template: str) -> str | None: ...
    def with_standard_values(self, item: Item) -> Record: ...
    def update_item(self, item: Item, fields: Mapping[str, object]) -> Item: ...
    def create_item(self, parent: Item, name: str, fields: Mapping[str, object]) -> Item: ...


SAVED = "saved:"
"""A saved schedule has no file. Where items are kept by their files, its name begins with this."""


class Item:
    """Fields at a path. Field names ignore case, spaces, `_` and `-`; values are text, lists or maps.

    A field that the item lacks has its template's standard value, if there is one. `file` is None for an item
    that only its descendants imply, and for a saved schedule.
    """

    # The rest of tasktree reaches the private ones through `content.internals`.
    # `_own` is what its file holds, and `_whole` is that with the inherited fields, once they are known.
    __slots__ = (
        "_digest",
        "_file",
        "_fingerprint",
        "_layer",
        "_own",
        "_source",
        "_whole",
        "database",
        "path",
    )

    def __init__(
        self,
        source: OwningTree,
        database: str,
        path: str,
        record: Record | None = None,
        file: Path | str | None = None,
        *,
        layer: int = 0,
        fingerprint: bytes | None = None,
    ) -> None:
        self._source = source
        self.database = database
        self.path = path
        self._file = None if file is None else str(file)
        self._layer = layer  # 0 for the site's own folder; features' folders follow, and are read-only.
        self._set_record(record or Record(), fingerprint)

    def _set_record(self, record: Record, fingerprint: bytes | None) -> None:
        self._own = record
        self._whole = None if record.template else record
        self._fingerprint = fingerprint
        self._digest: str | None = None

    @property
    def _record(self) -> Record:
        """With inherited fields. They are looked up at first need, since a worker must read the tree for that."""
        if self._whole is None:
            self._whole = self._source.with_standard_values(self)
        return self._whole

    @classmethod
    def from_dict(
        cls,
        fields: Mapping[str, object] | None = None,
        path: str = "/sitecore/content/Item",
        database: str = "master",
    ) -> Self:
        """An item without a tree, for tests. `update` and `add_child` work on it, in memory."""
        source = _InMemory()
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
        record = self._own
        spelled = record.spelling(name)
        if spelled is None and record.template:
            record = self._record
            spelled = record.spelling(name)
        return default if spelled is None else _copied(record.fields[spelled])

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str):
            return False
        own, key = self._own, field_key(name)
        return key in own.names() or (self._whole is not own and key in self._record.names())

    def __iter__(self) -> Iterator[str]:
        return iter(self._record.fields)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Item):
            return NotImplemented
        return self is other or (
            (self.path, self.database, self._file, self.id)
            == (other.path, other.database, other._file, other.id)
            and self._record.problems == other._record.problems
            and (self._record.quoted, self._own.slips) == (other._record.quoted, other._own.slips)
            and (self._record.fields, self._record.nulls) == (other._record.fields, other._record.nulls)
        )

    def __hash__(self) -> int:
        return hash((self.path, self._file))

    def __repr__(self) -> str:
        return f"<Item {self.database}:{self.path}>"

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def file(self) -> Path | None:
        return None if self._file is None or self._file.startswith(SAVED) else Path(self._file)

    @property
    def id(self) -> str | None:
        """The GUID, in braces and upper case."""
        return self._own.id

    @property
    def template(self) -> str | None:
        """The template's GUID, or what a hand-written `Template` says."""
        return self._own.template

    @property
    def template_name(self) -> str | None:
        record = self._own
        return record.template_name or (record.template and self._source.template_name_of(record.template))

    @property
    def fields(self) -> dict[str, Value]:
        """A copy of the fields, inherited ones too, under their names as spelled."""
        return {name: _copied(value) for name, value in self._record.fields.items()}

    @property
    def parent(self) -> Item | None:
        return self._source.parent_of(self)

    @property
    def children(self) -> list[Item]:
        """In tree order: by `__Sortorder`, then by name."""
        return self._source.children_of(self)

    def update(self, fields: Mapping[str, object] | None = None, /, **more: object) -> None:
        """Set these fields in the item's file, and leave the rest of it as it is."""
        if self._layer and self.file is None:
            raise TasktreeError(f"{self.path} is a saved schedule; change it with ScheduleManager.save.")
        if self._layer:
            raise TasktreeError(
                f"{self.path} belongs to a feature and cannot be changed; copy its file into the site's tree."
            )
        if changes := {**(fields or {}), **more}:
            fresh = self._source.update_item(self, changes)
            self._file = fresh._file
            self._set_record(fresh._own, fresh._fingerprint)

    def add_child(self, name: str, fields: Mapping[str, object] | None = None, /, **more: object) -> Item:
        """Create an item below this one."""
        return self._source.create_item(self, name, {**(fields or {}), **more})


class _InMemory:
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

    def with_standard_values(self, item: Item) -> Record:
        return item._own

    def update_item(self, item: Item, fields: Mapping[str, object]) -> Item:
        spelled = {item._own.spelling(name) or name: value for name, value in fields.items()}
        return Item(self, item.database, item.path, _record_from({**item.fields, **spelled}))

    def create_item(self, parent: Item, name: str, fields: Mapping[str, object]) -> Item:
        child = Item(self, parent.database, f"{parent.path}/{name}", _record_from(fields))
        self._parents[id(child)] = parent
        self._children.setdefault(id(parent), []).append(child)
        return child


def sort_order(item: Item) -> int:
    """Its `__Sortorder`, or 0."""
    try:
        return int(str(item.get("__Sortorder") or 0))
    except ValueError:
        return 0


def sibling_order(item: Item) -> tuple[int, str, str]:
    return sort_order(item), item.name.casefold(), item._file or ""


def _copied(value: Value) -> Value:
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
