"""Procrastinate's queue, which carries ready jobs to a farm's servers.

A delivery is a job of Procrastinate's that names some of ours. It is deferred in the transaction that makes them
ready, and fetched and finished in the one that claims them, so a crash loses none. All of that goes through
Procrastinate's `JobManager`, and concerns only our own task and queues: others may use the same tables.
"""

from __future__ import annotations

import functools
import hashlib
import re
from collections.abc import Coroutine, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from procrastinate import BaseConnector
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager
from procrastinate.schema import SchemaManager
from sqlalchemy import select, text

from tasktree.store.database import StoreError, Transaction
from tasktree.store.engines.postgres_connection import driver_of
from tasktree.store.records import JobRecord, Stage
from tasktree.store.servers import agents
from tasktree.store.sql import counters
from tasktree.store.sql.job_queries import BY_TURN, IS_READY
from tasktree.store.sql.prepared import Lookup
from tasktree.store.tables import jobs

T = TypeVar("T")

TASK = "tasktree.job"

_LARGEST = 32
_JOBS_AHEAD_FOR_EACH = 4
"""A delivery may carry one more job for every so many that are sent ahead of it.

While one server takes from a delivery, the others go on to the next. So the first jobs travel alone and keep
their exact order, and only those that wait in a long queue anyway share a delivery.
"""
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
_INSTALLED = "procrastinate migration"
_HAS_TABLES = text("SELECT to_regclass('procrastinate_jobs') IS NOT NULL")
_IS_RECENT = text("SELECT to_regproc('procrastinate_retry_job_v2') IS NOT NULL")


class _Routed(NamedTuple):
    """The columns of a job that decide which delivery carries it."""

    id: int
    priority: int
    pinned: str | None
    sync: bool
    mutex: str | None
    pool: str | None
    stage: int | None
    ready_at: float


_ROUTED = select(*jobs.c[_Routed._fields])
# With a condition on the stage, PostgreSQL would go through every ready job and seek it among the ids.
_TO_DEFER = Lookup(_ROUTED, jobs.c.id)


class Delivery(NamedTuple):
    id: int
    jobs: list[int]
    queue: str
    priority: int
    """Twice its jobs' priority, and one more if they were given back."""

    def fits(self, job: JobRecord) -> bool:
        """False if the job was edited since. It then has a newer delivery."""
        return (self.queue, self.priority // 2) == (queue_of(job.pinned, sync=job.sync), job.priority)


class Survey(NamedTuple):
    lost: list[int]
    """The ready jobs that have no delivery, in the order of their turn."""
    useless: list[Job]
    """The deliveries that bring no ready job."""


class _InTransaction(BaseConnector):
    """Runs Procrastinate's queries in a transaction of ours. Its coroutines never wait, so they need no loop."""

    def __init__(self, tx: Transaction, repeats: int = 1) -> None:
        """`repeats` is how often the same call will be made. All are then answered in one round trip."""
        self._tx = tx
        self._repeats = repeats
        self._answers: list[list[dict[str, Any]]] = []

    def get_sync_connector(self) -> BaseConnector:
        return self

    def execute_query_all(self, query: str, **arguments: Any) -> list[dict[str, Any]]:
        self._answers = self._answers or self._tx.ask(*[(query, arguments)] * self._repeats, as_dicts=True)
        return self._answers.pop(0)

    def execute_query_one(self, query: str, **arguments: Any) -> dict[str, Any]:
        return self.execute_query_all(query, **arguments)[0]

    def execute_query(self, query: str, **arguments: Any) -> None:
        self._tx.send(query, [arguments])

    async def execute_query_one_async(self, query: str, **arguments: Any) -> dict[str, Any]:
        return self.execute_query_one(query, **arguments)

    async def execute_query_async(self, query: str, **arguments: Any) -> None:
        self.execute_query(query, **arguments)


def _result_of(call: Coroutine[Any, Any, T]) -> T:
    try:
        call.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("Procrastinate waited for something other than its connector.")


@functools.lru_cache(maxsize=1024)
def queue_of(server: str | None, *, sync: bool) -> str:
    """The name of a server's queue, or of the common one. It is hashed, since a channel's name has at most 63 bytes."""
    place = "any" if server is None else hashlib.sha256(server.casefold().encode()).hexdigest()[:16]
    return f"tasktree-{place}-{'sync' if sync else 'async'}"


def defer(tx: Transaction) -> set[int]:
    """Send the jobs that the transaction has made ready, in the order of their turn. Returns the deliveries' ids."""
    ids, tx.delivered = tx.ready[tx.delivered :], len(tx.ready)
    ready = [job for job in map(_Routed._make, _TO_DEFER.fetch(tx, ids)) if job.stage == Stage.READY]
    ready.sort(key=lambda job: (-job.priority, job.ready_at, job.id))
    loads: list[tuple[tuple[str, int], list[int]]] = []
    room = 0
    for place, (job, priority, pinned, sync, mutex, pool, *_) in enumerate(ready):
        route = queue_of(pinned, sync=sync), 2 * priority + (job in tx.given_back)
        # A job with a mutex or a pool travels alone, since whoever fetches it locks those.
        if not room or mutex or pool or route != loads[-1][0]:
            loads.append((route, []))
            room = 1 if mutex or pool else min(1 + place // _JOBS_AHEAD_FOR_EACH, _LARGEST)
        loads[-1][1].append(job)
        room -= 1
    job_of = functools.partial(Job, task_name=TASK, lock=None, queueing_lock=None)
    new = [job_of(queue=queue, priority=rank, task_kwargs={"jobs": [*load]}) for (queue, rank), load in loads]
    deferred = JobManager(_InTransaction(tx)).batch_defer_jobs(new) if new else []
    return {_delivery(each).id for each in deferred}


def fetch(tx: Transaction, queues: list[str], most: int) -> list[Delivery]:
    """The next deliveries. Each must be passed to `finish` or `put_back` before the commit."""
    manager = JobManager(_InTransaction(tx, most))
    # No delivery stays fetched beyond this transaction, so there is no worker for Procrastinate to keep track of.
    fetched = [_result_of(manager.fetch_job(queues, worker_id=cast(int, None))) for _ in range(most)]
    return [_delivery(each) for each in fetched if each]


def finish(tx: Transaction, delivery: int) -> None:
    manager = JobManager(_InTransaction(tx))
    _result_of(manager.finish_job_by_id_async(delivery, Status.SUCCEEDED, delete_job=True))


def put_back(tx: Transaction, delivery: int) -> None:
    """Return a delivery whose jobs could not start here. It keeps its place in the queue."""
    JobManager(_InTransaction(tx)).retry_job_by_id(delivery, _LONG_AGO)
    tx.wake_idle = True  # Idle agents could not see the delivery while it was fetched.


def survey(tx: Transaction) -> Survey:
    """Compare the ready jobs with the deliveries. Use a read transaction, so that both are seen at one moment."""
    ready = tx.connection.execute(_ROUTED.where(IS_READY).order_by(*BY_TURN))
    undelivered = {row.id: cast(JobRecord, row) for row in ready}
    useless = []
    for each in JobManager(_InTransaction(tx)).list_jobs(task=TASK):
        delivery = _delivery(each)
        brought = [job for job in delivery.jobs if job in undelivered and delivery.fits(undelivered[job])]
        if not brought or each.status != Status.TODO.value:
            useless.append(each)
            continue
        for job in brought:
            del undelivered[job]
    return Survey(list(undelivered), useless)


def drop(tx: Transaction, useless: Iterable[Job]) -> None:
    manager = JobManager(_InTransaction(tx))
    for each in useless:
        assert each.id is not None
        if each.status == Status.FAILED.value:  # Procrastinate deletes no single job that has ended.
            manager.retry_job_by_id(each.id, _LONG_AGO)
        if each.status == Status.DOING.value:
            finish(tx, each.id)
        else:
            manager.cancel_job_by_id(each.id, delete_job=True)


def _delivery(job: Job) -> Delivery:
    assert job.id is not None
    return Delivery(job.id, cast(list[int], job.task_kwargs.get("jobs", [])), job.queue, job.priority)


def is_current(tx: Transaction) -> bool:
    """Whether Procrastinate's tables can be used as they are. If an application made them, it upgrades them too."""
    if installed := counters.get(tx, _INSTALLED):
        return installed >= max(_migrations()) and bool(tx.connection.scalar(_HAS_TABLES))
    return bool(tx.connection.scalar(_IS_RECENT))


def install(tx: Transaction) -> None:
    """Make Procrastinate's tables, or upgrade those that we made. It does not record their version, so we do."""
    if is_current(tx):
        return
    has_tables = tx.connection.scalar(_HAS_TABLES)
    installed = counters.get(tx, _INSTALLED) if has_tables else 0
    if has_tables and not installed:
        raise StoreError(
            "The store's schema has another program's Procrastinate tables, of an older release. Apply "
            "Procrastinate's migrations to them, or give tasktree a user with a schema of its own."
        )
    driver = driver_of(tx.connection)
    pending = sorted((number, file) for number, file in _migrations().items() if number > installed)
    if not installed:
        driver.execute(SchemaManager.get_schema(), prepare=False)
    else:
        # A "post" migration removes what the release before needs, and running agents may have that one.
        while pending and "_post_" in pending[-1][1].name and agents.unstopped(tx):
            pending.pop()
        for _, file in pending:
            driver.execute(file.read_bytes(), prepare=False)
    if pending:
        counters.put(tx, _INSTALLED, pending[-1][0])


@functools.cache
def _migrations() -> dict[int, Path]:
    """By number: 03.04.00_50_post_….sql is 3040050."""
    files = Path(SchemaManager.get_migrations_path()).glob("*.sql")
    return {int(re.sub(r"\D", "", file.name[:11])): file for file in files}
