"""Procrastinate's tables, which carry ready jobs to a farm's servers.

A delivery only names a job. The server that gets it must still claim the job in the store, so a delivery that
is stale or doubled does no harm, and any that is lost is replaced.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import re
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any

from procrastinate import SyncPsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from procrastinate.schema import SchemaManager
from psycopg import AsyncConnection
from psycopg_pool import AsyncConnectionPool
from sqlalchemy import ARRAY, BigInteger, any_, bindparam, select, text

from tasktree.store import agents, counters
from tasktree.store.database import Transaction
from tasktree.store.engines.postgres_connection import PLANNER_SETTINGS, Address, driver_of
from tasktree.store.job_queries import BY_TURN, IS_READY
from tasktree.store.records import Stage
from tasktree.store.tables import jobs

TASK = "tasktree.job"

_POOL_PATIENCE = 5.0
_INSTALLED = "procrastinate migration"
# With a condition on the stage, PostgreSQL would go through every ready job and seek it among the ids.
_TO_DEFER = (
    select(jobs.c.id, jobs.c.priority, jobs.c.pinned, jobs.c.sync, jobs.c.stage)
    .where(jobs.c.id == any_(bindparam("ids", type_=ARRAY(BigInteger))))
    .order_by(*BY_TURN)
)
MOST_AT_ONCE = 4000
"""A transaction sends no more, so that it stays short. The others count as lost, and follow within seconds."""
_READY = select(jobs.c.id).where(IS_READY).order_by(*BY_TURN)
# Each delivery, its job, and whether it is waiting, is with a worker that lives, or is with one that does not.
_DELIVERIES = text("""
    SELECT id, (args ->> 'job')::bigint, status = 'todo', worker_id IN (
        SELECT id FROM procrastinate_workers WHERE last_heartbeat > now() - make_interval(secs => :silence)
    ) FROM procrastinate_jobs""")
_DROP = text("""
    DELETE FROM procrastinate_jobs WHERE id IN (
        SELECT id FROM procrastinate_jobs WHERE id = ANY(:ids) FOR UPDATE SKIP LOCKED
    )""")


@functools.lru_cache(maxsize=1024)
def queue_of(server: str | None, *, sync: bool) -> str:
    """The queue for any server, or for one. A name is hashed because a channel's may have only 63 bytes."""
    place = "any" if server is None else hashlib.sha256(server.casefold().encode()).hexdigest()[:16]
    return f"tasktree-{place}-{'sync' if sync else 'async'}"


def defer(tx: Transaction, ids: Sequence[int]) -> None:
    """Send the first of the jobs that are still ready, in the order of their turn."""
    rows = tx.connection.execute(_TO_DEFER, {"ids": list(ids)}).all()
    deliveries = (
        Job(
            queue=queue_of(pinned, sync=sync),
            priority=priority,
            task_name=TASK,
            task_kwargs={"job": job},
            lock=None,
            queueing_lock=None,
        )
        for job, priority, pinned, sync, stage in rows
        if stage == Stage.READY
    )
    try:
        if batch := list(itertools.islice(deliveries, MOST_AT_ONCE)):
            JobManager(SyncPsycopgConnector()).batch_defer_jobs(batch, connection=driver_of(tx.connection))
    except ConnectorException as error:
        raise error.__cause__ or error from None  # The driver's own error, which the store knows.


@contextlib.asynccontextmanager
async def pool(address: Address) -> AsyncIterator[AsyncConnectionPool]:
    """Connections for Procrastinate's worker. One that cannot be made fails at once, with its cause."""

    async def configure(connection: AsyncConnection[Any]) -> None:
        await connection.set_autocommit(True)
        # The store is the record, so a fetch that a crash undoes is only a stale delivery.
        await connection.execute(f"SET synchronous_commit = off; {PLANNER_SETTINGS}")

    await (await AsyncConnection.connect(address.conninfo)).close()  # A pool would try on, and tell nothing.
    async with AsyncConnectionPool(
        address.conninfo, min_size=2, configure=configure, timeout=_POOL_PATIENCE, open=False
    ) as opened:
        yield opened


def survey(tx: Transaction, silence: float) -> tuple[list[int], list[int]]:
    """The ready jobs that have no delivery, in the order of their turn, and the deliveries that are of no use.

    Those are the ones whose job is not ready, and the ones whose worker has been silent for that many seconds.
    """
    ready = dict.fromkeys(tx.connection.scalars(_READY))
    delivered, useless = set(), []
    for delivery, job, is_waiting, is_held in tx.connection.execute(_DELIVERIES, {"silence": silence}):
        if job in ready if is_waiting else is_held:
            delivered.add(job)
        else:
            useless.append(delivery)
    return [job for job in ready if job not in delivered], useless


def drop(tx: Transaction, ids: Sequence[int]) -> None:
    tx.connection.execute(_DROP, {"ids": list(ids)})


def is_current(tx: Transaction) -> bool:
    return counters.get(tx, _INSTALLED) >= max(_migrations())


def install(tx: Transaction) -> None:
    """Make Procrastinate's schema, or bring it up to the installed release. It keeps no record of its own."""
    driver, installed = driver_of(tx.connection), counters.get(tx, _INSTALLED)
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
