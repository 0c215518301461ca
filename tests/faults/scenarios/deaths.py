"""Agents and workers that are killed, frozen and restarted."""

import contextlib
import os
import signal
import time

from tests.faults import processes
from tests.faults.processes import wait_for
from tests.faults.rig import EVERY_SECOND


def kills(rig):
    """`kill -9` of one of two agents or of a worker or template, at random moments."""
    rig.prepare(servers=2)
    rig.start()
    _kill_at_random(rig, 1500)


def arrival_kills(rig):
    """The same kills, while four jobs share bursts of work items as they arrive."""
    rig.prepare(servers=2)
    rig.take_items_on_arrival(concurrency=4, burst=25)
    rig.start()
    _kill_at_random(rig)


def chain_kills(rig):
    """The same kills, while steps follow, fan in, and wait for a schedule that is due in the same second."""
    rig.prepare(servers=2)
    free = {"Overlap": "allow", "Catch up": "all"}
    rig.schedule("step-a", Schedule="", After=["rule"], Seconds="0.1", **free)
    rig.schedule("step-b", Schedule="", After=["step-a", "sync-b"])
    rig.schedule("step-c", Schedule=EVERY_SECOND, After=["step-b"], **free)
    rig.start()
    _kill_at_random(rig)


def _kill_at_random(rig, count=500):
    rig.allowed.deaths = True
    for number in range(rig.pick(count, 9)):
        time.sleep(rig.random.uniform(0, rig.pick(0.3, 0.8)))
        server, choice = rig.random.choice("ab"), rig.random.random()
        if number % rig.pick(10, 3):
            _kill_a_worker(rig, choice)
        else:
            rig.stop_agent(server, signal.SIGKILL)
            rig.start_agent(server)
            rig.caused["agents killed"] += 1
    _await_all_serving(rig)


def frozen(rig):
    """SIGSTOP for longer than a lease: of one agent alone, then of the other with its workers."""
    rig.prepare(servers=2)
    rig.shorten_lease()
    rig.start()
    _await_all_serving(rig)
    rig.allowed.deaths = rig.allowed.outage = bool(rig.postgres)
    for server, with_workers in (("a", False), ("b", True)):
        time.sleep(rig.random.random())
        agent = rig.agents[server].pid
        with stopped([agent]), stopped(_workers([agent]) if with_workers else []):
            time.sleep(rig.lease * 1.25)
            # On SQLite the frozen one may hold the file's lock, which nobody can take from it.
            if rig.postgres:
                rig.await_progress(f"the freezing of {server}")
        rig.caused["freezes"] += 1
        rig.await_progress(f"the thawing of {server}")


def restarts(rig):
    """Restarts, orderly and not, that come more often than a schedule is due."""
    every = rig.pick(10, 4)
    rig.prepare()
    rig.schedule("seldom", every)
    rig.start()
    seen, ends = len(rig.notes()), time.monotonic() + every * rig.pick(3.5, 1.5)
    while time.monotonic() < ends or rig.caused["restarts"] < 3:
        rig.stop_agent(number=rig.random.choice([signal.SIGTERM, signal.SIGKILL]))
        rig.start_agent()
        rig.caused["restarts"] += 1
        rig.await_progress("a restart", ["rule"])
        time.sleep(rig.random.uniform(0, 0.5))
    ran = [note for note in rig.noted("begin", seen) if note["name"] == "seldom"]
    rig.expect(
        rig.short or len(ran) >= 2, f"stalled: due every {every} s, it ran {len(ran)} time(s) in three turns"
    )


@contextlib.contextmanager
def stopped(pids):
    _signal(pids, signal.SIGSTOP)
    try:
        yield
    finally:
        _signal(pids, signal.SIGCONT)


def _signal(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def _workers(agents):
    """Templates too."""
    found = [pid for agent in agents for pid in processes.children(agent)]
    found += [pid for template in found for pid in processes.children(template)]
    return [pid for pid in found if "tasktree.worker" in processes.command_line(pid)]


def _kill_a_worker(rig, choice):
    alive = wait_for(lambda: _workers(agent.pid for agent in rig.agents.values()), "a worker to kill")
    _signal([alive[int(choice * len(alive))]], signal.SIGKILL)
    rig.caused["workers killed"] += 1


def _await_all_serving(rig):
    wait_for(
        lambda: all(processes.children(agent.pid) for agent in rig.agents.values()), "the agents to start"
    )
