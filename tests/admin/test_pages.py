import html
import re
from datetime import UTC, datetime, timedelta

import pytest

from tasktree import JobManager, JobOptions, WorkQueue
from tasktree.admin.pages.schedule import EXAMPLES
from tasktree.admin.rendering import for_pages
from tasktree.site import Site
from tasktree.store.tables import work_items
from tests.admin.pages import field, serve
from tests.harness import wait_for

FILE = """\
# Nightly, please.\r
Command:   Record\r
Schedule: 1h   # was 2h\r
Last run:\r
"""


def test_saving_a_rule_changes_that_line_alone_and_never_a_newer_file(site):
    file = site.write("content/system/Tasks/Schedules/Backup.yaml", FILE)
    pages = serve(site).log_in()
    version = field(pages.get("schedule", name="Backup"), "version")
    site.once()  # The agent's own write of Last run is no conflict.
    before = file.read_bytes()
    assert re.search(rb"Last run: \d{8}T", before)
    assert "days is 128" in pages.post("schedule", 400, name="Backup", version=version, rule="||128|1h").text
    pages.post("schedule", 400, name="Backup", version=version, rule="2h\nCommand: Held")
    pages.post("schedule", 400, name="Backup", version=version)
    assert file.read_bytes() == before

    pages.post("schedule", name="Backup", version=version, rule="daily at 02:00", Command="Held", Type="os")
    assert file.read_bytes() == before.replace(b"1h", b"daily at 02:00")
    assert "1h → daily at 02:00" in pages.get("audit")

    version = field(pages.get("schedule", name="Backup"), "version")
    file.write_bytes(edited := file.read_bytes() + b"# Mine.\r\n")
    refusal = pages.post("schedule", 409, name="Backup", version=version, rule="*/5 * * * *").text
    assert "was changed meanwhile" in refusal and field(refusal, "rule") == "*/5 * * * *"
    assert file.read_bytes() == edited
    pages.post("schedule", name="Backup", version=field(refusal, "version"), rule="*/5 * * * *")
    assert pages.api.get("/api/schedules").json()[0]["schedule"] == "*/5 * * * *"

    file = site.write(
        file, listed := "Command: Record\nSchedule:\n  - daily at 02:00  # Early.\n  - daily at 14:00\n"
    )
    version = field(pages.get("schedule", name="Backup"), "version")
    assert "has comments" in pages.post("schedule", 409, name="Backup", version=version, rule="1h").text
    pages.post("schedule", name="Backup", version=version, rule="daily at 03:00; daily at 14:00")
    assert file.read_text() == listed.replace("02:00", "03:00")


def test_the_pages_follow_the_tree_and_the_config(site):
    pages = serve(site).log_in()
    assert "There are no schedules yet" in pages.get("schedules")
    assert "No agent is alive" in pages.get("jobs")
    site.schedule("Fine", "daily at 02:00")
    site.schedule("Wrong", "||128|1h")
    site.write("content/system/Tasks/Schedules/Unreadable.yaml", "Schedule: */5 * * * *\n")
    site.write("content/system/Tasks/Schedules/bad-\udcff.yaml", "Command: Record\n")
    wait_for(lambda: "Wrong.yaml:2: Schedule: days is 128" in pages.get("schedules"))
    assert "Fine" not in pages.get("schedules", status="invalid")
    for link in re.findall(r'href="(/sitecore/admin/schedule\?[^"]*)"', pages.get("schedules")):
        assert pages.web.get(link).status_code == 200
    assert "cannot be read" in pages.get("schedule", name="Unreadable")
    assert pages.api.get("/metrics").status_code == pages.api.get("/api/schedules").status_code == 200

    site.config(
        time_zone="Asia/Tokyo", scheduling={"agents": [{"name": "Tidy", "type": "x", "interval": "1h"}]}
    )
    page = pages.get("schedules")
    assert "times in Asia/Tokyo" in page and "Tidy" in page and "Fine never runs" in page
    pages.post("schedule", 409, name="Tidy", rule="2h")
    site.config(wokers="3")
    page = pages.get("schedules")
    assert "The config is broken" in page and "wokers" in page and "Tidy" in page


def test_long_lists_come_in_pages_and_folders_switch_as_one(site):
    for number in range(120):
        site.schedule(f"{'AB'[number % 2]}/S{number:03}")
    with JobManager(site.config_file) as manager:
        for number in range(30):
            manager.start(JobOptions(name=f"Import {number:02}", type="site_code", method="note"))
    pages = serve(site).log_in()
    first, second = (re.findall(r">(S\d+)</a>", pages.get("schedules", start=start)) for start in (0, 100))
    assert (len(first), len({*first, *second})) == (100, 120)
    assert re.findall(r">(Import \d+)<", pages.get("jobs", queued=25)) == [
        f"Import {n}" for n in range(25, 30)
    ]
    assert re.findall(r">(Import \d+)<", pages.get("jobs", q="import 07")) == ["Import 07"]
    pages.post("schedules/disable", name="/sitecore/system/Tasks/Schedules/B")
    page = pages.get("schedules", status="disabled")
    assert "60 schedules are disabled" in page and "S001" in page and "S000" not in page
    assert "1–50 of 60" in pages.get("forecast")  # noqa: RUF001 (a range)


def test_work_items_are_retried_and_features_turned(site):
    site.write("features/digest/feature.yaml", "Title: Daily digest\n")
    site.write("features/digest/content/system/Tasks/Schedules/Digest.yaml", "Command: Record\n")
    with WorkQueue(site.config_file) as queue:
        queue.add_many("resize", [{"id": 7}, {"id": 8}])
    with Site(site.config_file) as opened, opened.writable_store().write() as tx:
        tx.connection.execute(work_items.update().values(state="set_aside", error="No such image"))
    pages = serve(site).log_in()
    assert pages.get("work").count("No such image") == 2
    question = pages.post("work/retry", 200, type="resize", id=1).text
    assert "No schedule takes work items of type resize" in question
    pages.post("work/retry", type="resize", id=1, confirmed=field(question, "confirmed"))
    assert (
        "Nothing was retried"
        in pages.post("work/retry", 409, type="resize", id=1, confirmed=field(question, "confirmed")).text
    )
    for unreadable in (
        {"files": {"type": (None, "other")}},
        {"data": {"typ": "other"}},
        {"data": {"id": ""}},
        {"json": {"type": None}},
        {"json": {"type": ["other"]}},
        {"json": [2]},
        {"params": [("id", 9), ("id", 2)]},
    ):
        assert pages.api.post("/api/work/retry", **unreadable).status_code == 400, unreadable
    assert pages.api.post("/api/work/drop").status_code == 400
    assert [item["payload"] for item in pages.api.get("/api/work?state=set_aside").json()] == [{"id": 8}]
    assert pages.api.post("/api/work/retry", json={"type": "resize"}).json() == {"count": 1}
    assert pages.api.post("/api/work/drop?id=2").json() == {"count": 1}

    assert re.search(r"Digest\s+<span[^>]*>only by hand", pages.get("features"))
    pages.post("features/activate", name="digest")
    assert "Deactivate: Daily digest" in pages.get("features") and ">Digest</a>" in pages.get("features")
    assert "read-only" in pages.get("schedule", name="Digest")
    assert pages.api.post("/api/features/digest/deactivate").json()[0]["active"] is False
    pages.get("schedule", 404, name="Digest")
    assert re.findall(r"(\w+) at 127.0.0.1", pages.get("audit")) == ["API", "Ann", "API", "API", "Ann"]
    assert "resize: item 2" in pages.get("audit") and "feature digest" in pages.get("audit")


def test_every_example_is_a_rule_and_no_message_names_a_command(still):
    for rule in EXAMPLES:
        assert still.get("schedule/preview", name="Backup", rule=rule).count("<li>") == 5, rule
    assert "The Schedules page shows" in still.get("schedule", 404, name="Nothing like it")
    assert "`tasktree" not in still.get("jobs/0123456789", 404)


def test_a_backfill_of_a_bad_range_says_why_and_runs_nothing(still):
    for first, last, cause in (
        ("", "", "Give the start"),
        ("soon", "", "is not a time"),
        ("today", "3d ago", "ends before it starts"),
        ("2020-01-01 03:00", "2020-01-01 04:00", "no occurrence"),
    ):
        assert cause in still.post("schedules/backfill", 400, name="Backup", to=last, **{"from": first}).text
    question = still.post(
        "schedules/backfill", 200, name="Backup", to="2020-01-02", **{"from": "2020-01-01"}
    ).text
    wider = {"from": "2019-12-31", "to": field(question, "to"), "confirmed": field(question, "confirmed")}
    assert "Queue 3 runs" in still.post("schedules/backfill", 200, name="Backup", **wider).text
    assert still.api.get("/api/jobs").json() == []


@pytest.mark.slow
def test_why_takes_the_command_lines_times_and_the_banner_knows_a_single_pass(site):
    site.schedule("Nightly", "daily at 23:59", Time_zone="Asia/Tokyo")
    site.schedule("Slow", "1h", "Held")
    site.schedule("Åpne café", None)
    pages = serve(site).log_in()
    once = site.start_agent("--once", wait=False)
    site.wait_for_notes("Slow")
    assert 'class="banner' not in pages.get("banners").partition("</main>")[0]
    site.open_gate()
    assert once.process.wait(60) == 0
    assert "The last pass of" in pages.get("banners") and "No agent is alive" not in pages.get("jobs")
    for at in ("23:59", "yesterday"):
        said = for_pages(site.json("why", "Nightly", "--at", at)["text"])
        assert said in html.unescape(pages.get("schedule", name="Nightly", at=at))
    assert "`tasktree" not in pages.get("schedule", name="Åpne café")
    assert re.findall(r'Run now: ([^"]*)', pages.get("schedules", q="CAFE apne")) == ["Åpne café"]
    pages.run("Slow")
    assert "an agent; none is alive" in pages.get("jobs")


def test_skipped_occurrences_can_be_backfilled_from_their_record(site):
    last_run = f"{datetime.now(UTC) - timedelta(days=3):%Y%m%dT%H%M%SZ}"
    site.schedule("Hourly", "0 * * * *", Last_run=last_run)
    site.once()
    (skipped,) = (job for job in site.history() if job["outcome"] == "skipped")
    pages = serve(site).log_in()
    address = re.search(r'action="([^"]*/backfill[^"]*)"', pages.get(f"jobs/{skipped['handle']}"))[1]
    assert (
        f"Queue {skipped['count']} runs"
        in pages.web.post(html.unescape(address), data={"csrf": pages.csrf}).text
    )
    pages.post(f"jobs/{skipped['handle']}/again")
    assert [job["verdict"] for job in site.json("jobs") if job["state"] == "queued"] == ["pending"]


@pytest.mark.slow
def test_the_forecast_of_a_busy_site_reaches_tonight(site):
    for number in range(200):
        site.schedule(f"Often {number}", "*/5 * * * *", Async="true")
    hour = (datetime.now(UTC).hour - 1) % 24
    site.schedule("Nightly", f"daily at {hour:02}:30")
    pages = serve(site).log_in()
    page = pages.get("forecast", q="nightly")
    assert re.findall(r'<line class="bar runs".*<title>\w+ (.*)</title>', page) == [f"{hour:02}:30: 1 run"]
    assert "Cut short" not in page
    assert re.search(
        r'class="bar runs gaps".*: 28\d runs<', pages.get("forecast", q="often 199", period="24h")
    )
