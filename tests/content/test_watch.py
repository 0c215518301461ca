import errno
import os
import queue
import shutil
import threading

import pytest
from watchdog.observers.api import BaseObserver

from tasktree.content.disk import watch


class Site:
    def __init__(self, folder):
        self.folder, self.content, self.config = folder, folder / "content", folder / "config.yaml"
        self.hints, self.warnings = queue.Queue(), []
        self.watcher = watch.Watcher([self.content], [self.config], self.hints.put, self.warnings.append)

    def until(self, wanted):
        """All that is hinted up to and with the wanted path, or None."""
        seen = set()
        while wanted not in seen:
            seen |= self.hints.get(timeout=20) or {None}
        return seen

    def follows(self, file):
        """Saves the file until that very file is hinted: a new folder may be watched a moment late."""
        for _ in range(100):
            file.write_text("A: 1\n")
            try:
                while True:
                    if file in (self.hints.get(timeout=0.2) or ()):
                        return True
            except queue.Empty:
                continue
        return False


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "site")
    site.content.mkdir(parents=True)
    yield site
    site.watcher.stop()


def test_saves_are_hinted_by_file_and_reads_and_other_files_are_not(site):
    one, other = site.content / "A.yaml", site.content / "B.yaml"
    one.write_text("A: 1\n")
    (site.content / ".git").mkdir()
    site.watcher.start()
    one.read_text()
    (site.content / ".git/index").write_text("x")
    (site.folder / "agent.log").write_text("x")
    other.write_text("A: 1\n")
    assert site.until(other) == {other}
    (site.content / ".swap").write_text("A: 2\n")
    os.replace(site.content / ".swap", one)
    assert site.until(one) <= {one, other}
    site.config.write_text("workers: 1\n")
    assert None not in site.until(site.config)


@pytest.mark.parametrize("how", ["deleted", "renamed"])
def test_a_root_that_goes_and_comes_back(site, how):
    site.watcher.start()
    shutil.rmtree(site.content) if how == "deleted" else site.content.rename(site.folder / "old")
    site.until(None)
    (site.content / "New").mkdir(parents=True)
    site.until(None)
    assert site.follows(site.content / "New/A.yaml")


def test_a_site_that_was_replaced_whole_is_found_by_repair(site):
    site.watcher.start()
    site.folder.rename(site.folder.with_name("old"))
    site.content.mkdir(parents=True)
    site.watcher.repair()
    site.until(None)
    assert site.follows(site.content / "A.yaml")
    assert site.follows(site.config)


@pytest.mark.parametrize("name", ["config.yaml", "content/A.yaml"])
def test_a_config_map_that_is_swapped_again_and_again(site, name):
    file = site.folder / name

    def publish(number):
        (file.parent / f"..{number}").mkdir()
        (file.parent / f"..{number}" / file.name).write_text(f"A: {number}\n")
        (file.parent / "..data_tmp").symlink_to(f"..{number}")
        os.replace(file.parent / "..data_tmp", file.parent / "..data")
        shutil.rmtree(file.parent / f"..{number - 1}", ignore_errors=True)

    publish(0)
    file.symlink_to(f"..data/{file.name}")
    site.watcher.start()
    for number in (1, 2, 3):
        publish(number)
        assert None not in site.until(file)


def test_linked_folders_are_followed_and_a_loop_is_not(site, tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
    (site.content / "Loop").symlink_to(site.content)
    (site.content / "One").symlink_to(tmp_path / "one")
    (tmp_path / "one/Back").symlink_to(site.content)
    site.watcher.start()
    assert site.follows(site.content / "One/A.yaml")
    (site.content / "Two").symlink_to(tmp_path / "two")
    assert site.follows(site.content / "Two/A.yaml")


@pytest.mark.parametrize("when", ["at the start", "later"])
def test_an_exhausted_quota_costs_one_warning_and_is_polled(site, monkeypatch, when):
    def exhausted(*args, **options):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(watch, "POLL", 0.05)
    with monkeypatch.context() as patch:
        if when == "later":
            site.watcher.start()
            patch.setattr("watchdog.observers.inotify_c.InotifyFD.add_callback", exhausted)
            (site.content / "New").mkdir()
        else:
            patch.setattr(BaseObserver, "schedule", exhausted)
            site.watcher.start()
        for _ in range(3):
            site.until(None)
            site.watcher.repair()
    assert len(site.warnings) == 1
    assert "max_user_watches" in site.warnings[0]
    site.watcher.repair()
    assert site.follows(site.content / "A.yaml")


def test_a_stop_that_comes_just_as_the_watcher_wakes_is_not_lost(tmp_path):
    watcher = Site(tmp_path).watcher
    stopper, clear = threading.Thread(target=watcher.stop, daemon=True), watcher._wake.clear
    is_stopping = threading.Event()

    def stop_then_clear():
        clear()
        stopper.start()
        watcher._wake.wait()
        clear()
        is_stopping.set()

    watcher._wake.clear = stop_then_clear
    watcher.start()
    watcher.repair()
    assert is_stopping.wait(20)
    stopper.join(20)
    assert not stopper.is_alive()
