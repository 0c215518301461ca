"""Simulates the coming period: the agent's planner decides what is due, and the queue model runs the jobs."""

from __future__ import annotations

import collections
import heapq
import itertools
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tasktree.content.names import path_key
from tasktree.forecast.durations import SAMPLE, UsualDurations
from tasktree.forecast.queue_model import QueueModel, RunTemplate, SimulatedRun, SlotRuns
from tasktree.forecast.step_model import StepModel
from tasktree.planner import Cursor, Plan, Situation, Skip, SkipReason, Timing, plan
from tasktree.planner.admission import Server
from tasktree.planner.overlap import Arrears, is_catch_up, over_slots, overlap_skip
from tasktree.planner.steps import FollowerPlan, Head, always_runs, follow, make_up_of
from tasktree.scheduling.active_jobs import arrears_of
from tasktree.scheduling.job_templates import jobs_of
from tasktree.scheduling.state.schedule_state import ScheduleState
from tasktree.settings import Settings
from tasktree.store import policy
from tasktree.store.active import queue_heads
from tasktree.store.database import Store, Transaction
from tasktree.store.finished import history
from tasktree.store.operating import trouble_queries
from tasktree.store.records import JobRecord, Source, Stage
from tasktree.store.servers import agents, drains
from tasktree.store.servers.agents import AgentRole
from tasktree.store.sql import counters
from tasktree.tasks.schedule import Schedule
from tasktree.text.reasons import Code

_PROGRESS_EVERY = 5000
_CHOSEN = SkipReason.HOLIDAY, SkipReason.DISABLED, SkipReason.NO_WORK


@dataclass(slots=True)
class Skipped:
    """Occurrences in a row that get no job, for one reason."""

    schedule: Schedule
    slot: str
    reason: SkipReason
    first: int
    last: int
    count: int
    after_wait: bool
    """Whether they are a step's, and were skipped when their wait ended."""
    has_deadline: bool
    """Whether they have a `Finish by` that still applies. It does not on a holiday."""


@dataclass(slots=True)
class _Entry:
    schedule: Schedule
    cursor: Cursor | None
    situation: Situation
    """Its situation while none of its jobs is active."""
    works: list[RunTemplate]
    rule_number: int
    """Schedules with the same timing and situation have the same number here, and share the planner's answers."""


class Simulation:
    """The store is read once, when this is created."""

    def __init__(
        self,
        store: Store,
        tx: Transaction,
        settings: Settings,
        states: Sequence[ScheduleState],
        durations: UsualDurations | None = None,
    ) -> None:
        self.start = tx.now
        self.runs: list[SimulatedRun] = []
        self.skips: list[Skipped] = []
        self.durations: dict[str, float] = {}
        """The usual seconds of each schedule that has run, by key."""
        responsive = agents.responsive(store, tx)
        live = [agent for agent in responsive if agent.role == AgentRole.SERVICE]
        self.has_agent = bool(live)
        servers = [Server(agent.server.casefold(), agent.workers, agent.tag_list) for agent in live]
        servers = servers or [
            Server(settings.server.casefold(), settings.workers, tuple(settings.server_tags))
        ]
        self.servers = {server.name: server for server in servers}
        self.drained = drains.drained(tx)
        self.plans = settings.frequency > 0 or any(agent.plans for agent in live)
        self.serving = [server for server in self.servers.values() if server.name not in self.drained]
        self.queue = QueueModel(self.serving, settings.pools)
        self._open: dict[RunTemplate, Skipped] = {}
        tracks: dict[tuple[str, str], SlotRuns] = collections.defaultdict(SlotRuns)
        tags = {server.name: server.tags for server in self.serving}
        rule_numbers: dict[tuple[Timing, Situation], int] = {}
        self._answers: dict[tuple[int, Cursor | None, bool, bool], Plan] = {}
        active = trouble_queries.active_that_take_time(tx)
        known = {job.series for job in active} | {each.series for each in states if each.series}
        usuals = (durations or UsualDurations()).of(tx, known)
        self._entries = []
        # In the agent's order, which numbers the jobs and so settles ties.
        for each in sorted(states, key=lambda each: (-each.schedule.priority, path_key(each.schedule.path))):
            schedule, series, cursor, was = each
            if series and (usual := usuals.get(series)) is not None:
                self.durations[schedule.key] = usual
            if schedule.error is None and self.plans:
                seconds = min(self.durations.get(schedule.key, 0), schedule.timeout or math.inf)
                jobs = jobs_of(schedule, series or schedule.key, settings, lambda: tags)
                sharing = _usual_sharing(tx, schedule, series)
                works = [
                    RunTemplate(job, tracks[job.series, job.slot], seconds, schedule, sharing) for job in jobs
                ]
                idle = was
                if was.running or was.queued or not was.has_work:
                    idle = replace(was, running=False, queued=False, has_work=True)
                alike = rule_numbers.setdefault((schedule.timing, idle), len(rule_numbers))
                self._entries.append(_Entry(schedule, cursor, idle, works, alike))
        self._by_key = {entry.schedule.key: entry for entry in self._entries}
        self._followers: dict[str, list[int]] = {}
        for place, entry in enumerate(self._entries):
            for key in entry.schedule.heads if entry.schedule.follows else ():
                self._followers.setdefault(key, []).append(place)
        self._head_plans: dict[str, Head] = {}
        self._due_steps: list[tuple[int, RunTemplate, Sequence[int]]] = []
        self._steps = StepModel(tx, states, active, self.queue, self._skip)
        chains = {each.schedule.key: each.schedule.chain for each in states if each.schedule.chain}
        self.last_steps = chains.keys() - {key for chain in chains.values() for _, key in chain.upstream}
        waiting = []
        self._numbers = itertools.count(counters.get(tx, "job") + 1)
        tasks = {each.series: each for each in states}
        noted = queue_heads.with_arrears(tx, {job.series for job in active if job.schedule})
        alive = {agent.id for agent in responsive}
        for job in active:
            work = RunTemplate(job, tracks[job.series, job.slot], usuals.get(job.series, 0))
            if task := tasks.get(job.series):
                work.schedule = task.schedule
                if job.options is not None:  # Code started it.
                    work.most_at_once = task.schedule.most_at_once or math.inf
                    if (held_until := _held_until(job, task)) == math.inf:
                        continue
                    job = job._replace(ready_at=max(job.ready_at, held_until))
            stored = noted[job.id][1] if job.id in noted else None
            run = self._take_over(job, work, stored, held=job.agent in alive)
            self._steps.runs[job.id] = run
            waiting += [(job, run)] if job.stage == Stage.UPSTREAM else []
        self._steps.take_over(tx, waiting)

    def play(
        self,
        until: float,
        outage: tuple[int, int] | None,
        most: int,
        progress: Callable[[float], object] | None,
        *,
        only_deadlines: bool = False,
    ) -> float:
        """Returns the moment reached: `until`, or an earlier one if `most` occurrences came before it.

        With `only_deadlines`, it stops once the runs have ended that have a deadline and were due at the start.
        """
        awaited: list[SimulatedRun] | None = None
        planned = [place for place, entry in enumerate(self._entries) if not entry.schedule.follows]
        model, now, steps = self.queue, self.start, 0
        down, up = outage or (math.inf, math.inf)
        agenda = [(now, place) for place in planned]
        while (now := max(now, min(agenda[0][0] if agenda else math.inf, model.next_event(), down))) < until:
            if steps >= most:
                break
            model.advance(now)
            self._steps.settle(now)
            if now >= down:
                self.runs += [run for run in model.interrupt(now, up) if run.work.schedule]
                now, down = max(now, up), math.inf
                agenda = [(now, place) for place in planned]
                continue
            self._answers.clear()  # A plan depends on the time, so it is good for this moment only.
            while agenda and agenda[0][0] <= now:
                place = heapq.heappop(agenda)[1]
                made = len(self.runs)
                if (wake := self._plan(place, now)) is not None:
                    heapq.heappush(agenda, (wake, place))
                before, steps = steps, steps + (len(self.runs) - made or now > self.start)
                if progress and before // _PROGRESS_EVERY != steps // _PROGRESS_EVERY:
                    progress(min(1, max((now - self.start) / (until - self.start), steps / most)))
            if self._head_plans or self._due_steps:
                steps += self._add_steps(now)
            self._steps.settle(now)
            model.start_jobs(now)
            if only_deadlines:
                if awaited is None:
                    awaited = [run for run in self.runs if run.deadline and run.due <= self.start]
                while awaited and self._is_over(awaited[-1]):
                    awaited.pop()
                if not awaited:
                    break
        self.runs = [run for run in self.runs if run not in self._steps.skipped]
        return min(now, until)

    def why_it_never_starts(self, run: SimulatedRun) -> str:
        able = sorted(server.name for server in self.servers.values() if server.serves(run))
        if not able:
            return f"waiting for the server {run.pinned}, where no agent runs"
        if self.drained.issuperset(able):
            return f"waiting for {' or '.join(able)}, which {'are' if able[1:] else 'is'} drained"
        return "still queued when the period ends"

    def _is_over(self, run: SimulatedRun) -> bool:
        return run in self._steps.skipped or (run.stage is None and bool(run.end or run.stopped))

    def _take_over(
        self, job: JobRecord, work: RunTemplate, stored_arrears: str | None, *, held: bool
    ) -> SimulatedRun:
        due = job.due if job.due is not None and job.source == Source.SCHEDULE else job.ready_at
        run = SimulatedRun(work, job.id, due, job.ready_at, attempt=job.attempt)
        run.arrears = arrears_of(job, stored_arrears) if job.serial else None
        run.keeps_turn = stored_arrears is not None
        if policy.load(job.policy).step:
            run.wanted = job.ready_at
        if job.stage == Stage.UPSTREAM:
            run.stage = Stage.UPSTREAM
        elif job.stage != Stage.RUNNING:
            self.queue.add(run, self.start)
        elif held:
            self.queue.resume(run, (job.server or "").casefold(), job.started or self.start, self.start)
        else:
            # It died with its agent. The next agent records that, and tries again if it has retries left.
            rules = policy.load(job.policy)
            if job.cancel or job.attempt > rules.retries:
                self._steps.note_lost(run)
                return run
            run = run.further_attempt(self.start + rules.delay_after(job.attempt))
            self.queue.add(run, self.start)
        if work.schedule:
            self.runs.append(run)
        return run

    def _plan(self, place: int, now: float) -> int | None:
        entry = self._entries[place]
        key, is_step = entry.schedule.key, entry.schedule.chain is not None
        timing, works = entry.schedule.timing, entry.works
        situation, crowded = entry.situation.at(now), []
        for work in () if is_step else works:  # A step's overlap counts when its wait is over.
            if work.track.active:
                states = [(False, False) if each.further_jobs() else each.track.state() for each in works]
                situation, full = over_slots(timing.overlap, situation, states)
                crowded = [works[index] for index in full]
                break
        question = entry.rule_number, entry.cursor, situation.running, situation.queued
        if (step := self._answers.get(question)) is None:
            step = self._answers[question] = plan(timing, entry.cursor, now, situation)
        if key in self._followers:
            self._head_plans[key] = Head(entry.cursor, step)
        entry.cursor = step.cursor
        if step.replace:
            self.queue.cancel([work.track for work in works], now)
        for work in works:
            for skip in step.skips:
                self._skip(work, skip)
                self._steps.note_skip(key, work.job.slot, skip, make_up_of(timing, step))
            if step.runs and work in crowded:
                self._skip(work, overlap_skip(step))
                self._steps.note_skip(key, work.job.slot, overlap_skip(step), None)
            elif step.runs and is_step:
                self._due_steps.append((place, work, step.runs))
            elif step.runs:
                self._open.pop(work, None)
                sharing, arrears = work.further_jobs(), None
                if work.job.serial and entry.schedule.concurrency == 1:
                    arrears = self._steps.make_room(work, timing.catch_up, now)
                    if is_catch_up(step.runs, now):
                        arrears = Arrears.CATCH_UP
                        self.queue.note_catch_up(work.track)
                for count, due in enumerate([*step.runs[:1] * (sharing - 1), *step.runs]):
                    run = SimulatedRun(work, next(self._numbers), due, min(due, now))
                    run.serial = run.serial and count >= sharing
                    run.arrears, run.queued = arrears, now
                    self.runs.append(run)
                    self.queue.add(run, now)
                    self._steps.note_run(key, run)
        return step.wake if situation.disabled_until is None else math.ceil(situation.disabled_until)

    def _add_steps(self, now: float) -> int:
        """Plan the followers of the heads that were just planned, and make all steps' runs. Returns how many."""
        answers: dict[object, FollowerPlan] = {}
        for place in sorted({place for key in self._head_plans for place in self._followers[key]}):
            self._follow(place, now, answers)
        self._due_steps.sort(key=lambda each: each[0])
        new = []
        for place, work, dues in self._due_steps:
            self._open.pop(work, None)
            schedule = self._entries[place].schedule
            is_alone = schedule.concurrency == 1
            always = is_alone and always_runs(schedule.timing, dues, now)
            if is_catch_up(dues, now):
                self.queue.note_catch_up(work.track)
            for due in sorted(list(dues) * schedule.concurrency):
                run = SimulatedRun(work, next(self._numbers), due, now)
                run.serial = run.serial and is_alone
                run.arrears = Arrears.CATCH_UP if run.serial and is_catch_up(dues, now) else None
                new.append((run, always))
                self.runs.append(run)
                self._steps.note_run(schedule.key, run)
        self._head_plans, self._due_steps = {}, []
        self._steps.add(new, lambda key: self._by_key[key].cursor)
        return len(new)

    def _follow(self, place: int, now: float, answers: dict[object, FollowerPlan]) -> None:
        entry, plans = self._entries[place], self._head_plans
        schedule, keys = entry.schedule, entry.schedule.heads
        question = place if keys[1:] else (entry.rule_number, entry.cursor, id(plans[keys[0]].plan))
        if (followed := answers.get(question)) is None:
            situation = entry.situation.at(now)
            heads = {key: plans[key] for key in keys if key in plans}
            followed = answers[question] = follow(schedule.timing, entry.cursor, heads, now, situation)
        step, head = followed.plan, followed.head if keys[1:] else keys[0]
        entry.cursor = step.cursor
        for work in entry.works:
            for skip in followed.head_skips:
                self._skip(work, replace(skip, reason=SkipReason.UPSTREAM), False, skip.reason in _CHOSEN)
                made_up = make_up_of(self._by_key[head].schedule.timing, plans[head].plan)
                self._steps.note_skip(schedule.key, work.job.slot, skip, made_up)
            for skip in step.skips:
                self._skip(work, skip)
                self._steps.note_skip(schedule.key, work.job.slot, skip, make_up_of(schedule.timing, step))
            if step.runs:
                self._due_steps.append((place, work, step.runs))

    def _skip(self, work: RunTemplate, skip: Skip, after_wait: bool = False, is_chosen: bool = False) -> None:
        assert work.schedule
        skip_range = self._open.get(work)
        timed = bool(work.schedule.finish_by) and not (is_chosen or skip.reason in _CHOSEN)
        is_alike = skip_range and (skip_range.reason, skip_range.has_deadline) == (skip.reason, timed)
        if skip_range and is_alike and not (after_wait or skip_range.after_wait):
            skip_range.last, skip_range.count = skip.last, skip_range.count + skip.count
        else:
            self._open[work] = Skipped(
                work.schedule,
                work.job.slot,
                skip.reason,
                skip.first,
                skip.last,
                skip.count,
                after_wait,
                timed,
            )
            self.skips.append(self._open[work])


def _held_until(job: JobRecord, task: ScheduleState) -> float:
    """Until when a job from code waits because its task is disabled or invalid, as `from_code.intake` decides."""
    if job.stage not in (Stage.PARKED, Stage.DELAYED):
        return 0
    if task.schedule.error:
        return math.inf
    if task.situation.enabled or job.code is Code.RETRY_BY_HAND:
        return 0
    return task.situation.disabled_until or math.inf


def _usual_sharing(tx: Transaction, schedule: Schedule, series: str | None) -> int:
    """With `Concurrency`: how many jobs an occurrence has usually had work for, or the limit if none has run."""
    if schedule.concurrency == 1:
        return 0
    recent = history.finished(tx, [series], SAMPLE * schedule.concurrency) if series else []
    counts = collections.Counter(
        (job.due, job.slot) for job in recent if job.started and job.source == Source.SCHEDULE
    )
    return statistics.median_high(counts.values()) if counts else schedule.concurrency
