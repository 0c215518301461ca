"""Starting work over HTTP, and the OpenAPI description held against the running server."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from tasktree.site import Site
from tasktree.store import tables
from tests.admin.pages import CALLS, serve, serve_with_agent
from tests.admin.test_roles import acts, with_token

CODE = """
def greet(to: str = "", fail: bool = False):
    note(to=to)
    assert not fail

import datetime
def bill(day: datetime.date, shop: int):
    note(day=day.year, shop=shop)
"""
DIGEST = {"command": "greet", "schedule": "daily at 07:00", "parameters": {"to": "ann"}}


@pytest.fixture
def shop(site):
    site.code(CODE)
    site.task("greet", None, Parameters={"to": "all", "fail": False})
    site.task("bill", None, Parameters={"day": "2027-01-01", "shop": 1})
    site.schedule("Backup", None)
    return site


def test_the_description_is_valid_and_every_call_answers_as_it_says(shop):
    # Imported here because it is slow, and every test process imports this file.
    from openapi_core import OpenAPI
    from openapi_core.testing import MockRequest, MockResponse

    shop.write("features/news/feature.yaml", "title: News")
    pages = serve_with_agent(shop)
    document = pages.api.get("/api/openapi.json").json()
    for name, schema in document["components"]["schemas"].items():
        if name != "Run":  # Clients must allow for new keys, but here a key that is not described is a fault.
            schema["additionalProperties"] = False
    described, called = OpenAPI.from_dict(document), set()

    def call(method, template, body=None, status=200, **arguments):
        in_path = {
            name: quote(arguments.pop(name), safe="") for name in [*arguments] if f"{{{name}}}" in template
        }
        path = template.format(**in_path)
        request = MockRequest(
            pages.root, method, path, template, arguments, in_path, {"Authorization": "Bearer x"}
        )
        request.body = None if body is None else json.dumps(body).encode()
        described.validate_request(request)
        answer = pages.api.request(method, path, params=arguments, json=body)
        assert answer.status_code == status, answer.text
        kind = answer.headers["content-type"]
        described.validate_response(request, MockResponse(answer.content, status, content_type=kind))
        called.add((method, template))
        return answer.json() if "json" in kind else answer.text

    new = {"task": "greet", "parameters": {"to": "${HOME}", "fail": True}, "key": "a", "unique_for": "1h"}
    handle = call("POST", "/api/jobs", new)["handle"]
    assert pages.outcome(handle) == "failed" and shop.notes()[0]["to"] == "${HOME}"
    billed = call("POST", "/api/jobs", {"task": "bill", "parameters": {"day": "2030-05-17", "shop": "7"}})
    assert pages.outcome(billed["handle"]) == "succeeded"
    assert (shop.notes()[1]["day"], shop.notes()[1]["shop"]) == (2030, 7)
    assert call("GET", "/api/status") and call("GET", "/api/report", since="1h")
    assert call("POST", "/api/retry", name="greet", dry_run="true")
    call("GET", "/api/jobs/{handle}", handle=handle)
    call("GET", "/api/jobs/{handle}", handle="0", status=404)
    call("GET", "/api/jobs/{handle}/log", handle=handle, position="0")
    call("POST", "/api/jobs/{handle}/dismiss", handle=handle)
    call("POST", "/api/servers/{name}/drain", name="web-1")
    call("POST", "/api/jobs/{handle}/again", handle=handle)
    call("POST", "/api/jobs/{handle}/cancel", handle=handle)
    call("POST", "/api/jobs", {"task": "Backup", "start_at": "2100-01-01T07:00:00.1234567+01:00"})
    for action in ("cancel", "dismiss"):
        call("POST", f"/api/{action}", name="Backup")
    call("PUT", "/api/schedules/{path}", DIGEST, path="Tenants/7/Digest")
    assert call("GET", "/api/schedules/{path}", path="Tenants/7/Digest")["fields"]["Parameters"] == {
        "to": "ann"
    }
    for action in ("disable", "enable", "run"):
        assert call("POST", f"/api/schedules/{{name}}/{action}", name="Tenants/7/Digest")
    assert call("DELETE", "/api/schedules/{path}", path="Tenants", recursive="true") == {"count": 1}
    call("POST", "/api/work", {"type": "resize", "payload": {"id": 7}})
    call("POST", "/api/work", [{"type": "resize", "key": "a", "deliver_at": "2100-01-01T00:00:00Z"}])
    for action in ("retry", "drop"):
        call("POST", f"/api/work/{action}", type="resize")
    for action in ("activate", "deactivate"):
        call("POST", f"/api/features/{{name}}/{action}", name="news")
    call("POST", "/api/servers/{name}/resume", name="web-1")
    for path in ("jobs", "schedules", "work", "features", "servers", "openapi.json"):
        assert call("GET", f"/api/{path}")
    call("GET", "/metrics")
    assert (
        called == CALLS == {(m.upper(), path) for path, methods in document["paths"].items() for m in methods}
    )


def test_a_starter_starts_adds_and_saves_within_its_limits(shop, either_store):
    shop.config(**either_store)
    pages = serve(shop)
    pages.site = shop
    own = with_token(pages, "shop", "starter", "Tenants", "greet", "resize")
    other = with_token(pages, "other", "starter")

    def start(client, key="order-1", **body):
        return client.post("/api/jobs", json={"task": "greet"} | body, headers={"Idempotency-Key": key})

    assert start(own, task="Backup").status_code == start(own, task="Bakup").status_code == 403
    assert "no parameter 'shell'" in start(own, parameters={"shell": "id"}).json()["error"]
    refused = start(own, parameters={"fail": "perhaps"})
    assert refused.status_code == 400 and "fail: cannot use 'perhaps'" in refused.json()["error"]
    assert start(own, priority="Highest").status_code == start(own, start_at="2100-01-01").status_code == 400
    with ThreadPoolExecutor(4) as pool:
        (handle,) = set(pool.map(lambda _: start(own).json()["handle"], range(4)))
    assert pages.api.post(f"/api/jobs/{handle}/cancel").json()["outcome"] == "cancelled"
    assert start(own).json()["handle"] == handle != start(other).json()["handle"]
    assert [each.get(f"/api/jobs/{handle}").status_code for each in (own, other)] == [200, 403]

    second = start(own, "order-2").json()["handle"]
    with Site(shop.config_file) as site, site.writable_store().write() as tx:
        # As if the server had died between queuing the job and noting it.
        tx.connection.execute(tables.api_requests.update().values(job=None, reserved=0))
    assert start(own, "order-2").json()["handle"] == second

    items = [{"type": "resize", "payload": 1, "key": "a"}, {"type": "resize", "payload": 2, "key": "a"}]
    assert own.post("/api/work", json=[*items, {"type": "mail"}]).status_code == 403
    assert own.post("/api/work", json=[*items, {"type": "resize", "paylod": 3}]).status_code == 400
    assert [each["id"] is None for each in own.post("/api/work", json=items).json()] == [False, True]
    assert [each["payload"] for each in pages.api.get("/api/work").json()] == [1]

    path = "/api/schedules/Tenants/7/Digest"
    assert own.put("/api/schedules/Others/Digest", json=DIGEST).status_code == 403
    assert own.put(path, json={"command": "Record"}).status_code == 403
    assert own.put("/api/schedules/Tenants/%2E%2E/Digest", json=DIGEST).status_code == 400
    assert (
        own.put(path, json=DIGEST | {"schedule": "daily at 25:00"}).json()["error"].startswith("Schedule: ")
    )
    assert own.put(path, json=DIGEST).json()["status"] == "waiting"
    assert [each.get(path).status_code for each in (own, other)] == [200, 403]
    assert own.post("/api/jobs", json={"task": "Tenants/7/Digest"}).json()["name"] == "Digest"
    page = pages.log_in().get("schedule", name="Tenants/7/Digest")
    assert "Saved by code" in page and 'name="version"' in page
    figures = pages.api.get("/metrics").text
    assert "Schedules/Backup" in figures and "Tenants/7" not in figures
    with_values = start(own, "order-3", parameters={"to": "Bjorn"}).json()["handle"]
    assert "Bjorn" in pages.get(f"jobs/{with_values}")
    assert own.delete("/api/schedules/Tenants/?recursive=true").status_code == 400
    assert own.delete(path).json() == {"count": 1}
    assert [(act.action, act.who.split()[1]) for act in acts(shop) if "token" in act.who][:4] == [
        ("delete", "shop"),
        ("start", "shop"),
        ("start", "shop"),
        ("save", "shop"),
    ]


def test_work_items_are_added_once_for_an_idempotency_key(shop, either_store):
    shop.config(**either_store)
    pages = serve(shop)
    pages.site = shop
    own, other = (with_token(pages, name, "starter") for name in ("shop", "other"))
    items = [{"type": "resize"}, {"type": "resize", "key": "a"}, {"type": "resize", "key": "a"}]

    def post(client, body, path="/api/work", key="order-1"):
        return client.post(path, json=body, headers={"Idempotency-Key": key})

    assert post(own, {"task": "greet"}, "/api/jobs").status_code == 200
    assert post(own, {"type": ""}).status_code == post(own, items, key="k" * 201).status_code == 400
    first = post(own, items).json()
    assert [each["id"] is None for each in first] == [False, False, True]
    assert post(own, items).json() == first
    assert "other items" in post(own, items[0]).json()["error"]
    assert post(other, items[0]).json() == post(other, items[0]).json() != first[0]
    assert len(pages.api.get("/api/work").json()) == 3


def test_only_names_commands_in_any_way_and_saved_schedules_by_their_paths(shop):
    pages = serve(shop)
    pages.site = shop
    only = "Tenants/7", "/sitecore/system/Tasks/Commands/greet", "Digest"
    own = with_token(pages, "seven", "starter", *only)
    assert pages.api.put("/api/schedules/Tenants/8/Digest", json=DIGEST).status_code == 200
    assert own.post("/api/jobs", json={"task": "Tenants/8/Digest"}).status_code == 403
    assert own.post("/api/schedules/Digest/run").status_code == 403
    for command, status in (("greet", 200), (only[1], 200), ("bill", 403)):
        assert own.put("/api/schedules/Tenants/7/Hello", json={"command": command}).status_code == status
    assert own.post("/api/jobs", json={"task": "Hello"}).status_code == 200
    said = shop.cli("token", "create", "new", "--role", "starter", "--only", *only, "Backup", "Bakup").stderr
    assert [line.split()[1] for line in said.splitlines()[1:]] == ["'Digest':", "'Bakup':"]
