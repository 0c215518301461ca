"""The rules that a schedule had in the past, which are needed to list old skips and to plan up to an edit."""

from __future__ import annotations

import dataclasses
import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tasktree.content import internals
from tasktree.planner import Cursor, FormerRule, OnHoliday, Situation, Timing, signature_of, skipped_times
from tasktree.recurrence import RecurrenceError, load_zone, parse, parse_holidays
from tasktree.store import schedules
from tasktree.store.database import Transaction
from tasktree.tasks.schedule import Schedule

_MOST_WORKED_OUT = 200_000


def timing_of(schedule: Schedule, status_record: Mapping[str, Any], frequency: int = 0) -> Timing:
    """The schedule's timing, with the rule and the holidays of a status record from when it was valid."""
    try:
        recurrence = status_record["schedule"] and parse(
            status_record["schedule"],
            load_zone(status_record["zone"]),
            frequency=frequency,
            serialized=bool(schedule.item and internals.is_serialized(schedule.item)),
            identity=schedule.key,
        )
        holidays = parse_holidays(status_record["holidays"]) if status_record["holidays"] else None
    except RecurrenceError:  # A zone or a region that this installation no longer knows.
        return schedule.timing
    return dataclasses.replace(
        schedule.timing,
        recurrence=recurrence,
        holidays=holidays,
        on_holiday=OnHoliday(status_record["on_holiday"]),
    )


def _timings(schedule: Schedule, changes: Iterable[schedules.StatusChange]) -> Iterator[Timing]:
    """The timing of each of these changes that had a rule."""
    records = (json.loads(change.status_record) for change in changes)
    return (timing_of(schedule, each) for each in records if each.get("schedule"))


def times_of_skip_range(
    schedule: Schedule, changes: Sequence[schedules.StatusChange], first: int, last: int, size: int
) -> Sequence[int]:
    """The due times of a skip range, which stores only its first, last and count. The rule of that time gives the rest.

    If that rule has been pruned, or the skip range is huge, they are taken to be evenly spaced.
    """
    if size <= 2:
        return sorted({first, last})
    # Try the rule that held when the range began, then later rules, then earlier ones, and last the file's.
    before = [each for each in changes if each.at <= first]
    timings = _timings(schedule, [*before[-1:], *changes[len(before) :], *before[-2::-1]])
    for timing in itertools.chain(timings, [schedule.timing]) if size <= _MOST_WORKED_OUT else ():
        if times := skipped_times(timing, first, last, size):
            return times
    gap = max((last - first) // (size - 1), 1)
    return range(last - gap * (size - 1), last + 1, gap)


def modified(schedule: Schedule) -> float:
    """When the schedule's file was last written, or its rule last saved."""
    if schedule.saved:
        return schedule.saved.timed
    try:
        return schedule.file.stat().st_mtime if schedule.file else -math.inf
    except OSError:
        return math.inf


def after_edits(
    tx: Transaction, some: Sequence[tuple[str, Schedule, Cursor, Situation]]
) -> dict[str, Situation]:
    """New situations, by series, for the schedules that were edited or disabled since they were last planned."""
    off = [each for each in some if each[1].follows and not (each[1].enabled or each[1].error)]
    some = [each for each in some if not (each[1].follows or each[1].error or each[2].disabled)]
    edited = {series for series, schedule, cursor, _ in some if cursor.rule != signature_of(schedule.timing)}
    changes = schedules.changes_of(tx, edited.union(each[0] for each in off))
    found = {}
    for series, schedule, _, situation in off:
        since = _off_since(schedule, situation, changes.get(series, []))
        found[series] = dataclasses.replace(situation, enabled_at=None, disabled_at=since)
    for series, schedule, cursor, situation in some:
        if series in edited:
            former = former_rule(schedule, cursor, changes.get(series, []))
            found[series] = situation = dataclasses.replace(situation, former=former)
        if not schedule.enabled and not schedule.for_other_environment:
            since = situation.disabled_at if not situation.enabled else None
            since = since if since and since > cursor.done else modified(schedule)
            found[series] = dataclasses.replace(situation, disabled_at=since)
    return found


def _off_since(
    follower: Schedule, situation: Situation, changes: Sequence[schedules.StatusChange]
) -> float | None:
    """Since when a follower that is off in its file has been off. Its cursor is its head's, and does not tell."""
    if follower.for_other_environment:
        return None
    moments = [modified(follower)]
    if situation.disabled_at and not situation.enabled_at:
        moments.append(situation.disabled_at)
    for change in reversed(changes):
        if (status := json.loads(change.status_record)["status"]) == "active":
            break
        if status == "disabled":
            moments.append(change.at)
    return min(moments)


def former_rule(
    schedule: Schedule, cursor: Cursor, changes: Sequence[schedules.StatusChange]
) -> FormerRule | None:
    recurrence = schedule.timing.recurrence
    for timing in _timings(schedule, reversed(changes)):
        if timing.recurrence and signature_of(timing) == cursor.rule:
            # With the same text, the edit was to the zone, which need not be in the file.
            is_in_file = timing.recurrence.text != (recurrence and recurrence.text)
            return FormerRule(timing, modified(schedule) if is_in_file or schedule.saved else math.inf)
    return None
