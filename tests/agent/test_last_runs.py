import pytest

from tasktree import clock
from tasktree.agent.last_runs import LastRuns


@pytest.fixture
def now(monkeypatch):
    moment = [100.0]
    monkeypatch.setattr(clock, "monotonic", lambda: moment[0])
    return moment


def test_writing_keeps_clear_of_a_burst_that_is_about_to_begin(now):
    runs = LastRuns()
    runs.owe("a", 1, 300)
    runs.expect_burst(101)
    now[0] = 100.5
    assert runs.next_turn() <= now[0]
    now[0] = 100.8
    assert runs.next_turn() == pytest.approx(101.3)
    now[0] = 101.4
    assert runs.next_turn() <= now[0]


def test_endless_bursts_put_off_a_write_by_half_a_minute_at_most(now):
    runs = LastRuns()
    runs.owe("a", 1, 300)
    while runs.next_turn() > now[0]:
        now[0] += 0.1
        runs.give_way()
        runs.expect_burst(now[0] + 0.1)
    assert 130 < now[0] < 131
