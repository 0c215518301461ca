"""Opening the store that a config names."""

from __future__ import annotations

from tasktree.settings import Settings
from tasktree.store.database import Store
from tasktree.store.opening import Location, open_store


def store_of(settings: Settings, *, create: bool = True, patience: float = 30) -> Store:
    location = Location(settings.store, settings.state_folder, settings.group)
    return open_store(location, create=create, patience=patience)
