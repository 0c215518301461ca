"""A job's status as the store has it, and waiting for its end by polling: often at first, then ten times a second."""

from __future__ import annotations

import asyncio
import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from operator import attrgetter

from tasktree.api.current import awaiting, current_job_or_none
from tasktree.api.status import JobInfo, JobStatus, state_of, status_of
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.scheduling.from_code import deadlocks
from tasktree.settings import Settings
from tasktree.store.active import queue
from tasktree.store.database import Store, Transaction
from tasktree.store.finished import history
from tasktree.store.records import JobRecord, Stage, handle_of
from tasktree.store.servers import agents

_SUSPECT_DEADLOCK_AFTER = 0.2
_MOST_DEADLOCK_CHECKS = 10
"""The limit for one poll. Each check costs several queries, so many waits take turns."""


class WaitTimeoutError(TasktreeError, TimeoutError):
    """The job did not finish in the time given. It goes on."""


class DeadlockError(TasktreeError):
    """A job waits for another that cannot start while the first one runs."""


def read_record(tx: Transaction, job: int) -> JobRecord:
    record = history.get(tx, job)
    if record is None:
        raise TasktreeError(f"Job {handle_of(job)} is no longer in the history, or is not committed yet.")
    return record


def read_status(store: Store, tx: Transaction, job: int) -> JobStatus:
    record = read_record(tx, job)
    held = record.stage is not None and record.stage >= Stage.CLAIMED
    responds = not held or any(agent.id == record.agent for agent in agents.responsive(store, tx))
    details, state = history.details(tx, job), state_of(record, agent_responds=responds)
    return status_of(record, state, details.messages, details.result, details.traceback)


class WaitCall:
    """One call of `wait` or `wait_async`."""

    def __init__(self, job: JobInfo, store: Store, settings: Settings, timeout: float | None) -> None:
        self.job = job
        self.id = job._record.id
        self.store = store
        self.timeout = math.inf if timeout is None else timeout
        self.began = self.checked = clock.monotonic()
        running = current_job_or_none()
        self.waiter = running if running and running.settings.store == settings.store else None

    def block(self) -> JobStatus:
        with self._lending():
            while not (ended := _poll(self.store, [self])):
                time.sleep(_pause(self))
        if isinstance(answer := ended[self], Exception):
            raise answer
        return answer

    async def suspend(self) -> JobStatus:
        with self._lending(), _Poller.watching(self) as answer:
            return await answer

    def _lending(self) -> contextlib.AbstractContextManager[None]:
        return awaiting(self.waiter, self.id) if self.waiter else contextlib.nullcontext()


def _pause(newest: WaitCall) -> float:
    return min(0.002 + (clock.monotonic() - newest.began) / 10, 0.1)


def _poll(store: Store, waits: Sequence[WaitCall]) -> dict[WaitCall, JobStatus | Exception]:
    """The waits that are over, each with what it returns or raises."""
    ended: dict[WaitCall, JobStatus | Exception] = {}
    now = clock.monotonic()
    with store.read() as tx:
        active = queue.active_among(tx, [wait.id for wait in waits])
        for wait in waits:
            if wait.id not in active or now - wait.began >= wait.timeout:
                try:
                    ended[wait] = status = read_status(store, tx, wait.id)
                except TasktreeError as error:
                    ended[wait] = error
                    continue
                if wait.id in active:
                    ended[wait] = WaitTimeoutError(
                        f"Job {wait.job.handle} ({wait.job.name}) is still {status.state} after {wait.timeout} s."
                    )
        suspects = [
            each for each in waits if each not in ended and now - each.began > _SUSPECT_DEADLOCK_AFTER
        ]
        for wait in sorted(suspects, key=attrgetter("checked"))[:_MOST_DEADLOCK_CHECKS]:
            wait.checked = now
            if wait.waiter and (cause := deadlocks.cause_of(tx, wait.waiter._record.id, wait.id)):
                ended[wait] = DeadlockError(
                    f"Job {wait.job.handle} ({wait.job.name}) can never finish while this job waits: {cause}."
                )
    return ended


class _Poller:
    """Polls one store for all the waits of one event loop, so they share a query and the thread that makes it."""

    def __init__(self, store: Store) -> None:
        self._answers: dict[WaitCall, asyncio.Future[JobStatus]] = {}
        self._has_new_wait = asyncio.Event()
        self._task = asyncio.create_task(self._run(store))

    @classmethod
    @contextlib.contextmanager
    def watching(cls, wait: WaitCall) -> Iterator[asyncio.Future[JobStatus]]:
        key = loop, store = asyncio.get_running_loop(), wait.store
        poller = _pollers[key] = _pollers.get(key) or cls(store)
        poller._answers[wait] = answer = loop.create_future()
        poller._has_new_wait.set()
        try:
            yield answer
        finally:
            del poller._answers[wait]
            if not poller._answers:
                _pollers.pop(key)._task.cancel()

    async def _run(self, store: Store) -> None:
        while waits := list(self._answers):
            self._has_new_wait.clear()
            try:
                ended = await asyncio.to_thread(_poll, store, waits)
            except Exception as error:
                ended = dict.fromkeys(waits, error)
            for wait, outcome in ended.items():
                if (answer := self._answers.get(wait)) and not answer.done():
                    if isinstance(outcome, Exception):
                        answer.set_exception(outcome)
                    else:
                        answer.set_result(outcome)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_pause(waits[-1])):
                    await self._has_new_wait.wait()


_pollers: dict[tuple[asyncio.AbstractEventLoop, Store], _Poller] = {}
