"""Working through the work items that the agent hands a job."""

from __future__ import annotations

from collections.abc import Callable

from tasktree.api import payloads
from tasktree.api.current import RunningJob, WorkItem
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.protocol import ItemFailed, TakeItems, WorkItems
from tasktree.worker.failures import describe, explain, note
from tasktree.worker.link import AgentLink

_BATCH_SECONDS = 0.16
_LARGEST_BATCH = 1000


def consume(
    link: AgentLink,
    item_type: str,
    job: RunningJob,
    mark: Callable[[int, int], object],
    process: Callable[[WorkItem], object],
    code_has_changed: Callable[[], bool],
) -> None:
    """Takes items in batches sized to `_BATCH_SECONDS`, so that quick ones share a commit.

    `mark` notes which item is in hand and how many of its batch have failed, for whoever settles them after a crash.
    """
    size, last = 1, 0
    while True:
        batch = link.ask(TakeItems(item_type, 0 if job.cancel_requested else size, last))
        assert isinstance(batch, WorkItems)
        mark(0, 0)
        job.progress(batch.processed, batch.total)
        if not batch.items:
            return
        if batch.may_refuse and code_has_changed():
            size, last = 0, 0  # Give the items back, for a job with the new code.
            continue
        began, count, failed, last = clock.monotonic(), 0, 0, 0
        for item, payload, attempt in batch.items:
            mark(item, failed)
            if job.cancel_requested or (count and clock.monotonic() >= batch.until):
                break
            if failure := _attempt(job, item, payload, attempt, process):
                link.send(failure)
                failed += 1
            count, last = count + 1, item
            job.progress(batch.processed + count)
        # Clear the mark after a failure. That item may be in the next batch, where the old mark would make others look
        # done.
        mark(0 if failed else last, 0)
        fitting = int(count * _BATCH_SECONDS / max(clock.monotonic() - began, 1e-6))
        size = max(min(size * 2, fitting, _LARGEST_BATCH), 1)


def _attempt(
    job: RunningJob, item: int, payload: str, attempt: int, process: Callable[[WorkItem], object]
) -> ItemFailed | None:
    try:
        process(WorkItem(item, payloads.load(payload), attempt))
        if job.cancel_requested:
            raise TasktreeError("its job was stopped, so it may be half done")
    except BaseException as error:
        note(f"Work item {item}, attempt {attempt}:")
        raised = describe(error, ())
        reason = explain(error).reason
        return ItemFailed(item, reason, job.cancel_requested, raised.asks_for_retry, raised.retry_after)
    return None
