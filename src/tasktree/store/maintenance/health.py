"""What a person must put right about a store: the `store` kind of trouble."""

from __future__ import annotations

import contextlib
import shutil
from pathlib import Path

from tasktree.store.database import StoreError
from tasktree.store.maintenance.backup import copies_of_removed
from tasktree.store.opening import Location, file_of, open_store
from tasktree.store.state_folder import deploy_problems

_PATIENCE = 2.0
_LEAST_ROOM = 100 << 20
_ALWAYS_ENOUGH = 1 << 30
_LEAST_SHARE = 0.05


def store_problems(location: Location, *, connect: bool = True) -> list[str]:
    """One sentence or two for each problem, with its remedy. It never raises, and makes no store.

    Without `connect` it only looks at the file system, which suits an agent: that knows if its store is away.
    """
    problems = []
    if connect:
        try:
            open_store(location, create=False, patience=_PATIENCE).close()
        except StoreError as error:
            problems.append(str(error))
    if isinstance(location.address, Path):
        with contextlib.suppress(OSError):
            if location.address.is_relative_to(location.state_folder):
                problems += deploy_problems(location.state_folder)
        with contextlib.suppress(OSError):
            problems += _lack_of_room(file_of(location))
    return problems + removed_store_problems(location)


def removed_store_problems(location: Location) -> list[str]:
    """While there is one, agents plan nothing: the new store does not know what has run or is disabled."""
    if isinstance(location.address, Path):
        with contextlib.suppress(OSError):
            return [
                f"No schedule runs, because the store was deleted and the new one lacks what it held. That is "
                f"saved in {copy}. To go on from it, stop the agent and run `tasktree store restore {copy}`, "
                "which replaces what was added since. To go on without it, delete that file."
                for copy in copies_of_removed(location.state_folder)
            ]
    return []


def _lack_of_room(file: Path) -> list[str]:
    disk = shutil.disk_usage(file)
    # The sentence holds no figure that changes by the minute, so that it is told once.
    least = min(max(_LEAST_ROOM, disk.total * _LEAST_SHARE), _ALWAYS_ENOUGH, disk.total / 4)
    if disk.free >= least:
        return []
    return [
        f"The disk of the store {file} is nearly full: under {least / (1 << 20):,.0f} MiB is free. "
        "Make room, or lower `log_space` or `history_days`."
    ]
