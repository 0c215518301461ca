"""The agents that run and have run, with their heartbeats."""

from __future__ import annotations

import contextlib
import enum
import os
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from tasktree.host import system
from tasktree.store.database import Store, StoreError, Transaction
from tasktree.store.servers import drains, presence
from tasktree.store.sql import locks
from tasktree.store.sql.prepared import Prepared
from tasktree.store.tables import agents

_LEASE = 20.0
_LEASES = 2, 3600


class AgentRole(enum.StrEnum):
    SERVICE = "service"
    ONCE = "once"  # `agent --once`
    SINGLE = "single"  # `run` when no agent is up: serves one job.


class AgentRecord(NamedTuple):
    id: str
    server: str
    pid: int
    boot: str
    role: str
    plans: bool
    workers: int
    started: float
    seen: float
    stopped: float | None
    lease: float
    """Seconds without a heartbeat after which it may be taken for dead."""
    tree: str | None = None
    """A digest of its schedules and their commands."""
    leads: bool | None = None
    """Whether it is a farm's planner."""
    tags: str | None = None
    """Its `server_tags`, one on each line."""
    problem: str | None = None
    """A sentence on why it cannot follow its config: that is broken, or its workers cannot be forked as it asks."""
    stopping: float | None = None
    """When it was told to stop. From then on it plans nothing, and lets its jobs finish."""

    @property
    def tag_list(self) -> tuple[str, ...]:
        return tuple(self.tags.split("\n")) if self.tags else ()

    @property
    def heartbeat(self) -> float:
        return self.lease * 0.15

    @property
    def quiet_after(self) -> float:
        """Seconds without a heartbeat after which its jobs show as unknown."""
        return self.lease / 2


_RECORDS = select(*(agents.c[name] for name in AgentRecord._fields)).order_by(agents.c.started)
_UNSTOPPED = _RECORDS.where(agents.c.stopped.is_(None))
_PLANNER = Prepared(
    select(agents.c.id, agents.c.server).where(agents.c.stopped.is_(None), agents.c.leads, agents.c.plans)
)
_UPDATE = agents.update().where(agents.c.id == bindparam("agent"))


def lease() -> float:
    """This process's lease in seconds, from $TASKTREE_LEASE."""
    text = os.environ.get("TASKTREE_LEASE") or _LEASE
    with contextlib.suppress(ValueError):
        if _LEASES[0] <= float(text) <= _LEASES[1]:
            return float(text)
    raise StoreError(
        f"TASKTREE_LEASE is {text!r}; use a number of seconds from {_LEASES[0]} to {_LEASES[1]}."
    )


def new(server: str, role: AgentRole, now: float) -> AgentRecord:
    """This process as an agent, not yet recorded."""
    process = os.urandom(8).hex(), server, os.getpid(), system.boot_id(), role.value
    return AgentRecord(*process, plans=False, workers=1, started=now, seen=now, stopped=None, lease=lease())


def beat(tx: Transaction, agent: AgentRecord) -> None:
    """Record that an agent is alive now, with its present settings."""
    values = agent._replace(seen=tx.now, stopped=None)._asdict()
    del values["leads"]  # Only `lead` and `stop` change that.
    if not tx.connection.execute(_UPDATE, {**values, "agent": agent.id}).rowcount:
        tx.connection.execute(agents.insert(), values)


def renew(tx: Transaction, agent: str) -> bool:
    """Record only that an agent lives now. False if it has been taken for dead."""
    statement = _UPDATE.where(agents.c.stopped.is_(None))
    return bool(tx.connection.execute(statement, {"agent": agent, "seen": tx.now}).rowcount)


def lock(tx: Transaction, agent: str) -> None:
    """Take the lock that an agent holds while it claims jobs, so that recovering its jobs misses no new claim."""
    locks.take(tx, [("agent", agent)])


def is_still_silent(tx: Transaction, agent: AgentRecord) -> bool:
    """Whether the agent has sent no heartbeat since `agent` was read. Its row is locked, so none can come meanwhile."""
    tx.require_site_lock()
    lock(tx, agent.id)
    seen = tx.connection.scalar(select(agents.c.seen).where(agents.c.id == agent.id).with_for_update())
    return bool(seen == agent.seen)


def stop(tx: Transaction, agent: str, at: float) -> None:
    tx.connection.execute(_UPDATE, {"agent": agent, "stopped": at, "leads": None})


def lead(tx: Transaction, agent: str | None) -> None:
    """Make an agent the planner in the place of any other, or leave the farm without one."""
    tx.require_site_lock()
    statement = agents.update().where(agents.c.stopped.is_(None))
    tx.connection.execute(statement.values(leads=agents.c.id == (agent or "")))


def planner(tx: Transaction) -> tuple[str, str] | None:
    """The id and the server of the agent that plans for a farm."""
    return next(iter(_PLANNER.fetch(tx)), None)


def unstopped(tx: Transaction) -> list[AgentRecord]:
    """The agents that run, and those that died without anyone noticing yet."""
    return list(map(AgentRecord._make, tx.connection.execute(_UNSTOPPED).all()))


def last_stopped(tx: Transaction) -> list[AgentRecord]:
    """For each server, the agent that stopped last, leaving out those that served a single run."""
    lasting = agents.c.role != AgentRole.SINGLE.value
    latest = select(func.max(agents.c.stopped)).where(lasting).group_by(agents.c.server)
    query = _RECORDS.where(lasting, agents.c.stopped.in_(latest))
    return list(map(AgentRecord._make, tx.connection.execute(query).all()))


def latest(tx: Transaction) -> list[AgentRecord]:
    """The agents that have not stopped, and each server's last that has. Those of a single run are left out."""
    return [each for each in unstopped(tx) if each.role != AgentRole.SINGLE] + last_stopped(tx)


def every(tx: Transaction, since: float = 0) -> list[AgentRecord]:
    """The agents on record that had not stopped by that moment, in the order of starting."""
    query = _RECORDS.where(agents.c.stopped.is_(None) | (agents.c.stopped >= since))
    return list(map(AgentRecord._make, tx.connection.execute(query).all()))


def responsive(store: Store, tx: Transaction) -> list[AgentRecord]:
    """The agents that are alive and have sent a heartbeat lately."""
    heard = (agent for agent in unstopped(tx) if tx.now - agent.seen < agent.quiet_after)
    return [agent for agent in heard if is_alive(store, agent) is not False]


def serving(store: Store, tx: Transaction) -> list[AgentRecord]:
    """The agents that take jobs now."""
    drained = drains.drained(tx)
    lasting = (agent for agent in responsive(store, tx) if agent.role != AgentRole.SINGLE)
    return [agent for agent in lasting if agent.server.casefold() not in drained]


def tags_by_server(some: Iterable[AgentRecord]) -> dict[str, tuple[str, ...]]:
    """The tags of each agent's server, by its casefolded name."""
    return {agent.server.casefold(): agent.tag_list for agent in some}


def is_alive(store: Store, agent: AgentRecord) -> bool | None:
    """Whether the agent is alive, by its lock file on this machine. None if there is no such file."""
    # A farm's servers may share a folder whose locks do not reach from one machine to another.
    if store.is_farm and agent.boot != system.boot_id():
        return None
    return presence.is_alive(store.run_folder, agent.id)
