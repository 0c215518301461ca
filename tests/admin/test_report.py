"""The Report page, the marks on owed runs, and the same through the API."""

import pytest
from playwright.sync_api import expect

from tasktree import JobManager, JobOptions
from tests.admin.pages import PASSWORD, follow, serve, serve_with_agent, submit
from tests.harness import wait_for


@pytest.fixture
def pages(site):
    """Two days of a backfill of Extract have failed and a third has not, and so has a job from code."""
    site.code(
        """
        def Extract(schedule):
            if schedule.due.day < 3 and not os.path.exists("mended"): raise OSError("<b>no data</b>")
        def charge():
            if not os.path.exists("mended"): raise RuntimeError("card service is down")
        """
    )
    site.command("Extract", Type="site_code.Extract")
    site.schedule("Extract", "0 2 1-3 3 *", Command="Extract")
    site.schedule("Load", None, After="Extract")
    served = serve_with_agent(site).log_in()
    site.cli(
        "run", "Extract", "--from", "2024-03-01", "--to", "2024-03-03", "--yes", "--chain", "--wait", code=1
    )
    with JobManager(site.config_file) as manager:
        served.charge = manager.start(JobOptions("Charge", type="site_code.charge"))
        assert served.charge.wait(30).outcome == "failed"
    return served


def owed(pages):
    return {row["task"]: row["owed"] for row in pages.api.get("/api/report").json() if row["owed"]}


def test_the_report_page_shows_what_is_owed_and_retries_it(site, pages, tab):
    tab.goto(f"{pages.root}/login")
    submit(tab.locator("[name=password]"), PASSWORD)
    expect(tab.locator("#trouble")).to_contain_text("Extract owes 2 runs")
    tab.goto(f"{pages.root}/sitecore/admin/schedule?name=Load")
    expect(tab.locator(".step .badge.owed")).to_have_text(["2 owed", "2 owed"])
    expect(tab.locator("td .badge.owed")).to_have_count(2)
    follow(tab.get_by_role("link", name="Report"))
    expect(tab.locator("main")).to_contain_text("2 owed: OSError: <b>no data</b>")
    follow(tab.get_by_role("button", name="Dismiss: site_code.charge"))
    follow(tab.get_by_role("button", name="Dismiss", exact=True))
    site.open_gate("mended")
    follow(tab.get_by_role("button", name="Retry all that is owed"))
    follow(tab.get_by_role("button", name="Queue 4 runs"))
    expect(tab.get_by_role("status").first).to_contain_text("Queued 4 runs again")
    wait_for(lambda: [row["done"] for row in pages.api.get("/api/report").json()] == [3, 3, 0])
    assert pages.api.get("/api/status").json() == []


def test_programs_see_and_settle_what_is_owed(site, pages):
    assert owed(pages) == {"Extract": 2, "Load": 2, "site_code.charge": 1}
    assert 'tasktree_owed_runs{task="site_code.charge"} 1.0' in pages.api.get("/metrics").text
    assert pages.api.get("/healthz?trouble").text == "trouble: failing owed\n"
    site.open_gate("mended")
    pages.charge.retry()
    assert (pages.charge.wait(30).outcome, pages.charge.dismiss()) == ("succeeded", False)
    assert pages.api.get("/healthz?trouble").status_code == 200
    assert len(pages.api.post("/api/retry?name=Extract&dry_run=true").json()) == 4
    assert pages.api.post("/api/dismiss?name=Extract").json() == {"count": 2}
    assert not owed(pages) and pages.api.post("/api/retry").json() == []
    assert pages.api.get("/api/report?name=Nobody").status_code == 404
    assert pages.api.get("/api/report?since=1h&until=2h").status_code == 400
    assert "ends before it begins" in pages.get("report", 400, since="1h", until="2h")


def test_the_pages_say_which_steps_of_a_chain_will_not_run(site):
    site.schedule("Extract", "daily at 02:00")
    site.schedule("Load", None, After="Extract", Enabled=False)
    site.schedule("Mail", None, After="Load")
    pages = serve(site).log_in()
    pages.post("schedules/run", name="Extract", chain="1")
    page = pages.get("report")
    assert "Extract and its chain were queued: 1 job. 2 steps will not run; Load: disabled." in page
    assert "No agent is up. Runs that fall due meanwhile" in page
