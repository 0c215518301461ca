"""Steps that wait for their `After`, under a simulated clock. `planner.steps` decides, as it does for the agent."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from tasktree.forecast.queue_model import QueueModel, RunTemplate, SimulatedRun
from tasktree.planner import CatchUp, Cursor, Overlap, Skip, SkipReason, steps
from tasktree.planner.overlap import Arrears
from tasktree.planner.steps import UpstreamHistory, UpstreamRecord
from tasktree.scheduling.endings import upstream
from tasktree.scheduling.state.schedule_state import ScheduleState
from tasktree.store import policy
from tasktree.store.active import links
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, Outcome, Source, Stage
from tasktree.tasks.schedule import Schedule

_PASSED_OVER = SkipReason.HOLIDAY, SkipReason.OVERLAP, SkipReason.NO_WORK
_KEPT_SKIP_RANGES = 20
_NO_JOB, _NOT_NEEDED = 0, -1
"""Used in place of a job's number for a skip range: _NOT_NEEDED if it was passed over, and otherwise _NO_JOB."""


@dataclass(slots=True, eq=False)
class _Waiting:
    run: SimulatedRun
    always: bool
    missing: set[int]
    """The jobs that it still waits for."""


class StepModel:
    """Jobs are known by their numbers, which stay the same through retries."""

    def __init__(
        self,
        tx: Transaction,
        states: Sequence[ScheduleState],
        active: Sequence[JobRecord],
        queue: QueueModel,
        on_skip: Callable[[RunTemplate, Skip, bool, bool], object],
    ) -> None:
        """`on_skip` is also told whether the skip came at the end of a wait, and whether the site chose it."""
        self.skipped: set[SimulatedRun] = set()
        self._queue, self._on_skip = queue, on_skip
        self._schedules = {each.schedule.key: each.schedule for each in states}
        self._timelines: dict[str, UpstreamHistory[int]] = {}
        self._succeeded: dict[int, bool] = {_NO_JOB: False, _NOT_NEEDED: False}
        self._stand_ins: dict[int, tuple[bool, int | None]] = {_NOT_NEEDED: (True, None)}
        """For each skipped job: whether it was passed over, and the due time that makes up for it.

        Later steps inherit both.
        """
        self._chosen = {_NO_JOB, _NOT_NEEDED}
        """The jobs that were skipped by the site's choice, as for a holiday. So are the steps that wait for them."""
        self.runs: dict[int, SimulatedRun] = {}
        """The latest attempt of each job that a step may wait for."""
        self._waiters: dict[int, list[_Waiting]] = {}
        self._free: list[_Waiting] = []
        self._over: list[tuple[SimulatedRun, bool]] = []
        """Runs that have ended, each with whether another occurrence counts in its place."""
        series = {each.schedule.key: each.series for each in states}
        asked = []
        waiting = sorted(
            (job for job in active if job.stage == Stage.UPSTREAM), key=lambda job: -(job.due or 0)
        )
        waits_since = {job.series: job.due for job in waiting if job.due}
        for schedule, own, cursor, _ in states:
            for _, key in schedule.upstream:
                if key not in self._timelines:
                    self._timelines[key] = UpstreamHistory(most_skip_ranges=_KEPT_SKIP_RANGES)
                if name := series[key]:
                    first = _first_due(schedule, cursor, waits_since.get(own or "", int(tx.now)))
                    asked.append((name, first, schedule.follows))
        keys = {name: key for key, name in series.items()}
        for name, jobs in upstream.recent(tx, asked, finished=True).items():
            for job in sorted(jobs, key=lambda job: job.id):
                self._timelines[keys[name]].add(UpstreamRecord(*upstream.record_of(job)[:-1], job.id))
                self._note_outcome(job)

    def take_over(self, tx: Transaction, waiting: Sequence[tuple[JobRecord, SimulatedRun]]) -> None:
        """Take in the steps that wait now."""
        found = {job.id: _Waiting(run, job.source != Source.SCHEDULE, set()) for job, run in waiting}
        own = links.of_steps(tx, found)
        for job in links.records(tx, (link.upstream for link in own)).values():
            self._note_outcome(job)
        awaited: dict[int, list[int]] = {step: [] for step in found}
        for link in own:
            found[link.job].always |= bool(link.always)
            awaited[link.job].append(link.upstream)
        for step, numbers in awaited.items():
            found[step].run.wanted = math.inf
            self._wait(found[step], numbers)

    def note_run(self, key: str, run: SimulatedRun) -> None:
        if timeline := self._timelines.get(key):
            self.runs[run.id] = run
            due = int(run.due)
            timeline.add(UpstreamRecord(due, due, run.slot, True, False, None, run.id))

    def note_skip(self, key: str, slot: str, skip: Skip, made_up: int | None) -> None:
        if timeline := self._timelines.get(key):
            made_up = made_up if skip.reason is SkipReason.MISSED else None
            passed_over = skip.reason in _PASSED_OVER
            source = _NOT_NEEDED if passed_over else _NO_JOB
            timeline.add(UpstreamRecord(skip.first, skip.last, slot, False, passed_over, made_up, source))

    def note_lost(self, run: SimulatedRun) -> None:
        """It died with its agent, and is not tried again."""
        run.stopped = Outcome.INTERRUPTED
        self._over.append((run, False))

    def make_room(self, work: RunTemplate, catch_up: CatchUp, now: float) -> Arrears | None:
        """Skip the waiting runs that a new occurrence displaces, and return the `Arrears` that it gets."""
        if not (slot_jobs := work.track.slot_jobs()):
            return None
        for run in slot_jobs.displaced(catch_up):
            self._queue.withdraw(run, now)
            self._skip(run, SkipReason.OVERLAP, True, None)
        return slot_jobs.arrears_of_new(catch_up)

    def add(self, due: Iterable[tuple[SimulatedRun, bool]], cursors: Callable[[str], Cursor | None]) -> None:
        """Add steps that have come due, each with whether it ignores `Overlap`. Their upstream runs must exist."""
        for run, always in due:
            run.wanted = math.inf
            self._wait(_Waiting(run, always, set()), self._awaited(run, cursors))

    def settle(self, now: float) -> None:
        """Release or skip the steps behind the jobs that have ended, and so on down."""
        finished = self._queue.finished
        while finished or self._over or self._free:
            self._release(now)
            over, self._over = self._over + [(run, False) for run in finished if _is_final(run)], []
            finished.clear()
            for run, _ in over if self._timelines or self._waiters else ():
                self._succeeded[run.id] = run.start is not None and not run.stopped
            for run, is_stand_in in over if self._waiters else ():
                for step in self._waiters.pop(run.id, ()):
                    if run.id in step.missing:
                        step.missing.remove(run.id)
                        if run.attempt > 1:
                            step.run.after = [run if each.id == run.id else each for each in step.run.after]
                        self._wait(step, self._instead(step, run) if is_stand_in else (run.id,))

    def _note_outcome(self, job: JobRecord) -> None:
        if job.stage is None:
            self._succeeded[job.id] = job.outcome == Outcome.SUCCEEDED

    def _awaited(self, run: SimulatedRun, cursors: Callable[[str], Cursor | None]) -> list[int]:
        chain, due, numbers = run.schedule.chain, int(run.due), []
        assert chain is not None
        for _, key in chain.upstream:
            named = self._schedules[key]
            if named.problems and named.error:
                found = self._timelines[key].latest_occurrence(due, run.slot)
                found = [each for each in found if each.first == due or not chain.heads]
                if all(each.source in self._succeeded for each in found):
                    return [_NO_JOB]
            elif chain.heads:
                found = self._timelines[key].same_occurrence(due, run.slot)
            elif named.timing.recurrence is None or steps.is_unplanned(named.timing, cursors(key), due):
                return [_NO_JOB]
            else:
                found = self._timelines[key].latest_occurrence(due, run.slot, named.timing)
            numbers += [each.source for each in found] or [_NO_JOB]
        return numbers

    def _instead(self, waiting: _Waiting, passed: SimulatedRun) -> list[int]:
        """The jobs that count in place of a run that was passed over, and of the others of its occurrence."""
        step = waiting.run
        timeline = self._timelines.get(passed.schedule.key) if passed.work.schedule else None
        if timeline is None or step.work.schedule is None:
            return [_NO_JOB]
        waiting.missing -= {each.source for each in timeline.at(int(passed.due))}
        choose = timeline.same_occurrence if step.schedule.follows else timeline.latest_occurrence
        return [each.source for each in choose(int(step.due), step.slot)] or [_NO_JOB]

    def _wait(self, step: _Waiting, numbers: Iterable[int]) -> None:
        for number in numbers:
            succeeded = self._succeeded.get(number)
            if succeeded is None:
                step.missing.add(number)
                if before := self.runs.get(number):
                    step.run.after = (*step.run.after, before)
                self._waiters.setdefault(number, []).append(step)
            elif not succeeded:
                step.missing.clear()
                if number in self._chosen:
                    self._chosen.add(step.run.id)
                self._skip(step.run, SkipReason.UPSTREAM, *self._stand_ins.get(number, (False, None)))
                return
        if not step.missing:
            self._free.append(step)

    def _release(self, now: float) -> None:
        together: dict[object, list[SimulatedRun]] = {}
        free, self._free = self._free, []
        for step in free:
            if not step.always:
                together.setdefault(step.run.work.track, []).append(step.run)
        for runs in together.values():
            work = runs[-1].work
            rules, limit = policy.load(work.job.policy).step, policy.load(work.job.policy).concurrency
            if rules is None or (len(runs) == 1 and not work.track.active):
                for run in runs:
                    self._queue_now(run, now)
                continue
            if limit > 1:  # As many start as there is room for, the latest first.
                room = limit - len(work.track.active)
                for count, run in enumerate(sorted(runs, key=lambda run: -run.due)):
                    if count < room:
                        self._queue_now(run, now)
                    else:
                        self._skip(run, SkipReason.OVERLAP, True, None)
                continue
            runs.sort(key=lambda run: run.due)
            dues, catch_up = [int(run.due) for run in runs], CatchUp(rules.catch_up)
            running, queued = work.track.state()
            decided = steps.release(dues, catch_up, Overlap(rules.overlap), running=running, queued=queued)
            if decided.replace:
                self._queue.cancel([work.track], now)
            starting = set(decided.runs)
            if starting and runs[-1].serial:
                arrears = self.make_room(work, catch_up, now)
                if len(starting) > 1:
                    self._queue.note_catch_up(work.track)
                for run in runs:
                    run.arrears = Arrears.CATCH_UP if len(starting) > 1 else run.arrears or arrears
            for run in runs:
                if run.due in starting:
                    self._queue_now(run, now)
                elif run is runs[-1]:
                    self._skip(run, SkipReason.OVERLAP, True, None)
                else:
                    self._skip(run, SkipReason.MISSED, False, None if catch_up is CatchUp.NONE else dues[-1])
        for step in free:
            if step.always:
                self._queue_now(step.run, now)

    def _queue_now(self, run: SimulatedRun, now: float) -> None:
        run.ready_at = run.wanted = now
        self._queue.add(run, now)

    def _skip(self, run: SimulatedRun, reason: SkipReason, passed_over: bool, made_up: int | None) -> None:
        due = int(run.due)
        self._stand_ins[run.id] = passed_over, made_up
        self.skipped.add(run)
        self._over.append((run, passed_over or made_up is not None))
        if run.work.schedule:
            self._on_skip(run.work, Skip(reason, due, due, 1), True, run.id in self._chosen)
            if timeline := self._timelines.get(run.schedule.key):
                timeline.revise(UpstreamRecord(due, due, run.slot, True, passed_over, made_up, run.id))


def _is_final(run: SimulatedRun) -> bool:
    return run.stopped is not Outcome.INTERRUPTED or run.attempt > policy.load(run.work.job.policy).retries


def _first_due(step: Schedule, cursor: Cursor | None, now: int) -> int:
    """The earliest due time for which the step may still need an upstream run."""
    recurrence = step.timing.recurrence
    coming = recurrence.next_after(cursor.position) if recurrence and cursor and not step.follows else None
    return min(now, coming or now)
