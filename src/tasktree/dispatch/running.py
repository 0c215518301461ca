"""The batches that run: starting them from what is claimed, and watching their time and memory."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence

from tasktree import clock, reasons, system
from tasktree.dispatch import batch
from tasktree.dispatch.activity import Activity
from tasktree.dispatch.attempt import Attempt
from tasktree.dispatch.batch import Batch, Follower
from tasktree.dispatch.claimed import Claimed
from tasktree.dispatch.lease_guard import LeaseGuard
from tasktree.dispatch.pool import Pool
from tasktree.dispatch.recording import Recorder
from tasktree.planner.admission import LANE_LIMIT, Server
from tasktree.reasons import Code
from tasktree.secrets import Secrets
from tasktree.store.claims import Claim
from tasktree.store.records import JobRecord, Outcome, Stage

_GROUP_STATES = 0.03
"""Starts and ends wait this long for others to share their commit."""
_GROUP_PROGRESS = 0.25
_WEIGH_EVERY = 1.0
_WEIGH_LIMITED_EVERY = 0.05
_SHORTAGE_PAUSE = 1.0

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
        self.claimed = Claimed()
        self.recorder = Recorder(lambda attempt: self._free_marks.append(attempt.mark))
        self.activity = Activity()
        self.batches: list[Batch] = []
        self.loans: dict[int, JobRecord] = {}
        """For each job that has lent its worker's place, the job that runs there."""
        self.in_burst = False
        """Whether a job that was claimed ahead has started since the last commit."""
        self.shortage = Shortage()
        self._on_release = on_release
        self._batch_size = 2
        self._free_marks: list[int] = []
        self._marks_made = 0
        self._weighed: dict[Batch, float] = {}

    def start_jobs(self, server: Server) -> None:
        firsts = list(iter(lambda: self.claimed.take_next(server), None))
        for claim in firsts:  # Jobs follow others only when no worker is left for them.
            self._start(claim, self.claimed.take_followers(claim.job, server, self._batch_size - 1))
        if not self.in_burst:
            self.activity.flush()

    def start_on_loan(self, claim: Claim, lender: int) -> None:
        self.loans[lender] = claim.job
        self.claimed.holdings.add(claim.job, self.server.name, worker=False)
        self._start(claim, [])

    def recall(self) -> None:
        """Hold no job that has not begun."""
        for each in list(self.batches):
            each.recall()
        if self.claimed:
            self.claimed.drop(self.claimed.jobs())
            self.recorder.save_within(0)

    def watch(self) -> float:
        """Stop the jobs that have passed a limit, and return the monotonic time by which to look again."""
        now, deadline = clock.monotonic(), math.inf
        for each in list(self.batches):
            if each.deadline <= now:
                each.on_deadline()
                deadline = now  # What was recalled may start on another worker.
            deadline = min(deadline, each.deadline, self._weigh(each, now))
        for job in list(self.claimed.holdings.holders((Code.SYNC, self.server.name))):
            if any(
                each.current.job.id == job.id and now - each.current.began > LANE_LIMIT
                for each in self.batches
            ):
                self.claimed.holdings.remove(job, only=Code.SYNC)
                self._on_release(job)
                log.warning(
                    "%s (job %s) has run for an hour; other sync jobs no longer wait for it.",
                    job.name,
                    job.handle,
                )
        return deadline

    def begin(self, follower: Follower, began: float) -> Attempt:
        self.claimed.holdings.add(follower.claim.job, self.server.name)
        return Attempt(*follower, self.secrets, began, began + self.store_clock)

    def on_start(self, attempt: Attempt) -> None:
        self.in_burst = attempt.job.stage != Stage.RUNNING
        if self.in_burst:
            self.recorder.note(attempt, _GROUP_STATES)
        self.activity.started(attempt)

    def on_progress(self, attempt: Attempt) -> None:
        self.recorder.note(attempt, _GROUP_PROGRESS)

    def on_awaiting(self, attempt: Attempt) -> None:
        if attempt.awaited:
            self.recall()  # The job that it waits for may be among them, and must be free to take its place.
        self.recorder.note(attempt, 0 if attempt.awaited else _GROUP_STATES)

    def on_end(self, attempt: Attempt) -> None:
        job = attempt.job
        self._release(job)
        if attempt.properties:  # These were claimed with the property bag as it was before.
            self.claimed.drop(each for each in self.claimed.jobs() if each.series == job.series)
        self.recorder.note(attempt, _GROUP_STATES)
        self.activity.ended(attempt)

    def on_recall(self, followers: Sequence[Follower]) -> None:
        for claim, mark in followers:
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
        self._weighed.pop(ended, None)
        if ended.was_recalled:
            self._batch_size = max(self._batch_size // 2, 2)
        elif ended.size > 1:
            self._batch_size = min(self._batch_size + 2, batch.LONGEST)
        if ended.current.outcome and not self.shortage.is_acute:
            self.shortage.clear()

    def _start(self, claim: Claim, following: Sequence[Claim]) -> None:
        now = clock.monotonic()
        first = Attempt(claim, self._take_mark(), self.secrets, now, now + self.store_clock)
        started = Batch(self, first, [Follower(each, self._take_mark()) for each in following])
        self.batches.append(started)
        started.start()

    def _release(self, job: JobRecord) -> None:
        self.claimed.release(job)
        self._on_release(job)
        if self.loans:
            self.loans = {lender: each for lender, each in self.loans.items() if each.id != job.id}
            if borrower := self.loans.pop(job.id, None):  # The place is now its own.
                self.claimed.holdings.add(borrower, self.server.name)

    def _take_mark(self) -> int:
        """A place in the marks file. It is free again only once its job's end is on disk."""
        if self._free_marks:
            return self._free_marks.pop()
        self._marks_made += 1
        return self._marks_made - 1

    def _weigh(self, running: Batch, now: float) -> float:
        """Measure the memory of a job's processes if it is time to, and return when it next will be."""
        attempt, limit = running.current, running.current.policy.memory_limit
        every = _WEIGH_LIMITED_EVERY if limit else _WEIGH_EVERY
        if now < (due := max(self._weighed.get(running, 0), attempt.began) + every):
            return due
        self._weighed[running] = now
        if running.worker and running.worker.pid and running.worker.is_alive:
            used = system.memory_of_family(running.worker.pid, exact_above=limit or 0)
            attempt.note_usage(None, used)
            if limit and used > limit:
                running.kill((Outcome.FAILED, reasons.of(Code.MEMORY_LIMIT, bytes=limit)))
        return now + every


class Shortage:
    """When no worker can be started, jobs wait for those that are busy, and more are tried for once a second."""

    def __init__(self) -> None:
        self.why: str | None = None
        self.since = math.inf
        self.until = -math.inf
        self._busy = 0
        self._told: str | None = None

    @property
    def is_acute(self) -> bool:
        return clock.monotonic() < self.until

    def note(self, why: str, *, busy: int) -> None:
        now = clock.monotonic()
        if why != self._told:
            log.error("Jobs wait, because no further worker can be started: %s.", why.rstrip("."))
        self.why = self._told = why
        self.since, self.until, self._busy = min(self.since, now), now + _SHORTAGE_PAUSE, busy

    def clear(self) -> None:
        self.why, self.since = None, math.inf

    def limit(self, server: Server) -> Server:
        return (
            server._replace(workers=min(server.workers, self._busy)) if self.why and self.is_acute else server
        )
