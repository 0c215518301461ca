"""Servers that die, freeze or have the wrong time, and a database that goes away."""

import os
import signal
import time

import pytest

from tests.faults.clock import FakeClock
from tests.harness import is_running, wait_for


def tick(site):
    site.schedule("Tick", "1s", Command="Where", Catch_up="all", Async="true")


def ticks_on(site):
    site.wait_for_notes("Tick", len(site.notes("Tick")) + 2)


def test_a_killed_planner_is_replaced_and_its_jobs_are_settled(farm):
    site = farm.site
    tick(site)
    farm.start("a")
    plain, again = farm.job("plain", "never"), farm.job("again", "go", retries=1)
    site.wait_for_notes("plain"), site.wait_for_notes("again")
    farm.start("b", "c")
    site.schedule("Lane", Command="Stay", Server="a")
    site.wait_for_notes("Lane")
    site.schedule("All", Command="Where", Lock="None")
    site.wait_for_notes("All", 2)
    for file in (site.folder / ".tasktree/farm-agents").iterdir():
        file.unlink()  # As on separate machines, where only the lease tells.
    farm.agents["a"].stop(signal.SIGKILL)
    site.open_gate()

    wait_for(lambda: plain.status.state == "unknown")
    assert plain.wait(30).outcome == "interrupted"
    wait_for(lambda: farm.planner() in ("b", "c"))
    assert again.wait(40).outcome == "succeeded"
    assert "its server, a, is gone" in [row["reason"] for row in site.history("All")]
    ticks_on(site)
    farm.assert_each_second_once("Tick")
    assert len(site.notes("plain")) == 1


@pytest.mark.slow
def test_a_frozen_server_ends_the_jobs_that_others_may_start_and_reports_the_rest_later(farm):
    site = farm.site
    tick(site)
    farm.start("a")
    plain, fenced = farm.job("plain", "go"), farm.job("fenced", method="stuck", mutex="m")
    follower = farm.job("follower", mutex="m")
    (first,), _ = site.wait_for_notes("fenced"), site.wait_for_notes("plain")
    began = time.monotonic()
    farm.start("b", "c")
    wait_for(lambda: time.monotonic() - began > farm.lease + 1)  # Running for over a lease is no death.
    assert (plain.status.state, fenced.status.state) == ("running", "running")

    os.kill(farm.agents["a"].pid, signal.SIGSTOP)
    wait_for(lambda: site.notes("follower"))
    assert not is_running(first["pid"]) and not is_running(first["child"])
    assert (plain.status.outcome, fenced.status.outcome) == ("interrupted", "interrupted")
    assert follower.wait(30).outcome == "succeeded"
    planner = wait_for(farm.planner)
    assert planner != "a"

    os.kill(farm.agents["a"].pid, signal.SIGCONT)
    site.open_gate()
    wait_for(lambda: plain.status.outcome == "succeeded")
    assert "done with plain" in site.cli("logs", plain.handle).stdout
    assert (fenced.status.outcome, farm.servers()["a"].status, farm.planner()) == (
        "interrupted",
        "up",
        planner,
    )
    ticks_on(site)
    farm.assert_each_second_once("Tick")


@pytest.mark.slow
def test_agents_outlast_the_database_and_take_nobody_for_dead(farm, postgres):
    site = farm.site
    tick(site)
    farm.start("a", "b", "c")
    ends_meanwhile, runs_on = farm.job("ends", "go"), farm.job("runs", "later")
    fenced = farm.job("fenced", "never", mutex="m")
    pid = site.wait_for_notes("fenced")[0]["pid"]
    site.wait_for_notes("ends"), site.wait_for_notes("runs")
    planner = farm.planner()

    postgres.stop(crash=True)
    try:
        site.open_gate()
        began = time.monotonic()
        wait_for(lambda: not is_running(pid) and time.monotonic() - began > farm.lease + 1)
    finally:
        postgres.start()

    assert ends_meanwhile.wait(30).outcome == "succeeded"
    assert fenced.wait(30).outcome == "interrupted"
    ticks_on(site)
    wait_for(lambda: {row.status for row in farm.servers().values()} == {"up"})
    assert (runs_on.status.state, farm.planner()) == ("running", planner)
    farm.assert_each_second_once("Tick")
    for agent in farm.agents.values():
        assert "The store is back" in agent.log and "is gone" not in agent.log


@pytest.mark.slow
def test_servers_with_wrong_clocks_go_by_the_databases(farm, tmp_path):
    site = farm.site
    tick(site)
    for name, offset in (("ahead", 7200), ("behind", -7200)):
        (tmp_path / name).mkdir()
        wrong = FakeClock(tmp_path / name)
        wrong.move(offset)
        try:
            skewed = wrong.environment()
        except RuntimeError as missing:
            pytest.skip(str(missing))
        farm.start(name, env=skewed)
    farm.start("right")
    ticks_on(site)
    assert {row.status for row in farm.servers().values()} == {"up"}
    for name in ("ahead", "right"):
        assert farm.agents[name].stop() == 0
    ticks_on(site)
    assert farm.planner() == "behind"
    assert all(0 <= time.time() - note["due"] < 600 for note in site.notes("Tick"))
    farm.assert_each_second_once("Tick")
