import re
import shutil

import pytest

from tests.admin.pages import serve
from tests.admin.provider import Provider
from tests.harness import TestSite


@pytest.fixture(scope="module")
def still(tmp_path_factory):
    """The pages of a site with one schedule and no agent, for tests that change nothing."""
    site = TestSite(tmp_path_factory.mktemp("still"))
    site.config(admin={"allowed_hosts": ["Tasks.example.org"]})
    site.schedule("Backup", "daily at 02:00")
    yield serve(site).log_in()
    site.close()


@pytest.fixture(scope="module")
def provider():
    made = Provider()
    yield made
    made.close()


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, provider):
    """Pages with a password and single sign-on, and no agent."""
    site = TestSite(tmp_path_factory.mktemp("guarded"))
    site.config(admin={"oidc": provider.config})
    site.schedule("Backup", "daily at 02:00", Parameters={"days": 3})
    for name in ("Shop/Mail", "Shop/Inner/Tidy", "Shopping/Tidy"):
        site.schedule(name, None)
    pages = serve(site)
    pages.site = site
    yield pages
    site.close()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    # The same engine as the whole browser, but a page costs it a third of the time.
    if not (chromium := shutil.which("chromium-headless-shell")):
        pytest.skip("needs a browser: apt install chromium-headless-shell")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser):
    """Fails the test for any script error, or anything that the content security policy refused."""
    page, errors = browser.new_page(ignore_https_errors=True), []
    page.set_default_timeout(60_000)
    # The login provider's page would fetch its style sheet from the internet.
    page.route(re.compile(r"https?://(?!localhost|127\.0\.0\.1)"), lambda route: route.abort())
    page.on("pageerror", errors.append)
    page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
    yield page
    page.close()
    assert errors == []
