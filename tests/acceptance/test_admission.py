"""Who may start, with real agents on both stores."""

import pytest

from tasktree import JobManager, JobOptions, Priority, TasktreeError
from tasktree.site import Site
from tasktree.site.runs import running
from tasktree.store import tables
from tests.harness import wait_for

CODE = """
    from tasktree import JobManager, JobOptions
    def job(name, gate=None):
        note(name)
        gate and hold(gate)
    def parent(name, **options):
        child = JobOptions(f"child of {name}", type="site_code", method="job", parameters=["child"], **options)
        return JobManager().start(child).wait().outcome
"""


@pytest.fixture
def start(site, either_store):
    site.code(CODE)

    def start(name, *parameters, method="job", **options):
        with JobManager(site.config_file) as manager:
            given = options.pop("given", None) or [name, *parameters]
            return manager.start(
                JobOptions(name, type="site_code", method=method, parameters=given, **options)
            )

    return start


@pytest.mark.slow
def test_jobs_start_by_priority_whatever_mutex_or_lane_they_wait_for(site, either_store, start):
    site.config(workers=1, **either_store)
    for name in ("AboveNormal", "BelowNormal"):
        site.schedule(name, None, Priority=name)
        with Site(site.config_file) as opened:
            running.start(opened, opened.catalog.find(name), "test")
    start("Lowest", mutex="m", priority=Priority.LOWEST)
    start("Highest", mutex="m", priority=Priority.HIGHEST)
    start("Normal")
    site.once()
    assert [note["what"] for note in site.notes()] == [each.label for each in reversed(Priority)]


def test_a_pool_holds_across_agents_and_follows_the_config(site, either_store, start):
    site.config(pools={"db": 2}, **either_store)
    with pytest.raises(TasktreeError, match="declare it"):
        start("other", pool="other")
    for server in "ab":
        site.start_agent(env={"TASKTREE_SERVER": server})
    jobs = [start(f"n{number}", "go", pool="DB") for number in range(5)]
    site.wait_for_notes(count=2)
    start("free").wait(30)
    assert [job.status.state for job in jobs] == ["running"] * 2 + ["queued"] * 3
    site.config(pools={"db": 4}, **either_store)
    wait_for(lambda: [job.status.state for job in jobs] == ["running"] * 4 + ["queued"])
    site.open_gate()
    assert {job.wait(30).outcome for job in jobs} == {"succeeded"}


@pytest.mark.slow
def test_a_tag_names_every_server_that_has_it(site, either_store):
    site.config(**either_store)
    for server, tags in ("a", ""), ("b", "gpu"), ("c", "GPU, big"):
        site.start_agent(env={"TASKTREE_SERVER": server, "TASKTREE_SERVER_TAGS": tags})
    wait_for(lambda: len(site.json("servers")) == 3)
    site.schedule("Big", Server="big")
    site.schedule("Each", Server="gpu", Lock="None")
    wait_for(lambda: len(site.history()) == 3)
    assert sorted((row["name"], row["server"]) for row in site.history()) == [
        ("Big", "c"),
        ("Each", "b"),
        ("Each", "c"),
    ]


def test_a_job_that_waits_lends_its_worker_and_is_told_if_that_cannot_help(site, either_store, start):
    site.config(workers=2, pools={"two": 2}, preload=["tasktree.api.manager"], **either_store)
    plain = [start(f"p{number}", method="parent") for number in range(4)]
    stuck = start("mutex", method="parent", mutex="m", given={"name": "mutex", "mutex": "m"})
    pooled = [start(name, method="parent", pool="two", given={"name": name, "pool": "two"}) for name in "xy"]
    site.start_agent()
    assert [job.wait(60).result for job in plain] == ["succeeded"] * 4
    assert "can never finish while this job waits: it needs the mutex m" in stuck.wait(60).reason
    assert all(job.wait(60).result or "a place in the pool two" in job.status.reason for job in pooled)
    site.wait_for_notes("child", 7)


def test_disabling_lets_a_running_job_finish_and_ends_its_retries(site, either_store):
    site.config(**either_store)
    site.code("def Flaky():\n    note()\n    hold()\n    1 / 0")
    site.task("Flaky", Retries=3, Retry_delay="1s")
    site.start_agent()
    site.wait_for_notes()
    site.cli("disable", "Flaky")
    site.open_gate()
    (row,) = wait_for(site.history)
    assert (row["outcome"], row["attempt"], row["reason"]) == (
        "failed",
        1,
        "ZeroDivisionError: division by zero",
    )


@pytest.mark.slow
def test_disabling_reaches_jobs_that_were_claimed_ahead(site):
    site.config(workers=1)
    site.code("def Many(schedule):\n    note()\n    schedule.due.timestamp() % 1000 == 500 and hold()")
    site.task("Many", None, Async="true")
    with Site(site.config_file) as opened:
        running.start(opened, opened.catalog.find("Many"), "test", range(1000))
        with opened.writable_store().write() as tx:
            tx.connection.execute(tables.jobs.update().values(source="schedule"))
    site.start_agent()
    site.wait_for_notes(count=501)
    site.cli("disable", "Many")
    site.open_gate()
    wait_for(lambda: len(site.history()) == 1000)
    assert len(site.notes()) == 501


def test_a_run_by_hand_that_waits_follows_an_edit_of_its_command(site, start, either_store):
    site.config(workers=1, **either_store)
    site.schedule("Hand", None, Command="Held")
    site.schedule("Marker", None)
    site.start_agent()
    start("first", "gate")
    site.wait_for_notes("first")
    site.cli("run", "Hand")
    site.command("Held", Type="site_code", Method="record")
    site.schedule("Marker", "1h")  # Once this is queued, the agent has read the edit before it.
    wait_for(lambda: JobManager(site.config_file).is_job_queued("Marker"))
    site.open_gate("gate")
    assert wait_for(lambda: site.history("Hand"))[0]["outcome"] == "succeeded"
