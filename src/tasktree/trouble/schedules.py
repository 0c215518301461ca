"""A site's schedules, indexed so that looking for trouble need not go through the healthy ones."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping

from tasktree.content import internals
from tasktree.content.names import path_key
from tasktree.errors import Problem
from tasktree.scheduling.state import identity
from tasktree.scheduling.work_types import type_key
from tasktree.settings import Settings
from tasktree.store import schedules
from tasktree.store.database import Transaction
from tasktree.store.operating.switches import Switches
from tasktree.store.records import FUNCTION
from tasktree.tasks.reading import read_function
from tasktree.tasks.schedule import Schedule


class ScheduleIndex:
    """One thread may update it while another reads."""

    def __init__(self, schedules: Iterable[Schedule], settings: Settings | None = None) -> None:
        """With `settings`, it also knows the functions that code has started as tasks."""
        self._settings = settings
        self._updating = threading.Lock()
        self.unreadable: Mapping[str, Problem] = {}
        """See `Catalog.unreadable`."""
        self.read_series: Callable[[Transaction, set[str]], None] = lambda *_: None
        """For an index that lacks some schedules: has those of these series added."""
        self.by_key: dict[str, Schedule] = {}
        self.invalid: dict[str, Schedule] = {}
        self.with_deadline: set[str] = set()
        self.consumers: dict[str, dict[str, Schedule]] = {}
        """By work item type, then by key."""
        self.update(schedules, ())

    def update(self, changed: Iterable[Schedule], removed: Iterable[str]) -> None:
        with self._updating:
            for key in removed:
                self._remove(key)
            for schedule in changed:
                self._remove(schedule.key)
                self.by_key[schedule.key] = schedule
                if schedule.error:
                    self.invalid[schedule.key] = schedule
                if schedule.finish_by:
                    self.with_deadline.add(schedule.key)
                if schedule.work_item_type:
                    self.consumers.setdefault(type_key(schedule.work_item_type), {})[schedule.key] = schedule

    def snapshot(self) -> dict[str, Schedule]:
        """A copy of `by_key` from between two updates, in which no chain lacks a step."""
        with self._updating:
            return dict(self.by_key)

    def by_series(self, tx: Transaction, series: Iterable[str]) -> dict[str, Schedule]:
        """The schedule of each series. Those whose files are gone are left out."""
        wanted = set(series)
        self.read_series(tx, wanted)
        found = identity.schedules_of(tx, wanted, self.by_key)
        names = {each.removeprefix(FUNCTION) for each in wanted - found.keys() if each.startswith(FUNCTION)}
        if names and self._settings:
            started = names & schedules.functions(tx)
            found |= {FUNCTION + name: read_function(name, self._settings) for name in started}
        return found

    def enabled(
        self, tx: Transaction, some: Iterable[Schedule], switches: Switches
    ) -> list[tuple[Schedule, str | None]]:
        """Those among `some` that are on, each with its series if it has one yet."""
        some = list(some)
        known = identity.identify(tx, some, self.by_key) if some else {}
        pairs = [(each, known[each.key].series if each.key in known else None) for each in some]
        return [(schedule, series) for schedule, series in pairs if is_on(schedule, series, switches)]

    def why_never_runs(self, tx: Transaction, schedule: Schedule, switches: Switches) -> str | None:
        """What keeps it from ever running by itself, in words that follow its name. None if it will run."""
        chain, seen = [schedule], {schedule.key}
        for each in chain:
            if each.error:
                state = "is invalid"
            elif not self.enabled(tx, [each], switches):
                state = "is disabled"
            elif each.has_expired(tx.now):
                state = "has expired"
            elif not (each.timing.recurrence or each.on_arrival or each.follows):
                state = "has no Schedule"
            else:
                keys = [key for _, key in each.upstream if key not in seen]
                seen.update(keys)
                chain += filter(None, map(self.by_key.get, keys))
                continue
            return state if each is schedule else f"runs after {each.name}, which {state}"
        return None

    def _remove(self, key: str) -> None:
        if old := self.by_key.pop(key, None):
            self.invalid.pop(key, None)
            self.with_deadline.discard(key)
            if old.work_item_type:
                del self.consumers[name := type_key(old.work_item_type)][key]
                if not self.consumers[name]:
                    del self.consumers[name]


def is_on(schedule: Schedule, series: str | None, switches: Switches) -> bool:
    """Whether a schedule is enabled. A file that cannot be read counts as enabled, so that it is reported."""
    switch = switches.of(series, path_key(schedule.path)) if switches.targets else None
    return (schedule.enabled or not is_readable(schedule)) and (switch is None or switch.enabled)


def is_readable(schedule: Schedule) -> bool:
    return schedule.item is None or internals.record(schedule.item).readable
