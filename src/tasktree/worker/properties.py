"""The property bag: the file's `Properties` under what commands have saved.

Each saved value remembers what the file said at the time, so that a later edit of the file wins.
"""

from __future__ import annotations

import copy
from typing import Any


def bag_of(declared: dict[str, Any], saved: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, (value, was) in saved.items() if declared.get(name) == was}
    return copy.deepcopy(declared | kept) if declared or kept else {}


def to_save(declared: dict[str, Any], bag: dict[str, Any]) -> dict[str, Any]:
    return {
        name: [value, declared.get(name)]
        for name, value in bag.items()
        if name not in declared or declared[name] != value
    }
