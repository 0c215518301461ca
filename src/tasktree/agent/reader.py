"""Reading a site again and again: its config, features and items, and what is wrong with them."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import os
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tasktree.content.edit.safe_files import BusyError, read_settled
from tasktree.errors import Problem, TasktreeError, short_path
from tasktree.host import clock
from tasktree.host.garbage import collector_paused
from tasktree.protocol import Setup
from tasktree.recurrence import zone_rules_changed
from tasktree.scheduling.job_templates import setup_of
from tasktree.scheduling.state.loaded_schedule import LoadedSchedule
from tasktree.settings import Settings, load_settings
from tasktree.store.saved_schedules import SavedRow
from tasktree.store.state_folder import deploy_link, find_state, make_state
from tasktree.tasks import saved
from tasktree.tasks.catalog import Catalog, CatalogChanges
from tasktree.tasks.features import Feature, active_features
from tasktree.tasks.schedule import Schedule

_FIRST_READ_PATIENCE = 2.0
_CONFIG_QUIET = 0.25
_LONGEST_WAIT_FOR_CONFIG = 2.0
_FIXED = ("store", "server", "group", "admin")
_MOST_LOGGED = 100

log = logging.getLogger("tasktree")


class SiteUpdate(NamedTuple):
    changed: list[LoadedSchedule]
    removed: list[str]
    settings: Settings | None = None
    """Given when all was read anew; `changed` is then every schedule."""
    setup: Setup | None = None
    only_saved: bool = False
    """Whether it is the answer to one call of `read_saved`."""


class SiteReader:
    def __init__(
        self, settings: Settings, feature_names: Collection[str], saved_rows: Iterable[SavedRow] = ()
    ) -> None:
        self._first_rows = {row.place: row for row in saved_rows}
        """The saved schedules, until the first reading has put them in the catalog."""
        self.catalog = Catalog(settings)
        self.feature_names = feature_names
        self.unsettled: set[Path] = set()
        """Files that were still being written, to be hinted again."""
        self.unreadable: dict[str, Problem] = {}
        """See `Catalog.unreadable`."""
        self._loaded = False
        self._config_seen: tuple[Settings | str, float] = settings, 0.0
        self._config_logged: Settings | str = settings
        self._config_stamp = _stamp(settings.file)
        self._waiting_since: float | None = None
        self._owes_full_read = False
        self._logged: dict[str, set[Problem]] = {}

    @property
    def config_problem(self) -> str | None:
        if isinstance(self._config_logged, str):
            return f"The config is broken, so the old one stays in force. {self._config_logged}"
        return None

    def read(self, hints: Collection[Path] | None) -> SiteUpdate | None:
        """Look at the hinted places, or everywhere. None if nothing has changed."""
        if self._loaded:
            return self._read(hints)
        with collector_paused(freeze=True):  # Collections that searched the tree would make jobs late.
            return self._read(hints)

    def read_saved(self, rows: Sequence[SavedRow], *, whole: bool) -> SiteUpdate:
        """See `Catalog.update_saved`."""
        if not self._loaded:
            self._first_rows = ({} if whole else self._first_rows) | {row.place: row for row in rows}
            return SiteUpdate([], [], only_saved=True)
        changes = self.catalog.update_saved(rows, whole=whole)
        self._log_problems(changes.changed, changes.removed)
        return SiteUpdate(self._as_loaded(changes.changed), changes.removed, only_saved=True)

    def _as_loaded(self, schedules: Iterable[Schedule]) -> list[LoadedSchedule]:
        return [LoadedSchedule.of(each, self.catalog.trees.get(each.database)) for each in schedules]

    def _log_problems(self, changed: Sequence[Schedule], removed: Iterable[str]) -> None:
        for key in removed:
            self._logged.pop(key, None)
        for schedule in changed:
            if not schedule.saved and (schedule.problems or schedule.chain or schedule.key in self._logged):
                warnings = self.catalog.chains.warnings(schedule, clock.now())
                self._log_new(schedule.key, (*schedule.problems, *warnings))
        if problems := saved.labelled(each for each in changed if each.saved and each.error):
            self._log_new("saved", problems)

    def _read(self, hints: Collection[Path] | None) -> SiteUpdate | None:
        settings, features = self.catalog.settings, self.catalog.features
        self.unsettled = set()
        hints, self._owes_full_read = None if self._owes_full_read else hints, False
        stamp, self._config_stamp = self._config_stamp, _stamp(settings.file)
        if hints is None or settings.file in hints or stamp != self._config_stamp or _was_swapped(settings):
            settings = self._read_config() if self._loaded else settings
            if self._waits_for_config():
                self.unsettled.update(hints or ())
                self._owes_full_read = hints is None
                return None
            if _was_swapped(settings):  # The new release's config is broken, but its files and code count.
                settings = dataclasses.replace(settings, real_folder=settings.folder.resolve())
            features, problems = active_features(settings, self.feature_names)
            self._log_new("features", problems)
            self._follow_deploy(settings)
        new_zone_rules = hints is None and zone_rules_changed()
        edited = (settings, features) != (self.catalog.settings, self.catalog.features)
        whole = not self._loaded or edited or new_zone_rules
        if whole:
            before = self.catalog.schedules
            self._read_anew(settings, features)
            changed, removed = (
                list(self.catalog.schedules.values()),
                list(before.keys() - self.catalog.schedules.keys()),
            )
        else:
            changes = self._refresh(hints)
            changed, removed = changes.changed, changes.removed
            self.unsettled |= changes.unsettled
        was_unreadable, self.unreadable = self.unreadable, self.catalog.unreadable()
        if was_unreadable.keys() - self.unreadable.keys():
            # Only a whole update tells the scheduler which of the schedules that it could not see are really gone.
            whole, changed = True, list(self.catalog.schedules.values())
        self._log_problems(changed, removed)
        trees = self.catalog.trees
        if whole or hints is None or self._hides_saved(changed):
            logged = {each.file for each in self.catalog.schedules.values() if each.problems}
            others = [each for tree in trees.values() for each in tree.problems() if each.file not in logged]
            self._log_new("tree", (others if settings.database_agents else []) + self.catalog.strays())
        loaded = self._as_loaded(changed)
        if whole:
            return SiteUpdate(loaded, [], settings, setup_of(settings, features))
        return SiteUpdate(loaded, removed) if loaded or removed else None

    def _hides_saved(self, changed: Iterable[Schedule]) -> bool:
        return any(each.file and self.catalog.saved_at(each.path) for each in changed)

    def _refresh(self, hints: Collection[Path] | None) -> CatalogChanges:
        """Read the hinted files, and the old place of any that was moved. Otherwise it would run as a new schedule."""
        schedules, size = self.catalog.schedules, len(self.catalog.schedules)
        changes = self.catalog.refresh(hints, settle=True)
        # No schedule is new, so none has moved.
        if hints is None or len(schedules) == size - len(changes.removed):
            return changes
        names = {each.name for each in changes.changed}
        works = {(each.type, each.text) for each in changes.changed}
        alike = (each for each in schedules.values() if each.name in names or (each.type, each.text) in works)
        if gone := {each.file for each in alike if each.file and not os.path.lexists(each.file)}:
            more = self.catalog.refresh(gone, settle=True)
            keys = dict.fromkeys(each.key for each in changes.changed + more.changed)
            changes.changed = [schedules[key] for key in keys if key in schedules]
            changes.removed = [key for key in changes.removed + more.removed if key not in schedules]
            changes.unsettled |= more.unsettled
        return changes

    def _waits_for_config(self) -> bool:
        """Files saved along with the config are read after it, since they may need it, as `Pool` needs `pools`."""
        if self.catalog.settings.file not in self.unsettled:
            self._waiting_since = None
            return False
        if self._waiting_since is None:
            self._waiting_since = clock.monotonic()
        return clock.monotonic() - self._waiting_since < _LONGEST_WAIT_FOR_CONFIG

    def _read_anew(self, settings: Settings, features: tuple[Feature, ...]) -> None:
        rows = self.catalog.saved if self._loaded else self._first_rows
        catalog = Catalog(settings, features, saved_rows=rows.values())
        unsettled = catalog.refresh(settle=True).unsettled
        deadline = clock.monotonic() + _FIRST_READ_PATIENCE
        # Otherwise the schedules in half-written files would count as removed.
        while unsettled and clock.monotonic() < deadline:
            time.sleep(0.03)
            unsettled = catalog.refresh(unsettled, settle=True).unsettled
        self.catalog, self._loaded, self._first_rows = catalog, True, {}
        self.unsettled |= unsettled

    def _read_config(self) -> Settings:
        """The settings to use. An editor empties a file before it fills it, so a change counts only after a pause."""
        current = self.catalog.settings
        found: Settings | str
        try:
            read_settled(current.file)
            found = load_settings(current.file)
        except BusyError:
            self.unsettled.add(current.file)
            return current
        except (TasktreeError, OSError) as error:
            found = str(error)
        if found != self._config_seen[0]:
            self._config_seen = found, clock.monotonic()
        if found == self._config_logged:
            return current
        if clock.monotonic() - self._config_seen[1] < _CONFIG_QUIET and not _was_swapped(current):
            self.unsettled.add(current.file)
            return current
        self._config_logged = found
        if isinstance(found, str):
            log.error("%s", self.config_problem)
            return current
        if fixed := [name for name in _FIXED if getattr(found, name) != getattr(current, name)]:
            log.warning("The config's %s takes effect when the agent is restarted.", " and ".join(fixed))
        log.info("Reloaded %s", short_path(current.file))
        return dataclasses.replace(found, **{name: getattr(current, name) for name in _FIXED})

    def _follow_deploy(self, settings: Settings) -> None:
        if settings.real_folder != self.catalog.settings.real_folder:
            log.info("The site is now %s.", settings.real_folder)
        if deploy_link(settings.folder) and find_state(settings.state_folder).is_dir():
            with contextlib.suppress(OSError, LookupError):
                make_state(settings.state_folder, settings.group)  # Links this release to the site's store.

    def _log_new(self, subject: str, problems: Iterable[Problem]) -> None:
        """Log each problem once, for as long as it lasts."""
        logged = self._logged.pop(subject, ())
        if problems := list(problems):
            self._logged[subject] = set(problems)
            new = [problem for problem in problems if problem not in logged]
            for problem in new[:_MOST_LOGGED]:
                log.log(logging.ERROR if problem.severity == "error" else logging.WARNING, "%s", problem)
            if len(new) > _MOST_LOGGED:
                log.warning("`tasktree validate` shows %s more problems.", len(new) - _MOST_LOGGED)


def _stamp(file: Path) -> tuple[int, int] | None:
    """A value that changes as soon as the file is saved, which may be before the watcher reports it."""
    try:
        found = file.stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns


def _was_swapped(settings: Settings) -> bool:
    """Whether a link on the way to the site now leads to another folder."""
    return settings.folder.is_dir() and settings.folder.resolve() != settings.real_folder
