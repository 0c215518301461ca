"""The shape of a tree: which items stand at which path, which of them show, and in what order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, islice

from tasktree.content.item import Item, sibling_order
from tasktree.content.names import ROOT, fold

_MOST_DUPLICATES = 10


@dataclass(slots=True, eq=False)
class _Node:
    """One path, and the files that have it. Siblings that share a name share a node."""

    path: str
    parent: _Node | None
    files: tuple[str, ...] = ()
    children: set[_Node] | None = None
    implied: Item | None = None


class Index:
    """Items by file, path and ID. An item is hidden by one of a lower layer that has its path or ID."""

    def __init__(self, imply: Callable[[str], Item]) -> None:
        self._imply = imply
        self._nodes = {ROOT: _Node(ROOT, None)}
        self._items: dict[str, Item] = {}
        self._id_of: dict[str, str] = {}  # As it was when the item was put: `Item.update` may change it.
        self._files_with_id: dict[str, tuple[str, ...]] = {}
        self._empty_folders: dict[str, _Node] = {}
        self._empty_folders_at: dict[_Node, int] = {}
        self._touched_files: set[str] = set()
        self._touched_nodes: set[_Node] = set()
        self._touched_ids: set[str] = set()
        # Both are filled on demand and dropped at any change.
        self._shown: dict[_Node, list[Item]] = {}
        self._children: dict[_Node, dict[str | None, list[Item]]] = {}  # By the parent's file.

    @property
    def items(self) -> Mapping[str, Item]:
        """Every file's item, hidden or not."""
        return self._items

    def put(self, file: str, item: Item | None) -> Item | None:
        """Set, or with None remove, the item of a file. Returns the one that it had."""
        old = self._items.pop(file, None)
        left = self._withdraw(file, old) if old else None
        if item:
            self._items[file] = item
            node = self._node_at(item.path)
            if node.files:
                self._touched_nodes.add(node)
            node.files += (file,)
            if guid := item._own.id:
                if others := self._files_with_id.get(guid, ()):
                    self._touched_ids.add(guid)
                self._id_of[file], self._files_with_id[guid] = guid, (*others, file)
        if left:
            self._prune(left)
        self._touched_files.add(file)
        self._drop_derived()
        return old

    def set_empty_folder(self, folder: str, path: str | None) -> None:
        """An empty folder is an item at `path`. None: the folder is gone, or no longer empty."""
        if path is not None and folder not in self._empty_folders:
            node = self._empty_folders[folder] = self._node_at(path)
            self._empty_folders_at[node] = self._empty_folders_at.get(node, 0) + 1
            self._drop_derived()
        elif path is None and folder in self._empty_folders:
            node = self._empty_folders.pop(folder)
            self._empty_folders_at[node] -= 1
            if not self._empty_folders_at[node]:
                del self._empty_folders_at[node]
            self._prune(node)
            self._drop_derived()

    def take_touched(self) -> list[str]:
        """The files that were put since the last call, and those that have or had the same path or ID."""
        files = self._touched_files
        files.update(*(node.files for node in self._touched_nodes))
        files.update(*(self._files_with_id.get(guid, ()) for guid in self._touched_ids))
        self._touched_files, self._touched_nodes, self._touched_ids = set(), set(), set()
        return sorted(files)

    def of_file(self, file: str) -> Item | None:
        """The file's item, unless it is hidden."""
        item = self._items.get(file)
        if item and item._layer:
            rivals = self._nodes[fold(item.path)].files + self._files_with_id.get(
                self._id_of.get(file, ""), ()
            )
            if len(rivals) > 1 and any(self._items[other]._layer < item._layer for other in rivals):
                return None
        return item

    def at_path(self, key: str) -> list[Item]:
        node = self._nodes.get(key)
        return self._items_at(node) if node else []

    def with_id(self, guid: str) -> Item | None:
        return next(filter(None, map(self.of_file, sorted(self._files_with_id.get(guid, ())))), None)

    def parent_of(self, item: Item) -> Item | None:
        node = self._nodes.get(fold(item.path.rpartition("/")[0]))
        return self._parent_at(node, item) if node else None

    def children_of(self, item: Item) -> list[Item]:
        """The index's own list: not to be changed."""
        node = self._nodes.get(fold(item.path))
        if node is None or not node.children:
            return []
        if node not in self._children:
            by_parent: dict[str | None, list[Item]] = {}
            for child in sorted(chain.from_iterable(map(self._items_at, node.children)), key=sibling_order):
                parent = self._parent_at(node, child)
                by_parent.setdefault(parent._file if parent else None, []).append(child)
            self._children[node] = by_parent
        namesakes = self._items_at(node)
        owner = item if not namesakes or self._is_at(node, item._file) else namesakes[0]
        return self._children[node].get(owner._file, [])

    def same_id(self, item: Item) -> list[Item]:
        return self._others(item, self._files_with_id.get(item.id, ())) if item.id else []

    def same_path(self, item: Item) -> list[Item]:
        """Other hand-written files for a hand-written item's path. Sitecore's siblings may share a name."""
        node = None if item._own.serialized or not item._file else self._nodes.get(fold(item.path))
        if node is None or node.files == (item._file,):
            return []
        return self._others(item, (file for file in node.files if not self._items[file]._own.serialized))

    def _withdraw(self, file: str, item: Item) -> _Node:
        """Take a file from its path and its ID. Returns the node that it leaves."""
        node = self._nodes[fold(item.path)]
        node.files = _without(node.files, file)
        self._touched_nodes.add(node)
        if guid := self._id_of.pop(file, None):
            self._touched_ids.add(guid)
            if others := _without(self._files_with_id.pop(guid), file):
                self._files_with_id[guid] = others
        return node

    def _others(self, item: Item, files: Iterable[str]) -> list[Item]:
        others = filter(None, (self.of_file(file) for file in files if file != item._file))
        return list(islice(others, _MOST_DUPLICATES))

    def _is_at(self, node: _Node, file: str | None) -> bool:
        item = self._items.get(file or "")
        return item is not None and self._nodes[fold(item.path)] is node

    def _parent_at(self, node: _Node, child: Item) -> Item | None:
        candidates = self._items_at(node)
        if len(candidates) > 1:
            for file in self._files_with_id.get(child._own.parent_id or "", ()):
                if self._is_at(node, file) and (parent := self.of_file(file)):
                    return parent
        return candidates[0] if candidates else None

    def _items_at(self, node: _Node) -> list[Item]:
        if node not in self._shown:
            items = list(filter(None, map(self.of_file, node.files)))
            if len(items) > 1:
                items.sort(key=sibling_order)
            elif not items and self._is_needed(node):
                node.implied = node.implied or self._imply(node.path)
                items = [node.implied]
            self._shown[node] = items
        return self._shown[node]

    def _node_at(self, path: str) -> _Node:
        missing = []
        while (key := fold(path)) not in self._nodes:
            missing.append((key, path))
            path = path.rpartition("/")[0]
        node = self._nodes[key]
        for key, path in reversed(missing):
            parent, node = node, _Node(path, node)
            self._nodes[key] = node
            parent.children = parent.children or set()
            parent.children.add(node)
        return node

    def _is_needed(self, node: _Node) -> bool:
        return bool(node.children) or node in self._empty_folders_at or node.parent is None

    def _prune(self, node: _Node) -> None:
        while node.parent and node.parent.children and not node.files and not self._is_needed(node):
            del self._nodes[fold(node.path)]
            node.parent.children.remove(node)
            node = node.parent

    def _drop_derived(self) -> None:
        self._shown.clear()
        self._children.clear()


def _without(files: tuple[str, ...], file: str) -> tuple[str, ...]:
    place = files.index(file)
    return files[:place] + files[place + 1 :]
