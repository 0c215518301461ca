"""What the history and `why` say of the time in which a file was broken."""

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
