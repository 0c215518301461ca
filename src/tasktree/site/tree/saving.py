"""Saving, reading and deleting schedules from any Python process."""

from __future__ import annotations

import asyncio
import builtins
import contextlib
import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tasktree.api.client import Client, stand_ins
from tasktree.content import internals
from tasktree.content.formats import SUFFIXES
from tasktree.content.names import fold, full_path, path_key
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.host.garbage import collector_paused
from tasktree.settings import Settings
from tasktree.settings.kinds import shown
from tasktree.site.core import Site
from tasktree.site.tree import schedules
from tasktree.site.tree.checking import ParameterCheck
from tasktree.store import saved_schedules
from tasktree.store.database import Store, StoreError
from tasktree.store.operating import audit, switches
from tasktree.store.saved_schedules import SavedRow
from tasktree.tasks import saved
from tasktree.tasks.catalog import Catalog
from tasktree.tasks.commands import COMMANDS, says_what_runs
from tasktree.tasks.features import Feature, active_features, content_of_hook, discover
from tasktree.tasks.reading import is_schedule
from tasktree.tasks.saved import ScheduleError
from tasktree.tasks.schedule import Schedule

_DEFAULT_ROOT = "/sitecore/system/Tasks/Schedules"
_RESCAN_AFTER = 5.0
_JUST_PASSED = 60
_MANY = 5000
_HIDDEN = "A file has its path, and runs in its place."


@dataclass(frozen=True, slots=True)
class SavedSchedule:
    """A saved schedule as it stood when it was read."""

    path: str
    """In full, as `tasktree list` shows it."""
    fields: dict[str, Any]
    """As they were saved, under the names that a file would give them."""
    status: str
    last_run: datetime | None = None
    next_run: datetime | None = None
    problem: str | None = None
    """Why it is invalid."""

    def as_json(self) -> dict[str, object]:
        last, following = (each and clock.iso(each.timestamp()) for each in (self.last_run, self.next_run))
        facts = {"path": self.path, "fields": self.fields, "status": self.status}
        return facts | {"last_run": last, "next_run": following, "problem": self.problem}


class ScheduleManager(Client):
    """The schedules that code has saved in one site. Paths start at the schedule root."""

    def __init__(self, config: str | os.PathLike[str] | Settings | None = None) -> None:
        super().__init__(config)
        self._files = _Files(self._settings)

    def save(self, path: str, /, **fields: object) -> bool:
        """Create or replace a schedule. It is on disk when this returns. False if it was saved just so already.

        The keywords are a schedule's fields. Raises ScheduleError, and changes nothing, if any cannot be used.
        """
        return self.save_fields(path, fields)

    async def save_async(self, path: str, /, **fields: object) -> bool:
        """As `save`, without blocking the event loop."""
        return await asyncio.to_thread(self.save_fields, path, fields)

    def save_fields(self, path: str, fields: Mapping[str, object], token: str | None = None) -> bool:
        """As `save`. `token` is the name of the API token that asks for it."""
        began = clock.now()
        row, timing, schedule = self._checked(path, fields)
        counts_from, moment = began, _single_run(schedule)
        try:
            if moment and began - moment > _JUST_PASSED:
                self._refuse_unless_saved_in_time(row, timing, moment)
            elif moment and moment <= began:
                counts_from = moment - 0.5
            age = clock.now() - counts_from
            return saved_schedules.save(self._store, row, timing, token, max(age, 0))
        except StoreError as error:
            outcome = (
                "The schedule may have been saved all the same." if error.in_doubt else "Nothing was saved."
            )
            raise StoreError(f"{str(error).rstrip('.')}. {outcome}", in_doubt=error.in_doubt) from None

    def get(self, path: str) -> SavedSchedule | None:
        with self._store.read() as tx:
            rows = saved_schedules.at_places(tx, [fold(self._relative(path))])
        return next(iter(self._files.described(self._store, rows)), None)

    def list(self, folder: str = "") -> builtins.list[SavedSchedule]:
        """Those at or below the folder, in order of path."""
        with self._store.read() as tx:
            rows = saved_schedules.in_folder(tx, fold(self._relative(folder)) if folder != "" else "")
        return self._files.described(self._store, rows)

    def delete(self, path: str, *, recursive: bool = False) -> int:
        """Returns how many went. `recursive` takes all that are saved below the path too, and never a file."""
        relative = self._relative(path)
        if not recursive:
            self._files.refuse_path_of_file(self._store, relative)
        if count := saved_schedules.delete(self._store, fold(relative), recursive=recursive):
            return count
        if recursive:
            self._files.refuse_path_of_file(self._store, relative, only_schedules=True)
            return 0
        with self._store.read() as tx:
            if saved_schedules.is_folder(tx, fold(relative)):
                raise ScheduleError(
                    f"{shown(relative)} is a folder; to delete all that is saved in it, say `recursive`."
                )
        return 0

    def full_path(self, path: str) -> str:
        return f"{self._files.root}/{self._relative(path)}"

    def is_of_another(self, path: str, token: str) -> bool:
        """Whether a schedule is there that this API token did not save."""
        with self._store.read() as tx:
            return saved_schedules.is_of_another(tx, fold(self._relative(path)), token)

    def _relative(self, path: str) -> str:
        """The path from the schedule root on. Raises ScheduleError if no schedule could be saved there."""
        return saved.checked_path(path, self._files.root)

    def close(self) -> None:
        self._files.parameters.close()
        super().close()

    def _checked(self, path: str, given: Mapping[str, object]) -> tuple[SavedRow, str, Schedule | None]:
        relative, fields = self._relative(path), saved.checked_fields(given)
        if "After" in fields and "/" in relative:
            fields["After"] = self._with_own_folder(fields["After"], relative.rpartition("/")[0])
        row = SavedRow(fold(relative), relative, saved.dump(fields))
        return row, saved.timing_of(fields), self._files.check(self._store, row)

    def _refuse_unless_saved_in_time(self, row: SavedRow, timing: str, moment: int) -> None:
        """A single run in the past would never happen, unless it is saved already or has run."""
        with self._store.read() as tx:
            rows = saved_schedules.at_places(tx, [row.place])
        if any(saved.timing_of(json.loads(each.fields or "")) == timing for each in rows):
            return
        # The last run is still known after `Auto remove` has deleted the schedule.
        last_run = self._files.described(self._store, [row])[0].last_run
        if last_run is None or last_run.timestamp() != moment:
            raise ScheduleError("Schedule: that time has passed; choose one in the future.")

    def _with_own_folder(self, after: object, folder: str) -> object:
        """`After`, with the whole path for each name that means a saved schedule in this folder."""
        names = [str(each).strip() for each in (after if isinstance(after, list) else str(after).split(","))]
        with self._store.read() as tx:
            rows = saved_schedules.at_places(tx, [fold(f"{folder}/{name}") for name in names])
        paths = {row.place: row.path for row in rows}
        return [paths.get(fold(f"{folder}/{name}"), name) for name in names] if rows else after


def _single_run(schedule: Schedule | None) -> int | None:
    """The time of an enabled schedule that is due only once."""
    recurrence = schedule.timing.recurrence if schedule and schedule.enabled else None
    return recurrence.expires_at() if recurrence and recurrence.rule and recurrence.rule.once else None


def set_rule(site: Site, schedule: Schedule, text: str) -> bool:
    """Give a saved schedule another rule. False if it has been saved again or deleted since it was read."""
    assert schedule.saved and schedule.saved.fields
    with ScheduleManager(site.settings) as manager:
        fields = json.loads(schedule.saved.fields) | {"Schedule": text or None}
        row, timing, _ = manager._checked(schedule.path, fields)
    return saved_schedules.replace_fields(site.writable_store(), schedule.saved, str(row.fields), timing)


def delete(site: Site, name: str, who: str, *, recursive: bool) -> int:
    """Delete a saved schedule by any name that commands take, or with `recursive` all below a path."""
    with ScheduleManager(site.settings) as manager:
        count = manager.delete(name, recursive=recursive) if recursive or "/" in name.strip("/") else 0
        if not (count or recursive):
            try:
                schedule = site.catalog.find(name)
            except TasktreeError:
                manager.delete(name)  # This raises a better message if the name is a folder's.
                raise
            if not schedule.saved:
                raise ScheduleError(
                    f"{schedule.path} is not a saved schedule; remove it from its {schedule.source}."
                )
            count, name = manager.delete(schedule.path), schedule.path
        if count:
            note(site, who, "delete", manager.full_path(name))
    return count


def note(site: Site, who: str, action: str, path: str) -> None:
    with site.writable_store().write_unlocked() as tx:
        audit.add(tx, who, action, path)


class _Files:
    """The site's files, against which a saved schedule is checked just as an agent will read it.

    The catalog holds a saved schedule only during the check, so a call costs the same however many are saved.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._agent = next(iter(settings.database_agents), None)
        self.root = full_path(self._agent.schedule_root) if self._agent else _DEFAULT_ROOT
        self._start_afresh()

    def check(self, store: Store, row: SavedRow) -> Schedule | None:
        if self._agent is None:
            if stand_ins:  # A unit test without a config has no commands to check against.
                return None
            raise ScheduleError("No schedule can be saved, as the config has no agent with a schedule root.")
        if path_key(f"{self.root}/{row.path}/x").startswith(f"{path_key(COMMANDS)}/"):
            raise ScheduleError(f"The path {shown(row.path)} lies among the commands; choose another.")
        with self._lock_of_this_process():
            try:
                return self._check(store, row, rescan=False)
            except ScheduleError:
                return self._check(store, row, rescan=True)  # The command may be new, or mended.

    def refuse_path_of_file(self, store: Store, relative: str, *, only_schedules: bool = False) -> None:
        if self._agent:
            with self._lock_of_this_process():
                self._refuse_path_of_file(self._current(store), relative, only_schedules)

    @collector_paused()
    def described(self, store: Store, rows: Sequence[SavedRow]) -> list[SavedSchedule]:
        found: dict[str, SavedSchedule] = {}
        if self._agent and rows:
            site = Site(self._settings, store)
            with self._lock_of_this_process():
                site.catalog = self._current(store)
                with self._holding(site.catalog, store, rows) as read:
                    listed = schedules.rows(site, None, read, kinds={})
            for schedule, _, status, last, following, *_ in listed:
                assert schedule.saved
                found[schedule.saved.place] = SavedSchedule(
                    schedule.path,
                    json.loads(schedule.saved.fields or ""),
                    status.value,
                    None if last is None else clock.to_datetime(last, schedule.zone),
                    None if following is None else clock.to_datetime(following, schedule.zone),
                    schedule.error.message if schedule.error else None,
                )
        # A row that gave no schedule is hidden by a file, unless this is a unit test without a config.
        shown_as, problem = ("invalid", _HIDDEN) if self._agent else ("waiting", None)
        return [
            found.get(place)
            or SavedSchedule(f"{self.root}/{path}", json.loads(fields or ""), shown_as, problem=problem)
            for place, path, fields, *_ in rows
        ]

    def _start_afresh(self) -> None:
        self.parameters = ParameterCheck()
        self._lock = threading.Lock()
        self._catalog: Catalog | None = None
        self._scanned = 0.0
        self._process = os.getpid()

    def _lock_of_this_process(self) -> threading.Lock:
        if self._process != os.getpid():  # Another thread may have held the lock at the fork.
            self._start_afresh()
        return self._lock

    def _current(self, store: Store, *, rescan: bool = False) -> Catalog:
        if self._catalog is None or rescan or clock.monotonic() - self._scanned > _RESCAN_AFTER:
            features = self._features(store)
            if self._catalog is None or self._catalog.features != features:
                self._catalog = Catalog(self._settings, features)
            self._catalog.refresh()
            self._scanned = clock.monotonic()
        return self._catalog

    def _features(self, store: Store) -> tuple[Feature, ...]:
        with store.read() as tx:
            names = set(switches.active_features(tx))
        if content_of_hook:  # A feature is not active yet while its `on_activate` runs.
            names.update(
                name for name, each in discover(self._settings)[0].items() if each.content in content_of_hook
            )
        return active_features(self._settings, names)[0]

    def _refuse_path_of_file(self, catalog: Catalog, relative: str, only_schedules: bool = False) -> None:
        assert self._agent
        tree, path = catalog.trees[self._agent.database], f"{self.root}/{relative}"
        stem = f"{tree.folder}{path.removeprefix('/sitecore')}"
        item = tree.get(path)
        if (item and item.file) or any(os.path.lexists(stem + suffix) for suffix in SUFFIXES):
            catalog.refresh()  # The file may be new, or gone.
            item = tree.get(path)
        if item and item.file and (not only_schedules or is_schedule(item) or says_what_runs(item)):
            raise ScheduleError(
                f"The path {shown(relative)} belongs to a file, which code cannot change or delete."
            )

    def _check(self, store: Store, row: SavedRow, *, rescan: bool) -> Schedule:
        catalog = self._current(store, rescan=rescan)
        self._refuse_path_of_file(catalog, row.path)
        with self._holding(catalog, store, [row]) as (schedule,):
            assert schedule.item
            command, typed = schedule.command, shown(str(schedule.item["Command"]))
            if not rescan and command and internals.changed_on_disk(command):
                raise ScheduleError("Command: has been edited.")
            if command is None or is_schedule(command):
                raise ScheduleError(f"Command: there is no command {typed}, or there are several.")
            if schedule.on_arrival:
                raise ScheduleError("Schedule: a saved schedule cannot run on arrival; say when it is due.")
            if error := schedule.error:
                if error.message.startswith("Notify:"):
                    raise ScheduleError(
                        "Notify: takes up to 100 mail addresses or names from the config, and no URL."
                    )
                # The cause is in the site's files, which the caller cannot mend.
                if error.message.startswith("Command:"):
                    raise ScheduleError(
                        f"Command: {typed} cannot be used at present; `tasktree validate` says why."
                    )
                raise ScheduleError(
                    error.message.partition(" Did you mean /")[0].partition(" `tasktree list`")[0]
                )
            if fault := self.parameters.fault(catalog, schedule, afresh=rescan):
                raise ScheduleError(fault)
            return schedule

    @contextlib.contextmanager
    def _holding(self, catalog: Catalog, store: Store, rows: Sequence[SavedRow]) -> Iterator[list[Schedule]]:
        """Put the rows, and the saved schedules that they run after, in the catalog for the time of the block."""
        try:
            keys = [each.key for each in catalog.update_saved(rows).changed if each.saved]
            catalog.add_saved_upstream(store, keys)
            yield [catalog.schedules[key] for key in keys]
        finally:
            if len(rows) > _MANY:
                self._catalog = None  # Reading the files again is quicker than taking out so many.
            else:
                catalog.update_saved([], whole=True)
