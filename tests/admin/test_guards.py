import asyncio

import pytest

from tasktree.admin import sessions
from tasktree.admin.address import Hosts
from tasktree.settings.model import Admin
from tests.admin.pages import CALLS, PAGE_ROUTES, PAGES, PASSWORD, TOKEN, field, serve


def test_every_page_needs_a_session_and_every_call_a_token(still):
    for method, path in PAGE_ROUTES:
        answer = still.api.request(method, path)
        assert (answer.status_code, answer.headers["location"][:6]) == (303, "/login"), path
    for method, path in CALLS:
        for header in ("x", "Bearer", "Bearer wrong", f"Basic {TOKEN}"):
            answer = still.web.request(method, path, headers={"Authorization": header})
            assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")


def test_every_call_refuses_an_argument_that_it_does_not_know(still):
    for method, path in CALLS - {("GET", "/metrics")}:
        answer = still.api.request(method, path, params={"outcom": "failed"})
        assert answer.status_code == 400 and "no argument 'outcom'" in answer.json()["error"], path
    assert still.api.get("/api/jobs?q=&outcome=").json() == []


def test_a_change_needs_a_post_with_this_sessions_token(still):
    other = still.client(follow_redirects=True)
    others = field(other.post("/login", data={"password": PASSWORD}).text, "csrf")
    for path in ["/logout", *(path for method, path in PAGE_ROUTES if method == "POST")]:
        for form in ({}, {"csrf": ""}, {"csrf": others}):
            answer = still.web.post(path, data={"name": "Backup", **form}, params={"csrf": still.csrf})
            assert answer.status_code == 403, path
    still.get("schedules/disable", 405, name="Backup", csrf=still.csrf)
    assert "Nobody has changed anything" in still.get("audit")


def test_the_cookie_is_kept_from_scripts_and_other_sites_and_ends_at_logout(still):
    client = still.client()
    cookie = client.post("/login", data={"password": PASSWORD}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    client.post("/logout", data={"csrf": field(client.get("/sitecore/admin/jobs").text, "csrf")})
    assert client.get("/sitecore/admin/jobs", headers={"Cookie": cookie.split(";")[0]}).status_code == 303
    secure = client.post("/login", data={"password": PASSWORD}, headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in secure.headers["set-cookie"]


def test_a_wrong_password_or_a_login_from_another_site_gives_no_session(still):
    client = still.client()
    assert client.post("/login", data={"password": ""}).status_code == 403
    foreign = client.post("/login", data={"password": PASSWORD}, headers={"Sec-Fetch-Site": "cross-site"})
    client.get("/login", params={"token": PASSWORD})
    assert (foreign.status_code, list(client.cookies)) == (403, [])


@pytest.mark.parametrize("back", ["https://example.org/", "//example.org", "/sitecore/admin/../../x"])
def test_a_login_leads_only_to_our_own_pages(still, back):
    answer = still.client().post("/login", data={"password": PASSWORD, "back": back})
    assert answer.headers["location"] == "/sitecore/admin/overview"


def test_only_known_host_names_are_answered(still):
    statuses = {
        host: still.web.get("/login", headers={"Host": host}).status_code
        for host in ("localhost:1", "[::1]", "tasks.example.org", "example.org", "localhost.example.org")
    }
    assert [host for host, status in statuses.items() if status == 400] == [
        "example.org",
        "localhost.example.org",
    ]
    assert "192.0.2.7:8750" in Hosts(Admin(host="0.0.0.0"))
    assert "192.0.2.7:8750" not in Hosts(Admin())
    assert "example.org" not in Hosts(Admin(host="0.0.0.0"))


def test_every_answer_has_the_content_security_policy(still):
    for path in (
        "/login",
        "/nowhere",
        "/healthz",
        "/api/jobs",
        *(f"/sitecore/admin/{page}" for page in PAGES),
    ):
        policy = still.web.get(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy


def test_bad_input_is_refused_by_name(still):
    assert "<code>before</code> is" in still.get("jobs", 400, before="9" * 30)
    assert "<code>status</code> is" in still.get("schedules", 400, status="fine")
    assert "Did you mean" in still.get("schedule", 404, name="Bakup")
    assert "There is no job" in still.get("jobs/nothing", 404)
    assert "limit of 64 KiB" in still.post("schedule", 413, rule="x" * 100_000).text
    assert (
        still.api.post("/api/work/retry", content="{broken")
        .json()["error"]
        .startswith("The body is not JSON")
    )
    for page in ("jobs?q=%00%ff&server=%ff", "schedules?q=%ff&folder=%ff", "work?type=%ff", "forecast?q=%ff"):
        assert still.web.get(f"/sitecore/admin/{page}").status_code == 200
    for text in ("9999-12-31 23:59", "0001-01-01", "soon"):
        still.get("schedule", name="Backup", at=text, rule=f"once at {text}")


def test_without_a_password_a_link_works_once_and_another_can_be_had(site):
    pages = serve(site, env={"TASKTREE_ADMIN_PASSWORD": "", "TASKTREE_ADMIN_TOKEN": ""})
    assert pages.root.startswith("http://127.0.0.1:")
    assert pages.web.get("/api/jobs", headers={"Authorization": "Bearer"}).status_code == 401
    assert pages.web.get("/healthz").status_code == 503
    pages.web.post(
        "/sitecore/admin/servers/drain", data={"back": "/sitecore/admin/work?type=a"}, follow_redirects=True
    )
    back = pages.web.get(pages.link, follow_redirects=True)
    assert back.url.raw_path == b"/sitecore/admin/work?type=a" and "was not done" in back.text
    late = pages.client()
    assert late.get(pages.link).status_code == 403
    assert "token=" not in late.post("/login", data={"password": ""}).text
    assert not late.cookies
    assert late.get(type(pages)(pages.process).link).status_code == 303
    assert pages.process.stop() == 0


def test_failed_logins_take_turns_and_each_waits_longer(monkeypatch):
    waits, really_sleep = [], asyncio.sleep

    async def sleep(seconds):
        waits.append(seconds)
        await really_sleep(0)
        waits.append("over")

    async def attempts():
        logins = sessions.PasswordCheck("right", print)
        tries = [("a", "one")] * 4 + [("b", "two")] * 2 + [("right", "two")]
        return await asyncio.gather(
            *(logins.accepts(guess, client) for guess, client in tries), return_exceptions=True
        )

    monkeypatch.setattr(asyncio, "sleep", sleep)
    kinds = [each if isinstance(each, bool) else type(each) for each in asyncio.run(attempts())]
    assert kinds == [False] * 3 + [sessions.TooManyAttemptsError] + [False] * 2 + [True]
    assert waits == [0.5, "over", 1, "over", 2, "over", 4, "over", 4, "over"]
