"""Runs that must be neither lost nor doubled when a backfill, an edit or a move meets them."""

import os
from datetime import UTC, datetime

import pytest

from tasktree.agent.reader import SiteReader
from tasktree.planner import Timing, occurrence_before
from tasktree.recurrence import parse, parse_moment, parse_zone
from tasktree.scheduling.endings import upstream
from tasktree.site import insight
from tasktree.site.owed import requeueing
from tasktree.site.runs import running
from tasktree.site.tree import schedules
from tasktree.store.finished import recent_runs
from tests.insight import simulated

MINUTE, HOUR, DAY = 60, 3600, 86400
MONDAY = int(datetime(2027, 1, 11, tzinfo=UTC).timestamp())


def records(world, name="Report"):
    return [job for job in world.records() if job.name == name]


def started(world, name="Report"):
    """The due times in minutes from Monday, in the order of starting."""
    ran = sorted((job for job in records(world, name) if job.started), key=lambda job: job.started)
    return [(job.due - MONDAY) // MINUTE for job in ran]


def skips(world, name="Report"):
    return [((j.due - MONDAY) // MINUTE, j.code) for j in records(world, name) if j.outcome == "skipped"]


def backfill(world, dues, name="Report", **options):
    running.start(world.site, world.site.catalog.find(name), "test", list(dues), **options)
    world.hear()


def save(site, world, *arguments, **fields):
    file = site.schedule(*arguments, **fields)
    os.utime(file, (world.now, world.now))


@pytest.fixture
def told(monkeypatch):
    """By name, the `due`, `last_run` and `last_success` that each job was given, in hours from Monday."""
    found, send = {}, simulated._Worker.send

    def watched(worker, message):
        (order,) = message.jobs
        times = order.job.due, order.job.previous, order.last_success
        found.setdefault(order.job.name, []).append(tuple(t and (t - MONDAY) // HOUR for t in times))
        send(worker, message)

    monkeypatch.setattr(simulated._Worker, "send", watched)
    return found


@pytest.mark.parametrize("overlap", ["skip", "queue", "replace"])
def test_a_regular_run_goes_before_the_rest_of_a_backfill(site, simulate, overlap):
    site.schedule("Report", "*/10 * * * *", Overlap=overlap)
    world = simulate(MONDAY - HOUR, {"Report": 6 * MINUTE + 1})
    world.start()
    world.run_to(MONDAY + 7 * MINUTE)
    backfill(world, range(MONDAY - DAY, MONDAY - DAY + HOUR, 10 * MINUTE))
    forecast = insight.forecast(world.site, 3 * HOUR - 7 * MINUTE)
    world.run_to(MONDAY + 3 * HOUR)
    assert started(world)[6:11] == [0, -1440, 10, -1430, 20]
    assert sorted(started(world)) == [*range(-1440, -1380, 10), *range(-60, 180, 10)]
    assert {job.outcome for job in records(world)} == {"succeeded"}
    starts = sorted(job.started for job in records(world) if job.created > MONDAY + MINUTE)
    assert sorted(run.start for run in forecast.runs) == pytest.approx(starts, abs=0.01)


@pytest.mark.parametrize(("catch_up", "waited"), [("once", [30]), ("all", [10, 20, 30])])
def test_only_the_latest_run_waits_unless_catch_up_is_all(site, simulate, catch_up, waited):
    site.schedule("Report", "*/10 * * * *", Catch_up=catch_up)
    world = simulate(MONDAY + MINUTE, {"Report": 35 * MINUTE})
    world.start()
    backfill(world, [MONDAY - DAY, MONDAY - DAY + 10 * MINUTE])
    world.seconds["Report"] = 10
    world.run_to(MONDAY + 45 * MINUTE)
    assert started(world) == [-1440, *waited, -1430, 40]
    assert skips(world) == [(due, "overlap") for due in (10, 20) if due not in waited]


def test_slow_runs_still_overlap_and_let_a_backfill_end(site, simulate):
    site.schedule("Report", "*/10 * * * *")
    world = simulate(MONDAY + MINUTE, {"Report": 13 * MINUTE})
    world.start()
    backfill(world, range(MONDAY - DAY, MONDAY - DAY + 30 * MINUTE, 10 * MINUTE))
    world.run_to(MONDAY + 5 * HOUR)
    assert {-1440, -1430, -1420} < set(started(world))
    assert [
        after - before for before, after in zip(started(world)[-4:], started(world)[-3:], strict=False)
    ] == [20] * 3


def test_a_regular_run_goes_after_a_catch_up_and_so_does_its_step(site, simulate):
    site.schedule("Report", "*/10 * * * *", Catch_up="all", Async="true")
    site.schedule("Mail", None, After="Report", Async="true")
    world = simulate(MONDAY - MINUTE, {"Report": 4 * MINUTE + 1, "Mail": 6 * MINUTE + 1})
    world.start()
    world.run_to(MONDAY + 9 * MINUTE + 59)
    world.crash()
    world.run_to(MONDAY + 65 * MINUTE)
    world.start()
    world.run_to(MONDAY + 4 * HOUR)
    assert started(world) == started(world, "Mail") == list(range(0, 240, 10))


def test_last_run_and_last_success_pass_over_what_did_not_begin_or_succeed(site, simulate, told):
    site.schedule("Extract", "0 * * * *")
    site.schedule("Load", None, After="Extract")
    world = simulate(MONDAY + MINUTE)
    world.start()
    for hour, world.failing in enumerate([{"Extract"}, (), {"Extract"}, {"Load"}, ()], 1):
        world.run_to(MONDAY + hour * HOUR + MINUTE)
    assert told["Extract"] == [(1, None, None), (2, 1, None), (3, 2, 2), (4, 3, 2), (5, 4, 4)]
    assert told["Load"] == [(2, None, None), (4, 2, 2), (5, 4, 2)]
    (failed,) = [job for job in records(world, "Load") if job.outcome == "failed"]
    requeueing.retry_one(world.site, failed.handle, "test")
    world.hear()
    assert told["Load"][-1] == (4, 2, 2)


def test_runs_that_were_made_together_each_learn_how_the_one_before_ended(site, simulate, told):
    site.schedule("Report", "0 * * * *", Catch_up="all")
    world = simulate(MONDAY + MINUTE)
    world.start()
    world.crash()
    world.run_to(MONDAY + 3.5 * HOUR)
    world.start()
    world.run_to(world.now + MINUTE)
    backfill(world, [MONDAY - 5 * HOUR, MONDAY - 4 * HOUR])
    world.run_to(world.now + MINUTE)
    assert told["Report"] == [(1, None, None), (2, 1, 1), (3, 2, 2), (-5, -6, -6), (-4, -5, -5)]


def test_the_last_success_outlives_pruning(site, simulate, told):
    site.schedule("Report", "daily at 01:00")
    world = simulate(MONDAY)
    world.start()
    world.run_to(MONDAY + 2 * HOUR)
    world.failing = {"Report"}
    world.run_to(MONDAY + 15 * DAY)
    world.prune(1)
    world.run_to(MONDAY + 16 * DAY)
    assert told["Report"][-1] == (15 * 24 + 1, 14 * 24 + 1, 1)


@pytest.mark.parametrize(
    ("rule", "due", "before"),
    [
        ("||Mon-Fri|@02:00", "2027-01-11 02:00", "2027-01-08 02:00"),
        ("0 0 29 2 *", "2028-02-29 00:00", "2024-02-29 00:00"),
        ("45m", "2027-01-11 02:00", "2027-01-11 01:15"),
        ("1d", "2027-03-28 12:00", "2027-03-27 12:00"),
        ("20270111|||@02:00", "2027-01-11 02:00", None),
    ],
)
def test_the_occurrence_before_a_backfill(rule, due, before):
    zone = parse_zone("Europe/Copenhagen")
    found = occurrence_before(Timing(parse(rule, zone)), parse_moment(due, zone))
    assert found == (before and parse_moment(before, zone))


@pytest.mark.parametrize("file", ["Extract", "Load"])
@pytest.mark.parametrize("text", [None, "Schedule: [\n"])
def test_a_step_waits_through_a_broken_or_missing_file(site, simulate, file, text):
    files = {
        "Extract": site.schedule("Extract", "daily at 02:00"),
        "Load": site.schedule("Load", None, After="Extract"),
    }
    site.schedule("Report", "daily at 02:20", After="Extract")
    world = simulate(MONDAY, {"Extract": HOUR})
    world.start()
    world.run_to(MONDAY + 2 * HOUR + MINUTE)
    good = files[file].read_text()
    files[file].write_text(text) if text else files[file].unlink()
    world.reload()
    world.run_to(MONDAY + 2.5 * HOUR)
    files[file].write_text(good)
    world.reload()
    world.run_to(MONDAY + 4 * HOUR)
    assert (started(world, "Load"), started(world)) == ([120], [140])


def test_a_step_whose_file_is_still_gone_when_its_wait_ends_is_skipped(site, simulate):
    site.schedule("Extract", "daily at 02:00")
    file = site.schedule("Load", None, After="Extract")
    world = simulate(MONDAY, {"Extract": HOUR})
    world.start()
    world.run_to(MONDAY + 2.5 * HOUR)
    file.unlink()
    world.reload()
    world.run_to(MONDAY + 4 * HOUR)
    assert skips(world, "Load") == [(120, "step_removed")]


@pytest.mark.parametrize(
    ("rule", "fields", "edited", "ran", "missed"),
    [
        ("0 2,14 * * *", {}, 1, [120], []),
        ("0 2,14 * * *", {}, 2.5, [120], []),
        ("daily at 05:00", {}, 2.5, [120, 300], []),
        ("daily at 05:00", {}, 1, [300], []),
        ("daily at 05:00", {"Catch_up": "none"}, 2.5, [300], [120]),
        ("45 2 * * *", {"Catch_up": "all"}, 2.5, [120, 165], []),
        (None, {}, 2.5, [], [120]),
    ],
)
def test_an_edit_keeps_what_the_old_rule_owed(site, simulate, rule, fields, edited, ran, missed):
    site.schedule("Report", "daily at 02:00")
    world = simulate(MONDAY)
    world.start()
    world.crash()
    world.run_to(MONDAY + edited * HOUR)
    save(site, world, "Report", rule, **fields)
    world.run_to(MONDAY + 3 * HOUR)
    world.site.refresh()
    forecast = insight.forecast(world.site, 3 * HOUR)
    world.start()
    world.run_to(MONDAY + 6 * HOUR)
    assert started(world) == [(run.due - MONDAY) // MINUTE for run in forecast.runs] == ran
    assert skips(world) == [(due, "missed") for due in missed]


def test_a_missed_run_keeps_its_due_time_when_its_rule_becomes_an_interval(site, simulate):
    site.schedule("Report", "0 2,8 * * *")
    world = simulate(MONDAY)
    world.start()
    world.run_to(MONDAY + 3 * HOUR)
    world.crash()
    world.run_to(MONDAY + 9 * HOUR)
    save(site, world, "Report", "12h")
    world.start()
    world.run_to(MONDAY + DAY)
    assert (started(world), skips(world)) == ([2 * 60, 8 * 60, 21 * 60], [])


def test_a_run_that_was_due_just_before_an_edit_has_a_record_though_it_is_disabled_later(site, simulate):
    site.schedule("Report", "0 2 * * *", Catch_up="none")
    world = simulate(MONDAY)
    world.start()
    world.crash()
    world.run_to(MONDAY + 2 * HOUR + 0.5)
    save(site, world, "Report", "0 9 * * *", Catch_up="none")
    world.run_to(MONDAY + 3 * HOUR)
    schedules.switch(world.site, "Report", enabled=False, who="test")
    world.start()
    assert skips(world) == [(2 * 60, "missed")]


def test_an_interval_that_replaces_a_rule_in_its_due_second_does_not_repeat_that_second(site, simulate):
    site.schedule("Report", "0 2 * * *", Work_item_type="order")
    world = simulate(MONDAY)
    world.start()
    world.run_to(MONDAY + 2 * HOUR + 0.5)
    save(site, world, "Report", "6h", Work_item_type="order")
    world.reload()
    world.run_to(MONDAY + 3 * HOUR)
    assert [job.due - MONDAY - 2 * HOUR for job in records(world)] == [0, 1]


def follow_files(world):
    """Have the agent hear of single files, as it does from its watcher."""
    reader = SiteReader(world.site.settings, ())
    reader.read(None)

    def hint(*files):
        if update := reader.read(set(files)):
            world.agent.planning._deliver(update)
        world.hear()

    return hint


@pytest.mark.parametrize(
    ("how", "runs"),
    [
        ("edited", 1),
        ("renamed", 1),
        ("copied first", 1),
        ("late", 2),
        ("other items", 2),
        ("copied", 2),
        ("two", 3),
    ],
)
def test_a_file_that_goes_and_one_that_appears_are_one_schedule(site, simulate, monkeypatch, how, runs):
    old = site.schedule("Report", "7d")
    world = simulate(MONDAY)
    world.start()
    world.run_to(MONDAY + HOUR)
    hint = follow_files(world)
    if how == "renamed":  # The watcher tells of a new folder before it tells of the file that went there.
        os.renames(old, new := old.parent / "Billing/Invoices.yaml")
        hint(new)
    elif how.startswith("copied"):
        hint(site.schedule("Billing/Report", "7d", Timeout="1h"))
        world.run_to(world.now + 2)
        if how == "copied first":
            old.unlink()
    else:
        old.unlink()
        hint(old)
        world.run_to(world.now + (90 if how == "late" else 30))
        more = {"Items": "/content"} if how == "other items" else {}
        folders = ["Billing", "Sales"][: 1 + (how == "two")]
        hint(*[site.schedule(f"{folder}/Report", "7d", Timeout="1h", **more) for folder in folders])
    hint(old)
    world.run_to(world.now + HOUR)
    assert len(world.records()) == runs


def test_a_step_behind_an_idle_one_reads_little_of_its_history(site, simulate, monkeypatch):
    site.schedule("Poll", "* * * * *")
    site.schedule("Process", None, After="Poll")
    site.schedule("Publish", None, After="Process")
    site.schedule("Report", "30 * * * *", After="Publish")
    world = simulate(MONDAY - 30)
    world.start()
    world.run_to(MONDAY + 30)
    site.schedule("Process", None, After="Poll", Work_item_type="file")
    world.reload()
    world.run_to(MONDAY + 29.5 * MINUTE)
    read, scheduled = [], recent_runs.scheduled

    def counted(*arguments):
        found = scheduled(*arguments)
        read.extend(map(len, found.values()))
        return found

    monkeypatch.setattr(upstream.recent_runs, "scheduled", counted)
    world.run_to(MONDAY + 30.5 * MINUTE)
    assert started(world) == [30] and started(world, "Publish") == [0]
    assert max(read) <= 5


def test_a_step_has_no_last_or_next_run_that_does_not_happen(site, simulate):
    site.schedule("Extract", "daily at 02:00")
    site.schedule("Load", None, After="Extract")
    site.schedule("Mail", None, After="Load")
    site.schedule("Report", "daily at 03:00", After="Mail")
    world = simulate(MONDAY)
    world.failing = {"Load"}
    world.start()
    world.run_to(MONDAY + 4 * HOUR)

    def listed(column):
        return [
            (time := getattr(row, column)) and (time - MONDAY) // HOUR for row in schedules.rows(world.site)
        ]

    assert listed("last_run") == [2, 2, None, None]
    schedules.switch(world.site, "Load", enabled=False, who="test", until=MONDAY + 2 * DAY)
    assert listed("next_run") == [26, 50, 50, 51]
    schedules.switch(world.site, "Load", enabled=False, who="test")
    assert listed("next_run") == [26, None, None, None]
    found = world.why("Report")
    assert found.kind == "upstream" and "while Load" in found.text and "next run is at" not in found.text


def test_a_run_that_waited_through_an_outage_goes_before_the_catch_up(site, simulate):
    site.schedule("Busy", "@00:50", Mutex="db")
    site.schedule("Report", "0 * * * *", Mutex="db", Catch_up="all")
    world = simulate(MONDAY + 30 * MINUTE, {"Busy": HOUR})
    world.start()
    world.run_to(MONDAY + 70 * MINUTE)
    world.crash()
    world.run_to(MONDAY + 200 * MINUTE)
    world.start()
    world.run_to(MONDAY + 210 * MINUTE)
    assert started(world) == [60, 120, 180]
