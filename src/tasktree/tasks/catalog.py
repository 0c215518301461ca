"""Every schedule of a site, from its trees and its config."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tasktree.content.item import SAVED, Item
from tasktree.content.names import fold, full_path, path_key
from tasktree.content.tree import Changes, Tree
from tasktree.errors import Problem
from tasktree.host.garbage import collector_paused
from tasktree.settings import Settings
from tasktree.store import saved_schedules
from tasktree.store.database import Store
from tasktree.store.saved_schedules import SavedRow
from tasktree.tasks import cycles, naming, saved
from tasktree.tasks.chains import Chains
from tasktree.tasks.commands import Command
from tasktree.tasks.database import Database
from tasktree.tasks.features import Feature
from tasktree.tasks.fields import problem_at
from tasktree.tasks.naming import UnknownScheduleError as UnknownScheduleError
from tasktree.tasks.reading import is_schedule, read_function, read_plain_agent, when_field
from tasktree.tasks.schedule import Schedule


@dataclass(slots=True)
class CatalogChanges:
    changed: list[Schedule] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unsettled: set[Path] = field(default_factory=set)


class Catalog:
    """Empty until the first `refresh`. `features` are the active ones."""

    def __init__(
        self,
        settings: Settings,
        features: Sequence[Feature] = (),
        saved_rows: Iterable[SavedRow] = (),
    ) -> None:
        self.settings = settings
        self.features = tuple(features)
        overlays = {settings.default_database: [feature.content for feature in features]}
        self.trees = {
            name: Tree(name, folder, settings.language, overlays.get(name, ()))
            for name, folder in settings.databases.items()
        }
        self.schedules: dict[str, Schedule] = {}
        self.chains = Chains(self.schedules, self.trees)
        self.saved: dict[str, SavedRow] = {}
        """The saved schedules, including those that a file hides, each under a made-up file name."""
        self._databases = {
            name: Database(name, tree, settings, self.saved) for name, tree in self.trees.items()
        }
        self.on_change: Callable[[CatalogChanges], None] = lambda _: None
        self._unread_rows = saved_rows
        self._function_keys: list[str] = []
        self._loaded = False

    def refresh(self, hints: Collection[Path] | None = None, *, settle: bool = False) -> CatalogChanges:
        """Read what changed among the hinted files and folders, or anywhere. The first call reads all."""
        if self._loaded:
            return self._take({name: tree.refresh(hints, settle=settle) for name, tree in self.trees.items()})
        agents = [read_plain_agent(each, self.settings) for each in self.settings.plain_agents]
        self._loaded = True
        with collector_paused():
            self._put_saved(self._unread_rows)
            self._unread_rows = ()
            return self._take(
                {name: tree.refresh(settle=settle) for name, tree in self.trees.items()}, agents
            )

    def tree_alone(self, database: str) -> Tree:
        """For a new catalog that is not used again: one tree with the saved items, without making any schedule."""
        with collector_paused():
            self._put_saved(self._unread_rows)
            self.trees[database].refresh()
        return self.trees[database]

    def update_saved(self, rows: Sequence[SavedRow], *, whole: bool = False) -> CatalogChanges:
        """Take in saved schedules that were written or deleted. With `whole`, there are no others."""
        if whole:
            old, places = self.saved, {row.place for row in rows}
            rows = [row for row in rows if old.get(SAVED + row.place) != row]
            rows += [row._replace(fields=None) for row in old.values() if row.place not in places]
        self._put_saved(rows)
        return self._take({name: tree.take_changes() for name, tree in self.trees.items()})

    def add_saved_named(self, store: Store, names: Iterable[str]) -> None:
        """For a catalog that lacks most saved schedules: read those that these names may mean."""
        for agent in self.settings.database_agents[:1]:
            root, places = f"{path_key(agent.schedule_root)}/", {}
            for name in names:
                name = fold(name).removeprefix(f"{fold(agent.database)}:")
                place = path_key(name).removeprefix(root).removeprefix("/sitecore/")
                # As in Schedules/Tenants/7/Import.
                places[place] = place.removeprefix(f"{root.split('/')[-2]}/")
            with store.read() as tx:
                rows = saved_schedules.at_places(tx, [*places, *places.values()])
                found = {row.place for row in rows}
                for place, end in places.items():
                    rows += [] if found & {place, end} else saved_schedules.ending_in(tx, end)
            self.update_saved([row for row in rows if SAVED + row.place not in self.saved])

    def add_saved_upstream(self, store: Store, keys: Collection[str]) -> None:
        """For a catalog that lacks most saved schedules: read those that these schedules run after, directly or not."""
        present, asked = self.schedules, set[str]()
        while True:
            reached = cycles.reached(keys, lambda key: present[key].upstream_keys)
            if not (names := {name for key in reached for name in present[key].after} - asked):
                return
            asked |= names
            self.add_saved_named(store, names)

    def add_saved_chains(self, store: Store) -> None:
        """For a catalog that lacks most saved schedules: read those that have an `After`, or are named in one."""
        with store.read() as tx:
            rows = saved_schedules.changes(tx, None)[0]
        self.update_saved([row for row in rows if saved.may_have(row, "After")])
        # A file's `After` can mean a saved schedule only if it names no file, and such a file has an error so far.
        steps = [key for key, each in self.schedules.items() if each.after and (each.saved or each.error)]
        self.add_saved_upstream(store, steps)

    def _put_saved(self, rows: Iterable[SavedRow]) -> None:
        for agent in self.settings.database_agents[:1]:
            tree, root = self.trees[agent.database], full_path(agent.schedule_root)
            for row in rows:
                name = SAVED + row.place
                if row.fields is not None:
                    self.saved[name] = row
                    tree.put_saved(name, saved.record_from(f"{root}/{row.path}", row.fields))
                elif self.saved.pop(name, None):
                    tree.put_saved(name, None)

    def _take(self, by_database: Mapping[str, Changes], agents: Iterable[Schedule] = ()) -> CatalogChanges:
        changes = CatalogChanges(list(agents))
        for name, found in by_database.items():
            changed, removed = self._databases[name].update(found.changed, found.removed)
            changes.changed += changed
            changes.removed += removed
            changes.unsettled |= found.unsettled
        changes.changed = self.chains.update(changes.changed, changes.removed)
        self.on_change(changes)
        return changes

    def use_functions(self, names: Collection[str]) -> None:
        """List these functions, which code has started as tasks, unless a file has their name."""
        for key in self._function_keys:
            del self.schedules[key]
        filed = {each.name.casefold() for each in self.schedules.values() if not each.saved} if names else ()
        functions = [read_function(name, self.settings) for name in names if name.casefold() not in filed]
        self.schedules.update((each.key, each) for each in functions)
        self.on_change(CatalogChanges(functions, self._function_keys))
        self._function_keys = [each.key for each in functions]

    def commands(self) -> list[Command]:
        """The command items of every database, whether or not a schedule uses them."""
        return [command for database in self._databases.values() for command in database.commands.all()]

    def problems(self, now: float) -> list[Problem]:
        """Every problem that can be found without importing users' code, each once, by file and line."""
        found = [problem for command in self.commands() for problem in command.problems]
        # A feature may be code alone, and a site may have plain agents alone.
        optional = [feature.content for feature in self.features]
        optional += [] if self.settings.database_agents else self.settings.databases.values()
        absent = {folder for folder in optional if not os.path.lexists(folder)}
        found += [each for tree in self.trees.values() for each in tree.problems() if each.file not in absent]
        warnings: dict[int, list[str]] = {}  # Equal strings share one recurrence.
        for schedule in self.schedules.values():
            if schedule.saved:
                continue
            found += schedule.problems
            found += self.chains.warnings(schedule, now)
            item, recurrence = schedule.item, schedule.timing.recurrence
            if item is not None and recurrence is not None and not schedule.follows:
                if id(recurrence) not in warnings:
                    warnings[id(recurrence)] = recurrence.warnings(now)
                found += [
                    problem_at(item, when_field(item), each, "warning") for each in warnings[id(recurrence)]
                ]
        found += self.strays()
        found += saved.labelled(each for each in self.schedules.values() if each.saved)
        return sorted(dict.fromkeys(found), key=lambda problem: (str(problem.file), problem.line or 0))

    def unreadable(self) -> dict[str, Problem]:
        """The problems of unreadable places at, above or below a schedule root, by "database:path/".

        Their schedules are missing from the catalog.
        """
        found = {}
        for agent in self.settings.database_agents:
            root = path_key(agent.schedule_root).rstrip("/") + "/"
            for path, problem in self.trees[agent.database].unreadable():
                place = path_key(path) + "/"
                if place.startswith(root) or root.startswith(place):
                    found[f"{agent.database}:{place}"] = problem
        return found

    def strays(self) -> list[Problem]:
        """A warning for each schedule that no agent will run, though it lies where schedules do."""
        found = dict(self._hidden_saved())
        if any(database.strays for database in self._databases.values()):
            # Another database may share the folder, or hold a published copy.
            served = {path_key(each.path) for each in self.schedules.values() if each.item is not None}
            for database in self._databases.values():
                for file, item in database.strays.items():
                    if path_key(item.path) not in served:
                        found.setdefault(
                            file, Problem(item.file, 1, _stray_message(item, database), "warning")
                        )
        return list(found.values())

    def saved_at(self, path: str) -> SavedRow | None:
        """The saved schedule with this full path, whether or not a file hides it."""
        if not self.saved:
            return None
        root = path_key(self.settings.database_agents[0].schedule_root)
        return self.saved.get(SAVED + path_key(path).removeprefix(f"{root}/"))

    def _hidden_saved(self) -> Iterable[tuple[str, Problem]]:
        for agent in self.settings.database_agents[:1] if self.saved else ():
            for item in self.trees[agent.database].items_of_files():
                if row := self.saved_at(item.path):
                    message = (
                        f"this file has the path of the saved schedule {item.path}, which does not run while the "
                        "file is there; rename the file, or drop the saved one with "
                        f"`tasktree delete {shlex.quote(row.path)} --recursive`."
                    )
                    yield row.place, Problem(item.file, 1, message, "warning")

    def find(self, name: str) -> Schedule:
        """Find a schedule by path, GUID, or a unique name or end of a path. `database:` may stand before it."""
        if name in self.schedules:
            return self.schedules[name]
        # A saved schedule's whole path is tried first, then the files, so that saving a schedule makes no name
        # ambiguous.
        saved_there = self._saved_named(name.strip())
        if saved_there and "/" in name:
            return saved_there
        unsaved = (each for each in self.schedules.values() if not each.saved)
        matches = naming.matching(name, unsaved, self.trees) or ([saved_there] if saved_there else [])
        matches = matches or naming.matching(name, self.schedules.values(), self.trees)
        if len(matches) == 1:
            return matches[0]
        raise UnknownScheduleError(
            naming.ambiguous_message(name, matches)
            if matches
            else naming.unknown_message(name, self.schedules.values())
        )

    def _saved_named(self, path: str) -> Schedule | None:
        """The saved schedule with this path, in full or from the schedule root on."""
        for agent in self.settings.database_agents[:1] if self.saved else ():
            whole = path if path.startswith("/") else f"{agent.schedule_root}/{path}"
            if (found := self.schedules.get(f"{agent.database}:{path_key(whole)}")) and found.saved:
                return found
        return None

    def below(self, path: str) -> list[Schedule]:
        """The schedules at or below a path, which may start at a schedule root, in order of path."""
        among, path = naming.in_database(path.strip(), self.schedules.values(), self.trees)
        roots = [] if path.startswith("/") else [each.schedule_root for each in self.settings.database_agents]
        starts = tuple(
            path_key(f"{root}/{path}" if root else path).rstrip("/") + "/" for root in ("", *roots)
        )
        found = [
            each for each in among if each.item is not None and (path_key(each.path) + "/").startswith(starts)
        ]
        return sorted(found, key=lambda schedule: (path_key(schedule.path), schedule.key))


def unreadable_message(places: Mapping[str, Problem]) -> str:
    first, *others = places.values()
    more = f" The same goes for {len(others):,} more." if others else ""
    return f"No schedule in {first.file} runs, since {first.message}{more}"


def _stray_message(item: Item, database: Database) -> str:
    if not database.agents:
        return (
            f"{item.path} never runs, as the database {database.name} has no agent; "
            f"add `- database: {database.name}` to scheduling.agents in the config."
        )
    if not is_schedule(item):
        return (
            f"{item.path} never runs, as it has none of a schedule's fields; "
            "say what runs with Type, Shell, Program or Command, and when with Schedule."
        )
    roots = " or ".join(dict.fromkeys(agent.schedule_root for agent in database.agents))
    return (
        f"{item.path} never runs, as it lies outside every schedule root; move it below {roots}, "
        f"or add an agent with `schedule_root: {item.path.rpartition('/')[0]}` to the config."
    )
