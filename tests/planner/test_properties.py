"""What holds for every schedule, in zones with awkward daylight saving."""

from datetime import datetime, timedelta
from itertools import islice, pairwise

from cronsim import CronSim
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tasktree.host.clock import to_datetime
from tasktree.planner import (
    CatchUp,
    OnHoliday,
    Plan,
    Situation,
    SkipReason,
    excludes,
    idle_until,
    occurrence_before,
    outlook,
    plan,
    upcoming,
)
from tasktree.recurrence import RecurrenceError
from tests.planner.helpers import at, started, timing

CHANGES = {
    "UTC": ["2027-01-01"],
    "Europe/Dublin": ["2027-03-28", "2027-10-31"],
    "Australia/Lord_Howe": ["2027-04-04", "2027-10-03"],
    "America/Santiago": ["2027-04-04", "2027-09-05"],
    "America/New_York": ["2027-03-14", "2027-11-07"],
    "America/Nuuk": ["2027-03-28", "2027-10-31"],
}
RULES = [
    *(
        "47m",
        "5h",
        "1d",
        "36h",
        "3d",
        "@00:00",
        "@01:30",
        "@02:15",
        "@23:30",
        "30 * * * *",
        "0,30 0-2,23 * * *",
    ),
    *("0 */40 * ? * SAT,SUN", "hourly between 10 and 50", "daily between 23:00 and 03:00"),
    *("20 * * * *; @02:15; Sun at 01:30", "every 40 minutes from 22:00 to 03:00"),
]


@st.composite
def places(draw):
    """A zone, and a moment shortly before its clocks change."""
    zone = draw(st.sampled_from(list(CHANGES)))
    return zone, at(draw(st.sampled_from(CHANGES[zone]))) + draw(st.integers(-3 * 86400, 8 * 3600))


schedules = st.builds("||{}|{}".format, st.sampled_from([127, 65, 63, 3]), st.sampled_from(RULES))


def starts(schedule, now, count):
    return list(islice(upcoming(schedule, None, now, Situation()), count))


@given(places(), schedules)
def test_times_rise_and_are_occurrences(place, text):
    zone, now = place
    schedule = timing(text, zone)
    times = starts(schedule, now, 30)
    assert now <= times[0]
    assert all(earlier < later for earlier, later in pairwise(times))
    if schedule.recurrence.rule:
        assert all(excludes(schedule, time) is None and excludes(schedule, time + 1) for time in times)


@given(places(), st.integers(0, 47))
def test_a_daily_rule_fires_once_for_each_local_day(place, half_hours):
    zone, now = place
    schedule = timing(f"@{half_hours // 2}:{half_hours % 2 * 30:02}", zone)
    meant = timedelta(minutes=30 * half_hours)
    shown = [to_datetime(time, schedule.recurrence.zone) for time in starts(schedule, now, 8)]
    midnights = [local.replace(tzinfo=None) - meant for local in shown]
    assert [(midnight.date() - midnights[0].date()).days for midnight in midnights] == list(range(8))
    moved = [midnight for midnight in midnights if midnight.time() != datetime.min.time()]
    assert len(moved) <= 1


@settings(max_examples=200)
@given(places(), schedules, st.sampled_from(OnHoliday), st.sets(st.integers(0, 6)), st.data())
def test_outages_lose_and_repeat_nothing(place, text, on_holiday, days_off, data):
    """With `Catch up: all`, an agent that is mostly down runs just what a steady one does."""
    zone, now = place
    holidays = [str(to_datetime(now + day * 86400).date()) for day in days_off]
    options = {"zone": zone, "holidays": holidays, "on_holiday": on_holiday, "catch_up": CatchUp.ALL}
    steady, flaky, end = started(text, now, **options), started(text, now, **options), now + 10 * 86400
    steady.run_until(end)
    for moment in [*sorted(data.draw(st.lists(st.integers(now, end), max_size=5))), end]:
        flaky.plan(moment)
    assert flaky.runs == steady.runs == sorted(set(steady.runs))
    assert sum(skip.count for skip in flaky.skips) == sum(skip.count for skip in steady.skips)
    assert all(skip.reason == SkipReason.HOLIDAY for skip in flaky.skips)


@given(places(), schedules, st.sampled_from(CatchUp), st.data())
def test_every_occurrence_is_a_job_or_a_skip(place, text, catch_up, data):
    zone, now = place
    agent, end = started(text, now, zone=zone, catch_up=catch_up), now + 6 * 86400
    assume(agent.timing.recurrence.rule)
    steady = started(text, now, zone=zone)
    steady.run_until(end)
    for moment in sorted(data.draw(st.lists(st.integers(now, end), max_size=8))):
        agent.plan(moment, **{name: data.draw(st.booleans()) for name in ("enabled", "running", "has_work")})
    agent.plan(end)
    waiting = agent.cursor.owed is not None
    assert len(agent.runs) + sum(skip.count for skip in agent.skips) + waiting == len(steady.runs)
    assert agent.runs == sorted(set(agent.runs) & set(steady.runs))


clock_rules = st.sampled_from([rule for rule in RULES if timing(rule).recurrence.interval is None])


@given(
    places(),
    st.lists(st.builds("||{}|{}".format, st.sampled_from([127, 65, 3]), clock_rules), min_size=2, max_size=3),
)
def test_a_list_runs_each_moment_of_its_rules_once(place, texts):
    zone, now = place
    each = {time for text in texts for time in starts(timing(text, zone), now, 40)}
    assert starts(timing("; ".join(texts), zone), now, 40) == sorted(each)[:40]


@given(places(), clock_rules, st.sampled_from(OnHoliday), st.sets(st.integers(5, 11)), st.data())
def test_the_latest_due_time_is_the_agents_latest_run(place, text, on_holiday, days_off, data):
    zone, now = place
    holidays = [str(to_datetime(now + day * 86400).date()) for day in days_off]
    agent = started(text, now, zone=zone, holidays=holidays, on_holiday=on_holiday)
    moment = now + data.draw(st.integers(0, 14 * 86400))
    agent.run_until(moment)
    assume(agent.runs)
    for later in moment, agent.runs[-1]:
        assert occurrence_before(agent.timing, later + 1) == agent.runs[-1]


def field(low, high):
    number, step = st.integers(low, high), st.integers(1, high)
    span = st.builds(lambda a, b: f"{min(a, b)}-{max(a, b)}", number, number)
    rising = span.filter(lambda text: len(set(text.split("-"))) == 2)
    element = st.one_of(number.map(str), span, st.builds("{}/{}".format, rising, step))
    return st.one_of(
        st.just("*"), step.map("*/{}".format), st.lists(element, min_size=1, max_size=3).map(",".join)
    )


def cronsim(text, now, zone, count):
    return [int(time.timestamp()) for time in islice(CronSim(text, to_datetime(now - 1, zone)), count)]


@settings(max_examples=200)
@given(st.tuples(field(0, 59), field(0, 23), field(1, 28), field(1, 12), field(0, 7)).map(" ".join))
def test_cron_fields_agree_with_cronsim(text):
    schedule = timing(text)
    expected = cronsim(text, at("10:00"), schedule.recurrence.zone, 12)
    assert starts(schedule, at("10:00"), len(expected)) == expected


@given(st.sampled_from(list(CHANGES)), st.integers(0, 59), st.sampled_from(["0", "1", "2", "23", "1-3"]))
def test_fixed_hours_agree_with_cronsim_through_daylight_saving(zone, minute, hours):
    schedule = timing(f"{minute} {hours} * * *", zone)
    for change in CHANGES[zone]:
        now = at(change) - 2 * 86400  # cronsim is wrong when started inside the repeated hour.
        assert starts(schedule, now, 12) == cronsim(
            schedule.recurrence.text, now, schedule.recurrence.zone, 12
        )


PIECES = [
    *(
        "",
        "0",
        "1",
        "7",
        "31",
        "59",
        "9" * 40,
        "\u0663",
        "\u00b2",
        "*",
        "?",
        "L",
        "LW",
        "5#5",
        "6L",
        "1W",
        "*/7",
        "-",
    ),
    *(
        "5-1",
        "/",
        "Feb",
        "fri",
        "last",
        "02:30",
        "1.00:00",
        "1s",
        "364999d",
        "@",
        "and",
        "at",
        "between",
        "\ud800",
    ),
    *(
        "99991231",
        "9999-12-30 23:59:59-23:59",
        "00010101",
        "0001-01-01T00:00+14:00",
        "1900101",
        "2027-03-28 01:30",
    ),
]
pieces = st.sampled_from(PIECES)
openings = ["", "* * *", "0 0 0", "every 5 minutes", "once at", "once between", "monthly at", "yearly at"]
whens = st.one_of(
    st.sampled_from(RULES),
    st.builds(
        lambda head, tail: " ".join([head, *tail]), st.sampled_from(openings), st.lists(pieces, max_size=4)
    ),
)
dates = st.sampled_from(["", "", *PIECES[-6:]])


@settings(max_examples=600)
@given(
    st.one_of(st.text(), whens, st.builds("{}|{}|{}|{}".format, dates, dates, st.just("") | pieces, whens)),
    st.sampled_from(["Pacific/Kiritimati", "Pacific/Pago_Pago", "Europe/Dublin"]),
    st.sampled_from(["2027-01-04", "9999-12-28"]),
    st.sampled_from(OnHoliday),
)
def test_any_text_is_refused_or_answered(text, zone, now, on_holiday):
    try:
        schedule = timing(text, zone, ["9999-12-30"], on_holiday=on_holiday)
    except RecurrenceError as error:
        assert str(error)
        return
    assert schedule.recurrence.words()
    assert all(schedule.recurrence.warnings(at(now)))
    assert all(
        to_datetime(time, schedule.recurrence.zone) and time >= at(now)
        for time in starts(schedule, at(now), 5)
    )


@settings(max_examples=300)
@given(
    places(),
    st.sampled_from(["", "20270329", "20271031T020000"]),
    st.sampled_from(["", "20270404", "20271101"]),
    schedules,
    st.sampled_from(CatchUp),
    st.lists(st.sampled_from([-400, 0, 1, 59, 60, 3000, 200_000]), min_size=1, max_size=6),
)
def test_a_holiday_that_never_comes_changes_nothing(place, start, end, text, catch_up, delays):
    """With holidays, occurrences are counted day by day, and `outlook` always makes a whole plan."""
    zone, now = place
    text = f"{start}|{end}|{text.removeprefix('||')}"
    plain, by_day = (timing(text, zone, days, catch_up=catch_up) for days in (None, ["1999-01-01"]))
    cursor = None
    for delay in delays:
        now += delay
        assert outlook(plain, cursor, now, Situation()) == outlook(by_day, cursor, now, Situation())
        step = plan(plain, cursor, now, Situation())
        assert step == plan(by_day, cursor, now, Situation())
        if cursor and (wake := idle_until(plain, cursor, now, Situation())):
            assert step == Plan(cursor, wake=wake)
        cursor, now = step.cursor, step.wake or now
