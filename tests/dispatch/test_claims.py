"""Claims that are dropped, and claims for the places of jobs that wait."""

import contextlib
import json
from types import SimpleNamespace
from unittest import mock

import pytest

from tasktree import JobManager, JobOptions, Priority
from tasktree.api import current
from tasktree.dispatch.batches.running import RunningJobs
from tasktree.dispatch.claims.claiming import Claiming
from tasktree.dispatch.claims.held_jobs import HeldJobs, Room, batch_key
from tasktree.dispatch.claims.sources import StoreSource
from tasktree.dispatch.dispatcher import Dispatcher
from tasktree.host import clock
from tasktree.planner.admission import Server
from tasktree.scheduling.from_code import deadlocks, intake
from tasktree.site import Site
from tasktree.site.runs import running
from tasktree.store.active import claims
from tasktree.store.records import Stage
from tasktree.store.servers import agents
from tests.store.making import new_job


@contextlib.contextmanager
def two_sync_jobs(site):
    site.schedule("A")
    site.schedule("B")
    with Site(site.config_file) as opened:
        ids = [running.start(opened, opened.catalog.find(name), "tester")[0].id for name in "AB"]
        with opened.writable_store().write() as tx:
            intake.admit(tx, opened.settings)
            yield tx, list(claims.still_ready(tx, ids).values())


def test_jobs_on_loan_keep_to_the_one_sync_lane(site):
    with two_sync_jobs(site) as (tx, ready):
        claiming = Claiming(tx, agents.new("here", agents.AgentRole.SERVICE, tx.now), [])
        for lender, claim in enumerate(ready, 100):
            claiming.take_for_loan(lender, [claim.job.id], Server("here", 2), Room(0, True))
    assert claiming.lenders == {ready[0].job.id: 100}


def test_a_dropped_claim_frees_the_worker_that_it_was_claimed_for(site):
    released = []
    jobs = RunningJobs(None, -1, None, released.append)
    with two_sync_jobs(site) as (_, ready):
        for claim, stage in zip(ready, (Stage.RUNNING, Stage.CLAIMED), strict=True):
            jobs.claimed.add(claim._replace(job=claim.job._replace(stage=stage)))
    jobs.take_back()
    assert ([job.id for job in released], len(jobs.claimed)) == ([ready[0].job.id], 0)


def test_waiting_for_many_jobs_tells_the_agent_of_a_few_at_a_time(site):
    told = []
    with two_sync_jobs(site) as (_, ready):
        job = current.RunningJob(ready[0].job, None, SimpleNamespace(awaiting=told.append))
    waits = [current.awaiting(job, other) for other in range(1000)]
    for wait in waits:
        wait.__enter__()
    assert (len(told), told[-1]) == (32, list(range(32)))
    waits[0].__exit__(None, None, None)
    assert told[-1] == list(range(1, 33))


def test_a_sync_job_that_waits_for_another_is_told_unless_a_further_server_could_run_it(site):
    with two_sync_jobs(site) as (tx, ready):
        waiter, target = (claim.job for claim in ready)
        agents.beat(tx, me := agents.new("Here", agents.AgentRole.SERVICE, tx.now))
        claims.take(tx, [waiter.claimed(Stage.RUNNING.value, me.id, me.server, tx.now, None)])
        assert "keeps the sync lane on here" in deadlocks.cause_of(tx, waiter.id, target.id)
        agents.beat(tx, agents.new("there", agents.AgentRole.SERVICE, tx.now))
        assert deadlocks.cause_of(tx, waiter.id, target.id) is None


@pytest.mark.parametrize(("in_order", "expected"), [(False, [3, 7]), (True, [])])
def test_jobs_of_one_type_pass_others_to_share_a_batch_but_not_those_of_their_name(in_order, expected):
    claimed, server = HeldJobs(), Server("here", 2)
    for number, (name, kind) in enumerate(["ax", "by", "cx", "dy", "dx", "ey", "fx"], 1):
        job = new_job(name, policy=json.dumps({"type": kind})).as_record(number)
        claimed.add(claims.Claim(job, "{}", None, None, 0))
    first = claimed.take_next(server, {}, has_core=True).job
    assert [each.job.id for each in claimed.take_for_batch(first, server, 9, in_order=in_order)] == expected


@pytest.mark.parametrize(
    ("priority", "in_batch", "held"),
    [(Priority.HIGHEST, [], ["new", "b", "c"]), (Priority.NORMAL, ["b"], ["c", "new"])],
)
def test_only_a_more_urgent_job_has_a_batch_taken_back(site, monkeypatch, priority, in_batch, held):
    site.config(workers=1)
    monkeypatch.setattr(clock, "monotonic", lambda: 100.0)
    worker = mock.Mock(**{"withdraw_jobs.return_value": 1})
    worker.assign.side_effect = lambda batch: batch.on_ready(worker)
    source = StoreSource()
    dispatcher = Dispatcher(mock.Mock(**{"take.return_value": worker}), source, -1, None)
    jobs = dispatcher.running
    with Site(site.config_file) as opened, JobManager(site.config_file) as manager:
        dispatcher.configure(opened.settings)
        dispatcher.pause(False)
        me = agents.new("here", agents.AgentRole.SERVICE, clock.now())

        def start_and_claim(names, priority):
            manager.start_many([JobOptions(name, type="shop.job", priority=priority) for name in names])
            with opened.writable_store().write() as tx:
                agents.beat(tx, me)
                intake.admit(tx, opened.settings)
                dispatcher.claim(tx, me)
            dispatcher.start_jobs()

        for _ in range(5):  # Jobs are claimed ahead only when others have just ended.
            source.on_release(new_job("earlier").as_record(0))
        start_and_claim("abc", Priority.NORMAL)
        (batch,) = jobs.batches
        assert [batch.current.job.name, batch.pending[0].claim.job.name] == ["a", "b"]
        start_and_claim(["new"], priority)
    assert [each.claim.job.name for each in batch.pending] == in_batch
    assert worker.withdraw_jobs.called == (not in_batch)
    in_turn = iter(lambda: jobs.claimed.take_next(Server("here", 9), {}, has_core=True), None)
    assert [claim.job.name for claim in in_turn] == held


@pytest.mark.parametrize(
    ("kinds", "has_core", "held_for", "expected"),
    [
        ("s" + "q" * 8, True, 0, 2),
        ("s" + "q" * 7, True, 0, 1),
        ("s" + "q" * 8, True, 0.3, 1),
        ("S" + "q" * 8, True, 0, 1),
        ("s" + "q" * 8, False, 0, 1),
        ("qqs", True, 0, 1),
        ("qqs", False, 0, 3),
        ("qqn", False, 0, None),
        ("Qqs", False, 0, None),
    ],
)
def test_very_short_jobs_go_first_for_a_moment_but_only_on_a_free_core(
    monkeypatch, kinds, has_core, held_for, expected
):
    """A `q` is very short, an `s` is slow, an `n` is new, and a capital has a higher priority."""
    monkeypatch.setattr(clock, "monotonic", lambda: 100.0)
    claimed, computes = HeldJobs(), {}
    for number, kind in enumerate(kinds, 1):
        job = new_job(f"n{number}", policy=json.dumps({"type": kind.lower()})).as_record(number)
        job = job._replace(priority=job.priority + kind.isupper())
        claimed.add(claims.Claim(job, "{}", None, None, 0))
        if kind != "n":
            computes[batch_key(job)] = kind in "qQ"
    monkeypatch.setattr(clock, "monotonic", lambda: 100.0 + held_for)
    claim = claimed.take_next(Server("here", 8), computes, has_core=has_core)
    assert (claim and claim.job.id) == expected
