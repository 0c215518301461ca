"""Stops, cancels and waits that arrive while a job or its template is not in its usual state."""

import functools
import os
import threading

import pytest

from tasktree import JobManager, JobOptions
from tasktree.agent.in_process import run_here
from tasktree.agent.lifetimes import Once
from tasktree.agent.service import Agent
from tasktree.dispatch.processes import template
from tasktree.dispatch.processes.pool import Pool
from tasktree.host import clock
from tasktree.settings import load_settings
from tasktree.site import Site
from tasktree.site.runs import running
from tasktree.worker.workplace import Workplace
from tests.harness import is_running, wait_for

SLOW_IMPORT = "from site_code import hold, note\nnote('importing')\nhold()"


def start(site, method, *parameters, name=None, **options):
    with JobManager(site.config_file) as manager:
        return manager.start(
            JobOptions(name or method, type="site_code", method=method, parameters=parameters, **options)
        )


@pytest.mark.slow
def test_a_job_that_still_waits_for_its_process_is_stopped_without_delay_or_loss(site):
    site.config(preload=["slow"], defaults={"Async": True})
    site.write("slow.py", SLOW_IMPORT)
    site.code("def job(): note()")
    site.schedule("Off")
    kept, cancelled = start(site, "job", name="kept"), start(site, "job", name="cancelled")
    agent = site.start_agent()
    wait_for(lambda: [row["state"] for row in site.json("jobs")] == ["running"] * 3)
    cancelled.cancel()
    assert cancelled.wait(30).outcome == "cancelled"
    site.cli("disable", "Off")
    assert wait_for(lambda: site.history("Off"))[0]["outcome"] == "cancelled"
    assert agent.stop() == 0
    assert (kept.status.state, kept.status.attempt) == ("queued", 1)
    site.open_gate()
    site.once()
    assert (kept.status.outcome, len(site.notes("ran")), site.notes("Off")) == ("succeeded", 1, [])


def test_a_template_that_stops_answering_is_replaced(site, monkeypatch):
    monkeypatch.setattr(template, "_TIME_TO_ANSWER", 2)
    site.config(workers=1)
    site.code("""
        def freeze():
            os.kill(os.getppid(), signal.SIGSTOP)
            os._exit(3)
        def job(): pass
    """)
    jobs = start(site, "freeze"), start(site, "job")
    Agent(load_settings(site.config_file), Once()).run()
    assert [job.status.outcome for job in jobs] == ["failed", "succeeded"]


def test_a_replaced_template_that_hangs_is_given_up_too(site, monkeypatch):
    site.config(preload=["slow"])
    site.write(
        "slow.py", "import os\nfrom site_code import *\nif not os.path.exists('notes.jsonl'): note(); hold()"
    )
    site.code("def job(): pass")
    job = start(site, "job")
    agent = Agent(load_settings(site.config_file))
    agent.planning.files.start()

    def step_until(condition):
        wait_for(lambda: agent.loop.wait(min(agent.step(), 0.05)) or condition(), pause=0)

    try:
        step_until(lambda: site.notes() and job.status.state == "running")
        agent.pool.configure(agent.setup)
        real = clock.monotonic
        monkeypatch.setattr(clock, "monotonic", lambda: real() + 121)
        step_until(lambda: job.status.outcome)
    finally:
        agent.close()
    assert job.status.outcome == "succeeded"


@pytest.mark.slow
def test_a_preload_may_set_a_socket_timeout_and_its_processes_end_with_the_template(site):
    site.config(preload=["heavy"])
    site.write(
        "heavy.py",
        """
        import os, socket, subprocess
        socket.setdefaulttimeout(30)
        IMPORTED_BY, helper = os.getpid(), subprocess.Popen(["sleep", "60"])
        """,
    )
    site.code("def job():\n    import heavy\n    return heavy.IMPORTED_BY == os.getppid(), heavy.helper.pid")
    agent = site.start_agent()
    was_preloaded, helper = start(site, "job").wait(30).result
    assert was_preloaded
    assert agent.stop() == 0
    wait_for(lambda: not is_running(helper), 10)


@pytest.mark.slow
def test_a_preloads_error_shows_no_secret(site):
    site.config(preload=["heavy"], heartbeat_url="http://me:hunter2-hunter2@localhost:1/")
    site.write("heavy.py", "raise ValueError('hunter2' + '-hunter2')")
    agent = site.start_agent()
    agent.wait_for_log("ValueError: [secret]")
    assert "hunter2" not in agent.log + site.cli("status", code=None).stdout


def test_multiprocessing_works_as_in_any_program(site):
    site.code("""
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        def mapped(how):
            with ProcessPoolExecutor(1, multiprocessing.get_context(how)) as pool:
                return list(pool.map(abs, [-1, -2]))
        def ended_at_once():
            children = []
            for _ in range(20):
                children.append(multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,)))
                children[-1].start()
                children[-1].terminate()
            for child in children:
                child.join(5)
                assert child.exitcode == -signal.SIGTERM
    """)
    jobs = [start(site, "mapped", how, name=how) for how in ("fork", "spawn", "forkserver")]
    jobs.append(start(site, "ended_at_once"))
    site.once(code=None)
    assert [job.status.result for job in jobs[:3]] == [[1, 2]] * 3
    assert jobs[3].status.outcome == "succeeded"
    assert [site.cli("logs", job.handle).stdout.strip() for job in jobs[1:3]] == ["", ""]


@pytest.fixture
def refusals(monkeypatch):
    """While `on` is set, no worker can be started. `count` says how often that was tried."""

    class Refusals:
        on, count = threading.Event(), 0

    take = Pool.take

    def refuse(self, kind, *, site_code):
        if Refusals.on.is_set():
            Refusals.count += 1
            raise OSError(24, os.strerror(24))
        return take(self, kind, site_code=site_code)

    monkeypatch.setattr(Pool, "take", refuse)
    return Refusals


@pytest.mark.slow
def test_while_no_worker_can_be_started_an_awaited_job_and_an_event_wait_quietly(site, refusals):
    handler = {"type": "site_code", "method": "ended"}
    site.config(workers=2, events={"job:ended": [handler]})
    site.code("""
        from tasktree import JobManager, JobOptions
        def ended(job): note("ended", name=job.name)
        def child(): pass
        def other():
            note()
            hold()
        def parent():
            jobs = JobManager()
            other()
            jobs.start(JobOptions("child", type="site_code", method="child")).wait()
    """)
    start(site, "parent"), start(site, "other")
    agent = Agent(load_settings(site.config_file), Once())
    thread = threading.Thread(target=agent.run)
    thread.start()
    try:
        site.wait_for_notes("ran", 2)
        refusals.on.set()
        site.open_gate()
        began = clock.monotonic()
        wait_for(lambda: refusals.count >= 6)
        assert refusals.count <= 3 * (clock.monotonic() - began + 1)
        refusals.on.clear()
        assert {note["name"] for note in site.wait_for_notes("ended", 3)} == {"parent", "child", "other"}
    finally:
        agent.stop()
        thread.join()


def test_ctrl_c_just_before_a_job_begins_here_cancels_it(site, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Workplace, "enter", interrupted)
    site.schedule("A")
    with Site(site.config_file) as opened:
        add_job = functools.partial(running.add_for_here, opened, opened.catalog.find("A"), "tester", None)
        opened.writable_store()
        with pytest.raises(KeyboardInterrupt):
            run_here(opened.settings, add_job)
    assert ([row["outcome"] for row in site.history()], site.notes()) == (["cancelled"], [])
