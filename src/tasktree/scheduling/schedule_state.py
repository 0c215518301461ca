"""Schedules with what the store says of them: all that the planner needs, for those who only ask it."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import structs

from tasktree.planner import Cursor, Situation
from tasktree.scheduling import identity, standings
from tasktree.scheduling.entries import busy
from tasktree.scheduling.work_types import type_key
from tasktree.store import agents, claims, line_heads, schedules, switches, work
from tasktree.store.database import Store, Transaction
from tasktree.store.records import Stage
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
    """Changes nothing. `present` holds the keys of all the site's schedules."""
    known = identity.identify(tx, wanted, present)
    series = [stored.series for stored in known.values()]
    few = len(series) < _FEW
    positions = schedules.positions(tx, None if not few and len(wanted) == len(present) else series)
    turned, new_store = switches.load(tx), schedules.is_new(tx)
    alive = {agent.id for agent in agents.responsive(store, tx)}
    stages: dict[str, dict[int, int]] = {}
    for occupied, slots in line_heads.occupancy(tx, series if few else None).items():
        stages[occupied] = {
            stage: job for slot in slots.values() for stage, job in slot.items() if stage < Stage.CLAIMED
        }
    for job in claims.held(tx):
        if job.stage is not None and job.agent in alive:
            stages.setdefault(job.series, {})[job.stage] = job.id
    namesakes = identity.disabled_namesakes(tx, wanted, known, turned)
    found = []
    for schedule in wanted:
        stored = known.get(schedule.key)
        name = stored and stored.series
        situation = identity.arriving(identity.switched(schedule, name, turned), stored, tx.now, new_store)
        if situation.enabled and (namesake := namesakes.get(schedule.key)):  # As an agent will switch it.
            situation = dataclasses.replace(situation, enabled=False, disabled_until=namesake.until)
        if name in stages:
            running, queued = busy(stages[name])
            situation = dataclasses.replace(situation, running=running, queued=queued)
        if schedule.work_item_type and not work.any_waiting(tx, type_key(schedule.work_item_type)):
            situation = dataclasses.replace(situation, has_work=False)
        position = positions.get(name or "")
        found.append(ScheduleState(schedule, name, position and Cursor.load(position.cursor), situation))
    edited = standings.after_edits(
        tx, [(series, schedule, cursor, was) for schedule, series, cursor, was in found if series and cursor]
    )
    return [each._replace(situation=edited[each.series]) if each.series in edited else each for each in found]


def timed_by(follower: ScheduleState, head: ScheduleState) -> ScheduleState:
    """A follower, made so that the planner gives its head's due times for it."""
    own = follower.schedule.timing
    timing = dataclasses.replace(head.schedule.timing, holidays=own.holidays, on_holiday=own.on_holiday)
    situation = dataclasses.replace(follower.situation, new_store=head.situation.new_store)
    return ScheduleState(
        structs.replace(follower.schedule, timing=timing), follower.series, head.cursor, situation
    )
