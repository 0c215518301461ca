"""An operator's tasks in a real browser. The tests share one site, and each has schedules of its own."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tasktree import WorkQueue
from tests.admin.pages import PAGES, PASSWORD, follow, next_page, serve_with_agent, submit
from tests.harness import TestSite, wait_for

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
CODE = f"""
def Import():
    current_job().progress(40, total=200)
    for number in range(200):
        current_job().message({MARKUP!r})
    os.write(1, b"\\x1b[31m10% of it\\r50% \\xc3")
    hold("more")
    os.write(1, b"\\xb8\\r99%\\n")
    hold("imported")

def Bad(schedule):
    note("Bad", due=schedule.due.timestamp())
    try:
        raise ExceptionGroup("several", [KeyError("first cause")])
    except Exception as error:
        raise ValueError({MARKUP!r}) from error

def Resize(work_item):
    if not os.path.exists(os.path.join(HOME, "mended")):
        raise OSError("No such image")
    note("resized")

def Slow():
    try:
        1 / 0
    except Exception:
        __import__("traceback").print_exc()
    time.sleep(60)

def Archive(days: int, label, sizes, shell="", hidden=1):
    note("Archive", given=[days, label, sizes])

def Transform():
    assert os.path.exists(os.path.join(HOME, "transformable"))

def stay(schedule):
    while not (current_job().cancel_requested or os.path.exists(os.path.join(HOME, schedule.name))):
        time.sleep(0.05)
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    site = TestSite(tmp_path_factory.mktemp("shop"))
    site.code(CODE)
    site.command("Stay", Type="site_code", Method="stay")
    site.task("Import", None, Title=f"Import {MARKUP}", Async="true")
    site.task("Bad", "2020-01-01|2020-12-31|127|@02:00", Time_zone="Asia/Tokyo")
    site.task("Slow", None, Timeout="1s")
    site.task("Archive", None, Parameters={"days": 14, "label": "7", "sizes": [1, 2], "shell": "true"})
    site.schedule("Line", None, Command=None, Shell="true", Parameters={"Shell": "true", "Input": "a"})
    site.schedule("Extract", "0 0 29 2 *")
    site.task("Transform", None, After="Extract")
    site.schedule("Load", None, After="Transform")
    site.task("Resize", None, Work_item_type="resize")
    for name in ("First", "Second"):
        site.schedule(name, None, "Stay", Async="true")
    for name in ("Twice", "Dropped", "Found", "Team/Inner/Off", "Parent", "Parent/Child"):
        site.schedule(name, None)
    site.schedule("Edited", "0 0 1 1 *")
    site.schedule("Wrong", "||128|1h")
    site.pages = serve_with_agent(site).log_in()
    yield site
    site.close()


@pytest.fixture
def go(shop, tab):
    """Opens a page, logged in."""
    tab.request.post(f"{shop.pages.root}/login", form={"password": PASSWORD}, max_redirects=0)
    return lambda page: tab.goto(f"{shop.pages.root}/sitecore/admin/{page}")


def button(tab, name):
    return tab.get_by_role("button", name=name)


def answer(tab, accept):
    """Answers the next question, and returns a list that then holds its text."""
    asked = []
    tab.once(
        "dialog",
        lambda dialog: (asked.append(dialog.message), dialog.accept() if accept else dialog.dismiss()),
    )
    return asked


def test_a_jobs_page_follows_it_to_its_end_while_text_is_selected(shop, tab, go):
    go("schedule?name=Import")
    follow(button(tab, "Run now"))
    expect(tab.get_by_text("40 of 200")).to_be_visible()
    expect(tab.locator("#log")).to_have_text(re.compile(r">\n50% of it$"))
    expect(tab.locator(".messages")).to_contain_text(MARKUP)
    expect(tab.locator("#log")).to_be_in_viewport()
    shop.open_gate("more")
    expect(tab.locator("#log")).to_have_text(re.compile(r">\n99% øf it\n$"))

    cancel = button(tab, "Cancel").bounding_box()
    tab.locator("#facts code").select_text()
    shop.open_gate("imported")
    expect(tab.locator("h1")).to_contain_text("succeeded")
    expect(button(tab, "Cancel")).to_be_disabled()
    assert button(tab, "Cancel").bounding_box() == cancel
    assert tab.url.endswith("/" + tab.evaluate("getSelection().toString()"))
    assert tab.locator("main img").count() == 0
    go("schedule?name=Import")
    expect(tab.locator("dt:text('Last run') + dd")).to_contain_text(re.compile("now|ago"))


@pytest.mark.parametrize("hold", ["hover", "focus"])
def test_cancel_stays_on_its_job_while_rows_change_and_asks_by_name(shop, tab, go, hold):
    (shop.folder / "First").unlink(missing_ok=True)
    first, second = (shop.pages.run(name, "running") for name in ("First", "Second"))
    go("jobs?refresh=1")
    cancel = button(tab, "Cancel: Second")
    getattr(cancel, hold)()
    box, elapsed = cancel.bounding_box(), tab.locator('[data-label="Running for"]').last
    expect(elapsed).not_to_have_text(elapsed.inner_text())  # What moves nothing goes on being refreshed.
    shop.open_gate("First")
    expect(tab.locator("#paused")).to_be_in_viewport()
    assert cancel.bounding_box() == box

    press = tab.mouse.click if hold == "hover" else lambda *_: tab.keyboard.press("Enter")
    asked = answer(tab, accept=False)
    press(box["x"] + 5, box["y"] + 5)
    assert asked == [f"Cancel Second (job {second})?"] and shop.pages.job(second)["state"] == "running"
    answer(tab, accept=True)
    press(box["x"] + 5, box["y"] + 5)
    expect(tab.get_by_role("status").first).to_contain_text(f"Second ({second})")
    assert [shop.pages.outcome(each) for each in (first, second)] == ["succeeded", "cancelled"]


def test_a_form_that_is_sent_twice_acts_once(shop, tab, go):
    go("schedule?name=Twice")
    form = button(tab, "Run now").locator("..")
    address, fields = form.evaluate("form => [form.action, Object.fromEntries(new FormData(form))]")
    client = shop.pages.client(cookies={each["name"]: each["value"] for each in tab.context.cookies()})
    with ThreadPoolExecutor() as pool:  # As over a slow link, where the first click has no answer yet.
        (place,) = set(pool.map(lambda _: client.post(address, data=fields).headers["location"], range(2)))
    follow(button(tab, "Run now"))
    expect(tab).to_have_url(shop.pages.root + place)
    expect(tab.get_by_text("Twice was queued.")).to_be_visible()
    assert len(shop.pages.api.get("/api/jobs?schedule=Twice").json()) == 1
    shop.pages.outcome(place.rpartition("/")[2])
    tab.go_back()
    follow(button(tab, "Run now"))
    shop.wait_for_notes("Twice", 2)


def test_a_backfill_shows_its_count_first_and_run_again_keeps_the_due_time(shop, tab, go):
    go("schedule?name=Bad")
    tab.get_by_label("From").fill("2020-03-01")
    submit(tab.get_by_label("To", exact=True), "2020-03-02")
    expect(tab.get_by_text("due from 2020-03-01 02:00 JST to 2020-03-02 02:00 JST")).to_be_visible()
    assert shop.pages.api.get("/api/jobs?schedule=Bad").json() == []
    follow(button(tab, "Queue 2 runs"))
    first, second = (note["due"] for note in shop.wait_for_notes("Bad", 2))
    assert second - first == 86400
    wait_for(lambda: len(shop.history("Bad")) == 2)
    tab.reload()
    shop.pages.get("jobs")  # So that the failure is in the counts of the day before it is run again.
    follow(tab.get_by_role("row").filter(has_text="2020-03-01 02:00:00 JST").get_by_role("link"))
    expect(tab.locator(".traceback")).to_contain_text(
        re.compile(f"first cause.*direct cause.*{re.escape(MARKUP)}", re.S)
    )
    expect(tab.locator("#facts")).to_contain_text(
        re.compile(r"CPU time\s*\d.*Peak memory\s*[\d.]+ MiB", re.S)
    )
    handle = tab.url.rpartition("/")[2]
    follow(button(tab, "Run again"))
    expect(tab.get_by_text("for its time of 2020-03-01 02:00 JST")).to_be_visible()
    assert shop.wait_for_notes("Bad", 3)[2]["due"] == first
    assert shop.pages.outcome(handle) == "failed"
    assert "has been run again since" in shop.pages.post(f"jobs/{handle}/again", 409, attempt=1).text
    go("jobs?q=valueerror+BAD")
    expect(tab.locator("#finished tbody tr")).to_have_count(2)
    expect(tab.locator(".figure.bad b")).to_have_text(
        str(len(shop.pages.api.get("/api/jobs?outcome=failures").json()))
    )


def test_a_chain_is_drawn_and_retried_from_its_failed_step(shop, tab, go):
    go("schedule?name=Extract")
    follow(button(tab, "Run with its chain"))
    expect(tab.get_by_text("Extract and its chain were queued: 3 jobs.")).to_be_visible()
    wait_for(lambda: shop.history("Load"), pause=0.2)
    go("schedule?name=Load")
    expect(tab.locator("#chain .name")).to_have_text(
        [re.compile(each, re.S) for each in ("Extract", "Transform.*after Extract", "Load.*after Transform")]
    )
    expect(tab.locator("#chain .badge")).to_have_text(["succeeded", "failed", "1 owed", "skipped", "1 owed"])
    follow(tab.locator("#chain").get_by_role("link", name="skipped"))
    expect(button(tab, "Run again")).to_be_disabled()
    follow(tab.get_by_role("link", name="See its chain"))
    shop.open_gate("transformable")
    follow(button(tab, "Retry from Transform"))
    expect(tab.locator("#chain .badge")).to_have_text(["succeeded"] * 3)
    assert [len(shop.notes(name)) for name in ("Extract", "Load")] == [1, 1]


def test_a_run_takes_other_values_only_for_declared_parameters(shop, tab, go):
    go("schedule?name=Archive")
    submit(tab.get_by_label("days", exact=True), "soon")
    expect(tab.get_by_role("alert")).to_contain_text(re.compile("days.*soon.*Nothing was run"))
    expect(tab.get_by_label("days", exact=True)).to_have_value("soon")
    submit(tab.get_by_label("days", exact=True), "7")
    expect(tab.locator("#facts")).to_contain_text("days=7")
    assert [note["given"] for note in shop.wait_for_notes("Archive")] == [[7, "7", [1, 2]]]
    assert "Archive, with days=7<" in shop.pages.get("audit")
    for name, parameter in (
        ("Archive", "hidden"),
        ("Archive", "shell"),
        ("Line", "Shell"),
        ("Line", "Input"),
    ):
        refusal = shop.pages.post("schedules/run", 409, name=name, **{f"with.{parameter}": "false"})
        assert "that can be set here" in refusal.text
    assert "invalid" not in shop.pages.get("schedule", name="Line")


def test_a_traceback_that_the_job_handled_is_not_shown_as_its_own(shop):
    def page_with_the_traceback():
        """On a busy machine, a run's time may be up before it has printed anything."""
        handle = shop.pages.run("Slow")
        assert shop.pages.outcome(handle) == "timed_out"
        return "ZeroDivisionError" in (page := shop.pages.get(f"jobs/{handle}")) and page

    assert "ZeroDivisionError" not in wait_for(page_with_the_traceback).partition('id="log"')[0]


def test_an_invalid_first_try_does_not_let_the_second_overwrite_an_edit(shop, tab, go):
    go("schedule?name=Edited")
    file = shop.schedule("Edited", "0 0 2 1 *")
    tab.locator("#rule").fill("weekly at Fry 22:00")
    expect(tab.locator("#preview .error")).to_be_visible()
    with next_page(tab):
        tab.keyboard.press("Enter")
    expect(tab.get_by_text("not a valid rule")).to_be_visible()
    button(tab, "weekly at Fri 22:00").click()
    expect(tab.locator("#preview li")).to_have_text([re.compile(r"Fri .* 22:00:00")] * 5)
    with next_page(tab):
        tab.keyboard.press("Enter")
    expect(tab.get_by_text("Its rule is now 0 0 2 1 *")).to_be_visible()
    assert "0 0 2 1 *" in file.read_text()
    follow(button(tab, "Save"))
    expect(tab.get_by_text("The rule is saved.")).to_be_visible()
    assert "Schedule: weekly at Fri 22:00\n" in file.read_text()


def test_an_action_after_the_session_has_ended_says_so_and_leads_back(shop, tab, go):
    go("schedules?q=dropped&refresh=1")
    address = tab.url
    tab.context.clear_cookies()
    expect(tab.locator("#ended")).to_be_in_viewport()
    follow(button(tab, "Run now"))
    expect(tab.get_by_role("alert")).to_contain_text("was not done")
    submit(tab.get_by_label("Password"), PASSWORD)
    expect(tab).to_have_url(address)
    expect(tab.get_by_role("alert")).to_contain_text("was not done")
    assert shop.pages.api.get("/api/jobs?schedule=Dropped").json() == []


def test_any_folder_and_an_invalid_schedule_are_disabled_and_running_one_asks(shop, tab, go):
    go("schedules")
    follow(button(tab, "Disable: Wrong"))
    button(tab, "Enable: Wrong").hover()
    tab.mouse.down(click_count=2)  # The second half of a double click.
    tab.mouse.up(click_count=2)
    answer(tab, accept=True)
    follow(button(tab, re.compile("Disable all: .*Team$")))
    expect(button(tab, "Enable: Off")).to_be_visible()
    expect(button(tab, "Enable: Wrong")).to_be_visible()
    follow(button(tab, "Run now: Off"))
    expect(tab.get_by_text("Off is disabled. Run it once")).to_be_visible()
    assert shop.pages.api.get("/api/jobs?schedule=Off").json() == []
    follow(button(tab, "Run it once"))
    shop.wait_for_notes("Off")
    follow(button(tab, "Run again"))
    follow(button(tab, "Run it once"))
    shop.wait_for_notes("Off", 2)
    go("audit")
    expect(tab.get_by_text("folder /sitecore/system/Tasks/Schedules/Team")).to_be_visible()


def test_a_schedule_is_disabled_until_a_time_and_a_parents_folder_as_a_whole(shop, tab, go):
    go("schedule?name=Parent")
    submit(tab.get_by_label("Until"), "2020-01-01")
    expect(tab.get_by_role("alert")).to_contain_text(re.compile("Nothing was disabled.*has passed"))
    expect(tab.get_by_label("Until")).to_have_value("2020-01-01")
    submit(tab.get_by_label("Until"), "2099-01-01 06:00")
    expect(tab.locator("h1")).to_contain_text(re.compile(r"disabled\s*until 2099-01-01 06:00"))
    go("schedules?q=parent")
    expect(button(tab, "Disable: Child")).to_be_visible()
    answer(tab, accept=True)
    follow(button(tab, re.compile("Disable all: .*Parent$")))
    expect(button(tab, "Enable: Child")).to_be_visible()


def test_work_items_are_opened_dropped_and_retried_from_their_job(shop, tab, go):
    with WorkQueue(shop.config_file) as queue:
        queue.add_many("resize", [{"text": "x" * 400 + "the end"}, {"id": 8}])
    for _ in range(5):
        shop.pages.outcome(last := shop.pages.run("Resize"))
    go("overview")
    expect(button(tab, "Retry the work items: Resize")).to_be_visible()
    expect(button(tab, "Run again: Resize")).to_have_count(0)
    go("work")
    follow(tab.get_by_role("link", name="Item 1"))
    expect(tab.locator("#payload")).to_contain_text("the end")
    item = tab.url
    follow(tab.get_by_role("link", name=f"job {last}"))
    expect(tab.locator(".offer")).to_contain_text(["This run is owed", "2 work items"])
    tab.goto(item)
    asked = answer(tab, accept=True)
    follow(button(tab, "Drop"))
    expect(tab.get_by_text("Dropped work item 1 of type resize.")).to_be_visible()
    assert asked == ["Delete work item 1 of type resize for good?"]

    shop.open_gate("mended")
    go(f"jobs/{last}")
    follow(button(tab, "Retry the work items"))
    expect(tab.locator(".offer")).to_have_text([re.compile("This run is owed")])
    assert shop.pages.outcome(shop.pages.run("Resize")) == "succeeded" and len(shop.notes("resized")) == 1
    go(f"jobs/{last}")
    expect(tab.locator(".offer")).to_have_count(0)


def test_every_page_fits_a_phone_and_has_a_dark_form(shop, tab, go):
    tab.set_viewport_size({"width": 360, "height": 700})
    for page in (*PAGES, "schedule?name=Import", "schedule?name=Extract", f"jobs/{shop.pages.run('Twice')}"):
        assert go(page).ok
        assert tab.locator("main img").count() == 0
        assert tab.evaluate("document.documentElement.scrollWidth") == 360, page
    light = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    tab.emulate_media(color_scheme="dark")
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_long_names_and_paths_break_only_between_their_parts(shop, tab, go):
    name = "SendQuarterlyStatementsToWholesaleCustomers"
    shop.schedule(f"CustomerCommunications/QuarterlyStatements/{name}", None, "Absent")
    broken_words = """() => {
      const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range(), found = [];
      while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/[A-Za-z][a-z]+/g)) {
        range.setStart(texts.currentNode, word.index);
        range.setEnd(texts.currentNode, word.index + word[0].length);
        if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) found.push(word[0]);
      }
      return found;
    }"""
    wait_for(lambda: name in shop.pages.api.get("/api/schedules").text)
    for page in (f"schedule?name={name}", "schedules?q=Quarterly"):
        go(page)
        expect(tab.get_by_text(name).first).to_be_visible()
        for width in (360, 1280):
            tab.set_viewport_size({"width": width, "height": 700})
            assert tab.evaluate(broken_words) == [], (page, width)


def test_on_a_phone_answers_refusals_and_results_are_in_view(shop, tab, go):
    tab.set_viewport_size({"width": 360, "height": 640})
    for label, text, answer in (
        ("Ask about a time", "yesterday", "#why"),
        ("An interval, cron", "now and then", ".refusal"),
        ("From", "last nite", ".refusal"),
    ):
        go("schedule?name=Extract")
        submit(tab.get_by_label(label), text)
        expect(tab.locator(answer)).to_be_in_viewport(ratio=1)
        expect(tab.get_by_label(label)).to_have_value(text)
        expect(tab.get_by_label(label)).to_be_in_viewport()
    shop.pages.outcome(shop.pages.run("Found"))
    go("jobs?q=found")
    expect(tab.locator("#finished tbody a").first).to_be_in_viewport()


def test_a_page_that_does_not_refresh_learns_of_a_drain_and_of_a_lost_server(shop, tab, go):
    tab.set_viewport_size({"width": 360, "height": 300})
    tab.clock.install()
    go("features")

    def next_poll_shows(locator):
        tab.clock.fast_forward(5000)  # Only once: a further jump would make the poll itself time out.
        expect(locator).to_be_visible()

    shop.pages.api.post("/api/servers/web-1/drain")
    next_poll_shows(tab.get_by_text("web-1 is drained, so no new job starts."))
    shop.pages.api.post("/api/servers/web-1/resume")
    tab.keyboard.press("End")
    tab.context.set_offline(True)
    next_poll_shows(tab.locator("#stale"))
    expect(tab.locator("#stale")).to_be_in_viewport()
