"""The site as a worker knows it: its settings, its code and its trees."""

from __future__ import annotations

import functools
import os
import pickle
import sys
from pathlib import Path

from tasktree.content.view import View
from tasktree.errors import TasktreeError
from tasktree.protocol import Setup
from tasktree.settings import Settings
from tasktree.worker import loading
from tasktree.worker.code import SiteCode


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

    def folder(self, database: str) -> str:
        return self._database(database)[1]

    def view(self, database: str | None) -> View:
        name, folder = self._database(database or self.settings.default_database)
        if name not in self._views:
            overlays = self.overlays if name == self.settings.default_database else []
            self._views[name] = View(name, Path(folder), self.settings.language, overlays)
        return self._views[name]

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

    def _database(self, name: str) -> tuple[str, str]:
        if found := self._databases.get(name.casefold()):
            return found
        known = ", ".join(self.settings.databases)
        raise TasktreeError(f"There is no database {name!r}; the config's `databases` has {known}.")
