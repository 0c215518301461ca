"""What became of a job, and what it waits or waited for."""

from __future__ import annotations

import math
from collections.abc import Iterator
from zoneinfo import ZoneInfo

from tasktree.insight.why.explanation import Explanation, ExplanationKind
from tasktree.insight.why.schedule_history import ScheduleHistory
from tasktree.planner.decide import first_allowed
from tasktree.planner.waits import NOTICEABLE
from tasktree.scheduling.availability import Availability
from tasktree.scheduling.state.agent_uptime import AgentUptime
from tasktree.store import policy
from tasktree.store.records import JobRecord, Source, Stage
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason
from tasktree.text.timewords import lasting, when

HELD_UP = "the agent did not get to it in time: the machine slept, its clock jumped, or the store was away"
_BY_HAND = {Source.MANUAL.value: " by hand", Source.BACKFILL.value: " in a backfill"}


def explain_job(
    job: JobRecord, available: Availability, uptime: AgentUptime, history: ScheduleHistory, zone: ZoneInfo
) -> Explanation:
    handle = job.handle
    if job.stage is not None and job.stage < Stage.RUNNING:
        kind, text = ExplanationKind.QUEUED, f"Job {handle} is queued, {obstacle_of(job, available, zone)}."
    elif job.started is None:
        kind, text = (
            ExplanationKind.CANCELLED,
            f"Job {handle} was {job.outcome} before it started{_because(job)}",
        )
    elif job.stage is None:
        took = lasting(max(0.0, (job.ended or job.started) - job.started))
        outcome = (job.outcome or "").replace("_", " ")
        outcome = f"was {outcome}" if outcome in ("cancelled", "interrupted") else outcome
        attempt = f" on attempt {job.attempt}" if job.attempt > 1 else ""
        if job.code in (Code.AGENT_DIED, Code.AGENT_LOST):
            took += ", when its agent was last heard from"
        kind = ExplanationKind.RAN
        text = (
            f"It ran{_BY_HAND.get(job.source, '')} at {when(job.started, zone)} as job {handle}, "
            f"and {outcome}{attempt} after {took}{_because(job)}"
        )
    elif any(agent.id == job.agent for agent in uptime.live):
        kind, text = (
            ExplanationKind.RUNNING,
            f"It is running as job {handle}, since {when(job.started, zone)}.",
        )
    else:
        kind = ExplanationKind.UNKNOWN
        text = (
            f"Job {handle} started at {when(job.started, zone)}, but its agent on {job.server} has gone quiet; "
            "the next agent to run records what became of it."
        )
    return Explanation(kind, text, handle, job.due).adding(_delay(job, uptime, history, zone))


def _because(job: JobRecord) -> str:
    reason = (job.reason or "").strip().partition("\n")[0].rstrip(".")
    return f": {reason}." if reason else "."


def obstacle_of(job: JobRecord, available: Availability, zone: ZoneInfo) -> str:
    obstacle = available.obstacle(job)
    match obstacle:
        case Reason(Code.NO_AGENT):
            return "but no agent is running; start one with `tasktree agent`"
        case Reason(Code.SERVER):
            return f"but no agent is running on a server with the name or tag {job.pinned}"
        case Reason(Code.DRAINED, facts):
            return f"but the server {facts['server']} is drained, and takes no jobs"
    if job.waits_for_its_time(available.now):
        retry = f" for attempt {job.attempt} ({job.reason})" if job.attempt > 1 else ""
        return f"waiting until {when(job.ready_at, zone)}{retry}"
    if obstacle is None:
        return "and about to start"
    return f"waiting {_for(obstacle)}"


def _for(reason: Reason) -> str:
    return f"{'behind' if reason.code is Code.SYNC else 'for'} {reason}"


def _delay(job: JobRecord, uptime: AgentUptime, history: ScheduleHistory, zone: ZoneInfo) -> str:
    """How late the job started, and the causes, beginning with the one that accounts for most."""
    if job.started is None or job.attempt > 1:
        return ""
    due = job.due if job.due is not None and job.source == Source.SCHEDULE else job.created
    waited = ""
    if policy.load(job.policy).step and job.ready_at - job.created > NOTICEABLE:
        waited, due = f"It first waited {lasting(job.ready_at - job.created)} for its After.", job.ready_at
    if job.started - due <= NOTICEABLE:
        return waited
    seconds: dict[str, float] = {}
    for words, length in (*_before_queueing(job, due, uptime, history, zone), *_in_queue(job, uptime, zone)):
        seconds[words] = seconds.get(words, 0) + length
    late = f"{waited} It started {lasting(job.started - due)} late".lstrip()
    causes = sorted(seconds, key=lambda words: -seconds[words])
    if not causes:
        return f"{late}."
    lesser = [
        f"For {lasting(seconds[words])}, {words}." for words in causes[1:] if seconds[words] > NOTICEABLE
    ]
    return " ".join([f"{late}, {'mostly ' if lesser else ''}because {causes[0]}.", *lesser])


def _before_queueing(
    job: JobRecord, due: float, uptime: AgentUptime, history: ScheduleHistory, zone: ZoneInfo
) -> Iterator[tuple[str, float]]:
    """Why no job was made at the due time, with the seconds of each cause."""
    moment = due
    while job.created - moment > NOTICEABLE:
        period, absence = history.at(moment), uptime.absence(moment, zone)
        end = min(period.until or math.inf, job.created)
        if period.status in ("invalid", "removed") and period.since is not None:
            dates = f"from {when(period.since, zone)} to {when(period.until or end, zone)}"
            problem = f" ({period.problem.rstrip('.')})" if period.problem else ""
            words = f"its file was {'invalid' if period.status == 'invalid' else 'absent'} {dates}{problem}"
        elif absence:
            words, end = absence, min(end, uptime.next_start(moment))
        elif period.status == "unseen":
            words = f"no agent had its file before {when(end, zone)}"
        else:
            end = min(end, uptime.next_stop(moment))
            is_put_off = first_allowed(period.timing, int(moment)) > moment
            words = "its catch-up had to wait for a day on which it may run" if is_put_off else HELD_UP
        yield words, end - moment
        moment = end


def _in_queue(job: JobRecord, uptime: AgentUptime, zone: ZoneInfo) -> Iterator[tuple[str, float]]:
    """What the agent recorded of the wait when it took the job."""
    for reason, seconds in reasons.load_waits(job.waits):
        absence = reason.code is Code.NO_AGENT and uptime.longest_absence(job.created, job.started or 0, zone)
        yield absence or f"it waited {_for(reason)}", seconds
