"""The site as it is at each request, shared between the threads that answer them."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import threading
from collections.abc import Iterator

from tasktree import clock
from tasktree.errors import TasktreeError
from tasktree.scheduling.access import store_of
from tasktree.settings import Settings, load_settings
from tasktree.site import Site
from tasktree.store import agents
from tasktree.store.agents import Role
from tasktree.store.database import StoreError

_QUICK = 0.02
_REST = 10
_PROBE_PATIENCE = 2.0


class SiteCache:
    def __init__(self, settings: Settings, agent_pid: int | None = None) -> None:
        """`agent_pid` is the agent whose pages these are, if they are one's."""
        self.site = Site(settings)
        """For the store and the settings. Its catalog is not to be used: see `reading`."""
        self.site.writable_store()  # Or an agent that starts later would make a store that this never sees.
        self.config_problem: str | None = None
        self._agent_pid = agent_pid
        self._probe = store_of(settings, patience=_PROBE_PATIENCE)  # Never waits behind a page's query.
        self._config: bytes | None = None
        self._with_files: Site | None = None
        self._fresh_until = 0.0
        self._lock = threading.Lock()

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
        """The site with its files, for one thread at a time. They are first read when first wanted."""
        with self._lock:
            site, began = self._with_files, clock.monotonic()
            if site is None or site.settings != self.site.settings:
                if site:
                    site.close()
                site = self._with_files = Site(self.site.settings)
            elif began >= self._fresh_until:
                site.refresh()
                # A small tree is looked over for every request, a large one a tenth of the time at most.
                spent = clock.monotonic() - began
                self._fresh_until = 0 if spent < _QUICK else began + min(spent * _REST, 10)
            yield site

    def snapshot(self) -> Site:
        """The schedules as they are now, for long work that must hold up no other page. To be closed."""
        with self.reading() as site:
            apart = Site(site.settings)
            apart.catalog = copy.copy(site.catalog)
            apart.catalog.schedules = dict(site.catalog.schedules)
        return apart

    def expire(self) -> None:
        """Have the next request look at the files, however lately that was done."""
        self._fresh_until = 0

    def healthy(self) -> bool:
        """Whether the store answers and has a fresh heartbeat, which an agent writes from its loop."""
        try:
            with self._probe.read() as tx:
                alive = [each for each in agents.responsive(self._probe, tx) if each.role == Role.SERVICE]
        except StoreError:
            return False
        own = self._agent_pid, self.site.settings.server
        return any(self._agent_pid is None or (each.pid, each.server) == own for each in alive)
