"""The site for a server that keeps running: shared between threads, and read again as its files change."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import threading
from collections.abc import Iterator

from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.scheduling.site_store import store_of
from tasktree.settings import Settings, load_settings
from tasktree.site.access.callers import Callers
from tasktree.site.core import Site
from tasktree.site.health import trouble
from tasktree.store.database import StoreError
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRole
from tasktree.trouble.deadlines import DeadlineWatch

_QUICK_SCAN = 0.02
_PAUSE_PER_SCAN = 10
_PROBE_PATIENCE = 2.0
_SHARE_FOR_DEADLINES = 0.1
"""The part of one core that checking deadlines may take, however often pages and monitors ask."""


class SiteCache:
    def __init__(self, settings: Settings, agent_pid: int | None = None) -> None:
        """`agent_pid` is the process of the agent that serves the pages, if an agent does."""
        self.site = Site(settings)
        """Use this for the store and the settings. For the catalog, use `reading`."""
        # Make the store now, or this would go on reading an empty one after an agent has made it.
        self.site.writable_store()
        self.config_problem: str | None = None
        self.changes = 0
        """Counts the calls of `expire`, so that a kept result can tell that it is out of date."""
        self._agent_pid = agent_pid
        # A connection of its own, so that it never waits behind a page's query.
        self._probe = store_of(settings, patience=_PROBE_PATIENCE)
        self._config: bytes | None = None
        self._with_files: Site | None = None
        self._fresh_until = 0.0
        self._lock = threading.Lock()
        self._callers: Callers | None = None
        self._callers_lock = threading.Lock()

    @property
    def callers(self) -> Callers:
        with self._callers_lock:
            if self._callers is None or self._callers.settings is not self.site.settings:
                if self._callers:
                    self._callers.close()
                self._callers = Callers(self.site.settings)
            return self._callers

    def follow_config(self) -> None:
        """Take up an edited config. As in the agent, a broken one leaves the old in force."""
        old = self.site.settings
        try:
            content = old.file.read_bytes()
            if content == self._config:
                return
            new = load_settings(old.file)
        except (OSError, TasktreeError) as error:
            self._config, self.config_problem = None, str(error)
            return
        self.site.settings = dataclasses.replace(new, store=old.store, server=old.server, group=old.group)
        self._config, self.config_problem = content, None

    @contextlib.contextmanager
    def reading(self) -> Iterator[Site]:
        """The site with its files, for one thread at a time. They are not read before the first call."""
        with self._lock:
            site, began = self._with_files, clock.monotonic()
            if site is None or site.settings != self.site.settings:
                if site:
                    site.close()
                site = self._with_files = Site(self.site.settings)
                site.deadlines = DeadlineWatch(_SHARE_FOR_DEADLINES)
            elif began >= self._fresh_until:
                site.refresh()
                # A small tree is scanned at every request. Scanning a large one may take at most a tenth of the time.
                spent = clock.monotonic() - began
                self._fresh_until = 0 if spent < _QUICK_SCAN else began + min(spent * _PAUSE_PER_SCAN, 10)
            _ = site.catalog  # Building it reads the store, which would fail inside a caller's transaction.
            yield site

    def snapshot(self) -> Site:
        """A copy of the site as it is now, for long work that must hold up no other page. Close it afterwards."""
        with self.reading() as site:
            apart = Site(site.settings)
            apart.catalog = copy.copy(site.catalog)
            apart.catalog.schedules = dict(site.catalog.schedules)
        return apart

    def expire(self) -> None:
        """After a change: have the next request look at the files, however lately that was done."""
        self.changes += 1
        self._fresh_until = 0
        if site := self._with_files:
            site.deadlines = DeadlineWatch(_SHARE_FOR_DEADLINES)

    def kinds_of_trouble(self) -> list[str]:
        """The kinds of trouble for `/healthz`. Empty if there is only `owed`, since those tasks work again."""
        with self.reading() as site:
            kinds = list(dict.fromkeys(each.kind.value for each in trouble.current(site)))
        return [] if kinds == [trouble.TroubleKind.OWED] else kinds

    def healthy(self) -> bool:
        """Whether the store answers and has a fresh heartbeat, which an agent writes from its loop."""
        try:
            with self._probe.read() as tx:
                alive = [
                    each for each in agents.responsive(self._probe, tx) if each.role == AgentRole.SERVICE
                ]
        except StoreError:
            return False
        own = self._agent_pid, self.site.settings.server
        return any(self._agent_pid is None or (each.pid, each.server) == own for each in alive)
