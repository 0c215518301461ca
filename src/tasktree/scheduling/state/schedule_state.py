"""Schedules together with their stored state, for commands that ask the planner and change nothing."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from tasktree.planner import Cursor, Situation, SkipReason, plan, signature_of
from tasktree.planner.questions import first_due, idle_until
from tasktree.recurrence.series import Position
from tasktree.scheduling.state import identity, past_rules
from tasktree.scheduling.work_types import type_key
from tasktree.store import schedules, work
from tasktree.store.active import claims, queue_heads
from tasktree.store.database import Store, Transaction
from tasktree.store.operating import switches
from tasktree.store.records import Stage
from tasktree.store.servers import agents
from tasktree.tasks.schedule import Schedule

_FEW = 100


class ScheduleState(NamedTuple):
    schedule: Schedule
    series: str | None
    """None if the store has never heard of it."""
    cursor: Cursor | None
    situation: Situation
    """As an agent would see it now: the jobs of one that has died or gone quiet do not count as running."""


def states_of(
    store: Store, tx: Transaction, wanted: Sequence[Schedule], present: Collection[str]
) -> list[ScheduleState]:
    """Read the state of the `wanted` schedules. `present` holds the keys of all the site's schedules."""
    known = identity.identify(tx, wanted, present)
    series = [stored.series for stored in known.values()]
    few = len(series) < _FEW
    positions = schedules.positions(tx, None if not few and len(wanted) == len(present) else series)
    turned, new_store = switches.load(tx), schedules.is_new(tx)
    alive = {agent.id for agent in agents.responsive(store, tx)}
    running = {job.series for job in claims.held(tx) if job.agent in alive}
    queued = {
        name
        for name, slots in queue_heads.occupancy(tx, series if few else None).items()
        # A step that waits for its `After` does not count as queued.
        if any(Stage.UPSTREAM < stage < Stage.CLAIMED for stages in slots.values() for stage in stages)
    }
    namesakes = identity.disabled_namesakes(tx, wanted, known, turned)
    found = []
    for schedule in wanted:
        stored = known.get(schedule.key)
        name = stored and stored.series
        position = positions.get(name or "")
        cursor = position and Cursor.load(position.cursor)
        situation = identity.switched(schedule, name, turned)
        if not (cursor and _is_planned_as_saved(schedule, cursor)):
            situation = identity.arriving(schedule, situation, stored, tx.now, new_store)
        # An agent will disable it when it registers it.
        if situation.enabled and (namesake := namesakes.get(schedule.key)):
            situation = dataclasses.replace(situation, enabled=False, disabled_until=namesake.until)
        if name in running or name in queued:
            situation = dataclasses.replace(situation, running=name in running, queued=name in queued)
        if schedule.work_item_type and not work.any_waiting(tx, type_key(schedule.work_item_type)):
            situation = dataclasses.replace(situation, has_work=False)
        found.append(ScheduleState(schedule, name, cursor, situation))
    edited = past_rules.after_edits(
        tx, [(series, schedule, cursor, was) for schedule, series, cursor, was in found if series and cursor]
    )
    return [each._replace(situation=edited[each.series]) if each.series in edited else each for each in found]


def _is_planned_as_saved(schedule: Schedule, cursor: Cursor) -> bool:
    """Whether a saved schedule's times no longer matter. Without them, schedules with equal rules share one plan."""
    row = schedule.saved
    return row is not None and cursor.seen + 1 > row.created and cursor.rule == signature_of(schedule.timing)


def timed_by(follower: ScheduleState, head: ScheduleState) -> ScheduleState:
    """A follower's state with its head's rule and cursor, so that the planner gives the head's due times."""
    own = follower.schedule.timing
    timing = dataclasses.replace(head.schedule.timing, holidays=own.holidays, on_holiday=own.on_holiday)
    situation = dataclasses.replace(follower.situation, new_store=head.situation.new_store)
    return ScheduleState(
        structs.replace(follower.schedule, timing=timing), follower.series, head.cursor, situation
    )


def first_unplanned(state: ScheduleState, states: Mapping[str, ScheduleState], now: float) -> int | None:
    """The first due time that has come and has no record, because no agent runs or a file is invalid."""
    schedule, _, cursor, situation = with_due_times(state, states)
    timing, situation = schedule.timing, situation.at(now)
    if schedule.follows and schedule.error and state.cursor and cursor:
        # The head is still planned while its follower is invalid, so count from the follower's own cursor.
        return first_due(timing, Position(state.cursor.done), state.cursor.done + 1, int(now))
    if timing.recurrence is None or (cursor and idle_until(timing, cursor, now, situation)):
        return None
    step = plan(timing, cursor, now, situation)
    unmet = SkipReason.MISSED, SkipReason.OVERLAP
    dues = [*step.runs[:1], *(skip.first for skip in step.skips if skip.reason in unmet)]
    if step.runs and cursor and timing.recurrence.interval:
        # An interval's catch-up job gets the present as its due time, so look for the occurrence that it makes up for.
        since = max(cursor.done + 1, int(situation.enabled_at or 0))
        dues += filter(None, [first_due(timing, cursor.position, since, int(now))])
    return min(dues, default=None)


def with_due_times(state: ScheduleState, states: Mapping[str, ScheduleState]) -> ScheduleState:
    """The state itself or, for a follower, the state with its first head's rule and cursor."""
    head = states.get(state.schedule.heads[0]) if state.schedule.follows else None
    return timed_by(state, head) if head else state


def with_last_valid_rule(tx: Transaction, state: ScheduleState) -> ScheduleState:
    """The state of an invalid schedule whose rule is unreadable, with the rule by which it was last planned."""
    schedule, series, cursor, _ = state
    if not (schedule.error and schedule.timing.recurrence is None and series and cursor):
        return state
    former = past_rules.former_rule(schedule, cursor, schedules.changes_of(tx, [series]).get(series, []))
    return state._replace(schedule=structs.replace(schedule, timing=former.timing)) if former else state
