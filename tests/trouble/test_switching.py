import pytest

from tasktree import TasktreeError
from tasktree.site import Site
from tasktree.site.tree import schedules, switching

START = 1_799_020_800  # 2027-01-04 00:00 UTC
HOUR = 3600


def turn(site, name, enabled=False, until=None):
    schedules.switch(site, name, enabled=enabled, who="test", until=until)


def off(site):
    return {row.schedule.path.partition("Schedules/")[2] for row in schedules.rows(site) if not row.enabled}


def test_folders_leave_own_switches_alone_and_schedules_their_children(site, either_store):
    site.config(**either_store)
    for name in ("F/A", "F/B", "F/Inner/C", "Parent", "Parent/Child"):
        site.schedule(name)
    with Site(site.config_file) as opened:
        for name in ("A", "F/Inner", "F", "Parent"):
            turn(opened, name)
        assert off(opened) == {"F/A", "F/B", "F/Inner/C", "Parent"}
        turn(opened, "F", enabled=True)
        assert off(opened) == {"F/A", "F/Inner/C", "Parent"}
        turn(opened, "F")
        turn(opened, "F/Inner", enabled=True)
        turn(opened, "B", enabled=True)
        site.schedule("F/New")
        opened.refresh()
        assert off(opened) == {"F/A", "F/New", "Parent"}


@pytest.mark.parametrize("name", ["Report", "Folder"])
@pytest.mark.parametrize("agent_stays", [True, False])
def test_until_ends_by_itself_and_starts_no_run_that_was_passed_over(site, simulate, name, agent_stays):
    site.schedule("Folder/Report", "1h")
    world = simulate(START)
    world.start()
    world.run_to(START + 10)
    turn(world.site, name, until=START + 2.5 * HOUR)
    world.hear()
    (row,) = schedules.rows(world.site)
    assert (row.status, row.next_run, row.disabled_until) == (
        "disabled",
        START + 3 * HOUR,
        START + 2.5 * HOUR,
    )
    if not agent_stays:
        world.crash()
        world.run_to(START + 2.75 * HOUR)
        world.start()
    world.run_to(START + 3.5 * HOUR)
    story = [(job.due - START, job.reason, job.skips) for job in world.records()]
    assert story == [(0, None, None), (HOUR, "disabled", 2), (3 * HOUR, None, None)]


def test_a_schedule_stays_off_while_its_folder_does(site, simulate):
    site.schedule("F/A")
    site.schedule("F/B")
    world = simulate(START)
    turn(world.site, "A", until=START + 10)
    turn(world.site, "B")
    turn(world.site, "F", until=START + 20)
    for seconds, expected in (15, {"F/A", "F/B"}), (25, {"F/B"}):
        world.run_to(START + seconds)
        assert off(world.site) == expected


def test_until_is_a_time_to_come(site, simulate):
    world = simulate(START + 12 * HOUR)
    assert switching.read_until(world.site, "06:00") == START + 30 * HOUR
    with pytest.raises(TasktreeError, match="has passed"):
        switching.read_until(world.site, "yesterday")


def test_one_that_appears_with_a_disabled_ones_name_and_command_starts_disabled(site, simulate, caplog):
    old = site.schedule("Purge")
    site.schedule("There/Purge")
    world = simulate(START)
    turn(world.site, "/sitecore/system/Tasks/Schedules/Purge")
    world.start()
    old.unlink()
    site.schedule("Moved/Purge", Items="/content")  # With other items it is another schedule.
    site.schedule("Other/Purge", Command="Held")
    world.site.refresh()
    assert off(world.site) == {"Moved/Purge"}  # Before any agent has seen it.
    world.reload()
    world.run_to(START + 10)
    assert {job.schedule.split("/")[-2] for job in world.records()} == {"There", "Other"}
    assert caplog.text.count("Moved/Purge starts disabled") == 1
    turn(world.site, "Moved/Purge", enabled=True)
    world.reload()
    assert off(world.site) == set()
