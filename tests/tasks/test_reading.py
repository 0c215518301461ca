import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tasktree.host import clock
from tasktree.planner import CatchUp, OnHoliday, Overlap, Situation, outlook
from tasktree.tasks.priority import Priority
from tasktree.tasks.schedule import Lock
from tests.tasks.sites import GUID, NOW, serialized


def test_the_defaults(site):
    s = site.schedule("Command: Work\nAsync:\nRetries: ' '\nTimeout: 00:00:00\n")
    assert (s.key, s.path) == (
        "master:/sitecore/system/tasks/schedules/s",
        "/sitecore/system/Tasks/Schedules/S",
    )
    assert (s.type, s.method, s.title, s.category, s.items) == ("shop.Work", None, "S", "schedule", "")
    assert (s.is_async, s.auto_remove, s.enabled, s.writes_last_run) == (False, False, True, False)
    assert (s.text, s.timing.recurrence, s.timeout, s.retries, s.retry_delay) == (None, None, None, 0, 10)
    assert (s.lock, s.notify_on, s.problems) == (
        Lock.JOB,
        {"failure", "recovery", "late", "stuck", "invalid", "owed", "at_risk", "overdue"},
        (),
    )


def test_a_list_of_rules(site):
    s = site.schedule("Command: Work\nSchedule:\n- weekdays at 02:00\n- '||Sat|@06:00'\n")
    assert (s.problems, s.timing.recurrence.words()) == ((), "Mon-Fri at 02:00; daily at 06:00, Sat")


def test_every_field_in_any_spelling(site):
    site.configure("mail: {host: localhost}\nnotifications: {Ops: 'json://localhost'}")
    s = site.schedule(
        f"id: {GUID.lower()}\ncommand: work\nSCHEDULE: 5m\nItems: [/content/A]\nlast_run: 2027-01-04 11:00\n"
        "async: YES\nAutoRemove: 1\nenabled: off\ntitle: 010\ncategory: c\ntime-zone: Europe/Paris\n"
        "Overlap: Queue\nCatchUp: none\nHolidays: US, 2027-02-01\nOn holiday: next\nPriority: below normal\n"
        "Timeout: 1h\nRetries: 3\nRetry delay: 1m\nProperties: {Some_Key: 01}\nNotify: OPS; A@b.org\n"
        "Notify on: [Success, late]\nLock: None\nServer: web-1\nMutex: m\nWork item type: resize\n"
    )
    assert s.problems == ()
    assert (s.key, s.id, s.text, s.items) == (f"master:{GUID}", GUID, "5m", ["/content/A"])
    assert (s.is_async, s.auto_remove, s.enabled, s.title, s.category) == (True, True, False, "010", "c")
    assert (s.zone, s.timing.file_last_run, s.writes_last_run) == (ZoneInfo("Europe/Paris"), NOW, True)
    assert (s.timing.overlap, s.timing.catch_up) == (Overlap.QUEUE, CatchUp.NONE)
    assert (len(s.timing.holidays.entries), s.timing.on_holiday) == (2, OnHoliday.NEXT)
    assert (s.priority, s.timeout, s.retries, s.retry_delay) == (Priority.BELOW_NORMAL, 3600, 3, 60)
    assert (s.properties, s.notify, s.notify_on) == (
        {"Some_Key": "01"},
        ("ops", "A@b.org"),
        {"success", "late"},
    )
    assert (s.lock, s.server, s.mutex, s.work_item_type) == (Lock.NONE, "web-1", "m", "resize")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("Schedule: 20190903|99990101|128|00:05:00", "128"),
        ("Schedule: [[a]]", "is a list"),
        ("Async: maybe", "maybe"),
        ("Schedule: \u201c@02:00\u201d", "quotes are curly"),
        ("Time zone: \u2018UTC\u2019", "quotes are curly"),
        ("Last run: yesterday", "yesterday"),
        ("Time zone: Mars/Base", "Mars/Base"),
        ("Overlap: qeue", "Did you mean queue?"),
        ("Priority: high", "AboveNormal, Highest"),
        ("Retries: -1", "'-1'"),
        ("Timeout: 30", "30"),
        ("Holidays: Atlantis", "Atlantis"),
        ("Properties: a=1", "must be a map"),
        ("Notify: opps", "'opps'"),
        ("Notify: ops slack://token", "'ops slack://...'"),
        pytest.param(f"Notify: {list(range(101))}", "more than 100", id="many-recipients"),
        ("Notify on: fail", "failure"),
        ("Items: /content/*[@a=", "@a="),
    ],
)
def test_a_bad_value_is_named_and_the_rest_is_kept(site, line, words):
    s = site.schedule(f"Command: Work\n{line}\nTitle: Kept\n")
    [problem] = s.problems
    assert (problem, problem.line, problem.file.name) == (s.error, 2, "S.yaml")
    assert problem.message.startswith(line.partition(":")[0] + ": ")
    assert words in problem.message
    assert (s.title, s.type) == ("Kept", "shop.Work")


def test_all_problems_come_at_once(site):
    s = site.schedule("Command: Wrok\nSchedule: x\nAsync: x\nEnabeld: no\n")
    assert [problem.line for problem in s.problems] == [1, 2, 3, 4]
    assert "Did you mean /sitecore/system/Tasks/Commands/Work?" in s.error.message


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        ("json://localhost/a?tag=x,y;z", ["json://localhost/a?tag=x,y;z"]),
        ("json://localhost/a, ntfy://b|ntfy://c", ["json://localhost/a", "ntfy://b", "ntfy://c"]),
        ("['mailto://localhost?to=a@b.org,c@d.org']", ["mailto://localhost?to=a@b.org,c@d.org"]),
    ],
)
def test_notify_takes_apprise_urls(site, text, entries):
    s = site.schedule(f"Command: Work\nNotify: {text}\n")
    assert (list(s.notify), s.problems) == (entries, ())


@pytest.mark.parametrize("url", ["json://me:hunter2@h", "slack://T0hunter2A/B/C", "json://h?token=hunter2"])
def test_a_secret_in_notify_is_a_warning_that_does_not_show_it(site, url):
    s = site.schedule(f"Command: Work\nNotify: {url}\n")
    [problem] = s.problems
    assert (s.notify, problem.severity) == ((url,), "warning")
    assert "password or token" in problem.message and "hunter2" not in problem.message
    assert "hunter2" not in site.schedule(f"Command: Work\nNotify: {url}: x\n").error.message


@pytest.mark.parametrize("null", ["null", "~"])
def test_a_bare_null_is_empty_in_a_known_field(site, null):
    names = [
        "ID",
        "Template",
        "Schedule",
        "Items",
        "Last run",
        "Async",
        "Properties",
        "Notify",
        "Mutex",
        "Mine",
    ]
    s = site.schedule("Command: Work\nTitle: 'null'\n" + "".join(f"{name}: {null}\n" for name in names))
    assert (s.problems, s.text, s.items, s.mutex, s.item.template) == ((), None, "", None, None)
    assert (s.title, s.item["Mine"], s.writes_last_run) == ("null", null, True)
    assert "is missing" in site.schedule(f"Command: {null}\n").error.message
    site.configure(f"workers: {null}\nmail: {null}\nscheduling: {{frequency: {null}}}")
    assert (site.settings().workers, site.settings().mail, site.settings().frequency) == (8, None, 300)


def test_an_address_without_mail_is_a_warning(site):
    s = site.schedule("Command: Work\nNotify: a@b.org\n")
    assert (s.error, s.notify, s.problems[0].severity) == (None, ("a@b.org",), "warning")


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("Asnyc: on", "Async"),
        ("Aync: on", "Async"),
        ("Sync: no", "Async"),
        ("Enabeld: no", "Enabled"),
        ("Enable: no", "Enabled"),
        ("Disabled: yes", "Enabled"),
        ("Shedule: 5m", "Schedule"),
        ("Schedules: 5m", "Schedule"),
        ("Schedual: 5m", "Schedule"),
        ("Item: /sitecore/content", "Items"),
        ("Itmes: x", "Items"),
        ("Last ran:", "Last run"),
        ("Timout: 5m", "Timeout"),
        ("Retry: 3", "Retries"),
        ("Retrys: 3", "Retries"),
        ("Notify to: a@b.org", "Notify on"),
        ("Holiday: US", "Holidays"),
        ("Lokc: None", "Lock"),
        ("Priorty: Lowest", "Priority"),
    ],
)
def test_a_near_miss_is_an_error(site, line, meant):
    [problem] = site.schedule(f"Command: Work\n{line}\n").problems
    assert (problem.line, problem.severity) == (2, "error")
    assert f"Did you mean {meant}?" in problem.message


def test_fields_of_ones_own_are_left_alone(site):
    names = (
        "Subject,To,Time,Times,Item,Item count,Item ID,Comment,Comments,Name,Notes,Owner,Block,Clock,"
        "Link,Tile,Service,Server 2,Schedule ID,Overlay,Entries,Replies,Notice,Type,Method,Text,Temp,"
        "Property,Country,Last name,Last row,Last sum,Time taken,Timer,Table,Label,Log,Local,"
        "Sender,_Async,__Enabled,IP,Terms,Company"
    )
    assert site.schedule("Command: Work\n" + names.replace(",", ": x\n") + ": x\n").problems == ()


def test_a_mistyped_command_field_does_not_hide_the_schedule(site):
    [problem] = site.schedule("Comand: Work\n").problems
    assert "Did you mean Command?" in problem.message


def test_sitecores_files_may_have_any_fields(site):
    fields = {"Command": "Work", "Asnyc": "1", "Last run": "00010101T000000Z"}
    s = site.schedule(serialized("/sitecore/system/Tasks/Schedules/S", GUID[1:-1], fields))
    assert (s.problems, s.timing.file_last_run) == ((), None)


def test_plain_agents_are_schedules(site):
    site.configure(
        "scheduling:\n  agents:\n    - {type: a.Trim, interval: 2d, parameters: {days: 30}}\n"
        "    - {name: Off, type: a.B, interval: 00:00:00}\n"
    )
    on, off = site.load().schedules.values()
    assert (on.key, on.path, on.kind, on.category) == ("agent:Trim", "agent:Trim", "agent", "agent")
    assert (on.method, on.parameters, on.is_async, on.enabled) == ("Run", ({"days": 30},), True, True)
    assert (on.timing.recurrence.interval, off.enabled) == (172800, False)
    assert on.digest != off.digest


@pytest.fixture
def sitecron(site):
    def job(**fields):
        site.configure("scheduling: {agents: [{schedule_root: /sitecore/system/Modules/Sitecron}]}")
        template = "7f2c8881-6ae4-48cf-a499-7745cc4b2eb2"
        site.write("job.yml", serialized("/sitecore/system/Modules/Sitecron/Job", template, fields))
        return site.load().find("Job")

    return job


def next_run(schedule):
    return clock.iso(outlook(schedule.timing, None, NOW, Situation(new_store=True)).next_run)


def test_a_sitecron_job_is_its_own_command(sitecron):
    s = sitecron(Type="A.B, A", CronExpression="0 30 2 1/1 * ? * ", Parameters="a=1&b=x%20y&c=", Disable="1")
    assert (s.kind, s.type, s.problems, s.is_async, s.enabled) == ("sitecron", "A.B, A", (), True, False)
    assert (s.command, s.properties) == (s.item, {"a": "1", "b": "x y", "c": ""})
    assert next_run(s) == "2027-01-05T02:30:00Z"


def test_a_sitecron_job_at_an_exact_time(sitecron):
    s = sitecron(Type="A.B", ExecuteExactlyAtDateTime="20270301T090000Z", ArchiveAfterExecution="1")
    assert (s.problems, s.auto_remove, next_run(s)) == ((), True, "2027-03-01T09:00:00Z")


def test_what_sitecron_refuses_is_invalid(sitecron):
    both = sitecron(Type="A.B", CronExpression="0 0 2 * * ?", ExecuteExactlyAtDateTime="20270301T090000Z")
    assert "beside CronExpression" in both.error.message
    assert sitecron(CronExpression="0 0 2 * * ?").error.message.startswith("Type: is missing")
    assert sitecron(Type="A.B", CronExpression="0 99 2 * * ?").error.message.startswith("CronExpression: ")


def test_real_sitecore_sites(site, shared):
    cases = json.loads((shared / "cases/sitecore.json").read_text())
    at = datetime.fromisoformat(cases["at"]).timestamp()
    for case in cases["schedules"]:
        site.configure(f"databases: {{master: {shared / 'sitecore' / case['folder']}}}")
        [s] = site.load().schedules.values()
        seen = outlook(s.timing, None, at, Situation(new_store=True))
        status = "invalid" if s.error else "expired" if seen.expired else "due" if seen.due else "waiting"
        assert case == {
            "folder": case["folder"],
            "path": s.path,
            "command": s.command.path if s.command is not None else None,
            "async": s.is_async,
            "status": status,
            "last_run": clock.iso(seen.last_run),
        }


def test_priorities_are_read_as_people_write_them():
    assert [Priority.parse(each.label.upper()) for each in Priority] == list(Priority)
    assert Priority.parse("above_normal").label == "AboveNormal"
    with pytest.raises(ValueError, match="Lowest, BelowNormal"):
        Priority.parse("urgent")


@pytest.mark.parametrize("line", ["Cron: 0 2 * * *", "interval: 5m", "CronExpression: 0 0 2 * * ?"])
def test_a_time_under_another_name_is_warned_of_unless_there_is_a_schedule(site, line):
    [problem] = site.schedule(f"Command: Work\n{line}\n").problems
    assert (problem.severity, problem.line) == ("warning", 2)
    assert "name the field Schedule" in problem.message
    assert site.schedule(f"Command: Work\nSchedule: 1h\n{line}\n").problems == ()
