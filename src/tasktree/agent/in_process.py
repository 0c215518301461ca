"""`tasktree run --here`: an agent on a thread, whose worker for one job is this process's main thread."""

from __future__ import annotations

import contextlib
import socket
import threading
from collections.abc import Callable

from tasktree.agent.lifetimes import OneRun
from tasktree.agent.service import Agent
from tasktree.dispatch.loop import Loop
from tasktree.dispatch.processes.channel import READ_SIZE
from tasktree.dispatch.processes.worker_process import Worker
from tasktree.settings import Settings
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord
from tasktree.worker.in_process import InProcessWorker


def run_here(
    settings: Settings, add_job: Callable[[Transaction], JobRecord]
) -> tuple[JobRecord, BaseException | None]:
    """Queue a job with `add_job` and run it now. Returns the job, and what it raised."""
    lifetime = OneRun([])
    agent = Agent(settings, lifetime)
    end, other_end = socket.socketpair()
    errors: list[Exception] = []
    with end, other_end:
        worker = InProcessWorker(agent.setup, other_end.fileno(), agent.membership.presence.marks)
        agent.pool.reserved = proxy = _ThisProcess(agent.loop, end, worker.stop)
        job = agent.start_at_once(add_job)
        lifetime.jobs = [job]

        def serve() -> None:
            try:
                agent.run()
            except Exception as error:
                errors.append(error)
            finally:
                proxy.dismiss()
                _read_to_the_end(end)

        thread = threading.Thread(target=serve, name="tasktree-agent")
        thread.start()
        try:
            failure = worker.serve()
        except BaseException as error:  # Otherwise the agent would run the job in another process.
            worker.report_failure(error)
            raise
        finally:
            proxy.has_ended = True
            other_end.shutdown(socket.SHUT_WR)
            thread.join()
    if errors:
        raise errors[0]
    return job, failure


def _read_to_the_end(end: socket.socket) -> None:
    """Discard the job's reports. If it outlived its agent, it would otherwise block once they filled the socket."""
    with contextlib.suppress(OSError):  # The agent has closed it.
        end.setblocking(True)
        while end.recv(READ_SIZE):
            pass


class _ThisProcess(Worker):
    def __init__(self, loop: Loop, end: socket.socket, stop: Callable[[], object]) -> None:
        super().__init__(loop, end)
        self.has_ended = False
        self._stop = stop

    def terminate(self) -> None:
        self._stop()

    def kill(self) -> None:
        super().kill() if self.has_ended else self._stop()
