from zoneinfo import ZoneInfo

import pytest

from tasktree.host import clock
from tasktree.recurrence import RecurrenceError, parse_moment, read_moment
from tasktree.recurrence.typed_moments import read_period
from tasktree.text.timewords import distance

ZONE = ZoneInfo("Europe/Copenhagen")
NOW = parse_moment("2027-03-28T22:30:00Z", ZONE)  # 00:30 on the 29th there, the day after clocks went on.


@pytest.mark.parametrize(
    ("text", "end", "expected"),
    [
        (" Now ", False, "2027-03-28T22:30:00Z"),
        ("02:00", False, "2027-03-29T00:00:00Z"),
        ("yesterday at 1:30", True, "2027-03-28T00:30:00Z"),
        ("yesterday", False, "2027-03-27T23:00:00Z"),
        ("yesterday", True, "2027-03-28T21:59:59Z"),
        ("Tomorrow 09:00:05", False, "2027-03-30T07:00:05Z"),
        ("2 hours ago", False, "2027-03-28T20:30:00Z"),
        ("-90m", False, "2027-03-28T21:00:00Z"),
        ("in 3d", True, "2027-03-31T22:30:00Z"),
        ("2027-01-04", True, "2027-01-04T22:59:59Z"),
        ("20270104T100000Z", True, "2027-01-04T10:00:00Z"),
    ],
)
def test_times_as_people_type_them(text, end, expected):
    assert clock.iso(read_moment(text, ZONE, NOW, end=end)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a time"),
        ("soon", "2h ago"),
        ("25:00", "25:00"),
        ("in 3", "no unit"),
        ("3/4/2027", "two readings"),
    ],
)
def test_a_bad_time_is_refused_with_its_cause(text, cause):
    with pytest.raises(RecurrenceError, match=cause):
        read_moment(text, ZONE, NOW)


def test_distances_keep_the_two_largest_units():
    assert [distance(at, 0) for at in (0, 59, -3725, 86_460)] == ["now", "in 59s", "1h 2m ago", "in 1d"]


@pytest.mark.parametrize(
    ("now", "since", "until", "first", "last"),
    [
        ("28 08:00", "22:00", "06:00", "27 22:00", "28 06:00"),
        ("28 03:30", "22:00", "06:00", "27 22:00", "28 06:00"),
        ("28 23:00", "22:00", "06:00", "27 22:00", "28 06:00"),
        ("29 08:00", "20:00", "23:00", "28 20:00", "28 23:00"),
        ("29 08:00", "07:00", "09:00", "29 07:00", "29 09:00"),
        ("29 08:00", "22:00", "", "28 22:00", None),
        ("29 08:00", "22:00", "2027-03-10 06:00", "09 22:00", "10 06:00"),
        ("29 08:00", "yesterday 22:00", "06:00", "28 22:00", "29 06:00"),
    ],
)
def test_times_of_day_alone_are_the_latest_period_that_has_begun(now, since, until, first, last):
    now, first, last = (each and read_moment(f"2027-03-{each}", ZONE, 0) for each in (now, first, last))
    assert read_period(since, until, ZONE, now) == (first, last)
