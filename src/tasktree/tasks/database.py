"""The schedules of one database. An update reads only those that a change in its tree affects."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tasktree.content import internals
from tasktree.content.index import take_out
from tasktree.content.item import Item
from tasktree.content.names import fold, path_key
from tasktree.content.tree import Tree
from tasktree.errors import Problem, short_path
from tasktree.settings import Settings
from tasktree.store.saved_schedules import SavedRow
from tasktree.store.sql.text import storable_key
from tasktree.tasks import saved
from tasktree.tasks.commands import BELOW_COMMANDS, Commands, says_what_runs
from tasktree.tasks.foreign import is_foreign_task
from tasktree.tasks.reading import is_schedule, read_schedule
from tasktree.tasks.schedule import Schedule
from tasktree.tasks.values import SharedReadings
from tasktree.tasks.what_runs import is_policy_of_function

_TASKS = "/sitecore/system/tasks/"
_SITECRON = "/sitecore/system/modules/sitecron/"


@dataclass(slots=True)
class _ScheduleFile:
    """A schedule's file. `claims` are its ID and path, which no other file may have; the first is its key."""

    item: Item
    claims: tuple[str, ...]
    log_activity: bool
    schedule: Schedule | None = None


def _is_emptied(item: Item) -> bool:
    """Whether it has no fields, and is no folder either."""
    record = internals.record(item)
    return not (record.fields or record.serialized or item.file is None or item.file.with_suffix("").is_dir())


class Database:
    def __init__(self, name: str, tree: Tree, settings: Settings, saved_rows: Mapping[str, SavedRow]) -> None:
        """`saved_rows` has the row of each saved schedule, by the name that stands for its file."""
        self._saved_rows = saved_rows
        self.name = name
        self.commands = Commands(tree)
        self.strays: dict[str, Item] = {}  # Items that seem meant to run, but that no agent takes.
        self.agents = [agent for agent in settings.database_agents if agent.database == name]
        self._tree = tree
        self._settings = settings
        roots = [
            (path_key(agent.schedule_root).rstrip("/") + "/", agent.log_activity) for agent in self.agents
        ]
        self._roots = sorted(roots, key=lambda root: -len(root[0]))  # The nearest root decides.
        self._entries: dict[str, _ScheduleFile] = {}
        # The files that have each ID or path, in order of arrival.
        self._claimants: dict[str, tuple[str, ...]] = {}

    def update(self, changed: Iterable[Item], removed: Iterable[Item]) -> tuple[list[Schedule], list[str]]:
        """Returns the schedules that were read anew, and the keys that are no longer in use."""
        stale: dict[str, None] = {}  # The files whose schedules are read anew.
        latest: dict[str, Item | None] = {}
        for present, items in ((False, removed), (True, changed)):
            for item in items:
                if users := self.commands.notice(item, fold(item.path), present=present):
                    stale.update(dict.fromkeys(sorted(users)))
                latest[internals.file_name(item)] = item if present else None

        old_keys: list[str] = []
        shared_claims: dict[str, None] = {}  # Other files with these may gain or lose a rival.
        for file, found in latest.items():
            old = self._entries.pop(file, None)
            self.strays.pop(file, None)
            new = self._entry(file, found, old) if found else None
            if old is not None:
                self._withdraw(file, old, new)
                old_keys += [old.schedule.key] if old.schedule else []
                shared_claims.update(dict.fromkeys(old.claims))
            if new is not None:
                self._entries[file], stale[file] = new, None
                for claim in new.claims:
                    if others := self._claimants.get(claim, ()):
                        shared_claims[claim] = None
                    if old is None or claim not in old.claims:
                        self._claimants[claim] = (*others, file)
        for claim in shared_claims:
            stale.update(dict.fromkeys(self._claimants.get(claim, ())))

        schedules, readings = [], SharedReadings(self._settings)
        alike: dict[str, bool] = {}
        for file in stale:
            if entry := self._entries.get(file):
                if entry.schedule:
                    old_keys.append(entry.schedule.key)
                schedules.append(self._read(file, entry, alike, readings))
        in_use = {schedule.key for schedule in schedules} if old_keys else set()
        return schedules, [key for key in dict.fromkeys(old_keys) if key not in in_use]

    def _entry(self, file: str, item: Item, old: _ScheduleFile | None) -> _ScheduleFile | None:
        record, key = internals.record(item), fold(item.path)
        unreadable = not record.readable
        if unreadable and old is not None:
            return _ScheduleFile(item, old.claims, old.log_activity, old.schedule)
        is_command = key.startswith(BELOW_COMMANDS) and ("Type" in item or says_what_runs(item))
        for root, log_activity in self._roots:
            if key.startswith(root):
                # A schedule root may contain the commands too, and a command may have fields of any name.
                if is_command or (unreadable and key.startswith(BELOW_COMMANDS)):
                    return None
                if not (
                    unreadable or is_schedule(item) or says_what_runs(item) or is_policy_of_function(item)
                ):
                    if is_foreign_task(item) or _is_emptied(item):
                        self.strays[file] = item
                    return None
                claims: tuple[str, ...] = (f"{self.name}:{key}",)
                if record.id:
                    # Sitecore lets siblings share a name; two hand-written files for one path are a mistake.
                    claims = (f"{self.name}:{record.id}", *(() if record.serialized else claims))
                return _ScheduleFile(item, claims, log_activity)
        if key.startswith((_TASKS, _SITECRON)) and not is_command and is_schedule(item):
            self.strays[file] = item
        return None

    def _withdraw(self, file: str, old: _ScheduleFile, new: _ScheduleFile | None) -> None:
        self.commands.release(file)
        for claim in old.claims:
            if new is None or claim not in new.claims:
                take_out(self._claimants, claim, file)

    def _read(
        self, file: str, entry: _ScheduleFile, alike: dict[str, bool], readings: SharedReadings
    ) -> Schedule:
        key = entry.claims[0]
        if self._claimants[key][0] != file:
            key = f"{key}:{file}"
        resolve = functools.partial(self.commands.resolve, user=file)
        schedule = read_schedule(entry.item, storable_key(key), self.name, readings, resolve)
        schedule.log_activity = entry.log_activity
        if row := self._saved_rows.get(file):
            schedule.saved = row
            saved.restrict(entry.item, schedule, self._settings.types)
        if entry.schedule is not None and not internals.record(entry.item).readable:
            known = entry.schedule
            schedule.path, schedule.name, schedule.id = known.path, known.name, known.id
        for claim in entry.claims:
            if len(self._claimants[claim]) > 1 and not self._prevails(file, claim, alike):
                schedule.problems += tuple(self._clash(file, entry.item, claim))
                break
        entry.schedule = schedule
        return schedule

    def _prevails(self, file: str, claim: str, alike: dict[str, bool]) -> bool:
        """Whether this file runs, of several with one ID or path.

        Of exact copies the first does; if they differ, none.
        """
        claimants = self._claimants[claim]
        if claim not in alike:
            alike[claim] = len({internals.digest(self._entries[each].item) for each in claimants}) == 1
        return alike[claim] and claimants[0] == file

    def _clash(self, file: str, item: Item, claim: str) -> list[Problem]:
        if problems := self._tree.duplicate_problems(item):
            return problems
        # The tree forgets the ID of a file that it can no longer read.
        other = short_path(Path(next(each for each in self._claimants[claim] if each != file)))
        return [
            Problem(item.file, 1, f"this schedule had the same ID as {other}; mend or remove one of the two.")
        ]
