import json
import runpy
import shutil

import pytest

from tasktree.content.selection import select
from tasktree.host import clock
from tasktree.importer.sitecore.timespans import read_interval
from tasktree.planner import Situation, outlook
from tasktree.recurrence import format_moment


def skipped(report):
    return " ".join(f"{entry.name}: {entry.notes[0]}" for entry in report.having("skipped"))


def test_a_task_becomes_plain_files_and_python_that_fails_clearly(move):
    guid = move.task(Async="1", __Revision="x")
    report = move.run()
    schedule = move.catalog().find("Job")
    assert schedule.file.read_text() == (
        f"ID: '{guid}'\nTemplate: '{{00000000-0000-0000-0000-000000000007}}'\n"
        "Command: /sitecore/system/Tasks/Commands/Job\nSchedule: '||127|01:00:00'\nLast run:\nAsync: true\n"
    )
    assert move.settings.types == {"Acme.Job": "imported.job.Job"}
    job = runpy.run_path(str(move.site / "imported/job.py"))["Job"]()
    with pytest.raises(NotImplementedError, match=r"Acme\.Job\.RunAll has not been ported.*job\.py"):
        job.run_all([], None, None)
    assert [row["kind"] for row in json.loads(json.dumps(report.to_json()))] == [
        "schedule",
        "command",
        "type",
    ]
    assert report.lines()[-1].startswith("Imported 1 schedule, 1 command, 1 type.")


def test_a_dry_run_tells_the_same_and_writes_nothing_and_a_second_import_keeps_edits(move):
    move.task()
    move.patch("a.config", '<agent type="Acme.Sweep" interval="01:00:00"/>')
    before = move.files()
    dry = move.run(dry_run=True)
    assert move.files() == before
    assert move.run().entries == dry.entries
    (move.site / "imported/job.py").write_text("# ported\n")
    file = move.catalog().find("Job").file
    file.rename(file.with_name("Renamed.yaml"))
    after = move.files()
    assert {entry.status for entry in move.run().entries} == {"present"}
    assert move.files() == after


@pytest.mark.parametrize(
    ("text", "seconds", "noted"),
    [
        ("01:30", 5400, False),
        ("23:59:59.999", 86399, False),
        ("1.00:00", 86400, False),
        ("1:02:00:00", 93600, False),
        ("24.00:00:00", 24 * 86400, False),
        ("24:00:00", 86400, True),
        ("30:01:02", 30 * 3600 + 62, True),
        ("2", 2 * 86400, True),
        ("00:60:00", 3600, True),
        ("24:00", 86400, True),
    ],
)
def test_an_interval_with_two_readings_gets_a_note(text, seconds, noted):
    found, notes = read_interval(text)
    assert (found, bool(notes)) == (seconds, noted)


@pytest.mark.parametrize(
    ("interval", "polled", "seconds"),
    [
        ("00:00:01", None, 300),
        ("00:00:00", None, 300),
        ("24:00:00", None, 86400),
        ("00:02:00", "00:10:00", 600),
        ("00:00:30", "00:00:01", 30),
        ("00:00:01", "00:00:01", 5),
    ],
)
def test_a_schedule_runs_as_often_as_it_did(move, interval, polled, seconds):
    move.task(when=f"||127|{interval}")
    if polled:
        agent = (
            f'<agent type="Sitecore.Tasks.DatabaseAgent" interval="{polled}"><param>master</param></agent>'
        )
        move.patch("Sitecore.config", f"<frequency>00:00:05</frequency>{agent}")
    move.run()
    assert move.catalog().find("Job").timing.recurrence.interval == seconds


def test_a_schedule_whose_agent_was_off_stays_off(move):
    move.task()
    move.patch(
        "a.config", '<agent type="Sitecore.Tasks.DatabaseAgent" interval="0"><param>master</param></agent>'
    )
    move.run()
    assert not move.catalog().find("Job").enabled


def test_the_report_says_when_an_earlier_imports_polling_is_used(move):
    move.patch(
        "a.config",
        '<agent type="Sitecore.Tasks.DatabaseAgent" interval="2:00:00"><param>master</param></agent>',
    )
    assert "same Sitecore site" not in "".join(move.run().lines() + move.run().lines())
    (move.source / "a.config").unlink()
    move.task()
    assert "same Sitecore site" in "".join(move.run().lines())
    assert move.catalog().find("Job").timing.recurrence.interval == 7200


def test_a_sitecron_job_gets_an_agent_beside_the_default_one(move):
    move.task()
    fields = {
        "Type": "Acme.Cron, Acme",
        "CronExpression": "0 0 2 ? * MON",
        "Parameters": "a=1",
        "Disable": "",
    }
    move.item("system/Modules/Sitecron/Nightly", fields)
    move.run()
    job = move.catalog().find("Nightly")
    assert (job.text, job.properties, job.enabled, job.writes_last_run) == (
        "0 0 2 ? * MON",
        {"a": "1"},
        True,
        True,
    )
    assert (len(move.catalog().schedules), move.errors()) == (2, [])
    assert "Acme.Cron" in move.settings.types


def test_what_items_names_comes_along_and_the_rest_is_counted(move):
    news = move.item("content/News", {"Title": "#1: \"a\" 'b' *c", "ID": "7"})
    move.item("content/News/Today")
    for name in ("Old", "New"):
        move.item(f"content/Pages/{name}", {"State": name})
    move.item("content/Unused")
    move.task("A", Items=f"{news}|/sitecore/content/Gone")
    move.task("B", Items="query:/sitecore/content/Pages/*[@State='New']")
    report = move.run()
    tree = move.catalog().trees["master"]
    assert [item.name for item in tree.walk("/content")] == [
        "content",
        "News",
        "Today",
        "Pages",
        "New",
        "Old",
    ]
    assert (tree.get(news)["Title"], tree.get(news)["Sitecore ID"]) == ("#1: \"a\" 'b' *c", "7")
    assert "1 other item of master" in skipped(report)
    assert "/sitecore/content/Gone" in report.entries[0].notes[0]
    assert "lacks their templates" in report.entries[1].notes[0]


def test_a_query_by_template_name_still_finds_its_items(move):
    move.task(Items="/sitecore/content/*[@@templatename='Article']")
    guid = "{00000000-0000-0000-0000-0000000000%s}"
    move.file(
        "a.item",
        f"----item----\nid: {guid % 'AA'}\npath: /sitecore/content/A\ntemplate: {guid % 'BB'}\ntemplatekey: Article\n",
    )
    move.run()
    catalog = move.catalog()
    assert [item.name for item in select(catalog.trees["master"], catalog.find("Job").items, None)] == ["A"]


def test_a_field_that_looks_like_a_typo_does_not_make_the_schedule_invalid(move):
    move.task(Timeouts="5")
    move.run()
    assert (move.errors(), move.catalog().find("Job").item["Sitecore Timeouts"]) == ([], "5")


def test_namesakes_both_come_and_one_id_comes_once(move):
    first = move.item("content/Twin", {"N": "1"})
    second = move.item("content/twin", {"N": "2"})
    move.item("content/Copy", guid=first.strip("{}"))
    report = move.run()
    tree = move.catalog().trees["master"]
    assert (len(tree.get("/content").children), tree.get(second)["N"]) == (2, "2")
    assert "have the same ID" in skipped(report)
    assert not move.run().having("imported")


def test_what_cannot_come_is_told_and_nothing_is_overwritten(move, tmp_path):
    (move.site / "content/mine.yml").write_text("Mine: 1\n")
    (tmp_path / "outside").mkdir()
    (move.site / "content/Link").symlink_to(tmp_path / "outside")
    for path in ("Mine", "../../Out", ".hidden", "Link/A"):
        move.item(path)
    move.item("Huge", {"Text": "x" * 2**20})
    move.item("Core", database="core")
    move.file("docker-compose.yml", "services: {}\n")
    before = move.files()
    text = skipped(move.run())
    for reason in (
        "nothing is overwritten",
        "out of the tree",
        "hidden",
        "outside the tree",
        "1 MiB",
        "core",
    ):
        assert reason in text
    assert move.files() == before
    assert not list(tmp_path.rglob("*/A.yaml"))


@pytest.mark.slow
def test_every_sample_imports_and_loads(move, shared):
    folders = [
        each
        for name in ("yml", "package", "item", "config")
        for each in (shared / "sitecore" / name).iterdir()
    ]
    for source in [*folders, shared / "sitecore/habitat-content"]:
        report = move.run(source)
        assert (bool(report.entries), skipped(report)) == (True, "")
    before = move.files()
    for source in folders:
        assert not move.run(source).having("imported")
    assert move.files() == before
    assert [error.split(";")[0] for error in move.errors()] == ["Command: is missing"]  # As in the original.
    catalog = move.catalog()
    for case in json.loads((shared / "cases/sitecore.json").read_text())["schedules"]:
        schedule = catalog.find(case["path"])
        assert (schedule.command and schedule.command.path, schedule.is_async) == (
            case["command"],
            case["async"],
        )
    assert len(catalog.schedules) == 13


def test_standard_values_reach_schedules_and_the_items_that_a_query_tests(move):
    base = move.item("templates/Base").strip("{}")
    move.item("templates/Base/__Standard Values", {"Keep": "1", "Async": "1"}, template=base)
    offer = move.item("templates/Offer", {"__Base template": f"{{{base}}}"}).strip("{}")
    move.item("content/Shop/Kept", template=offer)
    move.item("content/Shop/Cleared", {"Keep": '""'}, template=offer)
    command = move.item("system/Tasks/Commands/Job", {"Type": "A.B"})
    fields = {"Command": command, "Items": "/sitecore/content/Shop/*[@Keep!='1']"}
    move.item("system/Tasks/Schedules/Job", fields, template=offer)
    report = move.run()
    catalog = move.catalog()
    job = catalog.find("Job")
    assert [item.name for item in select(catalog.trees["master"], job.items, None)] == ["Cleared"]
    assert (job.is_async, "standard values" in report.entries[0].notes[0]) == (True, True)


def test_the_sites_own_fields_and_defaults_do_not_change_an_imported_schedule(move):
    move.config.write_text("defaults: {Async: true}\n")
    move.task(Pool="Garden", After="Lunch", Priority="5", Shell="Conch", Timeout="5m")
    move.run()
    job = move.catalog().find("Job")
    assert (move.errors(), job.is_async, job.after, job.timeout) == ([], False, (), 300)
    assert [job.item[f"Sitecore {name}"] for name in ("Pool", "Priority", "Shell")] == [
        "Garden",
        "5",
        "Conch",
    ]


def test_in_a_git_work_tree_last_run_is_left_out_and_nothing_runs_sooner(move):
    now = int(clock.now())
    ends_soon = f"|{format_moment(now + 3600)}|127|7.00:00:00"
    whens = ["20200101|99990101|127|7.00:00:00", "||2|1.00:00:00", "03:00:00", "||127|@02:00", ends_soon]
    for number, when in enumerate(whens):
        for name, age in (("Recent", 7200), ("Old", 30 * 86400), ("Ahead", -86400)):
            move.task(f"{name}{number}", when, **{"Last run": format_moment(now - age)})

    def next_runs():
        move.run()
        schedules = move.catalog().schedules.values()
        runs = {
            each.name: outlook(each.timing, None, now, Situation(each.enabled)).next_run for each in schedules
        }
        files = [each.file.read_text() for each in schedules]
        shutil.rmtree(move.site / "content/system")
        return runs, sum("\nLast run:" in text for text in files)

    kept, count = next_runs()
    assert count == 15
    (move.site / ".git").mkdir()
    left_out, count = next_runs()
    assert (count, left_out["Recent0"], left_out["Recent4"]) == (0, kept["Recent0"], None)
    for name, moment in left_out.items():
        assert moment is None if kept[name] is None else moment >= kept[name], name
