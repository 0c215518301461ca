"""What a message holds, and how often a task's failures are told, under a simulated clock."""

import json

import pytest
from sqlalchemy import select

from tasktree import JobManager, JobOptions, WorkQueue
from tasktree.host import clock
from tasktree.scheduling.endings import judging
from tasktree.store import logs, tables
from tasktree.store.records import id_of
from tests.trouble.test_over_time import (  # noqa: F401 (a fixture)
    DAY,
    HOUR,
    MAIL,
    START,
    _messages_stay_in_the_outbox,
    check,
)

URL = "https://ops.example.org/tasks"


def bodies(world):
    with world.store.read() as tx:
        rows = tx.connection.execute(select(tables.outbox)).all()
    return sorted((row.channel, json.loads(row.payload)["body"]) for row in rows)


def test_output_environment_and_link_go_to_those_whom_the_site_names_and_to_no_address_from_code(
    site, simulate
):
    site.config(
        mail=MAIL,
        environment="production",
        admin={"url": URL + "/"},
        notifications={"team": ["team@example.org"]},
        defaults={"Notify": "ops@example.org"},
    )
    world = simulate(START)
    world.failing.add("Export")
    notify = ["customer@example.org", "team", "ops@example.org"]
    job = JobManager(site.config_file).start(JobOptions("Export", type="site_code.note", notify=notify))
    world.start()
    with world.store.write() as tx:
        output = "".join(f"row {number}\n" for number in range(5000)) + "10%\r99%\n\x1b[31mno space\x1b[0m\n"
        logs.append(tx, id_of(job.handle), output)
    world.run_to(START + 5)
    (_, customer), (_, ops), (_, team) = bodies(world)
    assert ops == team and ops.startswith(customer)
    assert ops.removeprefix(customer).splitlines() == [
        "",
        "Environment: production",
        "",
        "Last lines of output:",
        *(f"    row {number}" for number in range(4982, 5000)),
        "    99%",
        "    no space",
        "",
        f"{URL}/sitecore/admin/jobs/{job.handle}",
    ]


def run(world, outcomes, every=600):
    """A run of Poll for each letter, failing for "x". Returns the messages."""
    told = []
    for letter in outcomes:
        world.failing = {"Poll"} if letter == "x" else set()
        told += check(world, world.now + every)
    return [each.removeprefix("ops: Poll ") for each in told]


def dismiss(world):
    failed = [job for job in world.records() if job.outcome == "failed"]
    with world.store.write() as tx:
        judging.dismiss(tx, failed)


@pytest.fixture
def poll(site, simulate):
    def start(rule="*/10 * * * *", config=None, **fields):
        site.config(mail=MAIL, **config or {})
        site.schedule("Poll", rule, Notify="ops@example.org", **fields)
        world = simulate(START + 10)
        world.start()
        return world

    return start


@pytest.mark.parametrize("last, word", [("x", "failed"), (".", "recovered")])
def test_an_unsteady_task_is_told_once_and_again_when_it_has_settled(poll, last, word):
    world = poll()
    assert run(world, "x.x.x.x" + last * (last == ".")) == ["failed", "recovered", "is unsteady"]
    world.crash()
    world.start()
    assert run(world, last * 5) == []
    assert run(world, last * 9) == [word]


def test_a_failure_over_an_hour_after_the_recovery_is_told_as_usual(poll):
    assert run(poll(), "x.......x.") == ["failed", "recovered"] * 2


def test_reminders_go_on_while_a_task_is_unsteady(poll):
    assert run(poll(config={"remind_after": "1h"}), "x." * 8)[3:] == ["is unsteady (reminder)"] * 2


def test_what_is_owed_is_told_once_a_day_and_no_recovery_until_it_is_dismissed(poll):
    world = poll("0 */6 * * *", {"remind_after": "12h"}, Catch_up="all")
    owed = "has runs that are owed"
    assert run(world, "x.x.", 6 * HOUR) == ["failed", owed, "failed"]
    assert run(world, "....", 6 * HOUR) == [f"{owed} (reminder)"]
    dismiss(world)
    assert run(world, "....", 6 * HOUR) == ["recovered"]


def test_a_failure_after_one_was_dismissed_is_news(poll):
    world = poll()
    assert run(world, "xx") == ["failed"]
    dismiss(world)
    assert run(world, "xx") == ["failed"]


def test_a_consumer_hears_of_items_set_aside_and_of_no_recovery_while_they_are(site, poll):
    world, queue = poll(Work_item_type="Charge"), WorkQueue(site.config_file)
    queue.add("charge", "waits")
    aside = tables.work_items.c.id == queue.add("charge", "bad")
    assert run(world, "x") == ["failed"]
    with world.store.write() as tx:
        tx.connection.execute(tables.work_items.update().where(aside).values(state="set_aside"))
    assert run(world, "..") == ["ops: Work items were set aside"]
    with world.store.write() as tx:
        tx.connection.execute(tables.work_items.delete().where(aside))
    assert run(world, "..") == ["recovered"]


def test_a_slow_check_delays_the_next_by_ten_seconds_at_most(poll, monkeypatch):
    world = poll()
    watch = world.agent.trouble_watch
    monkeypatch.setattr(watch, "_look", lambda *_: setattr(world, "now", world.now + 4))
    watch.check_now(world.agent.settings)
    assert watch._check_at <= clock.monotonic() + 10


def test_late_jobs_from_code_are_told_once_for_their_task_or_type(site, simulate):
    site.config(mail=MAIL, defaults={"Notify": "ops@example.org"})
    file = site.item("system/Tasks/Schedules/Old", Type="site_code.note")
    world = simulate(START)
    world.start()
    jobs = JobManager(site.config_file)

    def start_one_offs():
        return [jobs.start(JobOptions(f"Order {n}", type="site_code.note", server="away")) for n in range(30)]

    file.unlink()
    gone, one_offs = jobs.start("Old"), start_one_offs()
    world.crash()
    world.start()
    assert check(world, START + 61) == ["ops: Old is late", "ops: Order 0 is late"]
    for job in (gone, *one_offs):
        job.cancel()
    assert check(world, START + 100) == []
    one_offs = start_one_offs()
    assert check(world, START + 200) == []
    for job in one_offs:
        job.cancel()
    assert check(world, START + 2 * HOUR) == []
    start_one_offs()
    assert check(world, START + 2 * HOUR + 61) == ["ops: Order 0 is late"]
