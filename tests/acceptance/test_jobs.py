"""One-off jobs, events, retries and the property bag, through the public API."""

import grp
import multiprocessing
import os
import pwd
import shutil
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tasktree import JobManager, JobOptions, Priority, TasktreeError
from tasktree.site import Site
from tasktree.site.runs import jobs as site_jobs
from tests.harness import TestSite, wait_for

CODE = """
    def add(a, b=0): return {"sum": a + b}
    def say(what): note(what)
    def exclusive(what):
        note(what); time.sleep(0.05); note(what)
    def report():
        job = current_job()
        for done in range(1, 41):
            job.progress(done, total=200)
        job.message(f"{job.name} {job.site} {job.properties}")
        while not job.cancel_requested:
            time.sleep(0.01)
    def flaky():
        note(attempt=current_job().attempt)
        assert current_job().attempt == 3
    def crash(): os._exit(1)
    def opaque(): return object()
    def nested():
        from tasktree import JobManager, JobOptions
        inner = JobOptions("inner", type="site_code", method="add", parameters=[1, 2])
        return JobManager().start(inner).wait(30).result
"""


@pytest.fixture
def jobs(site):
    site.code(CODE)
    with JobManager(site.config_file) as manager:
        yield manager


def start(jobs, method, *parameters, name=None, **options):
    return jobs.start(
        JobOptions(name or method, type="site_code", method=method, parameters=parameters, **options)
    )


def test_a_job_waits_for_an_agent_and_gives_its_result(site, jobs):
    job = jobs.start(JobOptions(name="Sum", type="site_code", method="Add", parameters={"a": 1, "b": 2}))
    assert (job.status.state, jobs.is_job_queued("Sum"), jobs.is_job_running("Sum")) == (
        "queued",
        True,
        False,
    )
    with pytest.raises(TimeoutError):
        job.wait(0.01)
    site.start_agent()
    status = job.wait(30)
    assert (status.state, status.outcome, status.result) == ("finished", "succeeded", {"sum": 3})
    assert jobs.get_job(job.handle).status == jobs.get_jobs("Sum")[0].status == status
    assert jobs.get_job("0123456789") is None
    assert start(jobs, "nested").wait(30).result == {"sum": 3}
    assert start(jobs, "add", "x" * 900_000, "y").wait(30).result == {"sum": "x" * 900_000 + "y"}
    assert start(jobs, "opaque").wait(30).outcome == "succeeded"


def test_progress_shows_while_it_runs_and_cancel_asks_first(site, jobs):
    site.start_agent()
    job = start(jobs, "report", site="web", properties={"a": 1})
    behind = start(jobs, "report")
    wait_for(lambda: job.status.messages)
    status = job.status
    assert (status.state, status.processed, status.total, status.messages) == (
        "running",
        40,
        200,
        ["report web {'a': 1}"],
    )
    assert behind.cancel() and job.cancel()
    assert (behind.status.outcome, behind.status.started) == ("cancelled", None)
    assert job.wait(30).outcome == "cancelled"
    assert not job.cancel()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": [{1, 2}]}, "must be JSON"),
        ({"parameters": [float("nan")]}, "must be JSON"),
        ({"parameters": ["x" * (1 << 20)]}, "limit of 1 MiB"),
        ({"parameters": "products.csv"}, "give a list"),
        ({"start_at": datetime(2030, 1, 1)}, "time zone"),  # noqa: DTZ001
        ({"timeout": -1}, "timeout"),
        ({"timeout": 10**400}, "100 years"),
        ({"start_at": datetime.max.replace(tzinfo=UTC)}, "9998"),
        ({"priority": 9}, "Priority"),
        ({"notify": "nobody"}, "nobody"),
        ({"type": ""}, "type"),
    ],
)
def test_what_cannot_be_run_is_refused_at_start(jobs, options, message):
    with pytest.raises(TasktreeError, match=message):
        jobs.start(JobOptions(**{"name": "A", "type": "site_code", **options}))
    assert jobs.get_jobs() == []


def test_waiting_jobs_start_by_priority_and_not_before_their_time(site, jobs):
    site.config(workers=1)
    for priority in (Priority.NORMAL, Priority.LOWEST, Priority.HIGHEST, Priority.BELOW_NORMAL):
        start(jobs, "say", priority.label, name=priority.label, priority=priority)
    site.once()
    assert [note["what"] for note in site.notes()] == ["Highest", "Normal", "BelowNormal", "Lowest"]
    site.start_agent()
    moment = datetime.now(UTC) + timedelta(seconds=1)
    assert start(jobs, "say", "later", start_at=moment).wait(30).started >= moment


@pytest.mark.parametrize("shared_lock", ["name", "mutex"])
def test_jobs_that_share_a_name_or_a_mutex_never_run_together(site, jobs, shared_lock):
    for each in "abcd":
        start(jobs, "exclusive", each, **{"name": each, shared_lock: "same"})
    site.once()
    assert "".join(note["what"] for note in site.notes()) == "aabbccdd"


def test_retries_survive_a_restart_and_cover_an_interruption(site, jobs):
    job = start(jobs, "flaky", retries=2, retry_delay=2)
    held = start(jobs, "hold", retries=1, retry_delay=0)
    agent = site.start_agent()
    site.wait_for_notes(count=2)
    wait_for(lambda: (job.status.state, held.status.state) == ("queued", "running"))
    agent.stop(signal.SIGKILL)
    site.open_gate()
    site.once()
    assert [note["attempt"] for note in site.notes()] == [1, 2, 3]
    assert job.status.outcome == held.status.outcome == "succeeded"
    assert site.cli("logs", job.handle).stdout.count("AssertionError\n") == 2


def test_a_manager_is_shared_by_threads_and_forked_children(site, jobs):
    def burst(_=None):
        return [start(jobs, "add", number, name=f"n{number}").handle for number in range(15)]

    with ThreadPoolExecutor(3) as threads:
        bursts = [threads.submit(burst) for _ in range(3)]
        children = [multiprocessing.get_context("fork").Process(target=burst) for _ in range(3)]
        for child in children:
            child.start()
    jobs.close()
    for child in children:
        child.join()
    assert all(len(each.result()) == 15 for each in bursts)
    site.once()
    assert [job.status.outcome for job in jobs.get_jobs()] == ["succeeded"] * 90


def test_another_account_uses_the_store_through_a_shared_group():
    if os.geteuid() != 0:
        pytest.skip("needs a second account: run as root")
    other = pwd.getpwnam("nobody")
    site = TestSite(Path(tempfile.mkdtemp()))
    try:
        site.folder.chmod(0o755)
        site.config(group=grp.getgrgid(other.pw_gid).gr_name)
        site.code(CODE)
        site.start_agent()
        with JobManager(site.config_file) as warm:  # This Python's own files may be closed to that account.
            start(warm, "add", 0).wait(30)

        def as_other():
            os.setgid(other.pw_gid)
            os.setuid(other.pw_uid)
            assert start(JobManager(site.config_file), "add", 1, 2).wait(30).result == {"sum": 3}

        (child := multiprocessing.get_context("fork").Process(target=as_other)).start()
        child.join()
        assert child.exitcode == 0
        assert (site.folder / ".tasktree").stat().st_mode & 0o007 == 0
    finally:
        site.close()
        shutil.rmtree(site.folder)


def test_events_and_the_pipeline_surround_every_job(site):
    site.code(CODE)
    site.write(
        "hooks.py",
        """
        from site_code import note
        def starting(job): note(job.name, step="starting")
        def started(job): note(job.name, step="started")
        def broken(job): raise SystemExit("no")
        def ended(job): note(job.name, step="ended " + job.status.outcome)
        class Outer:
            def process(self, job, proceed):
                note(job.name, step="outer"); proceed(); note(job.name, step="outer done")
        class Inner:
            async def process(self, job, proceed):
                note(job.name, step="inner")
                return await proceed()
        """,
    )
    events = {
        f"job:{name}": [{"type": "hooks", "method": "broken"}, {"type": "hooks", "method": name}]
        for name in ("starting", "started", "ended")
    }
    site.config(events=events, pipelines={"job": [{"type": "hooks.Outer"}, {"type": "hooks.Inner"}]})
    jobs = JobManager(site.config_file)
    good = start(jobs, "add", 1)
    start(jobs, "crash")
    start(jobs, "say", "never").cancel()
    log = site.once(code=1).stderr
    steps = {name: [note["step"] for note in site.notes(name)] for name in ("add", "crash", "say")}
    assert steps == {
        "add": ["starting", "started", "outer", "inner", "outer done", "ended succeeded"],
        "crash": ["starting", "started", "outer", "inner", "ended failed"],
        "say": ["ended cancelled"],
    }
    assert good.status.result == {"sum": 1}
    assert "job:starting handler failed" in log and "job:ended handler failed" in log


def test_saved_properties_reach_the_next_run_until_the_file_says_otherwise(site):
    site.code("""
        def Count(items, command, schedule):
            note(bag=dict(schedule.properties))
            schedule.properties["n"] = int(schedule.properties["n"]) + 1
    """)
    for declared in ({"n": 1, "to": "a"}, {"n": 1, "to": "b"}, {"n": 10}):
        site.task("Count", None, Properties=declared)
        site.cli("run", "Count")
    assert [note["bag"] for note in site.notes()] == [{"n": "1", "to": "a"}, {"n": 2, "to": "b"}, {"n": "10"}]


@pytest.mark.parametrize("how", [(), ("--here",)])
@pytest.mark.slow
def test_a_secret_reaches_the_caller_in_a_result_and_is_shown_nowhere(site, how):
    site.config(notifications={"ops": "json://user:hunter2hunter2@localhost"})
    site.code("""
        def Fails(): raise ValueError("x" * 1980 + "hunter2hunter2")
        def Returns():
            current_job().message("hunter2hunter2")
            return {"quoted \\"": ["hunter2hunter2", 1]}
    """)
    for name, code in (("Fails", 1), ("Returns", 0)):
        site.task(name, None)
        site.cli("run", name, *how, code=code)
    returns, fails = (job.status for job in JobManager(site.config_file).get_jobs())
    assert fails.reason.endswith("xxx")
    assert (returns.result, returns.messages) == ({'quoted "': ["hunter2hunter2", 1]}, ["[secret]"])
    with Site(site.config_file) as opened:
        assert site_jobs.one(opened, site.history()[0]["handle"])[1].result == {'quoted "': ["[secret]", 1]}
