"""A caller holds no lock that an agent or another caller waits for."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tasktree import JobManager, JobOptions, StoreError, WorkQueue
from tasktree.scheduling.endings import caller_requests
from tasktree.scheduling.from_code import intake
from tasktree.scheduling.site_store import store_of
from tasktree.settings import load_settings
from tasktree.site import Site
from tasktree.site.runs import running
from tasktree.store.active import inbox, queue
from tasktree.store.active.inbox import StartRequest
from tasktree.store.finished import history
from tasktree.store.records import Stage
from tests.database_proxy import DatabaseProxy
from tests.postgres import PASSWORD, with_long_lease
from tests.receivers import reserved_port
from tests.store.making import new_job, ready


def note(name, **options):
    return JobOptions(name, type="site_code.note", parameters=[name], **options)


def admit(store):
    with store.write() as tx:
        intake.admit(tx, None)


@pytest.fixture
def farm(site, store_url):
    with with_long_lease(store_of, load_settings(site.config(store=store_url))) as store:
        yield store


@pytest.fixture
def proxy(site, store_url, farm):
    with DatabaseProxy(store_url) as proxy:
        site.config(store=proxy.url)
        yield proxy


def test_start_and_add_are_one_round_trip_and_do_not_wait_for_the_sites_lock(site, farm, proxy):
    requests = []
    with JobManager(site.config_file) as jobs, WorkQueue(site.config_file) as work:
        jobs.start(note("opens the connection"))
        work.add("kind")
        proxy.breaks = lambda state, request: requests.append(request)
        with farm.write():
            jobs.start(note("50% of 'A' \\"))
            assert [work.add("kind", 1), work.add("kind", key="k"), work.add("kind", key="k")] == [2, 3, None]
        assert len(requests) == 4
        assert jobs.is_job_queued("50% of 'A' \\")


def test_a_job_that_commits_late_is_admitted_after_those_with_higher_ids(site, farm):
    with store_of(load_settings(site.config_file)) as slow:
        with slow.write_unlocked() as tx:
            (early,) = inbox.add(tx, [new_job("a")])
            assert tx.connection
            later = inbox.add_one(farm, StartRequest(new_job("b")))
            admit(farm)
            assert ready(farm) == [later] and early < later
        admit(farm)
    assert set(ready(farm)) == {early, later}


_FREEZE = """
import os, signal
from tasktree import JobManager, JobOptions
from tasktree.store.active import inbox

def add_and_freeze(tx, *new, add=inbox.add):
    add(tx, *new)
    assert tx.connection
    print(flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)

inbox.add = add_and_freeze
JobManager().start_many([JobOptions("shared name", type="site_code.note", mutex="m")] * 2)
"""


def test_a_caller_frozen_in_its_transaction_holds_up_nobody(site, farm):
    with subprocess.Popen([sys.executable, "-c", _FREEZE], cwd=site.folder, stdout=subprocess.PIPE) as frozen:
        try:
            assert frozen.stdout.readline()
            with JobManager(site.config_file) as jobs:
                jobs.start(note("shared name", mutex="m"))
            site.once()
        finally:
            frozen.kill()
    assert [each["what"] for each in site.notes()] == ["shared name"]


def test_a_job_that_is_not_admitted_yet_does_not_wait_for_its_time(site, either_store):
    site.config(late_after="0s", **either_store)
    with JobManager(site.config_file) as jobs:
        handle = jobs.start(note("A")).handle
    status = site.cli("status", code=1).stdout
    assert f"job {handle} waits for an agent" in " ".join(status.split())


def test_an_urgent_job_is_admitted_before_a_backlog(site, either_store, monkeypatch):
    monkeypatch.setattr(queue, "WAKE_AT_ONCE", 2)
    with store_of(load_settings(site.config(**either_store))) as store:
        ids = [
            inbox.add_one(store, StartRequest(new_job(str(n), priority=4 if n == 4 else 2))) for n in range(5)
        ]
        admit(store)
        assert ready(store) == [ids[4], ids[0]]


def test_a_store_that_does_not_answer_is_given_up_and_the_error_says_what_became_of_the_job(
    site, proxy, monkeypatch
):
    monkeypatch.setattr("tasktree.store.engines.postgres_callers.LONGEST_CALL", 1)
    with JobManager(site.config_file) as jobs:
        jobs.start(note("first"))
        proxy.cut()
        jobs.start(note("after a restart"))
        released = threading.Event()
        proxy.breaks = lambda state, request: not released.wait(30)
        with pytest.raises(StoreError, match=r"no answer.* may have been queued") as caught:
            jobs.start(note("unanswered"))
        released.set()
        assert caught.value.in_doubt
        proxy.close()
        with pytest.raises(StoreError, match="Nothing was queued") as caught:
            jobs.start(note("refused"))
        assert not caught.value.in_doubt


def test_of_many_threads_that_add_one_key_only_one_succeeds(site, either_store):
    with WorkQueue(site.config(**either_store)) as work, ThreadPoolExecutor(12) as threads:
        added = threads.map(lambda n: work.add("kind", key=n // 12), range(120))
        assert len(list(filter(None, added))) == 10


@pytest.mark.parametrize("commits, queued", [(2, 0), (4, 5), (5, 5)])
def test_a_long_list_on_sqlite_is_written_in_short_transactions_and_is_all_or_nothing(
    site, monkeypatch, commits, queued
):
    monkeypatch.setattr(inbox, "_AT_ONCE", 2)
    with store_of(load_settings(site.config_file)) as store:
        left = iter(range(commits))
        with monkeypatch.context() as patch, pytest.raises(StopIteration):
            patch.setattr(store, "write", lambda write=store.write: next(left) + 1 and write())
            inbox.add_many(store, [StartRequest(new_job(str(n))) for n in range(5)])
        for _ in range(3):  # What an agent does after the caller has died.
            with store.write() as tx:
                tx.now += 4000
                intake.admit(tx, None)
        with store.read() as tx:
            assert [job.stage for job in queue.active(tx)] == [Stage.READY] * queued
            assert tx.connection.exec_driver_sql("SELECT count(*) FROM jobs").scalar() == queued


@pytest.mark.slow
def test_a_second_site_on_the_search_path_is_not_taken_for_ones_own(site, farm, postgres, store_url):
    postgres.sql(store_url, 'CREATE SCHEMA "Other site"; CREATE TABLE orders (id int)')
    url = f"{store_url}?options=-csearch_path%3D%22Other%5C%20site%22,public"
    with JobManager(site.config(store=url)) as jobs:
        jobs.start(note("second"))
    site.once()
    assert postgres.sql(url, 'SELECT outcome FROM "Other site".jobs') == [("succeeded",)]
    assert postgres.sql(url, "SELECT count(*) FROM public.jobs") == [(0,)]


def test_a_caller_of_the_earlier_release_cannot_count_job_ids_anew(farm, postgres, store_url):
    with pytest.raises(Exception, match="the_store_was_upgraded"):
        postgres.sql(store_url, "INSERT INTO counters VALUES ('job', 1)")


@contextlib.contextmanager
def transaction_pooler(postgres, url):
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("needs PgBouncer: apt install pgbouncer")
    with reserved_port() as free:
        port = free.getsockname()[1]
    (postgres.folder / "users").write_text(f'"tasktree" "{PASSWORD}"\n')
    (config := postgres.folder / "pooler.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\n"
        f"auth_file = {postgres.folder}/users\npool_mode = transaction\ndefault_pool_size = 1\n"
        "log_connections = 0\nlog_disconnections = 0\n"
    )
    with subprocess.Popen([program, config], stderr=subprocess.PIPE, text=True, **postgres.account) as pooler:
        try:
            assert any("process up" in line for line in pooler.stderr)
            yield url.replace(f":{postgres.port}/", f":{port}/")
        finally:
            pooler.send_signal(signal.SIGKILL)


@pytest.mark.slow
def test_callers_work_through_a_transaction_pooler_and_an_agent_refuses_it(site, postgres, postgres_url):
    left = (
        "SELECT name FROM pg_settings WHERE source = 'session' UNION SELECT name FROM pg_prepared_statements"
    )
    with transaction_pooler(postgres, postgres_url) as pooled:
        site.config(store=pooled)
        with JobManager(site.config_file) as jobs, WorkQueue(site.config_file) as work:
            started = [jobs.start(note("A")) for _ in range(7)] + jobs.start_many([note("B")] * 7)
            assert {job.status.state for job in started} == {"queued"} and started.pop().cancel()
            assert work.add("kind", key="k") and len(work.add_many("kind", range(7))) == 7
            assert "pooler in transaction mode" in site.cli("agent", "--once", code=1).stderr
            assert set(postgres.sql(pooled, left)) <= {("application_name",), ("client_encoding",)}
            site.cli("agent", "--once", env={"TASKTREE_STORE": postgres_url})
            assert {job.status.outcome for job in started} == {"succeeded"}


def test_a_backfill_and_a_list_do_not_wait_for_the_sites_lock_or_ask_once_for_each_job(site, farm, proxy):
    site.schedule("Minutely", "* * * * *")
    flights = []
    with JobManager(site.config_file) as jobs, Site(site.config_file) as opened:
        schedule = opened.catalog.find("Minutely")
        running.start(opened, schedule, "me")
        proxy.breaks = lambda state, request: flights.append(b"SELECT" in request)
        with farm.write():
            assert len(running.start(opened, schedule, "me", range(0, 60_000, 60))) == 1000
            assert len(jobs.start_many(note(f"job {n}") for n in range(1000))) == 1000
    assert sum(flights) < 50


def test_a_client_opens_nothing_until_it_is_used(site):
    before = sorted(site.folder.rglob("*"))
    with JobManager(site.config_file) as jobs, WorkQueue(site.config_file):
        assert sorted(site.folder.rglob("*")) == before
        with ThreadPoolExecutor(4) as pool:
            assert len(set(pool.map(lambda _: jobs.start(note("A"))._store, range(4)))) == 1


def test_an_agent_cancels_retries_and_dismisses_for_a_caller_which_never_takes_the_sites_lock(
    site, farm, monkeypatch
):
    site.code("def fails():\n    raise ValueError('no')\n")
    monkeypatch.setattr(caller_requests, "_WAIT_FOR_AGENT", 60)
    site.start_agent()
    with JobManager(site.config_file) as jobs:
        failed = jobs.start(JobOptions("Fails", type="site_code.fails"))
        assert failed.wait(60).outcome == "failed"
        monkeypatch.setattr(jobs._store, "write", None)
        later = jobs.start(note("Later", start_at=datetime.now(UTC) + timedelta(hours=1)))
        assert later.cancel() and later.status.outcome == "cancelled"
        failed.retry()
        assert failed.wait(60).attempt == 2
        assert failed.dismiss() and not failed.dismiss()


def test_without_an_agent_a_caller_cancels_itself_and_two_retries_of_one_ending_are_one(site, either_store):
    site.config(**either_store)
    with JobManager(site.config_file) as jobs:
        job = jobs.start(note("A"))
        assert job.cancel() and job.status.outcome == "cancelled" and not job.cancel()
        with jobs._store.read() as tx:
            seen = history.get(tx, job._record.id)
        job.retry()
        site.once()
        caller_requests.make(jobs._store, jobs._settings, "retry", seen)
        assert job.status.outcome == "succeeded"
