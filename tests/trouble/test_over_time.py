"""Hours and days of trouble, with a real agent under a simulated clock."""

import json
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from tasktree import WorkQueue
from tasktree.dispatch.outbox import Outbox
from tasktree.site.health import trouble
from tasktree.site.tree import schedules
from tasktree.store import tables
from tasktree.store.operating import alarms

START = 1_799_020_800  # 2027-01-04 00:00 UTC
HOUR, DAY = 3600, 86400
MAIL = {"host": "127.0.0.1", "port": 1}


@pytest.fixture(autouse=True)
def _messages_stay_in_the_outbox(monkeypatch):
    monkeypatch.setattr(Outbox, "save", lambda *_, **__: None)


def check(world, at=None):
    """The messages that were queued since the last call, as "recipient: title"."""
    world.run_to(at or world.now)
    world.agent.trouble_watch.check_now(world.agent.settings)
    with world.store.write() as tx:
        rows = tx.connection.execute(select(tables.outbox).order_by(tables.outbox.c.id)).all()
        tx.connection.execute(tables.outbox.delete())
    return [f"{row.channel.partition('@')[0]}: {json.loads(row.payload)['title'][11:]}" for row in rows]


def listed(world):
    return [(each.kind, each.schedule and each.schedule.name) for each in trouble.current(world.site)]


@pytest.mark.parametrize(
    "fields, usual, limit",
    [({}, None, HOUR), ({}, 5, 600), ({}, 1000, 3000), ({"Stuck_after": "2m"}, 1000, 120)],
)
def test_a_job_is_stuck_by_its_field_or_else_by_its_history(site, simulate, fields, usual, limit):
    site.schedule("Sync", "1d", **fields)
    world = simulate(START, {"Sync": usual or 9 * DAY})
    world.start()
    began = START + DAY if usual else START
    world.seconds["Sync"] = 9 * DAY
    world.run_to(began + limit - 1)
    assert listed(world) == []
    world.run_to(began + limit + 1)
    (found,) = trouble.current(world.site)
    assert (found.kind, found.since, found.job) == ("stuck", began + limit, world.records()[-1].handle)


def test_a_hung_job_and_those_behind_it_are_told_once_and_again_each_day(site, simulate, caplog):
    site.config(mail=MAIL, defaults={"Notify": "ops@example.org"})
    site.schedule("Hang", "30d", Priority="Highest", Mutex="db")
    site.schedule("Tick", "30d", Mutex="db")
    site.schedule("Patient", "30d", Async="yes", Stuck_after="0")
    world = simulate(START, {"Hang": 9 * DAY, "Patient": 9 * DAY})
    world.start()
    assert check(world, START + 59) == []
    assert check(world, START + 61) == ["ops: Tick is late"]
    assert "mutex db" in caplog.text and "Hang" in caplog.text
    assert check(world, START + HOUR + 1) == ["ops: Hang is stuck"]
    assert check(world, START + DAY) == []
    assert check(world, START + DAY + 62) == ["ops: Tick is late (reminder)"]
    assert check(world, START + DAY + HOUR + 2) == ["ops: Hang is stuck (reminder)"]
    assert caplog.text.count("Hang is stuck") == caplog.text.count("Tick is late") == 2
    assert {row.schedule.name: row.trouble for row in schedules.rows(world.site)} == {
        "Hang": "stuck",
        "Patient": None,
        "Tick": "late",
    }


@pytest.mark.parametrize("remind_after, reminders", [("24h", ["ann: Backup failed (reminder)"]), ("0", [])])
def test_a_failure_is_repeated_through_restarts_until_it_recovers(site, simulate, remind_after, reminders):
    site.config(mail=MAIL, remind_after=remind_after)
    site.schedule("Backup", "5h", Notify="ann@example.org")
    world = simulate(START)
    world.failing.add("Backup")
    world.start()
    assert check(world, START + 11 * HOUR) == ["ann: Backup failed"]
    (found,) = trouble.current(world.site)
    assert (found.since, found.job) == (
        START + 1,
        world.records()[-1].handle,
    ) and "disk full" in found.message
    for at, expected in (DAY, []), (DAY + 2, reminders), (DAY + 3, []):
        world.crash()
        world.start()
        assert check(world, START + at) == expected
    world.failing.clear()
    assert check(world, START + 3 * DAY) == ["ann: Backup recovered"]
    assert listed(world) == []


def test_a_schedule_that_is_disabled_or_gone_is_no_trouble(site, simulate):
    files = {name: site.schedule(name) for name in ("Off", "Gone", "Kept")}
    site.schedule("Broken", "sometimes", Enabled="no")
    world = simulate(START)
    world.failing |= files.keys()
    world.start()
    world.run_to(START + 10)
    schedules.switch(world.site, "Off", enabled=False, who="test")
    files["Gone"].unlink()
    world.reload()
    assert listed(world) == [("failing", "Kept")]
    outcomes = {row.schedule.name: row.last_outcome for row in schedules.rows(world.site)}
    assert outcomes == {"Broken": None, "Kept": "failed", "Off": "failed"}


def test_a_broken_file_tells_those_whom_it_last_named_else_the_defaults(site, simulate):
    site.config(mail=MAIL, defaults={"Notify": "ops@example.org"})
    files = [
        site.schedule("Named", Notify="ann@example.org"),
        site.schedule("Plain"),
        site.schedule("Quiet", Notify_on="failure"),
    ]
    world = simulate(START)
    world.start()
    world.run_to(START + 10)
    world.crash()
    for file in files:
        file.write_text("Schedule: [1h\n")
    site.schedule("New", "sometimes", Notify="bob@example.org")
    world.start()
    assert sorted(check(world)) == ["ann: Named is invalid", "bob: New is invalid", "ops: Plain is invalid"]
    world.crash()
    world.start()
    assert check(world) == []
    site.schedule("Plain")
    world.reload()
    assert check(world) == []
    site.schedule("Plain", Command="Missing")
    world.reload()
    assert check(world) == ["ops: Plain is invalid"]


def test_one_broken_command_is_one_message_for_all_its_schedules(site, simulate):
    site.config(mail=MAIL, defaults={"Notify": "ops@example.org"})
    for number in range(11):
        site.schedule(f"S{number}", Command="Missing")
    world = simulate(START)
    world.start()
    assert check(world) == ["ops: 11 schedules are invalid"]


def test_work_items_that_nothing_takes_are_told_once_that_has_lasted(site, simulate):
    site.config(mail=MAIL, defaults={"Notify": "ops@example.org"})
    site.schedule("Daily", "daily at 12:00", Work_item_type="Mail")
    site.schedule("Quick", "on arrival", Work_item_type="later")
    world = simulate(START)
    world.start()
    WorkQueue(site.config_file).add("mail")
    WorkQueue(site.config_file).add("later", deliver_at=datetime.fromtimestamp(START + DAY, UTC))
    assert listed(world) == []
    schedules.switch(world.site, "Daily", enabled=False, who="test")
    assert listed(world) == [("unconsumed", "Daily")]
    assert check(world) == []
    assert check(world, START + 61) == ["ops: Work items wait for a schedule"]


def test_a_message_that_was_not_sent_is_trouble_until_one_is_or_for_a_day(site, simulate):
    world = simulate(START)
    world.start()
    with world.store.write() as tx:
        alarms.note_deliveries(tx, {"a": "refused", "b": "refused"})
        alarms.note_deliveries(tx, {"a": None})
    check(world, START + DAY - 1)
    assert listed(world) == [("undelivered", None)]
    check(world, START + DAY + 1)
    with world.store.read() as tx:
        assert alarms.every(tx) == []


def test_a_step_that_waits_is_not_late_and_a_failed_chain_is_listed_once(site, simulate):
    site.config(mail=MAIL, defaults={"Notify": "ops@example.org", "Async": True})
    site.schedule("Extract", "daily at 01:00")
    site.schedule("Transform", None, After="Extract")
    site.schedule("Load", None, After="Transform")
    world = simulate(START, {"Extract": 300, "Transform": 300})
    world.failing.add("Transform")
    world.start()
    for seconds in 200, 310, 500:
        assert check(world, START + HOUR + seconds) == listed(world) == []
    assert check(world, START + 2 * HOUR) == ["ops: Transform failed"]
    assert listed(world) == [("failing", "Transform")]
    assert [row.last_outcome for row in schedules.rows(world.site)] == ["succeeded", "skipped", "failed"]


def test_steps_behind_a_broken_schedule_are_not_shown_as_manual(site, simulate):
    site.schedule("Broken", "sometimes")
    site.schedule("Cycle", None, After="Cycle")
    site.schedule("Hand", None)
    for name in "Broken", "Cycle", "Hand":
        site.schedule(f"Then {name}", None, After=name)
    assert [row.status for row in schedules.rows(simulate(START).site)][3:] == [
        "waiting",
        "waiting",
        "manual",
    ]


def test_the_job_that_made_the_next_late_does_not_end_the_lateness(site, simulate):
    site.config(mail=MAIL)
    site.schedule("Slow", "*/5 * * * *", Overlap="queue", Stuck_after="1d", Notify="ops@example.org")
    world = simulate(START - 1, {"Slow": 500})
    world.start()
    assert check(world, START + 400) == ["ops: Slow is late"]
    assert check(world, START + 800) == []
