"""What is owed, and `report`, `retry`, `dismiss` and `cancel`, with a real agent under a simulated clock."""

import io
import json
import os

import pytest

from tasktree import JobManager, JobOptions
from tasktree.cli.app import execute
from tasktree.host import clock
from tasktree.site import Site
from tasktree.site.health import trouble
from tasktree.site.runs import jobs, running

MONDAY = 1_799_020_800  # 2027-01-04 00:00 UTC
HOUR, DAY = 3600, 86400


@pytest.fixture
def begin(site, simulate, capsys, monkeypatch):
    """Starts the agent. The world's `cli` runs a command in this process, and lets the agent hear of it."""
    monkeypatch.setattr("tasktree.cli.app.gc.freeze", lambda: None)
    monkeypatch.setattr("sys.stdin", io.StringIO())

    def start(*failing):
        world = simulate(MONDAY)
        world.failing = set(failing)
        world.start()

        def cli(*words, code=0):
            capsys.readouterr()
            status = execute(["--config", str(site.config_file), *words])
            out, err = capsys.readouterr()
            assert status == code, out + err
            if world.agent:
                world.hear()
            return json.loads(out) if "--json" in words else out + err

        world.cli = cli
        return world

    return start


def listed(world):
    return [(each.kind, each.name, each.count) for each in trouble.current(world.site) if each.count]


def history(world, name):
    """Each record's day and verdict, in order of due time."""
    rows = sorted(jobs.finished(world.site, name), key=lambda row: row.job.due or row.job.created)
    return [(int((row.job.due or row.job.created) - MONDAY) // DAY, row.verdict) for row in rows]


def handle(world, name, day):
    rows = jobs.finished(world.site, name)
    return next(row.job.handle for row in rows if row.job.due and (row.job.due - MONDAY) // DAY == day)


def days_begun(world, name, since):
    begun = [job for job in world.records() if job.name == name and (job.started or 0) >= since]
    return [(job.due - MONDAY) // DAY for job in sorted(begun, key=lambda job: job.started)]


def be_down_until(world, moment):
    world.crash()
    world.run_to(moment)
    world.start()


def backfill(world, name, days, **options):
    dues = [MONDAY + day * DAY + 2 * HOUR for day in days]
    running.start(world.site, world.site.catalog.find(name), "ann", dues, **options)
    world.hear()


def test_only_a_later_success_covers_a_failure(site, begin):
    site.schedule("Export", "daily at 02:00")
    world = begin("Export")
    world.run_to(MONDAY + 3 * DAY)
    assert listed(world) == [("failing", "Export", 3)]
    world.failing.clear()
    world.cli("retry", handle(world, "Export", 1))
    world.run_to(world.now + 60)
    assert history(world, "Export") == [(0, "covered"), (1, "done"), (2, "owed")]
    assert listed(world) == [("failing", "Export", 1)]
    world.run_to(MONDAY + 4 * DAY)
    assert not listed(world)
    world.failing = {"Export"}
    world.cli("retry", handle(world, "Export", 0))
    world.run_to(world.now + 60)
    assert history(world, "Export") == [(0, "covered"), (1, "done"), (2, "covered"), (3, "done")]


def test_a_run_by_hand_covers_unless_it_has_parameters_of_its_own(site, begin):
    site.schedule("Export", "daily at 02:00")
    world = begin("Export")
    world.run_to(MONDAY + DAY)
    world.failing.clear()
    for overrides, expected in (({"days": 7}, [("owed", "Export", 1)]), (None, [])):
        running.start(world.site, world.site.catalog.find("Export"), "ann", None, overrides)
        world.hear()
        world.run_to(world.now + 60)
        assert listed(world) == expected


def test_a_backfill_owes_each_day_and_cancel_stops_it(site, begin):
    site.schedule("Report", "daily at 02:00")
    world = begin("Report")
    backfill(world, "Report", range(-9, -1))
    world.run_to(MONDAY + 2.5)
    assert "Nothing was cancelled" in world.cli("cancel", "Report", code=1)
    world.cli("cancel", "Report", "--yes")
    world.failing.clear()
    world.run_to(MONDAY + DAY)
    assert listed(world) == [("owed", "Report", 2)]
    (row,) = world.cli("report", "--since", "25h", "--json", code=1)
    assert [row[key] for key in ("task", "done", "waived", "owed")] == ["Report", 1, 6, 2]
    assert row["causes"][0] == {"verdict": "owed", "cause": "disk full", "count": 2}
    world.cli("retry", "Report", "--yes")
    world.run_to(world.now + 60)
    assert days_begun(world, "Report", MONDAY + DAY) == [-9, -8]
    assert not listed(world)


def test_jobs_from_code_count_by_their_type(site, begin):
    world = begin("a", "b")
    with JobManager(site.config_file) as manager:
        for name, kind in (("a", "shop:charge"), ("b", "shop.charge"), ("c", "shop.charge")):
            manager.start(JobOptions(name, type=kind))
            world.hear()
            world.run_to(world.now + 60)
            assert listed(world)[0][:2] == ("owed" if name == "c" else "failing", "shop.charge")
    world.cli("dismiss", "a")
    assert listed(world) == [("owed", "shop.charge", 1)]
    world.failing.clear()
    world.cli("retry", "shop.charge")
    world.run_to(world.now + 60)
    (row,) = world.cli("report", "shop.charge", "--json")
    assert (row["done"], row["waived"], row["causes"][0]["cause"]) == (2, 1, "dismissed: disk full")


@pytest.mark.parametrize("option, days", [([], [4]), (["--all"], [0, 1, 2, 3, 4])])
def test_one_retry_makes_up_for_an_incident_in_order(site, begin, option, days):
    site.schedule("Extract", "daily at 02:00")
    site.schedule("Load", None, After="Extract")
    world = begin("Extract")
    world.run_to(MONDAY + DAY)
    be_down_until(world, MONDAY + 4 * DAY + 5 * HOUR)
    assert history(world, "Extract") == [(0, "owed"), (1, "pending")]
    world.run_to(began := world.now + 60)
    assert listed(world) == [("failing", "Extract", 5)]
    world.failing.clear()
    assert len(world.cli("retry", *option, "--dry-run", "--json")) == 2 * len(days)
    assert "Nothing was run" in world.cli("retry", *option, code=1)
    world.cli("retry", *option, "--yes")
    assert "nothing to retry" in world.cli("retry", *option, "--yes")
    world.run_to(world.now + 60)
    assert days_begun(world, "Extract", began) == days_begun(world, "Load", began) == days
    rows = world.cli("report", "--since", "7d", "--json")
    assert [(row["done"], row["covered"], row["owed"]) for row in rows] == [(len(days), 5 - len(days), 0)] * 2


def test_one_retry_takes_each_run_of_a_step_whose_head_no_longer_catches_up_all(site, begin):
    site.schedule("Extract", "daily at 02:00", Catch_up="all")
    site.schedule("Load", None, After="Extract", Catch_up="all")
    world = begin("Extract")
    world.run_to(MONDAY + 2 * DAY)
    world.failing.clear()
    site.schedule("Extract", "daily at 02:00")
    world.reload()
    assert "Left out" not in world.cli("retry", "--yes")
    world.run_to(world.now + 60)
    assert history(world, "Extract") == [(0, "covered"), (1, "done")]
    assert history(world, "Load") == [(0, "done"), (1, "done")]


def test_missed_runs_are_retried_within_the_period_and_only_once(site, begin):
    site.schedule("Extract", "daily at 02:00", Catch_up="none")
    site.schedule("Load", None, After="Extract")
    world = begin()
    be_down_until(world, began := MONDAY + 5 * DAY)
    assert listed(world) == [("owed", "Extract", 5)]
    world.cli("retry", "Extract", "--since", "2027-01-05", "--until", "2027-01-06", "--yes")
    world.run_to(world.now + 60)
    assert history(world, "Load") == [(0, "covered"), (2, "done"), (3, "owed")]
    world.cli("retry", "--all", "--yes")
    world.run_to(world.now + 60)
    assert days_begun(world, "Extract", began) == days_begun(world, "Load", began) == [2, 0, 1, 3, 4]


def test_a_run_that_falls_due_during_a_retry_is_not_skipped_for_it(site, begin):
    site.schedule("Extract", "daily at 02:00")
    site.schedule("Load", None, After="Extract")
    world = begin("Extract")
    world.run_to(MONDAY + 3 * DAY + HOUR)
    world.failing, world.seconds = set(), {"Load": 2400}
    world.cli("retry", "--all", "--yes")
    world.run_to(world.now + 600)
    assert not trouble.current(world.site)
    world.run_to(MONDAY + 4 * DAY)
    assert history(world, "Load") == [(day, "done") for day in range(4)]


def test_a_step_is_listed_once_its_cause_is_not(site, begin):
    site.schedule("Extract", "daily at 02:00")
    site.schedule("Load", None, After="Extract")
    site.schedule("Mail", None, After="Load")
    world = begin("Extract")
    world.run_to(MONDAY + DAY)
    world.failing.clear()
    world.cli("run", "Extract")
    world.run_to(world.now + 60)
    assert listed(world) == [("owed", "Load", 1)]
    assert "Load, which it runs after, is still owed" in world.cli("retry", "Mail")
    world.cli("retry", "Load", "--yes")
    world.run_to(world.now + 60)
    assert history(world, "Load") == history(world, "Mail") == [(0, "done")]


@pytest.mark.parametrize("missed", [False, True])
def test_dismissing_waives_the_steps_behind(site, begin, missed):
    site.schedule("Extract", "daily at 02:00", Catch_up="none")
    site.schedule("Load", None, After="Extract")
    world = begin("Extract")
    be_down_until(world, MONDAY + 2 * DAY) if missed else world.run_to(MONDAY + 2 * DAY)
    assert "Dismissed 2 runs" in world.cli("dismiss", "Extract", "--yes")
    assert not listed(world)
    assert [row["waived"] for row in world.cli("report", "--since", "3d", "--json")] == [2, 2]
    be_down_until(world, MONDAY + 3 * DAY)
    assert listed(world) == [("owed", "Extract", 1)]


def test_cancelling_a_further_attempt_leaves_the_job_as_it_had_ended(site, begin):
    site.schedule("Extract", "daily at 02:00", Mutex="db")
    site.schedule("Load", None, After="Extract")
    site.schedule("Holder", None, Mutex="db")
    world = begin("Extract")
    world.run_to(MONDAY + DAY)
    before = world.cli("history", "Extract", "--json")
    world.cli("run", "Holder")
    world.cli("retry", before[0]["handle"])
    assert not listed(world)
    assert "still failed" in world.cli("cancel", "Extract")
    assert world.cli("history", "Extract", "--json") == before
    assert (listed(world), history(world, "Load")) == ([("failing", "Extract", 1)], [(0, "owed")])


def test_a_disabled_task_is_reported_but_retried_only_by_name(site, begin):
    site.schedule("Export", "daily at 02:00", Catch_up="all")
    world = begin("Export")
    world.run_to(MONDAY + DAY)
    world.failing.clear()
    world.run_to(MONDAY + 2 * DAY)
    assert listed(world) == [("owed", "Export", 1)]
    world.cli("disable", "Export")
    assert not listed(world)
    assert "Export (disabled)" in world.cli("report", "--since", "3d", code=1)
    assert "Left out 1 run of Export: it is disabled" in world.cli("retry")
    world.cli("retry", "Export")
    world.run_to(world.now + 60)
    assert history(world, "Export") == [(0, "done"), (1, "done")]


def test_a_consumer_without_work_owes_no_missed_run(site, begin):
    site.schedule("Eat", "0 * * * *", Work_item_type="food")
    world = begin()
    be_down_until(world, MONDAY + DAY + 600)
    assert not listed(world)


@pytest.mark.parametrize("runs_by_hand", [0, 4])
def test_a_step_with_a_schedule_is_waived_behind_a_consumer_that_never_had_work(site, begin, runs_by_hand):
    site.schedule("Eat", "daily at 02:00", Work_item_type="food")
    site.schedule("Wash", "daily at 06:00", After="Eat", Finish_by="1h")
    world = begin()
    world.run_to(MONDAY + 3 * HOUR)
    for _ in range(runs_by_hand):
        world.cli("run", "Eat")
        world.run_to(world.now + 60)
    world.run_to(MONDAY + 2 * DAY)
    found = [(row.verdict, row.job.reason) for row in jobs.finished(world.site, "Wash")]
    assert found == [("waived", "Eat was skipped (no work items were waiting)")] * 2
    assert not trouble.current(world.site)


def test_an_unknown_name_and_a_period_that_ends_first_are_refused(site, begin):
    site.schedule("Export")
    world = begin()
    for command in ("report", "retry", "dismiss", "cancel"):
        assert "Export" in world.cli(command, "Exprot", code=1)
    for command in ("report", "retry"):
        assert "ends before it begins" in world.cli(command, "--since", "1h", "--until", "2h", code=2)
        assert "ends before it begins" in world.cli(command, "--since", "tomorrow", code=2)
    for command in ("report", "retry", "dismiss", "cancel"):
        assert "name is empty" in world.cli(command, "", code=1)
    assert "several handles, or one name" in world.cli("retry", "Export", "Import", code=2)


@pytest.mark.parametrize("command", ["cancel", "disable"])
def test_a_failure_stays_owed_when_its_automatic_retry_is_not_made(site, begin, command):
    site.schedule("Extract", "daily at 02:00", Retries=3, Retry_delay="1h")
    site.schedule("Load", None, After="Extract")
    world = begin("Extract")
    world.run_to(MONDAY + 4 * HOUR)
    world.cli(command, "Extract")
    world.cli("enable", "Extract")
    (row,) = jobs.finished(world.site, "Extract")
    assert (row.job.outcome, row.job.reason, row.job.attempt) == ("failed", "disk full", 2)
    assert row.job.ended - row.job.started == pytest.approx(1)
    assert (listed(world), history(world, "Load")) == ([("failing", "Extract", 1)], [(0, "owed")])
    assert [each["owed"] for each in world.cli("report", "--json", code=1)] == [1, 1]
    world.failing.clear()
    world.cli("retry", "Extract", "--yes")
    world.run_to(world.now + 60)
    assert history(world, "Extract") == history(world, "Load") == [(0, "done")]


@pytest.mark.parametrize("edited_on", [9, 15])
def test_missed_runs_keep_their_due_times_through_an_edit_of_the_rule(site, begin, edited_on):
    site.schedule("Export", "0 2 * * 1-5", Catch_up="none")
    site.schedule("Load", None, After="Export")
    world = begin()
    world.run_to(MONDAY + 3 * DAY)
    world.crash()
    if edited_on == 15:
        world.run_to(MONDAY + 15 * DAY)
        world.start()
    site.schedule("Export", "0 3 * * 1-5", Catch_up="none")
    os.utime(next(site.folder.rglob("Export.yaml")), (MONDAY + edited_on * DAY,) * 2)
    world.run_to(MONDAY + 15 * DAY + 1)
    world.reload() if world.agent else world.start()
    days = [3, 4, 7, 8, 9, 10, 11, 14]
    dues = [clock.iso(MONDAY + day * DAY + (2 if day < edited_on else 3) * HOUR) for day in days]
    plan = world.cli("retry", "--all", "--dry-run", "--json")
    for name in ("Export", "Load"):
        assert [run["due"] for run in plan if run["task"] == name] == dues
    assert world.cli("report", "--since", "2027-01-09", "--until", "2027-01-10", "--json") == []
    assert world.cli("report", "Export", "--since", "2027-01-11", "--json", code=1)[0]["owed"] == 6


@pytest.mark.parametrize("head_skips", [False, True])
def test_a_step_that_is_broken_while_the_rule_before_it_is_edited_has_every_run(site, begin, head_skips):
    site.schedule("Export", "0 2 * * *", Catch_up="none")
    step = site.schedule("Load", None, After="Export", Catch_up="once")
    world, good = begin(), step.read_text()
    world.run_to(MONDAY + DAY)
    step.write_text(f"{good}\nTimout: 1h\n")
    world.reload()
    world.run_to(MONDAY + 2 * DAY)
    (be_down_until if head_skips else type(world).run_to)(world, MONDAY + 4 * DAY)
    site.schedule("Export", "0 3 * * *", Catch_up="none")
    world.reload()
    world.run_to(MONDAY + 6 * DAY)
    step.write_text(good)
    world.reload()
    world.run_to(world.now + HOUR)
    assert days_begun(world, "Load", MONDAY) == [0, 5]
    plan = world.cli("retry", "Load", "--all", "--dry-run", "--json")
    dues = [clock.iso(MONDAY + day * DAY + (2 if day < 4 else 3) * HOUR) for day in (1, 2, 3, 4)]
    assert [run["due"] for run in plan if run["task"] == "Load"] == dues


def test_a_step_that_is_given_another_head_owes_none_of_its_earlier_runs(site, begin):
    site.schedule("Export", "0 2 * * *")
    site.schedule("Poll", "0 * * * *")
    site.schedule("Load", None, After="Export")
    world = begin()
    world.run_to(MONDAY + 6.5 * HOUR)
    site.schedule("Load", None, After="Poll")
    world.reload()
    assert history(world, "Load") == [(0, "done")]


def test_what_a_database_owes_is_listed_after_it_has_gone(site, begin):
    site.write("web/readme.txt", "")
    site.config(databases={"master": "content", "web": "web"})
    site.schedule("Tidy", "daily at 02:00", Lock="ContentDatabase")
    world = begin("Tidy")
    world.run_to(MONDAY + DAY)
    assert listed(world) == [("failing", "Tidy", 2)]
    world.failing.clear()
    site.config(databases={"master": "content"})
    world.site.close()
    world.site = Site(site.config_file)
    world.store = world.site.writable_store()
    be_down_until(world, MONDAY + DAY + 60)
    world.run_to(MONDAY + 2 * DAY)
    assert listed(world) == [("owed", "Tidy", 1)]
    assert "cannot run there any more" in world.cli("status", code=1)
    world.cli("dismiss", "Tidy")
    assert not listed(world)


def test_a_backfill_of_a_chain_says_what_will_not_run_and_is_not_late(site, begin):
    site.schedule("Extract", "daily at 02:00")
    site.schedule("Load", None, After="Extract")
    site.schedule("Report", None, After="Load", Enabled=False)
    site.schedule("Mail", None, After="Report")
    world = begin()
    world.seconds["Extract"] = 300
    said = world.cli("run", "Extract", "--from", "2026-12-28", "--to", "2027-01-01", "--chain", "--yes")
    assert said.count("Queued") == 10
    assert "Report will not run: disabled.\nMail will not run: Report was skipped (disabled)." in said
    world.run_to(MONDAY + 1000)
    assert not trouble.current(world.site)


def test_report_says_what_it_cannot_count_yet_and_what_cannot_be_retried(site, begin):
    site.schedule("Export", "daily at 02:00")
    site.schedule("Old", "daily at 02:00")
    world = begin("Old")
    world.run_to(MONDAY + DAY)
    next(site.folder.rglob("Old.yaml")).unlink()
    site.schedule("Export", "dayly")
    world.reload()
    said = world.cli("report", code=1)
    assert "Export is invalid" in said and "tasktree dismiss Old" in said and "tasktree retry" not in said
    world.crash()
    assert "No agent is up" in world.cli("report", "Export") and "No agent is up" in world.cli("retry")


@pytest.mark.parametrize("rule", ["daily at 02:00", "24h"])
@pytest.mark.parametrize("cause", ["no agent", "bad rule", "bad command"])
def test_report_fails_while_a_due_run_has_no_record(site, begin, cause, rule):
    site.schedule("Export", rule)
    site.schedule("Load", None, After="Export")
    site.schedule("Yearly", "0 0 1 7 *")
    world = begin()
    world.run_to(MONDAY + 12 * HOUR)
    if cause == "no agent":
        world.crash()
    else:
        site.schedule("Export", "dayly") if cause == "bad rule" else site.schedule(
            "Export", rule, Command="Gone"
        )
        world.reload()
    assert "no record" not in world.cli("report")
    world.run_to(MONDAY + 3 * DAY + 12 * HOUR)
    assert "Runs of Export, Load were due" in world.cli("report", code=1)
    assert world.cli("report", "Export", "--json", code=1) == []
    for words in (["Yearly"], ["--since", "1h"], ["--until", "2027-01-04 20:00"]):
        assert "no record" not in world.cli("report", *words)
    world.cli("disable", "Export")
    world.cli("report", "Export")
