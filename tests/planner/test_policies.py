"""Catch up, Overlap, holidays, work items, disabling and expiry."""

from dataclasses import replace
from itertools import islice

import pytest
from msgspec import structs

from tasktree.planner import (
    CatchUp,
    OnHoliday,
    Outlook,
    Overlap,
    Situation,
    Skip,
    SkipReason,
    Timing,
    excludes,
    outlook,
    upcoming,
)
from tasktree.recurrence import parse_zone
from tests.planner.helpers import Agent, at, started, timing

MISSED, HOLIDAY, DISABLED = SkipReason.MISSED, SkipReason.HOLIDAY, SkipReason.DISABLED


def test_elapsed_interval_counts_on_from_the_owed_job():
    step = started("1h", "10:00").plan("13:20")
    assert (step.runs, step.wake) == ((at("13:20"),), at("14:20"))
    assert step.skips == (Skip(MISSED, at("11:00"), at("12:00"), 2),)


@pytest.mark.parametrize("text", ["24:00:00", "@10:00"])
def test_days_and_clock_rules_keep_their_rhythm(text):
    step = started(text, "10:00").plan("2027-01-06 15:00")
    assert (step.runs, step.wake) == ((at("2027-01-06 10:00"),), at("2027-01-07 10:00"))
    assert step.skips == (Skip(MISSED, at("2027-01-05 10:00"), at("2027-01-05 10:00"), 1),)


def test_nothing_is_owed_when_a_regular_occurrence_is_due():
    step = started("1h", "10:00").plan("13:00:59")
    assert (step.runs, step.skips[0].count, step.wake) == ((at("13:00"),), 2, at("14:00"))


def test_catch_up_none_records_all_and_keeps_last_run():
    step = started("1h", "10:00", catch_up=CatchUp.NONE).plan("13:01")
    assert (step.runs, step.skips) == ((), (Skip(MISSED, at("11:00"), at("13:00"), 3),))
    assert (step.cursor.last_run, step.wake) == (at("10:00"), at("14:00"))


def test_catch_up_all_runs_the_latest_thousand_whatever_is_running():
    step = started("0 * * * *", "10:00", catch_up=CatchUp.ALL).plan(at("10:30") + 1200 * 3600, running=True)
    assert step.runs == tuple(at("10:00") + hour * 3600 for hour in range(201, 1201))
    assert [(skip.reason, skip.count) for skip in step.skips] == [(MISSED, 200)]


def test_an_owed_job_waits_for_an_allowed_day():
    agent = started("||Mon-Fri|@09:00", "2027-01-07 09:00")
    assert agent.plan("2027-01-09 12:00").runs == ()
    assert agent.last.wake == at("2027-01-11 00:00")
    assert agent.run_until("2027-01-11 10:00") == [at("2027-01-08 09:00"), at("2027-01-11 09:00")]
    assert agent.skips == []


def test_an_owed_job_gives_way_to_an_occurrence_at_that_moment():
    agent = started("||Mon-Fri|@00:00", "2027-01-07 00:00")
    agent.plan("2027-01-09 12:00")
    assert agent.run_until("2027-01-11 10:00") == [at("2027-01-11 00:00")]
    assert [(skip.reason, skip.first) for skip in agent.skips] == [(MISSED, at("2027-01-08 00:00"))]


@pytest.mark.parametrize("when", ["1s", "* * * * * ?"])
@pytest.mark.parametrize("days", ["", "Mon-Fri"])
@pytest.mark.parametrize("holidays", [None, ["2030-01-01"]])
def test_ten_years_of_seconds_are_counted_exactly(when, days, holidays):
    step = started(f"||{days}|{when}", "00:00", holidays=holidays).plan(at("00:00") + 522 * 7 * 86400)
    off = 86400 * bool(holidays)
    counts = {skip.reason: skip.count for skip in step.skips}
    assert counts == {MISSED: 522 * (5 if days else 7) * 86400 - 1 - off} | ({HOLIDAY: off} if off else {})
    assert len(step.runs) == 1


@pytest.mark.parametrize("text", ["||62|7s", "1d", "36h", "* * * * * ?", "@monthly"])
def test_a_last_run_centuries_back_gives_one_job(text):
    agent = Agent(timing(text, "Europe/Dublin", ["US"], file_last_run=at("0227-01-01 03:00")))
    assert len(agent.plan("10:00", new_store=True).runs) == 1


@pytest.mark.parametrize(
    ("overlap", "active", "runs", "replaces"),
    [
        (Overlap.SKIP, {"running": True}, False, False),
        (Overlap.SKIP, {"queued": True}, False, False),
        (Overlap.QUEUE, {"running": True}, True, False),
        (Overlap.QUEUE, {"running": True, "queued": True}, False, False),
        (Overlap.ALLOW, {"running": True, "queued": True}, True, False),
        (Overlap.REPLACE, {"running": True}, True, True),
        (Overlap.REPLACE, {}, True, False),
    ],
)
def test_overlap(overlap, active, runs, replaces):
    step = started("1h", "10:00", overlap=overlap).plan("11:00", **active)
    assert (bool(step.runs), step.replace, step.wake) == (runs, replaces, at("12:00"))
    assert step.cursor.last_run == at("11:00" if runs else "10:00")
    assert [skip.reason for skip in step.skips] == ([] if runs else [SkipReason.OVERLAP])


def test_no_work_starts_and_cancels_nothing():
    step = started("1h", "10:00", overlap=Overlap.REPLACE).plan("11:00", has_work=False, running=True)
    assert (step.runs, step.replace, step.wake) == ((), False, at("12:00"))
    assert step.skips == (Skip(SkipReason.NO_WORK, at("11:00"), at("11:00"), 1),)


def test_a_holiday_is_not_caught_up():
    step = started("@09:00", "2027-01-17 09:00", holidays=["US"]).plan("2027-01-19 05:00")
    assert step.runs == ()
    assert step.skips == (Skip(HOLIDAY, at("2027-01-18 09:00"), at("2027-01-18 09:00"), 1),)


@pytest.mark.parametrize(
    ("text", "days"),
    [("7d", [18, 22, 29]), ("0 9 * * FRI", [18, 22, 29]), ("||Mon,Fri|@09:00", [18, 22, 25, 29])],
)
def test_on_holiday_next_moves_and_merges(text, days):
    agent = started(text, "2027-01-08 09:00", holidays=["2027-01-15"], on_holiday=OnHoliday.NEXT)
    agent.run_until("2027-01-14")
    assert agent.run_until("2027-01-30") == [at(f"2027-01-{day} 09:00") for day in days]


@pytest.mark.parametrize(
    ("text", "days"),
    [("7d", [15, 25]), ("0 9 * * MON", [15, 25]), ("Mon,Fri at 09:00; Sun at 09:00", [15, 17, 22, 24, 25])],
)
def test_on_holiday_previous_moves_and_merges(text, days):
    agent = started(text, "2027-01-11 09:00", holidays=["US"], on_holiday=OnHoliday.PREVIOUS)
    assert agent.run_until("2027-01-26") == [at(f"2027-01-{day} 09:00") for day in days]
    assert agent.skips == []


def month_end(now):
    return started("0 18 LW * *", now, holidays=["US"], on_holiday=OnHoliday.PREVIOUS)


@pytest.mark.parametrize("change", [{}, {"holidays": None}, {"on_holiday": OnHoliday.NEXT}])
def test_a_run_that_was_brought_forward_never_runs_again(change):
    agent = month_end("2027-05-01")
    assert agent.run_until("2027-05-29") == [at("2027-05-28 18:00")]
    assert "moves to 2027-05-28" in excludes(agent.timing, at("2027-05-31 18:00")).words
    assert excludes(agent.timing, at("2027-05-28 18:00")) is None
    agent.timing = replace(agent.timing, **change)
    assert agent.run_until("2027-07-01") == [at("2027-06-30 18:00")]
    assert (agent.skips, agent.cursor.early) == ([], ())


def test_a_run_that_is_too_late_to_bring_forward_is_recorded():
    agent = month_end("2027-05-29")
    assert agent.run_until("2027-06-02") == []
    assert agent.skips == [Skip(HOLIDAY, at("2027-05-31 18:00"), at("2027-05-31 18:00"), 1)]


def test_an_early_run_that_was_missed_is_caught_up():
    agent = month_end("2027-05-01")
    assert agent.plan("2027-05-29 10:00").runs == (at("2027-05-28 18:00"),)
    assert (agent.run_until("2027-06-02"), agent.skips) == ([], [])


@pytest.mark.parametrize("text", ["15 * * * *", "hourly at 15", "15 */2 * * *"])
def test_a_rule_for_every_hour_gains_no_run_when_the_clocks_go_forward(text):
    agent = started(text, "2027-03-14 01:30-05:00", zone="America/New_York")
    assert agent.run_until("2027-03-14 03:14-04:00") == []
    assert "daylight saving skipped 02:15" in excludes(agent.timing, at("2027-03-14 03:00-04:00")).words


def test_a_list_expires_with_its_last_rule():
    agent = started("once at 2027-01-04 12:00; once at 2027-01-05 12:00", "10:00")
    assert (agent.run_until("13:00"), agent.last.expired) == ([at("12:00")], False)
    assert (agent.run_until("2027-01-06"), agent.last.expired) == ([at("2027-01-05 12:00")], True)


def test_a_renamed_list_neither_repeats_a_range_nor_loses_another_rule():
    text = "daily between 01:00 and 05:00; @05:30"
    for name in "abcdefgh":
        agent = started(text, "00:00", identity="backup")
        assert agent.run_until("02:00") == [at("01:43:42")]
        agent.timing = timing(text, identity=name)
        agent.plan("02:00")
        agent.run_until("23:00")
        assert agent.runs == [at("01:43:42"), at("05:30")]


def test_new_zone_rules_do_not_repeat_a_run():
    agent = started("@12:00", "00:00", zone="Etc/GMT-6")
    assert agent.run_until("06:30") == [at("06:00")]
    updated = structs.replace(agent.timing.recurrence, zone=parse_zone("Etc/GMT-5"))
    agent.timing = replace(agent.timing, recurrence=updated)
    assert agent.plan("06:30").wake == at("2027-01-05 07:00")


def test_a_run_is_not_moved_out_of_the_window():
    agent = started("|20270116||0 9 * * 5", "2027-01-14", holidays=["20270115"], on_holiday=OnHoliday.NEXT)
    assert agent.run_until("2027-02-01") == []
    assert [skip.reason for skip in agent.skips] == [HOLIDAY]
    assert agent.last.expired


def test_a_daily_interval_gets_its_time_back_after_a_gap():
    agent = started("1d", "2027-03-13 02:30-05:00", zone="America/New_York")
    assert agent.run_until("2027-03-16") == [at("2027-03-14 03:00-04:00"), at("2027-03-15 02:30-04:00")]


@pytest.mark.parametrize("text", ["1h", "0 * * * *"])
@pytest.mark.parametrize("agent_saw_it", [True, False])
def test_enabling_starts_nothing_and_keeps_the_rhythm(text, agent_saw_it):
    agent = started(text, "10:00")
    if agent_saw_it:
        assert agent.plan("10:30", enabled=False).wake is None
    step = agent.plan("13:20", enabled_at=None if agent_saw_it else at("13:20"))
    assert step.skips == (Skip(DISABLED, at("11:00"), at("13:00"), 3),)
    assert (step.runs, step.wake) == ((), at("14:00"))


def test_an_interval_that_has_never_run_begins_when_it_is_enabled():
    agent = Agent(timing("1d"))
    agent.plan("10:00", enabled=False)
    step = agent.plan("13:20")
    assert (step.runs, step.skips, step.wake) == ((at("13:20"),), (), at("2027-01-05 13:20"))


def test_what_came_after_enabling_is_missed():
    step = started("0 * * * *", "10:00").plan("14:30", enabled_at=at("12:30"))
    assert [(skip.reason, skip.count) for skip in step.skips] == [(DISABLED, 2), (MISSED, 1)]
    assert step.runs == (at("14:00"),)


def test_a_short_pause_keeps_an_intervals_rhythm():
    agent = started("1h", "10:00")
    agent.plan("10:10", enabled=False)
    assert (agent.plan("10:20").wake, agent.skips) == (at("11:00"), [])


def test_expiry_waits_for_the_end_and_runs_nothing_missed():
    text = "|20270104T123000||1h"
    agent = started(text, "10:00")
    assert agent.run_until("12:30") == [at("11:00"), at("12:00")]
    assert not agent.last.expired
    assert agent.plan(agent.last.wake).expired
    late = started(text, "10:00", catch_up=CatchUp.ALL).plan("15:00")
    assert (late.runs, late.skips[0].count, late.expired, late.wake) == ((), 2, True, None)


def test_once_at():
    text = "once at 2027-01-04 12:00"
    caught_up = started(text, "10:00").plan("2027-02-01")
    assert (caught_up.runs, caught_up.expired) == ((at("12:00"),), True)
    too_late = started(text, "12:05").last
    assert (too_late.runs, too_late.skips, too_late.expired) == ((), (), True)


def test_outlook():
    hourly = timing("1h", file_last_run=at("10:00"))
    assert outlook(hourly, None, at("10:30"), Situation()) == Outlook(at("10:00"), at("11:00"), False, False)
    assert outlook(hourly, None, at("12:30"), Situation()) == Outlook(at("10:00"), at("12:30"), True, False)
    for idle, situation in (
        (hourly, Situation(enabled=False)),
        (replace(hourly, recurrence=None), Situation()),
    ):
        assert outlook(idle, None, at("12:30"), situation) == Outlook(at("10:00"), None, False, False)
    assert outlook(timing("|2020-01-01||1h"), None, at("10:00"), Situation()).expired


def test_upcoming_passes_holidays():
    every_second = timing("* * * * * ?", holidays=["2027-01-04", "2027-01-05"])
    assert list(islice(upcoming(every_second, None, at("10:00"), Situation()), 1)) == [at("2027-01-06")]


@pytest.mark.parametrize(
    ("moment", "part"),
    [
        ("2026-12-25 09:00", "start"),
        ("2028-01-07 09:00", "end"),
        ("2027-01-09 09:00", "days"),
        ("2027-01-07 09:00", "date"),
        ("2027-01-08 09:01", "time"),
        ("2027-01-15 09:00", "holiday"),
        ("2027-01-08 09:00", None),
        ("2027-01-18 09:00", None),
    ],
)
def test_what_excludes_a_moment(moment, part):
    fridays = timing("20270101|20271231|62|0 9 * * 5", holidays=["2027-01-15"], on_holiday=OnHoliday.NEXT)
    found = excludes(fridays, at(moment))
    assert (found and found.part) == part


def test_what_excludes_an_interval_or_a_repeated_time():
    assert excludes(timing("1h"), at("13:00"), at("10:00")) is None
    assert excludes(timing("1h"), at("13:30"), at("10:00")).part == "interval"
    assert excludes(Timing(None), at("13:00")).part == "manual"
    assert "came twice" in excludes(timing("@01:30", "America/New_York"), at("2027-11-07 01:30-05:00")).words
