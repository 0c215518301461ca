import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tasktree.errors import TasktreeError
from tasktree.tasks.fields import SITECRON_JOB
from tests.tasks.sites import GUID, NOW, Site, serialized

DEEP = "/sitecore/system/Tasks/Commands/Mail/Send"


@pytest.mark.parametrize(
    "text",
    [DEEP, DEEP.upper(), "/system/tasks/commands/mail/send/", "Mail/Send", "send", GUID, GUID[1:-1].lower()],
)
def test_ways_to_name_a_command(site, text):
    site.write("Commands/Mail/Send.yaml", f"ID: {GUID}\nType: a.Send\nMethod: Go\n")
    s = site.schedule(f"Command: {text}\n")
    assert (s.problems, s.command.path, s.type, s.method) == ((), DEEP, "a.Send", "Go")


def test_a_name_must_tell_one_command(site):
    site.write("Commands/Send/Send.yaml", "Type: a.Inner\n")
    assert site.schedule("Command: Send").type == "a.Inner"
    site.write("Commands/Mail/Send.yaml", "Type: a.Mail\n")
    assert DEEP in site.schedule("Command: Send").error.message
    site.write("Commands/Send.yaml", "Type: a.Top\n")
    assert site.schedule("Command: Send").type == "a.Top"
    assert "is a folder" in site.schedule("Command: Mail").error.message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Type: [", "Work.yaml:"),
        ("Method: Go", "Type: is missing"),
        ("Tpye: a.B", "Did you mean Type?"),
        ("Type: jobs/work.py", "'jobs/work.py'"),
        ("Type: a.B\nMethod: go()", "'go()'"),
        (None, "there is no command 'Work'"),
    ],
)
def test_a_broken_command_stops_its_schedules_until_it_is_mended(site, text, words):
    site.write("Commands/Other.yaml", "Type: Old.Adapter`1[[Old.Job, Old]], Old\n")
    site.write("Schedules/A.yaml", "Command: Work\n")
    site.write("Schedules/B.yaml", "Command: Other\n")
    catalog = site.load()
    file = site.write("Commands/Work.yaml", text or "")
    if text is None:
        file.unlink()
    [broken] = catalog.refresh([file]).changed
    assert words in broken.error.message
    assert catalog.find("B").error is None
    [healed] = catalog.refresh([site.write("Commands/Work.yaml", "Type: shop.Mended\n")]).changed
    assert (healed.name, healed.type, healed.problems) == ("A", "shop.Mended", ())


def test_an_unreadable_file_is_an_invalid_schedule_under_its_old_key(site):
    file = site.write("Schedules/A.yaml", f"ID: {GUID}\nCommand: Work\n")
    catalog = site.load()
    for text in ("Schedule: @daily\n", "Schedule: */5 * * * *\n"):
        changes = catalog.refresh([site.write("Schedules/A.yaml", text)])
        [s] = changes.changed
        assert (changes.removed, s.key, s.id, len(s.problems)) == ([], f"master:{GUID}", GUID, 1)
    assert site.load().find("A").error.file == file


def test_a_moved_file_keeps_the_key_of_its_id(site):
    file = site.write("Schedules/A.yaml", f"ID: {GUID}\nCommand: Work\n")
    catalog = site.load()
    moved = file.rename(file.with_name("B.yaml"))
    changes = catalog.refresh([file, moved])
    assert ([(s.key, s.name) for s in changes.changed], changes.removed) == ([(f"master:{GUID}", "B")], [])
    moved.unlink()
    assert (catalog.refresh().removed, catalog.schedules) == ([f"master:{GUID}"], {})


def runnable(catalog):
    return {key: schedule.name for key, schedule in catalog.schedules.items() if schedule.error is None}


def test_one_id_in_two_files_never_runs_twice(site):
    text = f"ID: {GUID}\nCommand: Work\n"
    site.write("Schedules/B.yaml", text)
    catalog = site.load()
    copy = site.write("Schedules/A.yaml", text)
    catalog.refresh([copy])
    assert runnable(catalog) == {f"master:{GUID}": "B"}
    catalog.refresh([site.write("Schedules/A.yaml", text + "Schedule: 1h\n")])
    assert (runnable(catalog), len(catalog.schedules)) == ({}, 2)
    assert all("A.yaml" in str(each) and "B.yaml" in str(each) for each in catalog.problems(NOW))
    assert 1 <= len(catalog.problems(NOW)) <= 2
    copy.unlink()
    catalog.refresh([copy])
    assert (runnable(catalog), len(catalog.schedules)) == ({f"master:{GUID}": "B"}, 1)


def test_two_hand_written_files_for_one_path_clash_but_sitecores_siblings_do_not(site):
    site.write("Schedules/A.yaml", f"ID: {GUID}\nCommand: Work\n")
    site.write("Schedules/A.yml", "Command: Work\nSchedule: 1h\n")
    for digit in "12":
        guid = GUID.replace("A", digit)
        site.write(
            f"{digit}.yml",
            serialized("/sitecore/system/Tasks/Schedules/T", GUID[1:-1], {"Command": "Work"}, guid),
        )
    assert list(runnable(site.load()).values()) == ["T", "T"]


@pytest.mark.parametrize(
    ("config", "databases"),
    [
        (
            "scheduling: {agents: [{schedule_root: /sitecore}, {database: master}, {database: master}]}",
            ["master"],
        ),
        ("databases: {master: content, web: content}", ["master"]),
        (
            "databases: {master: content, web: content}\n"
            "scheduling: {agents: [database: master, database: web]}",
            ["master", "web"],
        ),
    ],
)
def test_a_schedule_counts_once_for_each_database_with_an_agent(site, config, databases):
    site.configure(config)
    site.write("Schedules/A.yaml", "Command: Work\n")
    site.write("Schedules/Group.yaml", "Title: Only a folder\n")
    catalog = site.load()
    assert [schedule.database for schedule in catalog.schedules.values()] == databases
    assert catalog.problems(NOW) == []


def test_a_schedule_outside_every_root_gets_a_warning(site):
    file = site.write("SchedulesOld/A.yaml", "Command: Work\n")
    site.write("../../content/Course.yaml", "Schedule: Mondays\n")
    catalog = site.load()
    [problem] = catalog.problems(NOW)
    assert (catalog.schedules, problem.file, problem.severity) == ({}, file, "warning")


def test_a_site_of_plain_agents_needs_no_content_but_is_told_of_idle_schedules(site):
    site.configure("scheduling: {agents: [{type: a.B, interval: 1h}]}")
    site.write("Schedules/A.yaml", "Command: Work\n")
    [problem] = site.load().problems(NOW)
    assert "- database: master" in problem.message
    shutil.rmtree(site.folder / "content")
    assert site.load().problems(NOW) == []


def test_problems_include_unused_commands_and_notes_on_the_string(site):
    site.write("Commands/Unused.yaml", "Type: a.B\nMehtod: Go\n")
    site.write("Schedules/A.yaml", "Command: Work\nSchedule: 24:00:00\n")
    found = [(each.file.name, each.line, each.severity) for each in site.load().problems(NOW)]
    assert found == [("Unused.yaml", 2, "error"), ("A.yaml", 2, "warning")]


def test_finding_schedules(site):
    site.configure("scheduling: {agents: [{database: master}, {type: a.Trim, interval: 1h}]}")
    site.write("Schedules/Mail/Daily.yaml", f"ID: {GUID}\nCommand: Work\n")
    site.write("Schedules/Mailbox/Daily.yaml", "Command: Work\n")
    site.write("Schedules/Café.yaml", "Command: Work\n")
    catalog = site.load()
    for name in ("/system/tasks/schedules/mail/daily", GUID[1:-1].lower(), "Mail/Daily", "master:mail/daily"):
        assert catalog.find(name).id == GUID
    assert catalog.find("CAFE\u0301").name == "Café"
    assert catalog.find("trim") is catalog.find("agent:trim") is catalog.schedules["agent:Trim"]
    with pytest.raises(TasktreeError, match=r"(?s)fits 2.*Mailbox/Daily"):
        catalog.find("Daily")
    with pytest.raises(TasktreeError, match="Did you mean agent:Trim"):
        catalog.find("Trimm")
    assert [each.id for each in catalog.below("/system/Tasks/Schedules/Mail")] == [GUID]
    assert (len(catalog.below("Mailbox")), len(catalog.below("/")), catalog.below("/nowhere")) == (1, 3, [])


FILES = st.sampled_from(
    ["Commands/Work", "Commands/X/Work", "Commands/Y/Work", "Schedules/A", "Schedules/B", "Schedules/A/C"]
)
COMMANDS = ["Type: a.B", f"ID: {GUID}\nType: a.C", "Type: a b", "", None]
SCHEDULES = [
    "Command: Work",
    f"Command: {GUID}",
    "Command: X/Work",
    f"ID: {GUID[:-2]}0}}\nCommand: Work",
    None,
]


@settings(max_examples=60)
@given(steps=st.lists(st.lists(st.tuples(FILES, st.integers(0, 4)), min_size=1, max_size=3), max_size=8))
def test_following_edits_gives_what_a_fresh_start_gives(tmp_path_factory, steps):
    def state(schedules):
        return sorted((each.path, each.type) for each in schedules.values())

    site = Site(tmp_path_factory.mktemp("site"))
    catalog, mirror = site.load(), {}
    for number, step in enumerate(steps):
        hints = []
        for name, choice in step:
            text = (COMMANDS if name.startswith("Commands") else SCHEDULES)[choice]
            hints.append(site.write(f"{name}.yaml", f"{text}\n#{'.' * number}"))
            if text is None:
                hints[-1].unlink()
        changes = catalog.refresh(hints)
        mirror = {key: each for key, each in mirror.items() if key not in changes.removed}
        mirror |= {each.key: each for each in changes.changed}
        fresh = site.load()
        assert mirror == catalog.schedules
        assert state(catalog.schedules) == state(fresh.schedules)
        assert runnable(catalog).keys() == runnable(fresh).keys()


NAMES = st.sampled_from(["Command", "Schedule", "Item", *(field.name for field in SITECRON_JOB.fields)])
TEXTS = st.sampled_from(["", " ", "Work", "/", "..", "1", "\0", "99991231T235959", "9" * 5000, "²", "|"])
VALUES = st.recursive(
    TEXTS | st.text(max_size=8), lambda v: st.lists(v, max_size=2) | st.dictionaries(TEXTS, v, max_size=1)
)


@given(fields=st.dictionaries(NAMES, VALUES, max_size=12))
def test_no_file_makes_the_catalog_raise(tmp_path_factory, fields):
    site = Site(tmp_path_factory.mktemp("site"))
    file = site.write("Schedules/A.yaml", json.dumps(fields))
    assert all(problem.file == file for problem in site.load().problems(NOW))


def test_schedules_that_are_alike_are_read_as_each_would_be_alone(site):
    starts = "Command: Work\nTimeout: 5m", "Shell: echo\nOverlap: queue", "Command: Work\nCron: x"
    ends = (
        "Schedule: 1h\nLast run: 20270101T000000Z\nTitle: One",
        "Schedule: 2h\nLast run: 20270102T000000Z\nTitle: Two",
        "Schedule: on arrival\nLast run: never\nTitle: Three",
        "Schedule: 3h\nLast run: 20270103T000000Z\nTitle: Four",
        "Schedule:\nLast run:\nTitle:",
        "Schedule: null\nLast run: null\nTitle: null",
        "Schedule: ['@01:00', '@02:00']\nParameters: {n: 5}\nNotify on: [late]",
        "Schedule: ['@03:00']\nParameters: {n: '6'}\nNotify on: [late]",
        "Schedule: ['@03:00']\nParameters: {n: '6'}\nNotify on: [stuck]",
        "Scheduler: 1h\nParameters: [5]",
        "Scheduler: 1h\nParameters: ['5']",
        "Schedule: 1h\nParameters: [5]",
        "Schedule: 1h\nParameters: ['5']",
    )
    texts = {f"S{a}{b}": f"{start}\n{end}" for a, start in enumerate(starts) for b, end in enumerate(ends)}
    alone = {}
    for name, text in texts.items():
        file = site.write(f"Schedules/{name}.yaml", text)
        alone |= site.load().schedules
        file.unlink()
    for name, text in texts.items():
        site.write(f"Schedules/{name}.yaml", text)
    catalog = site.load()
    assert catalog.schedules == alone
    site.write("Commands/Work.yaml", "Type: shop.Other\n")
    assert [each.type for each in catalog.refresh().changed] == ["shop.Other"] * 2 * len(ends)
