"""Procrastinate's worker, on a thread of its own, and started again whenever it fails.

It fetches a job only when the agent could start it at once, so no job waits here while another server is idle.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import threading
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, NamedTuple

from procrastinate import App, JobContext, PsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager, get_channel_for_queues

from tasktree.dispatch.intake import NO_ROOM, Room
from tasktree.store import deliveries
from tasktree.store.agents import AgentRecord
from tasktree.store.postgres import PostgresStore

_SLOTS = 4096
"""More than any agent has workers: `Room` is the real limit."""
_RESTART_AFTER = 0.5
_TIME_TO_CLOSE = 2.0
_COURTESY = 0.01
_BACKLOG = 8
"""After this many jobs in a row, there are enough for every server."""

_Fetch = Callable[[list[str]], Awaitable[Job | None]]

log = logging.getLogger("tasktree")


class Delivery(NamedTuple):
    id: int
    job: int
    sync: bool


class Receiver:
    """The agent's thread calls the public methods. `on_delivery` and `on_news` are called from this one's."""

    def __init__(
        self,
        store: PostgresStore,
        me: AgentRecord,
        on_delivery: Callable[[], object],
        on_news: Callable[[], object],
    ) -> None:
        self.trouble: str | None = None
        """Why it cannot fetch, while it cannot."""
        self.has_company = False
        """Whether other servers take jobs."""
        self._store = store
        self._me = me
        self._on_delivery = on_delivery
        self._on_news = on_news
        self._queues = {
            sync: [deliveries.queue_of(server, sync=sync) for server in (None, me.server)]
            for sync in (False, True)
        }
        self._lock = threading.Lock()
        self._room = NO_ROOM
        self._waiting: dict[int, Delivery] = {}
        self._ends: dict[int, asyncio.Event] = {}
        self._empty: set[str] = set()
        self._streak = 0
        self._stirred = asyncio.Event()
        self._closing = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        # A failure is told once, by `_supervise`, and without the tracebacks of each part that it took along.
        self._loop.set_exception_handler(lambda loop, context: None)
        for name in ("procrastinate", "psycopg"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._thread = threading.Thread(target=self._run, name="tasktree-receiver", daemon=True)
        self._thread.start()

    def waiting(self) -> list[Delivery]:
        """Fetched, and neither started nor finished."""
        with self._lock:
            return list(self._waiting.values())

    def offer(self, room: Room, started: Delivery | None = None) -> None:
        """Say what room there is for those that wait and further ones, now that one may have started."""
        with self._lock:
            if started:
                del self._waiting[started.id]
            more, self._room = room.workers > self._room.workers or room.lane > self._room.lane, room
        if more:
            self._call(self._stirred.set)

    def finish(self, delivery: Delivery) -> None:
        """Its job has ended, or will not run here."""
        with self._lock:
            self._waiting.pop(delivery.id, None)
        self._call(self._end, delivery.id)

    def close(self) -> None:
        self._call(self._closing.set)
        self._call(self._stirred.set)
        self._thread.join(_TIME_TO_CLOSE)

    def _call(self, function: Callable[..., object], *arguments: object) -> None:
        with contextlib.suppress(RuntimeError):  # Closed.
            self._loop.call_soon_threadsafe(function, *arguments)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._supervise())

    async def _supervise(self) -> None:
        while not self._closing.is_set():
            try:
                await self._serve()
            except Exception as error:
                cause = error.__cause__ or error
                trouble = str(cause).partition("\n")[0] or type(cause).__name__
                if self.trouble is None:
                    log.warning("No jobs can be fetched from %s for now: %s", self._store.label, trouble)
                self.trouble = trouble
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _RESTART_AFTER)

    async def _serve(self) -> None:
        """Until something fails. The jobs that run are the agent's, and outlive the worker that brought them."""
        app = App(connector=PsycopgConnector())
        app.job_manager = _Manager(app, self._fetch)
        app.task(name=deliveries.TASK, pass_context=True)(self._await_end)
        channels = [self._store.channel, *get_channel_for_queues(self._queues[False] + self._queues[True])]
        async with deliveries.pool(self._store.address) as pool, app.open_async(pool):
            self.trouble = None
            self._ends.clear()
            self._empty.clear()
            worker = app.run_worker_async(
                concurrency=_SLOTS,
                delete_jobs="always",
                listen_notify=False,
                fetch_job_polling_interval=0,  # `_fetch` does the waiting.
                update_heartbeat_interval=self._me.heartbeat,
                stalled_worker_timeout=self._me.lease,
                shutdown_graceful_timeout=0,
                install_signal_handlers=False,
            )
            listener = app.connector.listen_notify(self._hear, channels)
            parts = [asyncio.ensure_future(part) for part in (worker, listener, self._closing.wait())]
            done, _ = await asyncio.wait(parts, return_when=asyncio.FIRST_COMPLETED)
            await _cancel(parts)
            for part in done:
                part.result()

    async def _hear(self, *, channel: str, payload: str) -> None:
        if channel != self._store.channel:
            self._empty.clear()
            self._stirred.set()
        elif payload != self._store.sender:
            self._on_news()

    async def _fetch(self, fetch: _Fetch) -> Job | None:
        """The next job that fits. None lets the worker see whether it should stop, and ask again."""
        try:
            async with asyncio.timeout(self._me.heartbeat):
                while self._empty.issuperset(queues := self._open_queues()):
                    if self._closing.is_set():
                        return None
                    self._stirred.clear()
                    await self._stirred.wait()
        except TimeoutError:
            self._empty.clear()  # A notification may have been missed.
            return None
        if self.has_company and self._ends and self._streak < _BACKLOG:
            # The less busy servers go first, which spreads a handful of jobs over the farm.
            await asyncio.sleep(_COURTESY * min(len(self._ends), 3))
        self._empty.update(queues)  # Beforehand, so that a notification during the fetch undoes it.
        job = await fetch(queues)
        self._streak = self._streak + 1 if job else 0
        if job and job.id:
            self._empty.clear()
            self._ends[job.id] = asyncio.Event()
            named = job.task_kwargs["job"]
            assert isinstance(named, int)
            with self._lock:
                self._waiting[job.id] = Delivery(job.id, named, job.queue in self._queues[True])
            self._on_delivery()
        return job

    def _open_queues(self) -> list[str]:
        with self._lock:
            if self._room.workers <= len(self._waiting) or self._closing.is_set():
                return []
            lane = self._room.lane and not any(delivery.sync for delivery in self._waiting.values())
        return self._queues[False] + (self._queues[True] if lane else [])

    async def _await_end(self, context: JobContext, job: int) -> None:
        if end := self._ends.get(context.job.id or 0):
            await end.wait()

    def _end(self, delivery: int) -> None:
        if end := self._ends.pop(delivery, None):
            end.set()
        self._stirred.set()


class _Manager(JobManager):
    """Lets the receiver choose when to fetch and from which queues, which a worker fixes at its start."""

    def __init__(self, app: App, choose: Callable[[_Fetch], Awaitable[Job | None]]) -> None:
        super().__init__(app.connector)
        self._choose = choose
        self._failure: ConnectorException | None = None

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        if self._failure:
            raise self._failure
        fetch = super().fetch_job
        return await self._choose(lambda chosen: fetch(chosen, worker_id))

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        try:
            await super().finish_job(job, status, delete_job)
        except ConnectorException as error:
            # The row would be left for as long as its worker lives, so let another worker take over.
            self._failure = error


async def _cancel(tasks: Sequence[asyncio.Future[Any]]) -> None:
    """Python 3.11's `wait_for`, under psycopg, swallows a cancellation that coincides with a ready socket."""
    while left := [task for task in tasks if not task.done()]:
        for task in left:
            task.cancel()
        await asyncio.wait(left, timeout=_RESTART_AFTER)
