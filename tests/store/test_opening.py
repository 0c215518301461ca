import multiprocessing
import re
import stat

import pytest
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text

from tasktree.store import tables
from tasktree.store.database import StoreError
from tasktree.store.opening import FORMAT, Location, open_store
from tasktree.store.sql import counters


@pytest.fixture
def store_url(postgres_url):
    """These tests begin with an empty database."""
    return postgres_url


def _shape(connection):
    found = inspect(connection)
    aspects = found.get_columns, found.get_pk_constraint, found.get_indexes, found.get_unique_constraints
    shape = {name: repr([aspect(name) for aspect in aspects]) for name in tables.metadata.tables}
    return {name: re.sub("at 0x[0-9a-f]+", "", text) for name, text in shape.items()}


@pytest.mark.filterwarnings("ignore:Skipped unsupported reflection of expression-based index")
def test_the_migrations_give_the_tables_that_the_code_expects(store):
    config = Config()
    config.set_main_option("script_location", "tasktree.store:migrations")
    assert ScriptDirectory.from_config(config).get_current_head() == FORMAT
    with store.write() as tx:
        tables.metadata.drop_all(tx.connection)
        tx.connection.execute(text("DROP TABLE tasktree_format"))
        config.attributes["connection"] = tx.connection
        command.upgrade(config, "head")
        migrated = _shape(tx.connection)
        tables.metadata.drop_all(tx.connection)
        tables.metadata.create_all(tx.connection)
        assert _shape(tx.connection) == migrated


def test_a_store_from_a_newer_release_is_refused_by_name(store, location):
    with store.write() as tx:
        tx.connection.execute(text("UPDATE tasktree_format SET version_num = '9999'"))
    for create in (True, False):
        with pytest.raises(StoreError, match=r"format 9999, from a newer release"):
            open_store(location, create=create)


def _count(location):
    with open_store(location) as store:
        for _ in range(20):
            with store.write() as tx:
                counters.put(tx, "n", counters.get(tx, "n") + 1)


def test_processes_that_make_the_store_together_lose_no_write(location):
    processes = [
        multiprocessing.get_context("fork").Process(target=_count, args=(location,)) for _ in range(4)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    with open_store(location) as store, store.read() as tx:
        assert counters.get(tx, "n") == 80


def test_reading_makes_no_store(location):
    with open_store(location, create=False) as store, store.read() as tx:
        assert counters.get(tx, "job") == 0
    assert not location.state_folder.exists()


def test_a_failed_block_changes_nothing(store):
    called = []
    with pytest.raises(ZeroDivisionError), store.write() as tx:
        counters.put(tx, "n", 1)
        tx.afterwards.append(lambda: called.append(True))
        raise ZeroDivisionError
    with store.read() as tx:
        assert (counters.get(tx, "n"), called) == (0, [])


def test_sqlite_is_private_ignored_by_git_and_fully_synced(tmp_path):
    folder = tmp_path / ".tasktree"
    with open_store(Location(folder / "tasktree.db", folder)) as store, store.read() as tx:
        assert tx.connection.scalar(text("PRAGMA journal_mode")) == "wal"
        assert tx.connection.scalar(text("PRAGMA synchronous")) == 2
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((folder / "tasktree.db").stat().st_mode) == 0o600
    assert (folder / ".gitignore").read_text() == "*\n"


def test_a_file_that_is_no_store_is_named(tmp_path):
    (file := tmp_path / "notes.db").write_text("Not a database. " * 100)
    with pytest.raises(StoreError, match=r"notes\.db cannot be used: file is not a database"):
        open_store(Location(file, tmp_path / ".tasktree"))
