"""Procrastinate's workers, on a thread of their own, and started again whenever they fail.

One fetches async jobs, as many at a time as the agent has workers, and one fetches sync jobs singly. Their task
hands the job to the agent and waits for its end, so Procrastinate's concurrency is the server's.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from procrastinate import App, JobContext, PsycopgConnector

from tasktree import clock
from tasktree.planner.admission import Server
from tasktree.store import deliveries
from tasktree.store.agents import AgentRecord
from tasktree.store.engines.postgres import PostgresStore

_POLL = 0.2
"""Short, because Procrastinate's worker forgets a wake-up that arrives during a fetch."""
_RESTART_AFTER = 0.5
_TIME_TO_CLOSE = 2.0

log = logging.getLogger("tasktree")


@dataclass(eq=False, slots=True)
class Delivery:
    job: int
    sync: bool
    arrived: float
    end: asyncio.Event
    is_passed_on: bool = False
    """Whether another delivery has been sent for its job."""


class Receiver:
    """The agent's thread calls the public methods. `on_delivery` and `on_store_change` are called from this one's."""

    def __init__(
        self,
        store: PostgresStore,
        me: AgentRecord,
        on_delivery: Callable[[], object],
        on_store_change: Callable[[], object],
    ) -> None:
        self.arrivals: deque[Delivery] = deque()
        self.extra = 0
        """How many async jobs to fetch beyond the workers' concurrency. Their deliveries end as they arrive."""
        self.trouble: str | None = None
        """Why it cannot fetch, while it cannot."""
        self._store = store
        self._me = me
        self._on_delivery = on_delivery
        self._on_store_change = on_store_change
        self._server: Server | None = None
        self._is_closing = False
        self._restart = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        # An error that nobody awaits means that a delivery could not be finished. New workers leave it behind.
        self._loop.set_exception_handler(lambda loop, context: self._restart.set())
        for name in ("procrastinate", "psycopg"):  # A failure is told once, by `_supervise`.
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._thread = threading.Thread(target=self._run, name="tasktree-receiver", daemon=True)

    def serve(self, server: Server | None) -> None:
        """Fetch for this server from now on, or for none."""
        if server != self._server:
            self._server = server
            self._call(self._restart.set)

    def start(self) -> None:
        if self._thread.ident is None and not self._is_closing:
            self._thread.start()

    def finish(self, delivery: Delivery) -> None:
        """Its job has ended, or will not run here."""
        self._call(delivery.end.set)

    def close(self) -> None:
        self._is_closing = True
        self._call(self._restart.set)
        if self._thread.ident is not None:
            self._thread.join(_TIME_TO_CLOSE)

    def _call(self, function: Callable[[], object]) -> None:
        with contextlib.suppress(RuntimeError):  # Closed.
            self._loop.call_soon_threadsafe(function)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._supervise())

    async def _supervise(self) -> None:
        while not self._is_closing:
            try:
                await self._serve()
            except Exception as error:
                cause = error.__cause__ or error
                trouble = str(cause).partition("\n")[0] or type(cause).__name__
                if self.trouble is None:
                    log.warning("No jobs can be fetched from %s for now: %s", self._store.label, trouble)
                self.trouble = trouble
                await asyncio.sleep(_RESTART_AFTER)

    async def _serve(self) -> None:
        """Until something fails or changes. The jobs that run are the agent's, and outlive these workers."""
        app = App(connector=PsycopgConnector())
        app.task(name=deliveries.TASK, pass_context=True)(self._hand_over)
        async with deliveries.pool(self._store.address) as pool, app.open_async(pool):
            self.trouble = None
            self._restart.clear()
            server = self._server
            if self._is_closing:
                return
            workers = [self._work(app, server, sync=sync) for sync in (False, True)] if server else []
            listener = app.connector.listen_notify(self._hear, [self._store.channel])
            parts = [asyncio.ensure_future(part) for part in (*workers, listener, self._restart.wait())]
            self._on_store_change()  # What was announced while nothing listened.
            done, _ = await asyncio.wait(parts, return_when=asyncio.FIRST_COMPLETED)
            await _cancel(parts)
            for part in done:
                part.result()

    async def _work(self, app: App, server: Server, *, sync: bool) -> None:
        await app.run_worker_async(
            queues=[deliveries.queue_of(name, sync=sync) for name in (None, *server.names)],
            concurrency=1 if sync else server.workers,
            additional_context={"sync": sync},
            delete_jobs="always",
            fetch_job_polling_interval=_POLL,
            abort_job_polling_interval=3600,  # Jobs are cancelled through the store.
            update_heartbeat_interval=self._me.heartbeat,
            stalled_worker_timeout=self._me.lease,
            shutdown_graceful_timeout=0,
            install_signal_handlers=False,
        )

    async def _hand_over(self, context: JobContext, job: int) -> None:
        delivery = Delivery(job, context.additional_context["sync"], clock.monotonic(), asyncio.Event())
        self.arrivals.append(delivery)
        self._on_delivery()
        if self.extra > 0 and not delivery.sync:
            self.extra -= 1
        else:
            await delivery.end.wait()

    async def _hear(self, *, channel: str, payload: str) -> None:
        if not payload.endswith(self._store.sender):
            self._on_store_change()


async def _cancel(tasks: Sequence[asyncio.Future[Any]]) -> None:
    """Python 3.11's `wait_for`, under psycopg, swallows a cancellation that coincides with a ready socket."""
    while left := [task for task in tasks if not task.done()]:
        for task in left:
            task.cancel()
        await asyncio.wait(left, timeout=_RESTART_AFTER)
    for task in tasks:
        if not task.cancelled():
            task.exception()  # Seen, so that it is not reported to the loop's handler.
