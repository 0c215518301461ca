"""Holding the store's records against what the commands wrote down. Pure: evidence in, findings out."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from tasktree.store.records import JobRecord

CONSUMER = "consumer"
"""The schedule that works through the work items."""
MUTEX = "mutex"
"""How the names of the schedules that share a mutex begin."""
POOL, POOL_SIZE = "pool", 2
"""Likewise for a pool, and its size."""


class Expected(NamedTuple):
    """Of one schedule."""

    every: int
    is_interval: bool
    since: float
    """A moment by which its occurrences had begun."""
    outcome: str = "succeeded"
    after: tuple[str, ...] = ()
    follows: bool = False
    """Whether it takes its due times from the schedules in `after`."""


@dataclass
class Allowances:
    """What the faults that were caused may cost, within the guarantees."""

    deaths: bool = False
    """Jobs may be interrupted or lose their worker, and work items may be delivered again."""
    outage: bool = False
    """A farm's server that cannot renew its lease ends the jobs that hold a mutex, a place in a pool or work items.
    Those items may be delivered again."""
    disables: bool = False
    """Jobs may be cancelled because their schedule was switched off."""
    rewinds: int = 0
    """How often the clock was set back."""


@dataclass
class Evidence:
    """Taken once all work has had its time to finish and the agents have stopped."""

    schedules: dict[str, Expected]
    until: float
    """A moment up to which every schedule was planned."""
    notes: list[dict]
    jobs: list[JobRecord]
    """In the order of their creation."""
    items: dict[int, str]
    """The state of each work item that is left."""
    allowed: Allowances = field(default_factory=Allowances)

    def noted(self, what):
        return [note for note in self.notes if note["what"] == what]


def check(evidence):
    """Each breach of a promise, as a sentence that begins with its kind."""
    checks = _double_runs, _occurrences, _outcomes, _accepted_jobs, _work_items, _item_holders, _mutex, _pool
    return [finding for each in (*checks, _one_name, _steps) for finding in each(evidence)]


def _double_runs(evidence):
    begun = evidence.noted("begin")
    for (name, handle, attempt), count in Counter(
        (n["name"], n["handle"], n["attempt"]) for n in begun
    ).items():
        if count > 1:
            yield f"twice: attempt {attempt} of {name} (job {handle}) began {count} times"
    handles = defaultdict(set)
    for note in begun:
        if "due" in note:
            handles[note["name"], note["due"]].add(note["handle"])
    for (name, due), jobs in handles.items():
        # An interval counts on from a clock that was set back, and so comes to the same times again.
        if len(jobs) > 1 + evidence.allowed.rewinds * evidence.schedules[name].is_interval:
            yield f"twice: {name} ran for {due} as the jobs {', '.join(sorted(jobs))}"


def _occurrences(evidence):
    """A schedule's records must follow one another with no gap and no overlap, from its start to the end."""
    records = defaultdict(list)
    for job in evidence.jobs:
        records[job.name].append(job)
    for name, (every, _, since, *_) in evidence.schedules.items():
        rewinds, following = evidence.allowed.rewinds, None
        for job in records[name]:
            last = job.last_due or job.due
            if following is None and job.due > since + every:
                yield f"unaccounted: {name} has no record from {since:.0f} to {job.due}"
            elif following is not None and job.due > following:
                yield f"unaccounted: {name} has no record from {following} to {job.due - every}"
            elif following is not None and job.due < following and (rewinds := rewinds - 1) < 0:
                yield f"twice: {name} has a second record for {job.due} (job {job.handle})"
            if job.skips and (job.skips - 1) * every != last - job.due:
                yield f"unaccounted: {name} counts {job.skips} skips from {job.due} to {last} ({job.reason})"
            following = last + every
        if following is None or following < evidence.until - 1:
            yield f"unaccounted: {name} has no record from {following or since:.0f} to {evidence.until:.0f}"


def _outcomes(evidence):
    by_handle = {job.handle: job for job in evidence.jobs}
    for note in evidence.noted("begin"):
        job = by_handle.get(note["handle"])
        if not job or job.attempt < note["attempt"] or (job.name, job.due) != (note["name"], note.get("due")):
            yield f"unaccounted: {note['name']} ran as job {note['handle']}, which the store does not show"
    begun, ended = ({(n["handle"], n["attempt"]) for n in evidence.noted(what)} for what in ("begin", "end"))
    asked_to_cancel = {note["handle"] for note in evidence.noted("cancelling")}
    for handle, job in by_handle.items():
        named = f"{job.name} (job {handle})"
        expected = evidence.schedules.get(job.name)
        if job.stage is not None:
            yield f"stuck: {named} is still at stage {job.stage}"
        elif job.outcome != "succeeded" and not job.reason:
            yield f"silent: {named} is {job.outcome}, with no reason"
        elif job.outcome == "succeeded":
            if job.name != CONSUMER and (handle, job.attempt) not in ended:
                yield f"lost: {named} is said to have succeeded, but never got to its end"
        elif job.outcome == "cancelled" and (
            handle in asked_to_cancel or (evidence.allowed.disables and job.code == "schedule_disabled")
        ):
            if job.started is None and (handle, job.attempt) in begun:
                yield f"unaccounted: {named} ran, but is said to have been cancelled before it began"
        elif expected and job.outcome == expected.outcome and not died(job):
            if (handle, job.attempt) not in begun:
                yield f"lost: {named} failed without having begun: {job.reason}"
        elif (
            job.outcome != "skipped" and job.category != "misbehaving" and not _excused(job, evidence.allowed)
        ):
            yield f"harmed: {named} is {job.outcome}: {job.reason}"


def died(job):
    return job.outcome == "interrupted" or job.code == "worker_died" or "SIGKILL" in (job.reason or "")


def _excused(job, allowed):
    needs_the_store = job.name == CONSUMER or ((job.mutex or job.pool) and job.outcome == "interrupted")
    return (allowed.deaths and died(job)) or (allowed.outage and needs_the_store)


def _accepted_jobs(evidence):
    outcomes = {job.handle: job.outcome for job in evidence.jobs}
    for note in evidence.noted("accepted job"):
        if (handle := note["handle"]) not in outcomes:
            yield f"lost: job {handle} was accepted, and is not in the store"
        elif note["insists"] and outcomes[handle] not in ("succeeded", None):
            yield f"lost: job {handle} had retries to spare, and is {outcomes[handle]}"


def _work_items(evidence):
    deliveries = Counter(note["item"] for note in evidence.noted("delivered"))
    may_repeat = evidence.allowed.deaths or evidence.allowed.outage
    for item in (note["item"] for note in evidence.noted("accepted item")):
        if not deliveries[item] and item not in evidence.items:
            yield f"lost: work item {item} was accepted, and never delivered"
        elif deliveries[item] > 1 and not may_repeat:
            yield f"twice: work item {item} was delivered {deliveries[item]} times, though nothing died"
    for item, state in evidence.items.items():
        if not (state == "set_aside" and evidence.allowed.deaths):
            yield f"stuck: work item {item} is still {state}"


def _item_holders(evidence):
    """Whoever finishes an item must be the last who began it."""
    holders = {}
    for note in evidence.notes:
        if note["what"] == "taken":
            holders[note["item"]] = note["pid"]
        elif note["what"] == "delivered" and holders.get(note["item"]) != note.get("pid"):
            yield f"together: work item {note['item']} was with two jobs at once"


def _mutex(evidence):
    """Whoever ends must be the last who began. One that was killed never ends."""
    holder = None
    for note in evidence.notes:
        if note.get("name", "").startswith(MUTEX):
            if note["what"] == "begin":
                holder = note["handle"]
            elif holder != note["handle"]:
                yield f"together: the jobs {holder} and {note['handle']} share a mutex"


def _pool(evidence):
    """Jobs that were killed are left out, since it is not known when they ended."""
    ended = {(note["handle"], note["attempt"]) for note in evidence.noted("end")}
    running = set()
    for note in evidence.notes:
        if note.get("name", "").startswith(POOL) and (attempt := (note["handle"], note["attempt"])) in ended:
            running.add(attempt) if note["what"] == "begin" else running.discard(attempt)
            if len(running) > POOL_SIZE:
                yield f"together: {len(running)} jobs are in a pool of {POOL_SIZE} with job {note['handle']}"


def _one_name(evidence):
    """Jobs from code that have one name take turns. Those that were taken for dead may have run on."""
    succeeded = {(job.handle, job.attempt) for job in evidence.jobs if job.outcome == "succeeded"}
    running = {}
    for note in evidence.notes:
        if "due" not in note and (note.get("handle"), note.get("attempt")) in succeeded:
            if note["what"] == "begin" and (other := running.get(note["name"])):
                yield f"together: the jobs {other} and {note['handle']} are both called {note['name']}"
            running[note["name"]] = note["handle"] if note["what"] == "begin" else None


def _steps(evidence):
    """A step begins only after the end of a job of each schedule before it: for a follower, the one with its due."""
    ended = {}
    for note in evidence.notes:
        expected = evidence.schedules.get(note.get("name"))
        if note["what"] == "end" and "due" in note:
            ended[note["name"], note["handle"]] = note["due"]
        elif note["what"] == "begin" and expected:
            for name in expected.after:
                due = ended.get((name, note["after"].get(name)))
                if due is None or (expected.follows and due != note["due"]):
                    yield f"early: {note['name']} began for {note['due']} before {name} had succeeded"
