"""A tree as a worker sees it. It reads nothing until a job asks, and keeps what it read for later jobs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, overload

from tasktree.content import internals, selection
from tasktree.content.formats import SUFFIXES
from tasktree.content.item import Item, Value
from tasktree.content.names import full_path, parse_guid, path_key
from tasktree.content.tree import Tree

_Kind = TypeVar("_Kind", bound=Item)


class View:
    """A job sees the tree as it is when the job first looks, and its own changes."""

    def __init__(
        self, database: str, folder: Path, language: str = "en", overlays: Sequence[Path] = ()
    ) -> None:
        self._tree = Tree(database, folder, language, overlays)
        self.expire()

    def expire(self) -> None:
        """Look at the disk again when the tree is next used."""
        self._tree.stale = True

    @overload
    def restore(self, snapshot: Mapping[str, Any]) -> Item: ...
    @overload
    def restore(self, snapshot: Mapping[str, Any], cls: type[_Kind]) -> _Kind: ...
    def restore(self, snapshot: Mapping[str, Any], cls: type[Item] = Item) -> Item:
        """The item of which a snapshot was taken, as a `cls` whose own `__init__` is not called."""
        return internals.restore(snapshot, self._tree, cls)

    def get(self, path_or_guid: str) -> Item | None:
        return self._tree.get(path_or_guid)

    def select(
        self, value: Value, context: Item | None, hints: Mapping[str, str] | None = None
    ) -> list[Item]:
        """What an `Items` value selects. `hints`, from `selection.locate`, save a scan if still right."""
        return selection.select(
            self._tree, value, context, lambda name: self._hinted(name, (hints or {}).get(name))
        )

    def _hinted(self, name: str, place: str | None) -> Item | None:
        if place is None:
            return None
        tree = self._tree
        if place.endswith("/"):
            # A folder without a file of its own, unless it has got one since.
            path = full_path(place.removeprefix(str(tree.folder)))
            has_file = any(os.path.lexists(place[:-1] + suffix) for suffix in SUFFIXES)
            item = Item(tree, tree.database, path) if os.path.isdir(place) and not has_file else None
        else:
            item = tree.read_alone(Path(place))
        guid = parse_guid(name)
        return item if item and (item.id == guid if guid else path_key(item.path) == path_key(name)) else None
