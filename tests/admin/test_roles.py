"""Who may do what: roles on every route, named tokens, and sessions in the store."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from tasktree import WorkQueue
from tasktree.admin.sessions import SESSION_SECONDS, Sessions
from tasktree.host import clock
from tasktree.site import Site, StoreError
from tasktree.site.access import audit, tokens
from tasktree.site.access.sessions import StoredSessions
from tests.admin.pages import CALLS, PAGE_ROUTES, PASSWORD, ROUTES, SECRETS, field, serve

# These need no login. All but those of the login itself only redirect, or show nothing of the site.
OPEN = {"/", "/sitecore", "/sitecore/admin", "/sitecore/admin/jobs.aspx", "/healthz", "/static/{path}"}
OPEN |= {"/login", "/login/sso", "/login/callback", "/logout"}
# All that a starter may call. A route that is added here must refuse what lies outside the token's --only.
WITH_BODY_OR_PATH = {("POST", "/api/jobs"), ("POST", "/api/work")} | {
    (method, "/api/schedules/{path}") for method in ("GET", "PUT", "DELETE")
}
FOR_STARTERS = {
    ("POST", "/api/schedules/{name}/run"),
    ("GET", "/api/jobs/{handle}"),
    ("GET", "/api/jobs/{handle}/log"),
}


def with_token(pages, name, role, *only, expires=None):
    with Site(pages.site.config_file) as site:
        secret, _ = tokens.create(site, name, tokens.AccessRole(role), "test", only, expires)
    return pages.client(headers={"Authorization": f"Bearer {secret}"})


def acts(site):
    with Site(site.config_file) as opened:
        return audit.latest(opened, 100)


def test_on_every_route_a_viewer_changes_nothing_and_a_starter_stays_within_its_limits(guarded, provider):
    assert {path for _, path in ROUTES - CALLS - PAGE_ROUTES} == OPEN
    person, viewer = guarded.client(), with_token(guarded, "grafana", "viewer")
    starter = with_token(guarded, "shop", "starter", "Shop")
    provider.log_in(person)
    csrf = field(person.get("/sitecore/admin/jobs").text, "csrf")
    own = {"name": "Mail", "handle": starter.post("/api/schedules/Mail/run").json()[0]["handle"]}
    other = {"name": "Backup", "handle": guarded.run("Backup")}
    before = acts(guarded.site)

    for method, path in PAGE_ROUTES:
        address = path.format(**other)
        answer = person.request(method, address, params=other, data={"csrf": csrf})
        assert answer.status_code in ((200, 404) if method == "GET" else (403,)), path
        assert method == "GET" or "you are a viewer" in answer.text
        assert starter.request(method, address).headers["location"].startswith("/login")
    for method, path in CALLS - WITH_BODY_OR_PATH:
        assert viewer.request(method, path.format(**other)).status_code == (
            200 if method == "GET" else 403
        ), path
        if path == "/api/openapi.json":
            continue
        assert starter.request(method, path.format(**other)).status_code == 403, path
        if (method, path) not in FOR_STARTERS:
            assert starter.request(method, path.format(**own)).status_code == 403, path
    for method, path in WITH_BODY_OR_PATH:
        address, body = path.format(path="Other"), {"task": "Backup"} if "jobs" in path else {"type": "mail"}
        assert viewer.request(method, address).status_code == (404 if method == "GET" else 403), path
        assert (
            starter.request(method, address, json=None if method in ("GET", "DELETE") else body).status_code
            == 403
        ), path
    assert acts(guarded.site) == before
    for method, path in FOR_STARTERS:
        assert starter.request(method, path.format(**own)).status_code == 200, path
    assert acts(guarded.site)[0].who == "token shop at 127.0.0.1"


def test_a_viewer_is_shown_no_button_that_would_be_refused(guarded, provider):
    with WorkQueue(guarded.site.config_file) as queue:
        queue.add("resize", {})
    handle = guarded.run("Backup")
    viewer, operator = guarded.client(), guarded.client()
    provider.log_in(viewer)
    provider.log_in(operator, groups=["ops"])

    def forms(client):
        found = set()
        for path in (path for method, path in PAGE_ROUTES if method == "GET"):
            answer = client.get(path.format(handle=handle), params={"name": "Backup", "id": 1})
            assert answer.status_code == 200, path
            found.update(re.findall(r'<form[^>]* method="post" action="([^"?]*)', answer.text))
        return found

    assert forms(viewer) == {"/logout"} and len(forms(operator)) > 6


@pytest.mark.parametrize(
    ("only", "allowed"),
    [
        ([], ["Backup", "Shop/Mail", "Shop/Inner/Tidy", "Shopping/Tidy"]),
        (["shop/"], ["Shop/Mail", "Shop/Inner/Tidy"]),
        (["/sitecore/system/Tasks/Schedules/Shop/Inner", "Mail"], ["Shop/Mail", "Shop/Inner/Tidy"]),
        (["Tidy", "Record", "Sho"], []),
    ],
)
def test_only_holds_a_starter_to_folders_and_tasks(guarded, only, allowed):
    starter = with_token(guarded, f"starter-{len(only)}", "starter", *only)
    names = ("Backup", "Shop/Mail", "Shop/Inner/Tidy", "Shopping/Tidy")
    assert [name for name in names if starter.post(f"/api/schedules/{name}/run").is_success] == allowed
    assert ("Backup" in starter.post("/api/schedules/Bakup/run").text) == (not only)


def test_tokens_are_managed_without_the_secrets_of_the_pages_and_the_mail(site):
    oidc = {"issuer": "https://login.example.org", "client_id": "a", "operators": ["ops"]}
    site.config(
        admin={"oidc": oidc | {"client_secret": "${UNSET_OIDC_SECRET}"}},
        mail={"host": "127.0.0.1", "password": "${UNSET_MAIL_PASSWORD}"},
    )
    site.schedule("Shop/Mail")
    assert "Check" not in site.cli("token", "create", "shop", "--role", "starter", "--only", "Shop").stderr
    assert [row["name"] for row in site.json("token", "list")] == ["shop"]
    site.cli("token", "revoke", "shop")


def test_a_token_is_printed_once_and_ends_when_revoked_or_expired(site, either_store):
    site.config(**either_store)
    site.schedule("Shop/Mail")
    pages = serve(site, env={})
    made = site.cli(
        "token", "create", "shop", "--role", "starter", "--only", "Shop", "resize", "--expires", "90d"
    )
    secret = made.stdout.strip()
    client = pages.client(headers={"Authorization": f"Bearer {secret}"})
    assert client.post("/api/schedules/Mail/run").status_code == 200
    (row,) = site.json("token", "list")
    assert (row["name"], row["role"], row["only"], row["expired"]) == (
        "shop",
        "starter",
        ["Shop", "resize"],
        False,
    )
    assert not any(secret.encode() in each.read_bytes() for each in site.folder.rglob("*") if each.is_file())
    assert "already a token" in site.cli("token", "create", "Shop", "--role", "viewer", code=1).stderr
    assert (
        "role starter" in site.cli("token", "create", "a", "--role", "viewer", "--only", "x", code=1).stderr
    )
    site.cli("token", "revoke", "shop")
    assert client.post("/api/schedules/Mail/run").status_code == 401
    assert [act.action for act in acts(site)] == ["revoke token", "run", "create token"]

    pages.site = site
    brief = with_token(pages, "brief", "operator", expires=clock.now() + 60)
    assert brief.post("/api/schedules/Mail/disable").status_code == 200
    with Site(site.config_file) as opened, opened.writable_store().write() as tx:
        tx.connection.exec_driver_sql("UPDATE api_tokens SET expires = expires - 120")
    assert "brief expired at" in brief.get("/api/jobs").json()["error"]


def test_a_session_holds_on_every_server_until_the_password_changes(site, either_store):
    site.config(**either_store)
    site.schedule("Backup")
    one, two = serve(site).log_in(), serve(site)
    two.web.cookies, two.csrf = one.web.cookies, one.csrf
    with ThreadPoolExecutor() as pool:
        answers = list(
            pool.map(lambda each: each.post("schedules/run", name="Backup", page_id="1"), (one, two))
        )
    assert answers[0].headers["location"] == answers[1].headers["location"]
    assert [act.who for act in acts(site)] == ["Ann at 127.0.0.1 (name not verified)"]
    assert "Backup was queued." in two.get("jobs") and "Backup was queued." not in one.get("jobs")

    changed = serve(site, env=SECRETS | {"TASKTREE_ADMIN_PASSWORD": "another"})
    changed.web.cookies = one.web.cookies
    changed.get("jobs", 303)
    one.get("jobs", 303)


def test_people_get_in_while_the_store_is_locked(site):
    pages = serve(site)
    with sqlite3.connect(site.folder / ".tasktree/tasktree.db", isolation_level=None) as other:
        other.execute("BEGIN IMMEDIATE")
        answer = pages.web.post("/login", data={"password": PASSWORD}, follow_redirects=True)
        assert "Log out" in answer.text
    pages.get("jobs")
    assert other.execute("SELECT count(*) FROM page_sessions").fetchone() == (1,)
    other.close()


def test_use_prolongs_a_session_unless_it_came_from_a_provider(site, provider, monkeypatch):
    site.config(admin={"oidc": provider.config})
    settings, began = Site(site.config_file).settings, clock.now()
    sessions, oidc = Sessions(StoredSessions(settings), "right"), settings.admin.oidc
    used, unused = sessions.open(oidc, "Ann"), sessions.open(oidc, "Bob")
    provided = sessions.open(oidc, "Olga", {"address": None, "groups": ["ops"]})
    monkeypatch.setattr("tasktree.host.clock.now", lambda: began + SESSION_SECONDS - 60)
    assert sessions.find(oidc, used) and sessions.find(oidc, provided)
    monkeypatch.setattr("tasktree.host.clock.now", lambda: began + SESSION_SECONDS + 60)
    assert [bool(sessions.find(oidc, each)) for each in (used, unused, provided)] == [True, False, False]

    def away(*_):
        raise StoreError("away")

    monkeypatch.setattr("tasktree.store.operating.logins.find_session", away)
    assert sessions.find(oidc, used) and not sessions.find(oidc, "unknown")
