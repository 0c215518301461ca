"""Healthy servers at work together."""

import shutil

import pytest

from tasktree import Priority
from tests.farm.conftest import Farm
from tests.harness import TestSite, wait_for
from tests.postgres import PASSWORD


@pytest.mark.slow
def test_three_servers_share_by_lock_pin_and_mutex_and_one_can_be_drained(site, postgres, postgres_url):
    farm = Farm(site, postgres_url)
    farm.lease = 20  # The default. With a short one, a busy machine alone would cause warnings.
    site.config(store=farm.url, databases={"master": "content", "web": "web", "core": "core"})
    for database in ("content", "web", "core"):
        site.write(f"{database}/content/Home.yaml", f"Title: {database}")
    farm.start("a", "b", "c")  # All at once, on an empty database.
    assert [(row["name"], row["status"]) for row in site.json("servers")] == [(name, "up") for name in "abc"]
    assert sum(row.planner for row in farm.servers().values()) == 1

    site.schedule("One", Command="Where")
    site.schedule("All", Command="Where", Lock="None")
    site.schedule("Pinned", Command="Where", Server="B")
    assert sorted(note["server"] for note in site.wait_for_notes("All", 3)) == ["a", "b", "c"]
    assert site.wait_for_notes("Pinned")[0]["server"] == "b"

    # Sync jobs that do not end: each needs a lane of its own, and an async job passes them all.
    site.schedule("Each", Command="Stay", Lock="ContentDatabase", Items="/sitecore/content/Home")
    each = site.wait_for_notes("Each", 3)
    assert {note["server"] for note in each} == {"a", "b", "c"}
    assert {note["database"]: note["items"] for note in each} == {
        "master": ["content"],
        "web": ["web"],
        "core": ["core"],
    }
    holder, waiter = farm.job("holder", "never", mutex="m"), farm.job("waiter", mutex="m")
    site.wait_for_notes("holder")
    assert waiter.status.state == "queued"
    holder.cancel()
    assert (waiter.wait(30).outcome, holder.status.outcome) == ("succeeded", "cancelled")

    drained = farm.planner()
    site.schedule("Behind", Command="Where", Lock="None")
    wait_for(lambda: sum(row["name"] == "Behind" for row in site.json("jobs")) == 3)
    assert "to finish" in site.cli("servers", "drain", drained).stdout
    assert farm.servers()[drained].status == "draining"
    wait_for(lambda: farm.planner() not in (None, drained))
    wait_for(
        lambda: [row["reason"] for row in site.history("Behind")] == [f"its server, {drained}, was drained"]
    )
    site.open_gate()
    for job in [farm.job(f"n{number}") for number in range(12)]:
        job.wait(30)
    assert drained not in {note["server"] for note in site.notes() if note["what"].startswith("n")}
    wait_for(lambda: farm.servers()[drained].status == "drained")
    site.cli("servers", "resume", drained)
    site.cli("run", "All", "--wait")
    assert (len(site.notes("All")), len(site.notes("One"))) == (6, 1)

    wait_for(lambda: postgres.sql(farm.url, "SELECT count(*) FROM procrastinate_jobs") == [(0,)])
    assert postgres.sql(farm.url, "SELECT count(*) FROM procrastinate_events") == [(0,)]
    assert [agent.stop() for agent in farm.agents.values()] == [0, 0, 0]
    assert not any(PASSWORD in agent.log or "WARNING" in agent.log for agent in farm.agents.values())


def test_waiting_jobs_start_by_priority_though_deliveries_are_stale_or_lost(farm, postgres):
    farm.site.config(store=farm.url, workers=1)
    farm.job("lost", priority=Priority.LOWEST)
    postgres.sql(farm.url, "DELETE FROM procrastinate_jobs")
    farm.job("fetched by the dead", priority=Priority.LOWEST)
    postgres.sql(farm.url, "UPDATE procrastinate_jobs SET status = 'doing'")
    farm.job("normal")
    farm.job("cancelled").cancel()
    farm.job("urgent", priority=Priority.HIGHEST)
    farm.start("a")
    ran = [note["what"] for note in farm.site.wait_for_notes(count=4)]
    assert ran == ["urgent", "normal", "lost", "fetched by the dead"]


@pytest.mark.slow
def test_the_planners_tree_decides_until_another_takes_over(farm, tmp_path):
    old = farm.site
    old.schedule("Tick", "1s", Command="Where", Catch_up="all", Async="true")
    new = TestSite(tmp_path / "new")
    shutil.copytree(old.folder, new.folder, dirs_exist_ok=True)
    (new.folder / "notes.jsonl").symlink_to(old.folder / "notes.jsonl")
    old.schedule("OnlyOld", Command="Where", Server="new")
    new.schedule("OnlyNew", Command="Where")
    expired = new.schedule("Expired", "20200101|20200102|127|1h", Auto_remove="true")
    try:
        farm.start("old")
        farm.start("new", site=new)
        assert old.wait_for_notes("OnlyOld")[0]["server"] == "new"
        assert {name: (row.planner, row.tree_differs) for name, row in farm.servers().items()} == {
            "old": (True, False),
            "new": (False, True),
        }
        assert "(differs)" in old.cli("servers").stdout
        assert expired.exists() and not old.notes("OnlyNew")
        assert farm.agents["old"].stop() == 0
        old.wait_for_notes("OnlyNew")
        wait_for(lambda: not expired.exists())
        old.wait_for_notes("Tick", len(old.notes("Tick")) + 1)
        farm.assert_each_second_once("Tick")
    finally:
        new.close()


@pytest.mark.slow
def test_one_pass_and_a_run_by_hand_need_no_service_and_frequency_zero_never_plans(farm):
    site = farm.site
    site.schedule("Job", Command="Where")
    site.once()
    site.cli("run", "Job")
    assert [row["outcome"] for row in site.history("Job")] == ["succeeded"] * 2
    site.config(store=farm.url, scheduling={"frequency": "00:00:00"})
    site.schedule("Unplanned", Command="Where")
    farm.start("a")
    assert farm.job("served").wait(30).outcome == "succeeded"
    assert (farm.planner(), site.notes("Unplanned")) == (None, [])
