"""Durations, moments, zones and holidays."""

from datetime import date

import pytest

from tasktree.recurrence import (
    RecurrenceError,
    duration_words,
    format_moment,
    parse_duration,
    parse_holidays,
    parse_moment,
    parse_zone,
)
from tasktree.recurrence.zones import to_day

COPENHAGEN = parse_zone("Europe/Copenhagen")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("00:05:00", "5 minutes"),
        ("1:30", "1 hour 30 minutes"),
        ("00.00.01", "1 second"),
        ("2.03:00", "2 days 3 hours"),
        ("24:00:00", "1 day"),
        ("00:60:00", "1 hour"),
        (" 1H\u00a030m ", "1 hour 30 minutes"),
        ("90 seconds", "1 minute 30 seconds"),
        ("0s", "0 seconds"),
    ],
)
def test_durations(text, words):
    assert duration_words(parse_duration(text)) == words


@pytest.mark.parametrize(
    "text", ["", "30", "-5m", "1.5h", "5x", "\u0665m", "9" * 30 + "d", "1" * 5000, "1a" * 400 + "!"]
)
def test_bad_durations(text):
    with pytest.raises(RecurrenceError):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("20270104", "20270103T230000Z"),
        ("20270704T020000", "20270704T000000Z"),
        ("2027-01-04 2:00", "20270104T010000Z"),
        ("2027\u201301\u201304t02:00:05.75z", "20270104T020005Z"),
        ("2027-01-04T02:00:00-05:30", "20270104T073000Z"),
        ("20270104T020000:639345672000000000Z", "20270104T020000Z"),
        ("2027-03-28 02:30", "20270328T010000Z"),
        ("2027-10-31 02:30", "20271031T003000Z"),
        ("0227-01-04T00:00Z", "02270104T000000Z"),
    ],
)
def test_moments(text, written):
    assert format_moment(parse_moment(text, COPENHAGEN)) == written


@pytest.mark.parametrize("text", ["20270230", "2027-01-04 24:00", "1900101", "04.03.2027", "00000101", "now"])
def test_bad_moments_are_named(text):
    with pytest.raises(RecurrenceError, match=text):
        parse_moment(text, COPENHAGEN)


def test_holidays():
    epiphany = to_day(date(2027, 1, 6))
    assert parse_holidays(["de-by"]).has(epiphany)
    assert not parse_holidays(["DE"]).has(epiphany)
    assert parse_holidays(["US, 2027-01-06"]).has(epiphany)


@pytest.mark.parametrize("entry", ["XX", "DE-ZZ", "Germany", "MON", "2027-02-30", "2027-01-06 10:00"])
def test_bad_holidays_are_named(entry):
    with pytest.raises(RecurrenceError, match=entry):
        parse_holidays([entry])
