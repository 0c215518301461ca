"""Dividing a job's wait among its causes. The agent stores the answer, and `forecast` works it out the same way."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tasktree.planner.admission import LANE_LIMIT, AdmissionJob
from tasktree.text.reasons import Code, Reason, Wait

NOTICEABLE = 2.0
"""A wait of more than this many seconds is given a reason."""
_MOST_CAUSES = 3


class OtherRun(NamedTuple):
    """Another job that ran during the wait."""

    job: AdmissionJob
    handle: str
    name: str
    server: str
    """Casefolded."""
    start: float
    end: float


class Outage(NamedTuple):
    """A time in which the server could start nothing."""

    reason: Reason
    start: float
    end: float


def causes(
    job: AdmissionJob,
    server: str,
    waited: tuple[float, float],
    runs: Iterable[OtherRun],
    outages: Iterable[Outage] = (),
    unblocked: float | None = None,
) -> list[Wait]:
    """What a job waited for between two moments, the longest first. Each second is counted once.

    A cause names the job that stood in the way for longest. `runs` may leave out short jobs: their time goes to
    the series, mutex or pool until `unblocked`, and after that to the sync lane or the workers.
    """
    since, until = waited
    spans: dict[Code, list[tuple[float, float, OtherRun]]] = {}
    for run in runs:
        code = _conflict(job, run, server)
        end = min(run.end, run.start + LANE_LIMIT) if code is Code.SYNC else run.end
        if code and (start := max(run.start, since)) < (end := min(end, until)):
            spans.setdefault(code, []).append((start, end, run))
    unexplained = [waited]
    found: dict[Code, Wait] = {}

    def count(reason: Reason, seconds: float) -> None:
        if seconds > 0:
            before = found.get(reason.code, Wait(reason, 0))
            found[reason.code] = Wait(before.reason, before.seconds + seconds)

    def count_runs(code: Code, limit: float = until) -> None:
        own = spans.get(code, [])
        if seconds := sum(_take(unexplained, start, min(end, limit)) for start, end, _ in own):
            longest = max(own, key=lambda span: span[1] - span[0])[2]
            count(reason_for(job, code, {"job": longest.handle, "name": longest.name}), seconds)

    count_runs(Code.ITSELF)
    count_runs(Code.MUTEX)
    for outage in outages:
        if job.pinned or outage.reason.code is not Code.SERVER:
            count(outage.reason, _take(unexplained, outage.start, outage.end))
    # After `unblocked` the pool had room, so it is no cause.
    count_runs(Code.POOL, since if unblocked is None else unblocked)
    count_runs(Code.SYNC)
    if unblocked is not None and (job.mutex or job.pool or job.serial):
        code = Code.MUTEX if job.mutex else Code.POOL if job.pool else Code.ITSELF
        count(reason_for(job, code, {}), _take(unexplained, since, unblocked))
    count_runs(Code.WORKER)
    count(Reason(Code.SYNC if job.sync else Code.WORKER, {}), _take(unexplained, since, until))
    longest_first = sorted(found.values(), key=lambda wait: -wait.seconds)
    return longest_first[:1] + [wait for wait in longest_first[1:_MOST_CAUSES] if wait.seconds > NOTICEABLE]


def _conflict(job: AdmissionJob, run: OtherRun, server: str) -> Code | None:
    other = run.job
    if other.id == job.id:
        return None
    if job.serial and (other.series, other.slot) == (job.series, job.slot):
        return Code.ITSELF
    if job.mutex and other.mutex == job.mutex:
        return Code.MUTEX
    if job.pool and other.pool == job.pool:
        return Code.POOL
    if run.server != server:
        return None
    return Code.SYNC if job.sync and other.sync else Code.WORKER


def reason_for(job: AdmissionJob, code: Code, facts: dict[str, str]) -> Reason:
    """The reason for a wait, with the name of the mutex or pool if it is for one."""
    names = {Code.MUTEX: {"mutex": job.mutex}, Code.POOL: {"pool": job.pool}}
    return Reason(code, {**facts, **names.get(code, {})})


def _take(periods: list[tuple[float, float]], start: float, end: float) -> float:
    """Cut the time from `start` to `end` out of the periods. Returns how many seconds they had in it."""
    seconds = 0.0
    for first, last in periods.copy():
        if (overlap := min(last, end) - max(first, start)) > 0:
            seconds += overlap
            periods.remove((first, last))
            periods += [part for part in ((first, start), (end, last)) if part[0] < part[1]]
    return seconds
