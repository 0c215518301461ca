"""Carrying out the planner's decisions: the cursor, the jobs and the skips, all in one transaction."""

from __future__ import annotations

import dataclasses
import functools
import json
import logging
import math
from collections.abc import Mapping, Sequence

from tasktree.notify import notifications
from tasktree.planner import Cursor, Plan, Skip, SkipReason, plan, steps
from tasktree.planner.overlap import ActiveJobs, Arrears, is_catch_up, over_slots, overlap_skip
from tasktree.scheduling import active_jobs
from tasktree.scheduling.endings import judging, transitions, upstream
from tasktree.scheduling.job_templates import Servers, jobs_of, servers_named
from tasktree.scheduling.planning import absence, step_jobs
from tasktree.scheduling.planning.agenda import RegisteredSchedule
from tasktree.scheduling.planning.step_jobs import DueStep
from tasktree.scheduling.planning.work_jobs import further_jobs
from tasktree.scheduling.state import past_rules
from tasktree.scheduling.state.agent_uptime import MissCauses
from tasktree.scheduling.work_types import type_key
from tasktree.settings import Settings
from tasktree.store import policy, schedules, work
from tasktree.store.active import links, offers, queue, queue_heads
from tasktree.store.database import Transaction
from tasktree.store.finished import history
from tasktree.store.finished.history import SkipRange
from tasktree.store.records import JobRecord, NewJob
from tasktree.store.schedules import StoredCursor
from tasktree.tasks.schedule import Lock, Schedule
from tasktree.text import reasons
from tasktree.text.reasons import Code, Reason

MOST_WAITING = 1000
"""A step that has this many jobs waiting gets no more, so that a job that hangs cannot fill the queue."""

_TEMPLATES_AHEAD = 3600
_EMPTY: ActiveJobs[JobRecord] = ActiveJobs()

log = logging.getLogger("tasktree")


def previous_run(schedule: Schedule, cursor: Cursor | None, due: float) -> int | None:
    runs = cursor and cursor.last_run, schedule.timing.file_last_run
    return max((run for run in runs if run is not None and run < due), default=None)


class Occurrences:
    """Plans some schedules from what the store holds now, never from memory: another agent may have been first."""

    def __init__(
        self,
        tx: Transaction,
        settings: Settings,
        servers: Servers,
        entries: Sequence[RegisteredSchedule],
        site: Mapping[str, RegisteredSchedule],
    ) -> None:
        """Among `entries`, followers come after their heads. `site` has every schedule, by its key."""
        self._site = site
        self._heads: dict[str, steps.Head] = {}
        self._has_followers = bool(entries) and entries[-1].schedule.follows
        self._steps: list[DueStep] = []
        self._tx = tx
        self._settings = settings
        self._servers = functools.cache(servers)
        self._entries = entries
        series = [entry.series for entry in entries]
        self._old = schedules.positions(tx, series)
        self._occupied = queue_heads.occupancy(tx, series)
        busy = [each for each in entries if each.series in self._occupied]
        self._waiting = links.waiting_counts(tx, (each.series for each in busy if each.schedule.chain))
        # For a step, overlap and lack of work count only when its wait is over.
        plain = [each.series for each in busy if not each.schedule.chain]
        self._slot_jobs: dict[str, dict[str, ActiveJobs[JobRecord]]] = {}
        for (name, slot), slot_jobs in active_jobs.of(tx, plain).items():
            self._slot_jobs.setdefault(name, {})[slot] = slot_jobs
        self._cursors = {series: Cursor.load(position.cursor) for series, position in self._old.items()}
        planned = [each for each in entries if each.series in self._cursors]
        self._edited = past_rules.after_edits(
            tx, [(each.series, each.schedule, self._cursors[each.series], each.situation) for each in planned]
        )
        self._miss_causes = MissCauses(tx, series)
        self._arrears: dict[int, Arrears] = {}
        """The `Arrears` of new jobs, by their index in `_jobs`."""
        self._new: dict[str, StoredCursor] = {}
        self._with_new_rule: set[str] = set()
        self._jobs: list[NewJob] = []
        self._skips: list[tuple[NewJob, SkipRange]] = []

    def run(self) -> list[tuple[RegisteredSchedule, Plan]]:
        plans = []
        for entry in self._entries:
            if step := self._follow(entry) if entry.schedule.follows else self._plan(entry):
                plans.append((entry, step))
        jobs = [*self._jobs, *(step.job for step in self._steps)]
        self._record_skips({(job.series, job.slot): job.due or 0 for job in reversed(jobs)})
        self._add_jobs()
        schedules.move(self._tx, self._old, self._new)
        self._steps.sort(key=lambda step: self._site[step.schedule.key].turn())
        step_jobs.add(self._tx, self._settings, self._steps, self._site)
        return plans

    def _add_jobs(self) -> None:
        ids = queue.add(self._tx, self._jobs, idle=self._new.keys() - self._occupied.keys())
        queue_heads.note_arrears(self._tx, {ids[place]: kind for place, kind in self._arrears.items()})
        # These jobs go before a backfill, so one of its jobs that is on offer and has not started must give way.
        waiting = [place for place in self._arrears if self._jobs[place].series in self._occupied]
        offers.reconsider(self._tx, [self._jobs[place].as_record(ids[place]) for place in waiting])

    def _plan(self, entry: RegisteredSchedule) -> Plan | None:
        schedule, tx = entry.schedule, self._tx
        cursor, slots = self._cursors.get(entry.series), self._slot_jobs.get(entry.series, {})
        situation, crowded = self._edited.get(entry.series, entry.situation), []
        shares = self._shares(entry) if schedule.concurrency > 1 and not schedule.chain else {}
        if shares:
            slots = {slot: slot_jobs for slot, slot_jobs in slots.items() if slot not in shares}
        if slots:
            templates = self._templates(entry)
            states = [slots.get(job.slot, _EMPTY).state() for job in templates]
            situation, full = over_slots(schedule.timing.overlap, situation, states)
            crowded = [templates[index] for index in full]
        work_type = None if schedule.chain else schedule.work_item_type
        if work_type and not work.any_waiting(tx, type_key(work_type)):
            situation = dataclasses.replace(situation, has_work=False)
        try:
            step = plan(schedule.timing, cursor, tx.now, situation)
        except Exception:
            log.exception("%s cannot be planned, and will not run until its file changes.", schedule.path)
            return None
        self._move(entry.series, step.cursor)
        if cursor and cursor.rule != step.cursor.rule:
            self._with_new_rule.add(entry.series)
        if self._has_followers:
            self._heads[schedule.key] = steps.Head(cursor, step)
        if step.replace:
            transitions.cancel(tx, self._settings, self._replaced(entry, slots), reasons.of(Code.REPLACED))
        # Templates are made ahead, so that a burst need not wait for them, but not for all of a large site at once.
        is_soon = step.wake is not None and step.wake < tx.now + _TEMPLATES_AHEAD
        for job in self._templates(entry) if step.runs or step.skips or is_soon else ():
            skips = step.skips
            if job in crowded and step.runs:
                skips += (overlap_skip(step),)
            elif step.runs and schedule.chain:
                self._add_steps(schedule, job, cursor, step.runs)
            elif step.runs:
                if job.pinned and not servers_named(job.pinned, self._servers()):
                    self._tell_later(logging.WARNING, "%s waits for the server %s.", job.name, job.pinned)
                if job.serial and schedule.concurrency == 1:
                    self._join(schedule, slots.get(job.slot, _EMPTY), step.runs)
                previous = previous_run(schedule, cursor, step.runs[0])
                copies = [job._replace(serial=False)] * shares.get(job.slot, 0)
                for due in step.runs:
                    self._jobs += [each.at(due, previous, min(due, tx.now)) for each in copies or [job]]
                    copies = []
                    previous = due
            for skip in skips:
                reason = self._reason_for(skip, entry, step, slots.get(job.slot, _EMPTY))
                self._skips.append((job, SkipRange(reason, skip.first, skip.last, skip.count)))
            if schedule.notify:
                self._tell_if_late(job, step)
        return step

    def _move(self, series: str, cursor: Cursor) -> None:
        old = self._old.get(series)
        self._new[series] = StoredCursor(cursor.dump(), old.skip_ranges if old else None)

    def _replaced(
        self, entry: RegisteredSchedule, slots: Mapping[str, ActiveJobs[JobRecord]]
    ) -> list[JobRecord]:
        """The jobs that `Overlap: replace` cancels. Those of a backfill or a catch-up are spared."""
        if any(slot_jobs.has_arrears for slot_jobs in slots.values()):
            return [each.job for slot_jobs in slots.values() for each in slot_jobs.in_the_way]
        return queue.active(self._tx, [entry.series])

    def _join(self, schedule: Schedule, slot_jobs: ActiveJobs[JobRecord], runs: Sequence[int]) -> None:
        """Skip the waiting runs that these displace, and note their `Arrears`. Their jobs must be added next."""
        catch_up = schedule.timing.catch_up
        if slot_jobs.has_arrears:
            displaced = [(job, active_jobs.DISPLACED) for job in slot_jobs.displaced(catch_up)]
            transitions.skip_steps(self._tx, self._settings, displaced)
        is_late = is_catch_up(runs, self._tx.now)
        if kind := Arrears.CATCH_UP if is_late else slot_jobs.arrears_of_new(catch_up):
            self._arrears |= dict.fromkeys(range(len(self._jobs), len(self._jobs) + len(runs)), kind)

    def _shares(self, entry: RegisteredSchedule) -> dict[str, int]:
        """For each slot that `Concurrency` and the waiting items leave room in, how many jobs to add."""
        active = queue.active_in(self._tx, [entry.series] if entry.series in self._occupied else [])
        return {
            slot: count
            for slot in (template.slot for template in self._templates(entry))
            if (count := further_jobs(self._tx, entry.schedule, [job for job in active if job.slot == slot]))
        }

    def _follow(self, entry: RegisteredSchedule) -> Plan | None:
        """Plan a follower: it is due when its heads are, and is skipped when they are."""
        schedule, cursor = entry.schedule, self._cursors.get(entry.series)
        if not (heads := {key: self._heads[key] for key in schedule.heads if key in self._heads}):
            return None
        for key, planned in heads.items():
            if unseen := absence.from_records(self._tx, self._site[key], planned, cursor):
                heads[key] = planned._replace(unseen=unseen)
        situation = self._edited.get(entry.series, entry.situation)
        step, key, head_skips = steps.follow(schedule.timing, cursor, heads, self._tx.now, situation)
        self._move(entry.series, step.cursor)
        head = self._site[key]
        if head.series in self._with_new_rule or heads[key].unseen:
            self._with_new_rule.add(entry.series)
        skipped = absence.skipped(self._tx, head.series, heads[key], schedule, cursor)
        skipped += [(skip, self._reason_for(skip, head, heads[key].plan)) for skip in head_skips]
        causes = [(skip, self._behind(schedule, key, cause)) for skip, cause in skipped]
        causes += [(skip, self._reason_for(skip, entry, step, head=head.series)) for skip in step.skips]
        causes.sort(key=lambda each: each[0].first)
        for job in self._templates(entry) if causes or step.runs else ():
            self._skips += [(job, SkipRange(why, skip.first, skip.last, skip.count)) for skip, why in causes]
            if step.runs:
                self._add_steps(schedule, job, cursor, step.runs)
        return step

    def _behind(self, follower: Schedule, key: str, cause: Reason) -> Reason:
        """Why a follower is skipped along with the head that has this key."""
        assert follower.chain is not None
        head = self._site[key].schedule
        if cause.code is Code.OVERLAP and self._is_behind_a_deadline(follower, key):
            cause = reasons.of(cause.code, **cause.facts | {"deadline": True})
        for name, named in follower.chain.upstream:
            if named == key:
                return upstream.skipped(name, cause)
        before = ((name, self._site.get(named)) for name, named in follower.chain.upstream)
        through = (name for name, entry in before if entry and key in entry.schedule.heads)
        return upstream.skipped(next(through, head.name), upstream.skipped(head.name, cause))

    def _is_behind_a_deadline(self, follower: Schedule, key: str) -> bool:
        """Whether the head with this key, or a step between it and the follower, has a `Finish by`.

        That one's run is owed when it is skipped for an overlap, and so are those behind it. The skips of followers
        do not name each other's records, so `judging` learns this from the fact `deadline`.
        """
        chain, seen = [follower], set()
        for each in chain:
            for _, named in each.chain.upstream if each.chain and each.follows else ():
                before = None if named in seen else self._site.get(named)
                if before and key in before.schedule.heads:
                    seen.add(named)
                    chain.append(before.schedule)
        return any(each.finish_by for each in chain[1:])

    def _reason_for(
        self,
        skip: Skip,
        entry: RegisteredSchedule,
        step: Plan,
        slot_jobs: ActiveJobs[JobRecord] = _EMPTY,
        head: str | None = None,
    ) -> Reason:
        code = Code(skip.reason.value)
        if code is Code.MISSED:
            made_up = steps.make_up_of(entry.schedule.timing, step)
            facts = {} if made_up is None else {"made_up": made_up}
            return reasons.of(code, **facts, why=self._miss_causes.of(entry.series, skip, head))
        return active_jobs.overlap(slot_jobs) if code is Code.OVERLAP else reasons.of(code)

    def _templates(self, entry: RegisteredSchedule) -> list[NewJob]:
        if entry.templates is None or entry.schedule.lock is Lock.NONE:
            entry.templates = jobs_of(entry.schedule, entry.series, self._settings, self._servers)
        return entry.templates

    def _add_steps(self, schedule: Schedule, job: NewJob, cursor: Cursor | None, runs: Sequence[int]) -> None:
        now = self._tx.now
        if self._waiting.get((job.series, job.slot), 0) >= MOST_WAITING:
            self._skips.append((job, SkipRange(reasons.of(Code.OVERLAP), runs[0], runs[-1], len(runs))))
            return
        job = job._replace(serial=False) if schedule.concurrency > 1 else job
        always = steps.always_runs(schedule.timing, runs, now)
        catches_up = is_catch_up(runs, now)
        for previous, due in zip([previous_run(schedule, cursor, runs[0]), *runs], runs, strict=False):
            step = DueStep(schedule, job.at(due, previous, min(due, now)), always, catches_up)
            self._steps += [step] * schedule.concurrency

    def _tell_if_late(self, job: NewJob, step: Plan) -> None:
        missed = [skip.first for skip in step.skips if skip.reason is SkipReason.MISSED]
        due = min([*missed, *step.runs[:1]], default=None)
        if due is not None and self._tx.now - due > self._settings.late_after:
            notifications.late(self._tx, self._settings, job, due, "no agent dealt with it in time")

    def _record_skips(self, ran: Mapping[tuple[str, str], int]) -> None:
        """Store the skips. One extends its slot's last range if reason and rule are equal and no job came between.

        `ran` has the due time of the first new job of each series and slot.
        """
        for series in self._with_new_rule:
            self._new[series] = self._new[series]._replace(skip_ranges=None)
        concerned = {job.series for job, _ in self._skips} | {s for s, _ in ran if self._new[s].skip_ranges}
        if not concerned:
            return
        open_ones = {series: json.loads(self._new[series].skip_ranges or "{}") for series in concerned}
        open_ids = [record for slots in open_ones.values() for record, _ in slots.values()]
        kept = history.last_dues(self._tx, open_ids)
        longer, fresh, seen = [], [], set()
        for job, skip_range in self._skips:
            record, reason = open_ones[job.series].get(job.slot, (None, None))
            # A range cannot be extended if it was pruned, if the clock went back, or past a new job.
            next_run = ran.get((job.series, job.slot), math.inf)
            follows = kept.get(record, math.inf) < skip_range.first < next_run
            if reason == skip_range.reason.dump() and follows and (job.series, job.slot) not in seen:
                longer.append((record, skip_range))
            else:
                fresh.append((job, skip_range))
            seen.add((job.series, job.slot))
        history.extend_skip_ranges(self._tx, longer)
        added = dict(zip(history.add_skip_ranges(self._tx, fresh), fresh, strict=True))
        judging.skips_recorded(self._tx, {record: each.reason for record, (_, each) in added.items()})
        for record, (job, skip_range) in added.items():
            open_ones[job.series][job.slot] = record, skip_range.reason.dump()
            if skip_range.reason.code is Code.MISSED:
                size = f"{skip_range.size:,}"
                self._tell_later(logging.WARNING, "%s missed %s occurrence(s)", job.name, size)
            elif skip_range.reason.code is Code.OVERLAP and policy.load(job.policy).log_activity:
                self._tell_later(logging.INFO, "%s skipped: %s", job.name, skip_range.reason)
        for series in open_ones.keys() - self._with_new_rule:
            slots = {slot: record for slot, record in open_ones[series].items() if (series, slot) not in ran}
            self._new[series] = self._new[series]._replace(skip_ranges=json.dumps(slots) if slots else None)

    def _tell_later(self, level: int, message: str, *values: object) -> None:
        self._tx.afterwards.append(lambda: log.log(level, message, *values))
