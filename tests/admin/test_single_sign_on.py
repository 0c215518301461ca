import re

import pytest
from playwright.sync_api import expect

from tasktree.errors import ProblemsError
from tasktree.settings import load_settings
from tests.admin.pages import PASSWORD, field, follow, serve
from tests.admin.programs import login_provider
from tests.admin.provider import new_key

OVERVIEW = "/sitecore/admin/overview"


def test_people_log_in_at_a_real_provider_and_get_their_roles(site, tab, tmp_path):
    people = [
        {"sub": "olga", "email": "olga@example.org", "email_verified": True, "groups": ["ops"]},
        {"sub": "ann", "email": "ann@example.org", "email_verified": True},
        {"sub": "sam", "email": "sam@example.org", "email_verified": True, "groups": ["sales"]},
    ]
    site.schedule("Backup")
    with login_provider(tmp_path, people) as issuer:
        oidc = {"issuer": issuer, "client_id": "tasktree", "client_secret": "${OIDC_SECRET}"}
        site.config(admin={"oidc": oidc | {"operators": ["ops"], "viewers": ["ann@example.org"]}})
        pages = serve(site, env={"OIDC_SECRET": "very secret"})
        assert "token=" not in pages.process.log

        def log_in(button):
            tab.goto(f"{pages.root}/sitecore/admin/schedule?name=Backup")
            follow(tab.get_by_role("link", name="single sign-on"))
            follow(tab.get_by_role("button", name=button, exact=True))

        log_in("Deny")
        expect(tab.get_by_role("alert")).to_contain_text("did not let you in")
        log_in("sam")
        expect(tab.get_by_role("alert")).to_contain_text(
            "sam@example.org is neither an operator nor a viewer"
        )
        log_in("olga")
        follow(tab.get_by_label("Disable: Backup"))
        expect(tab.get_by_text("Backup is disabled.")).to_be_visible()
        follow(tab.get_by_role("button", name="Log out"))
        log_in("ann")
    expect(tab.locator("header")).to_contain_text("ann@example.org, viewer")
    expect(tab.get_by_role("button")).to_have_text(["Log out", "Ask"])
    follow(tab.get_by_role("link", name="Audit"))
    expect(tab.get_by_role("cell", name="olga@example.org at 127.0.0.1", exact=True)).to_be_visible()


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"iss": "https://other.example.org"}, "iss"),
        ({"aud": "another-client"}, "aud"),
        ({"nonce": "of another login"}, "nonce"),
        ({"nonce": None}, "nonce"),
        ({"state": "of another login"}, "not begun in this browser"),
        ({"exp": 1_700_000_000}, "expired"),
        ({"key": new_key()}, "signature"),
        ({"email_verified": False}, "has not verified that ann@example.org"),
        ({"email_verified": "false"}, "has not verified"),
        ({"email_verified": None}, "has not verified"),
        ({"email_verified": None, "userinfo": {"email_verified": True}}, "has not verified"),
        ({"email": None, "userinfo": {"sub": "u2", "groups": ["ops"]}}, "sub does not match"),
        ({"email": "eve@example.org", "groups": ["boss@example.org", "Ops", "devops"]}, "neither"),
    ],
)
def test_a_wrong_answer_opens_no_session(guarded, provider, wrong, said):
    client = guarded.client()
    answer = provider.log_in(client, **wrong)
    assert answer.status_code == 403 and said in re.search('role="alert">(.*)<', answer.text)[1]
    assert client.get(OVERVIEW).status_code == 303


@pytest.mark.parametrize(
    ("claims", "shown"),
    [
        ({}, "ann@example.org, viewer"),
        ({"groups": "ops"}, "ann@example.org"),
        ({"userinfo": {"groups": ["ops"]}}, "ann@example.org"),
        ({"email": "boss@Example.org", "email_verified": "true"}, "boss@Example.org"),
        ({"email_verified": False, "groups": ["ops"], "name": "Ann"}, "Ann (id u1)"),
    ],
)
def test_the_role_and_the_name_come_from_what_is_verified(guarded, provider, claims, shown):
    client = guarded.client()
    assert provider.log_in(client, **claims).headers["location"] == OVERVIEW
    assert f">{shown}</span>" in client.get(OVERVIEW).text


def test_an_answer_for_a_browser_that_began_no_login_is_refused(guarded):
    assert guarded.client().get("/login/callback?code=c&state=").status_code == 403


def test_a_provider_that_is_away_is_named_and_the_password_still_works(guarded, provider, monkeypatch):
    monkeypatch.setattr(provider, "away", True)
    client = guarded.client()
    answer = client.get("/login/sso", params={"back": "/sitecore/admin/jobs"})
    assert answer.status_code == 502 and f"{provider.issuer} cannot be reached" in answer.text
    form = {"password": PASSWORD, "back": field(answer.text, "back")}
    assert client.post("/login", data=form).headers["location"] == "/sitecore/admin/jobs"


@pytest.mark.slow
def test_without_the_extra_the_login_says_what_to_install(site, provider):
    site.config(admin={"oidc": provider.config})
    site.write("hidden/authlib.py", "raise ImportError")
    answer = serve(site, env={"PYTHONPATH": str(site.folder / "hidden")}).web.get("/login/sso")
    assert answer.status_code == 501 and "tasktree-scheduler[oidc]" in answer.text


def test_an_edit_of_the_config_reaches_those_who_are_logged_in(site, provider):
    url = "https://ops.example.org/tasks"
    site.config(admin={"url": url, "oidc": provider.config})
    pages = serve(site)
    assert f'href="{url}/login/sso"' in pages.web.get("/login", headers={"Host": "ops.example.org"}).text
    asked = pages.web.get("/login/sso").headers["location"]
    assert "redirect_uri=https%3A%2F%2Fops.example.org%2Ftasks%2Flogin%2Fcallback" in asked
    assert "code_challenge_method=S256" in asked
    provider.log_in(pages.web)

    def after(**changes):
        site.config(admin={"url": url, "oidc": provider.config | changes})
        answer = pages.web.get(OVERVIEW)
        return answer.is_success and ("viewer" if ", viewer<" in answer.text else "operator")

    assert after() == "viewer"
    assert after(operators=["ann@example.org"]) == "operator"
    assert not after(viewers=["bob@example.org"])
    assert not after(client_secret="a-new-secret") and not after()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"issuer": "http://login.example.org"}, "https://"),
        ({"operators": [], "viewers": []}, "lets nobody in"),
    ],
)
def test_a_config_that_is_unsafe_or_useless_is_refused(site, provider, changes, said):
    assert "the-client-secret" in load_settings(site.config(admin={"oidc": provider.config})).secrets
    with pytest.raises(ProblemsError, match=said):
        load_settings(site.config(admin={"oidc": provider.config | changes}))
