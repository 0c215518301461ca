"""Schedule strings: their times, their words, their warnings and their errors."""

import re
from pathlib import Path

import pytest

from tasktree.clock import to_datetime
from tasktree.recurrence import RecurrenceError, parse, parse_moment, parse_zone
from tasktree.recurrence.series import Position

UTC = parse_zone("UTC")
NEW_YORK = parse_zone("America/New_York")
NOW = parse_moment("2027-01-01", UTC)


def times(recurrence, count):
    moment = NOW - 1
    for _ in range(count):
        moment = recurrence.next_after(Position(moment))
        yield to_datetime(moment)


@pytest.mark.parametrize(
    ("text", "dates"),
    [
        ("0 0 0 L-2 * ?", "01-29 02-26 03-29"),
        ("0 0 0 1W 5,8 ?", "05-03 08-02"),
        ("0 0 0 31W * ?", "01-29 03-31 05-31"),
        ("0 0 0 ? * L", "01-02 01-09"),
        ("0 0 0 * * 2#5", "03-29 05-31"),
        ("0 0 0 ? * 6-2", "01-01 01-02 01-03 01-04 01-08"),
        ("0 0 0 ? * 2/2", "01-01 01-04 01-06 01-08"),
        ("0 0 * * 5-7", "01-01 01-02 01-03 01-08"),
        ("0 0 * * fri-sun", "01-01 01-02 01-03 01-08"),
        ("0 0 5-5 * *", "01-05 02-05"),
        ("0 0 */2 * 1", "01-11 01-25 02-01"),
        ("0 0 1-31 * 1", "01-01 01-02"),
        ("0 0 31 2 1", "02-01 02-08"),
        ("@weekly", "01-03 01-10"),
        ("monthly at last Friday 02:00", "01-29 02-26"),
        ("yearly at Feb 29 00:00", "02-28 02-29"),
        ("||Fri \u2013 sun| DAILY  at\u00a09:00", "01-01 01-02 01-03 01-08"),
    ],
)
def test_dates(text, dates):
    assert [f"{time:%m-%d}" for time in times(parse(text, UTC), len(dates.split()))] == dates.split()


@pytest.mark.parametrize(
    ("text", "inside"),
    [
        ("every 7 minutes between 10 and 20", lambda t: t.minute % 7 == 0 and 10 <= t.second <= 20),
        ("hourly between 55 and 5", lambda t: not "05:00" < f"{t:%M:%S}" < "55:00"),
        ("daily between 23:00 and 01:00", lambda t: not "01:00:00" < f"{t:%X}" < "23:00:00"),
        ("weekly between Fri 22:00 and Sun 06:00", lambda t: "5 22" <= f"{t:%u %X}" <= "7 06:00:00"),
        ("||Fri|weekly between Fri 12:00 and Sun 06:00", lambda t: "5 12" <= f"{t:%u %X}" < "6"),
        ("monthly between 30 00:00 and 2 00:00", lambda t: t.day in (28, 29, 30, 31, 1, 2)),
        ("monthly between first Sat 22:00 and 23:00", lambda t: t.day < 8 and f"{t:%a %H}" >= "Sat 22"),
        ("yearly between Dec 30 00:00 and Jan 2 00:00", lambda t: not "01-02" < f"{t:%m-%d}" < "12-30"),
    ],
)
def test_between_spreads_over_its_range(text, inside):
    found = [tuple(times(parse(text, UTC, identity=str(name)), 4)) for name in range(20)]
    assert all(inside(time) for row in found for time in row)
    assert len(set(found)) > 5


def test_the_spread_never_changes():
    (time,) = times(parse("daily between 01:00 and 05:00", UTC, identity="backup"), 1)
    assert f"{time:%X}" == "01:43:42"


def test_once_at_may_name_the_second_pass_of_a_repeated_hour():
    text = "2027-11-07 01:30-05:00"
    assert parse(f"once at {text}", NEW_YORK).next_after(Position(NOW)) == parse_moment(text, UTC)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("20190903|99990101|62|00:05:00", "every 5 minutes, Mon-Fri"),
        ("20270201T020000|20270301|65|1d", "every day, Sat,Sun, from 2027-02-01 02:00, until 2027-03-01"),
        ("1h30m", "every 1 hour 30 minutes"),
        ("@02:00:30", "daily at 02:00:30"),
        ("@hourly", "every hour"),
        ("* * * * * ?", "every second"),
        ("*/15 9-17 * * 1-5", "every 15 minutes, in hours 9-17, on Mon-Fri"),
        ("5 */2 * * *", "at minute 5, every 2 hours"),
        ("0 6,18 * * *", "daily at 06:00 and 18:00"),
        ("0 0 13 * 5", "at 00:00 on day 13 of the month and on Fri"),
        ("0 15 10 ? 1-3 6#3 2030", "at 10:15 on the third Friday of the month, in Jan-Mar, in 2030"),
        ("0 0 12 LW * ?", "at 12:00 on the last weekday of the month"),
        ("Weekly at sat 5:00", "weekly on Sat at 05:00"),
        ("monthly at third friday 02:00", "monthly on the third Friday at 02:00"),
        ("daily between 1:00 and 3:00", "daily between 01:00 and 03:00"),
    ],
)
def test_words(text, words):
    assert parse(text, UTC).words(NOW) == words


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("1900101|||5m", "1900101"),
        ("24:00:00", "24 days"),
        ("00:00:00", "frequency"),
        ("20280101|20270101||5m", "after the end"),
        ("20270104|20270105|Sun|5m", "no occurrence"),
        ("20270104|20270105||@monthly", "no occurrence"),
        ("0 0 13 * 5", "both day fields"),
        ("*/90 * * * *", "only its first value"),
        ("@02:30", "skipped by daylight saving on 2027-03-14"),
        ("30 1 * * *", "comes twice"),
        ("once at 2030-03-10 02:30", "skipped"),
    ],
)
def test_warnings(text, warning):
    (found,) = parse(text, NEW_YORK).warnings(NOW)
    assert warning in found


@pytest.mark.parametrize("text", ["20190903|99991231|127|1.00:00:00", "30 * * * *", "||62|@02:30", "@03:00"])
def test_no_warnings(text):
    assert parse(text, NEW_YORK).warnings(NOW) == []


def test_frequency_is_the_least_interval_only_in_serialized_files():
    assert parse("10s", UTC, frequency=60).interval == 10
    assert parse("0s", UTC, frequency=0).interval == 300
    serialized = parse("10s", UTC, frequency=60, serialized=True)
    assert serialized.interval == 60
    assert "Sitecore" in serialized.warnings(NOW)[0]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "missing"),
        ("||||5m", "too many"),
        ("|1900101||5m", "1900101"),
        ("||-1|5m", "-1"),
        ("* * * *", "4 fields"),
        ("*/0 * * * *", "*/0"),
        ("0 0 0 ? * 0", "Sunday is 1"),
        ("0 0 0 1 * MON", "both"),
        ("0 0 0 29 2 ? 2027", "never fires"),
        ("yearly at Feb 30 00:00", "never fires"),
        ("||Sun|once at 2027-01-04 10:00", "never fires"),
        ("every 60 minutes", "1 to 59"),
        ("every 2 hours", "2h"),
        ("monthly at fifth Fri 02:00", "fifth"),
        ("@reboot", "@reboot"),
        ("sometimes", "sometimes"),
    ],
)
def test_errors(text, named):
    with pytest.raises(RecurrenceError, match=re.escape(named)):
        parse(text, UTC)


def test_the_manuals_examples_read_as_it_says():
    page = (Path(__file__).parents[2] / "docs/when.md").read_text()
    table = page.split("| Schedule | In words |")[1].split("\n\n")[0]
    rows = re.findall(r"^\| `(.+)` \| (.+) \|$", table, re.MULTILINE)
    assert rows
    for text, words in rows:
        assert parse(text.replace("\\|", "|"), UTC).words() == words
