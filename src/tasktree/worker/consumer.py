"""Working through the work items that the agent hands a job."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable

from tasktree import clock
from tasktree.api.current import RunningJob, WorkItem
from tasktree.errors import TasktreeError
from tasktree.protocol import TakeItems, WorkItems
from tasktree.worker.failures import explain
from tasktree.worker.link import Link

_BATCH_SECONDS = 0.1
_LARGEST_BATCH = 1000


def consume(
    link: Link,
    item_type: str,
    job: RunningJob,
    mark: Callable[[int], object],
    process: Callable[[WorkItem], object],
) -> None:
    """Takes items in batches sized to about a tenth of a second, so that quick ones share a commit.

    Before each item it marks which is in hand. After a crash, those before the mark count as done, so a batch
    ends at the first item that fails.
    """
    size, last, error = 1, 0, None
    while True:
        stopped = job.cancel_requested
        batch = link.ask(TakeItems(item_type, 0 if stopped else size, last, error, stopped))
        assert isinstance(batch, WorkItems)
        mark(0)
        job.progress(batch.processed, batch.total)
        if not batch.items:
            return
        began, last, error = clock.monotonic(), 0, None
        for count, (item, payload, attempt) in enumerate(batch.items, batch.processed + 1):
            if error or job.cancel_requested:
                break
            mark(last := item)
            error = _attempt(job, item, payload, attempt, process)
            job.progress(count)
        is_quick = clock.monotonic() - began < _BATCH_SECONDS and not error
        size = min(size * 2, _LARGEST_BATCH) if is_quick else max(size // 2, 1)


def _attempt(
    job: RunningJob, item: int, payload: str, attempt: int, process: Callable[[WorkItem], object]
) -> str | None:
    """Why the item failed, if it did."""
    try:
        process(WorkItem(item, json.loads(payload), attempt))
        if job.cancel_requested:
            raise TasktreeError("its job was stopped, so it may be half done")
    except BaseException as error:
        print(f"Work item {item}, attempt {attempt}:", file=sys.stderr)
        return explain(error).reason
    return None
