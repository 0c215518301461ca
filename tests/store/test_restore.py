import sqlite3

import pytest

from tasktree import JobManager, JobOptions, TasktreeError, WorkQueue
from tasktree.scheduling.access import location_of
from tasktree.scheduling.restoring import restore_store
from tasktree.settings import load_settings
from tasktree.store.maintenance.backup import back_up


def settings_of(site, location):
    local = not isinstance(location.address, str)
    return load_settings(site.config() if local else site.config(store=location.address))


def start(jobs, name):
    return jobs.start(JobOptions(name, type="site_code", method="note", parameters=[name])).handle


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
