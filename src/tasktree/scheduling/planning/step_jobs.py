"""Making the jobs of steps that have come due, each linked to the jobs that it waits for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tasktree.planner import Cursor, steps
from tasktree.planner.overlap import Arrears
from tasktree.scheduling.endings import transitions, upstream
from tasktree.scheduling.planning.agenda import RegisteredSchedule
from tasktree.settings import Settings
from tasktree.store import schedules
from tasktree.store.active import links, queue_heads
from tasktree.store.active.links import StepLink
from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord, NewJob
from tasktree.tasks.schedule import Schedule
from tasktree.text.reasons import Reason


class DueStep(NamedTuple):
    schedule: Schedule
    job: NewJob
    always: bool
    """Whether it makes up for a run under `Catch up: all`, which no overlap stops."""
    catches_up: bool


def add(
    tx: Transaction, settings: Settings, due: Sequence[DueStep], entries: Mapping[str, RegisteredSchedule]
) -> None:
    """Make the steps' jobs and links. Their upstream schedules must have been planned up to now."""
    if not due:
        return
    jobs = links.add_steps(tx, [(step.job, upstream.waiting(step.schedule.after)) for step in due])
    late = [job for step, job in zip(due, jobs, strict=True) if step.catches_up and job.serial]
    queue_heads.note_arrears(tx, {job.id: Arrears.CATCH_UP for job in late})
    named = [
        (step, job, name, entries.get(key))
        for step, job in zip(due, jobs, strict=True)
        for name, key in step.schedule.upstream
    ]
    timelines = upstream.timelines(
        tx, ((entry.series, job.due or 0, step.schedule.follows) for step, job, _, entry in named if entry)
    )
    looked_back_at = [entry.series for step, _, _, entry in named if entry and not step.schedule.follows]
    positions = schedules.positions(tx, looked_back_at)
    new: list[StepLink] = []
    skipped: dict[int, tuple[JobRecord, Reason]] = {}
    for step, job, name, entry in named:
        if entry is None or entry.schedule.error:
            # A job that was made before the file broke still runs, and is waited for.
            last = timelines[entry.series].latest_occurrence(job.due or 0, job.slot) if entry else []
            last = [each for each in last if each.first == job.due or not step.schedule.follows]
            if any(each.source.stage is not None for each in last):
                new += [StepLink(job.id, name, each.source.id, False, step.always) for each in last]
            else:
                skipped.setdefault(job.id, (job, upstream.absent(name, "invalid" if entry else "removed")))
            continue
        position, exact = positions.get(entry.series), step.schedule.follows
        cursor = None if exact or position is None else Cursor.load(position.cursor)
        timeline, timing, moment = timelines[entry.series], entry.schedule.timing, job.due or 0
        if exact:
            found = timeline.same_occurrence(moment, job.slot)
        elif timing.recurrence and not steps.is_unplanned(timing, cursor, moment):
            found = timeline.latest_occurrence(moment, job.slot, timing)
        else:
            found = []
        if found:
            new += [StepLink(job.id, name, each.source.id, exact, step.always) for each in found]
        else:
            skipped.setdefault(job.id, (job, _why_none(name, entry, cursor, entries)))
    # A step that lacks an upstream run gets no links, so that retrying its other upstream jobs does not revive it.
    links.add(tx, [link for link in new if link.job not in skipped])
    transitions.settle_steps(tx, settings, [job for job in jobs if job.id not in skipped])
    transitions.skip_steps(tx, settings, list(skipped.values()))


def _why_none(
    name: str, named: RegisteredSchedule, cursor: Cursor | None, entries: Mapping[str, RegisteredSchedule]
) -> Reason:
    if not named.situation.enabled:
        return upstream.absent(name, "disabled")
    for head in filter(None, map(entries.get, named.schedule.heads)):
        if head.schedule.error or not head.situation.enabled:
            state = "invalid" if head.schedule.error else "disabled"
            return upstream.skipped(name, upstream.absent(head.schedule.name, state))
    return upstream.absent(name, "put_off" if cursor and cursor.owed is not None else "no_job")
