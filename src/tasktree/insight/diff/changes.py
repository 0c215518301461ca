"""Which runs of the coming period an edit adds, drops or moves, and what it makes due at once."""

from __future__ import annotations

import dataclasses
import enum
import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tasktree.forecast.deadlines import Misses
from tasktree.forecast.findings import Finding, of_deadlines
from tasktree.forecast.simulation import Simulation
from tasktree.insight.diff.fields import changed_fields
from tasktree.planner import Cursor, Situation, Timing, plan, upcoming
from tasktree.scheduling.state import identity
from tasktree.scheduling.state.schedule_state import ScheduleState, timed_by
from tasktree.settings import Settings
from tasktree.store import schedules as stored
from tasktree.store.database import Store
from tasktree.tasks import cycles
from tasktree.tasks.schedule import Schedule

_RUNS_IN_ALL = 400_000
_RUNS_OF_ONE = 200, 50_000  # The least and the most that are compared of one schedule.


class Edit(enum.StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"
    ENABLED = "enabled"
    DISABLED = "disabled"
    BROKEN = "broken"
    REPAIRED = "repaired"


class Runs(NamedTuple):
    due_at_once: int
    """How many jobs start as soon as an agent reads the edit."""
    added: list[int]
    dropped: list[int]
    moved: list[tuple[int, int]]
    cut_at: int | None
    """Where the comparison stopped, if there were too many runs to reach the end of the period."""


class ScheduleChange(NamedTuple):
    edit: Edit
    before: Schedule | None
    after: Schedule | None
    runs: Runs
    fields: dict[str, tuple[str | None, str | None]]
    """Of the fields that affect a run, those that differ, before and after."""
    deadline: Finding | None = None
    """The runs that the edit makes miss their deadlines."""

    @property
    def schedule(self) -> Schedule:
        found = self.after or self.before
        assert found
        return found


class _Side(NamedTuple):
    timing: Timing
    situation: Situation


class _Question(NamedTuple):
    """A side is None if no agent would plan it."""

    before: _Side | None
    after: _Side | None
    cursor: Cursor | None


Pair = tuple[ScheduleState | None, ScheduleState | None]


def pairs(empty: Store, before: Sequence[ScheduleState], after: Sequence[ScheduleState]) -> list[Pair]:
    """Pair each old schedule with the new one that an agent would take it for. `empty` is a throwaway store."""
    before, after = _through_chains(before), _through_chains(after)
    with empty.write() as tx:
        known = identity.register(tx, [each.schedule for each in before], ())
        old = {known[each.schedule.key].series: each for each in before}
        stored.update(
            tx, {series: {"likeness": identity.likeness_of(each.schedule)} for series, each in old.items()}
        )
        found = identity.identify(
            tx, [each.schedule for each in after], {each.schedule.key for each in after}
        )
    matched: list[Pair] = [
        (old.pop(found[each.schedule.key].series) if each.schedule.key in found else None, each)
        for each in after
    ]
    return matched + [(each, None) for each in old.values()]


def _through_chains(states: Sequence[ScheduleState]) -> list[ScheduleState]:
    """Followers get their heads' times, and a step counts as disabled behind a schedule that does not run."""
    known = {each.schedule.key: each for each in states}
    chains = {key: each.schedule.chain for key, each in known.items() if each.schedule.chain}
    for key in cycles.in_order({key: {each.key for each in chain.upstream} for key, chain in chains.items()}):
        state, before = known[key], [known[each.key] for each in chains[key].upstream]
        if state.schedule.follows:
            state = timed_by(state, known[state.schedule.heads[0]])
        if any(each.schedule.error or not each.situation.enabled for each in before):
            state = state._replace(situation=dataclasses.replace(state.situation, enabled=False))
        known[key] = state
    return list(known.values())


def changes(
    paired: Sequence[Pair],
    settings: tuple[Settings, Settings],
    now: float,
    seconds: float,
    broken: Mapping[str, Finding],
) -> list[ScheduleChange]:
    """In order of path. `settings` are those before and after. `broken` is what `broken_deadlines` gives."""
    planned = bool(settings[0].frequency), bool(settings[1].frequency)
    asked = [(old, new, _question(old, new, planned)) for old, new in paired]
    different = {question for _, _, question in asked if question.before != question.after}
    least, most = _RUNS_OF_ONE
    most = max(least, min(most, _RUNS_IN_ALL // (2 * len(different) or 1)))
    compare = functools.cache(functools.partial(_compare, now=now, until=now + seconds, most=most))
    found = []
    for old, new, question in asked:
        edit = _edit(old, new)
        fields = {}
        if old and new and not (old.schedule.error or new.schedule.error):
            fields = changed_fields(old.schedule, new.schedule, settings)
        deadline = broken.get(new.schedule.key) if new else None
        listed = edit is not Edit.CHANGED or bool(fields or deadline)
        if listed or question in different:
            runs = compare(question)
            if listed or any(runs[:4]) or _rule(question.before) != _rule(question.after):
                found.append(
                    ScheduleChange(edit, old and old.schedule, new and new.schedule, runs, fields, deadline)
                )
    return sorted(found, key=lambda change: (change.schedule.path.casefold(), change.schedule.key))


def broken_deadlines(
    paired: Sequence[Pair], before: Simulation, after: Simulation, until: float
) -> dict[str, Finding]:
    """By their new keys, the schedules that miss a deadline with the edit, and would miss fewer or none without."""
    # Both are judged for the same period, also if one is cut short.
    until = min(side.play(until, None, _RUNS_IN_ALL, None) for side in (before, after))
    renamed = {old.schedule.key: new.schedule.key for old, new in paired if old and new}
    model, more, known = Misses(after, until), Counter[str | None](), set()
    for miss in Misses(before, until):
        more[renamed.get(miss.schedule.key)] -= miss.runs * (miss.deadline <= until)
        known.add((renamed.get(miss.schedule.key), miss.deadline))
    misses = [miss for miss in model if miss.deadline <= until]
    for miss in misses:
        more[miss.schedule.key] += miss.runs
    misses = [
        miss
        for miss in misses
        if more[miss.schedule.key] > 0 and (miss.schedule.key, miss.deadline) not in known
    ]
    return {each.schedule.key: each for each in of_deadlines(model, misses)}


def _rule(side: _Side | None) -> object:
    """What an edit of the rule changes. Such an edit is listed even if no run of this period moves."""
    recurrence = side and side.timing.recurrence
    return recurrence and (recurrence.words(), side and side.timing.holidays)


def _edit(old: ScheduleState | None, new: ScheduleState | None) -> Edit:
    if new is None:
        return Edit.REMOVED
    if new.schedule.error and not (old and old.schedule.error):
        return Edit.BROKEN
    if old is None:
        return Edit.ADDED
    if old.schedule.error and not new.schedule.error:
        return Edit.REPAIRED
    if old.schedule.enabled != new.schedule.enabled:
        return Edit.ENABLED if new.schedule.enabled else Edit.DISABLED
    return Edit.CHANGED


def _question(old: ScheduleState | None, new: ScheduleState | None, planned: tuple[bool, bool]) -> _Question:
    # The two sides to compare. Both get the later `Last run`, since agents write that field and it is no edit.
    last_runs = (each.schedule.timing.file_last_run for each in (old, new) if each)
    last_run = max((run for run in last_runs if run is not None), default=None)

    def side(each: ScheduleState | None, plans: bool) -> _Side | None:
        if each is None or each.schedule.error or not plans:
            return None
        timing = dataclasses.replace(each.schedule.timing, file_last_run=last_run)
        return _Side(timing, Situation(each.situation.enabled, each.situation.enabled_at))

    cursor = (old and old.cursor) or (new and new.cursor) or None
    return _Question(side(old, planned[0]), side(new, planned[1]), cursor)


def _compare(question: _Question, now: float, until: float, most: int) -> Runs:
    """Compare the runs. The old side is first planned up to now, so that runs due anyway are not blamed on the edit."""
    before, after, cursor = question
    if before == after:
        return Runs(0, [], [], [], None)
    if before:
        cursor = plan(before.timing, cursor, now, before.situation).cursor
    old = _times(before, cursor, now, until, most)
    at_once = 0
    if after:
        step = plan(after.timing, cursor, now, after.situation)
        at_once, cursor = len(step.runs), step.cursor
    new = _times(after, cursor, now, until, most)
    cut_at = min(
        (times[-1] for times in (old, new) if times and len(times) == most and times[-1] < until),
        default=None,
    )
    end = until if cut_at is None else cut_at
    dropped, added, moved = _match(old, new)
    return Runs(
        at_once,
        [time for time in added if time < end],
        [time for time in dropped if time < end],
        [move for move in moved if min(move) < end],
        cut_at,
    )


def _times(side: _Side | None, cursor: Cursor | None, now: float, until: float, most: int) -> list[int]:
    """The due times of the period and the first after it, so that a run which moves across its end shows as moved."""
    times = []
    coming: Iterator[int] = upcoming(side.timing, cursor, now, side.situation) if side else iter(())
    for time in itertools.islice(coming, most):
        times.append(time)
        if time >= until:
            break
    return times


def _match(old: list[int], new: list[int]) -> tuple[list[int], list[int], list[tuple[int, int]]]:
    """The dropped, added and moved times. A dropped and an added time are a move if no other lies between them."""
    dropped, added = set(old) - set(new), set(new) - set(old)
    moved = []
    for one, other in sorted(itertools.pairwise(sorted({*old, *new})), key=lambda pair: pair[1] - pair[0]):
        for was, becomes in ((one, other), (other, one)):
            if was in dropped and becomes in added:
                dropped.remove(was)
                added.remove(becomes)
                moved.append((was, becomes))
    return sorted(dropped), sorted(added), sorted(moved)
