"""The site as a worker knows it: its settings, its code and its trees."""

from __future__ import annotations

import functools
import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from tasktree.api.status import JobInfo
from tasktree.content import internals
from tasktree.content.item import SAVED, Item
from tasktree.content.view import View
from tasktree.errors import TasktreeError
from tasktree.protocol import Setup
from tasktree.protocol.specs import ScheduleSpec
from tasktree.settings import Settings
from tasktree.worker import loading
from tasktree.worker.code import SiteCode
from tasktree.worker.failures import explain

_Kind = TypeVar("_Kind", bound=Item)


class Workplace:
    def __init__(self, setup: Setup) -> None:
        self.settings: Settings = pickle.loads(setup.settings)
        self.code = SiteCode(list(map(os.fsdecode, setup.code)))
        self.agents = {agent.name: agent.parameters for agent in self.settings.plain_agents}
        self.is_preloaded = not setup.has_preloads
        self.overlays = [Path(os.fsdecode(folder)) for folder in setup.overlays]
        self._databases = {
            name.casefold(): (name, str(path)) for name, path in self.settings.databases.items()
        }
        self._views: dict[str, View] = {}
        self._found: dict[tuple[str, str | None, str], loading.Target] = {}
        self.python_name = functools.cache(lambda text: loading.mapped_type(text, self.settings.types))
        """The Python name that a Type stands for."""
        self._import = functools.cache(lambda text: loading.find_type(text, self.settings.types))

    def enter(self) -> None:
        """Make this process one that runs the site's code."""
        os.chdir(folder := self.code.resolved(str(self.settings.folder)))
        os.environ["TASKTREE_CONFIG"] = str(self.settings.file)
        os.environ["PWD"] = folder
        own, path = os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)
        if path.partition(os.pathsep)[0] != own:
            os.environ["PATH"] = f"{own}{os.pathsep}{path}"
        if self.settings.django:
            os.environ["DJANGO_SETTINGS_MODULE"] = self.settings.django
        self.code.install()

    def view(self, database: str | None) -> View:
        name, folder = self._database(database or self.settings.default_database)
        if name not in self._views:
            overlays = self.overlays if name == self.settings.default_database else []
            self._views[name] = View(name, Path(folder), self.settings.language, overlays)
        return self._views[name]

    def restored(self, database: str, packed: dict[str, Any], kind: type[_Kind]) -> _Kind:
        """A job's schedule or command, from the snapshot in its spec."""
        view, file = self.view(database), packed["file"]
        if not file.startswith(("/", SAVED)):  # A feature's files are outside the folder, with whole paths.
            file = f"{self._database(database)[1]}/{file}"
        if "fields" not in packed:  # It was too large to carry.
            packed = internals.snapshot(view.select([packed["name"]], None, {packed["name"]: file})[0])
        return view.restore(packed | {"file": file}, kind)

    def selected(self, spec: ScheduleSpec, schedule: Item) -> list[Item]:
        """The items that the schedule's `Items` selects."""
        if not spec.items:
            return []
        folder = self._database(schedule.database)[1]
        places = {name: os.path.join(folder, place) for name, place in spec.places.items()}
        at_home = schedule.database == spec.database
        return self.view(schedule.database).select(spec.items, schedule, places if at_home else None)

    def expire_views(self) -> None:
        for view in self._views.values():
            view.expire()

    def find(self, type_name: str, method: str | None, default: str = "Execute") -> loading.Target:
        if target := self._found.get((type_name, method, default)):
            return target
        target = loading.find_method(self._import(type_name), type_name, method, default)
        # A partial holds the context of one job, and must not be cached for the next.
        if not isinstance(target.owner, functools.partial):
            self._found[type_name, method, default] = target
        return target

    def fire(self, event: str, job: JobInfo) -> Iterator[str]:
        """Call the config's handlers of an event in order, and yield an account of each that fails."""
        for each in self.settings.events[event]:
            try:
                handler = self.find(each.type, each.method).bind()
                loading.call(handler, *loading.leading(handler, (job,)))
            except BaseException as error:
                yield f"{each.type}: {explain(error).reason}"

    def _database(self, name: str) -> tuple[str, str]:
        if found := self._databases.get(name.casefold()):
            return found
        known = ", ".join(self.settings.databases)
        raise TasktreeError(f"There is no database {name!r}; the config's `databases` has {known}.")
