"""Callers, cancels, switches and agents that meet, with the database so far away that their transactions overlap."""

import contextlib
import os
import signal
import time

from tests.database_proxy import DatabaseProxy
from tests.faults.processes import TASKTREE, wait_for

_DISTANCE = 0.005
_SWITCHED = "mutex-a", "pool-a", "retries"


def races(rig):
    """Two more callers start and cancel jobs, schedules are switched off and on, and agents are killed."""
    rig.prepare(servers=2)
    rig.launcher = _through_link(rig)[1]
    rig.start()
    rig.allowed.deaths = rig.allowed.disables = True
    for name in ("rival-1", "rival-2"):
        rig.start_caller(name, "code/rival.py", rig.random.random(), launcher=rig.launcher)
    for number in range(rig.pick(40, 3)):
        switched = rig.random.choice(_SWITCHED)
        rig.run(*rig.launcher, TASKTREE, "disable", switched)
        time.sleep(rig.random.uniform(0, 1))
        rig.run(*rig.launcher, TASKTREE, "enable", switched)
        rig.caused["disables"] += 1
        if number % 2:
            server = rig.random.choice("ab")
            rig.stop_agent(server, signal.SIGKILL)
            rig.start_agent(server)
            rig.caused["agents killed"] += 1
    rig.caused["cancels"] = len(rig.noted("cancelling"))


def frozen_inside(rig):
    """A caller freezes while it starts jobs and while it cancels one, and an agent while it claims."""
    rig.prepare(servers=2)
    rig.shorten_lease()
    (callers_link, as_caller), (agents_link, as_agent) = _through_link(rig), _through_link(rig)
    rig.start()
    rig.stop_agent("b")
    rig.launcher = as_agent
    rig.start_agent("b")
    rig.allowed.deaths = rig.allowed.outage = True
    caller = rig.start_caller("rival", "code/rival.py", rig.random.random(), launcher=as_caller)
    for _ in range(rig.pick(4, 1)):
        for what, process, link, statement in (
            ("a start", caller, callers_link, b"INSERT INTO jobs"),
            ("a cancel", caller, callers_link, b"INSERT INTO outbox"),
            ("a claim", rig.agents["b"], agents_link, b"ITSELF"),
        ):
            with _frozen_at(process, link, statement):
                rig.await_progress(f"a freeze inside {what}")
            rig.caused[f"freezes inside {what}"] += 1


def _through_link(rig):
    """A slow link to the database, and what to put before a command so that it uses the link."""
    if not rig.postgres:
        return None, []
    link = rig.stack.enter_context(DatabaseProxy(rig.settings().store))
    link.delay = _DISTANCE
    return link, ["env", f"TASKTREE_STORE={link.url}"]


@contextlib.contextmanager
def _frozen_at(process, link, statement):
    """The process is stopped before it hears the answer to the next request that has these words."""
    stopped = []

    def stop(state, request):
        if statement.lower() in request.lower() and not stopped:
            os.kill(process.pid, signal.SIGSTOP)
            stopped.append(True)
        return False

    link.breaks = stop
    try:
        wait_for(lambda: stopped, f"a request with {statement.decode()}", 60)
        yield
    finally:
        stopped.append(True)
        os.kill(process.pid, signal.SIGCONT)
