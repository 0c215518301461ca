"""Starting the pages, and using them over HTTP or in a browser."""

import contextlib
import html
import re

import httpx

from tasktree.admin.server import all_routes
from tests.harness import wait_for

PASSWORD = "correct hørse"
TOKEN = "t0ken-for-the-tests"
SECRETS = {"TASKTREE_ADMIN_PASSWORD": PASSWORD, "TASKTREE_ADMIN_TOKEN": TOKEN}
PAGES = ("overview", "report", "jobs", "schedules", "forecast", "work", "features", "servers", "audit")
# Each route that the server has, as (method, path).
ROUTES = {
    (method, route.path_format)
    for route in all_routes()
    for method in getattr(route, "methods", {"GET"}) - {"HEAD"}
}
CALLS = {route for route in ROUTES if route[1].startswith(("/api/", "/metrics"))}
PAGE_ROUTES = {route for route in ROUTES if re.match(r"/sitecore/admin/(?!jobs\.aspx)", route[1])}


class Pages:
    def __init__(self, process):
        process.wait_for_log("http://")
        self.process = process
        self.link = re.findall(r"http://[^\s\"]+", process.log)[-1]
        self.root = re.split("/login|/sitecore/admin", self.link)[0]
        self.web = self.client()
        self.api = self.client(headers={"Authorization": f"Bearer {TOKEN}"})

    def client(self, **options):
        return httpx.Client(base_url=self.root, trust_env=False, verify=False, timeout=60, **options)

    def log_in(self):
        assert self.web.post("/login", data={"password": PASSWORD, "name": "Ann"}).status_code == 303
        self.csrf = field(self.get("audit"), "csrf")
        return self

    def get(self, page, status_code=200, /, **query):
        answer = self.web.get(f"/sitecore/admin/{page}", params=query)
        assert answer.status_code == status_code, answer.text
        return answer.text

    def post(self, page, status_code=303, /, **form):
        answer = self.web.post(f"/sitecore/admin/{page}", data={"csrf": self.csrf, **form})
        assert answer.status_code == status_code, answer.text
        return answer

    def job(self, handle):
        return self.api.get(f"/api/jobs/{handle}").json()

    def run(self, name, state=None):
        """The handle of a new job, once it is in that state."""
        handle = self.api.post(f"/api/schedules/{name}/run").json()[0]["handle"]
        wait_for(lambda: state is None or self.job(handle)["state"] == state, pause=0.1)
        return handle

    def outcome(self, handle):
        return wait_for(lambda: self.job(handle)["outcome"], pause=0.1)


def field(page, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page)[1])


@contextlib.contextmanager
def next_page(tab):
    """For a block that leads to another page. Waits until that page has run its script.

    Then it moves the pointer away: left where it was, it could come to rest on a link and hold the page still.
    """
    with tab.expect_navigation():
        yield
    tab.mouse.move(0, 0)


def follow(control):
    """Click a link or a button that leads to another page."""
    with next_page(control.page):
        control.click()


def submit(box, text):
    """Type into a form's field, and send the form with Enter."""
    box.fill(text)
    with next_page(box.page):
        box.press("Enter")


def serve(site, env=SECRETS):
    """`tasktree admin`, which ends with the site."""
    return Pages(site.start("admin", "--port", "0", env=env))


def serve_with_agent(site, env=SECRETS, **admin):
    site.config(admin={"port": 0, **admin}, server="web-1")
    return Pages(site.start_agent(env=env))
