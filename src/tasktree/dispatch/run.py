"""One attempt at a job, as the agent follows it from the first line sent to a worker until its outcome."""

from __future__ import annotations

import json
import logging
import math
import signal
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from tasktree import clock
from tasktree.api.current import KEPT_MESSAGES
from tasktree.dispatch.lease_guard import Fence
from tasktree.dispatch.output import Output
from tasktree.dispatch.pool import Pool, Worker
from tasktree.secrets import Secrets
from tasktree.store import policy, presence
from tasktree.store.claims import Claim, Report
from tasktree.store.records import Outcome

TIME_TO_STOP = 5.0
LAPSED = (
    Outcome.INTERRUPTED,
    "its server's lease ran out, so it was ended before another server could start it",
)
_MOST_FALSE_STARTS = 3

_encode = json.JSONEncoder(check_circular=False).encode

log = logging.getLogger("tasktree")


class Supervisor(Protocol):
    pool: Pool
    marks: int
    secrets: Secrets
    fence: Fence | None

    def on_progress(self, run: Run) -> None: ...

    def on_end(self, run: Run) -> None: ...


class Run:
    def __init__(self, supervisor: Supervisor, claim: Claim, place: int, started: float) -> None:
        """`place` is its own in the marks file; `started` is by the store's clock."""
        self.job = claim.job
        self.policy = policy.load(self.job.policy)
        self.place = place
        self.began = clock.monotonic()
        self.deadline = self.began + self.policy.timeout if self.policy.timeout else math.inf
        self.output = Output(self.job.id, claim.log_length, supervisor.secrets)
        self.outcome: Outcome | None = None
        self.reason: str | None = None
        self.duration = 0.0
        self.properties: str | None = None
        """The property bag to save, if the command changed it."""
        self.in_hand = 0
        """The work item that it was on when its worker died."""
        self.messages: deque[str] = deque(maxlen=KEPT_MESSAGES)
        self.takes_work = '"work":' in claim.spec  # Unparsed: a field of that name only costs some caution.
        shared = self.takes_work or self.job.mutex or self.job.attempt <= self.policy.retries
        self.fence = supervisor.fence if shared else None
        """Set if another server could take over the job, its mutex or its work items once it is taken for dead."""
        self._supervisor = supervisor
        self._claim = claim
        self._report = Report(started)
        self._asked: tuple[Outcome, str] | None = None
        self._false_starts = 0
        self._crashes: list[tuple[int, str]] = []
        self.worker: Worker | None = None
        self.recall: Callable[[], bool] | None = None
        """While jobs follow it in a convoy: takes them back, and tells whether it is still the one that runs."""

    def report(self) -> Report:
        return (
            self._report._replace(messages=json.dumps(list(self.messages))) if self.messages else self._report
        )

    def start(self, followers: Sequence[tuple[Claim, int]] = ()) -> None:
        if self.fence and self.fence.has_lapsed(self.began):
            self._end(*LAPSED)
            return
        try:
            self.worker = self._supervisor.pool.take(self)
            if self.fence:
                self.fence.guard(self.worker.pid)
        except OSError as error:
            if self.worker:
                self._let_go(reusable=True)
            self._end(Outcome.FAILED, f"no worker could be started: {error}")
            return
        lines = [_line("job", self._claim, self.place, self._crashes)]
        if followers:
            self.worker.issue_tickets(len(followers))
            lines += [_line("next", claim, place, []) for claim, place in followers]
        self.worker.send("".join(lines).encode())

    def hand_over(self, report: dict[str, Any]) -> None:
        """It is done, and its worker has gone on to the next job of a convoy."""
        self._part()
        self._take_news(report)
        self._done(report)

    def take_over(self, worker: Worker, began: float) -> None:
        assert self._report.started is not None
        self._report = Report(self._report.started + began - self.began)
        self.worker, self.began = worker, began

    def ask_to_stop(self, outcome: Outcome, reason: str) -> None:
        """Send its process group SIGTERM, and SIGKILL five seconds later. The first reason given stands."""
        if self.worker and not self._asked and (self.recall is None or self.recall()):
            self._asked = outcome, reason
            self.deadline = clock.monotonic() + TIME_TO_STOP
            self.worker.signal(signal.SIGTERM)

    def kill(self, outcome: Outcome, reason: str) -> None:
        if self.worker:
            self._asked = self._asked or (outcome, reason)
            self.worker.kill()

    def on_deadline(self) -> None:
        if self._asked:
            self.kill(*self._asked)
        else:
            self.ask_to_stop(
                Outcome.TIMED_OUT, f"it ran longer than its timeout of {self.policy.timeout:g} s"
            )

    def on_output(self, data: bytes) -> None:
        self.output.add(data)
        self._supervisor.on_progress(self)

    def on_message(self, kind: str, body: Any) -> None:
        if kind == "done":
            self._take_news(body)
            self._done(body)
        elif kind == "progress":
            self._take_news(body)
            self._supervisor.on_progress(self)
        elif kind == "stale":
            self._let_go(reusable=False)
            self._end(*self._asked) if self._asked else self.start()
        elif kind == "terminated":
            self.ask_to_stop(Outcome.FAILED, "its worker was sent SIGTERM")
        elif kind == "warning":
            log.warning(
                "%s: %s", self.job.name, self._supervisor.secrets.hide(body), extra={"job": self.job.handle}
            )

    def on_death(self, how: str) -> None:
        self._part()
        mark = presence.read_mark(self._supervisor.marks, self.place)
        begun = mark[:2] == (self.job.id, self.job.attempt)
        self.in_hand = mark.work_item if begun else 0
        if self._asked:
            self._end(*self._asked)
        elif self.fence and self.fence.has_lapsed(self.began):
            self.in_hand = 0  # The item is not to blame.
            self._end(*LAPSED)
        elif not begun and self._false_starts < _MOST_FALSE_STARTS:
            self._false_starts += 1
            self.start()
        elif self.in_hand and all(item != self.in_hand for item, _ in self._crashes):
            # One work item killed the worker. The job goes on with the others in a new one.
            self._crashes.append((self.in_hand, how))
            self.in_hand = 0
            self.start()
        else:
            self._end(Outcome.FAILED, how)

    def _take_news(self, news: dict[str, Any]) -> None:
        if "processed" in news:
            self._report = self._report._replace(processed=news["processed"], total=news["total"])
        if "messages" in news:
            self.messages += map(self._supervisor.secrets.hide, news["messages"])

    def _done(self, body: dict[str, Any]) -> None:
        if body.get("terminated"):
            self._asked = self._asked or (Outcome.FAILED, "its worker was sent SIGTERM")
        if self.worker:
            self._let_go(reusable=not (self._asked or body.get("retire")))
        self.properties = body.get("properties")
        if "result" in body:
            self._report = self._report._replace(result=self._supervisor.secrets.hide_in_json(body["result"]))
        error = body.get("error")
        self._end(
            *self._asked or (Outcome.SUCCEEDED if error is None else Outcome.FAILED, error),
            at=body.get("next"),
        )

    def _let_go(self, *, reusable: bool) -> None:
        assert self.worker
        # The warden may have struck just as the job ended.
        reusable = reusable and not (self.fence and self.fence.has_lapsed(self.began))
        self._supervisor.pool.give_back(self.worker, reusable=reusable)
        self._part()

    def _part(self) -> None:
        if self.fence and self.worker:
            self.fence.free(self.worker.pid)
        self.worker = None

    def _end(self, outcome: Outcome, reason: str | None, *, at: float | None = None) -> None:
        self.outcome, self.reason = outcome, reason and self._supervisor.secrets.hide(reason)
        self.duration = (at or clock.monotonic()) - self.began
        self.output.close()
        self._supervisor.on_end(self)


def _line(kind: str, claim: Claim, place: int, crashes: list[tuple[int, str]]) -> str:
    return f"{kind}\t{_encode([claim.job, place, crashes])}\t{claim.spec}\t{claim.properties or '{}'}\n"
