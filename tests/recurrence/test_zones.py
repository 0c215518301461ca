"""Zones by name, the machine's own, and updates of the zone database."""

import pickle
import shutil
import subprocess
import zoneinfo
from pathlib import Path

import pytest
import tzdata

from tasktree.host.clock import to_datetime
from tasktree.recurrence import RecurrenceError, load_zone, machine_zone, parse_zone, zone_rules_changed

RULES = Path(tzdata.__path__[0], "zoneinfo")
WINTER, SUMMER = 1_799_000_000, 1_814_400_000


def offsets(zone):
    return [f"{to_datetime(moment, zone):%z}" for moment in (WINTER, SUMMER)]


@pytest.mark.parametrize(
    ("name", "key"),
    [
        (" america/new york", "America/New_York"),
        ("Romance Standard Time", "Europe/Paris"),
        ("w. europe standard time", "Europe/Berlin"),
        ("UTC+12", "Etc/GMT-12"),
    ],
)
def test_names(name, key):
    assert parse_zone(name).key == key


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("Europe/Copenhagn", "did you mean Europe/Copenhagen"),
        ("Copenhagen", "did you mean Europe/Copenhagen"),
        ("Pacific Daylight Time", "did you mean America/Los_Angeles"),
        ("GMT+1", "write Etc/GMT-1 "),
        ("UTC-05:00", r"write Etc/GMT\+5 "),
        ("CEST", "such as Europe/Berlin"),
        *((name, "use an IANA name") for name in ("", "Europe", "../UTC", "+05:30", "NST", "/etc/localtime")),
    ],
)
def test_a_refused_name_never_suggests_another_offset(name, remedy):
    with pytest.raises(RecurrenceError, match=remedy):
        parse_zone(name)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("Asia/Tokyo", ["+0900", "+0900"]),
        (":Europe/Paris", ["+0100", "+0200"]),
        ("EST5EDT", ["-0500", "-0400"]),
        ("CET-1CEST,M3.5.0,M10.5.0/3", ["+0100", "+0200"]),
        ("<+0330>-3:30", ["+0330", "+0330"]),
        ("UTC0", ["+0000", "+0000"]),
        ("", ["+0000", "+0000"]),
        (":{copy}", ["+1100", "+1000"]),
        ("{link}", ["+1100", "+1000"]),
    ],
)
def test_the_machines_zone_can_be_handed_to_another_process(given, expected, tmp_path, monkeypatch):
    shutil.copy(RULES / "Australia/Sydney", tmp_path / "copy")
    (tmp_path / "link").symlink_to(RULES / "Australia/Sydney")
    monkeypatch.setenv("TZ", given.format(copy=tmp_path / "copy", link=tmp_path / "link"))
    zone = machine_zone()
    assert offsets(zone) == expected
    assert load_zone(zone.key) is zone
    assert pickle.loads(pickle.dumps(zone)) is zone


def test_without_tz_the_machines_zone_is_that_of_date(monkeypatch):
    monkeypatch.delenv("TZ", raising=False)
    seconds, offset = subprocess.check_output(["date", "+%s %z"], text=True).split()
    assert f"{to_datetime(int(seconds), machine_zone()):%z}" == offset


@pytest.mark.parametrize("given", ["Nowhere/Town", "/no/such/file", __file__, "CET-1CEST,M13"])
def test_an_unreadable_machine_zone_is_named(given, monkeypatch):
    monkeypatch.setenv("TZ", given)
    with pytest.raises(RecurrenceError, match=given):
        machine_zone()


def test_new_rules_are_noticed_once_and_only_when_whole(tmp_path):
    file = tmp_path / "Asia/Qostanay"
    file.parent.mkdir()
    shutil.copy(RULES / "Etc/GMT-6", file)
    usual = zoneinfo.TZPATH
    zoneinfo.reset_tzpath([tmp_path, *usual])
    try:
        assert offsets(parse_zone("Asia/Qostanay"))[0] == "+0600"
        new = (RULES / "Etc/GMT-5").read_bytes()
        file.write_bytes(new[:-3])
        assert not zone_rules_changed()
        file.write_bytes(new)
        assert zone_rules_changed()
        assert offsets(parse_zone("Asia/Qostanay"))[0] == "+0500"
        assert not zone_rules_changed()
    finally:
        zoneinfo.reset_tzpath(usual)
        zone_rules_changed()
