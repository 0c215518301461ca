"""Making a consistent copy of a store that is in use, and putting one back."""

from __future__ import annotations

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from sqlalchemy import select

from tasktree.errors import TasktreeError
from tasktree.store import tables
from tasktree.store.database import Store, StoreError
from tasktree.store.opening import Location, file_of, open_store
from tasktree.store.operating import logins
from tasktree.store.sql import counters
from tasktree.store.state_folder import find_state

if TYPE_CHECKING:
    from tasktree.store.engines.postgres import PostgresStore

_SQLITE_HEADER = b"SQLite format 3\0"
_DUMP_HEADER = b"PGDMP"
_NEVER_TURNED_BACK = "job", "switch", "procrastinate migration"
"""Counters that a restore keeps. A program that holds a job's handle must not get another job, and Procrastinate's
tables stay as they are."""
_TABLES_WITH_CONTENTS = "jobs", "work_items", "schedules", "switches", "features", "audit"
"""A store with no row in these has been opened, but nothing has been done with it."""
_DAMAGE = "malformed", "is not a database", "from a newer release"
"""Words in the errors that a restore mends, unlike a lock or a full disk."""
_PAGES_PER_STEP = 8


def back_up(location: Location, stem: Path) -> Path:
    """Write `stem` with .db for SQLite or .dump for PostgreSQL. The file is private, and whole or absent."""
    local = isinstance(location.address, Path)
    file = stem.with_name(stem.name + (".db" if local else ".dump"))
    draft = file.with_name(f".{file.name}.{os.urandom(4).hex()}.tmp")
    draft.touch(0o600, exist_ok=False)
    try:
        if local:
            _copy_sqlite(file_of(location), draft, standalone=True)
        else:
            from tasktree.store.maintenance import postgres_dump

            with open_store(location) as store:
                postgres_dump.dump(cast("PostgresStore", store), draft)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        return draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def check_kind(location: Location, backup: Path) -> None:
    """Refuse a file that is no backup of this kind of store."""
    local = isinstance(location.address, Path)
    if not backup.is_file():
        raise TasktreeError(f"There is no file {backup}; give a backup that BackUpStore wrote.")
    if local and file_of(location).exists() and backup.samefile(file_of(location)):
        raise TasktreeError(f"{backup} is the store itself; give a backup that BackUpStore wrote.")
    with backup.open("rb") as file:
        if not file.read(16).startswith(_SQLITE_HEADER if local else _DUMP_HEADER):
            wanted = "a SQLite store (.db)" if local else "a PostgreSQL store (.dump)"
            raise TasktreeError(f"{backup} is not a backup of {wanted}, which this site has.")


def restore(
    location: Location, backup: Path, keep_as: Path, *, only_if_empty: bool = False, with_tokens: bool = False
) -> Path:
    """Replace all that the store holds, in one transaction. Returns the backup of what it held before.

    With `only_if_empty`, a SQLite store that holds anything at that moment is left as it is, with an error.
    The backup's sessions and tokens may have been ended since. So its sessions are left out, and its tokens
    unless `with_tokens`. The store keeps the tokens that it has.
    """
    left_empty = [tables.page_sessions, *([] if with_tokens else [tables.api_tokens])]
    if not isinstance(location.address, Path):
        from tasktree.store.maintenance import postgres_dump

        with cast("PostgresStore", open_store(location)) as farm:
            entries = postgres_dump.our_entries(farm, backup, [table.name for table in left_empty])
            kept, lasting = back_up(location, keep_as), _lasting_of(farm)
            postgres_dump.restore(farm, backup, entries)
        with open_store(location) as store:
            _carry_over(store, lasting)
        return kept
    with tempfile.TemporaryDirectory(dir=keep_as.parent) as folder:
        draft = Path(folder, backup.name)
        _copy_sqlite(backup, draft, mode="ro")
        _check_sqlite(backup, draft)
        with open_store(Location(draft, Path(folder, "unused"))) as upgraded:
            with upgraded.write() as tx:
                for table in left_empty:
                    tx.connection.execute(table.delete())
            try:
                with open_store(location) as store:
                    _carry_over(upgraded, _lasting_of(store))
                kept = back_up(location, keep_as)
            except TasktreeError as error:
                if not any(words in str(error) for words in _DAMAGE):
                    raise
                kept = _move_aside(file_of(location), keep_as.with_name(f"{keep_as.name}-damaged.db"))
        with open_store(location) as store:

            def refuse_unless_empty() -> None:
                if not is_empty(store):
                    raise StoreError(f"The store {store.label} is no longer empty.")

            # Through SQLite's own locks, so that programs which have the store open see the change.
            _copy_sqlite(draft, file_of(location), once_locked=refuse_unless_empty if only_if_empty else None)
    return kept


def is_empty(store: Store) -> bool:
    with store.read() as tx:
        queries = (select(tables.metadata.tables[name]).limit(1) for name in _TABLES_WITH_CONTENTS)
        return not any(tx.connection.execute(query).first() for query in queries)


def copies_of_removed(state_folder: Path) -> list[Path]:
    """What agents have saved of a deleted store, and nobody has restored or deleted yet, oldest first."""
    return sorted(find_state(state_folder).glob("backups/removed-*.db"))


class _Lasting(NamedTuple):
    """What a restore does not turn back."""

    numbers: dict[str, int]
    tokens: dict[str, logins.TokenRecord]


def _lasting_of(store: Store) -> _Lasting:
    with store.read() as tx:
        numbers = {name: value for name in _NEVER_TURNED_BACK if (value := counters.get(tx, name))}
        return _Lasting(numbers, logins.tokens_by_digest(tx))


def _carry_over(store: Store, lasting: _Lasting) -> None:
    with store.write() as tx:
        for name, value in lasting.numbers.items():
            counters.put(tx, name, max(value, counters.get(tx, name)))
        for digest, token in lasting.tokens.items():
            logins.remove_token(tx, token.name)
            logins.add_token(tx, digest, token)


def _check_sqlite(backup: Path, copy: Path) -> None:
    try:
        with contextlib.closing(sqlite3.connect(copy)) as connection:
            [(verdict,)] = connection.execute("PRAGMA integrity_check(1)").fetchall()
            connection.execute("SELECT version_num FROM tasktree_format").fetchall()
    except sqlite3.Error as error:
        verdict = str(error)
    if verdict != "ok":
        raise TasktreeError(f"{backup} is not a whole backup of a store ({' '.join(verdict.split())}).")


def _move_aside(file: Path, place: Path) -> Path:
    for suffix in ("", "-wal", "-shm"):
        with contextlib.suppress(FileNotFoundError):
            shutil.move(f"{file.resolve()}{suffix}", f"{place}{suffix}")
    return place


def _copy_sqlite(
    source: Path,
    target: Path,
    *,
    mode: str = "rw",
    standalone: bool = False,
    once_locked: Callable[[], None] | None = None,
) -> None:
    """`once_locked` is called when nobody else can write to the target any more. Raising undoes the copy."""

    def after_step(status: int, remaining: int, total: int) -> None:
        if status == sqlite3.SQLITE_BUSY:  # Python would try again for ever.
            raise sqlite3.OperationalError("database is locked")
        if once_locked and total - remaining == _PAGES_PER_STEP:
            once_locked()

    address = f"{source.absolute().as_uri()}?mode={mode}"
    try:
        with (
            contextlib.closing(sqlite3.connect(address, uri=True, timeout=30)) as original,
            contextlib.closing(sqlite3.connect(target, timeout=30)) as copy,
        ):
            # A store that is in use is copied in one step, since a write between two would start the copy over.
            original.backup(copy, pages=_PAGES_PER_STEP if once_locked else -1, progress=after_step)
            if standalone:
                copy.execute("PRAGMA journal_mode = DELETE")  # So that reading it makes no files beside it.
    except sqlite3.Error as error:
        raise StoreError(f"The store {source} cannot be copied: {error}.") from None
