"""Backups of a PostgreSQL store, through pg_dump and pg_restore. Other applications' tables are left alone."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import text

from tasktree.errors import TasktreeError
from tasktree.store import tables
from tasktree.store.database import Store
from tasktree.store.engines.postgres import PostgresStore

_SCHEMA = text(
    "SELECT nspname FROM pg_namespace JOIN pg_class ON relnamespace = pg_namespace.oid "
    "WHERE pg_class.oid = 'tasktree_format'::regclass"
)
# Each table, view and sequence of our schema, with the table that it belongs to.
_RELATIONS = text("""
SELECT relname, coalesce(
    (SELECT owner.relname FROM pg_depend JOIN pg_class owner ON owner.oid = refobjid
     WHERE objid = relation.oid AND relation.relkind = 'S' AND deptype IN ('a', 'i')
         AND classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass),
    relname)
FROM pg_class relation WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
    AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'tasktree_format'::regclass)
""")


def dump(store: Store, file: Path) -> None:
    schema = _schema_of(store)
    with store.read() as tx:
        others = [name for name, table in tx.connection.execute(_RELATIONS) if not _is_ours(table)]
        schemas = tx.connection.scalars(text("SELECT nspname FROM pg_namespace")).all()
    options = [f"--exclude-table={_quoted(schema)}.{_quoted(name)}" for name in others]
    if schema == "public":  # Named with --schema, it would be created by a restore, which then fails.
        options += [f"--exclude-schema={_quoted(name)}" for name in schemas if name != schema]
        options += ["--no-blobs", "--no-publications", "--no-subscriptions"]
    else:
        options.append(f"--schema={_quoted(schema)}")
    _run("pg_dump", "--format=custom", *options, f"--file={file}", on=store)


def check(store: Store, backup: Path) -> None:
    """Refuse a dump that lacks this store, or whose restore would replace another application's tables."""
    schema = _schema_of(store)
    listing = _run("pg_restore", "--list", f"--schema={schema}", str(backup.absolute()))
    found = re.findall(rf"^\d+; \d+ \d+ TABLE {re.escape(schema)} (\S+) ", listing, re.MULTILINE)
    if "tasktree_format" not in found:
        raise TasktreeError(f"{backup} holds no store in the schema {schema}, which this site uses.")
    # A table that a later release has dropped is no obstacle, so only those that exist count.
    with store.read() as tx:
        others = {name for name, table in tx.connection.execute(_RELATIONS) if not _is_ours(table)}
    if shared := others.intersection(found):
        raise TasktreeError(
            f"{backup} also holds another application's table {min(shared)}. Restore it into an empty "
            "database with pg_restore, and point `store` there."
        )


def restore(store: Store, backup: Path) -> None:
    schema = _schema_of(store)
    # pg_restore drops only what the dump holds, and a dump of an older release lacks our newer tables.
    ours = ", ".join(f"{_quoted(schema)}.{_quoted(name)}" for name in tables.metadata.tables)
    with tempfile.TemporaryDirectory() as folder:
        script = f"--file={folder}/restore.sql"
        options = "--clean", "--if-exists", "--no-owner", "--no-privileges", f"--schema={schema}"
        _run("pg_restore", *options, script, str(backup.absolute()))
        drop = f"--command=DROP TABLE IF EXISTS {ours} CASCADE"
        _run("psql", "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", drop, script, on=store)


def _schema_of(store: Store) -> str:
    with store.read() as tx:
        return str(tx.connection.scalar(_SCHEMA))


def _is_ours(table: str) -> bool:
    return table in tables.metadata.tables or table == "tasktree_format" or table.startswith("procrastinate_")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _run(*command: str, on: Store | None = None) -> str:
    environment = dict(os.environ)
    if isinstance(on, PostgresStore):
        parts = conninfo_to_dict(on.address.conninfo)
        # Every account on the machine can read a command line.
        public = {name: value for name, value in parts.items() if "password" not in name}
        if "password" in parts:
            environment["PGPASSWORD"] = str(parts["password"])
        command += "--no-password", f"--dbname={make_conninfo('', **public)}"
    try:
        done = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise TasktreeError(f"{command[0]} was not found; install PostgreSQL's client programs.") from None
    if done.returncode:
        raise TasktreeError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout
