"""Backups of a PostgreSQL store, through pg_dump and pg_restore. Only our own tables are read or replaced.

Procrastinate's tables are not among them: they may hold another program's jobs, and agents replace lost deliveries.
"""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Collection
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.sql import Identifier

from tasktree.errors import TasktreeError
from tasktree.store import tables
from tasktree.store.engines.postgres import PostgresStore

_TABLES = *tables.metadata.tables, "tasktree_format"
_FORMER_TABLES = ("errands",)
"""An older dump has these, and the migration that follows its restore needs them."""
# An entry of `pg_restore --list --verbose`, of the kinds that make up a table, with the entries that it needs.
_ENTRY = re.compile(
    r"^(?P<number>\d+); \d+ \d+ "
    r"(?P<kind>TABLE DATA|TABLE|SEQUENCE OWNED BY|SEQUENCE SET|SEQUENCE|DEFAULT|CONSTRAINT|INDEX) "
    r"(?P<name>.*)(?:\n;\s+depends on:(?P<needs>.*))?",
    re.MULTILINE,
)


def dump(store: PostgresStore, file: Path) -> None:
    options = [f"--table={name}" for name in _full_names(store)]
    _run("pg_dump", "--format=custom", *options, f"--file={file}", on=store)


def our_entries(store: PostgresStore, backup: Path, left_empty: Collection[str]) -> list[str]:
    """The numbers of the dump's entries that make up our tables. A dump of release 0.2.0 holds others too.

    The rows of the tables in `left_empty` are not among them.
    """
    schema = store.schema_name
    entries = list(_ENTRY.finditer(_run("pg_restore", "--list", "--verbose", str(backup.absolute()))))
    found = {
        name: entry["number"]
        for entry in entries
        for name in (*_TABLES, *_FORMER_TABLES)
        if entry["kind"] == "TABLE" and entry["name"].startswith(f"{schema} {name} ")
    }
    if "tasktree_format" not in found:
        raise TasktreeError(f"{backup} holds no store in the schema {schema}, which this site uses.")
    ours = set(found.values())
    unwanted = tuple(f"{schema} {name} " for name in left_empty)
    for entry in entries:  # Each comes after those that it needs.
        if entry["kind"] == "TABLE DATA" and entry["name"].startswith(unwanted):
            continue
        if entry["kind"] != "TABLE" and ours.intersection((entry["needs"] or "").split()):
            ours.add(entry["number"])
    return [entry["number"] for entry in entries if entry["number"] in ours]


def restore(store: PostgresStore, backup: Path, entries: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "entries").write_text("\n".join(entries))
        script = f"--file={folder}/restore.sql"
        options = "--no-owner", "--no-privileges", f"--use-list={folder}/entries"
        _run("pg_restore", *options, script, str(backup.absolute()))
        # Without CASCADE: if another program has a view of our tables, the restore fails and names it.
        drop = f"--command=DROP TABLE IF EXISTS {', '.join(_full_names(store))}"
        _run("psql", "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", drop, script, on=store)


def _full_names(store: PostgresStore) -> list[str]:
    return [Identifier(store.schema_name, name).as_string() for name in _TABLES]


def _run(*command: str, on: PostgresStore | None = None) -> str:
    environment = dict(os.environ)
    if on:
        parts = conninfo_to_dict(on.address.conninfo)
        # Every account on the machine can read a command line.
        public = {name: value for name, value in parts.items() if "password" not in name}
        if "password" in parts:
            environment["PGPASSWORD"] = str(parts["password"])
        command += "--no-password", f"--dbname={make_conninfo('', **public)}"
    try:
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        )
    except FileNotFoundError:
        raise TasktreeError(f"{command[0]} was not found; install PostgreSQL's client programs.") from None
    if done.returncode:
        raise TasktreeError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout
