"""Opening a store: making it, private, when it is new, and bringing its tables up to date."""

from __future__ import annotations

import contextlib
import importlib.util
import os
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import inspect, text

from tasktree.host import system
from tasktree.host.late_imports import delaying_forks
from tasktree.store import tables
from tasktree.store.database import Store, StoreError, Transaction
from tasktree.store.engines.sqlite import SqliteStore, check_sqlite_version
from tasktree.store.servers import presence
from tasktree.store.state_folder import find_state, locked, make_folder, make_state, share

FORMAT = "0003"
"""The newest migration. Known here so that an up-to-date store opens without importing Alembic."""


@dataclass(frozen=True, slots=True)
class Location:
    address: Path | str
    """A SQLite file or a PostgreSQL URL."""
    state_folder: Path
    group: str | None = None


def open_store(
    location: Location, *, create: bool = True, patience: float = 30, follow: bool = True
) -> Store:
    """Open the store. Without `create`, one that does not exist yet reads as empty and nothing is made.

    If its file is later removed or replaced, the store goes on with the new one. Without `follow` it refuses,
    as an agent needs: what that holds in memory is true only of the old one.
    """
    if not isinstance(location.address, Path):
        return _open_postgres(location.address, location, create, patience)
    check_sqlite_version()

    def reopen() -> SqliteStore:
        if found := _open_sqlite(location, create, patience):
            return found
        raise StoreError(f"The store {location.address} was removed.")

    store = _open_sqlite(location, create, patience)
    if store and follow:
        store.reopen = reopen
    return store or _empty_store(run_folder_of(location.address))


def file_of(location: Location) -> Path:
    """Where a SQLite store is now, by a path that a swap of the site's link does not change."""
    file = Path(location.address)
    if file.is_relative_to(location.state_folder):
        return find_state(location.state_folder) / file.relative_to(location.state_folder)
    return file


def _open_sqlite(location: Location, create: bool, patience: float) -> SqliteStore | None:
    try:
        if create and Path(location.address).is_relative_to(location.state_folder):
            make_state(location.state_folder, location.group)
        file = file_of(location)
        if create:
            _make_files(file.resolve(), location.group)
        elif not file.exists():
            return None
    except (OSError, LookupError) as error:
        raise StoreError(f"The store {location.address} cannot be opened: {error}") from None
    store = SqliteStore(file, run_folder_of(file), patience)
    with store.read() as tx:
        found = _format_of(tx)
    if found is None and not create:
        store.close()
        return None
    if found is None:
        found = _create(store)
    if found != FORMAT:
        _migrate(store)
    return store


def run_folder_of(file: Path) -> Path:
    return Path(f"{os.path.realpath(file)}-agents")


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
    with delaying_forks():
        from tasktree.store.engines.postgres import PostgresStore

    run_folder = find_state(location.state_folder) / "farm-agents"
    store = PostgresStore(url, run_folder, patience)
    with store.read() as tx:
        found = _format_of(tx)
    if found is None and not create:
        store.close()
        return _empty_store(run_folder)
    if found != FORMAT or (create and not _has_current_queue(store)):
        _migrate(store)
    if create:
        with contextlib.suppress(OSError, LookupError):  # A farm's servers can do without a state folder.
            store.run_folder = make_state(location.state_folder, location.group) / run_folder.name
            make_folder(store.run_folder, location.group)
    return store


def _has_current_queue(store: Store) -> bool:
    with delaying_forks():
        from tasktree.store.active import deliveries

    with store.read() as tx:
        return deliveries.is_current(tx)


def _make_files(file: Path, group: str | None) -> None:
    if not file.parent.is_dir():
        make_folder(file.parent, group)
    if not file.exists():
        with locked(file.parent):
            if not file.exists():
                # Left by a deleted store, which a process may still have open.
                for suffix in ("-wal", "-shm"):
                    Path(f"{file}{suffix}").unlink(missing_ok=True)
                # Not `open`: closing a descriptor of the file would drop the locks of this process's connections.
                draft = file.with_name(f"{file.name}.{os.urandom(6).hex()}")
                draft.touch(0o600)
                draft.rename(file)
    make_folder(run_folder_of(file), group)
    for suffix in ("", "-wal", "-shm"):
        share(Path(f"{file}{suffix}"), group, 0o660)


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


def _migrate(store: Store) -> None:
    """Upgrade the tables. On PostgreSQL this makes those of a new store too, and Procrastinate's."""
    with delaying_forks():
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        if store.is_farm:
            from tasktree.store.active import deliveries
            from tasktree.store.engines import postgres

    config = Config()
    config.set_main_option("script_location", "tasktree.store:migrations")
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with store.write() as tx:
        if store.is_farm:
            postgres.allow_pauses(tx)
        if (found := _format_of(tx)) is None:
            _refuse_if_occupied(store, tx)
        elif found not in known:
            raise StoreError(
                f"The store {store.label} has format {found}, from a newer release of tasktree; "
                f"this one reads formats up to {FORMAT}. Upgrade tasktree."
            )
        elif found != FORMAT:
            _refuse_if_agents_live(store, tx)
        config.attributes["connection"] = tx.connection
        command.upgrade(config, "head")
        if store.is_farm:
            deliveries.install(tx)


def _refuse_if_agents_live(store: Store, tx: Transaction) -> None:
    """Raise if an agent is alive: it is of the older release, and could not use the upgraded tables."""
    # These columns are in every format.
    query = text(
        "SELECT id, server, pid, boot, seen, lease FROM agents WHERE stopped IS NULL ORDER BY started"
    )
    living = []
    for agent in tx.connection.execute(query):
        is_here = not store.is_farm or agent.boot == system.boot_id()
        alive = presence.is_alive(store.run_folder, agent.id) if is_here else None
        if alive or (alive is None and store.is_farm and abs(tx.now - agent.seen) < agent.lease):
            living.append(f"{agent.server} (process {agent.pid})")
    if not living and not store.is_farm and presence.any_alive(store.run_folder):
        living.append("this machine (it is starting)")
    if living:
        raise StoreError(
            f"The store {store.label} needs an upgrade, but an agent of an older release is alive on "
            f"{' and on '.join(living)}. Nothing was changed. Stop every agent and every program that adds "
            "jobs, and then start them with this release."
        )


def _refuse_if_occupied(store: Store, tx: Transaction) -> None:
    ours = set(tables.metadata.tables)
    # Only this schema counts, since it comes first on the search path.
    schema = tx.connection.scalar(text("SELECT current_schema()"))
    if taken := ours.intersection(inspect(tx.connection).get_table_names(schema)):
        raise StoreError(
            f"The store {store.label} already has another program's table {min(taken)}. Give tasktree a "
            "database of its own, or a user with a schema of its own: CREATE SCHEMA AUTHORIZATION name_of_user."
        )
