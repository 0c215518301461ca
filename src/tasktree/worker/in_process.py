"""Being the worker for one job in the process of `tasktree run --here`."""

from __future__ import annotations

import os
import signal

from tasktree import protocol
from tasktree.protocol import specs
from tasktree.worker import event_loop
from tasktree.worker.job_run import JobRun
from tasktree.worker.link import AgentLink
from tasktree.worker.process_state import ProcessState
from tasktree.worker.workplace import Workplace


class InProcessWorker:
    def __init__(self, setup: protocol.Setup, channel: int, marks: int) -> None:
        self._workplace = Workplace(setup)
        self._link = AgentLink(channel)
        self._marks = marks
        self._run: JobRun | None = None
        self._is_stopped = self._was_interrupted = False

    def serve(self) -> BaseException | None:
        """Run the job that the agent sends, and return what it raised. Ctrl-C cancels it."""
        self._link.send(protocol.Started(os.getpid()))
        if not isinstance(message := self._link.receive(), protocol.RunJobs):
            return None
        self._workplace.enter()
        event_loop.keep_for_life()
        (order,), state = message.jobs, ProcessState()
        self._run = run = JobRun(self._workplace, self._link, self._marks, order, specs.load(order.spec))
        run.job.cancel_requested = self._is_stopped
        state.measure(protocol.Done())
        usual = signal.signal(signal.SIGINT, self._interrupt)
        try:
            run.perform(lambda: None)
        finally:
            signal.signal(signal.SIGINT, usual)
        done = run.finish()
        state.measure(done)
        done.was_cancelled = self._was_interrupted
        self._link.send(done)
        return run.failure

    def report_failure(self, error: BaseException) -> None:
        """Tell the agent of an error that `serve` raised before or after the job's own code."""
        text = protocol.sendable(f"{type(error).__name__}: {error}")
        self._link.send(protocol.Done(text, was_cancelled=isinstance(error, KeyboardInterrupt)))

    def stop(self) -> None:
        """Ask the job to stop. It is never killed."""
        self._is_stopped = True
        if self._run:
            self._run.job.cancel_requested = True

    def _interrupt(self, *_: object) -> None:
        self._was_interrupted = True
        self.stop()
        raise KeyboardInterrupt
