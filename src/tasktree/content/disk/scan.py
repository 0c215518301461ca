"""Finds the item files below one folder. A later scan can be limited to the paths that may have changed."""

from __future__ import annotations

import errno
import os
import re
import stat
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tasktree.content.disk.files import Stamp, stamp_of
from tasktree.content.formats import SUFFIXES
from tasktree.errors import Problem, Severity, short_path

# Leftovers with a suffix of their own (.swp, .bak, .orig) need no rule. These keep the file's suffix,
# or are folders: Office's, git mergetool's, Syncthing's, Dropbox's, and those of archivers, disks and package managers.
LEFTOVER = re.compile(
    r"^\.|^~|~$|^#.*#$|[._](?:BACKUP|BASE|LOCAL|REMOTE)[._]\d+\.\w+$|\.sync-conflict-\d|conflicted copy"
    r"|^(?:__MACOSX|__pycache__|node_modules|lost\+found|@eaDir)$"
)


@dataclass(slots=True)
class ScanResult:
    """The files found, with their stamps (None: read it anyway); those that are gone; and which folders are empty."""

    files: dict[str, Stamp | None] = field(default_factory=dict)
    gone: set[str] = field(default_factory=set)
    empty: dict[str, bool] = field(default_factory=dict)


class Scanner:
    """Follows symbolic links, but reads each real folder once. Paths are text, which is much faster."""

    def __init__(self, folder: Path) -> None:
        self.root = os.path.abspath(folder)
        self.problems: dict[str, Problem] = {}
        self._denied: set[Problem] = set()
        self._entries: dict[str, set[str]] = {}  # Each folder's item files and subfolders.
        self._first_names: dict[tuple[int, int], str] = {}

    def scan(self, hints: Iterable[Path] | None) -> ScanResult:
        """Look at these files and folders, or at everything."""
        found = ScanResult()
        targets = {self.root} if hints is None or not self._entries else self._targets(hints)
        for target in sorted(targets):
            if target in found.files or target in found.empty:
                continue
            if target == self.root:
                self._first_names.clear()
                self._walk(target, found)
            else:
                self._visit(target, found)
        found.gone.difference_update(found.files)
        return found

    def unreadable(self) -> list[Problem]:
        """The problems of the folders and files that may hold items but cannot be looked at."""
        self._denied.intersection_update(self.problems.values())
        return sorted(self._denied, key=str)

    def _targets(self, hints: Iterable[Path]) -> set[str]:
        targets = set()
        real_root = os.path.realpath(self.root)
        for hint in map(os.path.abspath, hints):
            if _within(self.root, hint) or _within(real_root, hint):
                return {self.root}
            base = next((base for base in (self.root, real_root) if _within(hint, base)), None)
            if base is not None and (target := self._target(hint[len(base) :].strip("/").split("/"))):
                targets.add(target)
        return targets

    def _target(self, names: list[str]) -> str | None:
        """What to look at for a hint: the hint itself, unless a folder on the way came or went."""
        path = self.root
        for name in names:
            if name.startswith(".."):  # Kubernetes swaps ..data, to which everything beside it links.
                return path
            if LEFTOVER.search(name):
                return None
            if path not in self._entries or not os.path.isdir(path):
                return path
            path = os.path.join(path, name)
        return path

    def _visit(self, path: str, found: ScanResult) -> None:
        parent = os.path.dirname(path)
        if parent not in self._entries:
            return
        entries = self._entries[parent]
        if entries <= {path}:  # The folder may have been, or have become, empty.
            self._walk(parent, found)
        elif os.path.isdir(path):
            entries.add(path)
            self._walk(path, found)
        else:
            self._forget(path, found)
            entries.discard(path)
            if os.path.lexists(path) and self._look_at_file(path, found):
                entries.add(path)
        if path in found.files:
            found.files[path] = None

    def _walk(self, top: str, found: ScanResult) -> None:
        waiting = deque([top])
        while waiting:
            folder = waiting.popleft()
            listing = self._listing(folder, found)
            if listing is None:
                continue
            entries = set()
            empty = True
            links = []
            for entry in listing:
                if LEFTOVER.search(entry.name):
                    continue
                empty = False
                path = entry.path
                if entry.is_dir(follow_symlinks=False):
                    waiting.appendleft(path)
                elif entry.is_symlink() and os.path.isdir(path):
                    links.append(path)
                elif folder not in self._entries and _is_plain_item(entry):
                    found.files[path] = None  # It is read in any case, which gives its stamp.
                else:
                    if path in self._entries:
                        self._forget(path, found)
                    if not self._look_at_file(path, found):
                        continue
                entries.add(path)
            # Links go last, so that a folder is found by its real name if it has one here.
            waiting += sorted(links)
            for path in self._entries.get(folder, entries) - entries:
                self._forget(path, found)
            self._entries[folder] = entries
            found.empty[folder] = empty

    def _listing(self, folder: str, found: ScanResult) -> list[os.DirEntry[str]] | None:
        """What a folder holds; None, with a problem noted, if it is not to be read."""
        severity: Severity = "error"
        try:
            if not _is_text(folder[len(self.root) :]):
                message = "the name is not UTF-8; rename the folder."
            elif self._is_loop(folder):
                message = "this symbolic link makes a loop, and is not followed; remove it."
            elif other := self._other_name(folder):
                severity = "warning"
                message = f"this is the folder {short_path(Path(other))} again, and is read only there."
            else:
                with os.scandir(folder) as entries:
                    listing = list(entries)
                self.problems.pop(folder, None)
                if folder not in self._entries:
                    found.gone.add(folder)  # It may have been a file.
                return listing
        except FileNotFoundError:
            if folder != self.root:
                self._forget(folder, found)
                return None
            message = "the folder does not exist; create it, or correct `databases` in the config."
        except OSError as error:
            self._forget(folder, found)
            message = f"the folder cannot be read ({error.strerror}); check it and its permissions."
            self._denied.add(self._report(folder, message))
            return None
        self._forget(folder, found)
        self._report(folder, message, severity)
        return None

    def _is_loop(self, folder: str) -> bool:
        if folder == self.root or not os.path.islink(folder):
            return False
        target = os.path.realpath(folder)
        return any(_within(os.path.realpath(path), target) for path in (os.path.dirname(folder), self.root))

    def _other_name(self, folder: str) -> str | None:
        status = os.stat(folder)
        identity = status.st_dev, status.st_ino
        first_name = self._first_names.get(identity, folder)
        still_there = first_name != folder and first_name in self._entries and os.path.isdir(first_name)
        if still_there and os.path.samefile(first_name, folder):
            return first_name
        self._first_names[identity] = folder
        return None

    def _look_at_file(self, path: str, found: ScanResult) -> bool:
        """Note a file or what is wrong with it. False if it is of no concern."""
        named_as_item = path.lower().endswith(SUFFIXES)
        self.problems.pop(path, None)
        try:
            status = os.stat(path)
        except OSError as error:
            if error.errno == errno.ELOOP:
                self._report(path, "this symbolic link makes a loop, and is not followed; remove it.")
            elif os.path.islink(path) and (named_as_item or "." not in os.path.basename(path)):
                self._report(path, "this symbolic link leads nowhere; mend or remove it.", "warning")
            elif named_as_item and error.errno != errno.ENOENT:
                message = f"the file cannot be read ({error.strerror}); check its permissions."
                self._denied.add(self._report(path, message))
            else:
                return False
        else:
            if not named_as_item:
                return False
            if not _is_text(path[len(self.root) :]):
                self._report(path, "the name is not UTF-8; rename the file.")
            elif not stat.S_ISREG(status.st_mode):
                self._report(path, "this is not a regular file, and is not read; remove it.", "warning")
            else:
                found.files[path] = stamp_of(status)
                return True
        found.gone.add(path)
        return True

    def _forget(self, top: str, found: ScanResult) -> None:
        paths = [top]
        for path in paths:
            self.problems.pop(path, None)
            found.gone.add(path)
            if path in self._entries:
                paths += self._entries.pop(path)
                found.empty[path] = False

    def _report(self, path: str, message: str, severity: Severity = "error") -> Problem:
        printable = os.fsencode(path).decode(errors="backslashreplace")
        self.problems[path] = Problem(Path(printable), None, message, severity)
        return self.problems[path]


def _is_plain_item(entry: os.DirEntry[str]) -> bool:
    name = entry.name
    return name.endswith(SUFFIXES) and name.isascii() and entry.is_file(follow_symlinks=False)


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _is_text(name: str) -> bool:
    return name.isascii() or not any("\udc80" <= character <= "\udcff" for character in name)
