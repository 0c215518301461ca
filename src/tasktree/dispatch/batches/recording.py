"""Writing what has happened to running jobs to the store and to the log, many changes at a time."""

from __future__ import annotations

import logging
import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping

from tasktree.dispatch.batches.attempt import Attempt
from tasktree.dispatch.batches.work_feed import ConsumerLimit
from tasktree.host import clock
from tasktree.host.log import LogLine
from tasktree.notify import notifications
from tasktree.scheduling.endings import judging, resuming, transitions
from tasktree.scheduling.endings.transitions import will_retry
from tasktree.settings import Settings
from tasktree.store import logs, schedules
from tasktree.store.active import claims
from tasktree.store.active.claims import ClaimStatus
from tasktree.store.database import Transaction
from tasktree.store.records import FAILURES, JobRecord, Outcome

log = logging.getLogger("tasktree")


class Recorder:
    def __init__(self, on_recorded: Callable[[Attempt], object]) -> None:
        """`on_recorded` is called for each attempt whose end is on disk."""
        self.outcomes: Counter[Outcome] = Counter()
        """Of the jobs that finished here."""
        self.unsaved: dict[int, Attempt] = {}
        self.save_at = self._shortest_delay = math.inf
        self._on_recorded = on_recorded

    def note(self, attempt: Attempt, delay: float) -> None:
        """Have the attempt's state saved within that many seconds."""
        self.unsaved[attempt.job.id] = attempt
        self.save_within(delay)

    def save_within(self, delay: float) -> None:
        if delay < self._shortest_delay:  # Otherwise an earlier change is to be saved sooner anyway.
            self._shortest_delay, self.save_at = delay, min(self.save_at, clock.monotonic() + delay)

    def save(
        self,
        tx: Transaction,
        settings: Settings,
        owned: Mapping[int, ClaimStatus],
        allowed_to: Callable[[JobRecord], ConsumerLimit],
    ) -> Collection[int]:
        """Save the changed attempts, and return the ids of those that have ended.

        `owned` is what the store says we hold.
        """
        changed = list(self.unsaved.values())
        ours, given_up = [], []  # `given_up` are jobs that other agents ended, taking this one for dead.
        for attempt in changed:
            stored = owned.get(attempt.job.id)
            is_ours = stored is not None and stored.attempt == attempt.job.attempt
            if stored and is_ours:
                ours.append(attempt)
                if stored.cancel:
                    attempt.job = attempt.job._replace(cancel=True)
            elif claims.was_given_up(tx, attempt.job):
                given_up.append(attempt)
                if attempt.outcome:
                    claims.correct(tx, attempt.ending())
                    judging.job_corrected(tx, attempt.ending())
                if attempt.outcome is Outcome.SUCCEEDED:
                    resuming.resume_behind(tx, settings, [attempt.job])
                    notifications.job_corrected(tx, settings, attempt.ending())
            if attempt.work:
                goes_on = is_ours and not attempt.outcome
                attempt.work.save(tx, allowed_to(attempt.job) if goes_on else None)
        logs.add(tx, [chunk for attempt in ours + given_up for chunk in attempt.output.unsaved()])
        claims.report(tx, [(attempt.job.id, attempt.report()) for attempt in ours if not attempt.outcome])
        for attempt in ours + given_up:
            if attempt.properties:
                schedules.change_properties(tx, attempt.job.series, attempt.properties)
        ended = [attempt for attempt in ours if attempt.outcome]
        transitions.end_attempts(tx, settings, [attempt.ending() for attempt in ended])
        tx.afterwards.append(lambda: self._saved(changed))
        return {attempt.job.id for attempt in ended}

    def _saved(self, attempts: list[Attempt]) -> None:
        self.unsaved.clear()
        self.save_at = self._shortest_delay = math.inf
        for attempt in attempts:
            attempt.output.saved()
            if attempt.outcome:
                self._on_recorded(attempt)
                if not transitions.will_retry(attempt.job, attempt.outcome, attempt.reason):
                    self.outcomes[attempt.outcome] += 1


class Activity:
    """The log lines for jobs' starts and ends. In a burst, many share one log record, which costs more than a job."""

    def __init__(self) -> None:
        self._lines: list[LogLine] = []

    def started(self, attempt: Attempt) -> None:
        if attempt.policy.log_activity:
            text = f"{attempt.job.name} started (job {attempt.handle})"
            self._lines.append((clock.now(), logging.INFO, text, attempt.handle))

    def ended(self, attempt: Attempt) -> None:
        job, outcome = attempt.job, attempt.outcome
        failed = outcome in FAILURES
        if outcome and (failed or attempt.policy.log_activity):
            retry = ", will retry" if failed and will_retry(job, outcome, attempt.reason) else ""
            text = f"{job.name} {outcome!s} after {attempt.duration:.2f} s{retry} (job {attempt.handle})"
            if detail := attempt.reason or (attempt.messages and attempt.messages[-1]):
                text += f": {detail}"
            self._lines.append((clock.now(), logging.ERROR if failed else logging.INFO, text, attempt.handle))

    def flush(self) -> None:
        """Log the lines as one record. Its attribute `lines` has each line with its own time and level."""
        if lines := self._lines:
            self._lines = []
            level = max([line[1] for line in lines])
            log.log(level, "%s", "\n".join([line[2] for line in lines]), extra={"lines": lines})
