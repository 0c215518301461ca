from tasktree.host import clock
from tasktree.store.database import Transaction
from tasktree.store.servers.clock_jumps import ClockJumps


def test_a_stall_is_no_step_of_the_clock(monkeypatch):
    steps = ClockJumps()

    def step(began, read, looked):
        monkeypatch.setattr(clock, "monotonic", lambda: looked)
        return steps.since_last(Transaction(None, read, began))

    assert step(0, 1000, 0) == 0
    assert step(10, 1010, 15) == 0  # Stalled after the clock was read,
    assert step(20, 1025, 25) == 0  # and before.
    assert step(30, 1030, 30) == 0
    assert step(40, 920, 40) == -120
    assert step(50, 990, 50) == 60
