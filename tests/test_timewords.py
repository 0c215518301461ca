"""Times as people read them."""

from zoneinfo import ZoneInfo

from tasktree.text import timewords


def test_lengths_of_time():
    lengths = [0, 0.04, 0.9999, 2.54, 9.96, 60, 3605, 3900, 90_000]
    assert ", ".join(map(timewords.took, lengths)) == "0ms, 40ms, 1.0s, 2.5s, 10s, 1m, 1h, 1h 5m, 1d 1h"
    assert [timewords.lasting(each) for each in (0.25, 90_061)] == ["0.25 seconds", "1 day 1 hour"]


def test_moments():
    zone = ZoneInfo("America/New_York")
    assert [timewords.when(moment, zone) for moment in (1825565400, 1825569001, 10**12)] == [
        "2027-11-07 01:30 EDT",
        "2027-11-07 01:30:01 EST",
        "9999-12-30 18:59:59 EST",
    ]
    near = [timewords.relative(moment, 0, zone) for moment in (0.5, 300, -7200, 10**8, None)]
    assert near == ["now", "in 5m", "2h ago", "1973-03-03", "-"]
