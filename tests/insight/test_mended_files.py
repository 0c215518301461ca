"""What the history and `why` say of the time in which a file was broken."""

import pytest

from tasktree.site.owed import requeueing

START, HOUR = 1_799_020_800, 3600


def test_a_mended_step_records_what_the_schedule_before_it_skipped_meanwhile(site, simulate):
    site.schedule("Fetch", "0 * * * *", Work_item_type="order")
    step = site.schedule("Report", None, After="Fetch")
    text, world = step.read_text(), simulate(START + 600)
    world.start()
    world.run_to(START + HOUR + 600)
    step.write_text(text + "Timout: 1h\n")
    world.reload()
    world.run_to(START + 3 * HOUR + 600)
    step.write_text(text)
    world.reload()
    (record,) = (job for job in world.records() if job.name == "Report")
    assert (record.due, record.last_due, record.skips) == (START + HOUR, START + 3 * HOUR, 3)


def hours_and_outcomes(world, name):
    """Each record's first and last due time, in hours from the start, and its outcome."""
    return sorted(
        ((job.due - START) // HOUR, ((job.last_due or job.due) - START) // HOUR, job.outcome)
        for job in world.records()
        if job.name == name
    )


def test_the_skips_of_a_mended_step_do_not_reach_across_its_catch_up(site, simulate):
    site.schedule("Fetch", "0 * * * *", Work_item_type="order")
    step = site.schedule("Report", None, After="Fetch")
    text, world = step.read_text(), simulate(START + 600)
    world.start()
    world.run_to(START + HOUR + 600)
    step.write_text(text + "Timout: 1h\n")
    world.reload()
    site.schedule("Fetch", "0 * * * *")
    world.reload()
    world.run_to(START + 2 * HOUR + 600)
    site.schedule("Fetch", "0 * * * *", Work_item_type="order")
    world.reload()
    world.run_to(START + 4 * HOUR + 600)
    step.write_text(text)
    world.reload()
    world.run_to(world.now + 60)
    assert hours_and_outcomes(world, "Report") == [(1, 1, "skipped"), (2, 2, "succeeded"), (3, 4, "skipped")]


@pytest.mark.parametrize(("catch_up", "outcome"), [("once", "succeeded"), ("none", "skipped")])
def test_a_mended_step_has_the_missed_run_that_was_retried_meanwhile(site, simulate, catch_up, outcome):
    site.schedule("Fetch", "0 * * * *", Catch_up="none")
    step = site.schedule("Report", None, After="Fetch", Catch_up=catch_up)
    text, world = step.read_text(), simulate(START + 600)
    world.start()
    world.crash()
    step.write_text(text + "Timout: 1h\n")
    world.run_to(START + 3 * HOUR + 600)
    world.start()
    (missed,) = world.records()
    requeueing.retry_one(world.site, missed.handle, "ann")
    world.hear()
    world.run_to(world.now + 60)
    step.write_text(text)
    world.reload()
    world.run_to(world.now + 60)
    assert hours_and_outcomes(world, "Report") == [(1, 2, "skipped"), (3, 3, outcome)]


def test_a_file_that_was_mended_while_no_agent_ran_is_not_blamed(site, simulate):
    head = site.schedule("Fetch", "0 * * * *")
    site.schedule("Report", None, After="Fetch")
    text, world = head.read_text(), simulate(START + 600)
    world.start()
    head.write_text("Schedule: [\n")
    world.reload()
    world.run_to(START + 700)
    world.crash()
    head.write_text(text)
    world.run_to(START + 4 * HOUR + 600)
    world.start()
    answers = [world.why(name, START + 2 * HOUR) for name in ("Fetch", "Report")]
    assert [(each.kind, "no agent" in each.text) for each in answers] == [
        ("missed", True),
        ("upstream", True),
    ]
