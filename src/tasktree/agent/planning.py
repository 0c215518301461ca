"""From the site's files to jobs: takes what the file thread has read, and runs the scheduler when it has work."""

from __future__ import annotations

import functools
import hashlib
import logging
import math
import queue
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence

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
from tasktree.scheduling.planning.scheduler import FileKeeper, Scheduler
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
        self._settings, self._plans = settings, lifetime.plans
        self._own_tasks: Tasks | None = None
        self._term = PlannerTerm(settings, self.files, once=not lifetime.lasts, in_farm=access.store.is_farm)
        self._updates: queue.SimpleQueue[SiteUpdate] = queue.SimpleQueue()
        self._rereading_until = 0.0

    def take_updates(self) -> Iterator[SiteUpdate]:
        """Take in what has been read, and yield each update."""
        while not self._updates.empty():
            update = self._updates.get()
            if settings := update.settings:
                self._settings = settings
                self._term.configure(settings)
                if not self.has_read:
                    count = counted(len(update.changed), "schedule")
                    log.info("Agent on %s: %s from %s", settings.server, count, short_path(settings.file))
                self.has_read, self._rereading_until, self._membership.beat_at = True, 0, 0
            if update.only_saved:
                # This update answers the oldest request. The map at index 0 is the ChainMap's own, and stays empty.
                del self._unread.maps[1]
            whole = update.settings is not None
            self._term.load(update.changed, update.removed, whole=whole, only_saved=update.only_saved)
            self._membership.change(tree=self._term.tree)
            yield update

    def next_work(self) -> tuple[float, int]:
        """The monotonic time at which the scheduler has work, and how many jobs that may make."""
        if not (self._membership.me.plans and self.has_read):
            return math.inf, 0
        moment, count = self._term.wants_store_at()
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
        scheduler = self._term.scheduler
        return self._membership.me.plans and self.has_read and scheduler is not None and scheduler.is_starting

    def tasks(self, tx: Transaction) -> Tasks | None:
        """None if another agent plans, or this one has not taken in the site's files yet."""
        if self._plans:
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
        if self._term.scheduler:
            self._term.scheduler.replan()

    def _follow_saves(self, tx: Transaction) -> None:
        """Pass on to the file thread what code has saved or deleted.

        This only reads, so it need not wait for the commit.
        """
        if self._saved_mark is None:
            return
        rows, self._saved_mark, whole = saved_schedules.changes(tx, self._saved_mark)
        if rows or whole:
            roots = [
                (each.database, path_key(each.schedule_root)) for each in self._settings.database_agents[:1]
            ]
            self._unread.maps.append(
                {f"{name}:{root}/{row.place}": None for name, root in roots for row in rows}
            )
            self.files.read_saved(rows, whole=whole)
            # A caller wakes only the planner, which must wake the other agents.
            if tx.is_farm and self._term.scheduler:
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
        self._term.enter(self._membership.engine.term(tx, me))
        if self._term.scheduler:
            tx.require_site_lock()
        return self._term.scheduler if clock.monotonic() >= self._rereading_until else None

    def _servers(self, tx: Transaction) -> dict[str, tuple[str, ...]]:
        """The servers for `Lock: None`.

        If all are drained it gives this one, so that the occurrence is recorded as skipped.
        """
        return agents.tags_by_server(agents.serving(self._access.store, tx) or [self._membership.me])


class PlannerTerm:
    """An agent's scheduler, which in a farm works only while that agent is the planner."""

    def __init__(self, settings: Settings, files: FileKeeper, *, once: bool, in_farm: bool) -> None:
        self.scheduler = None if in_farm else Scheduler(settings, files, once=once)
        """None while another agent plans."""
        self.tree: str | None = None
        """A digest of the schedules and their commands: equal on servers whose trees say the same.

        Outside a farm all agents are on one machine, where another folder is another site, so the folder counts too.
        """
        self._settings = settings
        self._files = files
        self._once = once
        self._in_farm = in_farm
        self._term = 0
        self._loaded: dict[str, LoadedSchedule] = {}
        self._digests: dict[str, int] = {}
        self._digest = 0

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        if self.scheduler:
            self.scheduler.settings = settings

    def load(
        self,
        changed: Sequence[LoadedSchedule],
        removed: Sequence[str],
        *,
        whole: bool,
        only_saved: bool = False,
    ) -> None:
        if self.scheduler:
            self.scheduler.load(changed, removed, whole=whole, only_saved=only_saved)
        arrivals = {loaded.schedule.key: loaded for loaded in changed}
        for key in list(self._digests) if whole else (*removed, *arrivals):
            self._digest ^= self._digests.pop(key, 0)
            self._loaded.pop(key, None)
        for key, (schedule, *_) in arrivals.items():
            # Saved schedules come from the store, and so tell nothing about this server's files.
            command = schedule.command and internals.digest(schedule.command)
            self._digests[key] = 0 if schedule.saved else _digest_of(key, schedule.digest, command)
            self._digest ^= self._digests[key]
        if self._in_farm:
            self._loaded |= arrivals
        self.tree = f"{self._digest ^ (0 if self._in_farm else _digest_of(self._settings.real_folder)):012x}"

    def enter(self, term: int) -> None:
        """Make a new scheduler whenever this agent becomes the planner: the last planner may have had other files."""
        if self._in_farm and term != self._term:
            self._term, self.scheduler = term, None
            if term:
                self.scheduler = Scheduler(self._settings, self._files, once=self._once)
                self.scheduler.load(self._loaded.values(), (), whole=True)

    def wants_store_at(self) -> tuple[float, int]:
        return self.scheduler.wants_store_at() if self.scheduler else (math.inf, 0)


def _digest_of(*facts: object) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(facts).encode(), digest_size=6).digest())
