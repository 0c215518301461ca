"""Several very short jobs sent to one worker at once, so that it need not sleep and wake between them.

The worker begins a job that follows only by taking a ticket, a byte, from a pipe. The agent recalls followers
by taking the tickets itself, so each job is either begun or recalled, never both. A worker also stops at a job
whose output is still unread, which keeps every byte in the right log.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, Protocol

from tasktree import clock
from tasktree.dispatch.run import Run
from tasktree.store import policy
from tasktree.store.claims import Claim
from tasktree.store.records import JobRecord

LONGEST = 16
_PATIENCE = 0.03
"""Followers that have not begun by then are recalled, so a slow job holds up none for longer."""

Follower = tuple[Claim, int]
"""With its place in the marks file."""


class Host(Protocol):
    def begin(self, claim: Claim, place: int) -> Run: ...

    def on_recall(self, followers: Sequence[Follower]) -> None: ...

    def on_disband(self, convoy: Convoy) -> None: ...


def may_join(job: JobRecord) -> bool:
    return not (job.sync or policy.load(job.policy).timeout)


class Convoy:
    """Stands between a worker and the run whose turn it is, for as long as any follow."""

    def __init__(self, host: Host, lead: Run, followers: Sequence[Follower]) -> None:
        """`lead` was started with the followers' lines."""
        assert lead.worker
        self.followers = deque(followers)
        self.deadline = clock.monotonic() + _PATIENCE
        self.intact = True
        self._host = host
        self._run = lead
        self._worker = lead.worker
        self._worker.task, lead.recall = self, self.recall

    def recall(self) -> bool:
        """Take back the followers that have not begun. False if one has, so that the present job is over."""
        self.deadline = math.inf
        if recalled := [self.followers.pop() for _ in range(self._worker.take_tickets())]:
            self.intact = False
            self._host.on_recall(recalled)
            self._disband_if_alone()
        return not self.followers

    def on_output(self, data: bytes) -> None:
        self._run.on_output(data)

    def on_message(self, kind: str, body: Any) -> None:
        if kind == "done" and "next" in body:
            self._run.hand_over(body)
            self._advance(body["next"])
            return
        if kind in ("done", "stale"):
            self.recall()
        self._run.on_message(kind, body)

    def on_death(self, how: str) -> None:
        self.recall()
        self._run.on_death(how)
        while self.followers:  # Their tickets were taken. Each one's mark tells whether it began.
            self._advance(clock.monotonic())
            self._run.on_death(how)

    def _advance(self, began: float) -> None:
        self._run.recall = None
        self._run = self._host.begin(*self.followers.popleft())
        self._run.take_over(self._worker, began)
        self._run.recall = self.recall
        self._disband_if_alone()

    def _disband_if_alone(self) -> None:
        if not self.followers:
            self._worker.task, self._run.recall = self._run, None
            self._host.on_disband(self)
