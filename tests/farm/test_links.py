"""A link to the database that breaks, and a lock that is held for long."""

import os
import signal

import pytest

from tasktree import JobManager, JobOptions
from tasktree.scheduling.endings import recovery
from tasktree.site import Site
from tasktree.store.active import queue
from tasktree.store.engines import postgres
from tasktree.store.servers import agents
from tests.database_proxy import DatabaseProxy, is_commit
from tests.harness import is_running, wait_for
from tests.receivers import MailServer


@pytest.mark.slow
def test_a_commit_whose_answer_is_lost_costs_no_job_and_no_message(farm):
    site, lost = farm.site, []

    def breaks(state, request):
        for statement in (b"UPDATE outbox SET agent", b"UPDATE jobs SET stage"):
            if statement in request and lost.count(statement) < 2:
                state["doomed"] = statement
        if is_due := "doomed" in state and is_commit(request):
            lost.append(state["doomed"])
        return is_due

    with DatabaseProxy(farm.url) as proxy, MailServer() as mail:
        site.config(store=farm.url, mail=mail.config)
        farm.start("a", env={"TASKTREE_STORE": proxy.url})
        proxy.breaks = breaks
        for number in range(4):
            assert farm.job(f"n{number}", notify="ops@example.org").wait(60).outcome == "succeeded"
        wait_for(lambda: len(mail.received) == 4)
    assert len(lost) == len(mail.received) == 4
    assert [note["what"] for note in site.notes()] == ["n0", "n1", "n2", "n3"]


def test_a_server_that_was_taken_for_dead_does_not_refuse_the_next_job_of_a_name(farm):
    farm.start("a")
    first = farm.job("same", "never")
    farm.site.wait_for_notes("same")
    with Site(farm.site.config_file) as site, site.writable_store().write() as tx:
        recovery.recover(site.store, tx, site.settings, agents.unstopped(tx)[0], None)
    assert farm.job("same").wait(30).outcome == "succeeded"
    assert first.status.outcome == "interrupted"


@pytest.mark.slow
def test_neither_heartbeats_nor_a_servers_jobs_wait_for_the_sites_lock(farm):
    farm.start("planner")
    wait_for(farm.planner)
    farm.start("b")
    farm.job("first", "go", mutex="m", server="b")
    farm.site.wait_for_notes("first")
    second = farm.job("second", mutex="m", server="b")
    with Site(farm.site.config_file) as holder, Site(farm.site.config_file) as reader:

        def read(question):
            with reader.store.read() as tx:
                return question(tx)

        wait_for(lambda: read(queue.next_delayed) is None)
        with holder.writable_store().write() as tx:
            postgres.allow_pauses(tx)
            farm.site.open_gate()
            wait_for(lambda: second.status.outcome == "succeeded")
            wait_for(lambda: all(agent.seen > tx.now + 1 for agent in read(agents.unstopped)))


@pytest.mark.slow
def test_one_pass_guards_a_mutex_after_a_burst_and_leaves_other_jobs_alone(farm):
    site = farm.site
    site.code(
        (site.folder / "site_code.py").read_text() + "\ndef named(work):\n    note('named')\n    hold()"
    )
    jobs = JobManager(site.config_file)
    for number in range(100):
        jobs.start(JobOptions(f"n{number}", type="site_code", method="job", parameters=["short"]))
    jobs.start(JobOptions("named", type="site_code", method="named", parameters={"work": 1}))
    farm.job("long", "never", mutex="m")
    once = site.start_agent("--once", env={"TASKTREE_SERVER": "a", "TASKTREE_LEASE": str(farm.lease)})
    (holder,), (named,) = site.wait_for_notes("long"), site.wait_for_notes("named")
    os.kill(once.pid, signal.SIGSTOP)
    wait_for(lambda: not is_running(holder["pid"]))
    assert is_running(named["pid"])
