import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from tasktree import TasktreeError, WorkQueue, testing
from tasktree.commands import BackUpStore
from tasktree.host import clock
from tasktree.store.maintenance.backup import back_up
from tasktree.store.opening import Location
from tests.postgres import PASSWORD


def test_a_store_in_use_is_copied_and_only_old_backups_go(site):
    WorkQueue(site.config_file).add("kept", 7)
    for name in ("tasktree-20200101T000000Z.db", "tasktree-20200102T000000Z.db", "tasktree-mine.db"):
        site.write(f"backups/{name}", "")
    site.command("BackUp", Type="tasktree.commands.BackUpStore", Folder="backups", Keep=2)
    site.schedule("Nightly", Command="BackUp")
    site.once()
    old, new, mine = sorted((site.folder / "backups").iterdir())
    assert (old.name, mine.name) == ("tasktree-20200102T000000Z.db", "tasktree-mine.db")
    assert new.stat().st_mode & 0o777 == 0o600
    assert sqlite3.connect(new).execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    site.config(store=str(new))
    assert WorkQueue(site.config_file).add("kept", 8) == 2


def test_a_postgresql_dump_holds_only_our_tables_and_restores(site, postgres, tmp_path):
    url, restored = postgres.new_database(), postgres.new_database()
    postgres.sql(
        url, 'CREATE TABLE "Orders *" (id serial); CREATE SCHEMA shop; CREATE TABLE shop.cards (id int)'
    )
    with WorkQueue(site.config(store=url)) as queue:
        queue.add("kept", 7)
    dump = back_up(Location(url, tmp_path / ".tasktree"), tmp_path / "copy")
    listing = subprocess.check_output(["pg_restore", "--list", dump], text=True)
    assert "work_items" in listing and "Orders" not in listing and "cards" not in listing
    subprocess.run(["pg_restore", "--dbname", restored, dump], check=True)
    with WorkQueue(site.config(store=restored)) as queue:
        assert queue.add("kept", 8) == 2


def test_pg_dump_gets_the_password_by_environment_and_a_failure_leaves_no_file(
    postgres, tmp_path, monkeypatch
):
    location = Location(postgres.new_database(), tmp_path / ".tasktree")
    (folder := tmp_path / "bin").mkdir()
    program = folder / "pg_dump"
    program.write_text(
        f"#!{sys.executable}\nimport json, os, sys\nsys.exit(json.dumps([os.environ['PGPASSWORD'], sys.argv]))"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    with pytest.raises(TasktreeError, match="pg_dump failed") as caught:
        back_up(location, folder / "copy")
    password, arguments = json.loads(str(caught.value).partition(": ")[2])
    assert password == PASSWORD and PASSWORD not in " ".join(arguments)
    assert os.listdir(folder) == ["pg_dump"]


def test_sites_that_share_a_folder_delete_only_their_own_backups(tmp_path, monkeypatch):
    def back_up_at(moment):
        monkeypatch.setattr(clock, "now", lambda: moment)
        return Path(testing.run(BackUpStore, parameters={"folder": str(tmp_path), "keep": 1}).result)

    with testing.isolated():
        other = back_up_at(1e9)
    with testing.isolated():
        back_up_at(1e9)
        latest = back_up_at(2e9)
    assert set(tmp_path.glob("tasktree-*")) == {other, latest}
    assert other.name == "tasktree-20010909T014640Z.db"
