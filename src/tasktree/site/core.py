"""The settings, the store and the catalog, each built when first needed."""

from __future__ import annotations

import functools
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tasktree.scheduling.site_store import store_of
from tasktree.settings import Settings, load_settings
from tasktree.store import saved_schedules, schedules
from tasktree.store.database import Store
from tasktree.store.operating import switches
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRole

if TYPE_CHECKING:
    from tasktree.site.tree.listing import Listing
    from tasktree.tasks.catalog import Catalog
    from tasktree.tasks.features import Feature
    from tasktree.trouble.deadlines import DeadlineWatch


class Site:
    def __init__(self, config: Path | Settings | None = None, store: Store | None = None) -> None:
        self.settings = config if isinstance(config, Settings) else load_settings(config)
        self._store = store
        self._made = False
        self.deadlines: DeadlineWatch | None = None
        """Set by a server that keeps running, to limit what looking for trouble costs it."""
        self._listing: Listing | None = None
        self._saved_mark: saved_schedules.ReadPosition | None = None

    @property
    def store(self) -> Store:
        """The store, for reading. If there is none yet, it reads as empty and none is made."""
        if self._store is None:
            self._store = store_of(self.settings, create=False)
        return self._store

    def writable_store(self) -> Store:
        """The store, made if need be."""
        if not self._made:
            self.close()
            self._store, self._made = store_of(self.settings), True
        return self.store

    @functools.cached_property
    def catalog(self) -> Catalog:
        """The files and the saved schedules as they were at first use, or at the last `refresh`."""
        from tasktree.tasks.catalog import Catalog

        with self.store.read() as tx:
            rows, self._saved_mark, _ = saved_schedules.changes(tx, None)
        catalog = Catalog(self.settings, self._features(), rows)
        catalog.refresh()
        catalog.use_functions(self._functions())
        return catalog

    def read_files(self) -> Catalog:
        """A new catalog, without the saved schedules."""
        from tasktree.tasks.catalog import Catalog

        catalog = Catalog(self.settings, self._features())
        catalog.refresh()
        return catalog

    def read_only_for(self, *names: str, with_steps: bool = False) -> None:
        """Have `catalog` hold, of the saved schedules, only those named and those that they run after.

        `with_steps` adds all that are in chains, for a command that also concerns the steps behind a schedule.
        It holds them all if a name means no single schedule, so that a folder is found and a message is complete.
        """
        from tasktree.tasks.naming import UnknownScheduleError

        catalog, functions = self.read_files(), self._functions()
        self.catalog = catalog
        catalog.add_saved_named(self.store, map(str.strip, names))
        if with_steps:
            catalog.add_saved_chains(self.store)
        try:
            named = [catalog.find(name) for name in names if name not in functions]
        except UnknownScheduleError:
            self.refresh_saved()
        else:
            catalog.add_saved_upstream(self.store, [each.key for each in named])
            if any(name.endswith("/") for name in names):
                self.refresh_saved()
        catalog.use_functions(functions)

    @property
    def listing(self) -> Listing:
        from tasktree.site.tree.listing import Listing

        if self._listing is None or self._listing.catalog is not self.catalog:
            self._listing = Listing(self.catalog)
        return self._listing

    def refresh(self, hints: Collection[Path] | None = None) -> None:
        """Read again the files that have changed, among those hinted or anywhere."""
        if self._features() != self.catalog.features:
            del self.catalog
        else:
            self.catalog.refresh(hints)
            self.refresh_saved()
            self.catalog.use_functions(self._functions())

    def refresh_saved(self) -> None:
        """Take in the schedules that were saved or deleted since they were last read."""
        catalog = self.catalog
        with self.store.read() as tx:
            rows, self._saved_mark, whole = saved_schedules.changes(tx, self._saved_mark)
        catalog.update_saved(rows, whole=whole)

    def agent_is_up(self) -> bool:
        with self.store.read() as tx:
            return any(agent.role == AgentRole.SERVICE for agent in agents.responsive(self.store, tx))

    def close(self) -> None:
        if self._store:
            self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _functions(self) -> set[str]:
        with self.store.read() as tx:
            return schedules.functions(tx)

    def _features(self) -> tuple[Feature, ...]:
        from tasktree.tasks.features import active_features

        with self.store.read() as tx:
            names = switches.load(tx).features
        return active_features(self.settings, names)[0]
