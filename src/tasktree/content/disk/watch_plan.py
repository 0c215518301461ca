"""Which real folders to watch so that every change to some paths is seen, symbolic links included."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

_MOST_LINKS = 40  # The kernel's own limit on links in one path.
_IGNORED = frozenset({"__pycache__", "node_modules"})


class WatchPlan:
    """Made from the links as they are now. Events name real paths; hints name them as the caller does."""

    def __init__(self, folders: Sequence[Path], files: Sequence[Path]) -> None:
        self._trees: defaultdict[str, set[Path]] = defaultdict(set)
        # The places that decide what a path leads to: each link on the way, and its end.
        self.decisive_places: defaultdict[str, set[Path]] = defaultdict(set)
        for file in files:
            self._add_path(file)
        for folder in folders:
            self._add_tree(folder)

    def watches(self) -> dict[str, bool]:
        """The folders to watch, each with whether that includes all below it."""
        wanted = dict.fromkeys(map(os.path.dirname, self.decisive_places), False) | dict.fromkeys(
            self._trees, True
        )
        if not wanted.get(os.sep):
            wanted.pop(os.sep, None)  # On macOS that would bring every event of the machine.
        return {
            folder: deep
            for folder, deep in wanted.items()
            if not any(above in self._trees for above in _ancestors(folder))
        }

    def hints(self, real: str) -> set[Path]:
        """The paths to read again after an event at a real path."""
        found = set(self.decisive_places.get(real, ()))
        for above in _ancestors(real):
            if above in self._trees:
                parts = real[len(above) :].strip(os.sep).split(os.sep)
                if not any(map(_is_ignored, parts)):
                    found.update(folder.joinpath(*parts) for folder in self._trees[above])
        return found

    def covered_by(self, real: str) -> set[Path]:
        """The paths whose changes a watch on this folder reports."""
        return {
            path
            for place, paths in self.decisive_places.items()
            if place == real or real in _ancestors(place)
            for path in paths
        }

    def _add_path(self, path: Path) -> str:
        places = list(_resolution_of(path))
        for place in places:
            self.decisive_places[place].add(path)
        return places[-1]

    def _add_tree(self, folder: Path) -> None:
        pending, walked = [folder], set()
        while pending:
            path = pending.pop()
            real = self._add_path(path)
            # A link to a folder above itself is a loop.
            if os.path.isdir(real) and not any(os.path.realpath(up) == real for up in path.parents):
                self._trees[real].add(path)
                if real not in walked:
                    walked.add(real)
                    pending += links_below(path)


def links_below(folder: Path) -> list[Path]:
    links, pending = [], [str(folder)]
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_symlink():
                    if not _is_ignored(entry.name):
                        links.append(Path(entry.path))
                elif entry.is_dir() and not _is_ignored(entry.name):
                    pending.append(entry.path)
    return links


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or name in _IGNORED


def _ancestors(path: str) -> Iterable[str]:
    while (above := os.path.dirname(path)) != path:
        yield (path := above)


def _resolution_of(path: Path) -> Iterator[str]:
    """Each link on the way to a path, then its real place or the first part of it that is missing."""
    place, rest, links = os.sep, list(path.absolute().parts), 0
    while rest and links < _MOST_LINKS:
        place = os.path.normpath(os.path.join(place, rest.pop(0)))
        try:
            target = os.readlink(place)
        except OSError:
            if not os.path.isdir(place):
                break
        else:
            yield place
            place, rest, links = os.path.dirname(place), [*Path(target).parts, *rest], links + 1
    yield place
