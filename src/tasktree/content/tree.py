"""A database's items, read from its folder and kept up to date by reading only what changed."""

from __future__ import annotations

import copy
import dataclasses
import functools
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tasktree.content import internals
from tasktree.content.disk import files
from tasktree.content.disk.scan import Scanner
from tasktree.content.formats.record import HANDWRITTEN_LIMIT, Record
from tasktree.content.index import Index
from tasktree.content.item import Item
from tasktree.content.names import ROOT, fold, full_path, parse_guid, path_key
from tasktree.content.standard_values import StandardValues
from tasktree.errors import Problem, TasktreeError, short_path

_KNOWN_TEMPLATES = {
    "{70244923-FA84-477C-8CBD-62F39642C42B}": "Schedule",
    "{58119A3E-560E-4DA6-97C6-1ACE8A5B1219}": "Command",
}

# For telling the YAML of other tools from a hand-written item.
_ITEM_FOLDERS = frozenset({"content", "system", "templates", "layout", "media library"})
# Also the header of a file that Sitecore wrote, which is read as hand-written if its first lines are damaged.
_ITEM_FIELDS = frozenset(
    {"ID", "Parent", "Template", "Path", "Command", "Schedule", "Type", "Program", "Shell", "CronExpression"}
)
# Compose, Kubernetes and Helm, OpenAPI, CloudFormation, MkDocs and package managers.
_OTHER_NAMES = re.compile(r"(docker-)?compose([.-].*)?|.*-lock|mkdocs")
_OTHER_FIELDS = frozenset({"services", "apiVersion", "openapi", "swagger", "AWSTemplateFormatVersion"})
_PLACEHOLDER = re.compile(rb"\{\{|\{%|<%|\$\{|#\{")


@dataclass(slots=True)
class Changes:
    """What a refresh found, among the items that have a file.

    An item whose path or ID changed is both removed and changed. Gaining or losing a duplicate is a change.
    """

    changed: list[Item] = field(default_factory=list)
    removed: list[Item] = field(default_factory=list)
    unsettled: set[Path] = field(default_factory=set)


class Tree:
    """Empty until refreshed. `overlays` are read-only folders merged in; the earliest folder wins."""

    def __init__(
        self, database: str, folder: Path, language: str = "en", overlays: Sequence[Path] = ()
    ) -> None:
        self.database = database
        self.folder = Path(os.path.abspath(folder))
        self.language = language
        self.stale = False
        """Once set, the disk is looked at again when an item or an item's relatives are next asked for."""
        self._scanners = [Scanner(each) for each in (folder, *overlays)]
        self._index = Index(lambda path: Item(self, database, path))
        self._standard_values = StandardValues(self._index.of_file, self._index.with_id)
        self._stamps: dict[str, files.Stamp | None] = {}
        self._reported: dict[str, Item] = {}
        self._template_names = dict(_KNOWN_TEMPLATES)
        self._damaged: dict[str, Problem] = {}
        self._refreshed = False

    def refresh(self, hints: Collection[Path] | None = None, *, settle: bool = False) -> Changes:
        """Look at the hinted files and folders, or at all, and read those that changed.

        With `settle`, a file that is still being written keeps its old item and is listed as unsettled.
        """
        unsettled = self._read(hints, settle)
        self._refreshed, self.stale = True, False
        return dataclasses.replace(self.take_changes(), unsettled=unsettled)

    def put_saved(self, name: str, record: Record | None) -> None:
        """Set, or with None remove, an item that is kept in the store. Any file with its path hides it."""
        layer = len(self._scanners)
        item = Item(self, self.database, str(record.path), record, name, layer=layer) if record else None
        self._put(name, item)

    def take_changes(self) -> Changes:
        """What has changed since the last call or `refresh`, without a look at the disk."""
        changes = Changes()
        for file in self._index.take_touched():
            old, new = self._reported.pop(file, None), self._index.of_file(file)
            if old and (not new or (old.path, old.id) != (new.path, new.id)):
                changes.removed.append(old)
            if new:
                changes.changed.append(new)
                self._reported[file] = new
        return changes

    @property
    def root(self) -> Item:
        return self._index.at_path(ROOT)[0]

    def get(self, path_or_guid: str) -> Item | None:
        """The item with this GUID or path; of siblings that share a name, the first."""
        self._refresh_if_stale()
        if guid := parse_guid(path_or_guid):
            return self._index.with_id(guid)
        return next(iter(self._index.at_path(path_key(path_or_guid))), None) if path_or_guid.strip() else None

    def walk(self, path: str = ROOT) -> Iterator[Item]:
        """The item at a path and all below it, each before its children."""
        waiting = self._index.at_path(path_key(path))[::-1]
        while waiting:
            yield (item := waiting.pop())
            waiting += reversed(self._index.children_of(item))

    def query(self, text: str, context: Item | None = None) -> list[Item]:
        """What a Sitecore query selects, each item once, in tree order. Relative paths start at `context`."""
        from tasktree.content.query.evaluation import evaluate
        from tasktree.content.query.syntax import parse_query

        self._refresh_if_stale()
        if context is not None:  # It may be a copy, restored in a worker.
            context = self._index.of_file(context._file or "") or self.get(context.path) or context
        return evaluate(parse_query(text), self, context or self.root)

    def items_of_files(self) -> Iterator[Item]:
        return filter(None, map(self._index.of_file, self._stamps))

    def duplicates(self, item: Item) -> list[Item]:
        """Other items with its ID and other hand-written files for its path, up to ten of each."""
        same_id = self._index.same_id(item)
        return same_id + [other for other in self._index.same_path(item) if other not in same_id]

    def problems(self) -> list[Problem]:
        """Everything wrong with the files and folders, by file and line."""
        problems = [problem for scanner in self._scanners for problem in scanner.problems.values()]
        problems += self._damaged.values()
        problems += self.problems_of(self.items_of_files())
        return sorted(problems, key=lambda problem: (str(problem.file), problem.line or 0))

    def unreadable(self) -> list[tuple[str, Problem]]:
        """The places that cannot be looked at, each with the path that its item would have."""
        return [
            (full_path(str(problem.file)[len(scanner.root) :]), problem)
            for scanner in self._scanners
            for problem in scanner.unreadable()
        ]

    def problems_of(self, items: Iterable[Item]) -> list[Problem]:
        """What is wrong with these items' files, leaving out those that belong to other tools."""
        in_checkout = functools.cache(
            lambda: any(each._own.serialized for each in self._index.items.values())
        )
        problems = []
        for item in items:
            found = [*item._record.problems, *self.duplicate_problems(item)]
            if found and not _is_other_tools_file(item, in_checkout=in_checkout()):
                problems += found
        return list(dict.fromkeys(problems))

    def duplicate_problems(self, item: Item) -> list[Problem]:
        problems = []
        if others := self._index.same_id(item):
            message = (
                f"the ID {item.id} is also that of {_names(others)}; give each item its own, or remove one."
            )
            problems.append(Problem(item.file, internals.line(item, "ID"), message))
        if others := self._index.same_path(item):
            message = f"{item.path} is also the path of {_names(others)}; rename or remove one."
            problems.append(Problem(item.file, None, message))
        return problems

    def parent_of(self, item: Item) -> Item | None:
        self._refresh_if_stale()
        return self._index.parent_of(item)

    def children_of(self, item: Item) -> list[Item]:
        self._refresh_if_stale()
        return self._index.children_of(item).copy()

    def template_name_of(self, template: str) -> str | None:
        """From the template's own item, else from the header of any `.item` file that uses it."""
        self._refresh_if_stale()
        item = self._index.with_id(template)
        return item.name if item else self._template_names.get(template)

    def with_standard_values(self, item: Item) -> Record:
        self._refresh_if_stale()
        return self._standard_values.applied_to(item)

    def inheritance_of(self, item: Item) -> list[Item]:
        """The templates and standard values items that decide what the item inherits, nearest first."""
        return self._standard_values.sources_of(item)

    def add_records(self, records: Iterable[tuple[str, Record]]) -> None:
        """Take in items that are not in the folder, each by a name for its file and a record with a path."""
        for name, record in records:
            self._put(name, Item(self, self.database, str(record.path), record, name))
        self._reapply_standard_values()

    def update_item(self, item: Item, fields: Mapping[str, object]) -> Item:
        from tasktree.content.edit.items import update_item

        return self._written(update_item(self.folder, item.file, item.path, fields, self.language))

    def create_item(self, parent: Item, name: str, fields: Mapping[str, object]) -> Item:
        from tasktree.content.edit.items import ItemExistsError, create_item

        # A serialized item of that name may lie in any folder, so the tree is checked for a clash.
        if (other := self.get(f"{parent.path}/{name}")) and other._own.serialized and other.file:
            raise ItemExistsError(
                f"{name!r} exists already, as {short_path(other.file)}; choose another name."
            )
        parent_file = None if parent._layer else parent.file
        return self._written(create_item(self.folder, parent.path, parent_file, name, fields))

    def read_alone(self, file: Path) -> Item | None:
        """A file's item as it is on disk, without a scan and without changing the tree."""
        for layer, scanner in enumerate(self._scanners):
            if file.is_relative_to(scanner.root):
                try:
                    loaded = files.load(file, self.language)
                except OSError:
                    return None
                return self._item(layer, str(file), loaded.record, loaded.fingerprint)
        return None

    def _refresh_if_stale(self) -> None:
        if self.stale:
            self.refresh()

    def _written(self, file: Path) -> Item:
        if self._refreshed:
            self._read([file], settle=False)
        item = self._index.of_file(str(file)) or self.read_alone(file)
        if item is None:
            raise TasktreeError(f"{short_path(file)} was written, but cannot be read back as an item.")
        return item

    def _read(self, hints: Collection[Path] | None, settle: bool) -> set[Path]:
        unsettled = set()
        for layer, scanner in enumerate(self._scanners):
            found = scanner.scan(hints)
            for name in found.gone:
                self._drop(name)
            for name, stamp in found.files.items():
                if stamp is None or self._stamps.get(name) != stamp:
                    try:
                        self._take(name, layer, self._load(name, settle))
                    except FileNotFoundError:
                        self._drop(name)
                    except files.Unsettled:
                        unsettled.add(Path(name))
            for name, empty in found.empty.items():
                self._index.set_empty_folder(name, full_path(name[len(scanner.root) :]) if empty else None)
        self._reapply_standard_values()
        return unsettled

    def _load(self, name: str, settle: bool) -> files.ParsedFile:
        old = self._index.items.get(name)
        try:
            return files.load(name, self.language, old._fingerprint if old else None, settle=settle)
        except FileNotFoundError:
            raise
        except OSError as error:
            # An unreadable file's item keeps its identity, and is tried again at each refresh.
            message = f"the file cannot be read ({error.strerror}); check its permissions."
            problems = (Problem(Path(name), None, message),)
            record = dataclasses.replace(old._own if old else Record(), readable=False, problems=problems)
            return files.ParsedFile(None, None, record, old is not None and old._own.problems == problems)

    def _take(self, name: str, layer: int, loaded: files.ParsedFile) -> None:
        self._stamps[name], fingerprint, record, same = loaded
        if not same:
            self._damaged.pop(name, None)
            if record is None and name.lower().endswith(".item"):
                message = "the file does not start with ----item----, and is not read; serialize it again."
                self._damaged[name] = Problem(Path(name), 1, message, "warning")
            self._put(name, self._item(layer, name, record, fingerprint))

    def _put(self, name: str, item: Item | None) -> None:
        self._standard_values.notice(name, self._index.put(name, item), item)
        if item and (record := item._own).serialized and record.template and record.template_name:
            self._template_names[record.template] = record.template_name

    def _drop(self, name: str) -> None:
        if name in self._stamps:
            del self._stamps[name]
            self._damaged.pop(name, None)
            self._put(name, None)

    def _reapply_standard_values(self) -> None:
        """Replace the items whose standard values have changed, so that they count as changed too."""
        if templates := self._standard_values.take_changed():
            for name, old in list(self._index.items.items()):
                if old.template in templates:
                    new = copy.copy(old)
                    new._set_record(old._own, old._fingerprint)
                    self._index.put(name, new)

    def _item(self, layer: int, name: str, record: Record | None, fingerprint: bytes | None) -> Item | None:
        if record is None or (record.database and record.database.casefold() != self.database.casefold()):
            return None
        path = record.path or full_path(name[len(self._scanners[layer].root) :].rpartition(".")[0])
        return Item(self, self.database, path, record, name, layer=layer, fingerprint=fingerprint)


def _names(items: list[Item]) -> str:
    return ", ".join(sorted(short_path(item.file) for item in items if item.file))


def _is_other_tools_file(item: Item, *, in_checkout: bool) -> bool:
    """Whether a faulty file belongs to another tool, as a compose file does, and so is not reported.

    `in_checkout`: Sitecore wrote files here.
    """
    record = item._own
    if record.serialized or record.id or not _ITEM_FIELDS.isdisjoint(record.fields):
        return False
    top, _, below = fold(item.path).removeprefix("/sitecore/").partition("/")
    if below and top in _ITEM_FOLDERS:
        return False
    if _OTHER_NAMES.fullmatch(item.name) or not _OTHER_FIELDS.isdisjoint(record.fields):
        return True
    # Items' fields are mostly capitalized, and the keys of other tools hardly ever.
    is_empty = record.readable and not record.fields
    if not in_checkout or is_empty or any(name[:1].isupper() for name in record.fields):
        return False
    return item.file is not None and _is_usable_elsewhere(item.file)


def _is_usable_elsewhere(file: Path) -> bool:
    """Whether it is YAML of any shape, or a template for some. What no tool could read is a broken item."""
    import yaml

    try:
        with file.open("rb") as stream:
            data = stream.read(HANDWRITTEN_LIMIT + 1)
        if len(data) > HANDWRITTEN_LIMIT or _PLACEHOLDER.search(data):
            return True
        for _ in yaml.parse(data, yaml.CBaseLoader):
            pass
    except (OSError, yaml.YAMLError):
        return False
    return True
