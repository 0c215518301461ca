"""Opening a store: making it, private, when it is new, and bringing its tables up to date."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import shutil
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import inspect, text

from tasktree.store import tables
from tasktree.store.database import Store, StoreError, Transaction
from tasktree.store.sqlite import SqliteStore

FORMAT = "0002"
"""The newest migration. Known here so that an up-to-date store opens without importing Alembic."""

_Step = Callable[[Transaction], object]


@dataclass(frozen=True, slots=True)
class Location:
    address: Path | str
    """A SQLite file or a PostgreSQL URL."""
    state_folder: Path
    group: str | None = None


def open_store(location: Location, *, create: bool = True, patience: float = 30) -> Store:
    """Open the store. Without `create`, one that does not exist yet reads as empty and nothing is made."""
    file = location.address
    if not isinstance(file, Path):
        return _open_postgres(file, location, create, patience)
    try:
        file = file.resolve()
        run_folder = file.with_name(f"{file.name}-agents")
        if create:
            _make_files(file, run_folder, location)
        elif not file.exists():
            return _empty_store(run_folder)
    except (OSError, LookupError) as error:
        raise StoreError(f"The store {file} cannot be opened: {error}") from None
    store = SqliteStore(file, run_folder, patience)
    with store.read() as tx:
        found = _format_of(tx)
    if found is None and not create:
        store.close()
        return _empty_store(run_folder)
    if found is None:
        found = _create(store)
    if found != FORMAT:
        _migrate(store)
    return store


def _create(store: Store) -> str:
    """Make the tables as they are now, which spares an agent the memory and time of importing Alembic."""
    with store.write() as tx:
        if found := _format_of(tx):  # Another process was first.
            return found
        tables.metadata.create_all(tx.connection)
        tx.connection.execute(
            text("CREATE TABLE tasktree_format (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
        )
        tx.connection.execute(text("INSERT INTO tasktree_format VALUES (:format)"), {"format": FORMAT})
    return FORMAT


def _open_postgres(url: str, location: Location, create: bool, patience: float) -> Store:
    if not all(map(importlib.util.find_spec, ("psycopg", "procrastinate"))):
        raise StoreError(
            "A PostgreSQL store needs the `postgres` extra: pip install 'tasktree-scheduler[postgres]'."
        )
    from tasktree.store.postgres import PostgresStore

    run_folder = location.state_folder / "farm-agents"
    store = PostgresStore(url, run_folder, patience)
    with store.read() as tx:
        found = _format_of(tx)
    if found is None and not create:
        store.close()
        return _empty_store(run_folder)
    if create or found != FORMAT:
        _upgrade_postgres(store, found)
    if create:
        with contextlib.suppress(OSError, LookupError):  # A farm's servers can do without.
            make_state_folder(location.state_folder, location.group)
            _make_folder(run_folder, location.group)
    return store


def _upgrade_postgres(store: Store, found: str | None) -> None:
    from tasktree.store import deliveries, postgres

    def prepare(tx: Transaction) -> None:
        postgres.allow_pauses(tx)
        if _format_of(tx) is None:
            _refuse_if_occupied(store, tx)

    if found == FORMAT:
        with store.read() as tx:
            if deliveries.is_current(tx):
                return
    _migrate(store, before=[prepare], after=[deliveries.install])


def make_state_folder(folder: Path, group: str | None = None) -> None:
    """Make the site's private folder, which git ignores."""
    _make_folder(folder, group)
    ignore = folder / ".gitignore"
    if not ignore.exists():
        ignore.write_text("*\n")


def _make_files(file: Path, run_folder: Path, location: Location) -> None:
    if file.is_relative_to(location.state_folder.resolve()):
        make_state_folder(location.state_folder, location.group)
    if not file.parent.is_dir():
        _make_folder(file.parent, location.group)
    if not file.exists():
        # Not `open`: closing a descriptor of the file would drop the locks of this process's connections.
        draft = file.with_name(f"{file.name}.{os.urandom(6).hex()}")
        draft.touch(0o600)
        try:
            os.link(draft, file)
        except FileExistsError:
            pass
        finally:
            draft.unlink()
    _make_folder(run_folder, location.group)
    for suffix in ("", "-wal", "-shm"):
        _share(file.with_name(file.name + suffix), location.group, 0o660)


def _make_folder(folder: Path, group: str | None) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    _share(folder, group, stat.S_ISGID | 0o770)


def _share(path: Path, group: str | None, mode: int) -> None:
    if group and path.exists() and path.stat().st_uid == os.geteuid():
        shutil.chown(path, group=group)
        path.chmod(mode)


def _empty_store(run_folder: Path) -> Store:
    store = SqliteStore(None, run_folder, 0)
    with store.write() as tx:
        tables.metadata.create_all(tx.connection)
    return store


def _format_of(tx: Transaction) -> str | None:
    if not inspect(tx.connection).has_table("tasktree_format"):
        return None
    found: str | None = tx.connection.scalar(text("SELECT version_num FROM tasktree_format"))
    return found


def _migrate(store: Store, before: Sequence[_Step] = (), after: Sequence[_Step] = ()) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config()
    config.set_main_option("script_location", "tasktree.store:migrations")
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with store.write() as tx:
        for step in before:
            step(tx)
        found = _format_of(tx)
        if found is not None and found not in known:
            raise StoreError(
                f"The store {store.label} has format {found}, from a newer release of tasktree; "
                f"this one reads formats up to {FORMAT}. Upgrade tasktree."
            )
        config.attributes["connection"] = tx.connection
        command.upgrade(config, "head")
        for step in after:
            step(tx)


def _refuse_if_occupied(store: Store, tx: Transaction) -> None:
    ours = {*tables.metadata.tables, "procrastinate_jobs"}
    if taken := ours.intersection(inspect(tx.connection).get_table_names()):
        raise StoreError(
            f"The store {store.label} already has another program's table {min(taken)}. Give tasktree a "
            "database of its own, or create a schema and add ?options=-csearch_path%3DSCHEMA to the URL."
        )
