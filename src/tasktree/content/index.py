"""The shape of a tree: which items stand at which path, which of them show, and in what order."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain, islice

from tasktree.content.item import Item, sibling_order
from tasktree.content.names import ROOT, fold

_MOST_DUPLICATES = 10


@dataclass(slots=True)
class _Folder:
    """A path that has others below it, or at which a folder on disk is empty."""

    path: str
    children: set[str] = field(default_factory=set)
    empty_on_disk: int = 0  # Each layer may have such a folder.
    implied: Item | None = None


class Index:
    """Items by file, path and ID. An item is hidden by one of a lower layer that has its path or ID.

    A key is a folded path. Siblings that share a name share a key.
    """

    def __init__(self, imply: Callable[[str], Item]) -> None:
        self.items: dict[str, Item] = {}
        """Every file's item, hidden or not. Only `put` may change it."""
        self._imply = imply
        self._files_at: dict[str, tuple[str, ...]] = {}  # By key.
        self._files_with_id: dict[str, tuple[str, ...]] = {}
        self._id_of: dict[str, str] = {}  # As it was when the item was put: `Item.update` may change it.
        # Most programs never ask for an item's relatives, so new paths wait here until `_all_folders` is called.
        self._unlinked: dict[str, str] = {}
        self._linking = threading.Lock()  # A job's threads may ask for relatives at the same time.
        self._folders = {ROOT: _Folder(ROOT)}
        self._empty_folders: dict[str, str] = {}  # The key of each.
        self._touched_files: set[str] = set()
        self._touched_keys: set[str] = set()
        self._touched_ids: set[str] = set()
        # These two are filled on demand and dropped at any change.
        self._shown: dict[str, list[Item]] = {}  # For the keys that have several items.
        self._children: dict[str, dict[str | None, list[Item]]] = {}  # By the parent's key and file.

    def put(self, file: str, item: Item | None) -> Item | None:
        """Set, or with None remove, the item of a file. Returns the one that it had."""
        old = self.items.pop(file, None)
        left = self._withdraw(file, old) if old else None
        if item:
            self.items[file] = item
            key = fold(item.path)
            if others := self._files_at.get(key, ()):
                self._touched_keys.add(key)
            else:
                self._unlinked[key] = item.path
            self._files_at[key] = (*others, file)
            if guid := item._own.id:
                if others := self._files_with_id.get(guid, ()):
                    self._touched_ids.add(guid)
                self._id_of[file], self._files_with_id[guid] = guid, (*others, file)
        if left:
            self._prune(left)
        self._touched_files.add(file)
        self._shown.clear()
        self._children.clear()
        return old

    def set_empty_folder(self, folder: str, path: str | None) -> None:
        """An empty folder is an item at `path`. None: the folder is gone, or no longer empty."""
        if path is not None and folder not in self._empty_folders:
            key = self._empty_folders[folder] = fold(path)
            self._folders.setdefault(key, _Folder(path)).empty_on_disk += 1
            self._unlinked[key] = path
            self._children.clear()
        elif path is None and folder in self._empty_folders:
            key = self._empty_folders.pop(folder)
            self._folders[key].empty_on_disk -= 1
            self._prune(key)
            self._children.clear()

    def take_touched(self) -> list[str]:
        """The files that were put since the last call, and those that have or had the same path or ID."""
        files = self._touched_files
        files.update(*(self._files_at.get(key, ()) for key in self._touched_keys))
        files.update(*(self._files_with_id.get(guid, ()) for guid in self._touched_ids))
        self._touched_files, self._touched_keys, self._touched_ids = set(), set(), set()
        return sorted(files)

    def of_file(self, file: str) -> Item | None:
        """The file's item, unless it is hidden."""
        item = self.items.get(file)
        if item and item._layer:
            rivals = self._files_at[fold(item.path)] + self._files_with_id.get(self._id_of.get(file, ""), ())
            if len(rivals) > 1 and any(self.items[other]._layer < item._layer for other in rivals):
                return None
        return item

    def at_path(self, key: str) -> list[Item]:
        """The items that show at a path, in tree order. Where only a folder is, it implies one."""
        if key in self._shown:
            return self._shown[key]
        items = list(filter(None, map(self.of_file, self._files_at.get(key, ()))))
        if len(items) > 1:
            self._shown[key] = items = sorted(items, key=sibling_order)
        elif not items and (folder := self._all_folders().get(key)):
            folder.implied = folder.implied or self._imply(folder.path)
            return [folder.implied]
        return items

    def with_id(self, guid: str) -> Item | None:
        return next(filter(None, map(self.of_file, sorted(self._files_with_id.get(guid, ())))), None)

    def parent_of(self, item: Item) -> Item | None:
        key = _above(fold(item.path))
        return self._parent_among(self.at_path(key), key, item)

    def children_of(self, item: Item) -> list[Item]:
        """The index's own list: not to be changed."""
        key = fold(item.path)
        folder = self._all_folders().get(key)
        if folder is None:
            return []
        namesakes = self.at_path(key)
        if key not in self._children:
            by_parent: dict[str | None, list[Item]] = {}
            children = list(chain.from_iterable(map(self.at_path, folder.children)))
            for child in sorted(children, key=sibling_order) if len(children) > 1 else children:
                parent = self._parent_among(namesakes, key, child)
                by_parent.setdefault(parent._file if parent else None, []).append(child)
            self._children[key] = by_parent
        owner = item if item._file in self._files_at.get(key, ()) else namesakes[0]
        return self._children[key].get(owner._file, [])

    def same_id(self, item: Item) -> list[Item]:
        return self._others(item, self._files_with_id.get(item.id, ())) if item.id else []

    def same_path(self, item: Item) -> list[Item]:
        """Other hand-written files for a hand-written item's path. Sitecore's siblings may share a name."""
        files = self._files_at.get(fold(item.path), ())
        if item._own.serialized or not item._file or files == (item._file,):
            return []
        return self._others(item, (file for file in files if not self.items[file]._own.serialized))

    def _withdraw(self, file: str, item: Item) -> str:
        """Take a file from its path and its ID. Returns the key that it leaves."""
        key = fold(item.path)
        take_out(self._files_at, key, file)
        self._touched_keys.add(key)
        if guid := self._id_of.pop(file, None):
            take_out(self._files_with_id, guid, file)
            self._touched_ids.add(guid)
        return key

    def _others(self, item: Item, files: Iterable[str]) -> list[Item]:
        others = filter(None, (self.of_file(file) for file in files if file != item._file))
        return list(islice(others, _MOST_DUPLICATES))

    def _parent_among(self, namesakes: list[Item], key: str, child: Item) -> Item | None:
        """Of the items at a key, the one whose ID the child gives as its parent's, or else the first."""
        if len(namesakes) > 1:
            for file in self._files_with_id.get(child._own.parent_id or "", ()):
                if fold(self.items[file].path) == key and (parent := self.of_file(file)):
                    return parent
        return namesakes[0] if namesakes else None

    def _all_folders(self) -> dict[str, _Folder]:
        """The folders by key, once every new path has been entered in those above it."""
        if self._unlinked:
            with self._linking:
                for key, path in self._unlinked.items():
                    self._link(key, path)
                self._unlinked.clear()
        return self._folders

    def _link(self, key: str, path: str) -> None:
        while key != ROOT:
            above, path = _above(key), _above(path)
            if known := self._folders.get(above):
                known.children.add(key)
                return
            self._folders[above] = _Folder(path, {key})
            key = above

    def _prune(self, key: str) -> None:
        """Forget a path at which nothing is left, and the folders that only it needed."""
        while key != ROOT:
            if folder := self._folders.get(key):
                if folder.children or folder.empty_on_disk:
                    return
                del self._folders[key]
            if key in self._files_at:
                return
            self._unlinked.pop(key, None)
            if not (parent := self._folders.get(_above(key))):
                return
            parent.children.discard(key)
            key = _above(key)


def take_out(index: dict[str, tuple[str, ...]], key: str, file: str) -> None:
    """Remove a file from those under a key, and the key with its last file."""
    files = index.pop(key)
    if len(files) > 1:
        place = files.index(file)
        index[key] = files[:place] + files[place + 1 :]


def _above(path: str) -> str:
    return path.rpartition("/")[0]
