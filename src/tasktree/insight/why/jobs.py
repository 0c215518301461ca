"""What became of a job, and what it waits or waited for."""

from __future__ import annotations

from collections.abc import Sequence
from zoneinfo import ZoneInfo

from tasktree.insight.why.agent_uptime import AgentUptime
from tasktree.insight.why.explanation import Explanation, Kind
from tasktree.planner.admission import LANE_LIMIT
from tasktree.store import drains, history_search, queue
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, Source, Stage
from tasktree.timewords import lasting, when

_NOTICEABLE = 2.0
"""A start later than this many seconds is worth a reason."""
_HANDOVER = 1.0
"""A job that ended this close to another's start made way for it."""
_BY_HAND = {Source.MANUAL.value: " by hand", Source.BACKFILL.value: " in a backfill"}


def explain_job(tx: Transaction, job: JobRecord, uptime: AgentUptime, zone: ZoneInfo) -> Explanation:
    handle = job.handle
    if job.stage is not None and job.stage < Stage.RUNNING:
        kind, text = Kind.QUEUED, f"Job {handle} is queued, {_obstacle(tx, job, uptime, zone)}."
    elif job.started is None:
        kind, text = Kind.CANCELLED, f"Job {handle} was {job.outcome} before it started{_because(job)}"
    elif job.stage is None:
        took = lasting(max(0.0, (job.ended or job.started) - job.started))
        outcome = (job.outcome or "").replace("_", " ")
        outcome = f"was {outcome}" if outcome in ("cancelled", "interrupted") else outcome
        attempt = f" on attempt {job.attempt}" if job.attempt > 1 else ""
        kind = Kind.RAN
        text = (
            f"It ran{_BY_HAND.get(job.source, '')} at {when(job.started, zone)} as job {handle}, "
            f"and {outcome}{attempt} after {took}{_because(job)}"
        )
    elif any(agent.id == job.agent for agent in uptime.live):
        kind, text = Kind.RUNNING, f"It is running as job {handle}, since {when(job.started, zone)}."
    else:
        kind = Kind.UNKNOWN
        text = (
            f"Job {handle} started at {when(job.started, zone)}, but its agent on {job.server} has gone quiet; "
            "the next agent to run records what became of it."
        )
    return Explanation(kind, text, handle, job.due).adding(_delay(tx, job, uptime, zone))


def _because(job: JobRecord) -> str:
    reason = (job.reason or "").strip().partition("\n")[0].rstrip(".")
    return f": {reason}." if reason else "."


def _named(job: JobRecord) -> str:
    return f"job {job.handle} ({job.name})"


def _rival(job: JobRecord, others: Sequence[JobRecord]) -> str | None:
    """Which of the others stands in the job's way, by its series or its mutex."""
    for other in others:
        if job.serial and (other.series, other.slot) == (job.series, job.slot):
            return f"for its own earlier job {other.handle}"
    for other in others:
        if job.mutex and other.mutex == job.mutex:
            return f"for the mutex {job.mutex}, held by {_named(other)}"
    return None


def _obstacle(tx: Transaction, job: JobRecord, uptime: AgentUptime, zone: ZoneInfo) -> str:
    able = [agent for agent in uptime.live if job.pinned in (None, agent.server.casefold())]
    if not able:
        where = f" on {job.pinned}" if job.pinned else ""
        return f"but no agent is running{where}; start one with `tasktree agent`"
    drained = drains.drained(tx)
    if not (serving := [agent for agent in able if agent.server.casefold() not in drained]):
        return f"but the server {able[0].server} is drained, and takes no jobs"
    if job.stage == Stage.DELAYED:
        return f"waiting until {when(job.ready_at, zone)} for attempt {job.attempt} ({job.reason})"
    others = [each for each in queue.active(tx) if each.id != job.id and (each.stage or 0) >= Stage.READY]
    if job.stage in (Stage.BLOCKED, Stage.LIMITED) and (rival := _rival(job, others)):
        return f"waiting {rival}"
    ids = {agent.id for agent in serving}
    running = [each for each in others if each.stage == Stage.RUNNING and each.agent in ids]
    lanes = [each for each in running if each.sync and tx.now - (each.started or tx.now) <= LANE_LIMIT]
    if job.sync and len({each.server for each in lanes}) >= len({agent.server for agent in serving}):
        return f"waiting behind sync {_named(lanes[0])}"
    if len(running) >= sum(agent.workers for agent in serving):
        busy = ", ".join(map(_named, running[:3])) + (" and more" if len(running) > 3 else "")
        return f"waiting for a free worker: all are busy, with {busy}"
    return "and about to start"


def _delay(tx: Transaction, job: JobRecord, uptime: AgentUptime, zone: ZoneInfo) -> str:
    if job.started is None or job.attempt > 1:
        return ""
    due = job.due if job.due is not None and job.source == Source.SCHEDULE else job.created
    if job.started - due <= _NOTICEABLE:
        return ""
    causes = []
    if absence := uptime.absence(due, zone):
        causes.append(absence)
    elif job.created - due > _NOTICEABLE:
        causes.append("it was caught up after it had been missed")
    if job.started - job.created > _NOTICEABLE:
        causes.append(_held_up(tx, job, job.started, uptime, zone))
    cause = ", and then ".join(filter(None, dict.fromkeys(causes)))
    return f"It started {lasting(job.started - due)} late{f', because {cause}' if cause else ''}."


def _held_up(tx: Transaction, job: JobRecord, started: float, uptime: AgentUptime, zone: ZoneInfo) -> str:
    """The last thing in its way, told by what ended as it started."""
    made_way = [
        other
        for other in reversed(history_search.around(tx, None, started, 200).records)
        if other.id != job.id and other.started is not None and other.ended is not None
        if other.started < started and started - _HANDOVER <= other.ended <= started + 0.05
    ]
    if absence := uptime.absence(started - _NOTICEABLE, zone):
        return absence
    if rival := _rival(job, made_way):
        return f"it waited {rival}"
    here = [other for other in made_way if other.server == job.server]
    if job.sync and (ahead := next((other for other in here if other.sync), None)):
        return f"it waited behind sync {_named(ahead)}"
    if here:
        return "it waited for a free worker"
    return "it waited in the queue behind other jobs" if job.sync else ""
