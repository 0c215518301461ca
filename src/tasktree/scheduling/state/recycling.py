"""Where a site keeps the files of schedules that have expired."""

from __future__ import annotations

from tasktree.content.edit.recycle import RecycleBin
from tasktree.settings import Settings


def recycle_bin(settings: Settings) -> RecycleBin:
    return RecycleBin(settings.state_folder / "recycle")
