"""Edits, the file's Last run, and a clock that is set."""

from dataclasses import replace

import pytest

from tasktree.planner import CatchUp, Cursor
from tests.planner.helpers import Agent, at, started, timing


def with_file(agent, value):
    agent.timing = replace(agent.timing, file_last_run=value and at(value))
    return agent


def test_the_stored_format_is_read():
    cursor = Cursor.load('{"last_run":5,"done":5,"moved":[[1,2,3,0,1]]}')
    assert (cursor.last_run, cursor.moved[0].high) == (5, 3)


@pytest.mark.parametrize(("new_store", "runs"), [(True, 1), (False, 0)])
def test_a_clock_rule_catches_up_from_the_file_only_in_a_new_store(new_store, runs):
    agent = Agent(timing("@02:00", catch_up=CatchUp.ALL, file_last_run=at("2026-01-01")))
    assert len(agent.plan("10:00", new_store=new_store).runs) == runs


def test_sitecores_smallest_date_means_never():
    step = Agent(timing("1d", file_last_run=at("0001-01-01"))).plan("10:00")
    assert (step.runs, step.skips) == ((at("10:00"),), ())


def test_editing_a_clock_rule_never_fires_the_past():
    agent = started("@23:00", "08:00")
    agent.timing = timing("@09:00")
    step = agent.plan("10:00")
    assert (step.runs, step.skips, step.wake) == ((), (), at("2027-01-05 09:00"))


def test_respacing_a_rule_is_no_edit():
    agent = started("daily at 09:00", "08:00")
    agent.timing = timing("||| Daily  at 09:00")
    assert agent.plan("10:00").runs == (at("09:00"),)


def test_an_edited_interval_counts_from_the_last_run():
    agent = started("1h", "10:00")
    agent.timing = timing("20m")
    assert agent.plan("10:05").wake == at("10:20")


def test_an_interval_that_never_ran_misses_nothing_when_its_start_is_removed():
    agent = started("20300101|||1m", "08:00", catch_up=CatchUp.ALL)
    agent.timing = timing("1m", catch_up=CatchUp.ALL)
    assert (agent.plan("10:00").runs, agent.skips) == ((at("10:00"),), [])


def test_writing_back_is_silent_and_setting_back_is_noted_once():
    agent = started("1h", "10:00")
    agent.run_until("11:00")
    for value in "10:00", "11:00":
        assert with_file(agent, value).plan("11:10").wake == at("12:00")
    assert agent.notes == []
    for notes, value in enumerate(["09:00", None], 1):
        step = with_file(agent, value).plan("11:20")
        assert (step.runs, step.wake, step.cursor.last_run) == ((), at("12:00"), at("11:00"))
        assert len(agent.notes) == notes
        assert "tasktree run" in agent.notes[-1]


def test_a_later_value_in_the_file_counts():
    assert with_file(started("1h", "10:00"), "10:30").plan("10:40").wake == at("11:30")


def test_a_future_value_counts_as_when_first_seen():
    agent = with_file(started("1h", "10:00"), "12:45")
    assert agent.plan("10:30").cursor.last_run == at("10:30")
    assert agent.run_until("14:00") == [at("11:30"), at("12:30"), at("13:30")]
    assert len(agent.notes) == 1
    assert "future" in agent.notes[0]


@pytest.mark.parametrize(("text", "wake"), [("5m", "10:07"), ("*/5 * * * *", "10:05")])
def test_ten_years_forward_and_back_stalls_nothing(text, wake):
    agent = started(text, "10:00")
    agent.plan("2037-01-05 10:00")
    with_file(agent, "2037-01-05 10:00").plan("2037-01-05 10:05")
    assert agent.plan("10:02").wake == at(wake)
    assert agent.run_until(wake) == [at(wake)]
    with_file(agent, wake).plan(wake)
    assert len(agent.notes) == 1


@pytest.mark.parametrize("back", [2, 120, 3 * 3600])
def test_a_clock_rule_does_not_repeat_after_a_step_back(back):
    agent = started("*/5 * * * *", "06:00")
    agent.run_until("10:00")
    agent.plan(at("10:00") - back)
    assert agent.run_until("10:05") == [at("10:05")]


@pytest.mark.parametrize("text", ["@10:00", "once at 2027-01-04 10:00"])
def test_the_last_run_is_not_repeated_after_a_long_step_back(text):
    agent = started(text, "10:00")
    agent.plan("2027-01-03 12:00")
    agent.run_until("23:00")
    assert agent.runs == [at("10:00")]


@pytest.mark.parametrize(
    ("text", "period", "opens"),
    [
        ("every 5 minutes between 0 and 59", 300, 0),
        ("hourly between 50 and 10", 3600, 3000),
        ("daily between 22:00 and 04:00", 86400, 22 * 3600),
        ("weekly between Fri 22:00 and Sun 06:00", 7 * 86400, (4 * 24 + 22) * 3600),
    ],
)
def test_a_renamed_schedule_fires_once_in_each_range(text, period, opens):
    origin = at("00:00") + opens
    agent = started(text, origin)
    for name in range(30):
        agent.timing = timing(text, identity=str(name))
        agent.plan(agent.runs[-1] + 1 if agent.runs else origin)
        agent.plan(agent.last.wake)
    assert [(run - origin) // period for run in agent.runs] == list(range(len(agent.runs)))
    assert len(agent.runs) >= 30


def test_a_cursor_stored_by_the_first_release_is_read_and_written_alike():
    text = '{"last_run":7,"done":7,"seen":9,"rule":-5,"enabled_at":1.5,"moved":[[20833,60,120,0,2]]}'
    cursor = Cursor.load(text)
    assert (cursor.last_run, cursor.moved[0].high, cursor.dump()) == (7, 120, text)
