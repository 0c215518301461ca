"""From the site's files to jobs: takes what the file thread has read, and runs the scheduler when it has work."""

from __future__ import annotations

import functools
import hashlib
import logging
import math
import queue
from collections import ChainMap
from collections.abc import Callable, Iterator

from tasktree.agent.files import FileThread
from tasktree.agent.lifetimes import Lifetime
from tasktree.agent.membership import Membership
from tasktree.agent.reader import SiteUpdate
from tasktree.agent.store_access import StoreAccess
from tasktree.content import internals
from tasktree.content.names import path_key
from tasktree.errors import short_path
from tasktree.host import clock
from tasktree.scheduling.from_code.tasks import Tasks
from tasktree.scheduling.planning.scheduler import Scheduler
from tasktree.scheduling.state.loaded_schedule import LoadedSchedule
from tasktree.settings import Settings
from tasktree.store import saved_schedules
from tasktree.store.database import Transaction
from tasktree.store.operating import switches
from tasktree.store.servers import agents
from tasktree.tasks.catalog import Catalog
from tasktree.tasks.features import active_features
from tasktree.text.timewords import counted

_REREAD_WAITS = 5.0

log = logging.getLogger("tasktree")


class Planning:
    def __init__(
        self,
        access: StoreAccess,
        settings: Settings,
        lifetime: Lifetime,
        membership: Membership,
        wake: Callable[[], object],
    ) -> None:
        with access.store.read() as tx:
            self.switches = switches.load(tx)
            rows, mark, _ = saved_schedules.changes(tx, None) if lifetime.plans else ([], None, False)
        self._saved_mark = mark if lifetime.lasts else None
        self._unread: ChainMap[str, None] = ChainMap()
        """The keys of the saved schedules that the file thread has yet to read, in a map for each request."""
        self.files = FileThread(
            settings, self.switches.features, self._deliver, follow=lifetime.lasts, saved_rows=rows
        )
        self.has_read = not lifetime.plans
        """Whether the site has been read, as far as this agent needs it."""
        self._access = access
        self._membership = membership
        self._wake = wake
        self._settings, self._lifetime = settings, lifetime
        self._own_tasks: Tasks | None = None
        self._scheduler = None if access.store.is_farm else self._new_scheduler()
        """None while another agent of a farm plans."""
        self._term = 0
        self._loaded: dict[str, LoadedSchedule] = {}
        self._digest = 0
        self._updates: queue.SimpleQueue[SiteUpdate] = queue.SimpleQueue()
        self._rereading_until = 0.0

    def take_updates(self) -> Iterator[SiteUpdate]:
        """Take in what has been read, and yield each update."""
        while not self._updates.empty():
            update = self._updates.get()
            if settings := update.settings:
                self._settings = settings
                if self._scheduler:
                    self._scheduler.settings = settings
                if not self.has_read:
                    count = counted(len(update.changed), "schedule")
                    log.info("Agent on %s: %s from %s", settings.server, count, short_path(settings.file))
                self.has_read, self._rereading_until, self._membership.beat_at = True, 0, 0
            if update.only_saved:
                # This update answers the oldest request. The map at index 0 is the ChainMap's own, and stays empty.
                del self._unread.maps[1]
            self._load(update)
            yield update

    def _load(self, update: SiteUpdate) -> None:
        """Pass the schedules on, and keep the agent's `tree`: a digest that is equal on servers with equal files."""
        whole = update.settings is not None
        arrivals = {loaded.schedule.key: loaded for loaded in update.changed}
        if self._scheduler:
            self._scheduler.load(arrivals, update.removed, whole=whole, only_saved=update.only_saved)
        if whole:
            self._loaded, self._digest = {}, 0
        old = [self._loaded.pop(key) for key in (*update.removed, *arrivals) if key in self._loaded]
        self._loaded |= arrivals
        for loaded in (*old, *arrivals.values()):
            self._digest ^= _digest_of_file(loaded)
        # Outside a farm all agents are on one machine, where another folder is another site.
        folder = 0 if self._access.store.is_farm else _digest_of(str(self._settings.real_folder))
        self._membership.change(tree=f"{self._digest ^ folder:012x}")

    def next_work(self) -> tuple[float, int]:
        """The monotonic time at which the scheduler has work, and how many jobs that may make."""
        if not (self._membership.me.plans and self.has_read):
            return math.inf, 0
        moment, count = self._scheduler.wants_store_at() if self._scheduler else (math.inf, 0)
        return max(self._access.as_monotonic(moment), self._rereading_until), count

    def step(self, tx: Transaction) -> None:
        known = switches.load(tx, self.switches)
        if self.switches.features - known.features:
            # Nothing is planned until the site has been read without the feature's schedules.
            self._rereading_until = clock.monotonic() + _REREAD_WAITS
        scheduler = self._scheduler_in(tx)
        self._follow_saves(tx)
        if scheduler:
            scheduler.step(tx, known, functools.partial(self._servers, tx), self._unread)

        def committed() -> None:
            if known.features != self.switches.features:
                self.files.use_features(known.features)
            self.switches = known

        tx.afterwards.append(committed)

    @property
    def is_starting(self) -> bool:
        """Whether the site's files are still being registered. Until then, waiting jobs may have outdated settings."""
        scheduler = self._scheduler
        return self._membership.me.plans and self.has_read and scheduler is not None and scheduler.is_starting

    def tasks(self, tx: Transaction) -> Tasks | None:
        """None if another agent plans, or this one has not taken in the site's files yet."""
        if self._lifetime.plans:
            scheduler = self._scheduler_in(tx)
            return scheduler.tasks() if scheduler else None
        # `tasktree run` reads the files only if its job starts a task, and no other agent is there to admit that.
        if self._own_tasks is None and not agents.serving(self._access.store, tx):
            features = active_features(self._settings, self.switches.features)[0]
            catalog = Catalog(self._settings, features, saved_schedules.changes(tx, None)[0])
            catalog.refresh()
            self._own_tasks = Tasks(self._settings, catalog.schedules, catalog.trees)
        return self._own_tasks

    def tend_files(self, tx: Transaction) -> None:
        if scheduler := self._scheduler_in(tx):
            scheduler.tend_files(tx)

    def replan(self) -> None:
        if self._scheduler:
            self._scheduler.replan()

    def _follow_saves(self, tx: Transaction) -> None:
        """Pass on to the file thread what code has saved or deleted. This only reads, so it needs no commit."""
        if self._saved_mark is None:
            return
        rows, self._saved_mark, whole = saved_schedules.changes(tx, self._saved_mark)
        if rows or whole:
            first = self._settings.database_agents[:1]
            roots = [f"{each.database}:{path_key(each.schedule_root)}" for each in first]
            self._unread.maps.append({f"{root}/{row.place}": None for root in roots for row in rows})
            self.files.read_saved(rows, whole=whole)
            # A caller wakes only the planner, which must wake the other agents.
            if tx.is_farm and self._scheduler:
                tx.wake_agents = True

    def _deliver(self, update: SiteUpdate) -> None:
        """Called on the file thread."""
        self._updates.put(update)
        self._wake()

    def _scheduler_in(self, tx: Transaction) -> Scheduler | None:
        """The scheduler, if this agent is the planner during this transaction. Otherwise None."""
        me = self._membership.me
        if not (me.plans and self.has_read):
            return None
        if (term := self._membership.engine.term(tx, me)) != self._term and tx.is_farm:
            # Each term gets a new scheduler, since the last planner may have had other files.
            self._term, self._scheduler = term, self._new_scheduler() if term else None
            if self._scheduler:
                self._scheduler.load(self._loaded, (), whole=True)
        if self._scheduler:
            tx.require_site_lock()
        return self._scheduler if clock.monotonic() >= self._rereading_until else None

    def _new_scheduler(self) -> Scheduler:
        return Scheduler(self._settings, self.files, once=not self._lifetime.lasts)

    def _servers(self, tx: Transaction) -> dict[str, tuple[str, ...]]:
        """The servers for `Lock: None`. If all are drained, this one, so that the occurrence is recorded as skipped."""
        return agents.tags_by_server(agents.serving(self._access.store, tx) or [self._membership.me])


def _digest_of_file(loaded: LoadedSchedule) -> int:
    """Zero for a saved schedule, which comes from the store and so tells nothing about this server's files."""
    schedule = loaded.schedule
    command = schedule.command and internals.digest(schedule.command)
    return 0 if schedule.saved else _digest_of(f"{schedule.key} {schedule.digest} {command}")


def _digest_of(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(text).encode(), digest_size=6).digest())
