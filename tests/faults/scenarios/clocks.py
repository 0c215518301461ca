"""A clock that jumps. PostgreSQL's jumps with the agent's, since a farm goes by its database's."""

import time

from tests.faults.rig import EVERY_SECOND, LOAD
from tests.faults.scenarios.deaths import stopped

_TEN_YEARS = 3653 * 86400
_INTERVALS = [name for name, fields in LOAD.items() if fields.get("Schedule") != EVERY_SECOND]


def ten_years(rig):
    """The clock set ten years forward, a restart there, which prunes the history, and the clock set right."""
    rig.prepare(fake_clock=True)
    rig.start()
    _jump(rig, _TEN_YEARS)
    rig.await_progress("the leap forward")
    rig.stop_agent()
    rig.start_agent()
    rig.await_progress("a restart in the future")
    time.sleep(rig.pick(5, 1))
    _jump(rig, -_TEN_YEARS)
    rig.await_progress("the leap back")


def two_minutes_back(rig):
    """The clock set two minutes back: intervals go on, and clock rules repeat nothing."""
    rig.prepare(fake_clock=True)
    rig.start()
    _jump(rig, -120)
    rig.await_progress("the step back", _INTERVALS)
    time.sleep(rig.pick(10, 0))
    _jump(rig, rig.pick(100, 116))  # Spares most of the wait for the time that the rules had reached.


def suspend(rig):
    """Every process stands still, and wakes eight hours later."""
    rig.prepare(fake_clock=True)
    rig.start()
    rig.allowed.outage = bool(rig.postgres)  # The database drops whoever sleeps in a transaction.
    for _ in range(rig.pick(3, 1)):
        time.sleep(rig.random.random())
        with stopped(rig.family()):
            time.sleep(rig.pick(2, 0.5))
            rig.clock.move(8 * 3600)
        rig.caused["suspends"] += 1
        rig.await_progress("waking")


def _jump(rig, seconds):
    time.sleep(rig.random.random())
    rig.clock.move(seconds)
    rig.allowed.rewinds += seconds < 0
    rig.caused["clock jumps"] += 1
