"""A miss has its true cause: in the history, in `why`, and for the step that follows."""

import os

import pytest

from tasktree.site.tree import schedules
from tests.insight.test_lost_runs import HOUR, MINUTE, MONDAY, records, skips, started

DUE = MONDAY + 2 * HOUR


def stop_during_a_long_job(site, simulate, **fields):
    site.config(grace_period="10m")
    site.schedule("Long", "daily at 01:58", Async="true")
    site.schedule("Report", "daily at 02:00", **fields)
    world = simulate(MONDAY, {"Long": 4 * MINUTE})
    world.start()
    world.run_to(DUE - MINUTE)
    world.agent.stop()
    world.agent.step()
    world.now = DUE + 2 * MINUTE
    world.crash()
    world.run_to(DUE + 3 * MINUTE)
    world.start()
    world.run_to(DUE + HOUR)
    return world


def test_a_run_that_falls_due_in_the_grace_period(site, simulate):
    world = stop_during_a_long_job(site, simulate, Catch_up="none")
    assert [job.reason for job in records(world)] == ["missed: the agent was stopping"]
    assert (
        "because the agent was stopping, as it was told to at 2027-01-11 01:59"
        in world.why("Report", DUE).text
    )


def test_and_one_that_is_caught_up_afterwards(site, simulate):
    text = stop_during_a_long_job(site, simulate).why("Report", DUE).text
    assert "It started 3 minutes late, because the agent was stopping" in text


@pytest.mark.parametrize("agent_sees_it_disabled", [False, True])
def test_disabling_later_does_not_excuse_a_miss(site, simulate, agent_sees_it_disabled):
    site.schedule("Report", "0 2,4 * * *")
    world = simulate(MONDAY)
    world.start()
    world.crash()
    world.run_to(DUE + HOUR)
    schedules.switch(world.site, "Report", enabled=False, who="test")
    world.run_to(DUE + 2.5 * HOUR)
    if agent_sees_it_disabled:
        world.start()
        world.crash()
    world.run_to(DUE + 3 * HOUR)
    schedules.switch(world.site, "Report", enabled=True, who="test")
    world.start()
    assert (skips(world), started(world)) == ([(120, "missed"), (240, "disabled")], [])
    assert "no agent ran from" in world.why("Report", DUE).text
    assert "disabled from 2027-01-11 03:00" in world.why("Report", DUE + 2 * HOUR).text


@pytest.mark.parametrize("agent_sees_it_disabled", [False, True])
@pytest.mark.parametrize("name", ["Report", "Night/"])
def test_each_disabling_counts_while_no_agent_runs(site, simulate, agent_sees_it_disabled, name):
    site.schedule("Night/Report", "0 1-6 * * *", Catch_up="none")
    world = simulate(MONDAY)
    world.start()
    for hour in range(6):
        world.run_to(MONDAY + (hour + 0.5) * HOUR)
        schedules.switch(world.site, name, enabled=hour % 2 == 1, who="test")
        if hour == 0:
            if agent_sees_it_disabled:
                world.hear()
            world.crash()
    world.run_to(MONDAY + 6.5 * HOUR)
    world.start()
    causes = ["disabled", "missed"] * 3
    assert skips(world) == [(60 * hour, cause) for hour, cause in enumerate(causes, 1)]
    assert [world.why("Report", MONDAY + hour * HOUR).kind for hour in range(1, 7)] == causes
    assert "disabled from 2027-01-11 02:30" in world.why("Report", MONDAY + 3 * HOUR).text


def follower_without_an_agent(site, simulate, **fields):
    site.schedule("Report", "0 1-4 * * *", Catch_up="all")
    site.schedule("Mail", None, After="Report", **fields)
    world = simulate(MONDAY)
    world.start()
    world.crash()
    return world


def why_at_each_hour(world):
    world.run_to(MONDAY + 4.5 * HOUR)
    world.start()
    world.run_to(MONDAY + 5 * HOUR)
    return [world.why("Mail", MONDAY + hour * HOUR).kind for hour in range(1, 5)]


@pytest.mark.parametrize(
    ("times", "kinds"),
    [
        (1, ["missed", "disabled", "disabled", "disabled"]),
        (2, ["ran", "disabled", "ran", "ran"]),
        (3, ["missed", "disabled", "missed", "disabled"]),
    ],
)
def test_a_follower_counts_as_disabled_only_if_it_was_at_its_due_time(site, simulate, times, kinds):
    world = follower_without_an_agent(site, simulate)
    for turn in range(times):
        world.run_to(MONDAY + (turn + 1.5) * HOUR)
        schedules.switch(world.site, "Mail", enabled=turn == 1, who="test")
    assert why_at_each_hour(world) == kinds
    assert [job.code for job in records(world, "Mail") if job.due == DUE] == ["disabled"]


def test_a_follower_that_missed_a_run_behind_a_broken_file_names_that(site, simulate):
    head = site.schedule("Report", "0 2 * * *")
    site.schedule("Mail", None, After="Report")
    text, world = head.read_text(), simulate(MONDAY)
    world.start()
    head.write_text(text + "Timout: 1h\n")
    world.reload()
    world.run_to(DUE + HOUR)
    schedules.switch(world.site, "Mail", enabled=False, who="test")
    head.write_text(text)
    world.reload()
    world.run_to(DUE + 2 * HOUR)
    cause = "the file of a schedule before it was invalid or absent"
    assert [job.reason for job in records(world, "Mail")] == [f"missed: {cause}"]
    assert world.why("Mail", DUE).text == f"It was missed, because {cause}."


@pytest.mark.parametrize(("was_enabled", "first"), [("true", "missed"), ("false", "disabled")])
def test_so_does_one_that_is_off_in_its_file(site, simulate, was_enabled, first):
    world = follower_without_an_agent(site, simulate, Enabled=was_enabled)
    os.utime(site.schedule("Mail", None, After="Report", Enabled="false"), (DUE - MINUTE,) * 2)
    assert why_at_each_hour(world) == [first, "disabled", "disabled", "disabled"]


@pytest.mark.parametrize(
    ("cause", "words"),
    [("broken", "its file was invalid"), ("gone", "its file was absent"), ("down", "no agent was running")],
)
def test_the_record_of_a_miss_names_the_cause(site, simulate, cause, words):
    file = site.schedule("Report", "*/2 * * * *", Catch_up="none")
    site.schedule("Mail", None, After="Report", Catch_up="none")
    world, good = simulate(DUE - MINUTE), file.read_text()
    world.start()
    world.run_to(DUE - 30)
    {"broken": lambda: file.write_text("Schedule: [\n"), "gone": file.unlink, "down": world.crash}[cause]()
    if world.agent:
        world.reload()
    world.run_to(DUE + 2 * MINUTE + 10)
    file.write_text(good)
    world.reload() if world.agent else world.start()
    world.run_to(DUE + 3 * MINUTE)
    assert (records(world)[0].reason, started(world)) == (f"missed: {words}", [122])
    assert "caught up" not in world.why("Report", DUE).text
    assert words in world.why("Mail", DUE).text


def test_a_file_that_was_gone_for_over_an_hour_owes_no_runs_and_why_names_that(site, simulate):
    file = site.schedule("Report", "0 * * * *")
    world, good = simulate(MONDAY + MINUTE), file.read_text()
    world.start()
    file.unlink()
    world.reload()
    world.run_to(MONDAY + 90 * MINUTE)
    file.write_text(good)
    world.reload()
    world.run_to(MONDAY + 100 * MINUTE)
    assert started(world) == []
    assert "file was absent" in world.why("Report", MONDAY + HOUR).text
