"""Each task's runs in a period, by verdict."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.planner.decide import MISSED_AFTER
from tasktree.planner.questions import first_due
from tasktree.recurrence import RecurrenceError, parse_duration
from tasktree.recurrence.series import Position
from tasktree.recurrence.typed_moments import read_period
from tasktree.scheduling.availability import availability
from tasktree.scheduling.state import identity, past_rules
from tasktree.scheduling.state.schedule_state import (
    ScheduleState,
    first_unplanned,
    states_of,
    with_due_times,
    with_last_valid_rule,
)
from tasktree.site.core import Site
from tasktree.site.owed import deadlines
from tasktree.site.owed.deadlines import DeadlineScore
from tasktree.site.runs import jobs
from tasktree.store import schedules
from tasktree.store.database import Transaction
from tasktree.store.finished import periods, verdicts
from tasktree.store.finished.periods import Period, Scope
from tasktree.store.finished.verdicts import TYPE_TASK, Judgement, Tally, Verdict
from tasktree.store.operating import switches
from tasktree.store.records import task_name_in
from tasktree.tasks.naming import UnknownScheduleError
from tasktree.tasks.schedule import Schedule
from tasktree.text import reasons
from tasktree.text.reasons import Code
from tasktree.text.timewords import when
from tasktree.trouble.schedules import is_on

__all__ = ["Period", "Verdict"]

_MOST_CAUSES = 10
"""How many causes are listed for each task and verdict. The rest are counted together."""
_URGENT_FIRST = [Verdict.OWED, Verdict.PENDING, Verdict.COVERED, Verdict.WAIVED]


class ReportedTask(NamedTuple):
    name: str
    """As commands take it: its schedule's name, or its path if that name is not unique, or its jobs' Type."""
    schedule: Schedule | None
    state: str
    """`disabled`, `invalid` or `removed` for a schedule that is so, and else empty."""


class ReportCause(NamedTuple):
    verdict: Verdict
    cause: str
    runs: int


class ReportRow(NamedTuple):
    task: ReportedTask
    counts: Counter[Verdict]
    causes: list[ReportCause]
    deadlines: DeadlineScore | None = None
    """Only for a schedule that has a `Finish by`."""

    def as_json(self) -> dict[str, object]:
        return {
            "task": self.task.name,
            **{verdict.value: self.counts[verdict] for verdict in Verdict},
            "causes": [
                {"verdict": verdict.value, "cause": cause, "count": runs}
                for verdict, cause, runs in self.causes
            ],
            **({} if self.deadlines is None else {"deadlines": self.deadlines._asdict()}),
        }


def period_of(site: Site, first: str | None, last: str | None) -> Period:
    """From times as people type them. A length alone, such as 24h, means that long ago."""
    since, until = read_period(
        _with_ago(first or ""), _with_ago(last or ""), site.settings.time_zone, clock.now()
    )
    if since is not None and since > (end := clock.now() if until is None else until):
        first, last = (when(moment, site.settings.time_zone) for moment in (since, end))
        raise TasktreeError(f"The period ends before it begins: since {first} is after until {last}.")
    return Period(since, until)


def _with_ago(text: str) -> str:
    try:
        parse_duration(text)
    except RecurrenceError:
        return text
    return f"{text} ago" if text.strip()[-1].isalpha() else text


def scope_of(site: Site, name: str | None) -> Scope:
    """`name` is a schedule's, even one that is gone, or the name or Type of jobs from code."""
    if name is None:
        return Scope()
    if not name.strip():  # An unset shell variable gives an empty name, which would fit every schedule.
        raise UnknownScheduleError("The task's name is empty. `tasktree list` shows the names.")
    try:
        series = tuple(jobs.series_named(site, name))
    except UnknownScheduleError:
        with site.store.read() as tx:
            if periods.has_jobs(tx, Scope((), name)):
                return Scope((), name)
        raise
    return Scope(series, name if len(series) == 1 and "." in name.replace(":", ".") else None)


def tasks(site: Site, tx: Transaction, keys: Collection[str]) -> dict[str, ReportedTask]:
    """The task of each key that `verdicts.task_of` gives. Read the catalog before the transaction begins."""
    present, turned = site.catalog.schedules, switches.load(tx)
    found = {key: ReportedTask(task_name_in(key) or key.removeprefix(TYPE_TASK), None, "") for key in keys}
    series = [key for key in keys if not key.startswith(TYPE_TASK)]
    for known in schedules.identities_by(tx, "series", series):
        found[known.series] = ReportedTask(known.name, None, "removed")
    namesakes = Counter(each.name.casefold() for each in present.values() if not each.saved)
    for key, each in site.schedules_of(tx, series).items():
        state = "disabled" if not is_on(each, key, turned) else "invalid" if each.error else ""
        is_unique = not each.saved and namesakes[each.name.casefold()] == 1
        found[key] = ReportedTask(each.name if is_unique else each.path, each, state)
    return found


def report(site: Site, name: str | None, period: Period) -> list[ReportRow]:
    """The tasks that had runs in the period: first those that owe any, and then by name."""
    scope = scope_of(site, name)
    _ = site.catalog  # Loading it reads the store, so that must come before the transaction.
    counts: dict[str, Counter[Verdict]] = {}
    causes: dict[str, Counter[tuple[Verdict, str]]] = {}
    with site.store.read() as tx:
        tallies = periods.tallies(tx, scope, period, functools.partial(_runs_in_period, site, tx, period))
        for tally, verdict in zip(tallies, verdicts.of(tx, tallies), strict=True):
            key = verdicts.type_task(tally.series) if tally.series.startswith("{") else tally.series
            counts.setdefault(key, Counter())[verdict] += tally.runs
            if tally.outcome and verdict is not Verdict.DONE:
                causes.setdefault(key, Counter())[verdict, _cause(tally)] += tally.runs
        known = tasks(site, tx, counts)
        timed = [key for key, task in known.items() if task.schedule and task.schedule.finish_by]
        scores = deadlines.scores(tx, timed, period)
    rows = [
        ReportRow(known[key], own, _commonest(causes.get(key, Counter())), scores.get(key))
        for key, own in counts.items()
    ]
    return sorted(rows, key=lambda row: (not row.counts[Verdict.OWED], row.task.name.casefold()))


def _runs_in_period(
    site: Site, tx: Transaction, period: Period, series: str, first: int, last: int, size: int
) -> int:
    """How many runs of a skip range were due in the period."""
    is_whole = period.places_in([first, last]) == (0, 2)
    if is_whole or not (schedule := site.schedules_of(tx, [series]).get(series)):
        return period.share(first, last, size)
    changes = schedules.changes_of(tx, [series]).get(series, [])
    start, stop = period.places_in(past_rules.times_of_skip_range(schedule, changes, first, last, size))
    return stop - start


def not_yet_recorded(site: Site, name: str | None) -> list[str]:
    """Sentences about runs that may be missing from the history: a miss is recorded when planning goes on."""
    scope, present = scope_of(site, name), site.catalog.schedules
    with site.store.read() as tx:
        state = availability(site.store, tx, site.settings)
        broken = identity.identify(tx, [each for each in present.values() if each.error], present).values()
        keys = [each.series for each in broken if scope.series is None or each.series in scope.series]
        invalid = sorted(task.name for task in tasks(site, tx, keys).values() if task.state == "invalid")
    found = []
    if not (state.agents or state.last_pass):
        found.append("No agent is up. Runs that fall due meanwhile are counted once one starts.")
    if invalid:
        subject = f"{len(invalid):,} schedules are" if invalid[1:] else f"{invalid[0]} is"
        found.append(f"{subject} invalid. Runs that fall due meanwhile are counted once that is mended.")
    return found


def due_without_record(site: Site, name: str | None, period: Period) -> list[str]:
    """The names of the schedules that had a run due in the period which no agent has dealt with."""
    scope, present = scope_of(site, name), site.catalog.schedules
    if not site.settings.frequency:  # Nothing is planned.
        return []
    with site.store.read() as tx:
        now, up = tx.now, availability(site.store, tx, site.settings)
        site.read_unread([] if up.agents else list(site.unread))
        invalid = {each.key for each in present.values() if each.error}
        stopped = [each for each in present.values() if not up.agents or invalid & {each.key, *each.heads}]
        keys = {key for each in stopped for key in (each.key, *each.heads) if key in present}
        known = states_of(site.store, tx, [present[key] for key in keys], present) if keys else []
        states = {each.schedule.key: with_last_valid_rule(tx, each) for each in known}
    # With `agent --once`, a run counts as missed only after MISSED_AFTER, since the next pass may still run it.
    last = int(
        min(now - (MISSED_AFTER if up.last_pass else 0), now if period.until is None else period.until)
    )

    def was_due(state: ScheduleState) -> bool:
        timed, since = with_due_times(state, states), period.since or 0
        situations = [each.situation.at(now) for each in (state, states.get(state.schedule.heads[0], state))]
        if not all(each.enabled and each.has_work for each in situations):
            return False
        first = first_unplanned(state, states, now)
        if first is not None and first < since:
            first = first_due(timed.schedule.timing, Position(first), since, last)
        return first is not None and first <= last

    own = (states[each.key] for each in stopped)
    in_scope = (each for each in own if scope.series is None or each.series in scope.series)
    return sorted(each.schedule.typed_name for each in in_scope if was_due(each))


def owes_outside(site: Site, name: str | None, period: Period) -> bool:
    """Whether runs outside the period are owed."""
    scope = scope_of(site, name)
    with site.store.read() as tx:
        return periods.owes_outside(tx, scope, period)


def _cause(tally: Tally) -> str:
    """A tally's cause in words. Other jobs' handles are removed, or each run would have a cause of its own."""
    words = str(tally.outcome).replace("_", " ")
    if tally.cause:
        code, facts = reasons.load(tally.cause)
        if code is Code.OVERLAP:
            words = "overlap: an earlier job had not finished"
        else:
            words = str(reasons.Reason(code, facts))
            words = _without_handles(words) if code is Code.UPSTREAM else words
    return f"dismissed: {words}" if tally.judgement == Judgement.DISMISSED else words


def _without_handles(words: str) -> str:
    return re.sub(r" \(job [0-9a-f]{10}\)|(?<=job) [0-9a-f]{10}", "", words)


def _commonest(causes: Counter[tuple[Verdict, str]]) -> list[ReportCause]:
    found = []
    for verdict in _URGENT_FIRST:
        own = [
            ReportCause(verdict, cause, runs) for (its, cause), runs in causes.most_common() if its is verdict
        ]
        found += own[:_MOST_CAUSES]
        if rest := own[_MOST_CAUSES:]:
            found.append(ReportCause(verdict, "other causes", sum(each.runs for each in rest)))
    return found
