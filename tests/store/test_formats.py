"""A store that an earlier release wrote opens whole, and its jobs go on."""

import contextlib
import sqlite3
from pathlib import Path

from tasktree import JobManager
from tasktree.site import Site, jobs, running, trouble
from tests.store.formats.site_0001 import write_site

FORMATS = Path(__file__).with_name("formats")


def test_a_store_of_format_0001(site, either_store, request):
    write_site(site, url := either_store.get("store"))
    if url:
        request.getfixturevalue("postgres").sql(url, (FORMATS / "0001_postgresql.sql").read_text())
    else:
        (site.folder / ".tasktree").mkdir()
        with contextlib.closing(sqlite3.connect(site.folder / ".tasktree/tasktree.db")) as database:
            database.executescript((FORMATS / "0001_sqlite.sql").read_text())

    with Site(site.config_file) as opened:
        old = {row.job.name: row.job for row in jobs.finished(opened)}
        assert jobs.log(opened, old["done"].handle).data == b"log of done\n"
        (failing,) = (each for each in trouble.current(opened) if each.kind == "failing")
        assert failing.job == old["Orders"].handle and "bad order" in failing.message
    assert {name: (job.outcome, job.code, job.reason) for name, job in old.items()} == {
        "done": ("succeeded", None, None),
        "retried": ("succeeded", None, None),
        "Count": ("succeeded", None, None),
        "broken": ("failed", "error", "Łódź is away"),
        "crashes": ("failed", "worker_died", "its worker exited with code 3"),
        "Orders": ("failed", "error", "1 work item failed: item 1: bad order"),
        "cancelled": ("cancelled", "cancelled", "cancelled by a program"),
        "slow": ("timed_out", "timeout", "it ran longer than its timeout of 0.5 s"),
        "Idle": ("skipped", "no_work", "no work items were waiting"),
    }

    site.start_agent(env={"TASKTREE_LEASE": "2"})
    manager = JobManager(site.config_file)
    outcomes = {job.name: job.wait(60).outcome for job in manager.get_jobs() if job.name != "later"}
    assert (outcomes["running"], outcomes["behind the mutex"]) == ("interrupted", "succeeded")
    assert manager.get_jobs("done")[0].status.result == {"name": "done"}
    assert manager.is_job_queued("later")
    assert len(site.notes("first")) == 2
    assert len(site.notes("waits to retry")) == 1
    assert [note["runs"] for note in site.notes("count")] == [2]
    assert [(note["payload"], note["attempt"]) for note in site.notes("order")] == [
        ("poison", 2),
        *((number, 1) for number in (1, 2, 3)),
    ]
    assert [row["path"][-4:] for row in site.json("list") if row["status"] == "disabled"] == ["/Off"]
    with Site(site.config_file) as opened:
        running.retry(opened, old["done"].handle, "test")
    site.wait_for_notes("done")
