"""Why a step waits or was skipped, followed up its chain to the first cause."""

from __future__ import annotations

from zoneinfo import ZoneInfo

from tasktree.insight.why.explanation import Explanation, ExplanationKind
from tasktree.insight.why.jobs import obstacle_of
from tasktree.scheduling.availability import Availability
from tasktree.scheduling.endings.upstream import shown_name
from tasktree.store.active import links
from tasktree.store.database import Transaction
from tasktree.store.finished import history
from tasktree.store.records import JobRecord, Stage, id_of
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason
from tasktree.text.timewords import when

_MOST_NAMED = 6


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
    else:
        state = (
            "is queued" if job.stage == Stage.UPSTREAM else f"is queued, {obstacle_of(job, available, zone)}"
        )
    way = ", which waits for ".join(_shortened(names))
    text = f"Job {step.handle} is queued, waiting for {way}, whose job {job.handle} {state}."
    return Explanation(ExplanationKind.UPSTREAM, text, job.handle, step.due)


def _between(tx: Transaction, reason: Reason, first: Reason) -> list[str]:
    """The steps that were skipped on the way from the first cause, the nearest first."""
    names: list[str] = []
    while reason != first and reason.code is Code.UPSTREAM and "cause" in reason.facts:
        names.append(reason.facts["upstream"])
        job = history.get(tx, id_of(reason.facts.get("job", "")) or 0)
        if job is None or job.cause is None:
            break
        reason = reasons.load(job.cause)
    return _shortened(names)


def _shortened(names: list[str]) -> list[str]:
    if len(names) <= _MOST_NAMED:
        return names
    return [*names[: _MOST_NAMED - 2], f"each of {len(names) - _MOST_NAMED + 1} more steps", names[-1]]
