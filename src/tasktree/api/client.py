"""Reaching a site's store from any process."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Self

from tasktree.api.current import current_job_or_none
from tasktree.scheduling.access import store_of
from tasktree.settings import Settings, load_settings


class Client:
    """Safe to share between threads and across a fork."""

    def __init__(self, config: str | os.PathLike[str] | Settings | None = None) -> None:
        """`config` is the config file. Without it: the running job's site, else as the command line finds it."""
        if isinstance(config, Settings):
            self._settings = config
        elif config is None and (job := current_job_or_none()):
            self._settings = job.settings
        else:
            self._settings = load_settings(None if config is None else Path(config), for_caller=True)
        self._store = store_of(self._settings)

    def close(self) -> None:
        """Let go of the database connection. Further use opens another."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
