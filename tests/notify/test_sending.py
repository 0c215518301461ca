import json
import ssl
import subprocess

import pytest

from tasktree import TasktreeError
from tasktree.notify import sending
from tasktree.notify.sending import RefusedError, send, send_mail
from tasktree.settings import load_settings
from tests.receivers import MailServer, web_server


def settings_for(site, server, **mail):
    return load_settings(site.config(server="web-1", mail=server.config | mail))


@pytest.mark.parametrize("address", ["o'brien@example.org", "a+b@example.org", "root@localhost"])
def test_mail_arrives_as_given(site, address):
    body = "Blåbær <b>&\n.\n" + "long " * 20_000
    with MailServer() as server:
        send(address, "Æble\r\nBcc: x@example.org", body, "info", settings_for(site, server))
    [mail] = server.received
    assert (mail.sender, mail.to, mail.subject) == ("tasktree@web-1", [address], "Æble Bcc: x@example.org")
    assert mail.body == body + "\n"


@pytest.mark.parametrize("password", ["p%41+ &x/#?", "blåbær"])
def test_a_login_is_sent_as_typed_and_a_wrong_one_is_explained(site, password):
    with MailServer(login=("D\\me%41", password)) as server:
        send_mail(["a@example.org"], "Hi", "", settings_for(site, server, user="D\\me%41", password=password))
        with pytest.raises(TasktreeError, match="answered 535"):
            send_mail(["a@example.org"], "No", "", settings_for(site, server, user="me", password=password))
    assert server.subjects() == ["Hi"]


@pytest.mark.parametrize(("security", "option"), [("starttls", "tls_context"), ("ssl", "ssl_context")])
def test_tls_needs_a_trusted_certificate(site, tmp_path, monkeypatch, security, option):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    with MailServer(login=("me", "secret"), **{option: context}) as server:
        settings = settings_for(site, server, security=security, user="me", password="secret")
        with pytest.raises(TasktreeError, match="certificate verify failed"):
            send_mail(["a@example.org"], "Untrusted", "", settings)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        send_mail(["a@example.org"], "Trusted", "", settings)
    assert server.subjects() == ["Trusted"]


def test_nothing_is_sent_in_the_clear_or_lost_in_silence(site):
    with MailServer() as server:
        with pytest.raises(TasktreeError, match="STARTTLS"):
            send_mail(["a@example.org"], "Clear", "", settings_for(site, server, security="starttls"))
        with pytest.raises(TasktreeError, match=r"refused nobody@example.org \(550"):
            send_mail(["a@example.org", "nobody@example.org"], "Part", "", settings_for(site, server))
    assert server.subjects() == ["Part"]


def test_a_url_goes_through_apprise_and_errors_do_not_show_it(site):
    settings = load_settings(site.config_file)
    with MailServer() as server, web_server() as web:
        send(f"mailto://127.0.0.1:{server.port}?from=a@b.org&to=c@d.org", "Hi", "x", "info", settings)
        web.status = 500
        for url in (f"json://me:hunter2@{web.address}/T0ken12345", "nosuch://hunter2"):
            with pytest.raises(TasktreeError, match=r"500|does not accept") as caught:
                send(url, "Hi", "x", "info", settings)
            assert "hunter2" not in str(caught.value) and "T0ken" not in str(caught.value)
    assert server.subjects() == ["Hi"]


@pytest.mark.parametrize("more", ["", " blåbær" * 30])
def test_an_encoded_word_in_a_name_stays_text(site, more):
    title = "=?utf-8?q?x=0D=0ABcc:_x@example.org?= failed" + more
    with MailServer() as server:
        settings = settings_for(site, server)
        send("a@example.org", title, "x", "info", settings)
        with pytest.raises(RefusedError):
            send_mail(["=?utf-8?q?x=0D=0ABcc=3A_x?= <b@example.org>"], "Hi", "", settings)
    [mail] = server.received
    assert (mail.subject, mail.to) == (title, ["a@example.org"]) and "Bcc" not in mail.headers


def test_a_slow_server_is_waited_for_and_attempts_share_one_id(site, monkeypatch):
    monkeypatch.setattr(sending, "_CONNECT_TIMEOUT", 0.5)
    with MailServer() as server:
        for server.delay in (1, 0):
            send("a@example.org", "Hi", "x", "info", settings_for(site, server), message_id="abc1")
    assert [mail.headers["Message-ID"] for mail in server.received] == ["<abc1@tasktree.invalid>"] * 2


def test_a_permanent_refusal_is_told_from_a_temporary_one(site):
    def failure_of(channel):
        with pytest.raises(TasktreeError) as caught:
            send(channel, "Hi", "x", "info", settings)
        return caught.type

    with MailServer() as server, web_server() as web:
        settings = settings_for(site, server)
        for prefix in ("", f"mailto://127.0.0.1:{server.port}?from=a@b.org&to="):
            assert failure_of(f"{prefix}nobody@example.org") is RefusedError
            assert failure_of(f"{prefix}later@example.org") is TasktreeError
        for web.status, wanted in {
            400: RefusedError,
            404: RefusedError,
            429: TasktreeError,
            503: TasktreeError,
        }.items():
            assert failure_of(f"json://{web.address}/") is wanted


def test_a_long_message_is_cut_to_the_services_limit_and_keeps_its_end(site, monkeypatch):
    from apprise.plugins.discord import NotifyDiscord

    with web_server() as web:
        monkeypatch.setattr(NotifyDiscord, "notify_url", f"http://{web.address}/")
        body = f"Reason: {'x' * 9000}\nLog: tasktree logs 9e37"
        send(
            f"discord://{'1' * 18}/{'t' * 64}",
            "Backup failed",
            body,
            "failure",
            load_settings(site.config_file),
        )
    [request] = web.received
    content = json.loads(request.body)["content"]
    assert 1900 < len(content) <= 2000
    assert content.startswith("Backup failed") and content.endswith("Log: tasktree logs 9e37")
