"""A consistent copy of a store that is in use."""

from __future__ import annotations

import contextlib
import os
import re
import sqlite3
import subprocess
from pathlib import Path

from tasktree.errors import TasktreeError


def back_up(address: Path | str, stem: Path) -> Path:
    """Write `stem` with .db for SQLite or .dump for PostgreSQL. The file is private, and whole or absent."""
    file = stem.with_name(stem.name + (".db" if isinstance(address, Path) else ".dump"))
    draft = file.with_name(f".{file.name}.{os.urandom(4).hex()}.tmp")
    draft.touch(0o600, exist_ok=False)
    try:
        if isinstance(address, Path):
            _copy_sqlite(address, draft)
        else:
            _dump_postgresql(address, draft)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        return draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _copy_sqlite(store: Path, draft: Path) -> None:
    try:
        with (
            contextlib.closing(sqlite3.connect(f"{store.as_uri()}?mode=rw", uri=True, timeout=30)) as source,
            contextlib.closing(sqlite3.connect(draft)) as copy,
        ):
            source.backup(copy)  # In one step: a write between two steps would start it over.
            copy.execute("PRAGMA journal_mode = DELETE")  # So that reading it makes no files beside it.
    except sqlite3.Error as error:
        raise TasktreeError(f"The store {store} cannot be copied: {error}.") from None


def _dump_postgresql(url: str, draft: Path) -> None:
    from psycopg.conninfo import conninfo_to_dict, make_conninfo

    parts = conninfo_to_dict(re.sub(r"^[^:]+", "postgresql", url))
    # Every account on the machine can read a command line.
    public = {name: value for name, value in parts.items() if "password" not in name}
    secret = {"PGPASSWORD": str(parts["password"])} if "password" in parts else {}
    target = make_conninfo("", **public)
    try:
        done = subprocess.run(
            ["pg_dump", "--format=custom", "--no-password", f"--file={draft}", f"--dbname={target}"],
            env=os.environ | secret,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise TasktreeError("pg_dump was not found; install PostgreSQL's client programs.") from None
    if done.returncode:
        raise TasktreeError(f"pg_dump failed: {done.stderr.strip()}")
