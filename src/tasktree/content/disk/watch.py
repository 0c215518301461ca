"""Tells which files may have changed.

These hints may be late, wrong or missing. The agent's periodic pass over all files finds what they miss.
"""

from __future__ import annotations

import contextlib
import errno
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from tasktree.host import system
from tasktree.host.clock import monotonic

DEBOUNCE = 0.05
POLL = 3.0  # Seconds between looks at everything while the system gives no watches.
_MOST_HINTS = 10_000
_MOST_WATCHES = 256  # Each costs a thread. Only links to that many separate folders come near it.

# Opening, reading and closing are not asked for, so that reading the tree causes no events.
_EDITS: list[type[events.FileSystemEvent]] = [events.FileModifiedEvent, events.FileAttribEvent]
# Logs and jobs' files lie beside the config. To avoid an event for each write there, ask only for closed files.
_SAVES = [events.FileClosedEvent, events.FileAttribEvent] if system.REPORTS_CLOSED_FILES else _EDITS
_MOVES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
]
_MOST_LINKS = 40  # The kernel's own limit on links in one path.
_IGNORED = frozenset({"__pycache__", "node_modules"})


class Watcher(events.FileSystemEventHandler):
    """Watches `folders` with all below them, and single `files`. Any of them may be missing or a link.

    `notify` is called on another thread with the paths to read again, or None for everything.
    """

    def __init__(
        self,
        folders: Sequence[Path],
        files: Sequence[Path],
        notify: Callable[[set[Path] | None], None],
        warn: Callable[[str], None],
    ) -> None:
        self._folders, self._files, self._notify, self._warn = list(folders), list(files), notify, warn
        self._observer = Observer()
        self._quota_errors = _QuotaErrors(self._start_polling)
        self._thread = threading.Thread(target=self._run, name="tasktree-watch", daemon=True)
        self._plan = WatchPlan((), ())
        self._watches: dict[str, tuple[ObservedWatch, tuple[int, int, bool]]] = {}
        self._polling = self._warned = False
        self._stopped, self._wake = threading.Event(), threading.Event()
        self._lock = threading.Lock()  # Guards what follows.
        self._hints: set[Path] = set()
        self._moved: set[str] = set()
        self._everything = self._replan = False

    def start(self) -> None:
        """Begin. Changes made after this returns are reported."""
        logging.getLogger("watchdog").addHandler(self._quota_errors)
        self._observer.start()
        self._update_watches(set())
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()
        if self._observer.is_alive():
            self._observer.stop()
            self._observer.join()
        logging.getLogger("watchdog").removeHandler(self._quota_errors)

    def repair(self) -> None:
        """Ask the watcher's thread to check the watches against the folders. Returns at once."""
        with self._lock:
            self._replan = True
        self._wake.set()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        """Called by watchdog, on its own thread."""
        plan = self._plan
        places = [os.fsdecode(place) for place in (event.src_path, event.dest_path) if place]
        hints = {hint for place in places for hint in plan.hints(place)}
        moved = [
            place
            for place in places
            if type(event) in _MOVES and (hints or place in self._watches)  # A watch's own folder may go.
        ]
        lost = isinstance(event, events.EventsLostEvent)
        if hints or moved or lost:
            with self._lock:
                self._hints |= hints
                self._moved.update(moved)
                self._everything |= lost
                self._replan |= lost
            self._wake.set()

    def _start_polling(self, reason: str) -> None:
        self._polling = True
        self._wake.set()
        if not self._warned:
            self._warned = True
            self._warn(
                f"Cannot watch files for changes ({reason}), so they are checked every {POLL:g} seconds. "
                "On Linux, raise fs.inotify.max_user_watches and fs.inotify.max_user_instances."
            )

    def _run(self) -> None:
        poll_at = monotonic() + POLL
        while not self._stopped.is_set():  # The `clear` below may have undone the wake-up from `stop`.
            self._wake.wait(max(0, poll_at - monotonic()) if self._polling else None)
            if self._stopped.wait(DEBOUNCE):
                return
            self._wake.clear()
            with self._lock:
                hints, moved, everything, replan = self._hints, self._moved, self._everything, self._replan
                self._hints, self._moved, self._everything, self._replan = set(), set(), False, False
            if self._polling and monotonic() >= poll_at:
                everything, poll_at = True, monotonic() + POLL
            if replan or any(map(self._changes_plan, moved)):
                hints |= self._update_watches(moved)
            if everything or len(hints) > _MOST_HINTS or not hints.isdisjoint(self._folders):
                self._notify(None)
            elif hints:
                self._notify(hints)

    def _changes_plan(self, place: str) -> bool:
        if place in self._plan.decisive_places or place in self._watches or os.path.islink(place):
            return True
        return bool(links_below(Path(place)))

    def _update_watches(self, moved: set[str]) -> set[Path]:
        """Bring the watches up to date. Returns the paths that may have changed while they were not watched."""
        earlier, self._plan = self._plan, WatchPlan(self._folders, self._files)
        wanted: dict[str, tuple[int, int, bool]] = {}
        for folder, deep in self._plan.watches().items():
            with contextlib.suppress(OSError):
                status = os.stat(folder)
                wanted[folder] = status.st_dev, status.st_ino, deep
        alive = {emitter.watch for emitter in self._observer.emitters if emitter.is_alive()}
        for folder, (watch, identity) in list(self._watches.items()):
            # A new folder often gets the inode of the one just deleted. After the system ran out of
            # watches, any watch may be missing some of its subfolders.
            if wanted.get(folder) != identity or folder in moved or watch not in alive or self._polling:
                self._observer.unschedule(watch)
                del self._watches[folder]
        self._polling = False
        unseen = {
            path
            for place in self._plan.decisive_places.keys() - earlier.decisive_places
            for path in self._plan.decisive_places[place]
        }
        for folder in sorted(wanted.keys() - self._watches):
            if len(self._watches) >= _MOST_WATCHES:
                self._start_polling(f"links lead to more than {_MOST_WATCHES} separate folders")
                break
            try:
                kinds = [*(_EDITS if wanted[folder][2] else _SAVES), *_MOVES, events.EventsLostEvent]
                watch = self._observer.schedule(self, folder, recursive=wanted[folder][2], event_filter=kinds)
            except (FileNotFoundError, NotADirectoryError):
                self.repair()  # The folder was removed after the plan was made.
            except (OSError, RuntimeError) as error:
                self._start_polling(str(error))
            else:
                self._watches[folder] = watch, wanted[folder]
                unseen |= self._plan.covered_by(folder)
        return unseen


class _QuotaErrors(logging.Handler):
    """watchdog's log is the only place where it tells of a quota that runs out after a watch began."""

    def __init__(self, report: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._report = report

    def emit(self, record: logging.LogRecord) -> None:
        for detail in record.args or ():
            if isinstance(detail, OSError) and detail.errno in (errno.ENOSPC, errno.EMFILE):
                self._report(str(detail))


class WatchPlan:
    """Which real folders to watch so that every change to some paths is seen, symbolic links included.

    Made from the links as they are now. Events name real paths; hints name them as the caller does.
    """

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
