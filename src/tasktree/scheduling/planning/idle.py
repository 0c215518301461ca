"""Which of the schedules that have just been read need no planning until their next run."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from tasktree.planner import Cursor, idle_until
from tasktree.scheduling.planning.entries import Entry
from tasktree.store import schedules
from tasktree.store.database import Transaction

_SOON = 600
"""One that runs within this many seconds is planned all the same, since that prepares its job."""


def wakes(tx: Transaction, entries: Sequence[Entry]) -> dict[str, int]:
    """By key, when each of those is next due."""
    plain = [each for each in entries if not (each.schedule.chain or each.schedule.work_item_type)]
    positions = schedules.positions(tx, [each.series for each in plain])
    found = {}
    for entry in plain:
        if position := positions.get(entry.series):
            schedule, cursor = entry.schedule, Cursor.load(position.cursor)
            if schedule.writes_last_run and cursor.last_run is not None and schedule.lags(cursor.last_run):
                continue  # Planning it has the file brought up to date.
            with contextlib.suppress(Exception):  # Planning it meets the error again, and logs it.
                wake = idle_until(schedule.timing, cursor, tx.now, entry.situation)
                if wake is not None and wake > tx.now + _SOON:
                    found[schedule.key] = wake
    return found
