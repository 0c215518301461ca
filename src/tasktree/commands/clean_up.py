"""Deleting old files."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import ClassVar

from tasktree import Item, TasktreeError, current_job
from tasktree.commands.options import BuiltIn, Options
from tasktree.host import clock


def _checked_folder(options: Options) -> Path:
    folder, settings = options.existing_folder("Folder"), options.settings
    precious = [
        ("the site", settings.folder),
        ("the home folder", Path(os.path.expanduser("~"))),
        ("the site's state", settings.state_folder),
        ("the site's features", settings.features),
        *(("the site's code", place) for place in settings.code),
        *((f"the database {name}", place) for name, place in settings.databases.items()),
        *([("the store", settings.store)] if isinstance(settings.store, Path) else []),
    ]
    for what, place in precious:
        # Compare by identity and not by path, since a file system may ignore case.
        if place.exists() and any(map(folder.samefile, (place, *place.resolve().parents))):
            raise options.refusal("Folder", f"{folder} holds {what}; name a folder of files that may go.")
    return folder


def _patterns(options: Options) -> list[str]:
    patterns = options.texts("Pattern")
    if any("/" in pattern for pattern in patterns):
        raise options.refusal("Pattern", "matches names, so it has no /; use Folder and Subfolders.")
    return patterns


class CleanUpFiles(BuiltIn):
    """Deletes regular files only. It neither follows nor deletes a link, and enters no hidden folder."""

    readers: ClassVar = {
        "Folder": _checked_folder,
        "Pattern": _patterns,
        "Older than": lambda options: options.duration("Older than"),
        "Subfolders": lambda options: options.switch("Subfolders", default=False),
        "Dry run": lambda options: options.switch("Dry run", default=False),
    }

    def perform(self, options: Options, items: Sequence[Item]) -> dict[str, int]:
        job = current_job()
        folder, patterns = options["Folder"], options["Pattern"]
        limit = clock.now() - options["Older than"]
        deep, dry = options["Subfolders"], options["Dry run"]
        count = size = 0
        errors: list[OSError] = []
        # Walk by descriptors, so that a folder that is swapped for a link meanwhile cannot lead elsewhere.
        for place, folders, names, fd in os.fwalk(folder, onerror=errors.append):
            folders[:] = [name for name in folders if deep and not name.startswith(".")]
            for name in names:
                if job.cancel_requested:
                    return {"files": count, "bytes": size}
                if not any(_matches(name, pattern) for pattern in patterns):
                    continue
                try:
                    status = os.stat(name, dir_fd=fd, follow_symlinks=False)
                    if stat.S_ISREG(status.st_mode) and status.st_mtime < limit:
                        if not dry:
                            os.unlink(name, dir_fd=fd)
                        print("Would delete" if dry else "Deleted", os.path.join(place, name))
                        count, size = count + 1, size + status.st_size
                        job.progress(count)
                except FileNotFoundError:  # Someone else was first.
                    pass
                except OSError as error:
                    errors.append(error)
        job.message(f"{'Would delete' if dry else 'Deleted'} {count:,} file(s), {size:,} bytes, in {folder}")
        if errors:
            raise TasktreeError(f"{len(errors):,} place(s) in {folder} could not be cleaned up: {errors[0]}")
        return {"files": count, "bytes": size}


def _matches(name: str, pattern: str) -> bool:
    """As in a shell, a hidden file is matched only by a pattern that begins with a dot."""
    return fnmatchcase(name, pattern) and (pattern.startswith(".") or not name.startswith("."))
