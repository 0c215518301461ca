"""Trouble and `retry` where they meet other features, with real agents."""

import signal
import sqlite3

from tasktree import WorkQueue
from tasktree.site.health import servers
from tests.harness import wait_for
from tests.receivers import MailServer


def test_retry_after_a_move_shows_the_new_output_in_the_order_of_the_chain(site):
    site.code("def Extract():\n    print('mended' if os.path.exists('go') else 'broken')\n    open('go')")
    file = site.task("Extract", "@00:00", Last_run="20200101T000000Z")
    site.schedule("Transform", None, After="Extract")
    site.schedule("Load", None, After="Transform")
    site.once(code=1)
    (file.parent / "etl").mkdir()
    file.rename(file.parent / "etl" / file.name)
    _, failing = site.json("status", code=1)
    assert failing["schedule"].endswith("/etl/Extract")
    site.open_gate()
    done = site.cli("retry", failing["job"])
    assert done.stdout.splitlines()[1:] == ["mended"]
    assert [line.split()[0] for line in done.stderr.splitlines()] == ["Extract", "Transform", "Load"]


def test_a_retry_keeps_within_concurrency(site):
    site.code("def Take(work_item):\n    note()\n    if work_item.payload: hold()")
    site.task("Take", "on arrival", Work_item_type="w", Concurrency=2)
    site.start_agent()
    queue = WorkQueue(site.config_file)
    queue.add("w", False)
    (first,) = wait_for(lambda: site.history("Take"))
    for _ in range(3):
        queue.add("w", True)
    site.wait_for_notes(count=3)
    site.cli("retry", first["handle"])
    assert sorted(job["state"] for job in site.json("jobs")) == ["queued", "running", "running"]
    site.open_gate()
    wait_for(lambda: first["handle"] in [job["handle"] for job in site.history("Take")])


def test_a_file_that_needs_a_config_saved_with_it_is_never_invalid(site):
    agent = site.start_agent()
    with MailServer() as mail:
        site.schedule("Pooled", Pool="db", Notify="ann@example.org")
        site.config(pools={"db": 1}, mail=mail.config)
        agent.wait_for_log("Pooled succeeded")
    assert "WARNING" not in agent.log and "ERROR" not in agent.log


def test_people_are_told_when_the_store_is_away_and_when_it_is_back(site):
    with MailServer() as mail:
        site.config(mail=mail.config, late_after="1s", defaults={"Notify": "ann@example.org"})
        site.schedule("Tick", "1s", Notify_on="failure")
        site.start_agent()
        site.wait_for_notes("Tick")
        other = sqlite3.connect(site.folder / ".tasktree/tasktree.db", timeout=30, isolation_level=None)
        other.execute("BEGIN IMMEDIATE")
        wait_for(lambda: mail.received)
        other.close()
        wait_for(lambda: mail.received[1:])
    assert mail.subjects() == ["[tasktree] The store is away", "[tasktree] The store is back"]


def test_a_job_that_shared_the_items_does_not_hide_the_failure_of_another(site):
    site.code(
        "def Take(work_item):\n    note()\n    hold(work_item.payload)\n    assert work_item.payload == 'good'"
    )
    for payload in "bad", "good":
        WorkQueue(site.config_file).add("w", payload)
    site.task("Take", Work_item_type="w", Concurrency=2)
    site.start_agent()
    site.wait_for_notes(count=2)
    for count, gate in enumerate(("bad", "good")):
        site.open_gate(gate)
        wait_for(lambda count=count: site.history("Take")[count:])
    assert [each["kind"] for each in site.json("status", code=1)] == ["failing"]


def test_why_follows_a_wait_to_a_drained_server(site, simulate):
    site.config(server="here")
    site.schedule("Extract", "@01:00")
    site.schedule("Load", None, After="Extract")
    world = simulate(1_799_020_800)
    world.start()
    servers.drain(world.site, "here", "ann")
    world.hear()
    world.run_to(world.now + 4000)
    assert world.why("Load").text.endswith("is queued, but the server here is drained, and takes no jobs.")


def test_jobs_of_a_dead_agent_do_not_count_as_running_and_a_restore_says_what_ended_them(site, either_store):
    site.config(**either_store)
    site.schedule("Long", Command="Held", Async=True)
    site.item("system/Tasks/Schedules/Backup", Type="tasktree.commands.BackUpStore")
    agent = site.start_agent()
    site.wait_for_notes("Long")
    site.cli("run", "Backup", "--wait")
    agent.stop(signal.SIGKILL)
    assert "0 running, 0 queued, 1 with an agent that does not answer" in site.cli("status", code=1).stdout
    site.cli("store", "restore", *(site.folder / ".tasktree/backups").iterdir())
    (job,) = site.history("Long")
    assert job["outcome"] == "interrupted" and "restored from a backup" in job["reason"]
    assert [(job["outcome"], job["verdict"]) for job in site.history("Backup")] == [("succeeded", "done")]
