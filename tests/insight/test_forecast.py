"""What a forecast points out, and its limits. That it matches the agent is in test_agreement."""

import pytest

from tasktree import JobManager
from tasktree.site import insight
from tasktree.site.tree import switching

MONDAY = 1799020800  # 2027-01-04 00:00 UTC
HOUR, DAY = 3600, 86400


def findings(forecast):
    return [(each.kind, each.schedule.name, each.text) for each in forecast.findings]


def test_findings_name_the_cause_from_measured_durations(site, simulate):
    site.schedule("Backup", "@02:00", Priority="Highest")
    site.schedule("Report", "@02:00")
    site.schedule("Export", "@05:00", Async="true", Mutex="db")
    site.schedule("Index", "@05:00", Async="true", Mutex="db")
    site.schedule("Slow", "0,10 7 * * *", Async="true")
    site.schedule("Wrong", "@25:00")
    world = simulate(MONDAY, {"Backup": 600, "Export": 20, "Slow": 900})
    world.start()
    world.run_to(MONDAY + DAY)
    found = findings(insight.forecast(world.site, 2 * DAY))
    assert found[0][:2] == ("invalid", "Wrong")
    assert found[1:] == [
        ("skipped", "Slow", "2 runs skipped because the job before is still running or queued"),
        ("late", "Report", "2 runs up to 10 minutes late, behind the sync job Backup"),
        ("collision", "Index", "2 runs up to 20 seconds late, waiting for the mutex db, held by Export"),
    ]


def test_an_outage_is_caught_up_by_each_policy(site, simulate):
    for policy in ("once", "all", "none"):
        site.schedule(policy, "0 * * * *", Catch_up=policy)
    world = simulate(MONDAY + 60)
    back = MONDAY + 3 * HOUR + 1800
    found = insight.forecast(world.site, 3.9 * HOUR, (MONDAY + 120, back))
    assert [(run.schedule.name, (run.due - MONDAY) / HOUR, run.start) for run in found.runs] == [
        *(("all", hour, back) for hour in (1, 2, 3)),
        ("once", 3, back),
    ]
    assert [(skip.schedule.name, skip.count) for skip in found.skips] == [("none", 3), ("once", 2)]
    assert ("late", "once", "1 run 30 minutes late, held back while no agent runs") in findings(found)
    for outage in ((back, MONDAY + 120), (MONDAY - DAY, MONDAY), (MONDAY + 2 * DAY, MONDAY + 3 * DAY)):
        with pytest.raises(insight.PeriodError):
            insight.forecast(world.site, DAY, outage)


@pytest.mark.parametrize("fields", [{}, {"Server": "elsewhere"}, {"Holidays": "2027-01-04"}])
def test_too_many_occurrences_cut_it_short_and_it_says_so(site, simulate, monkeypatch, fields):
    monkeypatch.setattr("tasktree.forecast.findings.MOST_RUNS", 6000)
    site.schedule("Tick", "1s", **fields)
    fractions = []
    found = insight.forecast(simulate(MONDAY).site, 7 * DAY, None, fractions.append)
    assert found.cut_short
    assert found.until - MONDAY == pytest.approx(6000, abs=1)
    assert len(found.runs) <= 6000
    assert "Cut short at 2027-01-04 01:" in found.notes[0]
    assert fractions == [pytest.approx(5 / 6)]


def test_the_command_draws_a_timeline_and_makes_no_store(site):
    site.schedule("[bold]Hourly", "1h")
    assert len(site.json("forecast", "--for", "1d")["runs"]) in (24, 25)
    shown = site.cli("forecast", "--outage", "in 1d..in 2d").stdout
    assert "[bold]Hourly █" in shown
    assert "missed while no agent runs" in shown
    assert "FROM..TO" in site.cli("forecast", "--outage", "tomorrow", code=2).stderr
    assert not (site.folder / ".tasktree").exists()


def test_concurrency_starts_as_many_jobs_as_there_is_room_for(site, simulate):
    site.schedule("Shared", "@02:00", Work_item_type="w", Concurrency=3, Mutex="db")
    site.schedule("Step", None, After="Shared", Work_item_type="w", Concurrency=2)
    found = insight.forecast(simulate(MONDAY).site, DAY)
    assert [run.schedule.name for run in found.runs] == ["Shared"] * 3 + ["Step"] * 2
    assert {run.start for run in found.runs} == {MONDAY + 2 * HOUR} and not found.skips


def test_a_step_with_concurrency_is_skipped_while_it_has_no_room(site, simulate):
    site.schedule("First", "0 * * * *")
    site.schedule("Step", None, After="First", Work_item_type="w", Concurrency=2, Server="elsewhere")
    found = insight.forecast(simulate(MONDAY + 60).site, 2.5 * HOUR)
    assert [run.due for run in found.runs if run.schedule.name == "Step"] == [MONDAY + HOUR] * 2
    assert {(skip.reason.name, skip.first) for skip in found.skips} == {("OVERLAP", MONDAY + 2 * HOUR)}


def test_runs_that_would_begin_too_late_expire(site, simulate):
    site.schedule("Poll", "0 * * * *", Catch_up="all", Expires="45m")
    found = insight.forecast(simulate(MONDAY + 60).site, 3.9 * HOUR, (MONDAY + 120, MONDAY + 3.5 * HOUR))
    assert [run.start for run in found.runs] == [None, None, MONDAY + 3.5 * HOUR]
    assert ("stopped", "Poll", "2 runs cancelled for not beginning within its Expires") in findings(found)


def test_jobs_from_code_keep_to_their_tasks_concurrency_and_wait_while_it_is_disabled(site, simulate):
    site.schedule("Resize", None, Concurrency=2)
    site.schedule("Report", "@00:30", Async="true")
    world = simulate(MONDAY, {"Resize": 600})
    world.start()
    with JobManager(site.config_file) as jobs:
        jobs.start("Resize")
        world.hear()
        world.run_to(MONDAY + 900)
        for _ in range(20):
            jobs.start("Resize")
    world.hear()

    def starts(name):
        return [run.start for run in insight.forecast(world.site, 3 * HOUR).runs if run.schedule.name == name]

    assert starts("Resize") == [MONDAY + 900 + place // 2 * 600 for place in range(20)]
    assert starts("Report") == [MONDAY + 1800]
    assert findings(insight.forecast(world.site, 3 * HOUR)) == [
        ("late", "Resize", "18 runs up to 1 hour 30 minutes late, waiting for a place within its Concurrency")
    ]
    switching.switch(world.site, "Resize", enabled=False, who="me", until=MONDAY + HOUR)
    assert starts("Resize")[2:5] == [MONDAY + HOUR, MONDAY + HOUR, MONDAY + HOUR + 600]
    switching.switch(world.site, "Resize", enabled=False, who="me")
    assert starts("Resize") == [MONDAY + 900] * 2
