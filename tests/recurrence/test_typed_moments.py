from zoneinfo import ZoneInfo

import pytest

from tasktree import clock
from tasktree.recurrence import RecurrenceError, parse_moment, read_moment
from tasktree.timewords import distance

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
