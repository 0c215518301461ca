"""A SQLite store whose file changes under it, and writers that compete for it."""

import fcntl
import multiprocessing
import os
import shutil
import sqlite3
import subprocess
import sys
import threading

import pytest

from tasktree.store import database
from tasktree.store.database import StoreError
from tasktree.store.maintenance.backup import back_up
from tasktree.store.opening import Location, open_store
from tasktree.store.sql import counters
from tests.harness import wait_for


@pytest.fixture
def location(tmp_path):
    return Location(tmp_path / ".tasktree/tasktree.db", tmp_path / ".tasktree")


def count(store):
    with store.write() as tx:
        return counters.take(tx, "n")[0]


def outside(location, statement):
    """The first value of a query, as another process sees it."""
    script = "import sqlite3, sys; print(sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone()[0])"
    command = [sys.executable, "-c", script, location.address, statement]
    return subprocess.check_output(command, text=True).strip()


def replace(how, file, backup):
    if how == "folder deleted":
        shutil.rmtree(file.parent)
    elif how == "file deleted":
        file.unlink()
    else:
        for suffix in ("-wal", "-shm"):
            os.unlink(f"{file}{suffix}")
        subprocess.run([how, backup, file], check=True)


@pytest.mark.parametrize(("how", "left"), [("folder deleted", 0), ("file deleted", 0), ("mv", 1), ("cp", 1)])
def test_clients_go_on_with_a_new_file_and_an_agent_refuses(location, tmp_path, how, left):
    first, second, agent = open_store(location), open_store(location), open_store(location, follow=False)
    count(first)
    backup = back_up(location, tmp_path / "backup")
    assert [count(second), count(agent)] == [2, 3]
    replace(how, location.address, backup)
    assert count(first) == left + 1
    assert second._write_once(lambda tx: counters.take(tx, "n")[0]) == left + 2
    with pytest.raises(StoreError, match="removed or replaced"):
        count(agent)
    agent.close()
    assert agent.was_replaced()
    assert outside(location, "SELECT value FROM counters WHERE name = 'n'") == str(left + 2)
    assert outside(location, "PRAGMA integrity_check") == "ok"


def test_a_write_to_a_file_that_goes_meanwhile_is_not_accepted(store, location):
    with pytest.raises(StoreError, match="removed or replaced"), store.write() as tx:
        counters.put(tx, "n", 1)
        shutil.rmtree(location.state_folder)


def test_what_a_removed_store_held_can_be_saved(store, location, tmp_path):
    count(store)
    assert not store.save_removed(tmp_path / "saved.db")
    shutil.rmtree(location.state_folder)
    assert store.save_removed(tmp_path / "saved.db")
    with open_store(Location(tmp_path / "saved.db", location.state_folder)) as saved:
        assert count(saved) == 2


def test_an_old_sqlite_is_refused_by_name(location, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    for create in (True, False):
        with pytest.raises(StoreError, match=r"SQLite 3\.34\.1, and the store needs 3\.35"):
            open_store(location, create=create)


_LOOP = """
import pathlib, sys, time
from tasktree.store.sql import counters
from tasktree.store.opening import Location, open_store
store = open_store(Location(pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[1]).parent))
while True:
    with store.write() as tx:
        counters.take(tx, "loop")
        time.sleep(0.02)
"""


def test_a_writer_in_a_loop_lets_others_have_their_turn(store, location):
    def loops():
        with store.read() as tx:
            return counters.get(tx, "loop")

    with subprocess.Popen([sys.executable, "-c", _LOOP, location.address]) as writer:
        try:
            passed = 0
            for _ in range(10):
                seen = loops()
                before = wait_for(lambda seen=seen: (now := loops()) > seen and now)
                with store.write() as tx:
                    passed += counters.get(tx, "loop") - before
        finally:
            writer.kill()
    assert passed < 50  # About one for each of our writes. Left to SQLite, it is hundreds.


def test_a_writer_that_froze_while_it_waited_holds_up_nobody(store):
    frozen = os.open(store.run_folder, os.O_RDONLY)
    fcntl.flock(frozen, fcntl.LOCK_SH)
    assert [count(store) for _ in range(20)] == list(range(1, 21))
    os.close(frozen)


def test_a_fork_waits_for_a_store_that_another_thread_opens_at_that_moment(location, monkeypatch):
    opened, is_reading, has_forked = [], threading.Event(), threading.Event()

    def open_and_read():
        opened.append(open_store(location))
        with opened[0].read():
            is_reading.set()
            has_forked.wait(0.3)

    thread, open_stores = threading.Thread(target=open_and_read), database.open_stores

    def list_and_then_open():
        found = open_stores()
        if not thread.ident:
            thread.start()
            is_reading.wait()
        return found

    monkeypatch.setattr(database, "open_stores", list_and_then_open)
    child = multiprocessing.get_context("fork").Process(target=lambda: count(opened[0]))
    child.start()
    has_forked.set()
    child.join(20)
    child.kill()
    thread.join()
    opened[0].close()
    assert child.exitcode == 0
