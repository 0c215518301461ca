"""Backing up the store."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from tasktree import Item, current_job
from tasktree.commands.options import BuiltIn, Options
from tasktree.host import clock


def _keep(options: Options) -> int:
    keep = options.text("Keep", "7")
    if not keep.isdecimal() or len(keep) > 9 or int(keep) < 1:
        raise options.refusal("Keep", f"cannot use {keep!r:.80}; write how many backups to keep, from 1 up.")
    return int(keep)


def _site_suffix(folder: Path) -> str:
    """What ends the names of this site's backups. It is empty unless another site used the folder first."""
    from tasktree.scheduling.site_store import store_of
    from tasktree.store.sql import counters
    from tasktree.store.state_folder import find_state

    settings = current_job().settings
    if any(
        folder.is_relative_to(own.resolve()) for own in (settings.folder, find_state(settings.state_folder))
    ):
        return ""
    # Use both the address and the number: two containers may have one address, and a restored site has another's
    # number.
    with store_of(settings) as store, store.write() as tx:
        identity = ascii((store.label, counters.site_number(tx)))
    code, first_site = (
        hashlib.blake2b(identity.encode(), digest_size=4).hexdigest(),
        folder / ".tasktree-site",
    )
    with contextlib.suppress(FileExistsError), first_site.open("x") as file:
        file.write(code)
    with contextlib.suppress(PermissionError):  # Another account's site wrote it.
        if first_site.read_text() == code:
            return ""
    return f"-{code}"


class BackUpStore(BuiltIn):
    """Copies the store while it is in use. Older backups go only after the new one is whole."""

    readers: ClassVar = {
        "Folder": lambda options: options.folder("Folder", ".tasktree/backups"),
        "Keep": _keep,
    }

    def perform(self, options: Options, items: Sequence[Item]) -> str:
        from tasktree.scheduling.site_store import location_of
        from tasktree.store.maintenance.backup import back_up

        job = current_job()
        folder, keep = options["Folder"], options["Keep"]
        folder.mkdir(0o700, parents=True, exist_ok=True)
        suffix, now = _site_suffix(folder), clock.to_datetime(clock.now())
        file = back_up(location_of(job.settings), folder / f"tasktree-{now:%Y%m%dT%H%M%S}Z{suffix}")
        ours = re.compile(rf"tasktree-\d{{8}}T\d{{6}}Z{suffix}\.(db|dump)")
        others = [each for each in folder.iterdir() if ours.fullmatch(each.name) and each != file]
        for old in sorted(others, reverse=True)[keep - 1 :]:
            old.unlink(missing_ok=True)
        job.message(f"Wrote {file} ({file.stat().st_size:,} bytes)")
        return str(file)
