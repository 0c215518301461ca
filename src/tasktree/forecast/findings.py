"""What the coming period will bring, and what in it deserves attention."""

from __future__ import annotations

import enum
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tasktree.forecast.deadlines import Delays, Miss, Misses
from tasktree.forecast.queue_model import SimulatedRun
from tasktree.forecast.simulation import Simulation, Skipped
from tasktree.planner import SkipReason
from tasktree.settings import Settings
from tasktree.store.records import Outcome
from tasktree.tasks.schedule import Schedule
from tasktree.text.reasons import Code, Reason
from tasktree.text.timewords import counted, lasting, when

MOST_RUNS = 500_000
_NOTICEABLE = 1.0
_MOST_EXPLAINED = 2000
"""With more delayed runs than this, a cause is worked out only for the longest wait of each finding."""

_SKIPS = {
    SkipReason.MISSED: "missed while no agent runs",
    SkipReason.OVERLAP: "skipped because the job before is still running or queued",
    SkipReason.HOLIDAY: "skipped for a holiday",
    SkipReason.DISABLED: "passed over from the time it was disabled",
    SkipReason.UPSTREAM: "skipped because a schedule before it does not succeed or has no job",
}
_WAITED_TOGETHER = "missed because the wait of a later run ends at the same time"
_STOPS = {
    Outcome.CANCELLED: "replaced by the next occurrence",
    Outcome.INTERRUPTED: "interrupted by the outage",
}


class FindingKind(enum.StrEnum):
    """The gravest first."""

    INVALID = "invalid"
    DEADLINE = "deadline"
    STOPPED = "stopped"
    SKIPPED = "skipped"
    LATE = "late"
    COLLISION = "collision"  # It waits for another, but too briefly to count as late.


class Finding(NamedTuple):
    """All the trouble of one kind and cause that a schedule has."""

    kind: FindingKind
    schedule: Schedule
    text: str
    runs: int
    first: float | None
    """The due time of the first run concerned."""
    delay: float | None = None
    """The longest wait, in seconds. For `deadline`, the most by which a run ends too late."""


class Forecast(NamedTuple):
    start: float
    until: float
    """Earlier than was asked for if it is `cut_short`."""
    cut_short: bool
    outage: tuple[int, int] | None
    runs: list[SimulatedRun]
    """In the order in which they are queued, those that are active now first."""
    skips: list[Skipped]
    findings: list[Finding]
    notes: list[str]
    """What a reader must know to judge it."""
    chain_ends: list[SimulatedRun]
    """The next run of each step that no other runs after."""
    misses: list[Miss]
    """The runs that miss their deadlines."""


def make(
    simulation: Simulation,
    settings: Settings,
    invalid: Sequence[Schedule],
    seconds: float,
    outage: tuple[int, int] | None,
    progress: Callable[[float], object] | None,
) -> Forecast:
    start = simulation.start
    until = simulation.play(start + seconds, outage, MOST_RUNS, progress)
    cut_short = until < start + seconds
    model = Misses(simulation, until, outage)
    misses = list(model)
    findings = [
        *of_deadlines(model, misses),
        *(Finding(FindingKind.INVALID, each, f"will not run: {each.error}", 0, None) for each in invalid),
        *_of_skips(simulation.skips),
        *_of_runs(simulation, until, settings.late_after, outage),
    ]
    gravity = list(FindingKind)
    findings.sort(
        key=lambda each: (gravity.index(each.kind), -(each.delay or 0), -each.runs, each.schedule.path)
    )
    notes = []
    if cut_short:
        busiest = _busiest(simulation)
        notes.append(
            f"Cut short at {when(until, settings.time_zone)}, at the limit of {MOST_RUNS:,} occurrences"
            f"{f'; {busiest} has the most' if busiest else ''}. Nothing later is shown."
        )
    if drained := sorted(simulation.drained & simulation.servers.keys()):
        notes.append(f"Drained, and so taking no jobs: {', '.join(drained)}.")
    if not simulation.plans:
        notes.append("Scheduling is turned off: the config's frequency is 00:00:00.")
    if unmeasured := {run.schedule.key for run in simulation.runs} - simulation.durations.keys():
        notes.append(
            f"No duration is on record for {counted(len(unmeasured), 'schedule')}, so those runs count as instant."
        )
    runs, skips, chain_ends = simulation.runs, simulation.skips, _chain_ends(simulation)
    return Forecast(start, until, cut_short, outage, runs, skips, findings, notes, chain_ends, misses)


def _chain_ends(simulation: Simulation) -> list[SimulatedRun]:
    wanted, found = set(simulation.last_steps), []
    for run in simulation.runs:
        if not wanted:
            break
        if run.schedule.key in wanted and run.end is not None and not run.stopped:
            wanted.remove(run.schedule.key)
            found.append(run)
    return sorted(found, key=lambda run: run.end or 0)


def _busiest(simulation: Simulation) -> str | None:
    counts = Counter(run.schedule.name for run in simulation.runs)
    for skip in simulation.skips:
        counts[skip.schedule.name] += skip.count
    return max(counts, key=counts.__getitem__, default=None)


def of_deadlines(model: Misses, misses: Iterable[Miss]) -> Iterator[Finding]:
    """One finding for each schedule, which explains its first miss."""
    groups: dict[str, list[Miss]] = {}
    for miss in misses:
        groups.setdefault(miss.schedule.key, []).append(miss)
    for group in groups.values():
        first, count = min(group, key=lambda miss: miss.due), sum(miss.runs for miss in group)
        text = model.words(first)
        text = f"{count:,} runs miss their deadline; the first {text}" if count > 1 else f"1 run {text}"
        most = max((miss.late_by for miss in group if miss.late_by < math.inf), default=None)
        yield Finding(FindingKind.DEADLINE, first.schedule, text, count, first.due, most)


def _of_skips(skips: Sequence[Skipped]) -> Iterator[Finding]:
    groups: dict[tuple[str, str], list[Skipped]] = {}
    for skip in skips:
        words = (
            _WAITED_TOGETHER if skip.after_wait and skip.reason is SkipReason.MISSED else _SKIPS[skip.reason]
        )
        groups.setdefault((skip.schedule.key, words), []).append(skip)
    for (_, words), group in groups.items():
        count = sum(skip.count for skip in group)
        text = f"{counted(count, 'run')} {words}"
        yield Finding(FindingKind.SKIPPED, group[0].schedule, text, count, group[0].first)


def _of_runs(
    simulation: Simulation, until: float, late_after: int, outage: tuple[int, int] | None
) -> Iterator[Finding]:
    def delay(run: SimulatedRun) -> float:
        return (until if run.start is None else run.start) - run.wanted

    stopped: dict[tuple[str, str], list[SimulatedRun]] = {}
    waiting = []
    for run in simulation.runs:
        if run.stopped:
            words = (
                "cancelled for not beginning within its Expires" if run.has_expired else _STOPS[run.stopped]
            )
            stopped.setdefault((run.schedule.key, words), []).append(run)
        is_ahead = not run.stopped if run.start is None else run.start >= simulation.start
        if is_ahead and run.attempt == 1 and delay(run) >= _NOTICEABLE:
            waiting.append(run)
    for (_, words), runs in stopped.items():
        text = f"{counted(len(runs), 'run')} {words}"
        yield Finding(FindingKind.STOPPED, runs[0].schedule, text, len(runs), runs[0].due)
    if not waiting:
        return
    delays = Delays(simulation, outage)
    explains_each = len(waiting) <= _MOST_EXPLAINED
    groups: dict[tuple[str, bool, bool, Code | None], list[SimulatedRun]] = {}
    for run in waiting:
        is_late, starts = delay(run) > late_after, run.start is not None
        # A short wait is a collision, unless the run was already due and starts as soon as the forecast begins.
        if is_late or (run.start is not None and run.start > simulation.start):
            code = delays.main_cause(run).code if starts and explains_each else None
            groups.setdefault((run.schedule.key, is_late, starts, code), []).append(run)
    for (_, is_late, starts, _), runs in groups.items():
        worst = max(runs, key=delay)
        reason = delays.main_cause(worst) if starts else None
        if is_late or (reason and reason.code is not Code.NO_AGENT):
            cause = _cause(worst, reason) if reason else simulation.why_it_never_starts(worst)
            if reason and runs[1:] and not explains_each:
                cause = f"the worst of them {cause}"
            by = f"{'up to ' if runs[1:] else ''}{lasting(delay(worst))}"
            text = f"{counted(len(runs), 'run')} {by} late, {cause}"
            kind = FindingKind.LATE if is_late else FindingKind.COLLISION
            yield Finding(kind, worst.schedule, text, len(runs), runs[0].due, delay(worst))


def _cause(run: SimulatedRun, reason: Reason) -> str:
    other = reason.facts.get("name")
    return {
        Code.ITSELF: "behind its own earlier job",
        Code.MUTEX: f"waiting for the mutex {run.mutex}, held by {other or 'other jobs'}",
        Code.POOL: f"waiting for a place in the pool {run.pool}, used by {other or 'other jobs'}",
        Code.SYNC: f"behind the sync job {other}" if other else "behind other sync jobs",
        Code.WORKER: "waiting for a free worker"
        + (f", with {other} among the running jobs" if other else ""),
        Code.TASK: "waiting for a place within its Concurrency",
        Code.NO_AGENT: "held back while no agent runs",
    }[reason.code]
