"""Where in a database's folder a hand-written item belongs, and which names it may have."""

from __future__ import annotations

import contextlib
import os
import time
import unicodedata
from pathlib import Path

from tasktree.content.disk.scan import LEFTOVER
from tasktree.content.formats import SUFFIXES
from tasktree.content.names import fold, full_path
from tasktree.errors import TasktreeError, short_path

_LONGEST_NAME = 250  # Bytes: file systems allow 255, and `.yaml` takes five.
_MOST_FOLDERS = 16

# For the folders that this process last added to: the inode and time that it left on each, and the entries.
_remembered: dict[Path, tuple[tuple[int, int], dict[str, str]]] = {}


def check_name(name: str) -> None:
    """Raise TasktreeError unless a file and a folder of this name would be read as an item of this name."""
    if not name.strip() or name != name.strip():
        fault = "is empty, or begins or ends with a space"
    elif "/" in name or "\\" in name:
        fault = "has a slash"
    elif any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        fault = "has a control character"
    elif name.startswith(".") or LEFTOVER.search(name) or LEFTOVER.search(f"{name}.yaml"):
        fault = "is that of a hidden file or an editor's leftover"
    elif len(name.encode()) > _LONGEST_NAME:
        fault = f"is over the limit of {_LONGEST_NAME} bytes"
    else:
        return
    raise TasktreeError(f"An item cannot be named {name!r:.80}: the name {fault}. Choose another.")


def folder_for(folder: Path, path: str) -> Path:
    """The folder, existing or not, for the children of the item at a path, spelled as the disk has it."""
    place = _subfolder(folder, "sitecore")
    if not place.is_dir():
        place = folder
    for name in full_path(path).split("/")[2:]:
        check_name(name)
        place = _subfolder(place, name)
    check_inside(folder, place)
    return place


def check_inside(folder: Path, place: Path) -> None:
    if not Path(os.path.realpath(place)).is_relative_to(os.path.realpath(folder)):
        raise TasktreeError(
            f"{short_path(place)} leads out of {short_path(folder)}, and nothing is written "
            "outside the tree. Move it into the tree, or make its folder a database of its own."
        )


def namesake(folder: Path, name: str, entries: dict[str, str] | None = None) -> Path | None:
    """An item's file in this folder that has the name, in any letter case and with any of the suffixes."""
    entries = entries_of(folder) if entries is None else entries
    found = (entries.get(fold(name) + suffix) for suffix in SUFFIXES)
    return next((folder / entry for entry in found if entry), None)


def _subfolder(folder: Path, name: str) -> Path:
    if os.path.lexists(folder / name):
        return folder / name
    return folder / entries_of(folder).get(fold(name), name)


def entries_of(folder: Path) -> dict[str, str]:
    """Each entry's name as spelled, by its folded name. Empty if there is no such folder.

    They are remembered, so that adding an item need not list all its siblings again.
    """
    try:
        mark, entries = _remembered.get(folder, (None, {}))
        if mark == _mark_of(folder):
            return entries
        return {fold(name): name for name in os.listdir(folder)}
    except (FileNotFoundError, NotADirectoryError):
        return {}


def remember(folder: Path, entries: dict[str, str], added: str) -> None:
    """Keep what `entries_of` gave, and one new name, until the folder changes. Hold the folder's lock.

    The kernel dates changes with a clock that stands still for milliseconds, so a change by another process could
    leave the folder's time as it is. Setting that time to the exact nanosecond makes every later change show.
    """
    _remembered.pop(folder, None)
    with contextlib.suppress(OSError):  # Only its owner may set a folder's time. Others list it every time.
        moment = time.time_ns() | 1  # Odd, so that a file system that rounds times is noticed.
        os.utime(folder, ns=(moment, moment))
        if (mark := _mark_of(folder))[1] == moment:
            entries[fold(added)] = added
            _remembered[folder] = mark, entries
    if len(_remembered) > _MOST_FOLDERS:
        _remembered.pop(next(iter(_remembered)), None)


def _mark_of(folder: Path) -> tuple[int, int]:
    status = os.stat(folder)
    return status.st_ino, status.st_mtime_ns
