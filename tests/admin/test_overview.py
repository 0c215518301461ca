"""Trouble of several kinds, mended from the first page alone."""

import re

from playwright.sync_api import expect

from tasktree import WorkQueue
from tests.admin.pages import PASSWORD, follow, serve, serve_with_agent, submit
from tests.harness import wait_for

CODE = """
def Report():
    assert os.path.exists(os.path.join(HOME, "mended")), "No data"

def Hang():
    while not current_job().cancel_requested:
        time.sleep(0.05)

def Resize(work_item):
    pass
"""


def test_each_entry_has_the_action_that_mends_it(site, tab):
    site.code(CODE)
    site.task("Report")
    site.task("Hang", None, Async="true", Stuck_after="1s")
    site.task("Resize", "on arrival", Work_item_type="resize")
    site.schedule("Wrong", "||128|1h")
    pages = serve_with_agent(site)
    pages.run("Hang", "running")
    pages.api.post("/api/schedules/Resize/disable?until=in 1h")
    with WorkQueue(site.config_file) as queue:
        queue.add("resize", 7)
    wait_for(lambda: site.history("Report"))
    pages.api.post("/api/servers/web-1/drain")
    kinds = ["no_agent", "invalid", "stuck", "failing", "unconsumed"]
    wait_for(lambda: [each["kind"] for each in pages.api.get("/api/status").json()] == kinds, pause=0.2)

    tab.goto(pages.root)
    submit(tab.get_by_label("Password"), PASSWORD)
    expect(tab.locator("#trouble .badge")).to_have_text([kind.replace("_", " ") for kind in kinds])
    assert "`tasktree" not in tab.locator("main").inner_text()
    site.open_gate("mended")
    tab.on("dialog", lambda dialog: dialog.accept())
    for action in ("Resume web-1", "Disable: Wrong", "Cancel: Hang", "Enable: Resize", "Run again: Report"):
        follow(tab.get_by_role("button", name=action))
    tab.goto(f"{pages.root}/?refresh=1")
    expect(tab.get_by_text("All is well.")).to_be_visible()
    site.config(wokers="3")
    expect(tab.locator("#trouble")).to_contain_text("The config is broken")


def open_page(tab, pages, page):
    tab.request.post(f"{pages.root}/login", form={"password": PASSWORD}, max_redirects=0)
    tab.goto(f"{pages.root}/sitecore/admin/{page}?refresh=1")


def test_an_alarm_shows_while_the_pointer_holds_the_page_still(site, tab):
    site.code(CODE)
    site.task("Report", None)
    own = serve_with_agent(site)
    apart, other_tab = serve(site), tab.context.browser.new_page()
    open_page(tab, apart, "overview")
    card, well = tab.locator(".figure").first, tab.get_by_text("All is well.")
    expect(well).to_be_visible()
    card.hover()
    box = card.bounding_box()
    own.run("Report")
    expect(tab.locator("#alarm")).to_contain_text("No data")
    expect(well).to_be_hidden()
    assert card.bounding_box() == box

    own.api.post("/api/schedules/Report/disable")
    expect(well).to_be_visible()
    expect(tab.locator("#alarm")).to_be_hidden()
    open_page(other_tab, own, "overview")
    open_page(tab, apart, "jobs")
    card.hover()
    box = card.bounding_box()
    own.process.process.kill()
    expect(tab.locator("#alarm")).to_contain_text("No agent is alive")
    expect(tab.locator("#alarm")).to_be_in_viewport()
    assert card.bounding_box() == box
    expect(other_tab.get_by_text("The agent may be down.", exact=True)).to_be_visible()
    expect(other_tab.get_by_text("All is well.")).to_be_hidden()
    other_tab.close()


def test_a_remedy_that_is_under_way_is_shown_in_its_row(site):
    site.code(CODE)
    site.task("Report", None)
    site.schedule("Deaf", None, "Held", Async="true", Stuck_after="1s")
    pages = serve_with_agent(site).log_in()
    stuck, failed = pages.run("Deaf", "running"), pages.run("Report")
    wait_for(
        lambda: [each["kind"] for each in pages.api.get("/api/status").json()] == ["stuck", "failing"],
        pause=0.2,
    )
    pages.api.post("/api/servers/web-1/drain")
    pages.post(f"jobs/{stuck}/cancel")
    pages.run("Report")
    page = pages.get("overview").partition('id="trouble"')[2]
    assert "It has been asked to stop" in page and "Cancel: Deaf" not in page
    assert "Run again: Report" not in page and "Another try is under way" in page
    pages.post(f"jobs/{failed}/again", stay=1)
    assert "Report was queued again" in (page := pages.get("overview")) and "Run again: Report" not in page
    assert re.search(rf"Being run again.*{failed}.*It waits for web-1, which is drained", page, re.S)
