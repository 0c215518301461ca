"""`status`, `retry` and the messages, with real agents and a real mail server."""

import pytest

from tasktree import WorkQueue
from tasktree.site import Site
from tasktree.site.health import servers, trouble
from tasktree.store import tables
from tests.harness import TestSite, wait_for
from tests.receivers import MailServer

ROOT = "/sitecore/system/Tasks/Schedules"


def kinds(site):
    with Site(site.config_file) as opened:
        return [each.kind for each in trouble.current(opened)]


def test_two_agents_tell_each_trouble_once_and_status_follows_it(site, either_store):
    site.code("def Bad():\n    if not os.path.exists('go'): raise ValueError('no disk')")
    with MailServer() as mail:
        site.config(mail=mail.config, late_after="2s", defaults={"Async": True}, **either_store)
        site.schedule("Hang", Command="Held", Stuck_after="1s", Mutex="db", Notify="ann@example.org")
        site.task("Bad", Notify="nobody@example.org")
        fine = site.schedule("Fine", None, Notify="ann@example.org")
        agents = [site.start_agent(), site.start_agent()]
        site.wait_for_notes("Hang")
        site.schedule("Behind", Mutex="db", Notify="ann@example.org")
        good = fine.read_text()
        fine.write_text("Notify: [\n")
        for agent in agents:
            agent.wait_for_log("Behind is late")
        wait_for(lambda: len(mail.received) >= 3 and "undelivered" in kinds(site))
        found = {each["kind"]: each for each in site.json("status", code=1)}
        assert list(found) == ["invalid", "stuck", "failing", "late", "undelivered"]
        assert list(found["stuck"]) == ["kind", "schedule", "job", "since", "message", "count"]
        assert found["stuck"]["schedule"] == f"{ROOT}/Hang" and "Hang" in found["late"]["message"]
        assert "550" in found["undelivered"]["message"] and all(each["since"] for each in found.values())
        site.open_gate()
        fine.write_text(good)
        (again,) = site.json("retry", found["failing"]["job"], "--wait")
        assert (again["handle"], again["attempt"]) == (found["failing"]["job"], 2)
        wait_for(lambda: kinds(site) == ["undelivered"])
    told = [subject for subject in mail.subjects() if subject != "[tasktree] Hang is late"]
    assert sorted(told) == [
        f"[tasktree] {each}" for each in ("Behind is late", "Fine is invalid", "Hang is stuck")
    ]


@pytest.mark.slow
def test_without_an_agent_once_tells_and_retry_runs_the_job_itself(site):
    site.code("def Bad(schedule):\n    note(due=schedule.due)\n    assert os.path.exists('go')")
    with MailServer() as mail:
        site.config(mail=mail.config)
        site.task("Bad")
        site.schedule("Good")
        broken = site.schedule("Broken", "sometimes", Notify="ann@example.org")
        site.once(code=1)
    assert mail.subjects() == ["[tasktree] Broken is invalid"]
    broken.unlink()
    assert kinds(site) == ["no_agent", "failing"]
    (failed,) = site.json("history", "--outcome", "failures", "--since", "1h ago")
    assert site.json("history", "--since", "in 1h") == []
    site.cli("retry", failed["handle"], code=1)
    site.open_gate()
    assert "succeeded" in site.cli("retry", failed["handle"]).stderr
    assert [note["due"] for note in site.notes("ran")] == [site.notes("ran")[0]["due"]] * 3
    assert kinds(site) == ["no_agent"]


@pytest.mark.slow
def test_trouble_of_the_whole_site(site, tmp_path):
    store = str(tmp_path / "shared.db")
    site.config(store=store, server="here")
    agent = site.start_agent()
    wait_for(lambda: not kinds(site))
    assert "Nothing needs attention" in site.cli("status").stdout

    WorkQueue(site.config_file).add_many("resize", [{}] * 3)
    with Site(site.config_file) as opened:
        with opened.writable_store().write() as tx:
            first = tables.work_items.update().where(tables.work_items.c.id == 1)
            tx.connection.execute(first.values(state="set_aside", error="too large"))
        servers.drain(opened, "here", "test")
    site.config(store=store, server="here", preload=["no_such_module"])
    other = TestSite(tmp_path / "other")
    other.config(store=store, server="here")
    try:
        other.start_agent()
        agent.wait_for_log("different sites")
        wait_for(lambda: "invalid" in kinds(site))
        found = {each["kind"]: each["message"] for each in site.json("status", code=1)}
    finally:
        other.close()
    assert list(found) == ["no_agent", "trees_differ", "invalid", "set_aside", "unconsumed"]
    assert "no_such_module" in found["invalid"] and "too large" in found["set_aside"]
    assert found["unconsumed"].startswith("2 work items of the type resize wait")


def test_status_names_a_missing_tree_and_a_broken_store_or_config(site):
    (site.folder / "content").rename(site.folder / "away")
    assert kinds(site) == ["no_agent", "invalid"]
    site.write(".tasktree/tasktree.db", "not a database" * 100)
    assert [each["kind"] for each in site.json("status", code=1)] == ["store"]
    site.config(wokers=3)
    assert [each["kind"] for each in site.json("status", code=1)] == ["invalid"]
