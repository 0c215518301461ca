"""The work items of one attempt: handing them to its worker in batches, and settling them in the store.

A worker goes through a batch in the order of the ids, and marks each item before it begins. So whenever it stops,
even by a crash, the items before the mark are done, and those after it were not touched.
"""

from __future__ import annotations

from collections.abc import Callable

from tasktree.protocol import TakeItems, WorkItems
from tasktree.store import work
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord
from tasktree.store.work import ItemRecord, ItemState

_ERRORS_NAMED = 3


class WorkFeed:
    def __init__(self, job: JobRecord) -> None:
        self._job = job
        self._request: tuple[TakeItems, Callable[[WorkItems], object]] | None = None
        self._backlog: tuple[int, int] | None = None
        """How many items waited when the job began, and the id of the newest."""
        self._state = ItemState.WAITING
        self._after = 0
        self._batch: list[int] = []
        self._processed = 0
        self._last = 0
        self._error: str | None = None
        self._is_suspect = False
        self._failed = 0
        self._errors: list[str] = []

    def ask(self, request: TakeItems, answer: Callable[[WorkItems], object]) -> None:
        """The answer is given once `save` has been committed."""
        self._request = request, answer
        if request.last:
            self._reach(request.last, request.error, suspect=request.was_stopped)

    def crash(self, item: int, how: str) -> bool:
        """The worker died at that mark. Returns whether it was on an item, which then counts as failed."""
        self._request = None
        if in_hand := item in self._batch:
            self._reach(item, how, suspect=True)
        return in_hand

    def abandon(self, item: int) -> None:
        """The worker was killed at that mark, through no fault of the item."""
        self._request = None
        if item in self._batch:
            self._reach(item - 1, None, suspect=False)

    def failures(self) -> str | None:
        count = f"{self._failed} work item{'s' if self._failed > 1 else ''}"
        return f"{count} failed: {'; '.join(self._errors)}" if self._failed else None

    def save(self, tx: Transaction, *, may_take: bool) -> None:
        """Settle what the worker has reported, and take its next batch. Doing this twice does no harm."""
        job = self._job
        if self._batch and not self._request and may_take:
            return  # It is in the middle of a batch.
        if self._error is not None:
            work.fail(tx, job.id, job.run, self._last, self._error, suspect=self._is_suspect)
        elif self._last:
            work.complete(tx, job.id, self._last)
        work.release(tx, job.id)
        if not self._request:
            return
        request, answer = self._request
        total, newest = backlog = self._backlog or work.backlog(tx, request.type)
        state, after, items = self._state, self._after, list[ItemRecord]()
        while may_take and request.most and not items:
            most = request.most if state is ItemState.WAITING else 1
            items = work.take(
                tx, request.type, job.id, job.run, state=state, between=(after, newest), most=most
            )
            if items or state is ItemState.SUSPECT:
                break
            state, after = ItemState.SUSPECT, 0

        def taken() -> None:
            self._request, self._last, self._error = None, 0, None
            self._backlog, self._state, self._after = backlog, state, after
            self._batch = [item.id for item in items]
            batch = [(item.id, item.payload, item.attempts + 1) for item in items]
            answer(WorkItems(batch, total, self._processed))

        tx.afterwards.append(taken)

    def _reach(self, item: int, error: str | None, *, suspect: bool) -> None:
        self._processed += sum(each <= item for each in self._batch)
        self._batch = []
        self._last, self._after, self._error, self._is_suspect = item, item, error, suspect
        if error is not None:
            self._failed += 1
            if len(self._errors) < _ERRORS_NAMED:
                self._errors.append(f"item {item}: {error}")
