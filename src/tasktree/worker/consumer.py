"""Working through the work items that waited when a job began."""

from __future__ import annotations

import asyncio
import inspect
import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

from tasktree import clock
from tasktree.api.current import RunningJob, WorkItem
from tasktree.errors import TasktreeError
from tasktree.secrets import Secrets
from tasktree.store import work
from tasktree.store.database import Store
from tasktree.store.records import JobRecord
from tasktree.store.work import ItemRecord, ItemState
from tasktree.worker import loading
from tasktree.worker.attempt import explain

_BATCH_SECONDS = 0.1
_LARGEST_BATCH = 500


class Consumer:
    """Takes items in batches sized to about a tenth of a second, so that quick ones share a commit.

    Before each item it marks which is in hand. After a crash, those before the mark count as done.
    """

    def __init__(
        self, store: Store, record: JobRecord, item_type: str, job: RunningJob, mark: Callable[[int], object]
    ) -> None:
        self._store = store
        self._record = record
        self._type = item_type
        self._job = job
        self._mark = mark
        self._processed = 0
        self._errors: list[str] = []
        self._failed = 0

    def drain(
        self, method: loading.Prepared, offered: dict[str, Any], crashes: Sequence[tuple[int, str]]
    ) -> None:
        """Raises TasktreeError in the end if any item failed."""
        with self._store.write() as tx:
            if crashes:
                work.fail(tx, self._record.id, self._record.run, *crashes[-1], suspect=True)
                work.release(tx, self._record.id)
            total, newest = work.backlog(tx, self._type)
        self._mark(0)
        for item, how in crashes:
            self._note_failure(item, how)
        self._job.progress(0, total)
        with (
            asyncio.Runner() as runner
        ):  # One loop for all items, so that an async method can keep connections.

            def process(item: ItemRecord) -> None:
                given = WorkItem(item.id, json.loads(item.payload), item.attempts + 1)
                if inspect.iscoroutinefunction(method.function):
                    runner.run(method(work_item=given, **offered))
                else:
                    loading.call(method, work_item=given, **offered)

            self._work_through(ItemState.WAITING, newest, _LARGEST_BATCH, process)
            self._work_through(ItemState.SUSPECT, newest, 1, process)
        if self._failed:
            count = f"{self._failed} work item{'s' if self._failed > 1 else ''}"
            raise TasktreeError(f"{count} failed: {'; '.join(self._errors)}")

    def _work_through(
        self, state: ItemState, newest: int, largest: int, process: Callable[[ItemRecord], None]
    ) -> None:
        job, run = self._record.id, self._record.run
        reached, size = 0, 1
        while True:
            with self._store.write() as tx:
                work.complete(tx, job, reached)
                batch = []
                if not self._job.cancel_requested:
                    batch = work.take(
                        tx, self._type, job, run, state=state, between=(reached, newest), most=size
                    )
            self._mark(0)
            if not batch:
                return
            began = clock.monotonic()
            for item in batch:
                if not self._job.cancel_requested:
                    self._attempt(item, process)
                    reached = item.id
            size = min(size * 2, largest) if clock.monotonic() - began < _BATCH_SECONDS else max(size // 2, 1)

    def _attempt(self, item: ItemRecord, process: Callable[[ItemRecord], None]) -> None:
        self._mark(item.id)
        try:
            process(item)
            if self._job.cancel_requested:
                raise TasktreeError("its job was stopped, so it may be half done")
        except BaseException as error:
            print(f"Work item {item.id}, attempt {item.attempts + 1}:", file=sys.stderr)
            reason = Secrets(self._job.settings.secrets).hide(explain(error))
            with self._store.write() as tx:
                work.fail(
                    tx, self._record.id, self._record.run, item.id, reason, suspect=self._job.cancel_requested
                )
            self._note_failure(item.id, reason)
        self._processed += 1
        self._job.progress(self._processed)

    def _note_failure(self, item: int, reason: str) -> None:
        self._failed += 1
        if len(self._errors) < 3:
            self._errors.append(f"item {item}: {reason}")
