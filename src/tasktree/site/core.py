"""The settings, the store and the catalog, each built when first needed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from tasktree.content.names import path_key
from tasktree.scheduling.site_store import store_of
from tasktree.settings import Settings, load_settings
from tasktree.store import saved_schedules, schedules
from tasktree.store.database import Store, StoreError, Transaction
from tasktree.store.operating import switches
from tasktree.store.saved_schedules import SavedRow
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRole
from tasktree.store.sql.text import storable_key

if TYPE_CHECKING:
    from tasktree.content.tree import Tree
    from tasktree.site.tree.listing import Listing
    from tasktree.tasks.catalog import Catalog
    from tasktree.tasks.features import Feature
    from tasktree.tasks.schedule import Schedule
    from tasktree.trouble.deadlines import DeadlineWatch


class Site:
    def __init__(self, config: Path | Settings | None = None, store: Store | None = None) -> None:
        self.settings = config if isinstance(config, Settings) else load_settings(config)
        self._store = store
        self._made = False
        self.deadlines: DeadlineWatch | None = None
        """Set by a server that keeps running, to limit what looking for trouble costs it."""
        self.unread: dict[str, SavedRow] = {}
        """The saved schedules that `read_saved_on_demand` has left out of `catalog` so far, by key."""
        self.stands_for: dict[str, list[str]] = {}
        """Groups of saved schedules that differ only in rule, title and parameters' values, each by its first key."""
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
        catalog = self._new_catalog(self._saved_rows())
        catalog.refresh()
        catalog.use_functions(self._functions())
        return catalog

    def read_files(self) -> Catalog:
        """A new catalog, without the saved schedules."""
        catalog = self._new_catalog(())
        catalog.refresh()
        return catalog

    def read_tree(self, database: str) -> Tree:
        """A database's items, saved schedules among them. It is quicker than `catalog`, as it reads no schedule."""
        if "catalog" in vars(self):
            return self.catalog.trees[database]
        return self._new_catalog(self._saved_rows()).tree_alone(database)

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

    def read_saved_on_demand(self, but: Callable[[Schedule], object] = lambda _: False) -> None:
        """Have `catalog` leave out the saved schedules that are valid, enabled and in no chain, until they are needed.

        That suits a command that looks for trouble. It must find schedules with `schedules_of`. `but` picks further
        schedules to read at once, by their rule or their other fields. A catalog that is loaded already stays whole.
        """
        if "catalog" in vars(self):
            return
        self.catalog = self.read_files()
        try:
            self._read_needed_saved(but)
            self.catalog.use_functions(self._functions())
        except StoreError:  # What is left must not pass for the whole site if the store answers again.
            del self.catalog
            self.unread, self.stands_for = {}, {}
            raise

    def _read_needed_saved(self, but: Callable[[Schedule], object]) -> None:
        if not self.settings.database_agents:
            return
        agent, catalog = self.settings.database_agents[0], self.catalog
        present = catalog.schedules
        # A file's `After` can mean a saved schedule only if it names no file, and such a file has an error so far.
        steps = [key for key, each in present.items() if each.after and each.error]
        root = f"{agent.database}:{path_key(agent.schedule_root)}/"
        self.unread = {storable_key(root + row.place): row for row in self._saved_rows()}
        by_rule, by_fields = _alike(self.unread)
        self.stands_for = {group[0]: group for group in by_fields}

        # Read those that have a file's path, then the first of each group, then the groups whose first is unusual.
        files = catalog.trees[agent.database].items_of_files()
        self.read_unread([storable_key(f"{agent.database}:{path_key(item.path)}") for item in files])
        groups = by_rule + by_fields
        self.read_unread(group[0] for group in groups)
        firsts = ((present.get(group[0]), group) for group in groups)
        unusual = [group for first, group in firsts if first is None or _is_unusual(first) or but(first)]
        self.read_unread(key for group in unusual for key in group)

        steps += (key for key, each in present.items() if each.after and each.saved)
        catalog.add_saved_upstream(self.store, steps)
        self.unread = {key: row for key, row in self.unread.items() if key not in present}
        with self.store.read() as tx:
            turned = switches.load(tx)
        # A folder's switch reaches any schedule below it. Whether a deadline is met depends on all schedules, and so
        # does the message about an `After` that fits none or several.
        has_folder_off = any(turned.is_off(each) for name, each in turned.targets.items() if name[0] == "/")
        if has_folder_off or any(each.finish_by or (each.after and each.error) for each in present.values()):
            self.read_unread(list(self.unread))

    def read_unread(self, keys: Iterable[str]) -> None:
        """Add to `catalog` those of these schedules that are in `unread`."""
        if rows := [row for key in keys if (row := self.unread.pop(key, None))]:
            self.catalog.update_saved(rows)

    def schedules_of(self, tx: Transaction, series: Collection[str]) -> dict[str, Schedule]:
        """As `identity.schedules_of`, also for schedules that are still `unread`."""
        from tasktree.scheduling.state import identity

        self._read_series(tx, series)
        return identity.schedules_of(tx, series, self.catalog.schedules)

    def _read_series(self, tx: Transaction, series: Collection[str]) -> None:
        if self.unread:
            self.read_unread(known.key for known in schedules.identities_by(tx, "series", series))

    @property
    def listing(self) -> Listing:
        from tasktree.site.tree.listing import Listing

        if self._listing is None or self._listing.catalog is not self.catalog:
            self._listing = Listing(self.catalog)
            self._listing.index.read_series = self._read_series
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

    def _new_catalog(self, saved: Iterable[SavedRow]) -> Catalog:
        from tasktree.tasks.catalog import Catalog

        return Catalog(self.settings, self._features(), saved)

    def _saved_rows(self) -> list[SavedRow]:
        with self.store.read() as tx:
            rows, self._saved_mark, _ = saved_schedules.changes(tx, None)
        return rows

    def _functions(self) -> set[str]:
        with self.store.read() as tx:
            return schedules.functions(tx)

    def _features(self) -> tuple[Feature, ...]:
        from tasktree.tasks.features import active_features

        with self.store.read() as tx:
            names = switches.active_features(tx)
        return active_features(self.settings, names)[0]


def _is_unusual(schedule: Schedule) -> bool:
    return bool(schedule.problems or schedule.after or not (schedule.saved and schedule.enabled))


def _alike(rows: Mapping[str, SavedRow]) -> tuple[list[list[str]], list[list[str]]]:
    """The keys, grouped by their rule, and grouped by their other fields.

    If the first of both its groups is valid, so is a schedule. Its title and its parameters' values, which are left
    out, were checked when it was saved, and no edit of the site's files changes that.
    """
    by_rule: dict[str, list[str]] = {}
    by_fields: dict[object, list[str]] = {}
    for key, row in rows.items():
        fields = msgspec.json.decode(row.fields or "")
        rule, parameters = fields.pop("Schedule", ""), fields.pop("Parameters", ())
        fields.pop("Title", None)
        by_rule.setdefault(str(rule), []).append(key)
        by_fields.setdefault((msgspec.json.encode(fields), bool(rule), *parameters), []).append(key)
    return list(by_rule.values()), list(by_fields.values())
