"""A deploy deletes the store under an agent, or brings a new release while the old one's agent runs."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from tasktree import JobManager, JobOptions
from tasktree.agent.store_access import save_removed_store
from tasktree.host import clock
from tasktree.scheduling.restoring import restore_store
from tasktree.scheduling.site_store import store_of
from tasktree.settings import load_settings
from tasktree.site.health import trouble
from tasktree.store.database import StoreError
from tasktree.store.servers import presence
from tests.insight.conftest import simulate  # noqa: F401 (a fixture)

START = 1_799_020_800
FORMATS = Path(__file__).with_name("formats")


@pytest.fixture
def world(site, simulate):  # noqa: F811
    """A monthly schedule has run, and then the store was deleted under two agents."""
    site.schedule("Invoice", "30d")
    world = simulate(START)
    world.start()
    world.run_to(START + 60)
    with store_of(world.site.settings, follow=False) as second:
        shutil.rmtree(site.folder / ".tasktree")
        for store in (world.agent._access.store, second):
            world.now += 1
            save_removed_store(store, world.site.settings)
    world._bury()
    return world


def add_job(site):
    with JobManager(site.config_file) as jobs:
        jobs.start(JobOptions("New", type="site_code.note"))


def restart(world):
    world.start()
    world.run_to(world.now + 60)
    kinds = {each.kind for each in trouble.current(world.site)}
    return [(job.name, job.due) for job in world.records()], kinds


def test_the_next_agent_goes_on_from_the_saved_copy_and_does_so_once(site, world):
    assert restart(world) == ([("Invoice", START)], set())
    world.crash()
    add_job(site)
    assert restart(world) == ([("Invoice", START), ("New", None)], set())


@pytest.mark.parametrize("remedy", ["restore", "delete"])
def test_nothing_is_planned_on_a_new_store_that_holds_something_until_a_person_decides(site, world, remedy):
    add_job(site)
    assert restart(world) == ([("New", None)], {"store"})
    copies = list(site.folder.glob(".tasktree/backups/removed-*.db"))
    if remedy == "restore":
        world.crash()
        restore_store(world.site.settings, copies[0], "me")
        assert restart(world) == ([("Invoice", START)], set())
    else:
        for copy in copies:
            copy.unlink()
        world.agent._tick()
        world.settle()
        assert [job.name for job in world.records()] == ["New", "Invoice"]


def test_a_job_that_is_added_just_before_the_restore_is_not_overwritten(site, world):
    add_job(site)
    copy = min(site.folder.glob(".tasktree/backups/removed-*.db"))
    with pytest.raises(StoreError, match="no longer empty"):
        restore_store(world.site.settings, copy, "me", only_if_empty=True)
    assert [job.name for job in world.records()] == ["New"] and copy.exists()


def test_a_store_is_not_upgraded_while_an_older_agent_holds_its_file(site):
    (folder := site.folder / ".tasktree/tasktree.db-agents").mkdir(parents=True)
    settings = load_settings(site.config_file)
    with contextlib.closing(sqlite3.connect(settings.store)) as database:
        database.executescript((FORMATS / "0001_sqlite.sql").read_text())
        [(agent, pid)] = database.execute("SELECT id, pid FROM agents WHERE stopped IS NULL")
        with contextlib.closing(presence.Presence(folder, agent)):
            for create in (True, False):
                with pytest.raises(StoreError, match=f"older release is alive on .* .process {pid}"):
                    store_of(settings, create=create)
        assert database.execute("SELECT * FROM tasktree_format").fetchall() == [("0001",)]
    store_of(settings).close()


def test_a_farm_is_not_upgraded_within_the_lease_of_an_older_agent(site, postgres, postgres_url):
    settings = load_settings(site.config(store=postgres_url))
    postgres.sql(postgres_url, (FORMATS / "0001_postgresql.sql").read_text())
    postgres.sql(postgres_url, f"UPDATE agents SET seen = {clock.now()}, lease = 600, server = 'web-2'")
    with pytest.raises(StoreError, match="older release is alive on web-2"):
        store_of(settings)
    postgres.sql(postgres_url, "UPDATE agents SET seen = seen - 601")
    store_of(settings).close()
