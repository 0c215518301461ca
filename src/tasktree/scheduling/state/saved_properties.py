"""Saving a job's changes to its schedule's property bag."""

from __future__ import annotations

import json
from collections.abc import Mapping

from tasktree.store import schedules
from tasktree.store.database import Transaction


def change(tx: Transaction, series: str, changes: Mapping[str, str | None]) -> None:
    """Names and values are JSON; None forgets a property. Others keep their values, whoever saved those."""
    tx.require_site_lock()
    saved = json.loads(schedules.saved_properties(tx, series) or "{}")
    for name, value in changes.items():
        if value is None:
            saved.pop(json.loads(name), None)
        else:
            saved[json.loads(name)] = json.loads(value)
    schedules.update(tx, {series: {"properties": json.dumps(saved, separators=(",", ":"))}})
