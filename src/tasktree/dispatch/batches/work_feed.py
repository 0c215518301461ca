"""The work items of one attempt: handing them to its worker in batches, and settling them in the store.

A worker goes through a batch in the order of the ids, and marks each item before it begins. So whenever it stops,
even by a crash, the items before the mark have been dealt with, and those after it were not touched. Once a batch's
time is up the worker begins no further item of it, so the agent can give those behind a slow one to other jobs.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from typing import NamedTuple

from tasktree.host import clock
from tasktree.protocol import ItemFailed, TakeItems, WorkItems
from tasktree.store import policy, schedules, work, work_taking
from tasktree.store.active.claims import Claim
from tasktree.store.database import Transaction
from tasktree.store.records import Source
from tasktree.store.servers.presence import Mark
from tasktree.store.work import ItemState
from tasktree.store.work_taking import ItemFailure, TakenItem

_ERRORS_NAMED = 3
_BATCH_LIMIT = 0.25
_LONGEST_IDLE = 2.0
"""How long a job that was started on arrival waits for another item, so that a trickle shares one record."""
_LONGEST_LIFE = 60.0
_LONGEST_LIFE_IF_WANTED = 5.0
_GATHER = 0.008
_LONGEST_GATHER = 0.05
"""After a batch that emptied the queue, the next waits `_GATHER` for each item, so that a flood shares commits."""
_WAIT_FOR_SHARE = 0.5
_LOOK_FOR_SHARE = 0.05
_ANY_ID = 2**63 - 1


class ConsumerLimit(enum.Enum):
    """Whether a job that was started on arrival may go on. Other jobs take only the items that waited as they began."""

    STAY = enum.auto()  # Take items, and wait for more.
    TAKE = enum.auto()  # Take items, but end when none waits.
    YIELD = enum.auto()  # End soon, since another job needs its worker or the sync lane.
    END = enum.auto()  # Take no more.


class _Start(NamedTuple):
    """The time, the number of waiting items and the highest item id, when the job first asked for items."""

    at: float
    waiting: int
    newest: int


class WorkFeed:
    def __init__(self, claim: Claim, read_mark: Callable[[], Mark | None]) -> None:
        self.processed = 0
        self.total: int | None = None
        """None until the job has been given its first batch, even an empty one."""
        self.look_at = math.inf
        """The monotonic time at which to `save`, though the worker has said nothing."""
        self._job, self._spec, self._read_mark = claim.job, claim.spec, read_mark
        self._policy = policy.load(claim.job.policy)
        self.on_arrival = self._policy.on_arrival and claim.job.source == Source.SCHEDULE
        self._began = self._asked = self._gather_until = clock.monotonic()
        self._request: tuple[TakeItems, Callable[[WorkItems], object]] | None = None
        self._start: _Start | None = None
        self._batch: dict[int, int] = {}
        """The attempt number of each item in the batch that the worker has reached or may still reach."""
        self._batch_failures: dict[int, ItemFailure] = {}
        self._put_off: set[int] = set()
        """The failed items that raised `Retry`, which do not fail the job."""
        self._done: list[int] = []
        self._failures: list[ItemFailure] = []
        self._failed = 0
        self._errors: list[str] = []
        self._had_emptied_queue = True
        self._is_over = False

    def ask(self, request: TakeItems, answer: Callable[[WorkItems], object]) -> None:
        """The answer is given once a `save` that has one has been committed."""
        self._request, self._asked = (request, answer), clock.monotonic()
        self._end_batch(request.last)
        self.look_at = self._gather_until if request.most else 0

    def look_soon(self) -> None:
        """Items may have come, or what the job is allowed may have changed."""
        if self._request:
            self.look_at = min(self.look_at, self._gather_until)

    def fail(self, failed: ItemFailed) -> None:
        """An item that raised `Retry` fails the job only at its last attempt."""
        item, delay = failed.item, failed.retry_after
        if attempt := self._batch.get(item):
            if delay is None:
                delay = self._policy.delay_after(attempt) if self._policy.delays_items else 0
            self._batch_failures[item] = ItemFailure(item, attempt, failed.error, failed.was_stopped, delay)
            if failed.asks_for_retry and attempt < work.MOST_ATTEMPTS:
                self._put_off.add(item)

    def lose_worker(self, mark: Mark | None, how: str | None) -> bool:
        """The worker died. Returns whether it was on an item, which counts as failed if `how` says why."""
        self._request, self.look_at = None, math.inf
        if not mark or mark.work_item not in self._batch:
            self._end_batch(max(self._batch_failures, default=0))
            return False
        if mark.failed_items > len(self._batch_failures):
            # A report was lost, so some may have failed unseen.
            known = max(self._batch_failures, default=0)
            self._batch = {
                item: n for item, n in self._batch.items() if item <= known or item == mark.work_item
            }
        if how:
            self.fail(ItemFailed(mark.work_item, how, was_stopped=True))
        self._end_batch(mark.work_item if how else mark.work_item - 1)
        return True

    def failures(self) -> str | None:
        count = f"{self._failed} work item{'s' if self._failed > 1 else ''}"
        return f"{count} failed: {'; '.join(self._errors)}" if self._failed else None

    def save(self, tx: Transaction, allowed: ConsumerLimit | None) -> None:
        """Settle what the worker has reported, and take its next batch. Doing this twice does no harm.

        `allowed` is None once the attempt is over, or no longer this agent's.
        """
        now, look_at = clock.monotonic(), math.inf
        if allowed is None:
            self._end_batch(max(self._batch_failures, default=0))
        elif now < self.look_at:
            return
        elif self._batch and not self._take_back():
            look_at = now + _BATCH_LIMIT
        work_taking.settle(tx, self._job, self._done, self._failures, keep=self._batch)
        items: list[TakenItem] = []
        if self._request and self._request[0].most and allowed and not self._is_over:
            items, look_at = self._take(tx, self._request[0], allowed, now)
        tx.afterwards.append(lambda: self._saved(items, look_at))

    def _take(
        self, tx: Transaction, request: TakeItems, allowed: ConsumerLimit, now: float
    ) -> tuple[list[TakenItem], float]:
        """The next batch. If the job is to wait for one, also the time at which to look again."""
        job, kind = self._job, request.type
        if self.on_arrival and (allowed is ConsumerLimit.END or self._is_outdated(tx)):
            return [], math.inf
        if self._start is None:
            # Jobs that share an occurrence must not take up each other's failures, however late they start.
            at = max(job.created, job.ready_at) if self._policy.concurrency > 1 else tx.now
            self._start = _Start(at, 0 if self.on_arrival else work.count_due(tx, kind), work.newest(tx))
        newest = _ANY_ID if self.on_arrival else self._start.newest
        work_taking.wake_delayed(tx, kind, tx.now if self.on_arrival else self._start.at)
        life = _LONGEST_LIFE_IF_WANTED if allowed is ConsumerLimit.YIELD else _LONGEST_LIFE
        # A job whose time is up still takes one suspect item. Under a steady stream, those would never run otherwise.
        is_old = self.on_arrival and now - self._began > life
        items = []
        if not is_old:
            items = work_taking.take(
                tx, kind, job, ItemState.WAITING, most=self._share(tx, request), newest=newest
            )
        items = items or work_taking.take(tx, kind, job, ItemState.SUSPECT, most=1, newest=newest)
        next_due = work.next_due(tx, [kind]).get(kind, math.inf) if self.on_arrival else 0
        is_empty = next_due > tx.now
        if self.on_arrival and self._policy.concurrency > 1 and self._had_emptied_queue and not is_empty:
            # Only the first item woke the planner, which may now start more jobs for the rest.
            tx.wake_agents = True
        self.total = self.processed + len(items) if self.on_arrival else self._start.waiting

        def taken() -> None:
            self._had_emptied_queue, self._is_over = is_empty, is_old
            if items and is_empty:
                self._gather_until = now + min(_GATHER * len(items), _LONGEST_GATHER)

        tx.afterwards.append(taken)
        if items or is_old:
            return items, math.inf
        if self.on_arrival:
            # Do not wait for more after a failure, which is told only when the job ends, or while holding a mutex or
            # pool.
            may_stay = allowed is ConsumerLimit.STAY and not (self._failed or job.mutex or job.pool)
            if may_stay and self.processed and now < (idle_until := self._asked + _LONGEST_IDLE):
                return [], min(idle_until, now + next_due - tx.now)
        may_share = self._policy.concurrency > 1 and not self.on_arrival
        if may_share and now < self._asked + _WAIT_FOR_SHARE and work_taking.are_in_batches(tx, kind):
            # Another job may give up items of its batch, and no new job would start for them.
            return [], now + _LOOK_FOR_SHARE
        return [], math.inf

    def _is_outdated(self, tx: Transaction) -> bool:
        """Whether the schedule has changed since the job began.

        It is False before the first batch, or agents whose files differ would start job after job for nothing.
        """
        return self.processed > 0 and schedules.current_spec(tx, self._job.series) != self._spec

    def _share(self, tx: Transaction, request: TakeItems) -> int:
        """How many items to take. Batches shrink as the queue runs out, so that jobs that share it end together."""
        jobs = self._policy.concurrency
        if jobs == 1 or request.most == 1:
            return request.most
        return max(work.count_due(tx, request.type, most=request.most * jobs) // jobs, 1)

    def _saved(self, items: list[TakenItem], look_at: float) -> None:
        self._done, self._failures, self.look_at = [], [], look_at
        if self._request and look_at == math.inf:
            answer, self._request = self._request[1], None
            self._batch = {item.id: item.attempt for item in items}
            until = clock.monotonic() + (_BATCH_LIMIT if len(items) > 1 else 0)
            if len(items) > 1:
                self.look_at = until
            may_refuse = self.on_arrival and self.processed > 0
            answer(WorkItems(list(items), self.total or 0, self.processed, until, may_refuse))

    def _take_back(self) -> bool:
        """Give up the items after the one that the worker is on.

        False if it has not begun the batch, or has just ended it.

        This is safe once the batch's time is up: the worker marks an item before it checks the time, so it begins no
        other.
        """
        mark = self._read_mark()
        if not mark or mark.work_item not in self._batch:
            return False
        self._batch = {item: n for item, n in self._batch.items() if item <= mark.work_item}
        return True

    def _end_batch(self, last: int) -> None:
        """The worker has dealt with the items up to `last`. The others go back."""
        for item in (item for item in self._batch if item <= last):
            self.processed += 1
            if failure := self._batch_failures.get(item):
                self._failures.append(failure)
                if item in self._put_off:
                    continue
                self._failed += 1
                if len(self._errors) < _ERRORS_NAMED:
                    self._errors.append(f"item {item}: {failure.error}")
            else:
                self._done.append(item)
        self._batch, self._batch_failures, self._put_off = {}, {}, set()
