"""The thread that touches the site's files, so that a slow disk or a huge file never delays a job."""

from __future__ import annotations

import functools
import heapq
import logging
import math
import queue
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tasktree.agent.reader import SiteReader, SiteUpdate
from tasktree.content import internals
from tasktree.content.edit.writing import write_last_run
from tasktree.errors import Problem, TasktreeError, short_path
from tasktree.host import clock
from tasktree.recurrence import RecurrenceError, format_moment, parse_moment
from tasktree.scheduling.state.recycling import recycle_bin
from tasktree.settings import Settings
from tasktree.store.saved_schedules import SavedRow
from tasktree.tasks.catalog import Catalog, unreadable_message
from tasktree.tasks.schedule import Schedule

if TYPE_CHECKING:
    from tasktree.content.disk.watch import Watcher

_IDLE_FREQUENCY = 300
_LOOK_AGAIN = 0.06
_TRY_UNREADABLE_AGAIN = 2.0
_BURST = 100
_EXIT_PATIENCE = 3.0
_TRY_AGAIN = 0.5
_BATCH = 20
_PAUSE = 0.04
"""The pause after each batch, since every file written is then read and planned again."""
_YIELD_TO_JOBS = 0.3
_LONGEST_DELAY = 30.0

log = logging.getLogger("tasktree")


class FileThread:
    """Its public methods return at once and may be called from any thread."""

    def __init__(
        self,
        settings: Settings,
        features: Collection[str],
        deliver: Callable[[SiteUpdate], None],
        *,
        follow: bool,
        saved_rows: Sequence[SavedRow] = (),
    ) -> None:
        """Without `follow`, the site is read once."""
        self._reader = SiteReader(settings, features, saved_rows)
        self.has_failed = False
        self._deliver = deliver
        self._follow = follow
        self._requests: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="tasktree-files", daemon=True)
        self._watcher: Watcher | None = None
        self._watched: list[Path] = []
        self._hints: set[Path] = set()
        self._pass_at = 0.0
        self._look_at = math.inf
        self.last_runs = LastRuns()
        self._unremovable: set[Path | None] = set()

    @property
    def problem(self) -> str | None:
        """What keeps the agent from following the site's files, apart from a single broken one."""
        unreadable = self._reader.unreadable
        found = self._reader.config_problem, unreadable_message(unreadable) if unreadable else None
        return " ".join(filter(None, found)) or None

    def unreadable_at(self, place: str) -> Problem | None:
        """Why the schedule at this place cannot be seen, if that is so."""
        unreadable = self._reader.unreadable
        return next((unreadable[above] for above in unreadable if f"{place}/".startswith(above)), None)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Finish what was asked, and write every `Last run` that is pending."""
        if self._thread.is_alive():
            self._requests.put(None)
            self._thread.join()

    def hint(self, paths: set[Path] | None) -> None:
        """Have these paths read again, or with None all."""
        self._requests.put(functools.partial(self._take_hint, paths))

    def use_features(self, names: Collection[str]) -> None:
        self._reader.feature_names = names
        self.hint(None)

    def read_saved(self, rows: Sequence[SavedRow], *, whole: bool) -> None:
        """Have saved schedules read. Each call is answered by exactly one update that has `only_saved`."""
        self._requests.put(functools.partial(self._read_saved, rows, whole))

    def write_last_run(self, runs: Sequence[tuple[Schedule, int]]) -> None:
        if len(runs) > _BURST:
            self.last_runs.give_way()
        self._requests.put(functools.partial(self._owe, runs))

    def recycle(self, expired: Sequence[Schedule]) -> None:
        for schedule in expired:
            self._requests.put(functools.partial(self._recycle, schedule))

    def _serve(self) -> None:
        while True:
            wait = min(self._pass_at, self._look_at, self.last_runs.next_turn()) - clock.monotonic()
            try:
                request = self._requests.get(timeout=min(max(wait, 0), _IDLE_FREQUENCY))
            except queue.Empty:
                request = self._do_what_is_due
            if request is None:
                break
            try:
                request()
            except Exception:
                self.has_failed = True
                log.exception("The site's files could not be dealt with; the next pass will try again.")
        if self._watcher:
            self._watcher.stop()
        deadline = clock.monotonic() + _EXIT_PATIENCE
        while not self.last_runs.write_all(self._reader.catalog) and clock.monotonic() < deadline:
            time.sleep(0.1)

    def _read_saved(self, rows: Sequence[SavedRow], whole: bool) -> None:
        update = SiteUpdate([], [], only_saved=True)
        try:
            update = self._reader.read_saved(rows, whole=whole)
        finally:
            self._deliver(update)

    def _take_hint(self, paths: set[Path] | None) -> None:
        if paths is None:
            self._pass_at = 0
        else:
            self._hints |= paths
            self._look_at = 0

    def _do_what_is_due(self) -> None:
        now = clock.monotonic()
        if now >= min(self._pass_at, self._look_at):
            self._read(everything=now >= self._pass_at)
        self.last_runs.write_some(self._reader.catalog)

    def _read(self, *, everything: bool) -> None:
        hints, self._hints, self._look_at = self._hints, set(), math.inf
        if everything:
            self._plan_pass()
            if self._watcher:
                self._watcher.repair()
        self._watch()
        was_unreadable = self._reader.unreadable
        if update := self._reader.read(None if everything else hints):
            self._deliver(update)
            if update.settings:
                self._plan_pass()
                self._watch()
        if self._follow and (unreadable := self._reader.unreadable):
            # A folder that cannot be read cannot be watched either, so nothing would tell that it is mended.
            self._hints.update(each.file for each in unreadable.values() if each.file)
            self._look_at = clock.monotonic() + _TRY_UNREADABLE_AGAIN
        if self._follow and not everything and set(was_unreadable) - set(self._reader.unreadable):
            self._pass_at = 0  # A full pass also starts watching the folder that has become readable.
        if self._reader.unsettled and self._follow:
            self._hints |= self._reader.unsettled
            self._look_at = clock.monotonic() + _LOOK_AGAIN

    def _plan_pass(self) -> None:
        frequency = self._reader.catalog.settings.frequency or _IDLE_FREQUENCY
        self._pass_at = clock.monotonic() + frequency if self._follow else math.inf

    def _watch(self) -> None:
        catalog = self._reader.catalog
        folders = [*catalog.settings.databases.values(), *(feature.content for feature in catalog.features)]
        if self._follow and folders != self._watched:
            from tasktree.content.disk.watch import Watcher

            if self._watcher:
                self._watcher.stop()
                self._pass_at = 0  # A full pass finds what changed between the two watchers.
            self._watched = folders
            self._watcher = Watcher(
                folders, [catalog.settings.file], self.hint, functools.partial(log.warning, "%s")
            )
            self._watcher.start()

    def _owe(self, runs: Sequence[tuple[Schedule, int]]) -> None:
        for schedule, last_run in runs:
            self.last_runs.owe(schedule.key, last_run, self._reader.catalog.settings.frequency)

    def _recycle(self, schedule: Schedule) -> None:
        item, catalog = schedule.item, self._reader.catalog
        if catalog.schedules.get(schedule.key) is not schedule or not (item and internals.is_writable(item)):
            return
        try:
            removed = recycle_bin(catalog.settings).put(item)
        except (OSError, TasktreeError) as error:
            if item.file not in self._unremovable:
                self._unremovable.add(item.file)
                log.warning("%s has expired but cannot be removed: %s", schedule.path, error)
            return
        if removed:
            log.info("%s has expired; %s is in the recycle bin.", schedule.title, short_path(removed.file))
        if item.file:
            self._take_hint({item.file})


class LastRuns:
    """Keeping `Last run` current in files: promptly, but at most once per `frequency` for each."""

    def __init__(self) -> None:
        self._pending: dict[str, int] = {}
        self._write_times: list[tuple[float, str]] = []
        self._written: OrderedDict[str, float] = OrderedDict()
        """When each file was written, oldest first, for as long as that holds back its next write."""
        self._unwritable: set[str] = set()
        self._pause_until = self._jobs_busy_until = 0.0
        self._burst_at = math.inf

    def give_way(self) -> None:
        """Put writes off for a moment, because jobs are starting. May be called from any thread."""
        self._jobs_busy_until = clock.monotonic() + _YIELD_TO_JOBS

    def expect(self, at: float, jobs: int) -> None:
        """If many jobs fall due at that monotonic time, stop writing shortly before, so that no file is being read."""
        if jobs > _BURST:
            self._burst_at = at

    def owe(self, key: str, last_run: int, frequency: int) -> None:
        while self._written and next(iter(self._written.values())) + frequency <= clock.monotonic():
            self._written.popitem(last=False)
        if key not in self._pending:
            earliest = self._written.get(key, -math.inf) + frequency
            heapq.heappush(self._write_times, (max(earliest, clock.monotonic() + _YIELD_TO_JOBS), key))
        self._pending[key] = last_run

    def next_turn(self) -> float:
        turn = self._write_times[0][0] if self._write_times else math.inf
        clear, burst = self._jobs_busy_until, self._burst_at
        if max(clear, clock.monotonic()) > burst - _YIELD_TO_JOBS:
            clear = max(clear, burst + _YIELD_TO_JOBS)
        return max(turn, self._pause_until, min(clear, turn + _LONGEST_DELAY))

    def write_some(self, catalog: Catalog) -> None:
        """Write those that are due, but only a batch, to leave time for reading edits."""
        for _ in range(_BATCH):
            if self.next_turn() > clock.monotonic():
                return
            _, key = heapq.heappop(self._write_times)
            if not self._write(key, catalog):
                heapq.heappush(self._write_times, (clock.monotonic() + _TRY_AGAIN, key))
        self._pause_until = clock.monotonic() + _PAUSE

    def write_all(self, catalog: Catalog) -> bool:
        """On exit. False if a file was busy."""
        self._write_times.clear()
        done = [self._write(key, catalog) for key in list(self._pending)]
        return all(done)

    def _write(self, key: str, catalog: Catalog) -> bool:
        schedules, language = catalog.schedules, catalog.settings.language
        schedule, last_run = schedules.get(key), self._pending[key]
        if schedule and schedule.file and schedule.writes_last_run:

            def is_newer(text: str) -> bool:
                try:
                    present = parse_moment(text, schedule.zone) if text.strip() else -math.inf
                except RecurrenceError:  # Someone may be in the middle of editing it.
                    return False
                return present < last_run or present > max(last_run, clock.now())

            try:
                if not write_last_run(schedule.file, format_moment(last_run), is_newer, language):
                    return False
                self._unwritable.discard(key)
            except FileNotFoundError:
                pass
            except (OSError, TasktreeError) as error:
                if key not in self._unwritable:
                    # Most of these keys belong to schedules that are gone.
                    if len(self._unwritable) > 2 * len(schedules):
                        self._unwritable.intersection_update(schedules)
                    self._unwritable.add(key)
                    reason = error.strerror if isinstance(error, OSError) else error
                    file = short_path(schedule.file)
                    log.warning("%s: Last run cannot be written (%s); the store has it.", file, reason)
            self._written[key] = clock.monotonic()
            self._written.move_to_end(key)
        del self._pending[key]
        return True
