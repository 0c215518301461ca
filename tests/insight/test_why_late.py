"""`why` and `forecast` name the true cause of a late or absent run."""

import os

import pytest

from tasktree.site import insight
from tasktree.site.health import servers
from tasktree.site.tree import switching
from tasktree.store.tables import jobs
from tasktree.text import reasons
from tasktree.text.reasons import Code
from tests.insight.test_why import at


def late(world, name, seconds=86400):
    return [
        each.text for each in insight.forecast(world.site, seconds).findings if each.schedule.name == name
    ]


@pytest.mark.parametrize(
    ("rule", "catch_up", "kind", "words"),
    [
        ("@04:00", "once", "ran", "3 hours late, because its file was invalid"),
        ("@04:00", "none", "invalid", "Its file was invalid"),
        ("0 4,5 * * *", "once", "invalid", "caught up, at 2027-01-04 07:00"),
        ("2h", "once", "invalid", "caught up, at 2027-01-04 07:00"),
    ],
)
def test_a_file_that_was_broken_at_the_due_time_is_named(site, simulate, rule, catch_up, kind, words):
    site.schedule("Report", rule, Catch_up=catch_up)
    world = simulate(at("02:00"))
    world.start()
    for moment, typo in ("03:20", {"Asnyc": "true"}), ("07:00", {}):
        world.run_to(at(moment))
        site.schedule("Report", rule, Catch_up=catch_up, **typo)
        world.reload()
    world.run_to(at("07:30"))
    found = world.why("Report", at("04:00"))
    assert found.kind == kind
    for part in words, "Report.yaml", "from 2027-01-04 03:20 UTC to 2027-01-04 07:00 UTC":
        assert part in found.text


@pytest.mark.parametrize(
    "shared", [{}, {"Async": "true", "Mutex": "db"}, {"Async": "true", "Pool": "db"}], ids=str
)
def test_a_short_job_that_slips_in_is_not_blamed(site, simulate, shared):
    site.config(pools={"db": 1})
    site.schedule("Backup", "@02:00", **shared)
    site.schedule("Report", "@02:01", **shared)
    site.schedule("Ping", "@02:02", Priority="Highest", **shared)
    world = simulate(at("01:00"), {"Backup": 1860, "Ping": 1.5})
    world.start()
    world.run_to(at("02:10"))
    (queued,) = [job for job in world.records() if job.name == "Report"]
    answers = [servers.current_availability(world.site).waits_for(queued), world.why("Report").text]
    assert answers[0] in answers[1]
    world.run_to(at("03:00"))
    for text in *answers, world.why("Report", at("02:01")).text, *late(world, "Report"):
        assert "Backup" in text
        assert "Ping" not in text
        assert ("pool db" in text) == ("Pool" in shared)
    assert len(late(world, "Report")) == 1


@pytest.mark.parametrize("agent", ["stays", "restarts", "is away at the resume"])
def test_a_drained_server_is_named_afterwards(site, simulate, agent):
    site.schedule("Report", "@02:00", Async="true")
    world = simulate(at("01:00"))
    world.start()
    server = world.me.server
    servers.drain(world.site, server, "test")
    world.hear()
    world.run_to(at("02:40"))
    assert "is drained" in world.why("Report").text
    assert "is drained" in late(world, "Report", 600)[0]
    if agent != "stays":
        world.crash()
        world.run_to(at("02:45"))
    if agent == "restarts":
        world.start()
    world.run_to(at("02:50"))
    servers.drain(world.site, server, "test", draining=False)
    world.hear() if world.agent else world.start()
    world.run_to(at("03:00"))
    text = world.why("Report", at("02:00")).text
    assert f"because it waited for the server {server}, which was drained" in text
    assert "worker" not in text


@pytest.mark.parametrize("agent", ["none", "has not loaded it", "has loaded it"])
def test_a_moment_before_the_file_existed_is_not_missed(site, simulate, agent):
    site.schedule("Other", "@23:00")
    world = simulate(at("01:00"))
    if agent != "none":
        world.start()
    world.run_to(at("05:30"))
    os.utime(site.schedule("Report", "0 * * * *"), (world.now, world.now))
    world.reload() if agent == "has loaded it" else world.site.refresh()
    found = world.why("Report", at("04:00"))
    assert found.kind == "not_loaded"
    assert "2027-01-04 05:30" in found.text


def test_an_interrupted_job_ended_when_its_agent_was_last_heard_from(site, simulate):
    site.schedule("Backup", "@02:00")
    site.schedule("Export", "@02:00", Async="true", Retries="1")
    world = simulate(at("01:00"), {"Backup": 3000, "Export": 3000})
    world.start()
    world.run_to(at("02:10"))
    world.crash()
    world.run_to(at("08:00"))
    (retry,) = insight.forecast(world.site, 3600).runs
    world.start()
    world.run_to(at("08:30"))
    assert (
        "interrupted after 10 minutes, when its agent was last heard" in world.why("Backup", at("02:00")).text
    )
    assert (retry.schedule.name, retry.start) == (
        "Export",
        pytest.approx(world.records()[-1].started, abs=0.01),
    )


def test_a_schedule_that_is_disabled_for_a_time_comes_on_again(site, simulate):
    site.schedule("Report", "0 * * * *")
    world = simulate(at("00:30"))
    world.start()
    switching.switch(world.site, "Report", enabled=False, who="test", until=at("02:30"))
    world.hear()
    assert world.why("Report").text.endswith("until 2027-01-04 02:30 UTC.")
    assert [world.why("Report", at(time)).kind for time in ("02:00", "03:00")] == ["disabled", "waiting"]
    assert [run.due for run in insight.forecast(world.site, 4 * 3600).runs] == [at("03:00"), at("04:00")]


def test_a_skip_with_an_unexpected_code_is_not_taken_for_lack_of_work(site, simulate):
    site.schedule("Resize", "@02:00", Work_item_type="resize")
    world = simulate(at("01:00"))
    world.start()
    world.run_to(at("03:00"))
    with world.store.write() as tx:
        tx.connection.execute(jobs.update().values(cause=reasons.of(Code.SERVER_GONE, server="web-2").dump()))
    found = world.why("Resize", at("02:00"))
    assert (found.kind, found.text) == ("unknown", "It was skipped: its server, web-2, is gone.")
