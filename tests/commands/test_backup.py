import json
import os
import sqlite3
import subprocess
import sys

import pytest

from tasktree import TasktreeError, WorkQueue
from tasktree.store.backup import back_up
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


def test_a_postgresql_dump_restores(site, postgres, tmp_path):
    url, restored = postgres.new_database(), postgres.new_database()
    with WorkQueue(site.config(store=url)) as queue:
        queue.add("kept", 7)
    subprocess.run(["pg_restore", "--dbname", restored, back_up(url, tmp_path / "copy")], check=True)
    with WorkQueue(site.config(store=restored)) as queue:
        assert queue.add("kept", 8) == 2
    with pytest.raises(TasktreeError, match="password authentication failed"):
        back_up(url.replace(PASSWORD, "wrong"), tmp_path / "other")


@pytest.mark.parametrize("url", ["postgresql://me:p%40ss@db/site", "postgresql://me@db/site?password=p%40ss"])
def test_pg_dump_gets_the_password_by_environment_and_a_failure_leaves_no_file(tmp_path, monkeypatch, url):
    program = tmp_path / "pg_dump"
    program.write_text(
        f"#!{sys.executable}\nimport json, os, sys\nsys.exit(json.dumps([os.environ['PGPASSWORD'], sys.argv[-1]]))"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TasktreeError, match="pg_dump failed") as caught:
        back_up(url, tmp_path / "copy")
    password, target = json.loads(str(caught.value).partition(": ")[2])
    assert password == "p@ss"
    assert sorted(target.removeprefix("--dbname=").split()) == ["dbname=site", "host=db", "user=me"]
    assert os.listdir(tmp_path) == ["pg_dump"]
