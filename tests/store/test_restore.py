import sqlite3
import subprocess
from pathlib import Path

import pytest

from tasktree import JobManager, JobOptions, TasktreeError, WorkQueue
from tasktree.scheduling.restoring import restore_store
from tasktree.scheduling.site_store import location_of
from tasktree.settings import load_settings
from tasktree.site import Site
from tasktree.site.access import tokens
from tasktree.store.maintenance.backup import back_up
from tasktree.store.operating import logins


def settings_of(site, location):
    local = not isinstance(location.address, str)
    return load_settings(site.config() if local else site.config(store=location.address))


def start(jobs, name):
    return jobs.start(JobOptions(name, type="site_code", method="note", parameters=[name])).handle


@pytest.mark.slow
def test_a_restore_is_seen_by_open_clients_reuses_no_handle_and_can_be_undone(site, location, tmp_path):
    settings = settings_of(site, location)
    with JobManager(settings) as jobs:
        handles = [start(jobs, "before")]
        backup = back_up(location_of(settings), tmp_path / "backup")
        handles.append(start(jobs, "between"))
        assert "before-restore" in site.cli("store", "restore", backup).stdout
        handles.append(start(jobs, "after"))
    assert len(set(handles)) == 3
    agent = site.start_agent()
    assert {note["what"] for note in site.wait_for_notes(count=2)} == {"before", "after"}
    [kept] = (site.folder / ".tasktree/backups").iterdir()
    with pytest.raises(TasktreeError, match="Stop every agent"):
        restore_store(settings, kept, "me")
    agent.stop()
    restore_store(settings, kept, "me")
    assert {job["name"] for job in site.json("jobs")} == {"before", "between"}


def new_tokens(site, *names):
    with Site(site.config_file) as opened:
        return [tokens.create(opened, name, tokens.AccessRole.OPERATOR, "me")[0] for name in names]


def accepted(site, secrets):
    with Site(site.config_file) as opened:
        return [tokens.find(opened, secret) is not None for secret in secrets]


def test_a_restore_brings_back_no_token_or_session_that_has_ended(site, location, tmp_path):
    settings = settings_of(site, location)
    secrets = new_tokens(site, "kept", "revoked", "replaced")
    with Site(site.config_file) as opened:
        with opened.writable_store().write() as tx:
            logins.add_session(tx, logins.SessionRecord("left", "password", "Ann", None, tx.now + 3600))
        backup = back_up(location_of(settings), tmp_path / "backup")
        for name in ("revoked", "replaced"):
            tokens.revoke(opened, name, "me")
    secrets += new_tokens(site, "Replaced")
    assert "Replaced" in site.cli("store", "restore", backup).stdout
    assert accepted(site, secrets) == [True, False, False, True]
    restore_store(settings, backup, "me", with_tokens=True)
    assert accepted(site, secrets) == [True, True, False, True]
    with Site(site.config_file) as opened, opened.store.read() as tx:
        assert logins.find_session(tx, "left") is None


@pytest.mark.parametrize("loss", ["damaged", "deleted", "deleted under an agent"])
def test_after_a_loss_only_the_last_state_of_the_store_gives_back_its_tokens(site, tmp_path, loss):
    settings, is_last_state = load_settings(site.config_file), loss == "deleted under an agent"
    secrets = new_tokens(site, "shop")
    (folder := settings.state_folder / "backups").mkdir()
    backup = back_up(location_of(settings), folder / ("removed-1" if is_last_state else "nightly"))
    for suffix in ("", "-wal", "-shm"):
        Path(f"{settings.store}{suffix}").unlink(missing_ok=True)
    if loss == "damaged":
        settings.store.write_text("Not a database. " * 100)
    assert ("--with-tokens" in site.cli("store", "restore", backup).stdout) != is_last_state
    assert accepted(site, secrets) == [is_last_state]


def test_a_file_that_is_no_whole_backup_changes_nothing(site, location, tmp_path):
    settings = settings_of(site, location)
    with WorkQueue(settings) as queue:
        queue.add("kept", 1)
        whole = back_up(location_of(settings), tmp_path / "backup").read_bytes()
        queue.add("kept", 2)
        (tmp_path / "cut").write_bytes(whole[:-3000])
        (tmp_path / "empty").touch()
        sqlite3.connect(tmp_path / "other").executescript("CREATE TABLE a (b)")
        for name in ("cut", "empty", "other", "absent"):
            with pytest.raises(TasktreeError):
                restore_store(settings, tmp_path / name, "me")
        assert queue.add("kept", 3) == 3


def test_a_damaged_store_is_put_aside_and_restored(site, tmp_path):
    settings = load_settings(site.config_file)
    with WorkQueue(settings) as queue:
        queue.add("kept", 1)
    backup = back_up(location_of(settings), tmp_path / "backup")
    settings.store.write_text("Not a database. " * 100)
    assert restore_store(settings, backup, "me").read_text().startswith("Not a database")
    with WorkQueue(settings) as queue:
        assert queue.add("kept", 2) == 2


@pytest.mark.parametrize("of_whole_schema", [False, True])
@pytest.mark.slow
def test_a_restore_leaves_an_applications_objects_as_they_are(
    site, postgres, postgres_url, tmp_path, of_whole_schema
):
    def application(statement):
        return postgres.sql(postgres_url, statement)

    settings = load_settings(site.config(store=postgres_url))
    application("CREATE TABLE orders (id serial PRIMARY KEY); CREATE TYPE size AS ENUM ('small')")
    application("CREATE FUNCTION vat() RETURNS int LANGUAGE sql AS 'SELECT 19'")
    with WorkQueue(settings) as queue:
        queue.add("kept", 1)
        backup = back_up(location_of(settings), tmp_path / "backup")
        if of_whole_schema:  # As release 0.2.0 wrote them.
            subprocess.run(["pg_dump", "--format=custom", f"--file={backup}", postgres_url], check=True)
        queue.add("kept", 2)
    application("CREATE OR REPLACE FUNCTION vat() RETURNS int LANGUAGE sql AS 'SELECT 21'")
    application("INSERT INTO orders DEFAULT VALUES; ALTER TYPE size ADD VALUE 'large'")
    application("INSERT INTO procrastinate_jobs (queue_name, task_name) VALUES ('theirs', 'theirs')")
    indexes = application("SELECT indexdef FROM pg_indexes ORDER BY 1")

    application("CREATE VIEW backlog AS SELECT * FROM work_items")
    with pytest.raises(TasktreeError, match="view backlog"):
        restore_store(settings, backup, "me")
    application("DROP VIEW backlog")
    restore_store(settings, backup, "me")

    assert application("SELECT payload FROM work_items") == [("1",)]
    assert application("SELECT indexdef FROM pg_indexes ORDER BY 1") == indexes
    assert application("SELECT vat(), 'large'::size::text, nextval('orders_id_seq')") == [(21, "large", 2)]
    assert application("SELECT task_name FROM procrastinate_jobs") == [("theirs",)]
