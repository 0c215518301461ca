"""The batches that run: starting them from what is claimed, and taking their reports."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterable, Sequence

from tasktree.dispatch.batches.attempt import Attempt
from tasktree.dispatch.batches.batch import Batch, PendingJob
from tasktree.dispatch.batches.batch_sizing import BatchSizing
from tasktree.dispatch.batches.recording import Activity, Recorder
from tasktree.dispatch.claims.held_jobs import HeldJobs, batch_key, may_pass
from tasktree.dispatch.claims.sources import SHORTEST_GROUPING
from tasktree.dispatch.leases.lease_guard import LeaseGuard
from tasktree.dispatch.processes.pool import Pool
from tasktree.host import clock, system
from tasktree.planner.admission import LANE_LIMIT, Server
from tasktree.store.active.claims import Claim
from tasktree.store.records import JobRecord, Outcome, Stage
from tasktree.text import reasons
from tasktree.text.reasons import Code
from tasktree.text.secrets import Secrets

_GROUP_PROGRESS = 0.25
_MANY = 6
_PAUSE = 1.0
_SHORTEST_MEMORY_PAUSE, _LONGEST_MEMORY_PAUSE = 0.05, 1.0

log = logging.getLogger("tasktree")


class RunningJobs:
    """Every `Batch` reports to this."""

    def __init__(
        self, pool: Pool, marks: int, guard: LeaseGuard | None, on_release: Callable[[JobRecord], object]
    ) -> None:
        self.pool = pool
        self.marks = marks
        self.guard = guard
        self.server = Server("", 0)
        self.secrets = Secrets(())
        self.store_clock = clock.now() - clock.monotonic()
        """What to add to a monotonic time to get the store's."""
        self.claimed = HeldJobs()
        self.recorder = Recorder(lambda attempt: self._free_marks.append(attempt.mark))
        self.activity = Activity()
        self.batches: list[Batch] = []
        self.loans: dict[int, JobRecord] = {}
        """By the id of each job that waits for another: the job that runs in its place among `workers` meanwhile."""
        self.in_burst = False
        """Whether a job that was claimed ahead has started since the last commit."""
        self.grouping = SHORTEST_GROUPING
        """See `JobSource.grouping`."""
        self.shortage = Shortage()
        self._on_release = on_release
        self.sizing = BatchSizing()
        self._free_marks: list[int] = []
        self._marks_made = 0

    @property
    def is_streaming(self) -> bool:
        """Whether a worker has many short jobs before it, so that their reports come in quick succession."""
        return any(len(each.pending) >= _MANY for each in self.batches)

    def usable_server(self) -> Server:
        """This server, with as many workers as can be put to use just now."""
        has_cores = self.sizing.free_cores(self.batches, sharing=True) > 0
        return self.shortage.limit(self.server) if has_cores else self.server._replace(workers=0)

    def limited_until(self) -> float:
        """The monotonic time at which more workers may become usable."""
        return self.shortage.until if self.shortage.is_pausing else math.inf

    def start_jobs(self) -> None:
        while self.claimed.next_to_start(server := self.shortage.limit(self.server)):
            # Very short jobs share a core only if no other job wants the worker.
            if not (self._fill_workers(server, sharing=False) or self._fill_workers(server, sharing=True)):
                break
        if not self.in_burst:
            self.activity.flush()

    def _fill_workers(self, server: Server, *, sharing: bool) -> bool:
        """Start batches on free workers. False if none could be started."""
        computes = self.sizing.computes if self.server.workers > 1 else {}
        cores, held, firsts = self.sizing.free_cores(self.batches, sharing=sharing), len(self.claimed), []
        while claim := self.claimed.take_next(server, computes, has_core=cores > 0):
            only_computes = computes.get(batch_key(claim.job), False)
            if may_pass(claim.job) and self.sizing.size_for(claim.job) >= _MANY:
                # Batch these at once, or the next of their kind would each need a new process.
                workers = self.claimed.room(server).workers + 1
                self._start_batch(claim, server, shared_by=min(workers, cores) if only_computes else workers)
                server = self.shortage.limit(server)
            else:
                firsts.append(claim)
            cores -= only_computes
        # Jobs that may be slow, or must keep their order, are batched only once every free worker has a first job.
        for place, claim in enumerate(firsts):
            self._start_batch(claim, server, shared_by=len(firsts) - place)
        return len(self.claimed) < held

    def _start_batch(self, first: Claim, server: Server, *, shared_by: int) -> None:
        """`shared_by` is how many batches, this one included, are to divide the claimed jobs among them."""
        most = min(self.sizing.size_for(first.job) - 1, math.ceil(len(self.claimed) / shared_by))
        following = self.claimed.take_for_batch(first.job, server, most, in_order=self.server.workers == 1)
        self._start(first, following)

    def start_on_loan(self, claim: Claim, lender: int) -> None:
        """Start a job in the place among `workers` of the waiting job with the id `lender`.

        `lender` is 0, which is no job's id, if the job is to start without taking any place, as for `run --here`.
        """
        self.loans[lender] = claim.job
        self.claimed.holdings.add(claim.job, self.server.name, worker=False)
        self._start(claim, [])

    def take_back(self) -> None:
        """Give up every claim that has not begun."""
        for each in list(self.batches):
            each.take_back()
        if self.claimed:
            self.drop_claims(self.claimed.jobs())
            self.recorder.save_within(0)

    def drop_claims(self, jobs: Iterable[JobRecord]) -> None:
        """These will not begin here. The next commit gives them back to the store."""
        for job in list(jobs):
            self.claimed.drop(job)
            # Its source counts a worker as busy with it, and must be told otherwise.
            if job.stage == Stage.RUNNING:
                self._on_release(job)

    def watch(self) -> float:
        """Stop the jobs that have passed a limit, and return the monotonic time by which to look again."""
        now, deadline = clock.monotonic(), math.inf
        for each in list(self.batches):
            if each.deadline <= now:
                each.on_deadline()
                deadline = now  # Jobs that were taken back may start on another worker at once.
            deadline = min(deadline, each.deadline, _watch_memory(each, now))
            if each.current.job.sync and now - each.current.began > LANE_LIMIT:
                self._free_lane(each.current.job)
        return deadline

    def begin(self, pending_job: PendingJob, began: float) -> Attempt:
        self.claimed.holdings.add(pending_job.claim.job, self.server.name)
        return Attempt(*pending_job, self.secrets, began, began + self.store_clock)

    def on_start(self, attempt: Attempt) -> None:
        self.in_burst = attempt.job.stage != Stage.RUNNING
        if self.in_burst:
            self.recorder.note(attempt, self.grouping)
        self.activity.started(attempt)

    def on_progress(self, attempt: Attempt) -> None:
        self.recorder.note(attempt, _GROUP_PROGRESS)

    def on_awaiting(self, attempt: Attempt) -> None:
        if attempt.awaited:
            # The awaited job may be one of the claims here, which could not start in the waiting job's place.
            self.take_back()
        self.recorder.note(attempt, 0 if attempt.awaited else self.grouping)

    def on_end(self, attempt: Attempt) -> None:
        job = attempt.job
        self._release(job)
        # The claims of its series hold the property bag as it was before this job changed it.
        if attempt.properties:
            self.drop_claims(each for each in self.claimed.jobs() if each.series == job.series)
        self.recorder.note(attempt, SHORTEST_GROUPING if job.mutex or job.pool else self.grouping)
        self.activity.ended(attempt)

    def on_take_back(self, pending: Sequence[PendingJob]) -> None:
        for claim, mark in pending:
            self._free_marks.append(mark)
            self.claimed.release(claim.job)
            self.claimed.add(claim)

    def on_withdrawal(self, attempt: Attempt) -> None:
        self._release(attempt.job)
        self._free_marks.append(attempt.mark)
        self.recorder.unsaved.pop(attempt.job.id, None)
        self.recorder.save_within(0)

    def on_no_worker(self, why: str) -> None:
        self.shortage.note(why, busy=sum(each.worker is not None for each in self.batches))

    def on_batch_end(self, ended: Batch) -> None:
        self.batches.remove(ended)
        self.sizing.note(ended)
        if ended.current.outcome and not self.shortage.is_pausing:
            self.shortage.clear()

    def _start(self, claim: Claim, following: Sequence[Claim]) -> None:
        now = clock.monotonic()
        first = Attempt(claim, self._take_mark(), self.secrets, now, now + self.store_clock)
        started = Batch(self, first, [PendingJob(each, self._take_mark()) for each in following])
        self.batches.append(started)
        started.start()

    def _release(self, job: JobRecord) -> None:
        self.claimed.release(job)
        self._on_release(job)
        if self.loans:
            self.loans = {lender: each for lender, each in self.loans.items() if each.id != job.id}
            # The job that ran in its place now holds that worker itself.
            if borrower := self.loans.pop(job.id, None):
                self.claimed.holdings.add(borrower, self.server.name)

    def _free_lane(self, job: JobRecord) -> None:
        holdings = self.claimed.holdings
        if any(each.id == job.id for each in holdings.holders((Code.SYNC, self.server.name))):
            holdings.remove(job, only=Code.SYNC)
            self._on_release(job)
            log.warning(
                "%s (job %s) has run for an hour; other sync jobs no longer wait for it.",
                job.name,
                job.handle,
            )

    def _take_mark(self) -> int:
        """A place in the marks file. It is free again only once its job's end is on disk."""
        if self._free_marks:
            return self._free_marks.pop()
        self._marks_made += 1
        return self._marks_made - 1


class Shortage:
    """Going on with fewer workers while the system has no processes or descriptors for more.

    When no worker can be started, jobs wait for those that are busy, and more are tried for once a second.
    """

    def __init__(self) -> None:
        self.why: str | None = None
        self.since = math.inf
        self.until = -math.inf
        self._busy = 0
        self._logged: str | None = None

    @property
    def is_pausing(self) -> bool:
        """Whether it is too soon to try for another worker."""
        return clock.monotonic() < self.until

    def note(self, why: str, *, busy: int) -> None:
        now = clock.monotonic()
        if why != self._logged:
            log.error("Jobs wait, because no further worker can be started: %s.", why.rstrip("."))
        self.why = self._logged = why
        self.since, self.until, self._busy = min(self.since, now), now + _PAUSE, busy

    def clear(self) -> None:
        self.why, self.since = None, math.inf

    def limit(self, server: Server) -> Server:
        if self.why and self.is_pausing:
            return server._replace(workers=min(server.workers, self._busy))
        return server


def _watch_memory(batch: Batch, now: float) -> float:
    """Measure the memory of the job's processes if that is due, and end a job that passes its limit.

    Returns the monotonic time of the next measurement.
    """
    attempt, limit = batch.current, batch.current.policy.memory_limit
    age = attempt.peak_measured - attempt.began
    # Often at first, so that a short job's peak is seen too.
    peak_every = min(_SHORTEST_MEMORY_PAUSE + age / 4, _LONGEST_MEMORY_PAUSE)
    every = _SHORTEST_MEMORY_PAUSE if limit else peak_every
    if now >= attempt.memory_measured + every:
        attempt.memory_measured = now
        # An exact measurement is slow. Between two measurements of the peak, make one only near the limit.
        if is_for_peak := not limit or now >= attempt.peak_measured + peak_every:
            attempt.peak_measured = now
        if batch.worker and batch.worker.pid and batch.worker.is_alive:
            peak = attempt.peak_memory or 1
            exact_above = min(peak, limit or peak) if is_for_peak else limit or 0
            used = system.memory_of_family(batch.worker.pid, exact_above=exact_above)
            if used > exact_above:
                attempt.note_usage(None, used)
            if limit and used > limit:
                batch.kill((Outcome.FAILED, reasons.of(Code.MEMORY_LIMIT, bytes=limit)))
    return attempt.memory_measured + every
