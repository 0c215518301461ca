import json
import socket

import pytest

from tasktree import JobManager, JobOptions, TasktreeError
from tests.harness import wait_for
from tests.receivers import MailServer, web_server


def test_a_schedule_that_keeps_failing_sends_one_message_and_one_on_recovery(site):
    site.code("""
        def flaky():
            if not os.path.exists("go"):
                note("failed")
                raise ValueError("no disk")
            note("worked")
    """)
    with MailServer() as server, web_server() as web:
        site.config(mail=server.config, notifications={"Ops": ["ops@example.org", f"json://{web.address}/a"]})
        site.task("flaky", "1s", Notify="ops")
        agent = site.start_agent()
        site.wait_for_notes("failed", 3)
        site.open_gate()
        site.wait_for_notes("worked", 2)
        wait_for(lambda: len(server.received) == len(web.received) == 2)
        agent.stop()
    assert server.subjects() == ["[tasktree] flaky failed", "[tasktree] flaky recovered"]
    assert "ValueError: no disk" in server.received[0].body
    assert [json.loads(each.body)["type"] for each in web.received] == ["failure", "success"]


def test_a_one_off_job_mails_whoever_asked_and_no_secret_goes_with_it(site):
    site.code("""
        def answer(): return {"rows": 7}
        def leak(): raise ValueError(current_job().settings.mail.password)
    """)
    with MailServer(login=("me", "hunter2")) as server:
        site.config(mail=server.config | {"user": "me", "password": "hunter2"})
        jobs = JobManager(site.config_file)
        for name, address in (("answer", "ann@example.org"), ("leak", "bob@example.org")):
            jobs.start(JobOptions(name, type="site_code", method=name, notify=address))
        log = site.once(code=1).stderr
    good, bad = sorted(server.received, key=lambda mail: mail.to)
    assert (good.to, good.subject) == (["ann@example.org"], "[tasktree] answer succeeded")
    assert 'Result: {"rows": 7}' in good.body and "ValueError: [secret]" in bad.body
    assert "hunter2" not in log + str(site.history())


def test_a_recipient_that_cannot_be_reached_is_refused_at_the_start(site):
    for recipient, words in (("ann@example.org", "`mail` section"), ("opps", "give a mail address")):
        with pytest.raises(TasktreeError, match=words):
            JobManager(site.config_file).start(JobOptions("x", type="site_code", notify=recipient))


def test_a_message_outlives_a_dead_server_and_a_killed_agent(site):
    server = MailServer()
    site.config(mail=server.config)
    site.schedule("Report", Notify="ann@example.org", Notify_on="success")
    agent = site.start_agent()
    agent.wait_for_log("it will be tried again")
    agent.stop(9)
    assert "Connection refused" in agent.log
    with server:
        agent = site.start_agent()
        wait_for(lambda: server.received)
        agent.stop()
    assert server.subjects() == ["[tasktree] Report succeeded"]


def test_a_mail_server_that_hangs_delays_no_job_and_no_other_recipient(site):
    with socket.create_server(("127.0.0.1", 0)) as mute, web_server() as web:
        site.config(workers=1, mail={"host": "127.0.0.1", "port": mute.getsockname()[1]})
        site.schedule("Tick", "1s", Notify=["ann@example.org", f"json://{web.address}"], Notify_on="success")
        agent = site.start_agent()
        mute.settimeout(30)
        with mute.accept()[0]:
            site.wait_for_notes("Tick", len(site.notes()) + 2)
            assert "was not sent" not in agent.log
        wait_for(lambda: web.received)


def test_late_is_told_once_while_an_occurrence_waits(site):
    with web_server() as web:
        site.config(late_after="1s")
        site.schedule("A", Command="Held")
        site.schedule("B", Notify=f"json://{web.address}")
        agent = site.start_agent()
        wait_for(lambda: web.received)
        assert not site.notes("B")
        site.open_gate()
        site.wait_for_notes("B")
        agent.stop()
    assert [json.loads(each.body)["title"] for each in web.received] == ["[tasktree] B is late"]


def test_a_url_in_a_schedule_is_used_and_never_shown(site):
    with web_server() as web:
        web.status = 503
        site.schedule("Report", Notify=f"json://me:hunter2@{web.address}/T0ken12345", Notify_on="success")
        shown = site.once().stderr + str(site.history())
    assert web.received[0].path == "/T0ken12345"
    assert "json://... was not sent" in shown and "password or token" in shown
    assert "hunter2" not in shown and "T0ken" not in shown


def test_a_message_that_is_refused_for_good_is_reported_and_holds_up_no_later_one(site):
    with web_server() as web:
        web.status = 400
        for name, interval in ("A", "1h"), ("B", "2h"):
            site.schedule(name, interval, Notify=f"json://{web.address}", Notify_on="success")
        assert site.once().stderr.count("error=400") >= 2
    assert sorted(json.loads(each.body)["title"][11] for each in web.received) == ["A", "B"]


def test_every_attempt_at_a_mail_has_the_same_id(site):
    with MailServer() as server:
        server.answer = "451 Try again later"
        site.config(mail=server.config)
        site.schedule("Report", Notify="ann@example.org", Notify_on="success")
        site.start_agent()
        wait_for(lambda: len(server.received) > 1)
    assert len({mail.headers["Message-ID"] for mail in server.received}) == 1
