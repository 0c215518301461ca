"""Jobs that one worker runs in turn. A single job is a batch of one; this is the only way that a job starts.

Very short jobs are sent together, so that the worker need not sleep and wake between them. It begins each job
after the first only by reading a byte from a pipe. The agent takes jobs back by reading those bytes itself, so each
job is either begun or taken back, never both. A worker also stops at a job whose output is still unread, which
keeps every byte in the right log.
"""

from __future__ import annotations

import logging
import math
import os
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from tasktree import protocol
from tasktree.dispatch.batches.attempt import Attempt, OutcomeAndReason
from tasktree.dispatch.claims.held_jobs import kind_of
from tasktree.dispatch.leases.lease_guard import LeaseGuard
from tasktree.dispatch.processes.pool import Pool
from tasktree.dispatch.processes.worker_process import Death, Worker
from tasktree.host import clock
from tasktree.protocol import Done, FromWorker, JobOrder
from tasktree.store import policy
from tasktree.store.active.claims import Claim
from tasktree.store.records import JobRecord, Outcome
from tasktree.store.servers import presence
from tasktree.text import reasons
from tasktree.text.reasons import Code

LAPSED = Outcome.INTERRUPTED, reasons.of(Code.LEASE_LAPSED)
_TIME_TO_STOP = 5.0
_LONGEST_JOB, _LONGEST_BATCH = 0.03, 0.12
"""Once the current job or the whole batch has taken this many seconds, the jobs that have not begun are taken back."""
_BUSY_SHARE = 0.75
"""A job that was on the processor for more than this share of its time was only computing."""
_MOST_FALSE_STARTS = 3
"""How often a worker may die before it has begun the job, and be replaced."""

log = logging.getLogger("tasktree")


class PendingJob(NamedTuple):
    """A job that has been sent in a batch, and whose turn has not come."""

    claim: Claim
    mark: int
    """Its place in the marks file."""


class BatchOwner(Protocol):
    """The object that a batch reports to."""

    pool: Pool
    marks: int
    guard: LeaseGuard | None

    def begin(self, pending_job: PendingJob, began: float) -> Attempt: ...

    def on_start(self, attempt: Attempt) -> None: ...

    def on_progress(self, attempt: Attempt) -> None: ...

    def on_awaiting(self, attempt: Attempt) -> None: ...

    def on_end(self, attempt: Attempt) -> None: ...

    def on_take_back(self, pending: Sequence[PendingJob]) -> None: ...

    def on_withdrawal(self, attempt: Attempt) -> None:
        """The job never began, and is to be given back to the store."""

    def on_no_worker(self, why: str) -> None: ...

    def on_batch_end(self, batch: Batch) -> None: ...


class Batch:
    def __init__(self, host: BatchOwner, first: Attempt, pending: Sequence[PendingJob]) -> None:
        self.current = first
        self.pending = deque(pending)
        self.size = 1 + len(pending)
        self.timed = self.never_waited = 0
        """How many of its jobs the worker has timed, and how many of them only computed."""
        self.seconds = 0.0
        """How long the timed jobs took together."""
        self.worker: Worker | None = None
        self._host = host
        self._take_back_at = first.began + _LONGEST_BATCH if pending else math.inf
        self._is_sent = self._is_announced = False
        self._false_starts = 0
        self._began = first.began
        jobs = first.job, *(each.claim.job for each in pending)
        self.guard = host.guard if host.guard and any(map(_needs_lease, jobs)) else None
        """Kills the worker if the server's lease runs out, so that the jobs end before another server starts them."""

    @property
    def deadline(self) -> float:
        if self.pending and self._take_back_at < math.inf:
            return min(self._take_back_at, self.current.began + _LONGEST_JOB)
        return self.current.deadline

    def start(self) -> None:
        self._is_sent = False
        try:
            site_code = not self.current.policy.type.startswith(protocol.BUILT_IN)
            self.worker = self._host.pool.take(kind_of(self.current.job), site_code=site_code)
        except OSError as error:
            self._end_without_worker(error.strerror or str(error))
        else:
            self.worker.assign(self)

    def take_back(self) -> bool:
        """Take back the jobs that have not begun.

        False if the next has begun, which means that the current one is over.
        """
        self._take_back_at = math.inf
        if self.pending:
            count = self.worker.withdraw_jobs() if self.worker and self._is_sent else len(self.pending)
            if taken_back := [self.pending.pop() for _ in range(count)]:
                self._host.on_take_back(taken_back)
        return not self.pending

    def withdraw_if_unsent(self) -> None:
        """Give up the whole batch if it still waits for its process, as while a template is being built."""
        if self.worker and not (self._is_sent or self.current.stopped_as or self.current.work):
            self._return_worker(reusable=False)
            self._withdraw()

    def stop(self, verdict: OutcomeAndReason) -> None:
        """Send the job's process group SIGTERM, and SIGKILL five seconds later. A second call changes nothing."""
        if self.worker and not self.current.stopped_as and self.take_back():
            self.current.stopped_as = verdict
            self.current.deadline = clock.monotonic() + _TIME_TO_STOP
            if self._is_sent:
                self.worker.terminate()
            else:
                self.worker.kill()

    def kill(self, verdict: OutcomeAndReason) -> None:
        if self.worker and self.take_back():
            self.current.stopped_as = self.current.stopped_as or verdict
            self.current.deadline = math.inf
            self.worker.kill()

    def on_deadline(self) -> None:
        attempt = self.current
        if clock.monotonic() < attempt.deadline:
            if self.worker:
                # The worker may have gone on to further jobs while the agent was busy.
                self.worker.read_messages()
            if self.deadline <= clock.monotonic():
                self.take_back()
        elif attempt.stopped_as:
            self.kill(attempt.stopped_as)
        else:
            self.stop((Outcome.TIMED_OUT, reasons.of(Code.TIMEOUT, seconds=attempt.policy.timeout)))

    def on_ready(self, worker: Worker) -> None:
        if why := self._hold_to_lease(worker):
            self._return_worker(reusable=False)
            self._end_without_worker(why)
            return
        if self.pending:
            worker.allow_jobs(len(self.pending))
        jobs = PendingJob(self.current.claim, self.current.mark), *self.pending
        orders = [
            JobOrder(job, spec, properties, overrides, mark, after, last_success)
            for (job, spec, properties, overrides, _, after, last_success), mark in jobs
        ]
        worker.send(protocol.RunJobs(orders))
        self._is_sent = True
        if not self._is_announced:
            self._is_announced = True
            self._host.on_start(self.current)

    def on_output(self, data: bytes) -> None:
        self.current.output.add(data)
        self._host.on_progress(self.current)

    def on_message(self, message: FromWorker) -> None:
        attempt, worker = self.current, self.worker
        assert worker
        match message:
            case Done():
                self._on_done(message)
            case protocol.Progress():
                attempt.note_progress(message)
                self._host.on_progress(attempt)
            case protocol.TakeItems():
                attempt.ask_for_items(message, worker.send, lambda: self._mark_of(attempt.job, attempt.mark))
            case protocol.ItemFailed() if attempt.work:
                message.error = attempt.secrets.hide(message.error)
                attempt.work.fail(message)
            case protocol.Declined():
                self.take_back()
                if message.template_is_stale:
                    self._host.pool.replace_template_of(worker)
                self._return_worker(reusable=False)
                self._finish(attempt.stopped_as) if attempt.stopped_as else self.start()
            case protocol.Awaiting():
                attempt.awaited = message.jobs
                self._host.on_awaiting(attempt)
            case protocol.Hide():
                attempt.hide(os.fsdecode(message.text))
                worker.send(protocol.Acknowledged())
            case protocol.Terminated():
                self.stop((Outcome.FAILED, reasons.of(Code.TERMINATED)))
            case protocol.HandlerFailed():
                text = attempt.secrets.hide(message.text)
                log.warning("%s: %s", attempt.job.name, text, extra={"job": attempt.job.handle})

    def on_death(self, death: Death) -> None:
        self.take_back()
        self._forget_worker()
        died = reasons.of(Code.WORKER_DIED, how=death.how)
        while self.pending and self._mark_of(self.pending[0].claim.job, self.pending[0].mark):
            self._end((Outcome.FAILED, died))  # The next job has begun, so this one's report was lost.
            self._advance(clock.monotonic())
        if self.pending:  # The worker died after it had read these jobs' bytes, and before it began them.
            self._host.on_take_back([self.pending.pop() for _ in range(len(self.pending))])
        attempt, lapsed = self.current, self._has_lapsed()
        attempt.note_usage(death.cpu_seconds, death.peak_memory)
        mark = self._mark_of(attempt.job, attempt.mark)
        # A lapsed lease is no fault of the work item in hand.
        blame = None if lapsed else str(attempt.stopped_as[1] if attempt.stopped_as else died)
        was_on_item = attempt.work and attempt.work.lose_worker(mark, blame)
        if attempt.stopped_as or (lapsed and mark):
            self._finish(attempt.stopped_as or LAPSED)
        elif was_on_item:
            self.start()  # One work item killed the worker. The job goes on with the others in a new one.
        elif self._is_sent and (mark or self._false_starts >= _MOST_FALSE_STARTS):
            self._finish((Outcome.FAILED, died))
        elif self._false_starts < _MOST_FALSE_STARTS and not self._host.pool.start_problem:
            self._false_starts += 1
            self.start()
        else:
            self._end_without_worker(self._host.pool.start_problem or "the system could not make a process")

    def _on_done(self, done: Done) -> None:
        verdict = self.current.take_report(done)
        if done.seconds:
            self.timed += 1
            self.seconds += done.seconds
            self.never_waited += done.never_slept or done.cpu_seconds > done.seconds * _BUSY_SHARE
        if done.next_began and self.pending:
            self._end(verdict, done.next_began)
            self._advance(done.next_began)
            return
        self.take_back()
        self._return_worker(reusable=done.is_reusable and verdict[0] is Outcome.SUCCEEDED)
        self._finish(verdict)

    def _advance(self, began: float) -> None:
        self.current = self._host.begin(self.pending.popleft(), began)
        self._host.on_start(self.current)

    def _end(self, verdict: OutcomeAndReason, at: float | None = None) -> None:
        self.current.end(verdict, at)
        self._host.on_end(self.current)

    def _finish(self, verdict: OutcomeAndReason) -> None:
        self._end(verdict)
        self._host.on_batch_end(self)

    def _end_without_worker(self, why: str) -> None:
        self._is_sent = False
        self.take_back()
        # The job has begun already, and lost its worker to a work item.
        if self._mark_of(self.current.job, self.current.mark):
            self._finish((Outcome.FAILED, reasons.of(Code.WORKER_DIED, how=f"could not be replaced: {why}")))
        else:
            self._host.on_no_worker(why)
            self._withdraw()

    def _withdraw(self) -> None:
        self.take_back()
        self._host.on_withdrawal(self.current)
        self._host.on_batch_end(self)

    def _return_worker(self, *, reusable: bool) -> None:
        assert self.worker
        # If the lease has lapsed, the guard may have killed it just as the job ended.
        reusable = reusable and not (self.current.stopped_as or self._has_lapsed())
        self._host.pool.give_back(self.worker, reusable=reusable)
        self._forget_worker()

    def _forget_worker(self) -> None:
        if self.guard and self.worker and self.worker.pid:
            self.guard.release(self.worker.pid)
        self.worker = None

    def _hold_to_lease(self, worker: Worker) -> str | None:
        """Have the guard watch the worker. Returns None, or the reason why it must not be sent the jobs."""
        try:
            if self.guard and worker.pid:
                self.guard.watch(worker.pid)
        except OSError as error:
            return error.strerror or str(error)
        return "this server's lease has run out" if self._has_lapsed() else None

    def _has_lapsed(self) -> bool:
        return self.guard is not None and self.guard.has_lapsed(self._began)

    def _mark_of(self, job: JobRecord, place: int) -> presence.Mark | None:
        """The worker's mark of this attempt. None if the attempt never began."""
        mark = presence.read_mark(self._host.marks, place)
        return mark if (mark.job, mark.attempt) == (job.id, job.attempt) else None


def _needs_lease(job: JobRecord) -> bool:
    """Whether another server could take over the job, or what it holds, once this one is taken for dead."""
    rules = policy.load(job.policy)
    return bool(job.mutex or job.pool or rules.takes_work or job.attempt <= rules.retries)
