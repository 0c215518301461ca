"""A store that a release wrote opens whole, and its jobs go on."""

import contextlib
import sqlite3
from decimal import Decimal
from pathlib import Path

import pytest

from tasktree import JobManager, ScheduleManager
from tasktree.site import Site
from tasktree.site.access import tokens
from tasktree.site.health import trouble
from tasktree.site.owed import requeueing
from tasktree.site.runs import jobs
from tasktree.store.finished import history
from tasktree.store.operating import logins
from tests.store.formats import site_0001, site_0002, site_0003

FORMATS = Path(__file__).with_name("formats")


@pytest.fixture
def store_url(postgres_url):
    """These tests begin with an empty database."""
    return postgres_url


def write_store(site, url, version, request):
    if not url:
        (site.folder / ".tasktree").mkdir()
        with contextlib.closing(sqlite3.connect(site.folder / ".tasktree/tasktree.db")) as database:
            database.executescript((FORMATS / f"{version}_sqlite.sql").read_text())
        return
    from procrastinate.schema import SchemaManager

    script = (FORMATS / f"{version}_postgresql.sql").read_text()
    if "procrastinate_jobs" in script:
        # Its tables are those of the installed release, so none of its migrations is left to run.
        script = f"""{SchemaManager.get_schema()}; {script}
            UPDATE counters SET value = 99999999 WHERE name = 'procrastinate migration'"""
    request.getfixturevalue("postgres").sql(url, script)


def test_a_store_of_format_0001(site, either_store, request):
    site_0001.write_site(site, url := either_store.get("store"))
    write_store(site, url, "0001", request)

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
        requeueing.retry_one(opened, old["done"].handle, "test")
    site.wait_for_notes("done")


def test_a_store_of_format_0002(site, either_store, request):
    site_0002.write_site(site, url := either_store.get("store"))
    write_store(site, url, "0002", request)

    with Site(site.config_file) as opened:
        finished = [row.job for row in jobs.finished(opened)]
        old = {job.name: job for job in finished}
        assert jobs.log(opened, old["done"].handle).data == b"log of done\n"
        found = {
            (each.kind, each.job) for each in trouble.current(opened) if each.kind not in ("no_agent", "late")
        }
    assert sorted((job.name, job.outcome, job.code) for job in finished) == [
        ("Count", "succeeded", None),
        ("Extract", "failed", "error"),
        ("Load", "skipped", "upstream"),
        ("Orders", "failed", "error"),
        ("Recovered", "failed", "error"),
        ("Recovered", "succeeded", None),
        ("broken", "failed", "error"),
        ("done", "succeeded", None),
    ]
    # That release did not count `broken`, a job from code, or the failed day of the backfill of Recovered.
    assert found == {
        ("failing", old["Extract"].handle),
        ("failing", old["Orders"].handle),
        ("set_aside", None),
    }

    site.open_gate("mended")
    site.start_agent(env={"TASKTREE_LEASE": "2"})
    manager = JobManager(site.config_file)
    outcomes = {
        name: manager.get_jobs(name)[0].wait(60).outcome for name in ("running", "behind the pool", "queued")
    }
    assert outcomes == {"running": "interrupted", "behind the pool": "succeeded", "queued": "succeeded"}
    assert manager.get_jobs("done")[0].status.result == {"name": "done"}
    assert manager.is_job_queued("later")
    assert [note["payload"] for note in site.wait_for_notes("order", 2)] == [1, 2]
    assert [row["path"][-4:] for row in site.json("list") if row["status"] == "disabled"] == ["/Off"]
    site.cli("retry", old["Extract"].handle)
    assert site.wait_for_notes("load")[0]["rows"] == 42
    site.cli("run", "Count", "--wait")
    assert [note["runs"] for note in site.notes("count")] == [2]


def test_a_store_of_format_0003(site, either_store, request):
    site_0003.write_site(site, url := either_store.get("store"))
    write_store(site, url, "0003", request)
    manager = JobManager(site.config_file)

    with Site(site.config_file) as opened:
        old = {row.job.name: row.job for row in jobs.finished(opened)}
        assert jobs.log(opened, old["done"].handle).data == b"log of done\n"
        failing = {each.job for each in trouble.current(opened) if each.kind == "failing"}
        assert old["Extract"].handle in failing and old["dismissed"].handle not in failing
        token = tokens.find(opened, site_0003.TOKEN)
        assert (token.name, token.role, token.only) == ("shop", "starter", ("Mail",))
        (by_token,) = (job for job in manager.get_jobs() if tokens.has_started(opened, token, job.handle))
        with opened.store.read() as tx:
            assert logins.find_session(tx, site_0003.SESSION).memberships == '["operators"]'
            assert history.by_result_id(tx, site_0003.RESULT_ID).name == "from django"
    assert manager.get_job(old["done"].handle).status.result == Decimal("1.50")
    saved = ScheduleManager(site.config_file).get("Tenants/7/Digest")
    assert saved.fields["Parameters"] == {"to": "tenant 7"}
    assert manager.start("Mail", key="once", unique_for="30000d").handle == old["Mail"].handle
    (retried,) = manager.get_jobs("retried")
    assert retried.cancel() and retried.status[1:3] == ("failed", "Łódź is away")

    site.open_gate("mended")
    site.start_agent(env={"TASKTREE_LEASE": "2"})
    assert by_token.wait(60).outcome == manager.get_jobs("after")[0].wait(60).outcome == "succeeded"
    assert site.notes("queued")[0]["value"] == "datetime.date(2027, 1, 2)"
    assert site.wait_for_notes("order")[0]["payload"] == 1
    # The scheduled run that waited goes before the rest of the backfill.
    assert site.wait_for_notes("tick")[0]["year"] == 2027
    assert [row["path"][-4:] for row in site.json("list") if row["status"] == "disabled"] == ["/Off"]
    assert not manager.get_job(old["dismissed"].handle).dismiss()
    assert manager.get_job(old["owed"].handle).dismiss()
    (later,) = (job for job in manager.get_jobs("Mail") if job.status.state == "queued")
    assert manager.start("Mail", parameters=["now"], key="later").handle == later.handle
    assert later.wait(60).outcome == "succeeded"
    assert [note["to"] for note in site.notes("mail")][-1] == "now"
    manager.get_job(old["Extract"].handle).retry()
    assert manager.get_job(old["Extract"].handle).wait(60).result == 42
