"""The agent starts what is due, once, and leaves a record of everything else."""

import itertools
import re
import shutil
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness import wait_for


def ago(**span):
    return f"{datetime.now(UTC) - timedelta(**span):%Y%m%dT%H%M%SZ}"


def outcomes(site, name=None):
    return [row["outcome"] for row in site.history(name)]


def test_one_pass_runs_a_command_with_its_items_and_writes_last_run(site):
    site.code("""
        class Mailer:
            async def send_all(self, items, command, schedule):
                titles = [item["Title"] for item in items]
                note(titles=titles, to=command["to"], last=schedule.last_run, zone=schedule.due.tzinfo)
                items[0].add_child("Sent", Count=2)
                items[1].update(Title="Old news")
    """)
    site.command("Mail", Type="site_code.Mailer, Site", Method="SendAll", To="team")
    site.item("content/Home", Title="Home")
    news = site.item("content/News", Title="News", ID="{11111111-2222-3333-4444-555555555555}")
    text = "# Mail.\r\nCommand: Mail\r\nSchedule: 1h\r\nTime zone: Asia/Tokyo\r\nLast run: # kept\r\n"
    text += "Items: /sitecore/content/Home | 11111111-2222-3333-4444-555555555555\r\n"
    file = site.write("content/system/Tasks/Schedules/Mail.yaml", "")
    file.write_bytes(text.encode())
    site.once()
    site.once()
    (note,) = site.notes()
    assert (note["titles"], note["to"], note["last"], note["zone"]) == (
        ["Home", "News"],
        "team",
        None,
        "Asia/Tokyo",
    )
    (job,) = site.history()
    assert file.read_bytes().decode() == text.replace("run: #", f"run: {re.sub('[-:]', '', job['due'])} #")
    assert "Old news" in news.read_text()
    assert "2" in (site.folder / "content/content/Home/Sent.yaml").read_text()


def test_runs_start_at_their_due_times_however_long_the_frequency(site):
    site.config(scheduling={"frequency": "1h"})
    untouched = site.schedule("Tick", "1s")
    before = untouched.read_bytes()
    agent = site.start_agent()
    site.wait_for_notes("Tick", 4)
    assert agent.stop() == 0
    rows = site.history() + [row for row in site.json("jobs") if row["state"] != "finished"]
    counts = [(int(datetime.fromisoformat(row["due"]).timestamp()), row["count"]) for row in rows]
    dues = sorted(due for first, count in counts for due in range(first, first + count))
    assert dues == list(range(dues[0], dues[-1] + 1))
    assert untouched.read_bytes() == before


@pytest.mark.slow
def test_two_agents_never_run_an_occurrence_twice(site):
    for number in range(20):
        site.schedule(f"S{number}", "1s", Async="on")
    agents = [site.start_agent(wait=False) for _ in range(2)]
    for agent in agents:
        agent.wait_for_log("Agent on")
    site.wait_for_notes(count=len(site.notes()) + 60)
    assert [agent.stop() for agent in agents] == [0, 0]
    runs = [(note["what"], note["due"]) for note in site.notes()]
    assert len(runs) == len(set(runs)) == outcomes(site).count("succeeded")


def test_sync_schedules_run_one_at_a_time_by_priority_then_path(site):
    site.code("""
        def step(items, command, schedule):
            note(schedule.name)
            time.sleep(0.02)
            note(schedule.name)
    """)
    site.command("Step", Type="site_code", Method="step")
    for name, priority in (("b", "Normal"), ("A", "Lowest"), ("C", "normal"), ("a2", ""), ("Z", "Highest")):
        site.schedule(name, Command="Step", Priority=priority)
    site.once()
    assert [name for name, _ in itertools.groupby(note["what"] for note in site.notes())] == [
        "Z",
        "a2",
        "b",
        "C",
        "A",
    ]


def test_a_sync_job_holds_up_sync_jobs_alone(site):
    site.schedule("A", Command="Held")
    site.schedule("B")
    site.schedule("C", Async="on")
    site.start_agent()
    site.wait_for_notes("A")
    wait_for(lambda: outcomes(site) == ["succeeded"])
    assert {note["what"] for note in site.notes()} == {"A", "C"}
    site.open_gate()
    site.wait_for_notes("B")


def test_no_more_jobs_run_at_once_than_there_are_workers(site):
    site.config(workers=2)
    for name in "ABC":
        site.schedule(name, Command="Held", Async="on")
    site.start_agent()
    site.wait_for_notes(count=2)
    assert [job["state"] for job in site.json("jobs")] == ["running", "running", "queued"]
    site.open_gate()
    assert len({note["pid"] for note in site.wait_for_notes(count=3)}) == 2


def test_a_job_that_is_replaced_is_asked_to_stop(site):
    site.code("""
        def Replace():
            note("Replace")
            while not current_job().cancel_requested:
                time.sleep(0.01)
    """)
    site.task("Replace", "2s", Overlap="replace", Async="on")
    site.start_agent()
    site.wait_for_notes("Replace", 2)
    assert {row["outcome"] for row in wait_for(site.history)} - {"skipped"} == {"cancelled"}


def test_catching_up_follows_each_schedules_policy(site):
    site.schedule("first")
    site.once()  # A new store would catch up once at most.
    for policy in ("once", "all", "none"):
        site.schedule(policy, "1h", Catch_up=policy, Last_run=ago(hours=3, minutes=30))
    site.schedule("seconds", "1s", Last_run=ago(days=3650))
    site.once()
    assert [len(site.notes(name)) for name in ("once", "all", "none", "seconds")] == [1, 3, 0, 1]
    dues = [note["due"] for note in site.notes("all")]
    assert dues == [dues[0], dues[0] + 3600, dues[0] + 7200]
    assert [(row["outcome"], row["count"]) for row in site.history("none")] == [("skipped", 3)]
    assert site.history("seconds")[-1]["count"] >= 3650 * 86400 - 1
    assert len(site.history("seconds")) == 2


def test_a_stale_last_run_repeats_nothing_and_points_to_run(site):
    site.schedule("Hourly", Last_run=(stale := ago(hours=2)))
    site.once()
    site.once()
    site.schedule("Hourly", Last_run=stale)
    assert "tasktree run" in site.once().stderr
    assert len(site.notes()) == 1


@pytest.mark.slow
def test_a_schedule_keeps_its_history_when_moved_or_given_an_id(site):
    file = site.schedule("Old")
    site.once()
    (folder := file.with_name("Folder")).mkdir()
    file = file.rename(folder / "New.yaml")
    site.once()
    file.write_text(file.read_text() + "ID: 11111111-2222-3333-4444-555555555555\n")
    site.once()
    assert (len(site.notes()), outcomes(site, "New")) == (1, ["succeeded"])
    shutil.copy(site.schedule("Twin"), file.with_name("Triplet.yaml"))
    site.once()
    assert len(site.notes()) == 3


def test_an_expired_schedule_goes_to_the_bin_and_comes_back_disabled(site):
    file = site.schedule("Over", "20200101|20200102|127|1h", Auto_remove="on")
    child = site.item("system/Tasks/Schedules/Over/Notes", Text="stays")
    text = file.read_text()
    site.once()
    assert (file.exists(), child.exists()) == (False, True)
    site.cli("recycle", "restore", "Over")
    site.once()
    assert file.read_text() == text
    assert [row["status"] for row in site.json("list")] == ["disabled"]


def test_bad_input_stops_only_its_own_schedule(site):
    site.schedule("Bad", "||128|5m")
    site.command("Net", Type="Company.Tasks.Send, Company")
    site.schedule("Unported", Command="Net")
    site.schedule("Lost", Items="/sitecore/content/Nowhere")
    site.schedule("Good")
    assert re.search(r"Schedules/Bad\.yaml:2: Schedule: .*128", site.once(code=1).stderr)
    assert [note["what"] for note in site.notes()] == ["Good"]
    assert "`types`" in site.history("Unported")[0]["reason"]
    assert "/sitecore/content/Nowhere" in site.history("Lost")[0]["reason"]


def test_a_plain_agent_gets_its_parameters_and_remembers_its_timer(site, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "s3cret-value")
    site.code("""
        class Cleanup:
            def run(self, days_to_keep: int, token, code, dry_run=False):
                note(given=[days_to_keep, token, code, dry_run])
                raise ValueError(token)
    """)
    parameters = {"DaysToKeep": 30, "token": "${API_TOKEN}", "code": "007", "dry_run": "yes"}
    agent = {"name": "Cleanup", "type": "site_code.Cleanup", "interval": "04:00:00", "parameters": parameters}
    site.config(scheduling={"agents": [agent, {**agent, "name": "Off", "interval": "00:00:00"}]})
    log = site.once(code=1).stderr
    site.once()
    assert [note["given"] for note in site.notes()] == [[30, "s3cret-value", "007", True]]
    assert "s3cret" not in log
    assert not any(b"s3cret" in file.read_bytes() for file in (site.folder / ".tasktree").glob("*.db"))


def test_frequency_zero_schedules_nothing_but_serves_jobs(site):
    site.config(scheduling={"frequency": "00:00:00"})
    site.schedule("A", "1s")
    site.start_agent()
    site.cli("run", "A", "--wait")
    assert [row["due"] for row in site.history()] == [None]


def test_a_schedule_for_each_database_reads_its_items_there(site):
    site.config(databases={"master": "content", "web": "published"})
    site.code("def Each(items, command, schedule): note(schedule.database, title=items[0]['Title'])")
    site.item("content/Home", Title="draft")
    site.write("published/content/Home.yaml", "Title: live")
    site.task("Each", Lock="ContentDatabase", Items="/sitecore/content/Home")
    site.schedule("Everywhere", Lock="None")
    site.schedule("Elsewhere", Server="another")
    site.once()
    seen = sorted((note["what"], note.get("title")) for note in site.notes())
    assert seen == [("Everywhere", None), ("master", "draft"), ("web", "live")]


def test_sitecores_own_files_run_unedited_and_get_their_last_run(site, shared):
    tree = shutil.copytree(shared / "sitecore/yml/scheduled-publishing", site.folder / "tree")
    for path in (tree, *tree.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    file = tree / "SystemTaskSchedules/ScheduledPublishTask.yml"
    before = file.read_bytes()
    site.code("class Publish:\n    def run(self, items, command, schedule): note(last=schedule.last_run)")
    site.config(
        databases={"master": "tree"},
        types={"ScheduledPublish.Commands.ScheduledPublishCommand": "site_code.Publish"},
    )
    site.start_agent()
    assert site.wait_for_notes()[0]["last"] == "2021-12-03 19:30:17+00:00"
    wait_for(lambda: file.read_bytes() != before)
    due = wait_for(lambda: [row["due"] for row in site.history() if row["outcome"] == "succeeded"])[0]
    assert file.read_bytes() == before.replace(b"20211203T193017Z", re.sub("[-:]", "", due).encode(), 1)
    assert abs(datetime.fromisoformat(due).timestamp() - time.time()) < 120


def test_a_file_that_cannot_be_written_costs_one_log_line(site):
    site.config(scheduling={"frequency": "1s"})
    site.schedule("A", "1s", Last_run="").chmod(0o444)
    agent = site.start_agent()
    site.wait_for_notes(count=3)
    agent.stop()
    assert agent.log.count("Last run cannot be written") == 1
