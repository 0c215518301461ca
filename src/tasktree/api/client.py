"""Reaching a site's store from any process."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path
from typing import Protocol, Self

from tasktree.api.connections import sender_for
from tasktree.api.current import current_job_or_none
from tasktree.errors import TasktreeError
from tasktree.host.late_imports import delaying_forks
from tasktree.scheduling.site_store import store_of
from tasktree.settings import KEYS_OF_CALLERS, Settings, load_settings
from tasktree.store.database import LONGEST_CALL, Sender, Store


class ThrowawaySite(Protocol):
    """The throwaway site of a unit test."""

    callers_settings: Settings
    """The settings of the client that used it last, by which it finds the files of tasks."""

    @property
    def settings(self) -> Settings: ...

    @property
    def store(self) -> Store: ...

    def finish(self, job: int) -> None:
        """Run jobs until this one has ended, as no agent will."""


stand_ins: list[ThrowawaySite] = []
"""While there is one, every client in the process uses the store of the last. `tasktree.testing` adds them."""


class Client:
    """Safe to share between threads and across a fork. It opens the store when it is first used."""

    def __init__(self, config: str | os.PathLike[str] | Settings | None = None) -> None:
        """`config` is the config file. Without it: the running job's site, else as the command line finds it."""
        if isinstance(config, Settings):
            self._settings = config
        elif config is None and (job := current_job_or_none()):
            self._settings = job.settings
        else:
            try:
                with delaying_forks():  # This imports the YAML parser.
                    file = None if config is None else Path(config)
                    self._settings = load_settings(file, needed=KEYS_OF_CALLERS)
            except TasktreeError:
                if config is not None or not stand_ins:
                    raise
                self._settings = stand_ins[-1].settings  # A unit test needs no config.
        self._own_store: Store | None = None

    @property
    def _store(self) -> Store:
        if stand_ins:
            stand_ins[-1].callers_settings = self._settings
            return stand_ins[-1].store
        if self._own_store is None:
            store = store_of(self._settings, patience=LONGEST_CALL - 2)
            store.limit_waits()
            # If threads open it at once, all use the first one's store. A lock here could be left held by a fork.
            self._own_store = vars(self).setdefault("_first_store", store)
            if self._own_store is not store:
                store.close()
        return self._own_store

    def _sender(self, connection: object, loop: asyncio.AbstractEventLoop | None) -> Sender | None:
        """The sender for the option `connection`. A unit test has a throwaway store, and ignores the option."""
        return None if connection is None or stand_ins else sender_for(self._store, connection, loop)

    def close(self) -> None:
        """Let go of the database connection. Further use opens another."""
        if self._own_store:
            self._own_store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
