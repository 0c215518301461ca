"""The log lines for jobs' starts and ends. In a burst, many share one log record, which costs more than a job."""

from __future__ import annotations

import logging

from tasktree.dispatch.batches.attempt import Attempt
from tasktree.host import clock
from tasktree.host.log import Line
from tasktree.scheduling.endings.transitions import will_retry
from tasktree.store.records import FAILURES

log = logging.getLogger("tasktree")


class Activity:
    def __init__(self) -> None:
        self._lines: list[Line] = []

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
