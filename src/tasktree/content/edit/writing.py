"""Writing fields back to an item's file without overwriting what a person saves at the same time."""

from __future__ import annotations

import errno
import hashlib
import os
import random
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from tasktree.content.edit import safe_files, splice
from tasktree.content.edit.safe_files import BusyError
from tasktree.content.formats.record import Record, Value
from tasktree.content.names import field_key
from tasktree.errors import TasktreeError, short_path
from tasktree.host import clock

BUSY_TIMEOUT = 10.0  # Seconds for which an edit waits for a busy file.
_BETWEEN_APPENDS = 0.5

_Result = TypeVar("_Result")


class ConflictError(TasktreeError):
    """The file is no longer the version that an edit was based on."""


def file_version(file: Path) -> str:
    """A hash of the file's content."""
    return _version(file.read_bytes())


def write_last_run(file: Path, text: str, is_newer: Callable[[str], bool], language: str = "en") -> bool:
    """Set `Last run`, if the file has that field and `is_newer(its present text)`. Never waits.

    True: done, or nothing to do. False: the file is being saved, or is missing or unreadable as it may be
    halfway through a save; try later. Raises OSError if it cannot be written.
    """
    try:
        old = safe_files.read_settled(file)
        record = splice.read(old, file, language)
    except (TasktreeError, FileNotFoundError):
        return False
    present = record.setting("Last run") if "lastrun" in map(field_key, record.fields) else None
    if not isinstance(present, str) or not is_newer(present):
        return True
    try:
        new = splice.spliced(old, file, record, {"Last run": text}, language)
        if _may_be_cut_short(file, old, new):
            return False
        # The store has this value too, so the agent need not wait for the disk.
        safe_files.replace_content(file, old, new, splice.filler_for(old), durable=False)
    except (BusyError, FileNotFoundError):
        return False
    except splice.SpliceError as error:
        raise OSError(errno.EINVAL, str(error)) from error
    return True


def change_fields(
    file: Path,
    choose: Callable[[Record], Mapping[str, Value]],
    *,
    expected: str | None = None,
    language: str = "en",
) -> None:
    """Set or add the fields that `choose` gives, changing those characters only. Waits some seconds for a busy file.

    Raises ConflictError unless `expected`, if given, is the file's version; TasktreeError if it stays busy
    or cannot hold the values; OSError if it cannot be written.
    """

    def change(old: bytes) -> bytes:
        if expected is not None and _version(old) != expected:
            raise ConflictError(f"{short_path(file)} was changed meanwhile; load it again and redo the edit.")
        record = splice.read(old, file, language)
        return splice.spliced(old, file, record, choose(record), language)

    rewrite(file, change)


def rewrite(file: Path, change: Callable[[bytes], bytes]) -> None:
    """Apply `change` to the file's content, and again to the newer content if a save came between."""

    def attempt() -> None:
        old = safe_files.read_settled(file)
        new = change(old)
        if _may_be_cut_short(file, old, new):
            raise BusyError(file)
        safe_files.replace_content(file, old, new, splice.filler_for(old), durable=True)

    retry_while_busy(attempt)


def retry_while_busy(attempt: Callable[[], _Result]) -> _Result:
    """Repeat while a file is busy, or missing for the instant that a save by rename takes."""
    began = clock.monotonic()
    pauses = random.Random()  # The shared generator may have been seeded alike in every worker.
    while True:
        try:
            return attempt()
        except (BusyError, FileNotFoundError) as error:
            if clock.monotonic() - began > (
                BUSY_TIMEOUT if isinstance(error, BusyError) else _BETWEEN_APPENDS
            ):
                raise
        time.sleep(pauses.uniform(0.001, 0.02))


def _may_be_cut_short(file: Path, old: bytes, new: bytes) -> bool:
    """Whether the change touches a last line without a line end, to which an unfinished save may yet add."""
    end = splice.filler_for(old)
    if old.endswith(end):
        return False
    last_line = old[max(old.rfind(end), 0) :]
    return (
        not (old and new.endswith(last_line)) and abs(clock.now() - os.stat(file).st_mtime) < _BETWEEN_APPENDS
    )


def _version(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=16).hexdigest()
