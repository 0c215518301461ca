"""The recycle bin: where `Auto remove` puts a schedule's file, and from where it comes back."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tasktree.content import internals
from tasktree.content.edit import safe_files
from tasktree.content.edit.locations import namesake
from tasktree.errors import TasktreeError, short_path
from tasktree.host import clock
from tasktree.host.system import Lease, lease

if TYPE_CHECKING:
    from tasktree.content.item import Item

_ENTRY_FILE = "entry.json"
_OPENING_TIME = 0.02  # Seconds for an editor that has looked the file up to finish opening it.


@dataclass(frozen=True, slots=True)
class RecycledFile:
    """A removed file. `file` is where it lay, and `path` is its item's."""

    id: str
    path: str
    item_id: str | None
    database: str
    file: Path
    removed: float


class RecycleBin:
    """A folder with one subfolder for each entry, which holds the file and a record of its origin."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, item: Item) -> RecycledFile | None:
        """Move the item's file here; its children stay.

        Gives None, with the file in place, if it changed since it was read or is being saved. Raises
        OSError if it cannot be moved.
        """
        if item.file is None:
            return None
        entry = RecycledFile(os.urandom(4).hex(), item.path, item.id, item.database, item.file, clock.now())
        try:
            data = safe_files.read_settled(item.file)
            if not item._fingerprint or internals.changed_on_disk(item):
                return None
            self._write_entry(entry)
            return entry if self._move_to_bin(entry, data) else None
        except (safe_files.BusyError, FileNotFoundError):
            return None
        finally:
            if not os.path.lexists(self._file_in_bin(entry)):
                shutil.rmtree(self.folder / entry.id, ignore_errors=True)

    def entries(self) -> list[RecycledFile]:
        """What the bin holds, the latest first."""
        found = []
        for record in self.folder.glob(f"*/{_ENTRY_FILE}"):
            with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):  # Not one of ours.
                facts = json.loads(record.read_bytes())
                facts["file"] = Path(os.path.normpath(self.folder / facts["file"]))
                entry = RecycledFile(id=record.parent.name, **facts)
                if os.path.lexists(self._file_in_bin(entry)):
                    found.append(entry)
        return sorted(found, key=lambda entry: (-entry.removed, entry.id))

    def restore(self, entry: RecycledFile) -> None:
        """Put the file back where it lay. Raises TasktreeError if another has taken its name."""
        kept, draft = self._file_in_bin(entry), safe_files.hidden_beside(entry.file)
        try:
            entry.file.parent.mkdir(parents=True, exist_ok=True)
            if other := namesake(entry.file.parent, entry.file.stem):
                raise TasktreeError(
                    f"{entry.path} was not restored: {short_path(other)} exists. Move that file away first, "
                    f"or copy what you need from {short_path(kept)}."
                )
            try:
                safe_files.move_new(kept, entry.file)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                _copy(kept, draft)
                safe_files.move_new(draft, entry.file)
        except OSError as error:
            raise TasktreeError(f"{entry.path} was not restored: {error}.") from error
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
        shutil.rmtree(self.folder / entry.id, ignore_errors=True)

    def _file_in_bin(self, entry: RecycledFile) -> Path:
        return self.folder / entry.id / entry.file.name

    def _write_entry(self, entry: RecycledFile) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / entry.id).mkdir()
        facts = {
            "path": entry.path,
            "item_id": entry.item_id,
            "database": entry.database,
            "file": os.path.relpath(entry.file, self.folder),  # So that the site can be moved.
            "removed": entry.removed,
        }
        safe_files.create_file(self.folder / entry.id / _ENTRY_FILE, json.dumps(facts, indent=2).encode())

    def _move_to_bin(self, entry: RecycledFile, data: bytes) -> bool:
        """Move the file, and move it back if it no longer holds `data`.

        Checking before the move would lose a save that came between the check and the move.
        """
        kept = taken = self._file_in_bin(entry)
        link = os.lstat(entry.file)
        with safe_files.opened(entry.file, os.O_RDONLY) as fd:
            try:
                os.rename(entry.file, kept)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                _copy(entry.file, kept)
                taken = safe_files.hidden_beside(entry.file)
                try:
                    os.rename(entry.file, taken)
                except OSError:
                    kept.unlink()
                    raise
                time.sleep(_OPENING_TIME)
            with lease(fd, write=False) as state:
                same = os.path.samestat(link, os.lstat(taken)) and safe_files.read_all(fd) == data
        if same and state is not Lease.BUSY:
            if taken != kept:
                taken.unlink()
            return True
        try:
            safe_files.move_new(taken, entry.file)
        except FileExistsError:  # Saved once more meanwhile. The earlier save stays in the bin.
            if taken != kept:
                kept.unlink()
                _copy(taken, kept)
                taken.unlink()
        else:
            kept.unlink(missing_ok=True)
        return False


def _copy(source: Path, target: Path) -> None:
    try:
        shutil.copy2(source, target, follow_symlinks=False)
        if not target.is_symlink():
            with safe_files.opened(target, os.O_RDONLY) as fd:
                os.fsync(fd)
    except OSError:
        target.unlink(missing_ok=True)
        raise
