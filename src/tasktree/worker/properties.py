"""The property bag: the file's `Properties` under what commands have saved.

Each saved value remembers what the file said at the time, so that a later edit of the file wins.
"""

from __future__ import annotations

import copy
import json
from typing import Any

from tasktree.api import payloads

_ABSENT = object()


def bag_of(declared: dict[str, Any], saved: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, (value, was) in saved.items() if declared.get(name) == was}
    return copy.deepcopy(declared | kept) if declared or kept else {}


def changes(
    declared: dict[str, Any], saved: dict[str, Any], bag: dict[str, Any]
) -> dict[str, str | None] | None:
    """What to save of the bag as a job left it, in the form of `Done.properties`.

    Only what this job changed is saved, so that it does not undo what another has saved meanwhile.
    """
    if not (bag or saved):
        return None
    wanted = {
        name: [value, declared.get(name)]
        for name, value in bag.items()
        if declared.get(name, _ABSENT) != value
    }
    wanted = json.loads(payloads.dump_json(wanted, "properties"))
    changed = [name for name in wanted.keys() | saved.keys() if wanted.get(name) != saved.get(name)]
    return {
        json.dumps(name): json.dumps(wanted[name]) if name in wanted else None for name in changed
    } or None
