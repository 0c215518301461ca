"""`Expires`: a job that has not begun so long after its time is cancelled."""

import pytest
from sqlalchemy import select

from tasktree.dispatch.claims.claiming import Claiming
from tasktree.dispatch.claims.held_jobs import Room
from tasktree.dispatch.claims.sources import Offer
from tasktree.dispatch.claims.wait_causes import WaitCauses
from tasktree.planner.admission import Server
from tasktree.store.active import claims, expiry, queue
from tasktree.store.records import Outcome, Stage, id_of
from tasktree.store.servers.agents import AgentRecord
from tasktree.store.tables import jobs
from tests.api.test_tasks import handles, rig  # noqa: F401


@pytest.fixture
def tasks(rig):  # noqa: F811
    return rig


def age(tasks, seconds):
    with tasks.store.write() as tx:
        older = {name: jobs.c[name] - seconds for name in ("ready_at", "created", "asked_again")}
        tx.connection.execute(jobs.update().values(older))


def test_a_waiting_job_expires_and_is_waived(tasks):
    tasks.policy(Expires="1m", Concurrency=1)
    offered, parked, longer, never = (
        tasks.start(**more) for more in ({}, {}, {"expires": "1h"}, {"expires": 0})
    )
    assert tasks.admit() == handles(offered)
    its_time = tasks.record(offered).ready_at
    with tasks.store.read() as tx:
        assert queue.next_to_admit(tx) == its_time + 60
    age(tasks, 61)
    assert tasks.admit() == handles(longer)
    for job in (offered, parked):
        assert job.status[1:3] == ("cancelled", "expired: it had not begun 60 s after its time")
        assert tasks.verdict(job) == "waived"
    assert never.status.state == "queued"


def test_why_says_that_a_job_expired(tasks, site):
    job = tasks.start(expires="1m")
    tasks.admit()
    age(tasks, 61)
    tasks.admit()
    told = site.cli("why", job.name).stdout
    assert job.handle in told and "expired: it had not begun 60 s after its time" in " ".join(told.split())


def test_a_retry_does_not_expire_nor_a_job_whose_file_no_longer_says_so(tasks):
    tasks.policy(Expires="1m", Concurrency=1, Retries=1, Retry_delay="0s")
    first, parked = tasks.start(), tasks.start()
    tasks.admit()
    tasks.end(first, Outcome.FAILED)
    tasks.admit()
    tasks.policy(Concurrency=1)
    age(tasks, 61)
    assert tasks.admit() == handles(first) and parked.status.state == "queued"


def test_it_counts_from_the_latest_start_of_a_key_and_from_the_end_of_a_wait(tasks):
    tasks.policy(Expires="1m")
    keyed = tasks.start(key="a")
    age(tasks, 3600)
    assert tasks.start(key="a").handle == keyed.handle
    step = tasks.start(after=keyed)
    assert tasks.admit() == handles(keyed)
    tasks.begin(keyed)
    age(tasks, 3600)
    tasks.admit()
    tasks.end(keyed)
    assert tasks.admit() == handles(step)


def test_an_agent_that_comes_before_the_planner_does_not_begin_it(tasks):
    job = tasks.start(expires=60)
    tasks.admit()
    age(tasks, 61)
    with tasks.store.write_unlocked() as tx:
        claiming = Claiming(tx, AgentRecord("me", "here", 1, "", "service", True, 1, 0, 0, None, 30), [])
        offer = Offer(list(claims.still_ready(tx, [id_of(job.handle)]).values()), {})
        claiming.take_offer(offer, Room(1, True), Server("here", 1, ()))
        claiming.write(WaitCauses())
    assert claiming.taken == [] and tasks.record(job).stage == Stage.DELAYED
    assert tasks.admit() == [] and job.status.outcome == "cancelled"


def test_the_next_expiry_is_found_by_its_index(tasks):
    with tasks.store.read() as tx:
        if tx.is_farm:
            tx.connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        query = select(expiry.NEXT).compile(tx.connection, compile_kwargs={"literal_binds": True})
        plan = str(
            tx.connection.exec_driver_sql(f"EXPLAIN {'' if tx.is_farm else 'QUERY PLAN'} {query}").all()
        )
    assert "jobs_by_expiry" in plan and "Sort" not in plan and "TEMP B-TREE" not in plan
