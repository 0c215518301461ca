"""The site's own Python: put on the import path, and checked for edits before each job.

A worker whose modules have changed is replaced, not reloaded. Looking at the files that were really
imported needs no file events, and costs nothing for the rest of a large `code` folder.
"""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Sequence
from importlib import machinery
from types import ModuleType

from tasktree.host import clock

_Stamp = tuple[int, int, int, int] | None
_INSTALLED = {"site-packages", "dist-packages"}


class SiteCode:
    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = list(folders)
        self._links: dict[str, tuple[int, int] | None] = {}
        """The paths that lead through a link, each with the folder that it led to."""
        self._stamps: dict[str, _Stamp] = {}
        self._of_template: dict[str, _Stamp] = {}
        self._modules_of_template: list[ModuleType] = []
        self._last_of_template = ""
        """The name of the last module that the template imported."""
        self._check_after = 0.0

    def install(self) -> None:
        stamps = self._stamps

        class Loader(machinery.SourceFileLoader):
            def get_data(self, path: str) -> bytes:
                stamp = stamps.setdefault(self.path, _stamp(self.path))
                # Python trusts its cache if size and second agree, which two quick saves can satisfy.
                if path.endswith(".pyc") and stamp and os.stat(path).st_mtime_ns <= stamp[3]:
                    raise FileNotFoundError(path)
                return super().get_data(path)

        folders = list(map(self.resolved, self._folders))
        own = tuple(os.path.join(folder, "") for folder in folders)

        def finder(path: str) -> machinery.FileFinder:
            if not os.path.join(path, "").startswith(own) or _INSTALLED.intersection(path.split(os.sep)):
                raise ImportError
            if os.path.isfile(path):  # A zip file.
                raise ImportError
            return machinery.FileFinder(
                path,
                (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
                (Loader, machinery.SOURCE_SUFFIXES),
                (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
            )

        sys.path_hooks.insert(0, finder)
        sys.path_importer_cache.clear()
        sys.path[:] = [*folders, *map(self.resolved, sys.path)]

    def resolved(self, folder: str) -> str:
        """The folder's path without links, so that a job keeps its release when a deploy swaps one.

        After the swap, the code counts as changed.
        """
        real = os.path.realpath(folder)
        if real != folder:
            self._links[folder] = _identity(real)
        return real

    def is_own(self, file: str) -> bool:
        """Whether this file was imported as part of the site's code."""
        return file in self._stamps

    def watch(self, module: ModuleType | None) -> None:
        """Count a module as the site's, though it may lie outside the `code` folders."""
        if module and (file := getattr(module, "__file__", None)):
            self._stamps.setdefault(file, _stamp(file))

    def modules(self) -> list[ModuleType]:
        """The site's modules, newest first. Looking at all of the template's would copy much of its memory."""
        names = list(itertools.takewhile(self._last_of_template.__ne__, reversed(sys.modules)))
        later = [each for each in map(sys.modules.get, names) if type(each) is ModuleType]
        return [
            each for each in later if self.is_own(vars(each).get("__file__", ""))
        ] + self._modules_of_template

    def note_template(self) -> None:
        """Remember the files imported so far, which every worker forked from this process inherits."""
        self._of_template = dict(self._stamps)
        self._modules_of_template, self._last_of_template = self.modules(), next(reversed(sys.modules))

    def template_has_changed(self) -> bool:
        return self._differs_from(self._of_template)

    def has_changed(self) -> bool:
        began = clock.monotonic()
        if began < self._check_after:
            return False
        changed = self._differs_from(self._stamps)
        # In a burst of jobs, spend no more than a fiftieth of the time on this.
        self._check_after = 0 if changed else began + min(50 * (clock.monotonic() - began), 0.1)
        return changed

    def _differs_from(self, stamps: dict[str, _Stamp]) -> bool:
        is_swapped = any(_identity(path) != folder for path, folder in self._links.items())
        return is_swapped or any(_stamp(path) != stamp for path, stamp in list(stamps.items()))


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
