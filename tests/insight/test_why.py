"""Each answer of `why`, on a real store."""

import os

import pytest

from tasktree.recurrence import parse_moment, parse_zone
from tasktree.site.runs import running
from tasktree.site.tree import schedules
from tasktree.store.finished import history_search


def at(text):
    return parse_moment(text if "-" in text else f"2027-01-04 {text}", parse_zone("UTC"))  # A Monday.


def test_a_run_is_told_with_its_outcome_and_found_by_its_minute(site, simulate):
    site.schedule("Backup", "@02:00:30")
    world = simulate(at("01:00"), {"Backup": 90})
    world.failing.add("Backup")
    world.start()
    world.run_to(at("03:00"))
    (job,) = world.records()
    found = world.why("Backup", at("02:00"))
    assert (found.kind, found.job, found.due) == ("ran", job.handle, at("02:00:30"))
    assert "failed after 1 minute 30 seconds: disk full." in found.text
    assert world.why("Backup", at("00:00"), 86400).job == job.handle
    assert world.why("Backup", at("02:00"), 1).kind == "not_an_occurrence"
    now = world.why("Backup")
    assert now.kind == "waiting"
    assert "2027-01-05 02:00:30 UTC" in now.text
    assert "disk full" in now.text


@pytest.mark.parametrize(
    ("moment", "kind", "words"),
    [
        ("2027-01-03 02:00", "not_an_occurrence", "it is a Sunday"),
        ("2027-01-04 03:00", "not_an_occurrence", "does not name the time 03:00"),
        ("2026-11-30 02:00", "not_an_occurrence", "before the start"),
        ("2028-01-03 02:00", "not_an_occurrence", "after the end"),
        ("0001-01-01 00:00", "not_an_occurrence", "before the start"),
        ("9999-12-31 23:59", "not_an_occurrence", "after the end"),
        ("2027-01-01 02:00", "holiday", "New Year's Day"),
        ("2027-01-04 02:00", "missed", "no agent has run yet"),
        ("2027-01-05 02:00", "waiting", "but no agent is running"),
    ],
)
def test_the_rule_answers_where_no_agent_ever_ran(site, simulate, moment, kind, words):
    site.schedule("Report", "20261201|20271231|Mon-Fri|@02:00", Holidays="US")
    found = simulate(at("12:00")).why("Report", at(moment))
    assert found.kind == kind
    assert words in found.text


@pytest.mark.parametrize("rule", ["@02:30", "20270313T023000|||1d"])
def test_daylight_saving_is_named_when_it_moves_a_run(site, simulate, rule):
    site.schedule("Report", rule, **{"Time zone": "America/New_York"})
    world, moved = simulate(at("2027-03-13 00:00")), at("2027-03-14 07:00")
    world.start()
    world.run_to(at("2027-03-13 12:00"))
    answers = [world.why("Report"), world.why("Report", moved)]
    world.run_to(at("2027-03-15 12:00"))
    for found in *answers, world.why("Report", moved):
        assert "daylight saving skipped 02:30 on 2027-03-14, which moves that run to 03:00" in found.text
    assert "daylight saving" not in world.why("Report", at("2027-03-15 06:30")).text


@pytest.mark.parametrize("rule", ["Mon at 09:00", "7d"])
def test_a_run_that_was_brought_forward_is_found_on_both_days(site, simulate, rule):
    site.schedule("Report", rule, Holidays="US", **{"On holiday": "previous"})
    world = simulate(at("2027-01-11 09:00"))
    world.start()
    for now in "2027-01-16", "2027-01-26":
        world.run_to(at(now))
        assert world.why("Report", at("2027-01-15 09:00")).kind == "ran"
        assert "so it moves to 2027-01-15" in world.why("Report", at("2027-01-18 09:00")).text


def test_the_past_is_judged_by_the_rule_of_its_time(site, simulate):
    site.schedule("Report", "0 * * * *")
    world = simulate(at("00:30"))
    world.start()
    world.run_to(at("02:45"))
    site.schedule("Report", "30 * * * *", Title="Report")
    world.reload()
    world.run_to(at("05:00"))
    kinds = [world.why("Report", at(time)).kind for time in ("00:00", "01:00", "01:30", "03:00", "03:30")]
    assert kinds == ["not_loaded", "ran", "not_an_occurrence", "not_an_occurrence", "ran"]


def test_disabled_and_invalid_are_told_with_their_times(site, simulate):
    site.schedule("Report", "0 * * * *")
    world = simulate(at("00:30"))
    world.start()
    schedules.switch(world.site, "Report", enabled=False, who="test")
    world.hear()
    world.run_to(at("02:30"))
    for moment in (None, at("01:00")):
        assert world.why("Report", moment).text.startswith("It has been disabled since 2027-01-04 00:30 UTC")
    schedules.switch(world.site, "Report", enabled=True, who="test")
    world.hear()
    world.run_to(at("03:30"))
    site.schedule("Report", "0 * * * *", Asnyc="true")
    world.reload()
    world.run_to(at("05:30"))
    assert world.why("Report").kind == "invalid"
    site.schedule("Report", "0 * * * *")
    world.reload()
    world.run_to(at("05:45"))
    assert (
        world.why("Report", at("02:00")).text
        == "It was disabled from 2027-01-04 00:30 UTC to 2027-01-04 02:30 UTC."
    )
    invalid = world.why("Report", at("04:00"))
    assert invalid.text.startswith("Its file was invalid from 2027-01-04 03:30 UTC to 2027-01-04 05:30 UTC")
    assert "Asnyc" in invalid.text
    assert "30 minutes late" in world.why("Report", at("05:00")).text


def test_what_happened_while_no_agent_ran_is_told_before_one_is_back(site, simulate):
    site.schedule("Poll", "1h")
    world = simulate(at("00:10"))
    world.start()
    world.run_to(at("01:30"))
    world.crash()
    world.run_to(at("04:30"))
    assert "no agent has run since 2027-01-04 01:30 UTC" in world.why("Poll", at("03:10")).text
    assert world.why("Poll", at("03:20")).kind == "not_an_occurrence"
    assert world.why("Poll").text == "It is due, but no agent is running; start one with `tasktree agent`."
    file = site.schedule("Poll", "1h", Enabled="false")
    os.utime(file, (at("04:00"), at("04:00")))
    world.site.refresh()
    assert [world.why("Poll", at(time)).kind for time in ("03:10", "04:10")] == ["missed", "disabled"]
    site.schedule("Poll", "1h")
    world.start()
    world.run_to(at("04:40"))
    last = world.why("Poll", at("04:10"))
    assert (last.kind, last.job) == ("missed", world.records()[-1].handle)
    assert "from 2027-01-04 01:30 UTC to 2027-01-04 04:30 UTC. It was caught up by job" in last.text


@pytest.mark.parametrize(
    ("fields", "workers", "words"),
    [
        ({}, 8, "behind sync job"),
        ({"Async": "true"}, 1, "for a free worker"),
        ({"Async": "true", "Mutex": "db"}, 8, "for the mutex db, held by job"),
    ],
)
def test_a_wait_is_explained_during_it_and_afterwards(site, simulate, fields, workers, words):
    site.config(workers=workers)
    site.schedule("First", "@02:00", **fields)
    site.schedule("Second", "@02:00", **fields)
    world = simulate(at("01:00"), {"First": 600})
    world.start()
    world.run_to(at("02:05"))
    first, second = world.why("First"), world.why("Second")
    assert (first.kind, second.kind) == ("running", "queued")
    assert words in second.text
    assert first.job in second.text
    world.run_to(at("03:00"))
    assert f"10 minutes late, because it waited {words}" in world.why("Second", at("02:00")).text
    assert world.why("Second", at("02:10")).job == second.job


def test_schedules_that_are_not_waiting_for_a_time(site, simulate):
    site.schedule("Hand", None)
    site.schedule("Old", "20200101|20201231|127|1h")
    site.schedule("Resize", "10m", Work_item_type="resize")
    world = simulate(at("01:00"))
    world.start()
    running.start(world.site, world.site.catalog.find("Hand"), "test")
    world.hear()
    world.run_to(at("01:35"))
    assert [world.why(name).kind for name in ("Hand", "Old", "Resize")] == ["manual", "expired", "no_work"]
    assert world.why("Resize", at("01:20")).kind == "no_work"
    assert "It ran by hand" in world.why("Hand", at("01:00")).text


def test_runs_that_a_holiday_moved_are_found_on_both_days(site, simulate):
    site.schedule("Pay", "||Mon|@09:00", Holidays="2027-01-04", On_holiday="next")
    world = simulate(at("01:00"))
    world.start()
    world.run_to(at("2027-01-06 00:00"))
    assert "so it moves to 2027-01-05" in world.why("Pay", at("09:00")).text
    assert world.why("Pay", at("2027-01-05 09:00")).kind == "ran"


def test_only_the_neighbourhood_of_a_moment_is_read(site, simulate, monkeypatch):
    monkeypatch.setattr("tasktree.insight.why.moment._REACH", 3)
    site.schedule("Tick", "1m")
    world = simulate(at("01:00"))
    world.start()
    world.run_to(at("01:40"))
    records = world.records()
    with world.store.read() as tx:
        assert history_search.around(tx, records[0].series, at("01:20"), 3) == (records[17:23], False)
    assert [world.why("Tick", job.due).job for job in records] == [job.handle for job in records]
    assert world.why("Tick", at("01:20:30")).kind == "not_an_occurrence"


def test_the_command_answers_from_a_real_agents_records(site):
    site.schedule("Report", "1d")
    site.once()
    (job,) = site.history()
    found = site.json("why", "Report", "--at", job["due"][:16] + "Z")
    assert (found["kind"], found["job"], found["due"]) == ("ran", job["handle"], job["due"])
    assert "succeeded" in site.cli("why", "report", "--at", job["due"][11:16]).stdout
    assert "--at" in site.cli("why", "Report", "--at", "soon", code=2).stderr
