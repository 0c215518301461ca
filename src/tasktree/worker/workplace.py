"""The site as a worker knows it: its code, its trees and, when asked for, its settings and store."""

from __future__ import annotations

import contextlib
import functools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from tasktree.content.view import View
from tasktree.errors import TasktreeError
from tasktree.worker import loading
from tasktree.worker.code import Code

if TYPE_CHECKING:
    from tasktree.settings import Settings
    from tasktree.store.database import Store


class Workplace:
    def __init__(self, line: bytes) -> None:
        """`line` is what `specs.setup_of` made."""
        self._setup = setup = json.loads(line)
        self.code = Code(setup["code"])
        self.events: dict[str, list[tuple[str, str]]] = setup["events"]
        self.pipeline: list[tuple[str, str]] = setup["pipeline"]
        self.agents: dict[str, dict[str, Any]] = setup["agents"]
        self.importing: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
        """Wraps the first import of each Type."""
        self._views: dict[str, View] = {}
        self._found: dict[str, object] = {}

    def enter(self) -> None:
        """Make this process one that runs the site's code."""
        os.environ["TASKTREE_CONFIG"] = self._setup["config"]
        os.chdir(os.path.dirname(self._setup["config"]))
        self.code.install()

    @functools.cached_property
    def settings(self) -> Settings:
        import base64
        import pickle

        return cast("Settings", pickle.loads(base64.b64decode(self._setup["settings"])))

    @functools.cached_property
    def store(self) -> Store:
        from tasktree.scheduling.access import store_of

        return store_of(self.settings)

    def folder(self, database: str) -> str:
        return cast(str, self._setup["databases"][self._known(database)][0])

    def view(self, database: str | None) -> View:
        name = self._known(database or self._setup["default_database"])
        if name not in self._views:
            folder, overlays = self._setup["databases"][name]
            self._views[name] = View(name, Path(folder), self._setup["language"], list(map(Path, overlays)))
        return self._views[name]

    def expire_views(self) -> None:
        for view in self._views.values():
            view.expire()

    def find(self, type_name: str, method: str | None, default: str = "Execute") -> loading.Target:
        if type_name not in self._found:
            with self.importing():
                self._found[type_name] = loading.find_type(type_name, self._setup["types"])
        return loading.find_method(self._found[type_name], type_name, method, default)

    def _known(self, database: str) -> str:
        databases = self._setup["databases"]
        for name in databases:
            if name.casefold() == database.casefold():
                return cast(str, name)
        raise TasktreeError(
            f"There is no database {database!r}; the config's `databases` has {', '.join(databases)}."
        )
