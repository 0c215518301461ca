"""What `After` asks about two schedules' due times."""

import pytest

from tasktree.planner import OnHoliday, Timing, due_later_same_day, occurrence_before, share_due_times
from tests.planner.helpers import at, timing


@pytest.mark.parametrize(
    ("text", "options", "due"),
    [
        ("@10:00", {}, "10:00"),
        ("@10:00:01", {}, "2027-01-03 10:00:01"),
        ("0 0 29 2 *", {}, "2024-02-29"),
        ("|20200101||@02:00", {}, "2020-01-01 02:00"),
        ("weekdays at 12:00", {"holidays": ["US"]}, "2026-12-31 12:00"),
        ("monthly at 1 06:00", {"holidays": ["US"], "on_holiday": OnHoliday.NEXT}, "06:00"),
        ("monthly at 5 06:00", {"holidays": ["2027-01-05"], "on_holiday": OnHoliday.PREVIOUS}, "06:00"),
        ("0 6 * * Fri; 0 1 * * Mon", {"holidays": ["US"], "on_holiday": OnHoliday.NEXT}, "06:00"),
        ("20270105|||@02:00", {}, None),
        ("once at 2030-01-01 00:00", {}, None),
    ],
)
def test_the_latest_due_time(text, options, due):
    assert occurrence_before(timing(text, **options), at("10:00") + 1) == (due and at(due))


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        (timing("@02:00"), timing("0 2 * * *"), True),
        (timing("weekdays at 02:00"), timing("||62|@02:00", holidays=["US"]), True),
        (timing("hourly at 0"), timing("every hour"), True),
        (timing("@02:00; @14:00"), timing("@14:00; @02:00"), True),
        (timing("@02:00"), timing("@02:01"), False),
        (timing("@02:00"), timing("@02:00", "Europe/Paris"), False),
        (timing("@02:00"), timing("20270201|||@02:00"), False),
        (timing("@02:00"), timing("@02:00", holidays=["US"], on_holiday=OnHoliday.NEXT), False),
        (timing("daily between 01:00 and 02:00"), timing("daily between 01:00 and 02:00"), False),
        (timing("1h"), timing("1h"), False),
        (Timing(None), Timing(None), False),
    ],
)
def test_share_due_times(one, other, shared):
    assert share_due_times(one, other) == share_due_times(other, one) == shared


@pytest.mark.parametrize(
    ("upstream", "step", "example"),
    [
        ("@03:00", "@02:00", ("2027-01-05 02:00", "2027-01-05 03:00")),
        ("Fri at 22:00", "@06:00", ("2027-01-08 06:00", "2027-01-08 22:00")),
        ("@02:00", "@02:00", None),
        ("@01:00", "@02:00", None),
        ("30 * * * *", "@00:00", None),
        ("@23:00", "monthly at 1 02:00", None),
        ("Fri at 22:00", "Sat at 06:00", None),
        ("1d", "@02:00", None),
    ],
)
def test_due_later_same_day(upstream, step, example):
    assert due_later_same_day(timing(upstream), timing(step), at("10:00")) == (
        example and tuple(map(at, example))
    )
