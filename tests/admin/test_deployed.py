"""The pages as they are deployed: on a PostgreSQL farm of two servers, behind nginx, with packages and Prometheus."""

import re
from types import SimpleNamespace

import httpx
import pytest
import yaml
from playwright.sync_api import expect

from tests.admin.pages import (
    PAGES,
    PASSWORD,
    SECRETS,
    TOKEN,
    Pages,
    follow,
    serve_with_agent,
    submit,
)
from tests.admin.programs import login_provider, nginx, prometheus
from tests.harness import TestSite, wait_for
from tests.site.test_features import install_feature

pytestmark = pytest.mark.slow

PREFIX = "/ops/tasks"


@pytest.fixture(scope="module")
def farm(tmp_path_factory, postgres):
    """Each server has its own copy of the tree. nginx keeps the prefix for web-1, and strips it for web-2."""
    url, sites = postgres.new_database(), {}
    for name in ("web-1", "web-2"):
        site = sites[name] = TestSite(tmp_path_factory.mktemp(name))
        site.config(
            store=url,
            server=name,
            admin={"port": 0, "prefix": PREFIX},
            pools={"maindb": 1},
            server_tags=["gpu"] if name == "web-2" else [],
        )
        site.schedule("Anywhere", None)
        site.schedule("Pinned", None, Server="gpu")
        for pooled in ("Holder", "Waiter"):
            site.schedule(pooled, None, "Held", Pool="maindb", Async="true")
    folder = tmp_path_factory.mktemp("nginx")
    try:
        one, two = (Pages(site.start_agent(env=SECRETS)) for site in sites.values())
        with nginx(
            folder, PREFIX, [one.root.removesuffix(PREFIX), two.root.removesuffix(PREFIX) + "/"]
        ) as ports:
            yield SimpleNamespace(sites=sites, pages=one, ports=ports, certificate=folder / "certificate.pem")
    finally:
        for site in sites.values():
            site.close()


def log_in(tab, port, page):
    root = f"https://127.0.0.1:{port}{PREFIX}"
    tab.goto(f"{root}/sitecore/admin/{page}")
    submit(tab.get_by_label("Password"), PASSWORD)
    expect(tab.get_by_role("button", name="Log out")).to_be_visible()
    return root


@pytest.mark.parametrize("server", [0, 1], ids=["prefix kept", "prefix stripped"])
def test_every_page_works_behind_nginx_with_tls(farm, tab, server):
    refused = []
    tab.on("response", lambda response: response.status >= 400 and refused.append(response.url))
    root = log_in(tab, farm.ports[server], "schedules/")
    assert [(cookie["path"], cookie["secure"]) for cookie in tab.context.cookies()] == [(PREFIX, True)]
    follow(tab.get_by_role("link", name="Anywhere"))
    tab.locator("#rule").fill("90m")
    expect(tab.locator("#preview")).to_contain_text("1 hour 30 minutes")
    follow(tab.get_by_label("Run now"))
    expect(tab.locator("h1")).to_contain_text("succeeded")
    for page in PAGES:
        assert tab.request.get(f"{root}/sitecore/admin/{page}?q=any&server=x&since=today", max_redirects=0).ok
    tab.goto(f"{root}/Sitecore/Admin/Jobs.aspx")
    assert tab.url == f"{root}/sitecore/admin/jobs"
    follow(tab.get_by_role("button", name="Log out"))
    expect(tab).to_have_url(f"{root}/login")
    assert refused == []


def test_a_session_and_its_forms_pass_from_one_server_to_the_other(farm, tab):
    one = log_in(tab, farm.ports[0], "schedule?name=Pinned")
    two = f"https://127.0.0.1:{farm.ports[1]}{PREFIX}"
    # As a load balancer might: the page comes from one server, and its form goes to the other.
    run = tab.get_by_label("Run now")
    address, fields = run.evaluate("({form}) => [form.action, Object.fromEntries(new FormData(form))]")
    before = len(farm.pages.api.get("/api/jobs?schedule=Pinned").json())
    sent = tab.request.post(address.replace(one, two), form=fields, max_redirects=0)
    follow(run)
    expect(tab).to_have_url(one.removesuffix(PREFIX) + sent.headers["location"])
    expect(tab.locator("h1")).to_contain_text("succeeded")
    expect(tab.locator("dt:text('Server') + dd")).to_have_text("web-2")
    assert len(farm.pages.api.get("/api/jobs?schedule=Pinned").json()) == before + 1

    tab.goto(f"{two}/sitecore/admin/servers")
    expect(tab.locator("#servers .badge")).to_have_text(["up", "up"])
    expect(tab.locator("footer")).to_contain_text("on web-2")
    follow(tab.get_by_role("button", name="Log out"))
    expect(tab.get_by_label("Password")).to_be_visible()
    tab.goto(f"{one}/sitecore/admin/servers")
    expect(tab.get_by_label("Password")).to_be_visible()


def test_single_sign_on_begins_on_one_server_and_ends_on_the_other(farm, tab, tmp_path):
    one, two = (f"https://127.0.0.1:{port}{PREFIX}" for port in farm.ports)
    with login_provider(tmp_path, [{"sub": "olga", "groups": ["ops"]}]) as issuer:
        oidc = {
            "issuer": issuer,
            "client_id": "tasktree",
            "client_secret": "very secret",
            "operators": ["ops"],
        }
        usual = {site: site.config_file.read_text() for site in farm.sites.values()}
        try:
            for site, text in usual.items():
                config = yaml.safe_load(text)
                site.config(**config | {"admin": config["admin"] | {"url": two, "oidc": oidc}})
            tab.goto(f"{one}/login/sso?back={PREFIX}/sitecore/admin/servers")
            follow(tab.get_by_role("button", name="olga"))
            expect(tab).to_have_url(f"{two}/sitecore/admin/servers")
            assert [(each["path"], each["secure"]) for each in tab.context.cookies(two)] == [(PREFIX, True)]
            tab.goto(f"{one}/sitecore/admin/servers")
            expect(tab.get_by_label("Drain: web-1")).to_be_visible()
        finally:
            for site, text in usual.items():
                site.config_file.write_text(text)


def test_a_feature_that_is_installed_as_a_package_is_turned_on_run_and_turned_off(site, tab, tmp_path):
    pages = serve_with_agent(site, env=SECRETS | install_feature(tmp_path, "daily at 02:00"))
    tab.goto(f"{pages.root}/sitecore/admin/features")
    submit(tab.get_by_label("Password"), PASSWORD)
    follow(tab.get_by_label("Activate: Digest"))
    expect(tab.get_by_text("The feature acme-digest is active.")).to_be_visible()
    follow(tab.get_by_role("link", name="Digest"))
    expect(tab.get_by_text("It comes from a feature, whose files are read-only.")).to_be_visible()
    follow(tab.get_by_label("Run now"))
    expect(tab.locator("h1")).to_contain_text("succeeded")
    follow(tab.get_by_role("link", name="Features"))
    tab.once("dialog", lambda dialog: dialog.accept())
    follow(tab.get_by_label("Deactivate: Digest"))
    expect(tab.get_by_text("The feature acme-digest is off.")).to_be_visible()
    assert [note["what"] for note in site.notes()] == ["up", "ran", "down"]
    assert pages.api.get("/api/schedules").json() == []


def test_a_job_pinned_to_a_drained_server_says_so_and_runs_after_resume(farm, tab):
    root = log_in(tab, farm.ports[0], "servers")
    follow(tab.get_by_label("Drain: web-2"))
    expect(tab.locator("#banners")).to_contain_text("web-2 is drained.")
    pinned, free = farm.pages.run("Pinned"), farm.pages.run("Anywhere")
    assert (farm.pages.outcome(free), farm.pages.job(free)["server"]) == ("succeeded", "web-1")
    tab.goto(f"{root}/sitecore/admin/jobs")
    expect(tab.locator("#queued")).to_contain_text("web-2, which is drained")
    follow(tab.get_by_role("link", name="See the servers"))
    follow(tab.get_by_label("Resume: web-2"))
    assert (farm.pages.outcome(pinned), farm.pages.job(pinned)["server"]) == ("succeeded", "web-2")


def test_tags_and_a_full_pool_are_shown(farm):
    pages = farm.pages.log_in()
    pages.run("Holder", "running")
    waiter = pages.run("Waiter")
    assert "a place in the pool maindb" in pages.get(f"jobs/{waiter}")
    assert re.search(r"web-2<.*>gpu<.*maindb.*>1 of 1<", pages.get("servers"), re.S)
    assert 'tasktree_queue_depth{waiting_for="turn"} 1' in pages.api.get("/metrics").text
    for site in farm.sites.values():
        site.open_gate()
    assert pages.outcome(waiter) == "succeeded"


def test_a_server_whose_tree_differs_is_marked(farm):
    pages = farm.pages.log_in()
    assert "tree differs" not in pages.get("servers")
    (other,) = (row["name"] for row in pages.api.get("/api/servers").json() if not row["planner"])
    extra = farm.sites[other].schedule("Extra", None)
    wait_for(lambda: "tree differs" in pages.get("servers"), pause=0.3)
    (row,) = (row for row in pages.get("servers").split("<tr>") if "tree differs" in row)
    assert re.search(r">(web-\d)</a>", row)[1] == other
    extra.unlink()


def test_prometheus_scrapes_both_servers_from_the_first_try(farm, tmp_path):
    assert farm.pages.outcome(farm.pages.run("Anywhere")) == "succeeded"
    succeeded = len(farm.pages.api.get("/api/jobs?outcome=succeeded").json())
    config = {
        "job_name": "tasktree",
        "scrape_interval": "10s",  # It is also the time that a scrape may take.
        "scheme": "https",
        "metrics_path": f"{PREFIX}/metrics",
        "authorization": {"credentials": TOKEN},
        "tls_config": {"ca_file": str(farm.certificate)},
        "static_configs": [{"targets": [f"127.0.0.1:{port}" for port in farm.ports]}],
    }
    with (
        prometheus(tmp_path, config) as api,
        httpx.Client(base_url=api, trust_env=False, verify=False) as client,
    ):

        def values(query):
            answer = client.get("/query", params={"query": query})
            found = answer.json()["data"]["result"] if answer.is_success else []
            return [float(each["value"][1]) for each in found]

        wait_for(lambda: len(values("up")) == 2, 60, pause=0.3)
        assert values("min_over_time(up[5m])") == [1, 1]
        assert values("tasktree_agents_up") == [2, 2]
        assert values('max(tasktree_jobs_total{outcome="succeeded"})') == [succeeded]
        assert values('tasktree_job_duration_seconds_bucket{le="+Inf"}') == [succeeded] * 2
        overdue = (
            "time() - tasktree_schedule_last_success_timestamp_seconds{schedule=~'.*/Anywhere'} > bool 3600"
        )
        assert values(overdue) == [0, 0]
