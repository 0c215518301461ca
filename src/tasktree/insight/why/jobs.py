"""What became of a job, and what it waits or waited for. For a step, that is followed up its chain."""

from __future__ import annotations

import math
from collections.abc import Iterator
from zoneinfo import ZoneInfo

from tasktree.insight.why.explanation import Explanation, ExplanationKind
from tasktree.insight.why.schedule_history import ScheduleHistory
from tasktree.planner.decide import first_allowed
from tasktree.planner.waits import NOTICEABLE
from tasktree.scheduling.availability import Availability
from tasktree.scheduling.endings.upstream import shown_name
from tasktree.scheduling.state.agent_uptime import AgentUptime
from tasktree.store import policy
from tasktree.store.active import links
from tasktree.store.database import Transaction
from tasktree.store.finished import history as job_history
from tasktree.store.records import JobRecord, Source, Stage, id_of
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason
from tasktree.text.timewords import lasting, when

HELD_UP = "the agent did not get to it in time: the machine slept, its clock jumped, or the store was away"
START_ONE = "start one with `tasktree agent`"
_MOST_NAMED = 6
_BY_HAND = {Source.MANUAL.value: " by hand", Source.BACKFILL.value: " in a backfill"}


def explain_job(
    job: JobRecord, available: Availability, uptime: AgentUptime, history: ScheduleHistory, zone: ZoneInfo
) -> Explanation:
    handle = job.handle
    if job.stage is not None and job.stage < Stage.RUNNING:
        kind, text = ExplanationKind.QUEUED, f"Job {handle} is queued, {_obstacle_of(job, available, zone)}."
    elif job.started is None:
        kind = ExplanationKind.CANCELLED
        text = f"Job {handle} was {job.outcome} before it started{_because(job)}"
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
        kind = ExplanationKind.RUNNING
        text = f"It is running as job {handle}, since {when(job.started, zone)}."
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


def _obstacle_of(job: JobRecord, available: Availability, zone: ZoneInfo) -> str:
    obstacle = available.obstacle(job)
    match obstacle:
        case Reason(Code.NO_AGENT):
            return f"but no agent is running; {START_ONE}"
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


def explain_skip(tx: Transaction, reason: Reason, due: int | None, zone: ZoneInfo) -> Explanation:
    """`reason` has the code UPSTREAM. The answer's job is the one where the chain stopped."""
    first = reason
    if "cause" in reason.facts and (inner := reasons.load(reason.facts["cause"])).code is Code.UPSTREAM:
        first = inner
    facts = first.facts
    if "at" in facts:
        outcome = str(reasons.of(Code.UPSTREAM, upstream=facts["upstream"], state=facts["state"]))
        cause = f"{outcome} at {when(facts['at'], zone)} (job {facts['job']})"
    else:
        cause = str(first)
    between = "".join(f"{name} was, because " for name in _between(tx, reason, first))
    found = Explanation(
        ExplanationKind.UPSTREAM, f"It was skipped because {between}{cause}.", facts.get("job"), due
    )
    return found.adding(f"`tasktree retry {facts['job']}` takes the chain up again." if "at" in facts else "")


def explain_wait(tx: Transaction, step: JobRecord, available: Availability, zone: ZoneInfo) -> Explanation:
    """Explain a step's wait. The answer's job is the first job of the chain that itself waits for no other."""
    names: list[str] = []
    job = step
    while job.stage == Stage.UPSTREAM:
        own = links.of_steps(tx, [job.id])
        known = links.records(tx, (link.upstream for link in own))
        awaited = [
            link._replace(name=shown_name(link.name, known[link.upstream]))
            for link in own
            if link.upstream in known and known[link.upstream].stage is not None
        ]
        if not awaited:
            break
        if job is step and (others := {link.name for link in awaited} - {awaited[0].name}):
            names.append(" and ".join([*sorted(others), f"for {awaited[0].name}"]))
        else:
            names.append(awaited[0].name)
        job = known[awaited[0].upstream]
    if job.started is not None:
        state = f"has been running since {when(job.started, zone)}"
    elif job.stage == Stage.DELAYED and job.attempt > 1:
        state = f"will make attempt {job.attempt} at {when(job.ready_at, zone)}"
    elif job.stage == Stage.UPSTREAM:
        state = "is queued"
    else:
        state = f"is queued, {_obstacle_of(job, available, zone)}"
    way = ", which waits for ".join(_shortened(names))
    text = f"Job {step.handle} is queued, waiting for {way}, whose job {job.handle} {state}."
    return Explanation(ExplanationKind.UPSTREAM, text, job.handle, step.due)


def _between(tx: Transaction, reason: Reason, first: Reason) -> list[str]:
    """The steps that were skipped on the way from the first cause, the nearest first."""
    names: list[str] = []
    while reason != first and reason.code is Code.UPSTREAM and "cause" in reason.facts:
        names.append(reason.facts["upstream"])
        job = job_history.get(tx, id_of(reason.facts.get("job", "")) or 0)
        if job is None or job.cause is None:
            break
        reason = reasons.load(job.cause)
    return _shortened(names)


def _shortened(names: list[str]) -> list[str]:
    if len(names) <= _MOST_NAMED:
        return names
    return [*names[: _MOST_NAMED - 2], f"each of {len(names) - _MOST_NAMED + 1} more steps", names[-1]]
