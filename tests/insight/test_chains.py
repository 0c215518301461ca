"""Worked cases of `After`, on a real agent under a simulated clock."""

import shutil
from datetime import UTC, datetime

import pytest

from tasktree.scheduling.planning import occurrences
from tasktree.site import insight
from tasktree.site.owed import requeueing
from tasktree.site.runs import running
from tasktree.site.tree import schedules
from tasktree.store.active import links
from tasktree.store.maintenance import pruning

HOUR, DAY = 3600, 86400
MONDAY = int(datetime(2027, 1, 11, tzinfo=UTC).timestamp())


def jobs(world, name):
    return sorted((job for job in world.records() if job.name == name), key=lambda job: job.due or 0)


def awaited(world, job):
    """The due times of the jobs that a step ran after."""
    with world.store.read() as tx:
        upstream = [link.upstream for link in links.of_steps(tx, [job.id])]
        return [each.due for each in links.records(tx, upstream).values()]


def test_a_step_takes_the_latest_occurrence_that_counts(site, simulate):
    site.schedule("Import", "daily at 02:00", Holidays="2027-01-12")
    site.schedule("Copy", None, After="Import")
    site.schedule("Report", "daily at 02:00", After="Copy")
    world = simulate(MONDAY, {"Import": 600})
    world.start()
    world.run_to(MONDAY + 3 * DAY)
    reports = jobs(world, "Report")
    assert [awaited(world, job)[0] - MONDAY for job in reports] == [2 * HOUR, 2 * HOUR, 2 * DAY + 2 * HOUR]
    assert [job.started - job.due for job in reports] == [601, 0, 601]
    assert jobs(world, "Copy")[1].reason == "Import was skipped (holiday)"
    assert "late" not in world.why("Report", reports[0].due).text


@pytest.mark.parametrize("rule", ["0 * * * *", "6h"])
def test_a_missed_occurrence_counts_as_its_make_up_job(site, simulate, rule):
    site.schedule("Import", rule)
    site.schedule("Report", "daily at 06:30", After="Import")
    world = simulate(MONDAY, {"Import": 60})
    world.start()
    world.run_to(MONDAY + 5.5 * HOUR)
    world.crash()
    world.run_to(MONDAY + 8 * HOUR + 600)
    world.start()
    world.run_to(world.now + 600)
    (report,), make_up = jobs(world, "Report"), jobs(world, "Import")[-1]
    assert awaited(world, report) == [make_up.due] and report.started == make_up.ended


@pytest.mark.parametrize("named", ["Import", "Copy"])
@pytest.mark.parametrize("rule", ["0 * * * *", "1h"])
def test_a_missed_occurrence_does_not_count_if_its_make_up_is_passed_over(site, simulate, rule, named):
    site.schedule("Import", rule)
    site.schedule("Copy", None, After="Import")
    site.schedule("Report", "daily at 06:30", After=named)
    world = simulate(MONDAY)
    world.start()
    world.run_to(MONDAY + 1.5 * HOUR)
    site.schedule("Import", rule, Work_item_type="file")
    world.reload()
    world.crash()
    world.run_to(MONDAY + 4.25 * HOUR)
    world.start()
    world.run_to(MONDAY + 7 * HOUR)
    (report,) = jobs(world, "Report")
    assert "missed" in [job.code for job in jobs(world, "Import")]
    assert (report.outcome, awaited(world, report)) == ("succeeded", [MONDAY + HOUR])


@pytest.mark.parametrize(("catch_up", "ran"), [("once", [4]), ("all", [2, 3, 4])])
def test_runs_that_are_released_together_follow_catch_up(site, simulate, catch_up, ran):
    site.schedule("Rebuild", "daily at 02:00")
    site.schedule("Check", "0 * * * *", After="Rebuild", Catch_up=catch_up)
    world = simulate(MONDAY + 1.5 * HOUR, {"Rebuild": 2.5 * HOUR})
    world.start()
    world.run_to(MONDAY + 4.9 * HOUR)
    assert [(job.due - MONDAY) / HOUR for job in jobs(world, "Check") if job.started] == ran


def test_a_job_that_hangs_does_not_fill_the_queue(site, simulate, monkeypatch):
    monkeypatch.setattr(occurrences, "MOST_WAITING", 3)
    site.schedule("Rebuild", "1d")
    site.schedule("Check", "1m", After="Rebuild")
    world = simulate(MONDAY, {"Rebuild": DAY})
    world.start()
    world.run_to(MONDAY + 600)
    assert [job.skips for job in jobs(world, "Check")] == [None, None, None, 7]


@pytest.mark.parametrize("edit", ["renamed", "disabled", "broken", "deleted"])
def test_a_wait_outlasts_an_edit_of_its_upstream_but_not_disabling(site, simulate, edit):
    file = site.schedule("Extract", "daily at 02:00")
    site.schedule("Load", None, After="Extract")
    site.schedule("Mail", None, After="Load")
    site.schedule("Report", "daily at 02:01", After="Mail")
    world = simulate(MONDAY, {"Extract": HOUR})
    world.start()
    world.run_to(MONDAY + 2.5 * HOUR)
    assert "Mail, which waits for Load, which waits for Extract" in world.why("Report").text
    {
        "renamed": lambda: file.rename(file.with_stem("Pull")),
        "disabled": lambda: schedules.switch(world.site, "Extract", enabled=False, who="test"),
        "broken": lambda: file.write_text("Schedule: [\n"),
        "deleted": file.unlink,
    }[edit]()
    world.reload()
    world.run_to(MONDAY + 4 * HOUR)
    first = "skipped" if edit == "disabled" else "succeeded"
    for name in ("Load", "Mail", "Report"):
        (job,) = jobs(world, name)
        assert job.outcome == first and (edit != "disabled" or "Extract" in job.reason), job.reason
    world.run_to(MONDAY + 2 * DAY)
    assert [job.outcome for job in jobs(world, "Report")] == [first, "skipped"]
    assert world.why("Mail", MONDAY + DAY + 2 * HOUR).kind == "upstream"


def test_why_follows_the_chain_and_a_retry_brings_back_every_run(site, simulate):
    site.schedule("Extract", "daily at 02:00")
    site.schedule("Transform", None, After="Extract")
    site.schedule("Load", "0 2-4 * * *", After="Transform")
    world = simulate(MONDAY, {"Extract": 180})
    world.failing = {"Extract"}
    world.start()
    world.run_to(MONDAY + 5 * HOUR)
    (failed,), found = jobs(world, "Extract"), world.why("Load", MONDAY + 3 * HOUR)
    assert found.text.startswith("It was skipped because Transform was, because Extract failed at ")
    assert (found.kind, found.job) == ("upstream", failed.handle) and "02:03" in found.text
    for world.failing in ({"Extract"}, set()):
        requeueing.retry_one(world.site, failed.handle, "test")
        world.hear()
        world.run_to(world.now + HOUR)
    loads = [((job.due - MONDAY) // HOUR, job.outcome, job.attempt) for job in jobs(world, "Load")]
    assert loads == [(hour, "succeeded", 1) for hour in (2, 3, 4)]

    forecast = insight.forecast(world.site, DAY)
    assert [(run.schedule.name, run.end - run.due) for run in forecast.chain_ends] == [("Load", 182)]


def test_pruning_keeps_what_a_step_will_ask_for(site, simulate):
    site.schedule("Rates", "0 2 11 1 *")
    site.schedule("Daily", "daily at 02:00")
    site.schedule("Monthly", "0 3 12 * *", After="Daily")
    world = simulate(MONDAY)
    world.start()
    world.run_to(MONDAY + 2 * DAY)
    for _ in range(12):
        running.start(world.site, world.site.catalog.find("Rates"), "test")
    site.schedule("Monthly", "0 3 12 * *", After="Daily", Retries="many")
    world.reload()
    world.run_to(MONDAY + 55 * DAY)
    world.prune(1)

    site.schedule("Monthly", "0 3 12 * *", After="Daily")
    site.schedule("Prices", "daily at 06:00", After="Rates")
    world.reload()
    world.run_to(world.now + DAY)
    assert awaited(world, jobs(world, "Prices")[0]) == [MONDAY + 2 * HOUR]
    assert awaited(world, jobs(world, "Monthly")[-1]) == [MONDAY + 32 * DAY + 2 * HOUR]
    world.prune(1)
    assert len(jobs(world, "Daily")) == 12  # Its last ten, and those that Monthly ran after.


def test_an_invalid_step_keeps_only_the_runs_that_it_could_make_up_for(site, simulate, monkeypatch):
    monkeypatch.setattr(pruning, "KEPT_FOR_STEPS", 15)
    monkeypatch.setattr(pruning, "_old_jobs", pruning._old_jobs.__wrapped__)
    site.schedule("Extract", "daily at 02:00")
    site.schedule("Load", None, After="Extract")
    world = simulate(MONDAY)
    world.start()
    world.run_to(MONDAY + DAY)
    site.schedule("Load", None, After="Extract", Retries="many")
    world.reload()
    for days in 25, 40:
        world.run_to(MONDAY + days * DAY)
        world.prune(1)
        assert len(jobs(world, "Extract")) == 16  # With the one that Load ran after.

    site.schedule("Load", None, After="Extract")
    world.reload()
    world.run_to(world.now + HOUR)
    _, missed, made_up = jobs(world, "Load")
    assert (missed.skips, made_up.outcome) == (38, "succeeded")
    assert awaited(world, made_up) == [MONDAY + 39 * DAY + 2 * HOUR]


def test_list_and_diff_go_by_the_head(site, simulate, tmp_path):
    site.schedule("Extract", "6h")
    world = simulate(MONDAY)
    world.start()
    world.run_to(MONDAY + HOUR)
    site.schedule("Load", None, After="Extract")
    world.site.refresh()
    assert [row.next_run for row in schedules.rows(world.site)] == [MONDAY + 6 * HOUR] * 2

    shutil.copytree(site.folder, tmp_path / "before", ignore=shutil.ignore_patterns(".tasktree"))
    site.schedule("Extract", "6h", Enabled=False)
    world.site.refresh()
    changes = insight.diff(world.site, str(tmp_path / "before"), DAY)
    assert [(each.schedule.name, len(each.runs.dropped)) for each in changes] == [("Extract", 4), ("Load", 4)]


@pytest.mark.parametrize("mistake", [{"After": "Extrakt"}, {"After": "Extract", "Retries": "many"}])
@pytest.mark.parametrize(("catch_up", "days"), [("once", [0, 2]), ("all", [0, 1, 2]), ("none", [0])])
def test_a_mended_follower_catches_up_and_no_step_takes_a_stale_run(site, simulate, mistake, catch_up, days):
    site.schedule("Extract", "daily at 02:00")
    site.schedule("Load", None, After="Extract")
    site.schedule("Report", "0 6 * * WED", After="Load")
    world = simulate(MONDAY)
    world.start()
    world.run_to(MONDAY + 12 * HOUR)
    site.schedule("Load", None, **mistake)
    world.reload()
    world.run_to(MONDAY + 2 * DAY + 5 * HOUR)
    site.schedule("Load", None, After="Extract", Catch_up=catch_up)
    world.reload()
    world.run_to(world.now + 2 * HOUR)
    loads, (report,) = jobs(world, "Load"), jobs(world, "Report")
    assert [(job.due - MONDAY) // DAY for job in loads if job.started] == days
    assert sum(job.skips or 1 for job in loads) == 3
    if catch_up == "none":
        assert report.reason.startswith("Load was skipped (missed")
    else:
        assert awaited(world, report) == [loads[-1].due] and report.outcome == "succeeded"


def test_work_items_are_looked_for_when_the_wait_is_over(site, simulate):
    site.schedule("Find", "daily at 02:00")
    site.schedule("Send", None, After="Find", Work_item_type="mail")
    world = simulate(MONDAY, {"Find": 60})
    world.start()
    world.run_to(MONDAY + 3 * HOUR)
    (send,) = jobs(world, "Send")
    assert (send.code, send.ended - send.due) == ("no_work", 60)


def test_a_one_time_chain_is_removed_only_after_its_last_step(site, simulate, monkeypatch):
    site.schedule("Extract", "once at 2027-01-11T02:00:00Z", Auto_remove=True)
    site.schedule("Load", None, After="Extract", Auto_remove=True)
    world = simulate(MONDAY, {"Load": 3 * DAY})
    world.start()
    removed = set()
    monkeypatch.setattr(
        world.agent.planning.files, "recycle", lambda gone: removed.update(s.name for s in gone)
    )
    world.run_to(MONDAY + 2 * DAY)
    assert not removed
    world.run_to(MONDAY + 5 * DAY)
    assert removed == {"Extract", "Load"}


def test_a_step_says_that_the_make_up_job_before_it_was_put_off(site, simulate):
    site.schedule("Import", "daily at 02:00", Holidays="2027-01-12")
    site.schedule("Report", "daily at 06:00", After="Import")
    world = simulate(MONDAY)
    world.start()
    world.crash()
    world.run_to(MONDAY + DAY + 5 * HOUR)
    world.start()
    world.run_to(MONDAY + DAY + 7 * HOUR)
    assert jobs(world, "Report")[-1].reason.startswith("Import missed its run, and makes up for it only")
