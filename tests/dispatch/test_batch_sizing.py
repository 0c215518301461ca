from types import SimpleNamespace

import pytest

from tasktree.dispatch.batches.batch_sizing import BatchSizing
from tasktree.host import clock, system
from tasktree.planner.admission import Server

SERVER = Server("here", workers=8)


def batch(size, never_waited=0, was_recalled=False):
    return SimpleNamespace(size=size, never_waited=never_waited, was_recalled=was_recalled)


@pytest.fixture
def sizing(monkeypatch):
    monkeypatch.setattr(system, "usable_cores", lambda: 2)
    monkeypatch.setattr(clock, "monotonic", lambda: 100.0)
    return BatchSizing()


def test_jobs_that_only_compute_get_a_worker_for_each_core_and_only_while_they_last(sizing, monkeypatch):
    sizing.note(batch(20, never_waited=19))
    assert sizing.limit(SERVER, []).workers == 2
    monkeypatch.setattr(clock, "monotonic", lambda: 101.0)
    assert sizing.limit(SERVER, []).workers == 8


@pytest.mark.parametrize("ended", [batch(20, never_waited=10), batch(3, never_waited=2), batch(1)])
def test_jobs_that_wait_or_are_few_get_every_worker(sizing, ended):
    sizing.note(ended)
    assert sizing.limit(SERVER, []).workers == 8


def test_long_jobs_beside_a_burst_do_not_use_up_its_workers(sizing):
    sizing.note(batch(20, never_waited=19))
    assert sizing.limit(SERVER, [batch(1), batch(30, was_recalled=True), batch(30)]).workers == 4
    assert sizing.limit(SERVER, [batch(1)] * 7).workers == 8


def test_batches_grow_while_they_end_and_halve_when_one_is_recalled(sizing):
    for _ in range(100):
        sizing.note(batch(sizing.size))
    assert sizing.size == 256
    sizing.note(batch(256, was_recalled=True))
    assert sizing.size == 128


def test_slow_jobs_go_singly_until_one_is_quick(sizing):
    sizing.note(batch(2, was_recalled=True))
    sizing.note(SimpleNamespace(**vars(batch(1)), current=SimpleNamespace(duration=0.1)))
    assert sizing.size == 1
    sizing.note(SimpleNamespace(**vars(batch(1)), current=SimpleNamespace(duration=0.001)))
    assert sizing.size == 2
