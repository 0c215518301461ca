from types import SimpleNamespace

import pytest

from tasktree.dispatch.batches import batch_sizing
from tasktree.dispatch.batches.batch_sizing import BatchSizing
from tasktree.host import clock, system
from tasktree.planner.admission import Server

SERVER = Server("here", workers=8)


def batch(size, never_waited=0, task="quick", seconds=0.01):
    ended = {"timed": size, "seconds": seconds, "current": SimpleNamespace(job=task)}
    return SimpleNamespace(size=size, never_waited=never_waited, pending=range(size - 1), **ended)


@pytest.fixture
def sizing(monkeypatch):
    monkeypatch.setattr(system, "usable_cores", lambda: 2)
    monkeypatch.setattr(clock, "monotonic", lambda: 100.0)
    monkeypatch.setattr(batch_sizing, "batch_key", str)
    return BatchSizing()


def test_jobs_that_only_compute_get_a_batch_for_each_core_until_they_wait(sizing):
    sizing.note(batch(60, never_waited=57))
    assert [sizing.free_cores([batch(60)] * count) for count in range(3)] == [2, 1, 0]
    sizing.note(batch(60, never_waited=30))
    assert sizing.free_cores([batch(60)] * 8) == 2


@pytest.mark.parametrize("ended", [batch(60, never_waited=30), batch(3, never_waited=3), batch(1)])
def test_jobs_that_wait_or_are_few_get_every_worker(sizing, ended):
    sizing.note(ended)
    assert sizing.free_cores([batch(60)] * 8) == 2


@pytest.mark.parametrize(("timed", "cores"), [(100, 1), (10, 2)])
def test_a_batch_that_was_cut_short_counts_only_if_it_got_far(sizing, timed, cores):
    ended = batch(256, never_waited=timed - 1)
    ended.timed = timed
    sizing.note(ended)
    assert sizing.free_cores([ended]) == cores


def test_the_limit_lasts_only_as_long_as_the_burst(sizing, monkeypatch):
    sizing.note(batch(60, never_waited=57))
    monkeypatch.setattr(clock, "monotonic", lambda: 101.0)
    assert sizing.free_cores([batch(60)] * 8) == 2


def test_two_small_batches_may_share_a_core(sizing):
    sizing.note(batch(20, never_waited=19))
    assert [sizing.free_cores([batch(20)] * count, sharing=True) for count in (2, 4)] == [1, 0]
    assert sizing.free_cores([batch(90)] * 2, sharing=True) == 0


def test_long_jobs_beside_a_burst_do_not_use_up_its_cores(sizing):
    sizing.note(batch(60, never_waited=57))
    sizing.note(batch(5, task="slow", seconds=0.1))
    assert sizing.free_cores([batch(1), batch(5, task="slow"), batch(90)]) == 1


def test_each_task_has_batches_that_suit_its_own_jobs(sizing):
    sizing.note(batch(4, task="quick", seconds=0.0004))
    sizing.note(batch(4, task="medium", seconds=0.044))
    sizing.note(batch(1, task="slow", seconds=0.1))
    assert [sizing.size_for(task) for task in ("quick", "medium", "slow", "new")] == [256, 5, 1, 2]


def test_the_pace_is_that_of_all_recent_jobs_together(sizing):
    assert sizing.pace(SERVER) == 0
    sizing.note(batch(10, seconds=0.01))
    assert sizing.pace(SERVER) == pytest.approx(2000)
    assert sizing.pace(Server("here", workers=1)) == pytest.approx(1000)
    sizing.note(batch(1, task="slow", seconds=1))
    assert sizing.pace(SERVER) < 20


def test_the_size_follows_a_task_whose_jobs_change(sizing):
    sizing.note(batch(3, seconds=2))
    assert sizing.size_for("quick") == 1
    sizing.note(batch(1, seconds=0.0011))
    assert sizing.size_for("quick") == 54
    sizing.note(batch(1, seconds=2))
    assert sizing.size_for("quick") == 27
