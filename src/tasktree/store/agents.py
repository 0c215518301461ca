"""The agents that run and have run, with their heartbeats."""

from __future__ import annotations

import enum
import os
from typing import NamedTuple

from sqlalchemy import bindparam, select

from tasktree import system
from tasktree.store import presence
from tasktree.store.database import Store, Transaction
from tasktree.store.tables import agents

HEARTBEAT = 3.0
QUIET_AFTER = 10.0
"""Seconds without a heartbeat after which an agent's jobs show as unknown."""


class Role(enum.StrEnum):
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


_RECORDS = select(*(agents.c[name] for name in AgentRecord._fields)).order_by(agents.c.started)
_UNSTOPPED = _RECORDS.where(agents.c.stopped.is_(None))
_UPDATE = agents.update().where(agents.c.id == bindparam("agent"))


def new(server: str, role: Role, now: float) -> AgentRecord:
    """This process as an agent, not yet recorded."""
    return AgentRecord(
        os.urandom(8).hex(), server, os.getpid(), system.boot_id(), role.value, False, 1, now, now, None
    )


def beat(tx: Transaction, agent: AgentRecord) -> None:
    """Record that an agent lives now, and how it is set."""
    values = agent._replace(seen=tx.now, stopped=None)._asdict()
    if not tx.connection.execute(_UPDATE, {**values, "agent": agent.id}).rowcount:
        tx.connection.execute(agents.insert(), values)


def stop(tx: Transaction, agent: str, at: float) -> None:
    tx.connection.execute(_UPDATE, {"agent": agent, "stopped": at})


def unstopped(tx: Transaction) -> list[AgentRecord]:
    """Those that run, and those that died without anyone noticing yet."""
    return list(map(AgentRecord._make, tx.connection.execute(_UNSTOPPED).all()))


def every(tx: Transaction) -> list[AgentRecord]:
    """All in the kept history, by start."""
    return list(map(AgentRecord._make, tx.connection.execute(_RECORDS).all()))


def responsive(store: Store, tx: Transaction) -> list[AgentRecord]:
    """Those that are neither dead nor quiet."""
    return [
        agent
        for agent in unstopped(tx)
        if tx.now - agent.seen < QUIET_AFTER and presence.is_alive(store.run_folder, agent.id) is not False
    ]
