"""Occurrences that meet a running job or a switch, with a real agent under a simulated clock."""

import pytest

from tasktree.site.runs import running
from tasktree.site.tree import schedules
from tasktree.store.records import Stage

START = 1_799_020_800  # 2027-01-04 00:00 UTC
HOUR = 3600


def states(world, name):
    """The finished jobs, and then the others, each by the second at which it was due."""
    return [
        (job.due and job.due - START, job.outcome or ("running" if job.stage == Stage.RUNNING else "queued"))
        for job in world.records()
        if job.name == name
    ]


def switch(world, name, enabled):
    schedules.switch(world.site, name, who="test", enabled=enabled)
    world.hear()


def test_overlapping_occurrences_are_one_record_with_a_count(site, simulate):
    site.schedule("Slow", "1m")
    world = simulate(START, {"Slow": HOUR})
    world.start()
    world.run_to(START + 181)
    assert states(world, "Slow") == [(60, "skipped"), (0, "running")]
    skip = world.records()[0]
    assert skip.skips == 3 and skip.reason.startswith("overlap")


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("queue", [(120, "skipped"), (0, "running"), (60, "queued")]),
        ("allow", [(0, "running"), (60, "running"), (120, "running")]),
        ("replace", [(0, "cancelled"), (60, "cancelled"), (120, "running")]),
    ],
)
def test_the_other_overlap_rules(site, simulate, rule, expected):
    site.schedule("Slow", "1m", Overlap=rule, Async="on")
    world = simulate(START, {"Slow": HOUR})
    world.start()
    world.run_to(START + 150)
    assert states(world, "Slow") == expected


def test_disabling_a_folder_covers_what_is_added_to_it(site, simulate):
    def ran_by(seconds):
        world.run_to(START + seconds)
        return {job.name for job in world.records() if job.started}

    site.schedule("Reports/A", "1m")
    site.schedule("Clock", "1m")
    world = simulate(START)
    schedules.switch(world.site, "Reports", who="test", enabled=False)
    world.start()
    site.schedule("Reports/B", "1m", Title="Another")
    world.reload()
    assert ran_by(200) == {"Clock"}
    switch(world, "B", True)
    assert ran_by(400) == {"Clock", "Another"}
    switch(world, "Reports", True)
    assert ran_by(600) == {"Clock", "Another", "A"}


@pytest.mark.parametrize("how", ["file", "command"])
def test_disabling_cancels_what_waits_but_not_what_runs_or_was_asked_for(site, simulate, how):
    site.config(workers=1)
    site.schedule("Flood", "1m", Overlap="allow", Async="true")
    world = simulate(START, {"Flood": HOUR})
    world.start()
    world.run_to(START + 150)
    running.start(world.site, world.site.catalog.find("Flood"), "test")
    world.hear()
    if how == "file":
        site.schedule("Flood", "1m", Overlap="allow", Async="true", Enabled="false")
        world.reload()
    else:
        switch(world, "Flood", False)
    world.run_to(START + 3 * HOUR)
    assert states(world, "Flood") == [
        (60, "cancelled"),
        (120, "cancelled"),
        (0, "succeeded"),
        (None, "succeeded"),
    ]
    assert {job.reason for job in world.records()[:2]} == {"its schedule was disabled"}
