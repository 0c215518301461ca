"""A worker process. It is forked for one job, and takes further ones only while no job has changed it."""

from __future__ import annotations

import _thread
import contextlib
import os
import signal
import threading
from collections.abc import Callable
from typing import NoReturn

from tasktree import protocol
from tasktree.api.current import current_job_or_none
from tasktree.host import clock, system
from tasktree.protocol import Done, JobOrder, specs
from tasktree.tasks.priority import Priority
from tasktree.worker import django_setup, event_loop, exiting, failures, job_logging, preloading, requests
from tasktree.worker.job_run import JobRun
from tasktree.worker.link import AgentLink
from tasktree.worker.process_state import ProcessState
from tasktree.worker.workplace import Workplace

_NICENESS = {Priority.LOWEST.value: 15, Priority.BELOW_NORMAL.value: 5}


def enter(
    workplace: Workplace, marks: int, channel: int, output: int, parent_pipe: int, batch: int
) -> WorkerProcess:
    """Turn a process that has just been forked into a worker."""
    os.setpgid(0, 0)
    system.die_with_parent(parent_pipe)
    system.mark_family()
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    inherited = [marks, channel, parent_pipe, batch]

    def in_forked_child() -> None:
        # Close these in a child of the job, or the agent could not see that this worker, or an earlier agent, had died.
        while inherited:
            with contextlib.suppress(OSError):
                os.close(inherited.pop())

    os.register_at_fork(after_in_child=in_forked_child)
    preloading.renew_in_worker()
    event_loop.keep_for_life()
    return WorkerProcess(workplace, AgentLink(channel), marks, batch)


class WorkerProcess:
    def __init__(self, workplace: Workplace, link: AgentLink, marks: int, batch: int) -> None:
        self._workplace = workplace
        self._link = link
        self._marks = marks
        self._batch = batch
        self._state = ProcessState()
        self._kind: tuple[object, ...] | None = None
        self._is_busy = self._was_used = self._was_terminated = False

    def serve(self) -> NoReturn:
        _handle_sigterm(self._on_sigterm)
        self._link.send(protocol.Started(os.getpid()))
        while message := self._link.receive():
            self._is_busy = True
            if self._workplace.code.has_changed():
                self._decline()
            if isinstance(message, protocol.RunJobs):
                self._run_batch(message.jobs)
            elif isinstance(message, protocol.Request):
                self._was_used = True
                done = requests.perform(self._workplace, message, self._state.note_imported)
                self._link.send(self._completed(done))
            self._is_busy = False
        self._exit()

    def _run_batch(self, orders: list[JobOrder]) -> None:
        first = specs.load(orders[0].spec)
        if not self._suits(orders[0], first):
            self._decline()
        if not self._was_used and (niceness := _NICENESS.get(orders[0].job.priority)):
            os.nice(niceness)
        self._state.note_woken()
        is_first, self._was_used = not self._was_used, True
        spec: specs.Spec | None = first
        for order, following in zip(orders, [*orders[1:], None], strict=True):
            assert spec
            began = clock.monotonic()
            done = self._run(order, spec)
            done.seconds, is_first = 0 if is_first else clock.monotonic() - began, False
            spec = self._claim(following) if following and done.is_reusable and not done.properties else None
            done.next_began = clock.monotonic() if spec else None
            self._link.send(done)
            if not spec:
                break

    def _run(self, order: JobOrder, spec: specs.Spec) -> Done:
        run = JobRun(self._workplace, self._link, self._marks, order, spec)
        run.job.cancel_requested = self._was_terminated
        job_logging.renew_files()
        run.perform(self._state.note_imported)
        if run.failure or exiting.site_has_handlers() or self._state.needs_exit():
            self._exit(run)
        return self._completed(run.finish())

    def _completed(self, done: Done, *, is_last: bool = False) -> Done:
        is_unchanged = self._state.settle(done)
        done.is_last, done.was_terminated = is_last, self._was_terminated
        done.is_reusable = is_unchanged and not (is_last or done.error or self._was_terminated)
        return done

    def _claim(self, order: JobOrder) -> specs.Spec | None:
        """The spec of the batch's next job, if this worker may go straight on to it."""
        spec = specs.load(order.spec)
        if self._suits(order, spec) and system.is_drained(1) and not self._workplace.code.has_changed():
            with contextlib.suppress(OSError):  # The agent has taken the job back.
                return spec if os.read(self._batch, 1) else None
        return None

    def _suits(self, order: JobOrder, spec: specs.Spec) -> bool:
        """Whether the job runs the same code as this worker's first.

        The agent's choice may rest on an outdated policy.
        """
        command = django_setup.command_of(spec, order.overrides, self._workplace)
        kind = spec.type, spec.method, command, order.job.priority
        self._kind = self._kind or kind
        return kind == self._kind

    def _decline(self) -> NoReturn:
        self._link.send(protocol.Declined(self._workplace.code.template_has_changed()))
        self._exit()

    def _exit(self, last: JobRun | None = None) -> NoReturn:
        """`last` is a job that is reported only once its threads and exit handlers have finished."""
        if not self._was_used:
            os._exit(0)
        exiting.finish_program()
        if last:
            failures.release_frames(last.failure)
            self._link.send(self._completed(last.finish(), is_last=True))
        exiting.leave(self._workplace.code.modules(), self._state.files)

    def _on_sigterm(self, *_: object) -> None:
        if not self._is_busy:
            os._exit(0)
        self._was_terminated = True
        if job := current_job_or_none():
            job.cancel_requested = True
        with contextlib.suppress(RuntimeError):  # Python is exiting.
            # From a thread, because this handler may have interrupted a send.
            _thread.start_new_thread(self._link.send, (protocol.Terminated(),))


def _handle_sigterm(handler: Callable[..., object]) -> None:
    """Set the worker's SIGTERM handler, so that the processes that its job forks do not inherit it.

    A forked child ends on SIGTERM, as in any program, unless the job has set a handler of its own.

    The signal is blocked during a fork. Python would drop one that reached the child before its first instruction,
    as `multiprocessing.Process.terminate` straight after `start` does.
    """
    forking = threading.local()

    def before() -> None:
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def in_child() -> None:
        if signal.getsignal(signal.SIGTERM) is handler:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        unblock()

    if not callable(signal.getsignal(signal.SIGTERM)):  # A preloaded module may have set one.
        signal.signal(signal.SIGTERM, handler)
    os.register_at_fork(before=before, after_in_parent=unblock, after_in_child=in_child)
