"""An agent that starts on a store that knows its schedules rewrites only those that have changed."""

import pytest

from tasktree.scheduling.state.loaded_schedule import LoadedSchedule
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
    """Gives a function that starts a new agent, and names the schedules that it stored anew."""
    worlds, written, define = [], [], schedules.define
    monkeypatch.setattr(schedules, "define", lambda tx, new: written.extend(new) or define(tx, new))

    def restart():
        if worlds:
            worlds.pop().close()
        worlds.append(world := World(monkeypatch, files.folder, NOW))
        written.clear()
        world.start()
        catalog = world.site.catalog
        with world.store.read() as tx:
            stored = schedules.identities(tx)
            for known in stored:
                if each := catalog.schedules.get(known.key):
                    fresh = LoadedSchedule.of(each, catalog.trees["master"]).spec()
                    assert schedules.current_spec(tx, known.series) == fresh
        return world, sorted(known.name for known in stored if known.series in written)

    restart()
    yield restart
    worlds.pop().close()


def test_unchanged_schedules_are_left_alone_and_still_run_on_time(restart):
    world, written = restart()
    assert written == []
    world.run_to(NOW + 4 * 3600)
    assert [(job.name, job.started - NOW) for job in world.records()] == [("Named", 7200), ("Own", 10800)]


def test_every_change_to_what_a_job_calls_is_stored(files, restart):
    files.write("Commands/Work.yaml", "Type: shop.Other\n")
    assert restart()[1] == ["Named"]
    data = files.write("Data.yaml", "N: 1\n")
    data.rename(data.with_suffix(".yml"))
    assert restart()[1] == ["Named"]
    own = files.write("Schedules/Own.yaml", "Shell: echo\nSchedule: '@14:00'\n")
    assert restart()[1] == ["Own"]
    text = own.read_text()
    own.unlink()
    restart()
    own.write_text(text)
    assert restart()[1] == ["Own"]
    files.configure("defaults: {Time zone: Asia/Tokyo}")
    assert restart()[1] == ["Named", "Own"]
