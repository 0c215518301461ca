"""An agent that starts on a store that knows its schedules works only on those that need it."""

import subprocess
import sys

import pytest

from tasktree.scheduling.planning import occurrences
from tasktree.scheduling.state.loaded import Loaded
from tasktree.store import schedules
from tests.insight.simulated import World
from tests.tasks.sites import NOW, Site

BY_WORK = "Command: Work\nSchedule: '@12:00'\n"


@pytest.fixture
def files(tmp_path):
    files = Site(tmp_path)
    files.write("Schedules/Named.yaml", BY_WORK + "Items: /sitecore/system/Tasks/Data\n")
    files.write("Schedules/Own.yaml", "Shell: echo\nSchedule: '@13:00'\n")
    files.write("Data.yaml", "N: 1\n")
    return files


@pytest.fixture
def restart(files, monkeypatch):
    """Gives a function that starts a new agent, and names the schedules that got a new spec and were planned."""
    worlds, specs, planned = [], [], []
    spec, jobs_of = Loaded.spec, occurrences.jobs_of
    monkeypatch.setattr(Loaded, "spec", lambda self: specs.append(self.schedule.name) or spec(self))
    monkeypatch.setattr(
        occurrences, "jobs_of", lambda each, *rest: planned.append(each.name) or jobs_of(each, *rest)
    )

    def restart():
        if worlds:
            worlds.pop().close()
        worlds.append(world := World(monkeypatch, files.folder, NOW))
        del specs[:], planned[:]
        world.start()
        catalog = world.site.catalog
        with world.store.read() as tx:
            for known in schedules.identities(tx):
                if each := catalog.schedules.get(known.key):
                    fresh = spec(Loaded.of(each, catalog.trees["master"]))
                    assert schedules.current_spec(tx, known.series) == fresh
        return world, sorted(specs), sorted(planned)

    assert restart()[1:] == (["Named", "Own"], ["Named", "Own"])
    yield restart
    worlds.pop().close()


def test_unchanged_schedules_are_left_alone_and_still_run_on_time(restart):
    world, *touched = restart()
    assert touched == [[], []]
    world.run_to(NOW + 4 * 3600)
    assert [(job.name, job.started - NOW) for job in world.records()] == [("Named", 7200), ("Own", 10800)]


def test_every_change_to_what_a_job_calls_is_stored(files, restart):
    files.write("Commands/Work.yaml", "Type: shop.Other\n")
    assert restart()[1:] == (["Named"], [])
    data = files.write("Data.yaml", "N: 1\n")
    data.rename(data.with_suffix(".yml"))
    assert restart()[1:] == (["Named"], [])
    own = files.write("Schedules/Own.yaml", "Shell: echo\nSchedule: '@14:00'\n")
    assert restart()[1:] == (["Own"], ["Own"])
    text = own.read_text()
    own.unlink()
    restart()
    own.write_text(text)
    assert restart()[1] == ["Own"]
    files.configure("defaults: {Time zone: Asia/Tokyo}")
    assert restart()[1:] == (["Named", "Own"], ["Named", "Own"])


def test_a_single_pass_does_not_wait_for_a_schedule_that_it_leaves_alone(tmp_path):
    Site(tmp_path).write("Schedules/Rare.yaml", "Shell: echo\nSchedule: once at 2999-01-01 12:00\n")
    for _ in range(2):
        subprocess.run(
            [sys.executable, "-m", "tasktree", "agent", "--once"], cwd=tmp_path, check=True, timeout=60
        )
