"""Opening the store that a config names."""

from __future__ import annotations

from tasktree.settings import Settings
from tasktree.store.database import Store
from tasktree.store.opening import Location, open_store


def location_of(settings: Settings) -> Location:
    return Location(settings.store, settings.state_folder, settings.group)


def store_of(settings: Settings, *, create: bool = True, patience: float = 30, follow: bool = True) -> Store:
    return open_store(location_of(settings), create=create, patience=patience, follow=follow)
