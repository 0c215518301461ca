"""Backing up the store."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import ClassVar

from tasktree import Item, current_job
from tasktree.commands.options import BuiltIn, Options
from tasktree.host import clock

_BACKUP = re.compile(r"tasktree-\d{8}T\d{6}Z\.(db|dump)")


def _keep(options: Options) -> int:
    keep = options.text("Keep", "7")
    if not keep.isdecimal() or len(keep) > 9 or int(keep) < 1:
        raise options.refusal("Keep", f"cannot use {keep!r:.80}; write how many backups to keep, from 1 up.")
    return int(keep)


class BackUpStore(BuiltIn):
    """Copies the store while it is in use. Older backups go only after the new one is whole."""

    readers: ClassVar = {
        "Folder": lambda options: options.folder("Folder", ".tasktree/backups"),
        "Keep": _keep,
    }

    def perform(self, options: Options, items: Sequence[Item]) -> str:
        from tasktree.scheduling.access import location_of
        from tasktree.store.maintenance.backup import back_up

        job = current_job()
        folder, keep = options["Folder"], options["Keep"]
        folder.mkdir(0o700, parents=True, exist_ok=True)
        file = back_up(
            location_of(job.settings), folder / f"tasktree-{clock.to_datetime(clock.now()):%Y%m%dT%H%M%S}Z"
        )
        others = [each for each in folder.iterdir() if _BACKUP.fullmatch(each.name) and each != file]
        for old in sorted(others, reverse=True)[keep - 1 :]:
            old.unlink(missing_ok=True)
        job.message(f"Wrote {file} ({file.stat().st_size:,} bytes)")
        return str(file)
