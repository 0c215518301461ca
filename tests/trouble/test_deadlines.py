"""`Finish by`, with a real agent under a simulated clock."""

import shutil
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tasktree.host import clock
from tasktree.recurrence import RecurrenceError, parse_finish_by
from tasktree.site import insight, timeline
from tasktree.site.health import trouble
from tasktree.trouble import deadlines
from tests.trouble.test_over_time import MAIL, _messages_stay_in_the_outbox, check  # noqa: F401 (a fixture)
from tests.trouble.test_owed import DAY, HOUR, MONDAY, be_down_until, begin, history  # noqa: F401

TUESDAY = MONDAY + DAY
MINUTE = 60


def said(world, at=None):
    """The messages of the entries about deadlines, by kind."""
    world.run_to(at or world.now)
    return {each.kind.value: each.message for each in trouble.current(world.site) if each.deadline}


def score(world, code=0):
    rows = world.cli("report", "Report", "--since", "7d", "--json", code=code)
    return tuple(rows[0]["deadlines"].values())


@pytest.fixture
def night(site, begin):  # noqa: F811
    """Extract at 02:00 and then Report take an hour each. Monday's runs are over when it returns."""

    def start(finish_by="06:00", **extract):
        site.config(mail=MAIL, defaults={"Notify": "ops@example.org", "Async": "yes", "Stuck after": "0"})
        site.schedule("Extract", "@02:00", **extract)
        site.schedule("Report", "", After="Extract", Finish_by=finish_by)
        world = begin()
        world.seconds |= {"Extract": HOUR, "Report": HOUR, "Backup": 3 * HOUR + 40 * MINUTE}
        world.run_to(MONDAY + 12 * HOUR)
        return world

    return start


@pytest.mark.parametrize(
    "text, due, expected",
    [
        ("06:00", "2027-01-04T02:00+01:00", "2027-01-04T06:00+01:00"),
        ("6:00", "2027-01-04T22:00+01:00", "2027-01-05T06:00+01:00"),
        ("06:00", "2027-01-04T06:00+01:00", "2027-01-05T06:00+01:00"),
        ("06:00", "2027-03-28T01:00+01:00", "2027-03-28T06:00+02:00"),
        ("02:30", "2027-03-28T01:00+01:00", "2027-03-28T03:00+02:00"),
        ("02:30", "2027-10-31T01:00+02:00", "2027-10-31T02:30+02:00"),
        ("02:30", "2027-10-31T02:15+01:00", "2027-10-31T02:30+01:00"),
        ("2h", "2027-03-28T01:00+01:00", "2027-03-28T04:00+02:00"),
    ],
)
def test_the_deadline_of_a_run(text, due, expected):
    due, expected = (datetime.fromisoformat(each).timestamp() for each in (due, expected))
    assert parse_finish_by(text).after(due, ZoneInfo("Europe/Oslo")) == expected


@pytest.mark.parametrize("text", ["6", "0s", "24:00", "06.00.00", "6am", "-2h", "tomorrow", "400d"])
def test_an_unclear_deadline_is_refused(text):
    with pytest.raises(RecurrenceError):
        parse_finish_by(text)


def test_validate_warns_of_a_deadline_that_no_run_has(site, begin):  # noqa: F811
    site.schedule("Report", "", Finish_by="06:00")
    assert "Finish by: has no effect" in begin().cli("validate")


def test_a_late_end_is_foretold_once_with_its_cause_and_is_overdue_until_it_ends(site, night):
    site.schedule("Backup", "@01:00", Mutex="db")
    world = night(Mutex="db")
    check(world)
    assert said(world, TUESDAY + 2 * HOUR - 1) == {}
    assert said(world, TUESDAY + 2 * HOUR + 10 * MINUTE) == {
        "at_risk": "Report will end at about 06:40, 40 minutes late, because Extract waits behind Backup."
    }
    assert "ops: Report is at risk of missing its deadline" in check(world)
    assert world.cli("list", "--json")[-1]["trouble"] == "at_risk"
    assert said(world, TUESDAY + 5 * HOUR)["at_risk"].endswith("because Extract waited behind Backup.")
    assert said(world, TUESDAY + 5.9 * HOUR)["at_risk"].endswith("because Extract ended only at 05:40.")
    assert check(world) == []
    assert check(world, TUESDAY + 6 * HOUR + 1) == ["ops: Report is overdue"]
    assert list(said(world)) == ["overdue"] and "It will end at about 06:40" in said(world)["overdue"]
    assert said(world, TUESDAY + 7 * HOUR) == {} and score(world) == (0, 2)

    (finding,) = [each for each in insight.forecast(world.site, 2 * DAY).findings if each.kind == "deadline"]
    assert (finding.schedule.name, finding.runs, finding.delay) == ("Report", 2, 40 * MINUTE)
    marks = {row.schedule.name: row.deadlines for row in timeline.of_period(world.site, DAY).rows}
    assert marks == {"Backup": [], "Extract": [], "Report": [(TUESDAY + DAY + 6 * HOUR, True)]}


def test_a_slow_run_raises_no_alarm_while_there_is_time_in_hand(night):
    world = night()
    world.seconds["Extract"] = 3.5 * HOUR
    assert said(world, TUESDAY + 5 * HOUR - MINUTE) == {}
    assert said(world, TUESDAY + 5 * HOUR + 20 * MINUTE) == {
        "at_risk": "Report will end at about 06:20, 20 minutes late, because Extract is taking longer than usual."
    }


def test_a_last_step_that_overruns_is_a_risk_once_half_of_its_spare_time_is_gone(night):
    world = night()
    world.seconds["Report"] = 4 * HOUR
    assert said(world, TUESDAY + 5 * HOUR - MINUTE) == {}
    assert said(world, TUESDAY + 5 * HOUR + MINUTE) == {
        "at_risk": "Report may miss its deadline of 06:00, because it began at 03:00 and usually takes 1 hour."
    }
    assert list(said(world, TUESDAY + 6 * HOUR + 1)) == ["overdue"]


@pytest.mark.parametrize("delay, is_late", [("10m", False), ("90m", True)])
def test_a_retry_is_a_risk_only_if_it_comes_too_late(night, delay, is_late):
    world = night(Retries=1, Retry_delay=delay)
    world.failing.add("Extract")
    message = "Report will end at about 06:30, 30 minutes late, because Extract needs a further attempt"
    assert said(world, TUESDAY + 3 * HOUR + 1).get("at_risk", "").startswith(message) == is_late


@pytest.mark.parametrize("remedy", ["retry", "dismiss", "disable", "next night"])
def test_a_failure_before_it_is_a_risk_at_once_and_overdue_until_it_is_settled(night, remedy):
    world = night()
    world.failing.add("Extract")
    assert "Extract failed" in said(world, TUESDAY + 3 * HOUR + 1)["at_risk"]
    world.failing.clear()
    assert list(said(world, TUESDAY + 6 * HOUR)) == ["overdue"]
    if remedy == "retry":
        world.cli("retry", "Extract", "--yes")
        assert list(said(world, TUESDAY + 7.5 * HOUR)) == ["overdue"]
    elif remedy != "next night":
        world.cli(remedy, "Report")
    assert said(world, TUESDAY + (29 if remedy == "next night" else 9) * HOUR) == {}
    assert score(world, code=int(remedy == "disable")) == (1 + (remedy == "next night"), 1)
    if remedy == "next night":
        world.cli("retry", "Report", "--all", "--yes")
        assert said(world) == {}


def test_only_the_oldest_and_newest_of_many_overdue_runs_are_read(site, begin):  # noqa: F811
    site.schedule("Report", "0 * * * *", Finish_by="30m", Catch_up="all")
    message = said(begin("Report"), MONDAY + 40.75 * HOUR)["overdue"]
    assert "had to succeed by 2027-01-04 00:30" in message and "At least 29 later runs" in message


def test_a_run_that_is_covered_in_time_has_met_its_deadline(site, begin):  # noqa: F811
    site.schedule("Report", "0 1,2 * * *", Finish_by="06:00")
    world = begin("Report")
    world.run_to(MONDAY + 1.5 * HOUR)
    world.failing.clear()
    assert said(world, MONDAY + 7 * HOUR) == {} and score(world) == (2, 0)


@pytest.mark.parametrize("before", [{}, {"Finish_by": "20h"}])
def test_a_new_deadline_is_not_one_of_older_runs(site, begin, before):  # noqa: F811
    site.schedule("Report", "@02:00", **before)
    world = begin("Report")
    world.run_to(MONDAY + 12 * HOUR)
    site.schedule("Report", "@02:00", Finish_by="06:00")
    world.reload()
    assert "overdue" not in said(world) and score(world, code=1) == (0, 0)
    assert "overdue" in said(world, TUESDAY + 7 * HOUR) and score(world, code=1) == (0, 1 + len(before))


def test_it_holds_while_no_agent_runs_and_when_one_is_back(night):
    world = night()
    world.crash()
    assert said(world, TUESDAY + 3 * HOUR) == {}
    late = "Report will end at about 06:30, 30 minutes late, because no agent ran Extract when it was due."
    assert said(world, TUESDAY + 4.5 * HOUR) == {"at_risk": late}
    assert "no agent has started it" in said(world, TUESDAY + 6 * HOUR)["overdue"]
    world.start()
    assert [each for each in check(world) if "Report" in each and "late" not in each] == [
        "ops: Report is overdue"
    ]
    assert said(world, TUESDAY + 8 * HOUR + 1) == {}


def test_a_run_that_is_missed_and_not_made_up_is_overdue(night):
    world = night(Catch_up="none")
    be_down_until(world, TUESDAY + 3 * HOUR)
    assert list(said(world)) == ["at_risk"] and list(said(world, TUESDAY + 6 * HOUR)) == ["overdue"]


@pytest.mark.parametrize("name", ["Extract", "Report"])
def test_a_broken_file_does_not_hide_the_deadline(site, night, name):
    world = night()
    fields = {"Schedule": "@02:00"} if name == "Extract" else {"After": "Extract", "Finish by": "06:00"}
    site.item(f"system/Tasks/Schedules/{name}", Command="Gone", **fields)
    world.reload()
    assert said(world, TUESDAY + HOUR) == {}
    assert f"{name} is invalid" in said(world, TUESDAY + 3 * HOUR)["at_risk"]
    assert list(said(world, TUESDAY + 6 * HOUR)) == ["overdue"]


@pytest.mark.parametrize("agent_is_up", [True, False])
@pytest.mark.parametrize("cause", ["holiday", "no work", "disabled"])
def test_a_run_that_is_left_out_by_choice_has_no_deadline(night, cause, agent_is_up):
    fields = {"holiday": {"Holidays": "2027-01-05"}, "no work": {"Work_item_type": "rows"}}
    world = night(**fields.get(cause, {}))
    if cause == "disabled":
        world.cli("disable", "Extract")
    assert not insight.forecast(world.site, DAY).misses
    if not agent_is_up:
        world.crash()
    assert said(world, TUESDAY + 3 * HOUR) == {} and said(world, TUESDAY + 7 * HOUR) == {}


@pytest.mark.parametrize("holder, owing", [("Extract", {"Extract", "Report"}), ("Report", {"Report"})])
@pytest.mark.parametrize("remedy", ["retry", "dismiss"])
def test_a_run_with_a_deadline_that_is_skipped_for_overlap_is_owed(site, begin, holder, owing, remedy):  # noqa: F811
    site.schedule("Extract", "@02:00", Finish_by="06:00" if holder == "Extract" else "")
    site.schedule("Report", "", After="Extract", Finish_by="06:00" if holder == "Report" else "")
    world = begin()
    world.seconds["Extract"] = 25 * HOUR
    world.run_to(TUESDAY + 7 * HOUR)
    assert {name for name in ("Extract", "Report") if (1, "owed") in history(world, name)} == owing
    assert said(world)["overdue"].startswith(f"{holder} is overdue")
    world.seconds["Extract"] = 1
    world.cli(remedy, holder, "--yes")
    world.run_to(TUESDAY + 8 * HOUR)
    assert trouble.current(world.site) == []


@pytest.mark.parametrize("remedy", ["retry", "dismiss"])
def test_the_steps_behind_an_owed_overlap_are_owed_and_no_others(site, begin, remedy):  # noqa: F811
    site.schedule("Extract", "@02:00")
    before = {"Report": "Extract", "Mail": "Report", "Archive": "Mail", "Clean": "Extract"}
    for name, after in before.items():
        site.schedule(name, "", After=after, Finish_by="06:00" if name == "Report" else "")
    world = begin()
    world.seconds["Extract"] = 25 * HOUR
    world.run_to(TUESDAY + 7 * HOUR)
    assert {name for name in before if (1, "owed") in history(world, name)} == {"Report", "Mail", "Archive"}
    world.seconds["Extract"] = 1
    world.cli(remedy, "Report", "--yes")
    world.run_to(TUESDAY + 8 * HOUR)
    assert trouble.current(world.site) == []


@pytest.mark.parametrize("holder", ["Extract", "Report"])
@pytest.mark.parametrize("rule", [{"Expires": "1h"}, {"Overlap": "replace"}, {}])
def test_a_run_that_fails_or_a_rule_cancels_is_overdue_and_the_advice_mends_it(site, begin, holder, rule):  # noqa: F811
    site.config(defaults={"Async": "yes", "Stuck after": "0", "Catch up": "all"})
    deadline = {name: {"Finish_by": "06:00"} if name == holder else {} for name in ("Extract", "Report")}
    site.schedule("Backup", "@01:00", Mutex="db")
    site.schedule("Extract", "@02:00", Mutex="db", **rule, **deadline["Extract"])
    site.schedule("Clean", "", After="Extract")
    site.schedule("Report", "", After="Clean", **deadline["Report"])
    world = begin(*([] if rule else ["Extract"]))
    world.seconds |= {"Backup": 3 * HOUR} if "Expires" in rule else {"Extract": 25 * HOUR} if rule else {}
    world.run_to(MONDAY + 3 * HOUR)
    world.seconds.clear()
    message = said(world, (TUESDAY if "Overlap" in rule else MONDAY) + 7 * HOUR)["overdue"]
    assert message.startswith(f"{holder} is overdue") and "`tasktree retry Extract` makes up" in message
    assert world.cli("report", holder, "--since", "7d", "--json", code=1)[0]["deadlines"]["missed"] == 1
    assert ("It was cancelled: " in world.cli("status", code=1)) == bool(rule)
    assert all((0, "owed") in history(world, name) for name in ("Extract", "Clean", "Report"))
    world.failing.clear()
    world.cli("retry", "Extract", "--yes")
    assert said(world, world.now + HOUR) == {} and (0, "done") in history(world, holder)


def test_a_run_that_will_expire_is_foretold(site, night):
    site.schedule("Backup", "@01:00", Mutex="db")
    site.schedule("Prices", "@02:00", Mutex="db", Expires="1h", Finish_by="06:00")
    assert said(night(), TUESDAY + 2.1 * HOUR)["at_risk"].endswith("because it expires before it can begin.")


def test_a_schedule_that_is_always_too_slow_is_told_once_an_hour(site, begin):  # noqa: F811
    site.config(mail=MAIL, defaults={"Notify": "ops@example.org"})
    site.schedule("Report", "*/20 * * * *", Finish_by="5m")
    world = begin()
    world.seconds["Report"] = 10 * MINUTE
    told = [each for minute in range(41, 160, 5) for each in check(world, MONDAY + minute * MINUTE)]
    assert told == ["ops: Report is at risk of missing its deadline", "ops: Report is overdue"] * 2


def test_diff_names_the_deadline_that_an_edit_of_another_schedule_breaks(site, night, tmp_path_factory):
    site.schedule("Backup", "@00:10", Mutex="db")
    world = night(Mutex="db")
    old = tmp_path_factory.mktemp("old") / "content"
    shutil.copytree(site.config_file.parent / "content", old)
    site.schedule("Backup", "@00:15", Mutex="db")
    assert "deadline" not in world.cli("diff", str(old))
    site.schedule("Backup", "@01:00", Mutex="db")
    backup, report = world.cli("diff", str(old), "--json")
    assert backup["deadline"] is None and report["deadline"]["count"] == 7
    assert report["deadline"]["text"].endswith("40 minutes late, because Extract waits behind Backup")
    assert "This breaks the deadline of Report." in world.cli("diff", str(old))
    shutil.rmtree(old / "system/Tasks/Schedules")
    assert "This breaks the deadline of Report." in world.cli("diff", str(old))


def test_a_watch_that_is_kept_learns_new_durations(night):
    world = night()
    world.site.deadlines = deadlines.DeadlineWatch()
    world.seconds["Report"] = 5 * HOUR
    assert said(world, TUESDAY + 2 * HOUR + 1) == {} and said(world, TUESDAY + DAY + 2 * HOUR + 1) == {}
    assert said(world, TUESDAY + 2 * DAY + 2 * HOUR + 1)["at_risk"].startswith(
        "Report will end at about 08:00"
    )


def test_the_watch_keeps_to_its_share_of_a_core(night, monkeypatch):
    world, spent = night("03:30"), [0.0]
    world.run_to(TUESDAY + 2 * HOUR + 1)
    world.site.deadlines = deadlines.DeadlineWatch(0.01)

    def costly(*arguments, work=deadlines._expected):
        spent[0] += 1
        return work(*arguments)

    monkeypatch.setattr(clock, "thread_cpu", lambda: spent[0])
    monkeypatch.setattr(deadlines, "_expected", costly)
    messages = {said(world, world.now + 50)["at_risk"] for _ in range(20)}
    assert messages == {
        "Report will end at about 04:00, 30 minutes late, because Extract and Report usually take 2 hours together."
    }
    assert 4 <= spent[0] <= 6
