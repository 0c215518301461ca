"""Schedule strings: their times, their words, their warnings and their errors."""

import re
from pathlib import Path

import pytest

from tasktree.host.clock import to_datetime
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
        ("0 0 0 31W * ?", "01-29 02-26 03-31 04-30"),
        ("0 0 0 LW-2 * ?", "01-27 02-24 03-29"),
        ("0 0 0 LW-30 * ?", "01-01 02-01"),
        ("0 0 * * mon-fri/2", "01-01 01-04 01-06"),
        ("0 0 1, 15 * *", "01-01 01-15"),
        ("0 0 0 ? * L", "01-02 01-09"),
        ("0 0 0 ? * 2#5", "03-29 05-31"),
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
        ("0 0 1 */18 *", "longer than the month field"),
        ("every 2 hours from 09:00 to 10:00", "only at 09:00"),
        ("@12:00; @02:30", "in '@02:30', 02:30 is skipped"),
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
        ("every 24 hours", "1 to 23"),
        ("every hour from 09:00 to 09:00", "same time"),
        ("daily at 02:00; Mon-Fri", "YAML splits at every comma"),
        ("0 6; 18 * * *", "YAML splits at every comma"),
        ("@02:00; 5m", "5m is an interval"),
        ("@02:00; 61 * * * *", "in '61 * * * *', the minute"),
        ("||Sat|daily at 02:00 on Mon-Fri", "never fires"),
        ("0 30 9 * * 1-5", "as 1, which gives `0 30 9 * * SUN-THU`"),
        ("0 30 9 * * 1-5", "as 0, which gives `0 30 9 * * MON-FRI`"),
        ("0 30 9 * * 0 2030", "`0 30 9 * * SUN 2030`"),
        ("0 0 0 * * 2#5", "`0 0 0 * * TUE#5`"),
        ("0 0 9 ? * FRI/2", "every 2 weeks"),
        ("0 0 9, * * ?", "joins two fields"),
        ("0 0 9, 15 * ?", "joins two fields"),
        ("0 15, 9 * * MON", "joins two fields"),
        ("monthly at fifth Fri 02:00", "fifth"),
        ("@reboot", "@reboot"),
        ("sometimes", "sometimes"),
    ],
)
def test_errors(text, named):
    with pytest.raises(RecurrenceError, match=re.escape(named)):
        parse(text, UTC)


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("weekdays at 02:00", "0 2 * * 1-5"),
        ("Mon \u2013 FRI at 2:00", "0 2 * * 1-5"),
        ("daily at 02:00, Mon-Fri", "0 2 * * 1-5"),
        ("daily at 02:00 on weekends", "0 2 * * 0,6"),
        ("Monday, Thursday at 02:00", "0 2 * * 1,4"),
        ("monthly at 1 02:00 on Mon-Fri", "||62|0 2 1 * *"),
        ("hourly at 30 on Sat,Sun", "30 * * * 0,6"),
        ("every 30 seconds", "*/30 * * * * ?"),
        ("every 45 seconds", "*/45 * * * * ?"),
        ("every hour", "0 * * * *"),
        ("every 5 hours, Mon", "0 */5 * * 1"),
        (
            "every 15 minutes from 08:30 to 17:30 on Mon-Fri",
            "30,45 8 * * 1-5; */15 9-16 * * 1-5; 0-30/15 17 * * 1-5",
        ),
        ("every 90 minutes from 23:00 to 02:10", "@23:00; @00:30; @02:00"),
        ("0 */2 * * *; 0 */3 * * *;", "0 0,2,3,4,6,8,9,10,12,14,15,16,18,20,21,22 * * *"),
        ("|20270105||@02:00; 20270104|||0 2 * * *", "@02:00"),
    ],
)
def test_phrases_and_lists_name_the_same_times_as_cron(text, same):
    assert list(times(parse(text, UTC), 80)) == list(times(parse(same, UTC), 80))


@pytest.mark.parametrize(
    ("text", "nearest"),
    [
        ("every day at 2am", "daily at 02:00"),
        ("dayly at 2.30", "daily at 02:30"),
        ("daily at 24:00", "daily at 00:00"),
        ("every weekday at 5:30 pm", "weekdays at 17:30"),
        ("Monday to Friday at 9", "Monday-Friday at 09:00"),
        ("every Friday at noon", "Friday at 12:00"),
        ("at 02:00 on Mondays", "Monday at 02:00"),
        ("daily at 06:00 and 18:00", "daily at 06:00; daily at 18:00"),
        ("weekly on Fri at 22:00", "Fri at 22:00"),
        ("last day of the month at 18:00", "monthly at last 18:00"),
        ("every 15 minutes between 08:30 and 17:30", "every 15 minutes from 08:30 to 17:30"),
        ("every 60 minutes", "every hour"),
        ("||62|every 90 minutes", "||62|90m"),
        ("every 3 days", "3d"),
        ("@every 1h30m", "1h30m"),
        ("1.5h", "90m"),
        ("hourly", "every hour"),
        ("2027-03-01 09:00", "once at 2027-03-01 09:00"),
        ("0 2 * *", "0 2 * * *"),
        ("0 24 * * *", "0 0 * * *"),
        ("0 0 31 2 *", "0 0 L 2 *"),
        ("0 0 9, * * ?", "0 0 9 * * ?"),
        ("0 2 * * * root /bin/backup", "0 2 * * *"),
        ("cron(0 12 * * ? *)", "0 0 12 * * ? *"),
        ("midnight", "daily at 00:00"),
        ("hourly at 60", "hourly at 0"),
        ("every 90 minutes on Mon-Fri", "||Mon-Fri|90m"),
        ("0 2 * * * on Mon-Fri", "||Mon-Fri|0 2 * * *"),
        ("Mon-Fri every 15 minutes", "every 15 minutes on Mon-Fri"),
        ("every 2 hours at 30", "30 */2 * * *"),
        ("sometimes", None),
        ("0 30 9 * * 1-5", None),
    ],
)
def test_a_refused_rule_shows_the_nearest_that_works(text, nearest):
    with pytest.raises(RecurrenceError) as refusal:
        parse(text, UTC)
    shown = re.search("The nearest rule that works is `(.+)`", str(refusal.value))
    assert (shown and shown[1]) == nearest


def test_the_manuals_examples_read_as_it_says():
    page = (Path(__file__).parents[2] / "docs/when.md").read_text()
    table = page.split("| Schedule | In words |")[1].split("\n\n")[0]
    rows = re.findall(r"^\| `(.+)` \| (.+) \|$", table, re.MULTILINE)
    assert rows
    for text, words in rows:
        assert parse(text.replace("\\|", "|"), UTC).words() == words
