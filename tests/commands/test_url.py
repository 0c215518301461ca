import json
import logging
import os
import ssl
import subprocess

import pytest

from tasktree import TasktreeError
from tasktree.commands import CallUrl
from tasktree.testing import item, run
from tests.receivers import reserved_port, web_server


@pytest.fixture
def web():
    with web_server() as server:
        yield server


def test_secrets_come_from_the_environment_and_are_not_shown(web, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("TOKEN", "hunter2")
    fields = {
        "URL": f"http://{web.address}/a?key=${{TOKEN}}",
        "Headers": {"Authorization": "Bearer ${TOKEN}"},
    }
    done = run(CallUrl, command=fields)
    [request] = web.received
    assert (request.method, request.path) == ("GET", "/a?key=hunter2")
    assert request.headers["Authorization"] == "Bearer hunter2"
    assert done.result == {"status": 200, "body": "got /a?key=[secret]"}
    assert "hunter2" not in str(done.messages) + caplog.text


def test_items_or_a_body_are_posted(web):
    url = {"URL": f"http://{web.address}"}
    run(CallUrl, [item("/content/Home")], command=url)
    run(CallUrl, command=url | {"HTTP method": "put", "Body": "blå", "Headers": {"content-type": "text/csv"}})
    first, second = web.received
    assert (first.method, first.headers["Content-Type"]) == ("POST", "application/json")
    assert json.loads(first.body) == {"items": [{"path": "/sitecore/content/Home", "id": None}]}
    assert (second.method, second.body, second.headers.get_all("Content-Type")) == (
        "PUT",
        "blå",
        ["text/csv"],
    )


@pytest.mark.parametrize("status", [302, 404, 500])
def test_any_status_but_2xx_fails(web, status):
    web.status = status
    with pytest.raises(TasktreeError, match=f"GET http://{web.address}/a answered {status}"):
        run(CallUrl, command={"URL": f"http://me:hunter2@{web.address}/a?key=hunter2"})
    assert len(web.received) == 1


def test_an_answer_that_never_ends_times_out(web):
    with pytest.raises(TasktreeError, match="took over 1 s"):
        run(CallUrl, command={"URL": f"http://{web.address}/drip", "Request timeout": "1s"})


def test_bad_addresses_are_explained():
    with reserved_port() as closed:
        refused = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for url, words in ((refused, "failed"), ("ftp:x", "must begin"), ("${NOT_SET}", "NOT_SET is empty")):
            with pytest.raises(TasktreeError, match=words):
                run(CallUrl, command={"URL": url})


def test_only_what_looks_secret_is_hidden(web, monkeypatch):
    for name in ("HOME_PAGE", "MAX_TOKENS", "API_TOKEN", "A", "B"):
        monkeypatch.setenv(name, f"v-{name.lower()}-v")
    url = f"http://{web.address}/${{HOME_PAGE}}/${{MAX_TOKENS}}/${{API_TOKEN}}/${{A}}?password=${{B}}"
    done = run(CallUrl, command={"URL": url, "Headers": {"Authorization": "Bearer ${A}"}})
    assert done.result["body"] == "got /v-home_page-v/v-max_tokens-v/[secret]/[secret]?password=[secret]"


def test_a_schedules_headers_add_to_the_commands(web):
    command = {"URL": f"http://{web.address}", "Headers": {"X-A": "one", "X-B": "old"}}
    run(CallUrl, command=command, schedule={"Headers": {"x-b": "two"}})
    assert [web.received[0].headers.get_all(name) for name in ("X-A", "X-B")] == [["one"], ["two"]]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HTTP_PROXY", "ftp://ann:hunter2@127.0.0.1"),
        ("ALL_PROXY", "http://127.0.0.1:x"),
        ("NO_PROXY", "[::1"),
    ],
)
def test_an_odd_proxy_variable_is_named_but_not_quoted(web, monkeypatch, name, value):
    monkeypatch.delenv(name.lower(), raising=False)
    monkeypatch.setenv(name, value)
    with pytest.raises(TasktreeError, match=rf"proxy settings in .*\${name}") as caught:
        run(CallUrl, command={"URL": f"http://{web.address}"})
    assert "hunter2" not in str(caught.value)


def test_a_private_authority_is_trusted_as_openssl_finds_it(tmp_path, monkeypatch):
    """httpx by itself would read only $SSL_CERT_FILE here, or else its own list."""
    key, certificate = tmp_path / "key", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    subprocess.run(["openssl", "rehash", tmp_path], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)
    with web_server(context) as web:
        fields = {"URL": f"https://{web.address}"}
        with pytest.raises(TasktreeError, match="certificate verify failed"):
            run(CallUrl, command=fields)
        monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
        assert run(CallUrl, command=fields).result["status"] == 200


def test_a_body_has_the_numbers_and_booleans_of_its_file(site, web):
    body = '{n: 5, x: [1.5, false, True, null], texts: ["5", "true", 010, no, "${PORT:-80}"]}'
    for name, line in {"Field": f"Body: {body}", "Parameter": f"Parameters: {{body: {body}}}"}.items():
        text = f"Type: tasktree.commands.CallUrl\nURL: http://{web.address}\nSchedule: 1h\n{line}\n"
        site.write(f"content/system/Tasks/Schedules/{name}.yaml", text)
    site.once()
    sent = '{"n": 5, "x": [1.5, false, true, null], "texts": ["5", "true", "010", "no", "80"]}'
    assert [each.body for each in web.received] == [sent, sent]
