"""One store through every swap of a site's link."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tasktree.settings import find_config, load_settings
from tasktree.store.database import StoreError
from tasktree.store.maintenance.health import store_problems
from tasktree.store.opening import Location, open_store
from tasktree.store.sql import counters
from tasktree.store.state_folder import deploy_link


def at(site):
    return Location(site / ".tasktree/tasktree.db", site / ".tasktree")


def count(site):
    """Add one to a counter in the site's store."""
    with open_store(at(site)) as store, store.write() as tx:
        return counters.take(tx, "n")[0]


def deploy(link, release):
    release.mkdir(parents=True, exist_ok=True)
    (draft := link.with_name("next")).symlink_to(os.path.relpath(release, link.parent))
    draft.rename(link)
    return release


@pytest.mark.parametrize("below", ["", "apps/scheduler"])
def test_a_store_in_use_is_adopted_and_outlives_its_release(tmp_path, below):
    link, first, second = tmp_path / "current", tmp_path / "releases/1", tmp_path / "releases/2"
    for release in (first, second):
        (release / below).mkdir(parents=True)
    with open_store(at(first / below), follow=False) as in_use:
        count(first / below)
        deploy(link, first)
        assert count(link / below) == 2
        with in_use.write() as tx:
            assert counters.take(tx, "n")[0] == 3
    deploy(link, second)
    shutil.rmtree(first)
    with open_store(at(link / below), create=False) as store, store.read() as tx:
        assert counters.get(tx, "n") == 3
    assert [count(link / below), count(second / below)] == [4, 5]
    assert store_problems(at(link / below)) == []


@pytest.mark.parametrize(
    ("link", "old", "new", "adopted"),
    [
        ("current", "releases/a1", "releases/b2", True),
        ("app", "app-1.0", "app-1.1", True),
        ("current", "sites/shop", "sites/blog", False),
    ],
)
def test_the_store_of_an_earlier_release_is_adopted_but_not_another_sites(tmp_path, link, old, new, adopted):
    count(tmp_path / old)
    deploy(tmp_path / link, tmp_path / new)
    assert count(tmp_path / link) == (2 if adopted else 1)
    assert count(tmp_path / old) == (3 if adopted else 2)


def test_a_deploys_own_shared_folder_stays_where_it_is(tmp_path):
    link = tmp_path / "current"
    (tmp_path / "shared/state").mkdir(parents=True)
    (deploy(link, tmp_path / "releases/1") / ".tasktree").symlink_to(tmp_path / "shared/state")
    count(link)
    deploy(link, tmp_path / "releases/2")
    shutil.rmtree(tmp_path / "releases/1")
    assert count(link) == 2 and (tmp_path / "shared/state/tasktree.db").exists()
    (tmp_path / "shared").rename(tmp_path / "unmounted")
    with pytest.raises(StoreError, match="which is missing"):
        count(link)


def test_a_second_store_is_trouble_and_other_files_are_taken_along(tmp_path):
    link = tmp_path / "current"
    deploy(link, tmp_path / "releases/1")
    assert [count(link), count(link), count(tmp_path / "built")] == [1, 2, 1]
    assert count((tmp_path / "built").rename(tmp_path / "releases/2")) == 2
    deploy(link, tmp_path / "releases/2")
    assert count(link) == 3
    [problem] = store_problems(at(link))
    assert f"second store in {tmp_path}/releases/2/.tasktree" in problem
    (backups := deploy(link, tmp_path / "releases/3") / ".tasktree/backups").mkdir(parents=True)
    (backups / "one.db").touch()
    assert count(link) == 4 and (tmp_path / ".tasktree-current/backups/one.db").exists()
    assert store_problems(at(link)) == []


def test_a_links_folder_that_cannot_be_written_is_trouble_and_the_store_is_still_one(tmp_path, monkeypatch):
    (top := tmp_path / "app").mkdir()
    link = top / "current"
    deploy(link, top / "releases/1")
    # File modes do not hold back root, who may be running this.
    for call in (os.mkdir, os.rename, os.symlink):

        def refusing(*arguments, call=call, **options):
            if any(str(each).startswith(f"{top}/.tasktree") for each in arguments):
                raise PermissionError
            return call(*arguments, **options)

        monkeypatch.setattr(os, call.__name__, refusing)
    monkeypatch.setattr(os, "access", lambda path, mode: path != top)
    count(link)
    deploy(link, top / "releases/2")
    assert count(link) == 2
    [problem] = store_problems(at(link))
    assert f"{top} cannot be written" in problem


def test_the_systems_own_links_are_left_alone(tmp_path, monkeypatch):
    assert deploy_link(Path("/lib/site")) is deploy_link(Path("/var/run/site")) is None
    deploy(tmp_path / "home", tmp_path / "disk/home")
    monkeypatch.setenv("HOME", str(tmp_path / "home/ann"))
    assert deploy_link(tmp_path / "home/ann/site") is None


def test_the_sites_folder_is_the_path_as_the_shell_has_it(tmp_path, monkeypatch):
    link = tmp_path / "current"
    release = deploy(link, tmp_path / "releases/1")
    (release / "content").mkdir()
    (tmp_path / "lib").mkdir()
    (release / "sitecore.config.yaml").write_text("code: [../../lib]\nstore: ../shared/x.db\ntime_zone: UTC")
    monkeypatch.chdir(link / "content")
    monkeypatch.setenv("PWD", str(link / "content"))
    settings = load_settings()
    assert (settings.folder, settings.real_folder) == (link, release)
    assert (settings.code, settings.store) == ((tmp_path / "lib",), tmp_path / "shared/x.db")
    assert find_config(Path("..")).parent == link
    monkeypatch.setenv("PWD", str(tmp_path))
    assert find_config().parent == release


def test_a_disk_that_is_nearly_full_and_a_store_that_is_away_are_trouble(tmp_path, monkeypatch):
    count(tmp_path)
    usage = shutil.disk_usage(tmp_path)._replace(total=50 << 30, free=10 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    at(tmp_path).address.write_text("Not a database. " * 100)
    away, full = store_problems(at(tmp_path))
    assert "not a database" in away and "nearly full" in full


def test_a_program_that_knows_only_the_current_releases_own_path_finds_the_store(tmp_path):
    assert [count(deploy(tmp_path / "current", tmp_path / f"releases/{n}")) for n in (1, 2, 3)] == [1, 2, 3]


def test_a_new_release_uses_the_sites_store_before_the_swap(tmp_path):
    link, new = tmp_path / "current", tmp_path / "releases/2"
    deploy(link, tmp_path / "releases/1")
    new.mkdir()
    assert [count(new), count(link), count(new)] == [1, 2, 3]
    (new := tmp_path / "releases/3").mkdir()
    assert count(new) == 4
    deploy(link, new)
    shutil.rmtree(tmp_path / "releases/1")
    assert count(link) == 5 and store_problems(at(link)) == []


def test_git_does_not_see_the_link_to_the_state(tmp_path):
    release = deploy(tmp_path / "current", tmp_path / "clone")
    subprocess.run(["git", "init", "--quiet"], cwd=release, check=True)
    count(tmp_path / "current")
    assert (release / ".tasktree").is_symlink()
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=release) == b""


def test_a_store_on_another_file_system_than_the_link_outlives_its_release(tmp_path, monkeypatch):
    def within_one_folder(source, target, rename=os.rename):
        if Path(target) == tmp_path / ".tasktree-current":
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, target)

    monkeypatch.setattr(os, "rename", within_one_folder)
    link, releases = tmp_path / "current", tmp_path / "disk/releases"
    count(releases / "1")
    deploy(link, releases / "1")
    assert count(link) == 2
    deploy(link, releases / "2")
    shutil.rmtree(releases / "1")
    assert count(link) == 3 and store_problems(at(link)) == []
