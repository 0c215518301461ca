"""What the pages say is so: about folders, chains, periods, work items and the audit."""

import html
import re
from datetime import UTC, datetime, timedelta

import pytest

from tasktree import JobManager, WorkQueue
from tasktree.site import Site
from tasktree.site.health import servers
from tasktree.site.runs import jobs
from tasktree.store.tables import work_items
from tests.admin.pages import field, serve
from tests.harness import wait_for


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page)).split())


def test_what_a_disabled_folder_keeps_off_is_said_and_marked(site):
    site.schedule("Night/Extract", "daily at 02:00")
    site.schedule("Load", None, After="Extract")
    pages = serve(site).log_in()
    assert "It then comes on by itself" in pages.get("schedule", name="Extract")
    pages.post("schedules/disable", name="Night/")
    assert "/Schedules/Night disabled" in words(pages.get("schedules"))
    assert "after Extract no run yet" in words(pages.get("schedule", name="Load"))
    assert re.search(r"Chain Extract .*02:00 disabled", words(pages.get("schedule", name="Load")))
    for _ in ("while it is off", "after it was enabled by itself"):
        pages.post("schedules/disable", name="Extract", until="in 1h")
        page = words(pages.get("schedule", name="Extract"))
        assert "the folder Night is disabled too, and keeps it off until it is enabled" in page
        assert "comes on by itself" not in page
        pages.post("schedules/enable", name="Extract")


@pytest.mark.slow
def test_a_function_that_code_starts_is_not_described_as_a_schedule(site):
    with JobManager(site.config_file) as manager:
        handle = manager.start(html.escape, parameters=["a"]).handle
    site.once()
    pages = serve(site).log_in()
    page = words(pages.get("schedule", name="html.escape"))
    assert "when code starts it" in page and "Its jobs wait until then" in page
    assert not re.search("agent's interval|only by hand|Overlap|Catch up|Next run", page)
    listed = words(pages.get("schedules"))
    assert "Functions that code starts" in listed and "Agents in the config" not in listed
    assert "with no arguments?" in field(pages.get("schedules"), "ask")
    assert "Source code" in words(pages.get(f"jobs/{handle}").replace("<dd>", " "))


def test_the_preview_of_a_rule_shows_what_it_does_to_the_steps_behind(site):
    orders = site.schedule("Orders", "daily at 02:00")
    site.schedule("Customers", "daily at 02:00")
    site.schedule("Join", None, After=["Orders", "Customers"])
    site.schedule("Mail", None, After="Join")
    site.schedule("Count", None, After="Orders")
    site.schedule("Tidy", "daily at 02:30", After="Orders")
    pages = serve(site).log_in()

    def preview(name, rule):
        return words(pages.get("schedule/preview", name=name, rule=rule))

    said = preview("Orders", "daily at 03:00")
    assert "Join becomes invalid, and will not run. After: Orders (daily at 03:00) and Customers" in said
    assert "Mail will not run either" in said and "Tidy gets a warning" in said
    assert re.search("Count follows it, and so also runs [^.]*03:00", said)
    assert "Join" not in preview("Orders", "daily at 02:00")
    assert [row["problem"] for row in pages.api.get("/api/schedules").json()] == [None] * 6

    form = {
        "name": "Orders",
        "rule": "daily at 03:00",
        "version": field(pages.get("schedule", name="Orders"), "version"),
    }
    question = pages.post("schedule", 200, **form).text
    assert "Join will be invalid" in question and "02:00" in orders.read_text()
    pages.post("schedule", **form, confirmed=field(question, "confirmed"))
    assert "Join becomes valid again" in preview("Customers", "daily at 03:00")


def test_finished_jobs_show_their_due_times_and_a_wrong_period_is_kept(site):
    site.schedule("Nightly", "2020-01-01|2020-12-31|127|@02:00")
    site.cli("run", "Nightly", "--from", "2020-03-01", "--to", "2020-03-02", "--yes")
    site.once()
    pages, now = serve(site).log_in(), datetime.now(UTC)
    since, until = (f"{now + timedelta(hours=hours):%H:%M}" for hours in (3, 2))  # 23 hours, which hold now.
    page = words(pages.get("jobs", since=since, until=until))
    assert "2020-03-01 02:00:00" in page and "2020-03-02 02:00:00" in page
    for wrong, said in (
        ({"since": "last nite"}, "Since: 'last nite' is"),
        ({"since": "today", "until": "3d ago"}, "earlier"),
    ):
        page = pages.get("jobs", 400, q="night", **wrong)
        assert said in words(page) and "No such job" not in page
        assert (field(page, "q"), f'value="{wrong["since"]}"' in page) == ("night", True)


def test_a_work_items_page_says_when_it_is_tried_and_what_became_of_it(site):
    site.code("def Resize(work_item): pass")
    site.task("Resize", "0 0 1 1 *", Work_item_type="resize")
    with WorkQueue(site.config_file) as queue:
        queue.add_many("resize", [1, 2])
    with Site(site.config_file) as opened, opened.writable_store().write() as tx:
        tx.connection.execute(work_items.update().values(state="set_aside", error="No such image"))
    pages = serve(site).log_in()
    first, second = (html.unescape(field(pages.get("work/item", id=each), "back")) for each in (1, 2))
    pages.post("work/retry", type="resize", id=1)
    page = words(pages.web.get(first).text)
    assert re.search(r"It will be tried at the next run of Resize: \d{4}-01-01 00:00", page)
    assert "The error of an earlier try" in page
    pages.post("work/drop", type="resize", id=2)
    site.cli("run", "Resize", "--wait")
    done, dropped = (pages.web.get(each).text for each in (first, second))
    assert "This item is done" in done and "No such image" not in done and re.search(r"disabled>Drop<", done)
    assert "is done" not in dropped and "dropped resize: item 2" in words(dropped)


def test_items_that_nothing_takes_are_dropped_together_but_only_those_counted(site, either_store):
    site.config(**either_store)
    with WorkQueue(site.config_file) as queue:
        queue.add_many("old", [1, 2, 3])
        queue.add("other", 4)
        pages = serve(site).log_in()
        assert "Drop all waiting: old" in pages.get("work")
        question = pages.post("work/drop-waiting", 200, type="old").text
        assert "Delete 3 waiting work items" in question
        queue.add("old", 5)
    pages.post(
        "work/drop-waiting", type="old", **{name: field(question, name) for name in ("last", "confirmed")}
    )
    assert [item["payload"] for item in pages.api.get("/api/work").json()] == [4, 5]


def test_the_audit_is_searched_and_leads_to_what_it_names(site):
    site.schedule("Team/Café, daily")
    site.schedule("Backup")
    pages = serve(site).log_in()
    pages.post("schedules/disable", name="Café, daily", until="in 1h")
    pages.post("schedules/disable", name="Team/")
    handle = pages.run("Backup")
    pages.post(f"jobs/{handle}/cancel")

    def found(search):
        links = re.findall(r'<td class="rule"><a href="([^"]*)"', pages.get("audit", q=search))
        return [re.search("<title>(.*) ·", pages.web.get(html.unescape(each)).text)[1] for each in links]

    assert found("") == ["Backup", "Backup", "Schedules", "Café, daily"]
    assert found("ann CAFE today") == ["Café, daily"]
    assert f'href="/sitecore/admin/jobs/{handle}"' in pages.get("audit", q="cancel")
    assert "No entry fits" in pages.get("audit", q="nobody")


@pytest.mark.slow
def test_counts_and_trouble_agree_between_pages_before_and_after_a_kill(site):
    site.config(server="web-1")
    site.schedule("Slow", None, "Held")
    pages = serve(site).log_in()
    handle = pages.run("Slow")
    with Site(site.config_file) as opened:
        as_queued = jobs.one(opened, handle)[0].job
        agent = site.start_agent()
        site.wait_for_notes("Slow")
        assert servers.current_availability(opened).waits_for(as_queued) == "nothing: it is starting"
    site.config(server="web-1", wokers="3")
    wait_for(lambda: "On web-1: The config is broken" in pages.get("overview"), pause=0.2)
    assert pages.get("overview").count("The config is broken") == 1

    site.config(server="web-1")
    agent.process.kill()
    wait_for(lambda: "0running, 1 unknown" in words(pages.get("overview")), pause=0.2)
    assert "0running, 1 unknown" in words(pages.get("jobs"))
    assert "`" not in pages.get("overview")
