"""Each line of a crontab becomes a schedule that does what cron did, or is reported with its number."""

import datetime
import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from cronsim import CronSim

from tasktree.errors import TasktreeError
from tasktree.importer import import_site
from tasktree.importer.crontab import converting, files
from tasktree.importer.crontab.parsing import split_command
from tasktree.importer.crontab.run import name_for
from tasktree.recurrence.series import Position


def run(move, text, name="jobs", **options):
    move.file(name, text)
    return import_site(move.source / name, move.settings, dry_run=False, **options)


def items(move):
    return {each.name: each.item for each in move.catalog().schedules.values()}


def tasktree(move, *arguments, **options):
    command = [sys.executable, "-m", "tasktree", *arguments]
    return subprocess.run(
        command, cwd=move.site, capture_output=True, text=True, check=True, **options
    ).stdout


def test_a_job_gets_crons_variables_folder_and_input(move, tmp_path):
    crontab = (
        f"HOME={tmp_path}\nA = ' two words '\nB=${{HOME}}/x # y\nEMPTY=\nLOGNAME=other\n"
        '* * * * * { printf "\\%s|" "$A" "$B" "${EMPTY-unset}" "$PATH"; cat; } > out%one \\% two%%three\n'
        "A=later\n"
    )
    [row] = json.loads(tasktree(move, "import", "-", "--json", input=crontab))
    assert (row["status"], row["source"]) == ("imported", "standard input:6")
    tasktree(move, "run", row["name"])
    assert (tmp_path / "out").read_text() == " two words |${HOME}/x # y||/usr/bin:/bin|one % two\n\nthree\n"


def test_a_job_runs_in_the_home_folder(move, tmp_path):
    run(move, "@daily pwd > where\n")
    tasktree(move, "run", "pwd", env=os.environ | {"HOME": str(tmp_path)})
    assert (tmp_path / "where").read_text() == f"{tmp_path.resolve()}\n"


def test_the_recipes_example_gives_the_file_that_it_shows(move):
    page = (Path(__file__).parents[2] / "docs/from-cron.md").read_text()
    crontab, shown = (re.search(f"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("text", "yaml"))
    written = yaml.safe_load(run(move, crontab).entries[0].file.read_text())
    assert yaml.safe_load(shown) | {"ID": written["ID"], "Last run": None} == written
    assert (list(items(move)), move.errors()) == (["Nightly backup"], [])


@pytest.mark.parametrize(
    ("text", "shell", "standard_input"),
    [
        (r"date +\%F", "date +%F", ""),
        ("date +%F", "date +", "F\n"),
        ("cat%a%", "cat", "a\n"),
        ("cat%", "cat", ""),
        (r"echo \\%x\y", r"echo \\", "x\\y\n"),
        ("echo '100%'", "echo '100", "'\n"),
    ],
)
def test_percent_signs(text, shell, standard_input):
    assert split_command(text) == (shell, standard_input)


def test_generated_lines_fire_when_debians_cron_does(move):
    chance = random.Random(1)
    choices = [
        ["*", "0", "09,39", "5-55/10", "*/35"],
        ["*", "03", "7-23", "*/12"],
        ["*", "*", "1,15", "*/2", "1-31", "28-31"],
        ["*", "*", "jan,Jul", "2-11/3"],
        ["*", "0", "7", "1-5", "sat,SUN", "*/2", "0-7", "mon-fri"],
    ]
    rules = [" ".join(map(chance.choice, choices)) for _ in range(60)]
    run(move, "".join(f"{rule.replace(' ', chr(9))}  /bin/job{n}\n" for n, rule in enumerate(rules)))
    catalog, start = move.catalog(), datetime.datetime(2027, 1, 27, tzinfo=datetime.UTC)
    for number, rule in enumerate(rules):
        schedule, moment = catalog.find(f"job{number}"), int(start.timestamp())
        assert schedule.enabled
        for _, expected in zip(range(40), CronSim(rule, start), strict=False):
            moment = schedule.timing.recurrence.next_after(Position(moment))
            assert moment == expected.timestamp(), rule


def test_lines_that_cannot_come_are_reported_by_number_and_the_rest_come(move):
    lines = [
        "@reboot /bin/a",
        "61 * * * * /bin/a",
        "* * * /bin/a",
        "0 0 * * *",
        "export A=1",
        'B="x',
        "@often a",
    ]
    lines += ["0 0 0 * * * /bin/a", "0 0 31 2 * /bin/a", "@daily /bin/good", "-5~9 0 * * * -n /bin/cronie"]
    lines += ["5/10 * * * * /bin/step", "0 22-2 * * * /bin/backwards", "0 0 * april sat-sun /bin/weekend"]
    report = run(move, "\n".join(lines))
    assert [entry.name.split(":")[0] for entry in report.having("skipped")] == [
        f"line {n}" for n in range(1, 10)
    ]
    schedules = {each.name: each for each in move.catalog().schedules.values()}
    assert {name for name in schedules if schedules[name].enabled} == {"good", "cronie", "weekend"}
    assert re.fullmatch(r"[5-9] 0 \* \* \*", schedules["cronie"].text)
    assert (len(schedules), schedules["cronie"].item["Shell"], move.errors()) == (5, "/bin/cronie", [])


def test_zone_and_mail_apply_from_where_they_are_set(move):
    move.config.write_text("defaults: {Notify: all@example.org, Async: false}\n")
    lines = ["CRON_TZ=Asia/Tokyo", "MAILTO=a@example.org,root", "@daily /b", 'MAILTO=""', "@daily /c"]
    report = run(move, "\n".join(["MAILTO=root", "@daily /a", *lines]))
    found = [(str(each.zone), each.notify, each.is_async) for each in map(move.catalog().find, "abc")]
    assert [each[1] for each in found] == [("all@example.org",), ("a@example.org",), ()]
    assert [(each[0] == "Asia/Tokyo", each[2]) for each in found] == [
        (False, True),
        (True, True),
        (True, True),
    ]
    assert sum("MAILTO's root" in line for line in report.lines()) == 1


@pytest.mark.parametrize(
    ("name", "rest", "option", "user", "shell"),
    [
        ("jobs", "root\t/bin/a b", None, "root", "/bin/a b"),
        ("jobs", "python3 a.py", None, "", "python3 a.py"),
        ("jobs", "backup --all", None, "", "backup --all"),
        ("jobs", "deployer /bin/a", True, "deployer", "/bin/a"),
        ("jobs", "deployer /bin/a", False, "", "deployer /bin/a"),
        ("cron.d/jobs", "deployer /bin/a", None, "deployer", "/bin/a"),
        ("etc/crontab", "deployer /bin/a", None, "deployer", "/bin/a"),
        ("etc/crontab", "cd /srv && ./a", None, "", "cd /srv && ./a"),
        ("spool/cron/crontabs/ann", "deployer /bin/a", None, "ann", "deployer /bin/a"),
    ],
)
def test_the_user_column(move, name, rest, option, user, shell):
    run(move, f"@daily {rest}\n", name, user_column=option)
    [item] = items(move).values()
    assert (item["Run as"], item["Shell"], item["Folder"]) == (user, shell, "~/")


def test_an_unclear_user_column_stops_the_import(move):
    with pytest.raises(TasktreeError, match=r"jobs:1: .*'deployer'.*--user-column"):
        run(move, "@daily deployer /bin/a\n")


@pytest.mark.parametrize(
    "pasted",
    [
        "\xa0\xa00\xa02\xa0*\xa0*\xa01-5\xa0/bin/a\xa0-b\n",
        "\u200b0 2 * * 1\u20135 /bin/a -b",
        "0 2 \u2217 \u2217 1-5 /bin/a -b\r\n\xa0\r\n",
        "0 2 \\* \\* 1-5 /bin/a -b\n",
        "```\n$ crontab -l\n    0 2 * * 1-5 /bin/a -b  \n```\n",
    ],
)
def test_a_pasted_line_gives_what_the_typed_one_does(move, pasted):
    run(move, pasted)
    assert [(each.text, each.item["Shell"], each.enabled) for each in move.catalog().schedules.values()] == [
        ("0 2 * * 1-5", "/bin/a -b", True)
    ]


@pytest.mark.parametrize(
    ("name", "text", "words", "enabled"),
    [
        ("jobs", "@daily /bin/a \u2013all\n", "long dash", [False]),
        ("jobs", "@daily /bin/a \u201cb c\u201d\n", "curly quote", [False]),
        ("jobs", "@daily /bin/a\xa0b\n", "no-break space", [False]),
        ("jobs", "@daily /bin/a &amp;&amp; /bin/b\n", "&amp; from a web page", [False]),
        ("jobs", "@daily /bin/a \\\n  --dry-run\n", "goes on in the next line", [False]),
        ("jobs", "A=\u201cb\u201d\n@daily /bin/a\n", "curly quotes", [True]),
        ("jobs", "0 2 /bin/a\n@daily /bin/a\n", "dropped its asterisks", [True]),
        ("jobs", "CRON_TZ=Asia/Tokyo\n@daily /bin/a\n", "cron ignore CRON_TZ", [True]),
        ("jobs", "@daily /bin/a\n", "(on this machine: https_proxy, LANG)", [True]),
        ("cron.d/jobs", "@daily cd /srv && ./a\n", "--no-user-column", []),
        ("cron.d/jobs", "@daily root /bin/a", "does not end in a line break", [True]),
        ("cron.d/jobs", "@daily root /bin/a\noops\n", "ignores all of such a file", [True]),
        ("etc/crontab", "@daily root /bin/a\n", "others may write", [True]),
    ],
)
def test_the_report_says_where_it_may_differ_from_cron(move, monkeypatch, name, text, words, enabled):
    move.file("environment", '# A=1\nexport https_proxy="http://u:hunter2@p"\nLANG=C\n')
    monkeypatch.setattr(converting, "_MACHINE_VARIABLES", [move.source / "environment"])
    monkeypatch.setattr(files, "_ETC", move.source / "etc")
    converting._machine_variables_note.cache_clear()
    move.file(name, "")
    (move.source / name).chmod(0o664)
    said = "\n".join(run(move, text, name).lines())
    assert words in said and "hunter2" not in said
    assert [each.enabled for each in move.catalog().schedules.values()] == enabled


def test_a_rule_that_differs_from_crons_when_the_clocks_change_has_a_note(move):
    move.config.write_text("time_zone: Europe/Berlin\n")
    differ, agree = ["*/15 2", "* 1-3", "30 0-23", "0,30 2"], ["*/15 4", "30 2", "*/15 *", "0 */2", "* 0-23"]
    report = run(move, "".join(f"{rule} * * * /bin/a\n" for rule in differ + agree))
    assert ["daylight" in str(entry.notes) for entry in report.entries] == [True] * 4 + [False] * 5


@pytest.mark.parametrize("folder", ["cron.d", "copied"])
def test_a_folder_gives_the_files_that_cron_reads_and_names_the_others(move, folder):
    for name in ("app", "app.dpkg-old", "app~", "other_1"):
        move.file(f"{folder}/{name}", f"{name[0].upper()}=1\n@daily root /bin/work\n")
    move.file(f"{folder}/.placeholder", "# Keeps the folder.\n")
    report = move.run(move.source / folder)
    assert [entry.name.split("/")[-1] for entry in report.having("skipped")] == ["app.dpkg-old", "app~"]
    assert {name: list(item["Environment"]) for name, item in items(move).items()} == {
        "work": ["A", "PATH", "SHELL"],
        "work 2": ["O", "PATH", "SHELL"],
    }


def test_a_second_import_adds_only_new_lines_and_overwrites_nothing(move):
    (folder := move.site / "content/system/Tasks/Schedules").mkdir(parents=True)
    (folder / "Work.yml").write_text("Shell: mine\n")
    crontab = "@daily /bin/work\n@daily /bin/work\n@hourly /bin/other\n"
    assert len(run(move, crontab).having("imported")) == 3
    (folder / "work 2.yaml").rename(folder / "Renamed.yaml")
    before = move.files()
    saved_on_windows = "\ufeff# New\r\n" + crontab.replace("\n", "\r\n").rstrip()
    assert {entry.status for entry in run(move, saved_on_windows).entries} == {"present"}
    assert move.files() == before
    run(move, crontab.replace("@hourly", "@weekly") + "@monthly /bin/work\n")
    enabled = {each.name: each.enabled for each in move.catalog().schedules.values()}
    assert (enabled["other"], enabled["other 2"], enabled["work 2"], len(enabled)) == (True, False, True, 6)


@pytest.mark.parametrize(
    ("comments", "shell", "name"),
    [
        (["Rotate logs: at 02:00."], "/bin/a", "Rotate logs at 02.00"),
        (
            ["m h  dom mon dow   command"],
            "cd /srv && nice -n 5 venv/bin/python manage.py tidy",
            "manage tidy",
        ),
        (["Old job", "0 0 * * * /bin/old"], "[ -x /bin/new ] && flock -n /tmp/lock /bin/new.sh", "new"),
        (["a/../../x"], "a", "a .. .. x"),
        ([], 'bash -c "echo $(date); $PY -m shop.mail"', "shop.mail"),
        ([], "/bin/a # Weekly digest", "Weekly digest"),
        ([], "> 'unclosed", "Job"),
    ],
)
def test_names(comments, shell, name):
    assert name_for(comments, shell) == name
