"""The trouble of schedules with a `Finish by`: `at_risk` before a run's deadline, and `overdue` after it."""

from __future__ import annotations

import contextlib
import math
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from tasktree.forecast.deadlines import Misses, time_words
from tasktree.forecast.durations import UsualDurations
from tasktree.forecast.queue_model import SimulatedRun
from tasktree.forecast.simulation import Simulation
from tasktree.host import clock
from tasktree.planner import outlook
from tasktree.scheduling.availability import Availability
from tasktree.scheduling.endings import judging
from tasktree.scheduling.state.schedule_state import ScheduleState, first_unplanned, states_of, with_due_times
from tasktree.settings import Settings
from tasktree.store.active import queue
from tasktree.store.database import Store, Transaction
from tasktree.store.finished import verdicts
from tasktree.store.finished.verdicts import Judgement
from tasktree.store.records import JobRecord, Outcome, Stage
from tasktree.tasks import cycles
from tasktree.tasks.schedule import Schedule
from tasktree.text.reasons import Code
from tasktree.text.timewords import counted, lasting
from tasktree.trouble.jobs import has_slot
from tasktree.trouble.model import Trouble, TroubleKind
from tasktree.trouble.schedules import ScheduleIndex

T = TypeVar("T")

_PAST_THE_DEADLINE = 86400
"""The model looks this far past the last deadline for the time at which a late run ends."""
_MOST_RUNS = 100_000
_LEAST_OVERRUN = 60
_OWED_AT_EACH_END = 15
"""Of a schedule that nobody attends to, only so many of the oldest and of the newest owed runs are read."""
_SAVED_UP = 20.0
"""A `_Paced` that has been idle may use the processor time that it has saved over at most this many seconds."""

_Expected = dict[tuple[str, int], dict[str, str]]
"""By schedule key and due time, and then by slot: what will happen to a run that the model finds too late."""


class _Paced(Generic[T]):
    """Runs some work only as often as fits in a share of one core, and returns its last result in between."""

    def __init__(self, share: float | None) -> None:
        self._share = share
        self._last: T | None = None
        self._again_at = -math.inf
        self._began = 0.0

    def result(self, work: Callable[[], T]) -> T:
        if self._share is None:
            return work()
        if self._last is None or clock.monotonic() >= self._again_at:
            self._began = clock.thread_cpu()
            self._last = work()
            start = max(self._again_at, clock.monotonic() - _SAVED_UP)
            self._again_at = start + (clock.thread_cpu() - self._began) / self._share
        return self._last

    @contextlib.contextmanager
    def apart(self) -> Iterator[None]:
        """Leave the time spent in this block out of the count, since another `_Paced` counts it."""
        began = clock.thread_cpu()
        yield
        self._began += clock.thread_cpu() - began


class _OpenRun(NamedTuple):
    """A run that has a deadline and has not succeeded."""

    state: ScheduleState
    due: int
    deadline: int
    job: JobRecord | None
    """None if no agent has dealt with the occurrence yet."""
    obstacle: str | None = None
    """Why it cannot run, if that is known without the model."""
    is_sample: bool = False
    """Whether its schedule owes further runs, which were not read."""


class DeadlineWatch:
    def __init__(self, share: float | None = None) -> None:
        """`share` is the part of one core that it may use. On a large site it then looks less often."""
        self._entries = _Paced[list[Trouble]](share and share / 2)
        self._model = _Paced[_Expected](share and share / 2)
        self._durations = UsualDurations()

    def find(
        self, store: Store, tx: Transaction, settings: Settings, index: ScheduleIndex, up: Availability
    ) -> list[Trouble]:
        """For each schedule, at most one entry of each kind."""
        if not index.with_deadline:
            return []
        return self._entries.result(lambda: self._find(store, tx, settings, index, up))

    def _find(
        self, store: Store, tx: Transaction, settings: Settings, index: ScheduleIndex, up: Availability
    ) -> list[Trouble]:
        present = index.snapshot()
        concerned = _with_upstream([each for each in present.values() if each.finish_by], present)
        states = {each.schedule.key: each for each in states_of(store, tx, concerned, present)}
        runs = [
            run
            for run in _open_runs(tx, states, planning=settings.frequency > 0)
            if not run.job or has_slot(run.state.schedule, run.job.slot, settings, up)
        ]
        expected: _Expected = {}
        if under_way := [run.deadline for run in runs if not (run.obstacle or (run.job and run.job.outcome))]:
            until = max(*under_way, tx.now) + _PAST_THE_DEADLINE
            with self._entries.apart():
                expected = self._model.result(
                    lambda: _expected(store, tx, settings, present, until, self._durations)
                )
        by_key: dict[str, list[_OpenRun]] = {}
        for run in sorted(runs, key=lambda run: run.due):
            by_key.setdefault(run.state.schedule.key, []).append(run)
        return [entry for own in by_key.values() for entry in _entries(tx, own, states, expected)]


def _with_upstream(some: Iterable[Schedule], present: Mapping[str, Schedule]) -> list[Schedule]:
    def before(key: str) -> list[str]:
        return [each for each in present[key].upstream_keys if each in present]

    return [present[key] for key in cycles.reached((each.key for each in some), before)]


def _open_runs(tx: Transaction, states: Mapping[str, ScheduleState], *, planning: bool) -> Iterator[_OpenRun]:
    watched = [
        each for each in states.values() if each.schedule.finish_by and each.situation.at(tx.now).enabled
    ]
    by_series = {each.series: each for each in watched if each.series}
    owed, have_more = verdicts.first_and_last_owed(tx, by_series, _OWED_AT_EACH_END)
    for job in queue.scheduled_in(tx, by_series) + owed:
        # A run that was covered or dismissed has no deadline any more, even if a person runs it again.
        is_settled = job.judgement in (Judgement.COVERED, Judgement.DISMISSED)
        if job.due and job.series in by_series and not is_settled and (deadline := judging.deadline_of(job)):
            yield _OpenRun(by_series[job.series], job.due, deadline, job, is_sample=job.series in have_more)
    schedules = {key: each.schedule for key, each in states.items()}
    for state in watched if planning else ():
        if (due := first_unplanned(state, states, tx.now)) is not None:
            chain = _with_upstream([state.schedule], schedules)
            situations = [states[each.key].situation.at(tx.now) for each in chain]
            if all(each.enabled and each.has_work for each in situations):
                invalid = next((f"{each.title} is invalid" for each in chain if each.error), None)
                assert state.schedule.finish_by
                deadline = state.schedule.finish_by.after(due, state.schedule.zone)
                yield _OpenRun(state, due, deadline, None, invalid)


def _expected(
    store: Store,
    tx: Transaction,
    settings: Settings,
    present: Mapping[str, Schedule],
    until: float,
    durations: UsualDurations,
) -> _Expected:
    states = states_of(store, tx, [*present.values()], present)
    simulation = Simulation(store, tx, settings, states, durations)
    misses = Misses(simulation, simulation.play(until, None, _MOST_RUNS, None, only_deadlines=True))
    found: _Expected = {}
    for miss in misses:
        # The model ends an overlong job at once, so an end that is not in the future is no prediction.
        if miss.due <= tx.now and miss.deadline + miss.late_by > tx.now:
            found.setdefault((miss.schedule.key, miss.due), {})[miss.slot] = misses.words(miss)
    for run in simulation.runs:
        if words := _overrun(run, tx.now):
            found.setdefault((run.schedule.key, int(run.due)), {}).setdefault(run.slot, words)
    return found


def _overrun(run: SimulatedRun, now: float) -> str | None:
    """The words for a running job that is further over its usual time than it has time left. The model misses those."""
    usual, deadline = run.work.seconds, run.deadline
    if not (usual and deadline and run.start is not None and run.start < now < deadline):
        return None
    if now - run.start - usual < max(deadline - now, _LEAST_OVERRUN):
        return None
    return (
        f"may miss its deadline of {time_words(deadline, run.schedule, now)}, because it began at "
        f"{time_words(run.start // 60 * 60, run.schedule, now)} and usually takes {lasting(usual)}"
    )


def _entries(
    tx: Transaction, runs: Sequence[_OpenRun], states: Mapping[str, ScheduleState], expected: _Expected
) -> Iterator[Trouble]:
    """The `overdue` and `at_risk` entries of one schedule. `runs` are its runs, oldest first."""
    schedule, now = runs[0].state.schedule, tx.now

    def outcome(run: _OpenRun) -> str | None:
        by_slot = expected.get((schedule.key, run.due), {})
        if run.job is None:
            return next(iter(by_slot.values()), None)
        return None if run.job.outcome else by_slot.get(run.job.slot)

    if late := [run for run in runs if run.deadline <= now]:
        run, deadline = late[0], time_words(late[0].deadline, schedule, now)
        sentences = [f"{_name(run)} is overdue: it had to succeed by {deadline}, and {_state_of(run)}."]
        if (words := outcome(run)) and words.startswith("will end"):
            sentences.append(f"It {words}.")
        if more := len({each.due for each in late}) - 1:
            least = (
                "At least " if any(each.is_sample or (each.job and each.job.skips) for each in late) else ""
            )
            sentences.append(
                f"{least}{counted(more, 'later run')} {'is' if more == 1 else 'are'} overdue too."
            )
        if to_retry := _to_retry(tx, run, states):
            first, typed = shlex.quote(to_retry.typed_name), shlex.quote(schedule.typed_name)
            remedy = f"`tasktree retry {first}` makes up for it, and `tasktree dismiss {typed}` lets it go."
            sentences[-1] = f"{sentences[-1][:-1]}; {remedy}"
        yield _entry(TroubleKind.OVERDUE, " ".join(sentences), run, run.deadline, to_retry)
    for run in (each for each in runs if each.deadline > now):
        if run.obstacle or _is_lost(run, runs, states, now):
            words = f"will miss its deadline of {time_words(run.deadline, schedule, now)}: {_state_of(run)}"
        elif not (words := outcome(run)):
            continue
        yield _entry(TroubleKind.AT_RISK, f"{_name(run)} {words}.", run, None, _to_retry(tx, run, states))
        return


def _to_retry(tx: Transaction, run: _OpenRun, states: Mapping[str, ScheduleState]) -> Schedule | None:
    if not (run.job and run.job.outcome):
        return None
    owed = [each.series for each in judging.records_before(tx, run.job) if verdicts.is_owed(each)]
    first = (each.schedule for each in states.values() if owed and each.series == owed[-1])
    return next(first, run.state.schedule)


def _is_lost(
    run: _OpenRun, runs: Sequence[_OpenRun], states: Mapping[str, ScheduleState], now: float
) -> bool:
    """Whether a skipped or cancelled run is sure to miss its deadline, because no later run can cover it in time."""
    job = run.job
    if not (job and job.outcome in (Outcome.SKIPPED, Outcome.CANCELLED)):
        return False
    if judging.can_be_covered(job) and any(
        each.job and not each.job.outcome and each.job.slot == job.slot and each.due > run.due
        for each in runs
    ):
        return False  # The model judges that later run.
    if judging.first_code(job) is Code.UPSTREAM or not judging.can_be_covered(job):
        return True
    schedule, _, cursor, situation = with_due_times(run.state, states)
    return (outlook(schedule.timing, cursor, now, situation).next_run or math.inf) >= run.deadline


def _state_of(run: _OpenRun) -> str:
    job = run.job
    if job is None:
        return run.obstacle or "no agent has started it"
    if job.outcome is None:
        if job.stage == Stage.UPSTREAM:
            return f"it still waits for {' and '.join(run.state.schedule.after)}"
        return f"job {job.handle} is still {'running' if job.stage == Stage.RUNNING else 'queued'}"
    cause = (job.reason or job.outcome).rstrip(".")
    if job.outcome == Outcome.CANCELLED:
        return f"it was cancelled ({cause})"
    return f"it did not run ({cause})" if job.outcome == Outcome.SKIPPED else f"it failed ({cause})"


def _name(run: _OpenRun) -> str:
    title = run.state.schedule.label
    return f"{title} ({run.job.slot})" if run.job and run.job.slot else title


def _entry(
    kind: TroubleKind, message: str, run: _OpenRun, since: float | None, to_retry: Schedule | None
) -> Trouble:
    schedule, series, *_ = run.state
    job_id, slot = run.job and run.job.id, "" if series else schedule.key
    entry = Trouble(kind, message, since, schedule, job_id, series or "", slot)
    return entry._replace(name=schedule.title, deadline=run.deadline, to_retry=to_retry)
