"""The fault suite, short and seeded. Each store gets the scenarios that are hardest on it; `make faults` has all."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.faults.clock import library
from tests.postgres import programs

# The callers do not slow down on a busy machine, so the backlog grows there. Each scenario notices a stall by itself.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def assert_no_breach(store, *scenarios):
    def run(scenario):
        command = [sys.executable, "-m", "tests.faults", scenario, "--store", store, "--short", "--seed", "1"]
        return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)

    with ThreadPoolExecutor(len(scenarios)) as pool:  # Side by side, since they mostly wait.
        failed = [done.stderr for done in pool.map(run, scenarios) if done.returncode]
    assert not failed, "\n".join(failed)


@pytest.mark.skipif(not library(), reason="needs libfaketime: apt install libfaketime")
def test_deaths_a_leaping_clock_a_full_disk_and_bad_commands_cost_nothing_on_sqlite():
    assert_no_breach("sqlite", "chain-kills", "ten-years", "full-disk", "misbehaving")


@pytest.mark.skipif(not programs(), reason="needs PostgreSQL: apt install postgresql")
def test_deaths_and_freezes_cost_nothing_on_postgres():
    assert_no_breach("postgres", "arrival-kills", "frozen", "races")
