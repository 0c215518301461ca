"""Schedules that code saves: what is taken and refused, and how agents follow, mostly on a simulated clock."""

import enum
import json
import os
import shutil
from datetime import UTC, datetime, timedelta, timezone

import pytest
from sqlalchemy import select, text

from tasktree import Priority, ScheduleError, ScheduleManager, StoreError, testing
from tasktree.scheduling.site_store import store_of
from tasktree.settings import load_settings
from tasktree.site import Site, insight
from tasktree.site.health import trouble
from tasktree.site.owed import report, retrying
from tasktree.site.runs import jobs
from tasktree.site.tree import features, listing, rule_editing, saving, schedules, switching, validation
from tasktree.site.tree.checking import ParameterCheck
from tasktree.store import saved_schedules, tables
from tasktree.store.saved_schedules import SavedRow
from tests.harness import TestSite
from tests.insight.conftest import simulate  # noqa: F401 (a fixture)
from tests.trouble.test_over_time import MAIL, _messages_stay_in_the_outbox, check  # noqa: F401 (a fixture)

ROOT = "/sitecore/system/Tasks/Schedules"
SEVEN = datetime(2027, 1, 4, 7, tzinfo=UTC).timestamp()
DAILY = {"command": "Record", "schedule": "daily at 07:00"}
CODE = """
from tasktree.commands import RunShell
def digest(tenant: int, greeting="", more=None): note(tenant=tenant, greeting=greeting, more=more)
class Mine(RunShell): pass
"""


@pytest.fixture
def world(site, simulate, monkeypatch):  # noqa: F811
    """An agent on a simulated clock, a second before 07:00."""
    site.config(mail=MAIL, defaults={"Notify": "ops@example.org"})
    monkeypatch.setattr(ParameterCheck, "fault", lambda *_, **__: None)  # It takes a real worker.
    made = simulate(SEVEN - 1)
    made.saved = ScheduleManager(site.config_file)
    return made


def follow(world):
    """Let the agent hear of saves, and do the work of its file thread."""
    files = world.agent.planning.files
    if not files._reader._loaded:
        world.agent.planning._deliver(files._reader.read(None))
    world.hear()
    while not files._requests.empty():
        files._requests.get()()
        world.hear()


def dues(world):
    return [(job.schedule.removeprefix(f"{ROOT}/"), job.due - SEVEN) for job in world.records()]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    site = TestSite(tmp_path_factory.mktemp("shop"))
    site.code(CODE)
    site.command("Digest", Type="site_code.digest")
    site.command("Script", Shell="true")
    site.command("Mine", Type="site_code.Mine")
    site.command("Run", Type="subprocess.run")
    site.command("Manage", Type="django.core.management.call_command")
    site.schedule("Backup", Command=None, Shell="true")
    with ScheduleManager(site.config_file) as manager:
        yield manager


@pytest.mark.parametrize(
    ("path", "fields", "words"),
    [
        *(
            (path, {}, "The path")
            for path in ("", "a//b", "a/../b", "./a", "a/", "/a", "7 /a", "a\nb", "a\\b")
        ),
        ("S\ufffdren", {}, "not sent as UTF-8"),
        ("A", {"parameters": None}, "needs a value for tenant"),
        ("A", {"schedule": datetime.max.replace(tzinfo=UTC)}, "years 2 to 9998"),
        ("A", {"schedule": datetime.max.time()}, "give a rule such as"),
        ("A", {"time_zone": timezone(timedelta(hours=2))}, "a zone that has a name"),
        ("x" * 401, {}, "400 characters"),
        ("backup", {}, "belongs to a file"),
        ("A", {"command": None}, "Command: is missing"),
        ("A", {"command": "Digets"}, "there is no command 'Digets'"),
        ("A", {"command": f"{ROOT}/Backup"}, "there is no command"),
        ("A", {"shell": "true"}, "cannot have the field 'shell'"),
        ("A", {"properties": {"Shell": "true"}}, "cannot have the field"),
        ("A", {"schedule": "daily at 25:00"}, "Schedule: "),
        ("A", {"schedule": "500ms"}, "Schedule: "),
        ("A", {"schedule": timedelta(milliseconds=500)}, "whole number of seconds"),
        ("A", {"time_zone": "Europe/Olso"}, "Time zone: "),
        ("A", {"title": "a\r\nBcc: b"}, "one line"),
        ("A", {"notify": "json://localhost/hook"}, "no URL"),
        ("A", {"after": "Nothing"}, "After: there is no schedule"),
        ("A", {"parameters": {"greeting": "Hei"}}, "needs a value for tenant"),
        ("A", {"parameters": [7]}, "must be a map"),
        ("A", {"parameters": {"tenant": "seven"}}, "tenant: cannot use"),
        ("A", {"parameters": {"tenant": 7, "tennant": 7}}, "has no parameter 'tennant'"),
        ("A", {"parameters": {"tenant": float("nan")}}, "not a number"),
        ("A", {"parameters": {"tenant": 7, "greeting": "x" * 20_000}}, "16 KiB"),
        *(("A", {"command": name}, "takes none") for name in ("Script", "Mine", "Run", "Manage")),
    ],
)
def test_what_cannot_be_used_is_refused_and_nothing_changes(shop, path, fields, words):
    with pytest.raises(ScheduleError, match=words):
        shop.save(path, **{"command": "Digest", "schedule": "1h", "parameters": {"tenant": 7}} | fields)
    assert shop.list() == []


def test_pythons_own_values_are_saved_as_a_file_would_have_them(shop):
    parameters = {"tenant": 7, "more": [enum.Enum("Format", {"HTML": "html"}).HTML, timedelta(hours=1)]}
    shop.save("Values", command="Digest", time_zone=UTC, retries=3.0, parameters=parameters)
    fields = shop.get("Values").fields
    shop.delete("Values")
    assert (fields["Time zone"], fields["Retries"], fields["Parameters"]["more"]) == (
        "UTC",
        3,
        ["html", "3600s"],
    )


def test_save_get_list_and_delete(site, either_store):
    site.config(**either_store)
    site.schedule("Tenants/7/File")
    with ScheduleManager(site.config_file) as saved:
        more = {"time_zone": "Europe/Oslo", "priority": Priority.HIGHEST, "async_": True}
        assert saved.save("Tenants/7/Digest", **DAILY, **more)
        assert not saved.save("Tenants/7/Digest", **more, **DAILY)
        saved.save("Tenants/7/Send", command="Record", after="Tenants/7/Digest")
        saved.save("Tenants/7-1/Digest", **DAILY)
        saved.save("Tenants/70/Digest", **DAILY, enabled=False)
        with pytest.raises(ScheduleError, match="cycle"):
            saved.save("Tenants/7/Digest", command="Record", after="Send")

        digest, send = saved.list("tenants/7")
        assert digest == saved.get(digest.path) and digest.path == f"{ROOT}/Tenants/7/Digest"
        assert digest.fields["Time zone"] == "Europe/Oslo" and digest.fields["Async"] is True
        assert (digest.status, digest.last_run, digest.next_run.hour) == ("waiting", None, 7)
        assert send.next_run == digest.next_run
        assert saved.get("Tenants/70/Digest").status == "disabled"
        assert saved.get("Tenants/7/File") is None

        for path, words in ("Tenants/7", "is a folder"), ("Tenants/7/File", "belongs to a file"):
            with pytest.raises(ScheduleError, match=words):
                saved.delete(path)
        assert saved.delete("Tenants/7", recursive=True) == 2
        assert saved.delete("Tenants/7/Digest") == 0
    with Site(site.config_file) as read:
        assert [(row.schedule.name, row.as_json()["source"]) for row in schedules.rows(read)] == [
            ("Digest", "saved"),
            ("File", "file"),
            ("Digest", "saved"),
        ]
        assert saving.delete(read, "70/Digest", "ann", recursive=False) == 1


def test_validate_checks_the_parameters_of_each_against_todays_code(site):
    site.write("digests.py", "def send(tenant): pass\n")
    site.write("content/system/Tasks/Commands/Send.yaml", "Type: digests.send\n")
    with ScheduleManager(site.config_file) as saved:
        for tenant in (1, "two", 3):
            saved.save(f"Tenants/{tenant}", command="Send", parameters={"tenant": tenant})
    site.write("digests.py", "def send(tenant: int): print()\n")
    with Site(site.config_file) as opened:
        (problem,) = validation.problems(opened)
    assert "two" in problem.message


def test_a_real_agent_follows_and_parameters_arrive_as_they_were_given(site, either_store):
    site.config(**either_store)
    site.code(CODE)
    site.command("Digest", Type="site_code.digest")
    site.start_agent()
    parameters = {"tenant": 7, "greeting": "${HOME}", "more": ["no", "007", "7", None, 1.5, {"on": True}]}
    with ScheduleManager(site.config_file) as saved:
        soon = datetime.now(UTC)
        saved.save("Tenants/7/Digest", command="Digest", schedule="1h", parameters=parameters)
        (note,) = site.wait_for_notes()
        assert {name: note[name] for name in parameters} == parameters
        assert saved.get("Tenants/7/Digest").last_run >= soon.replace(microsecond=0)


def test_store_copy_takes_them_along(site, postgres_url):
    with ScheduleManager(site.config_file) as saved:
        saved.save("A", **DAILY)
    site.cli("store", "copy", postgres_url)
    site.config(store=postgres_url)
    with Site(site.config_file) as read, ScheduleManager(site.config_file) as saved:
        assert read.catalog.find("A").source == "saved"
        saved.save("B", **DAILY)
        saved.delete("A")
        read.refresh()
        assert [each.name for each in read.catalog.schedules.values()] == ["B"]


def test_a_reader_gets_a_save_that_commits_after_a_later_one(site, postgres_url):
    site.config(store=postgres_url)
    store, slow = (store_of(load_settings(site.config_file)) for _ in range(2))

    def news(mark):
        with store.read() as tx:
            rows, mark, _ = saved_schedules.changes(tx, mark)
        return [row.path for row in rows], mark

    with store, slow:
        _, mark = news(None)
        with slow.write_unlocked() as tx:
            insert = (
                "INSERT INTO saved_schedules VALUES ('a', 'A', 'a', '{}', '', NULL, 0, 0, txid_current())"
            )
            tx.connection.execute(text(insert))
            with store.write():  # An agent holds the site's lock, which a save does not wait for.
                saved_schedules.save(store, SavedRow("b", "B", "{}"), "", None)
            first, mark = news(mark)
            second, mark = news(mark)
        third, mark = news(mark)
        assert (first, second, third, news(mark)[0]) == (["B"], [], ["A"], [])


def test_a_save_just_before_its_time_runs_once_however_late_the_agent_hears(world):
    world.start()
    follow(world)
    world.saved.save("New", **DAILY)
    world.now += 2
    world.saved.save("New", **DAILY, title="Again")
    world.saved.save("Late", **DAILY)
    follow(world)
    world.saved.save("New", **DAILY, title="And again")
    follow(world)
    world.run_to(SEVEN + 100)
    assert dues(world) == [("New", 0)]


def test_its_rule_counts_from_the_call_however_long_the_checks_take(world, monkeypatch):
    monkeypatch.setattr(ParameterCheck, "fault", lambda *_, **__: setattr(world, "now", world.now + 3))
    world.saved.save("Slow", **DAILY)
    world.start()
    world.run_to(SEVEN + 100)
    assert dues(world) == [("Slow", 0)]


def test_a_single_run_that_has_only_just_passed_runs_once(world):
    world.start()
    follow(world)
    for more in ({}, {"title": "Again"}, {"time_zone": "Europe/Oslo"}):
        world.saved.save("Now", command="Record", schedule=datetime.fromtimestamp(SEVEN - 5, UTC), **more)
        follow(world)
        world.run_to(world.now + 5)
    assert dues(world) == [("Now", -5)]


@pytest.mark.parametrize("auto_remove", [False, True])
def test_a_single_run_in_the_past_is_refused_unless_it_was_saved_in_time(world, auto_remove):
    once = {"command": "Record", "schedule": datetime.fromtimestamp(SEVEN, UTC), "auto_remove": auto_remove}
    world.saved.save("In time", **once)
    world.now += 600
    assert not world.saved.save("In time", **once)
    world.start()
    for _ in range(2):
        follow(world)
        world.run_to(world.now + 86400)
        assert world.saved.save("In time", **once) == auto_remove
    for path, second in ("Too late", 0), ("In time", -1), ("In time", 1):
        with pytest.raises(ScheduleError, match=r"^Schedule: .* has passed"):
            world.saved.save(path, **once | {"schedule": datetime.fromtimestamp(SEVEN + second, UTC)})
    assert world.saved.get("Too late") is None
    assert dues(world) == [("In time", 0)]


def test_disabling_one_does_not_touch_the_other_customers(world):
    for path in ("7/Digest", "8/Digest"):
        world.saved.save(path, **DAILY)
    world.site.refresh()
    schedules.switch(world.site, "7/Digest", enabled=False, who="ann")
    with world.site.store.read() as tx:
        assert len(tx.connection.execute(select(tables.schedules.c.key)).all()) == 1


def test_lists_of_jobs_say_whose_they_are(world):
    world.saved.save("Tenants/7/Digest", **DAILY)
    world.failing.add("Digest")
    world.start()
    world.run_to(SEVEN + 100)
    (job,) = world.records()
    world.site.refresh()
    assert [each.message.partition(":")[0] for each in trouble.current(world.site)] == [
        "Tenants/7/Digest failed"
    ]
    assert jobs.folder_of(job, world.site.settings) == "Tenants/7"
    assert jobs.folder_of(job._replace(schedule=f"{ROOT}/Digest"), world.site.settings) == ""


def test_one_customers_chain_is_not_affected_by_anothers(world):
    world.saved.save("7/Import", **DAILY)
    world.saved.save("7/Send", command="Record", after="Import")
    with pytest.raises(ScheduleError, match=r"there is no schedule 'Import'\.$"):
        world.saved.save("8/Send", command="Record", after="Import")
    for folder in ("8", "Old/7"):
        world.saved.save(f"{folder}/Import", command="Record", schedule="daily at 08:00")
    world.saved.save("8/Send", command="Record", after=["import"])
    world.start()
    world.run_to(SEVEN + 3700)
    assert sorted(each for each in dues(world) if "Send" in each[0]) == [("7/Send", 0), ("8/Send", 3600)]
    world.saved.delete("7/Import")
    assert world.saved.get("7/Send").status == "invalid"


def test_a_command_about_one_reads_only_that_and_those_before_it(site, world):
    site.schedule("Last", None, After="Tenants/1/Digest")
    for tenant in "123":
        world.saved.save(f"Tenants/{tenant}/Import", **DAILY)
        world.saved.save(f"Tenants/{tenant}/Digest", command="Record", after="Import")
    world.saved.save("Tenants/1/Alone", **DAILY)

    def read_for(name, **options):
        with Site(site.config_file) as opened:
            opened.read_only_for(name, **options)
            return opened.catalog

    for name in ("Last", "Tenants/1/Digest", "1/digest", f"{ROOT}/Tenants/1/Digest"):
        catalog = read_for(name)
        assert sorted(row.path for row in catalog.saved.values()) == ["Tenants/1/Digest", "Tenants/1/Import"]
        assert catalog.find(name).heads == (catalog.find("Tenants/1/Import").key,)
    for name in ("Digest", "Tenants/2", "Tenants/1/Import/", "Digets", "not UTF-8 \udcff"):
        assert len(read_for(name).saved) == 7
    catalog = read_for("Tenants/1/Import", with_steps=True)
    behind = catalog.chains.behind(catalog.find("Tenants/1/Import").key)
    assert ([each.name for each in behind], len(catalog.saved)) == (["Digest", "Last"], 6)


def test_reading_them_on_demand_finds_the_same_trouble_as_reading_all(site, world):
    command = site.command("Other", Type="site_code", Method="digest")
    for tenant in "1234":
        world.saved.save(f"{tenant}/Fine", **DAILY, parameters={"tenant": tenant})
        world.saved.save(f"{tenant}/Off", **DAILY, enabled=False)
        world.saved.save(f"{tenant}/Broken", **DAILY | {"command": "Other"})
    for name in ("Fails", "Hidden", "Switched"):
        world.saved.save(f"5/{name}", **DAILY, title=name)
    site.schedule("5/Hidden", "@12:00")
    world.failing.add("Fails")
    world.start()
    world.run_to(SEVEN + 10)
    command.unlink()

    def answers(opened):
        found = [each.message for each in trouble.current(opened)], trouble.summary(opened)
        unread = len(opened.unread)
        rows = [row.as_json() for row in report.report(opened, None, report.Period())]
        return unread, *found, rows, retrying.of_period(opened, None, report.Period()).as_json()

    def compare(unread, entries, schedules, disabled):
        with Site(site.config_file) as whole, Site(site.config_file) as opened:
            opened.read_saved_on_demand()
            found = answers(opened)
            assert found == (unread, *answers(whole)[1:])
            assert (len(found[1]), found[2].schedules, found[2].disabled) == (entries, schedules, disabled)

    switching.switch(world.site, "5/Switched", enabled=False, who="ann")
    compare(3, 2, 15, 5)
    ambiguous = site.schedule("Unclear", None, After="Fine")
    compare(0, 3, 16, 5)
    ambiguous.unlink()
    switching.switch(world.site, "4", enabled=False, who="ann")
    compare(0, 2, 15, 7)


def test_a_store_that_fails_during_reading_on_demand_leaves_no_schedule_out(site, world, monkeypatch):
    def fail(*_):
        raise StoreError("away")

    world.saved.save("Digest", **DAILY)
    with Site(site.config_file) as opened:
        with monkeypatch.context() as patch, pytest.raises(StoreError):
            patch.setattr(saved_schedules, "changes", fail)
            opened.read_saved_on_demand()
        assert opened.catalog.find("Digest").saved


def test_validate_warns_of_an_interval_that_is_shorter_than_the_job(site, world):
    for name in ("First", "Slow"):
        world.saved.save(name, command="Record", schedule="1m")
    world.seconds["Slow"] = 90
    world.start()
    world.run_to(SEVEN + 100)
    with Site(site.config_file) as opened:
        (problem,) = validation.problems(opened)
    assert problem.message.startswith(f"The saved schedule {ROOT}/Slow: ")
    assert "the interval of 1 minute is shorter than the 90.0 s" in problem.message


def test_diff_shows_each_way_in_which_an_edit_reaches_a_saved_schedule(site, world, tmp_path_factory):
    site.schedule("First", "daily at 08:00")
    world.saved.save("Tenants/1/Digest", command="Record", after="First")
    world.saved.save("Tenants/2/Digest", **DAILY)
    world.saved.save("Tenants/3/Plain", **DAILY)
    before = shutil.copytree(site.folder / "content", tmp_path_factory.mktemp("before") / "content")

    def changed():
        with Site(site.config_file) as opened:
            return [each.schedule.typed_name for each in insight.diff(opened, str(before), 86400)]

    assert changed() == []
    site.schedule("First", "daily at 09:00")
    assert changed() == ["First", "Tenants/1/Digest"]
    site.schedule("Tenants/2/Digest", "daily at 10:00")
    assert changed() == ["First", "Tenants/1/Digest", "Digest"]
    site.write("content/system/Tasks/Commands/Record.yaml", "Type: shop.other\n")
    assert changed()[-1] == "Tenants/3/Plain"


def test_the_filter_by_status_agrees_with_each_row(world):
    for path in ("Due", "Off", "Edited", "Again", "Folder/A"):
        world.saved.save(path, **DAILY)
    world.saved.save("Later", command="Record", schedule="daily at 08:00")
    world.saved.save("Again", command="Record", schedule="1h")
    world.start()
    world.run_to(SEVEN - 0.5)
    world.site.refresh()
    for name in ("Off", "Folder/"):
        schedules.switch(world.site, name, enabled=False, who="ann")
    world.saved.save("Edited", command="Record")
    world.saved.delete("Again")
    for _ in range(2):
        world.now += 0.4
        world.site.refresh()
        every = world.site.listing.in_order
        rows = schedules.rows(world.site, wanted=every)
        for status in schedules.ScheduleStatus:
            fitting = [row.schedule for row in rows if row.status == status]
            assert schedules.with_status(world.site, every, status) == fitting
        world.now += 5
        world.saved.save("Again", command="Record", schedule="1h")
    assert {row.status for row in rows} >= {"due", "waiting", "disabled"}


def test_a_new_rule_and_a_delete_count_from_the_moment_of_the_call(world):
    for path, rule in ("Earlier", "08:00"), ("Later", "07:00"), ("Gone", "07:00"), ("After", "07:00"):
        world.saved.save(path, command="Record", schedule=f"daily at {rule}")
    world.start()
    follow(world)
    world.now += 0.5
    world.saved.save("Earlier", **DAILY)
    world.saved.save("Later", command="Record", schedule="daily at 08:00")
    world.saved.delete("Gone")
    world.now += 1
    world.saved.save("After", command="Record", schedule="daily at 08:00")
    follow(world)
    world.run_to(SEVEN + 3700)
    assert sorted(dues(world)) == [("After", 0), ("After", 3600), ("Earlier", 0), ("Later", 3600)]


def test_one_saved_while_no_agent_is_up_runs_later_and_auto_remove_deletes_it(world):
    world.saved.save(
        "Remind", command="Record", schedule=datetime.fromtimestamp(SEVEN, UTC), auto_remove=True
    )
    world.now += 600
    world.start()
    follow(world)
    world.run_to(SEVEN + 86400)
    assert dues(world) == [("Remind", 0)]
    assert world.saved.list() == []


def test_it_is_its_path_and_owes_nothing_for_the_time_it_was_deleted(world):
    for path in ("7/Digest", "9/Digest"):
        world.saved.save(path, **DAILY)
    world.start()
    follow(world)
    world.site.refresh()
    schedules.switch(world.site, "7/Digest", enabled=False, who="ann")
    world.saved.save("7/Digest", **DAILY, title="Replaced")
    assert world.saved.get("7/Digest").status == "disabled"
    world.saved.delete("7/Digest")
    world.saved.save("8/Digest", **DAILY)
    world.saved.delete("9/Digest")
    follow(world)
    world.run_to(SEVEN + 600)
    world.saved.save("9/Digest", **DAILY)
    follow(world)
    world.run_to(SEVEN + 700)
    assert dues(world) == [("8/Digest", 0)]


def outbox(world):
    with world.store.read() as tx:
        return [
            (row.channel, json.loads(row.payload)) for row in tx.connection.execute(select(tables.outbox))
        ]


def test_many_whose_command_goes_are_one_entry_and_one_message(site, world):
    for number in range(30):
        world.saved.save(f"{number}/Digest", **DAILY, notify=f"user{number}@example.org")
    os.remove(site.folder / "content/system/Tasks/Commands/Record.yaml")
    world.start()
    assert check(world) == []
    assert check(world, world.now + 5) == ["ops: Each of 30 saved schedules is invalid"]
    (entry,) = trouble.current(world.site)
    assert f"{ROOT}/0/Digest and 29 more cannot run: Command: there is no command 'Record'" in entry.message
    assert len(world.site.catalog.problems(world.now)) == 1


def test_an_address_in_a_saved_schedule_is_not_told_the_environment(site, world):
    site.config(mail=MAIL, environment="production")
    world.site.settings = load_settings(site.config_file)
    world.saved.save("Digest", **DAILY, notify="ann@example.org")
    world.failing.add("Digest")
    world.start()
    world.run_to(SEVEN + 10)
    ((to, message),) = outbox(world)
    assert to == "ann@example.org" and "production" not in message["body"]


def test_a_file_takes_its_path_with_a_warning_and_the_rule_editor_works(site, world):
    world.saved.save("Digest", **DAILY)
    rule = rule_editing.RuleEditor(world.site, "Digest")
    rule.save("daily at 09:00", rule.version, "ann")
    assert world.saved.get("Digest").fields["Schedule"] == "daily at 09:00"
    with pytest.raises(rule_editing.ConflictError):
        rule.save("daily at 10:00", rule.version, "bob")

    file = site.schedule("Digest")
    world.site.refresh()
    assert world.site.catalog.find("Digest").source == "file"
    assert [(each.file, each.severity) for each in world.site.catalog.problems(world.now)] == [
        (file, "warning")
    ]
    file.unlink()
    world.site.refresh()
    assert world.site.catalog.find("Digest").text == "daily at 09:00"


def test_a_feature_saves_one_with_its_own_command_and_removes_it(site):
    site.write("features/news/feature.yaml", "on_activate: news.on\non_deactivate: news.off\n")
    site.write("features/news/content/system/Tasks/Commands/News.yaml", "Type: news.add\n")
    site.write(
        "features/news/news.py",
        """
        from tasktree import ScheduleManager
        def add(list: str): pass
        def on(): ScheduleManager().save("News/Add", command="News", schedule="15m", parameters={"list": "a"})
        def off(): ScheduleManager().delete("News/Add")
        """,
    )
    with Site(site.config_file) as read, ScheduleManager(site.config_file) as saved:
        features.activate(read, "news", "ann")
        assert saved.get("News/Add").problem is None
        features.deactivate(read, "news", "ann")
        assert saved.list() == []


def test_under_testing_nothing_reaches_the_real_store(site):
    def subscribe():
        ScheduleManager().save("Tenants/7/Digest", command="Digest", schedule="1h")

    assert testing.call(subscribe).schedules == {"Tenants/7/Digest": {"Command": "Digest", "Schedule": "1h"}}
    with ScheduleManager(site.config_file) as saved:
        with testing.isolated() as isolated:
            saved.save("A", **DAILY)
            assert list(isolated.schedules) == ["A"] and saved.get("A").status == "waiting"
        assert saved.list() == []


def test_the_listing_follows_saves_and_stays_in_the_order_of_the_tree(site, world):
    site.schedule("T/File")
    assert len(world.site.listing.in_order) == 1
    for path in ("T/7/B", "T/7-1/A", "T/7/x/A", "T/7", "T/8/A", "T/7/A", "T/70/A"):
        world.saved.save(path, **DAILY)
        world.site.refresh()
    world.saved.save("T/7/B", **DAILY, enabled=False)
    world.saved.delete("T/8/A")
    world.site.refresh()

    def paths(some):
        return [each.path.removeprefix(f"{ROOT}/T/") for each in some]

    in_order = world.site.listing.in_order
    assert paths(in_order) == ["7", "File", "7/A", "7/B", "7/x/A", "7-1/A", "70/A"]
    assert paths(world.site.listing.below(f"{ROOT}/t/7")) == ["7", "7/A", "7/B", "7/x/A"]
    assert list(listing.subfolders(in_order)) == [
        (f"{ROOT}/T/{name}", n) for name, n in (("7", 3), ("7-1", 1), ("70", 1))
    ]
    schedules.switch(world.site, "T/70/", enabled=False, who="ann")
    assert paths(schedules.with_status(world.site, in_order, "disabled")) == ["7/B", "70/A"]
