"""Which task a caller means by a function or a name."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from typing import NamedTuple

from tasktree.api.arguments import UsageError, checked_name
from tasktree.api.type_names import check_not_inherited, type_name
from tasktree.content.item import SAVED
from tasktree.content.names import ending_key, parse_guid, path_key
from tasktree.host import clock
from tasktree.host.late_imports import delaying_forks
from tasktree.settings import Settings
from tasktree.store import saved_schedules, schedules
from tasktree.store.active import queue_heads
from tasktree.store.database import Store, Transaction
from tasktree.store.operating import switches
from tasktree.store.records import FUNCTION, UNREGISTERED, task_name_in
from tasktree.store.schedules import Identity

_GIVE_A_TASK = "Give a function, or a name from `tasktree list`."
_MOST_KEPT = 10_000
_KEPT_FOR = 10.0
"""For how many seconds a lookup in a farm's store or in the files is reused, so that a start is one round trip."""


class NamedTask(NamedTuple):
    series: str
    name: str
    key_prefix: str
    """Goes before its jobs' keys: its name if that is unique, so that a move changes no key, or else its place."""
    type: str = ""
    """With `method`, what it calls, if the caller knows that. It counts only until an agent has seen the job."""
    method: str | None = None


class TaskNames:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._kept: dict[str, tuple[float, NamedTask]] = {}

    def find(self, task: object, store: Store, *, may_be_unknown: bool = False) -> NamedTask:
        if not isinstance(task, str):
            check_not_inherited(task)
            return _function(type_name(task, "task").replace(":", "."))
        name = checked_name("task", task).strip()
        until, found = self._kept.get(name, (0, None))
        if found is None or until < clock.monotonic():
            found = self._in_store(name, store, found) or self._in_files(name, store, may_be_unknown)
            is_costly = store.is_farm or found.series.startswith(UNREGISTERED)
            if len(self._kept) > _MOST_KEPT:
                self._kept.clear()
            kept_for = _KEPT_FOR if is_costly and not may_be_unknown else 0
            self._kept[name] = clock.monotonic() + kept_for, found
        return found

    def _in_store(self, name: str, store: Store, before: NamedTask | None) -> NamedTask | None:
        function = FUNCTION + name.replace(":", ".")
        with store.read() as tx:
            if "." in name and (
                schedules.identities_by(tx, "series", [function]) or queue_heads.occupancy(tx, [function])
            ):
                return _function(function.removeprefix(FUNCTION))
            found = self.stored(tx, name, before)
            if len(found) > 1:
                places = " and ".join(sorted(each.place for each in found)[:10])
                raise UsageError(f"task is {name!r}, which fits {places}; give its path.")
            return NamedTask(found[0].series, found[0].name, _key_prefix(tx, found[0])) if found else None

    def stored(self, tx: Transaction, name: str, before: NamedTask | None = None) -> list[Identity]:
        """The schedules in the store that the name fits. Files go before saved schedules."""
        is_saved = bool(self._saved_at(tx, name))
        lookups: tuple[Callable[[], list[Identity]], ...] = (
            lambda: schedules.identities_by(tx, "series", [before.series] if before else []),
            # Thousands of saved schedules may have one name, so a path is tried first.
            lambda: schedules.identities_by(tx, "place", self._places(name)),
            lambda: schedules.identities_by(tx, "name", [] if is_saved else [name.rpartition("/")[2]]),
            lambda: [] if is_saved else schedules.identities(tx),
        )
        meant = ([each for each in look_up() if _is_meant(each, name)] for look_up in lookups)
        found = next(filter(None, meant), [])
        return [each for each in found if not each.digest.startswith(SAVED)] or found

    def _places(self, name: str) -> list[str]:
        """The place that the name would mean as a path, in full or from the first schedule root on."""
        if "/" not in name or not self._settings.database_agents:
            return []
        agent = self._settings.database_agents[0]
        path = name.removeprefix(f"{agent.database}:")
        path = path if path.startswith("/") else f"{agent.schedule_root}/{path}"
        return [f"{agent.database}:{path_key(path)}"]

    def _saved_at(self, tx: Transaction, name: str) -> list[saved_schedules.SavedRow]:
        if not (places := self._places(name)):
            return []
        agent = self._settings.database_agents[0]
        root = f"{agent.database}:{path_key(agent.schedule_root)}/"
        return saved_schedules.at_places(tx, [place.removeprefix(root) for place in places])

    def _in_files(self, name: str, store: Store, may_be_unknown: bool) -> NamedTask:
        """Find a task that is not in the store yet: a deploy may reach the web application before any agent."""
        with delaying_forks():
            from tasktree.scheduling.state import identity
            from tasktree.tasks import naming
            from tasktree.tasks.catalog import Catalog
            from tasktree.tasks.features import active_features

        with store.read() as tx:
            features, saved = switches.load(tx).features, self._saved_at(tx, name)
            stored = [] if saved else schedules.identities(tx)
            saved = saved or saved_schedules.changes(tx, None)[0]
        catalog = Catalog(self._settings, active_features(self._settings, features)[0], saved)
        catalog.refresh()
        every = catalog.schedules.values()
        matches = naming.matching(name, every, catalog.trees)
        if len(matches) > 1:
            raise UsageError(naming.ambiguous_message(name, matches))
        if matches:
            schedule = matches[0]
            function = identity.function_series_of(schedule)
            is_unique = not schedule.saved and len(naming.matching(schedule.name, every, ())) == 1
            series = function or UNREGISTERED + (schedule.name if is_unique else schedule.path)
            key_prefix = schedule.name if function or is_unique else identity.place_of(schedule)
            return NamedTask(series, schedule.name, key_prefix, schedule.type, schedule.method)
        if may_be_unknown:
            return NamedTask(UNREGISTERED + name, name, name)
        names = {each.name for each in catalog.schedules.values()}
        names |= {task_name_in(each.series) or each.name for each in stored if each.removed is None}
        by_fold = {each.casefold(): each for each in names}
        close = difflib.get_close_matches(name.rpartition("/")[2].casefold(), by_fold, n=1)
        advice = f"Did you mean {by_fold[close[0]]}?" if close else _GIVE_A_TASK
        raise UsageError(f"There is no task {name!r}. {advice}")


def _function(name: str) -> NamedTask:
    return NamedTask(FUNCTION + name, name, name, name)


def _key_prefix(tx: Transaction, task: Identity) -> str:
    if task.series == FUNCTION + task.name:
        return task.name
    if task.digest.startswith(SAVED):
        return task.place
    namesakes = schedules.identities_by(tx, "name", [task.name])
    files = [each for each in namesakes if each.removed is None and not each.digest.startswith(SAVED)]
    return task.name if len(files) == 1 else task.place


def _is_meant(known: Identity, name: str) -> bool:
    """Whether `name` is the schedule's name in any letter case, its GUID, its path or the end of its path."""
    database, _, path = known.place.partition(":")
    prefix, colon, rest = name.partition(":")
    name = rest if colon and prefix.casefold() == database.casefold() else name
    ending = ending_key(name)
    guid = parse_guid(name)
    is_same = guid in known.key if guid else path == path_key(name) or path.endswith(ending)
    return known.removed is None and (is_same or known.name.casefold() == name.casefold())
