"""The files that a source's items become in one database of the site."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from tasktree.content.edit import locations
from tasktree.content.edit.items import render_item
from tasktree.content.formats.record import record_of
from tasktree.content.item import Item
from tasktree.content.names import parse_guid, path_key
from tasktree.content.selection import select
from tasktree.content.tree import Tree
from tasktree.errors import TasktreeError, short_path
from tasktree.importer.agents import Agents, is_below
from tasktree.importer.choosing import SITECRON, choose, named_parts
from tasktree.importer.converting import Conversion, is_sitecron
from tasktree.importer.report import Kind
from tasktree.settings.kinds import METHOD, TYPE
from tasktree.settings.model import SCHEDULE_ROOT
from tasktree.tasks.commands import Commands, Reference, read_command
from tasktree.tasks.reading import read_schedule

# A running agent reads each file as it appears, so a schedule comes after all that it needs.
_TURN = {"item": 0, "command": 1, "schedule": 2}


@dataclass(frozen=True, slots=True)
class NewItem:
    kind: Kind
    path: str
    file: Path
    data: bytes
    notes: list[str]


class ItemPlanner:
    """Writes nothing. What is present or cannot come goes into the report; the rest is the plan."""

    def __init__(self, source: Tree, database: str, agents: Agents) -> None:
        self._source, self._database, self._agents = source, database, agents
        self._settings, self._report = agents.settings, agents.report
        self._site = Tree(database, self._settings.databases[database], self._settings.language)
        self._site.refresh()
        self._commands = Commands(self._site)
        for item in self._site.walk():
            self._commands.notice(item, path_key(item.path), present=True)
        self._paths: dict[Item, str] = {}  # Where the source's items are, or will be, in the site.
        self._taken: set[str] = set()
        self._by_id: dict[str | None, Item] = {}
        self._folders: dict[str, Path] = {}

    def plan(self) -> list[NewItem]:
        chosen = choose(self._source, lambda path: self._agents.covers(self._database, path))
        planned = []
        for item, kind in sorted(chosen.items(), key=lambda pair: _TURN[pair[1]]):
            try:
                if new := self._plan(item, kind):
                    planned.append(new)
            except TasktreeError as error:
                self._report.skip(kind, item.path, str(error))
        if rest := sum(item.file is not None and item not in chosen for item in self._source.walk()):
            self._report.skip(
                "item",
                f"{rest:,} other item{'s' * (rest != 1)} of {self._source.database}",
                "no schedule needs them. A folder that holds no tasks is imported whole.",
            )
        return planned

    def _plan(self, item: Item, kind: Kind) -> NewItem | None:
        if item.id and (first := self._by_id.setdefault(item.id, item)) is not item:
            files = " and ".join(short_path(each.file) for each in (first, item) if each.file)
            raise TasktreeError(f"{files} have the same ID, {item.id}; only the first counts.")
        if present := self._site.get(item.id or ""):
            self._paths[item] = present.path
            self._taken.add(path_key(present.path))
            self._report.add(kind, present.path, "present", present.file)
            if present.serialized:  # It lies in the tree as Sitecore wrote it, and may lack its Python.
                self._provide_for(present, kind)
            return None

        conversion = Conversion(item, kind)
        parent = self._paths.get(item.parent or item, item.path.rpartition("/")[0])
        name = item.name
        if path_key(f"{parent}/{name}") in self._taken:
            name = f"{name} ({str(item.id)[1:9]})"
            conversion.notes.append(f"it shared its name with a sibling, and is now {name}.")
        path = f"{parent}/{name}"
        file = self._file(parent, name)
        if kind == "schedule":
            self._convert_schedule(item, conversion)
        comment = "".join(
            f"# {note[0].upper()}{note[1:]}\n" for note in conversion.notes if note.isprintable()
        )
        data = render_item(conversion.fields, file, comment)
        self._paths[item] = path
        self._taken.add(path_key(path))
        converted = Item(self._source, self._database, path, record_of(conversion.fields, {}, file), file)
        self._provide_for(converted, kind)
        return NewItem(kind, path, file, data, conversion.notes + self._faults(item, converted, kind))

    def _file(self, parent: str, name: str) -> Path:
        locations.check_name(name)
        if path_key(parent) not in self._folders:
            above, _, last = parent.rpartition("/")
            known = self._folders.get(path_key(above)) if above else None
            folder = locations.folder_for(self._site.folder, parent)
            # A folder that is yet to be made has the spelling that the plan first gave it.
            self._folders[path_key(parent)] = known / last if known and not known.exists() else folder
        file = self._folders[path_key(parent)] / f"{name}.yaml"
        other = self._site.get(f"{parent}/{name}")
        if in_the_way := (other and other.file) or (file if os.path.lexists(file) else None):
            raise TasktreeError(
                f"{short_path(in_the_way)} is another item with this path; nothing is overwritten."
            )
        return file

    def _convert_schedule(self, item: Item, conversion: Conversion) -> None:
        conversion.as_schedule(self._settings.time_zone, self._agents.polling(self._database, item.path))
        if parse_guid(item["Command"]) and (command := self._source.get(item["Command"])) in self._paths:
            conversion.set("Command", self._paths[command])

    def _provide_for(self, item: Item, kind: Kind) -> None:
        """See to the Python that a task names, and to an agent for the place where it lies."""
        if kind == "command" or (kind == "schedule" and is_sitecron(item)):
            with contextlib.suppress(ValueError):  # The item's notes tell of it.
                method = METHOD.parse(item["Method"].strip() or "Execute")
                self._agents.skeletons.need(TYPE.parse(item["Type"].strip()), method)
        if kind == "schedule" and not self._agents.covers(self._database, item.path):
            for root in (SITECRON, SCHEDULE_ROOT):
                if is_below(item.path, root):
                    self._agents.add_root(self._database, root)

    def _faults(self, original: Item, item: Item, kind: Kind) -> list[str]:
        """Why it will not run as it stands."""
        if kind == "item":
            return []
        if kind == "command":
            return [problem.message for problem in read_command(item).problems]
        schedule = read_schedule(item, item.path, self._database, self._settings, self._reference)
        faults = [
            f"it is invalid until this is mended: {each.message}"
            if each.severity == "error"
            else each.message
            for each in schedule.problems
        ]
        if not self._agents.covers(self._database, item.path):
            faults.append("it lies outside every schedule root, so it does not run; move it or add an agent.")
        for part in named_parts(item["Items"]):
            if not any(_selects(tree, part, original) for tree in (self._source, self._site)):
                faults.append(f"Items: neither the source nor the site has {part:.200}; import or create it.")
        return faults

    def _reference(self, text: str) -> Reference:
        coming = self._source.get(text)
        if coming in self._paths and coming is not None:
            return Reference(read_command(coming))
        return self._commands.resolve(text, self._settings.file)


def _selects(tree: Tree, part: str, context: Item) -> bool:
    try:
        return bool(select(tree, part, context))
    except TasktreeError:
        return False
