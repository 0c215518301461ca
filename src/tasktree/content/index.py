"""The shape of a tree: which items stand at which path, which of them show, and in what order."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from tasktree.content.item import Item, sibling_order
from tasktree.content.names import ROOT, fold

_MOST_DUPLICATES = 10


@dataclass(slots=True, eq=False)
class _Node:
    """One path. Siblings that share a name share a node."""

    path: str
    parent: _Node | None
    children: set[_Node] | None = None
    items: dict[str, Item] = field(default_factory=dict)
    implied: Item | None = None


class Index:
    """Items by file, path and ID. Each has a layer, and is hidden by a lower layer's with its path or ID."""

    def __init__(self, imply: Callable[[str], Item]) -> None:
        self._imply = imply
        self._nodes = {ROOT: _Node(ROOT, None)}
        self._files: dict[str, tuple[Item, int, _Node, str | None]] = {}  # With layer and ID.
        self._ids: dict[str, dict[str, Item]] = {}
        self._pins: dict[str, _Node] = {}
        self._pinned: dict[_Node, int] = {}
        self._touched_files: set[str] = set()
        self._touched_groups: dict[int, dict[str, Item]] = {}
        # Both are filled on demand and dropped at any change.
        self._shown: dict[_Node, list[Item]] = {}
        self._families: dict[_Node, dict[str, list[Item]]] = {}

    def put(self, file: str, item: Item | None, layer: int) -> Item | None:
        """Set, or with None remove, the item of a file. Returns the one that it had."""
        old = self._files.pop(file, None)
        if old:
            self._touch(old[2].items).pop(file)
            if guid := old[3]:
                self._touch(self._ids[guid]).pop(file)
                if not self._ids[guid]:
                    del self._ids[guid]
        if item:
            node = self._node_at(item.path)
            self._files[file] = item, layer, node, item.id
            self._touch(node.items)[file] = item
            if item.id:
                self._touch(self._ids.setdefault(item.id, {}))[file] = item
        if old:
            self._prune(old[2])
        self._touched_files.add(file)
        self._reshaped()
        return old[0] if old else None

    def pin(self, folder: str, path: str | None) -> None:
        """Have a path exist for an empty folder's sake; None ends that."""
        if path is not None and folder not in self._pins:
            node = self._pins[folder] = self._node_at(path)
            self._pinned[node] = self._pinned.get(node, 0) + 1
            self._reshaped()
        elif path is None and folder in self._pins:
            node = self._pins.pop(folder)
            self._pinned[node] -= 1
            if not self._pinned[node]:
                del self._pinned[node]
            self._prune(node)
            self._reshaped()

    def take_touched(self) -> list[str]:
        """The files that were put since the last call, and those that share or shared their path or ID."""
        files = self._touched_files.union(*self._touched_groups.values())
        self._touched_files, self._touched_groups = set(), {}
        return sorted(files)

    def of_file(self, file: str) -> Item | None:
        """The file's item, unless it is hidden."""
        if file not in self._files:
            return None
        item, layer, node, guid = self._files[file]
        if layer and any(
            self._files[other][1] < layer for other in chain(node.items, self._ids.get(guid or "", ()))
        ):
            return None
        return item

    def entries(self) -> list[tuple[str, Item, int]]:
        """Each file with its item and layer, hidden or not."""
        return [(file, item, layer) for file, (item, layer, _, _) in self._files.items()]

    def at_path(self, key: str) -> list[Item]:
        node = self._nodes.get(key)
        return self._items_at(node) if node else []

    def with_id(self, guid: str) -> Item | None:
        return next(filter(None, map(self.of_file, sorted(self._ids.get(guid, ())))), None)

    def parent_of(self, item: Item) -> Item | None:
        node = self._nodes.get(fold(item.path.rpartition("/")[0]))
        return self._parent_at(node, item) if node else None

    def children_of(self, item: Item) -> list[Item]:
        """The index's own list: not to be changed."""
        node = self._nodes.get(fold(item.path))
        if node is None or not node.children:
            return []
        if node not in self._families:
            families = self._families[node] = {}
            for child in sorted(chain.from_iterable(map(self._items_at, node.children)), key=sibling_order):
                parent = self._parent_at(node, child)
                families.setdefault(str(parent and parent.file), []).append(child)
        namesakes = self._items_at(node)
        owner = item if str(item.file) in node.items or not namesakes else namesakes[0]
        return self._families[node].get(str(owner.file), [])

    def same_id(self, item: Item) -> list[Item]:
        return self._others(item, iter(self._ids.get(item.id or "", ())))

    def same_path(self, item: Item) -> list[Item]:
        """Other hand-written files for a hand-written item's path. Sitecore's siblings may share a name."""
        node = None if item._own.serialized or not item.file else self._nodes.get(fold(item.path))
        items = node.items if node else {}
        return self._others(item, (file for file, other in items.items() if not other._own.serialized))

    def _others(self, item: Item, files: Iterator[str]) -> list[Item]:
        own = str(item.file)
        others = filter(None, (self.of_file(file) for file in files if file != own))
        return list(islice(others, _MOST_DUPLICATES))

    def _parent_at(self, node: _Node, child: Item) -> Item | None:
        candidates = self._items_at(node)
        if len(candidates) > 1:
            for file in self._ids.get(child._own.parent_id or "", ()):
                if file in node.items and (parent := self.of_file(file)):
                    return parent
        return candidates[0] if candidates else None

    def _items_at(self, node: _Node) -> list[Item]:
        if node not in self._shown:
            items = list(filter(None, map(self.of_file, node.items)))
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
        return bool(node.children) or node in self._pinned or node.parent is None

    def _prune(self, node: _Node) -> None:
        while node.parent and node.parent.children and not node.items and not self._is_needed(node):
            del self._nodes[fold(node.path)]
            node.parent.children.remove(node)
            node = node.parent

    def _touch(self, group: dict[str, Item]) -> dict[str, Item]:
        if group:
            self._touched_groups[id(group)] = group
        return group

    def _reshaped(self) -> None:
        self._shown.clear()
        self._families.clear()
