"""Trouble of several kinds, mended from the first page alone."""

from playwright.sync_api import expect

from tasktree import WorkQueue
from tests.admin.pages import PASSWORD, serve_with_agent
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
    site.task("Resize", None, Work_item_type="resize")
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
    tab.get_by_label("Password").fill(PASSWORD)
    tab.keyboard.press("Enter")
    expect(tab.locator("#trouble .badge")).to_have_text([kind.replace("_", " ") for kind in kinds])
    assert "`tasktree" not in tab.locator("main").inner_text()
    site.open_gate("mended")
    tab.on("dialog", lambda dialog: dialog.accept())
    for action in ("Resume web-1", "Disable: Wrong", "Cancel: Hang", "Enable: Resize", "Run again: Report"):
        with tab.expect_navigation():
            tab.get_by_role("button", name=action).click()
    tab.goto(f"{pages.root}/?refresh=1")
    expect(tab.get_by_text("All is well.")).to_be_visible()
    site.config(wokers="3")
    expect(tab.locator("#trouble")).to_contain_text("The config is broken")
