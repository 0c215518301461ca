import http.client
import http.server
import re
import threading
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.admin.pages import PAGES, PASSWORD, serve, serve_with_agent

MARKUP = "<img src=x onerror=alert(1)>"


def test_an_operator_runs_watches_cancels_and_edits(site, tab):
    site.code(f"""
        def Import():
            current_job().progress(40, total=200)
            current_job().message({MARKUP!r})
            os.write(1, b"\\x1b[31mfirst \\xc3")
            hold("more")
            os.write(1, b"\\xb8 {MARKUP}\\n")
            while not current_job().cancel_requested:
                time.sleep(0.01)

        def Bad():
            raise ValueError({MARKUP!r})
    """)
    file = site.task("Import", None, Title=f"Import {MARKUP}", Async="true")
    site.task("Bad")
    pages = serve_with_agent(site, env={})
    tab.goto(pages.link)
    tab.get_by_role("link", name="Bad").click()
    expect(tab.locator(".reason")).to_contain_text(f"ValueError: {MARKUP}")
    failed = tab.url

    tab.get_by_role("link", name="Schedules", exact=True).click()
    tab.get_by_label("Run now: Import").click()
    expect(tab.get_by_text("40 of 200")).to_be_visible()
    expect(tab.locator("#log")).to_have_text(f"{MARKUP}\nfirst ")
    site.open_gate("more")
    expect(tab.locator("#log")).to_have_text(f"{MARKUP}\nfirst ø {MARKUP}\n")
    running = tab.url

    tab.set_viewport_size({"width": 360, "height": 700})
    for url in (
        running,
        failed,
        *(f"{pages.root}/sitecore/admin/{page}" for page in (*PAGES, "schedule?name=Bad")),
    ):
        assert tab.goto(url).ok
        assert tab.locator("main img").count() == 0
        assert tab.evaluate("document.documentElement.scrollWidth") == 360, url
    light = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    tab.emulate_media(color_scheme="dark")
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") != light

    # The keyboard keeps its place while the page refreshes around it.
    tab.goto(f"{pages.root}/sitecore/admin/jobs?refresh=1")
    tab.get_by_label("Cancel: Import").focus()
    elapsed = tab.locator('[data-label="Running for"]')
    expect(elapsed).not_to_have_text(elapsed.inner_text())
    tab.once("dialog", lambda dialog: dialog.accept())
    tab.keyboard.press("Enter")
    expect(tab.locator("#finished")).to_contain_text("cancelled")

    tab.goto(running)
    tab.get_by_role("link", name="/Schedules/Import").click()
    tab.locator("#rule").fill("weekly at Fry 22:00")
    expect(tab.locator("#preview .error")).to_be_visible()
    tab.locator("#rule").fill("weekly at Fri 22:00")
    expect(tab.locator("#preview li")).to_have_text([re.compile(r"Fri .* 22:00:00")] * 5)
    tab.keyboard.press("Enter")
    expect(tab.get_by_text("The rule is saved.")).to_be_visible()
    assert "Schedule: weekly at Fri 22:00\n" in file.read_text()

    tab.goto(f"{pages.root}/sitecore/admin/jobs?refresh=1")
    pages.process.stop()
    expect(tab.get_by_text("cannot be refreshed")).to_be_visible()


class Proxy(http.server.BaseHTTPRequestHandler):
    """Passes on what is below /ops/tasks, and nothing else."""

    def do_GET(self):
        if not self.path.startswith("/ops/tasks"):
            self.send_error(404)
            return
        upstream = http.client.HTTPConnection(self.server.upstream)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = (self.path.removeprefix("/ops/tasks") or "/") if self.server.strips else self.path
        upstream.request(self.command, path, body, dict(self.headers))
        answer = upstream.getresponse()
        self.send_response_only(answer.status)
        for header in answer.getheaders():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(answer.read())
        upstream.close()

    do_POST = do_GET


@pytest.mark.parametrize("strips", [False, True])
def test_it_works_behind_a_proxy_under_a_prefix(site, tab, strips):
    site.config(admin={"prefix": "/ops/tasks"})
    site.schedule("Backup")
    refused = []
    tab.on("response", lambda response: response.status >= 400 and refused.append(response.url))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.upstream, proxy.strips = urlsplit(serve(site).root).netloc, strips
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        root = f"http://127.0.0.1:{proxy.server_port}/ops/tasks"
        tab.goto(f"{root}/sitecore/admin/schedules/")
        tab.get_by_label("Password").fill(PASSWORD)
        tab.keyboard.press("Enter")
        tab.get_by_role("link", name="Backup").click()
        tab.get_by_label("Disable: Backup").click()
        expect(tab.get_by_text("Backup is disabled.")).to_be_visible()
        tab.locator("#rule").fill("90m")
        expect(tab.locator("#preview")).to_contain_text("1 hour 30 minutes")
        assert [cookie["path"] for cookie in tab.context.cookies()] == ["/ops/tasks"]
        tab.goto(root)
        assert tab.url == f"{root}/sitecore/admin/jobs"
        tab.get_by_role("button", name="Log out").click()
        expect(tab).to_have_url(f"{root}/login")
        proxy.shutdown()
    assert refused == []
