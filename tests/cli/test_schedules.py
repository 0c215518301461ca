import itertools

import pytest

from tasktree.host import clock

ROOT = "/sitecore/system/Tasks/Schedules"
AT = "2027-01-04T10:00:00Z"


def test_list_has_exactly_the_documented_keys(cli, site):
    site.schedule("A", "1h", Last_run="20270104T093000Z", Async="yes")
    assert cli("list", "--at", AT, "--json").json == [
        {
            "path": f"{ROOT}/A",
            "id": None,
            "schedule": "1h",
            "command": "/sitecore/system/Tasks/Commands/Record",
            "async": True,
            "auto_remove": False,
            "status": "waiting",
            "last_run": "2027-01-04T09:30:00Z",
            "next_run": "2027-01-04T10:30:00Z",
            "problem": None,
            "trouble": None,
            "last_outcome": None,
            "source": "file",
        }
    ]
    assert cli("due", "--at", AT, "--json").json == []
    assert "The next run is A, 2027-01-04 10:30:00" in cli("due", "--at", AT).out
    assert len(cli("due", "--at", "2027-01-04 10:30", "--json").json) == 1


def test_the_table_has_words_and_the_problems_follow_it(cli, site):
    site.schedule("Reports/A", "||Mon-Fri|5m")
    site.schedule("B", "||128|5m")
    said = cli("list")
    assert [line.split()[0] for line in said.out.splitlines()] == ["Schedule", "B", "Reports/A"]
    assert "every 5 minutes, Mon-Fri" in said.out
    assert "Schedules/B.yaml:2: error: Schedule: days is 128" in said.err


@pytest.mark.parametrize(
    "line",
    [
        "list",
        "due",
        "next A",
        "history",
        "history A",
        "jobs",
        "tree",
        "show A",
        "query //*",
        "queue list",
        "recycle list",
    ],
)
def test_reading_prints_an_array_or_text_and_makes_no_file(cli, site, line):
    site.schedule("A")
    before = sorted(site.folder.rglob("*"))
    assert isinstance(cli(*line.split(), "--json").json, list)
    assert cli(*line.split()).out.strip()
    assert sorted(site.folder.rglob("*")) == before


def test_a_due_run_is_never_shown_in_the_past(cli, site, monkeypatch):
    site.schedule("A")
    monkeypatch.setattr(clock, "now", itertools.count(clock.now(), 5).__next__)
    assert cli("due").out.split()[-2:] == ["now", "Record"]


def test_a_folder_is_switched_as_a_whole(cli, site):
    for name in ("R/A", "R/B", "C"):
        site.schedule(name)
    assert cli("disable", "R").out.count("Disabled") == 2
    cli("enable", "A")
    assert [row["status"] for row in cli("list", "--json").json] == ["due", "due", "disabled"]
    assert "It is disabled" in cli("next", "B").out
    cli("disable", "", code=2)


def test_next_for_a_name_takes_overrides(cli, site):
    site.schedule("A", "@02:00", Time_zone="Asia/Tokyo")
    site.schedule("B", "1h", Last_run="20270104T093000Z")

    def first(*arguments):
        return cli("next", *arguments, "--from", AT, "--count", 1, "--json").json

    assert first("A") == ["2027-01-04T17:00:00Z"]
    assert first("A", "--zone", "utc") == ["2027-01-05T02:00:00Z"]
    assert first("B") == ["2027-01-04T10:30:00Z"]
    assert first("B", "--last-run", "2027-01-04 09:45") == ["2027-01-04T10:45:00Z"]


def test_next_says_what_is_wrong_with_a_name_or_a_string(cli, site):
    site.schedule("Backup", "||128|5m")
    assert f"Did you mean {ROOT}/Backup" in cli("next", "Bakup", code=1).err
    assert "Backup.yaml:2" in cli("next", "Backup", code=1).err
    assert "61" in cli("next", "61 * * * *", code=1).err


def test_next_needs_no_site_and_reads_the_machines_zone(site, tmp_path):
    site.folder = tmp_path
    done = site.cli("next", "@02:00", "--from", AT, "-n", 1, env={"TZ": "Asia/Tokyo"})
    assert done.stdout.startswith("daily at 02:00 (Asia/Tokyo)\n  Tue 2027-01-05 02:00:00 JST")


@pytest.mark.parametrize(
    "line",
    [
        "list --at never",
        "next 5m --zone Mars",
        "next 5m --count 0",
        "run A --pdb",
        "run A --to now",
        "run A --from now --to yesterday",
        "queue add t --payload {",
        "queue drop",
        "list --config",
        "lst",
    ],
)
def test_wrong_usage_exits_with_2(cli, site, line):
    site.schedule("A")
    said = cli(*line.split(), code=2)
    assert "--help" in said.err
    assert not said.out


def test_validate_fails_on_errors_and_with_strict_on_warnings(cli, site):
    site.schedule("A", "24:00:00")
    assert [row["severity"] for row in cli("validate", "--json").json] == ["warning"]
    assert "0 errors, 1 warning" in cli("validate", "--strict", code=1).out
    site.command("Gone", Type="no_such_module")
    error = cli("validate", "--json", code=1).json[0]
    assert list(error) == ["file", "line", "severity", "message"]
    assert (error["file"], error["line"]) == ("content/system/Tasks/Commands/Gone.yaml", 1)


def test_validate_warns_of_names_that_lead_nowhere(cli, site):
    site.schedule("A", "5m", Items="/system/Tasks/Schedules/A | /content/Gone | /content/*")
    site.write(
        "sitecore.config.yaml",
        "code: [., lbi]\nscheduling:\n  agents:\n"
        "  - {database: master}\n  - {database: master, schedule_root: /system/Nightly}\n",
    )
    rows = cli("validate", "--json").json
    assert sorted(row["message"].partition(";")[0] for row in rows if row["severity"] == "warning") == [
        "Items: there is no item /content/Gone in master",
        "code: the folder lbi does not exist",
        "schedule_root: there is no item /sitecore/system/Nightly in master",
    ]


def test_validate_reports_a_broken_config_as_problems(cli, site):
    site.write("sitecore.config.yaml", "wrokers: 2\ntime_zone: Mars\n")
    assert [row["line"] for row in cli("validate", "--json", code=1).json] == [1, 2]
    said = cli("list", "--json", code=1)
    assert "wrokers" in said.err
    assert not said.out
