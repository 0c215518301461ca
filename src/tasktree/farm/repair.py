"""Repairing jobs that are stuck in the queue. The search reads all of it, so it has its own thread and takes no lock.

A ready job has no delivery after a restore, or if another program took it. `store.active.offers` says how a job can be
left waiting for a name, mutex or pool that is free.
"""

from __future__ import annotations

import contextlib
import logging
import threading

from procrastinate.jobs import Status

from tasktree.host import clock
from tasktree.scheduling.site_store import store_of
from tasktree.settings import Settings
from tasktree.store.active import deliveries, offers
from tasktree.store.database import Store, StoreError, batches
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRecord, AgentRole

_SHARE_OF_TIME = 0.02

log = logging.getLogger("tasktree")


def keep_repairing(settings: Settings, me: AgentRecord, closing: threading.Event) -> None:
    store, pause, has_warned = None, me.heartbeat / 3, False
    while not closing.wait(pause):
        began = clock.monotonic()
        with contextlib.suppress(StoreError):  # The loop reports an outage.
            store = store or store_of(settings, follow=False)
            began = clock.monotonic()
            with contextlib.closing(store):
                if _repair(store, me) and not has_warned:
                    has_warned = True
                    log.warning(
                        "Another program's Procrastinate worker takes this site's deliveries, which delays its jobs. "
                        "Start that worker with --queues, or give the site a schema of its own."
                    )
        pause = min(max(me.lease / 4, (clock.monotonic() - began) / _SHARE_OF_TIME), 3 * me.lease)


def _repair(store: Store, me: AgentRecord) -> bool:
    """Returns whether another program had taken any of the deliveries."""
    with store.read() as tx:
        lasting = (each.id for each in agents.responsive(store, tx) if each.role != AgentRole.SINGLE)
        # One agent is enough. Should two do it at once, a doubled delivery does no harm.
        if next(lasting, me.id) != me.id:
            return False
        lost, useless = deliveries.survey(tx)
        lines = offers.first_waiting_jobs(tx)
    for jobs in batches(lost):
        with store.write_unlocked() as tx:
            tx.ready += jobs
    for places in batches(lines):
        with store.write_unlocked() as tx:
            offers.reconsider(tx, places)
    for some in batches(useless, 50):
        with store.write_unlocked() as tx:
            deliveries.drop(tx, some)
    return any(each.status == Status.FAILED.value for each in useless)
