"""The property bag: the file's `Properties` under what commands have saved.

Each saved value remembers what the file said at the time, so that a later edit of the file wins.
"""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Mapping
from typing import Any

from tasktree.api import payloads

_ABSENT = object()


def bag_of(declared: dict[str, Any], saved: dict[str, Any]) -> dict[str, Any]:
    kept = {
        name: payloads.joined(value, types[0] if types else None)
        for name, (value, was, *types) in saved.items()
        if declared.get(name) == was
    }
    return copy.deepcopy(declared | kept) if declared or kept else {}


def changes(
    declared: dict[str, Any], saved: dict[str, Any], bag: dict[str, Any], refuse: Callable[[str], object]
) -> dict[str, str | None] | None:
    """What to save of the bag as a job left it, in the form of `Done.properties`.

    Only what this job changed is saved, so that it does not undo what another has saved meanwhile.
    A property that cannot be saved keeps its earlier value, and `refuse` is told why.
    """
    if not (bag or saved):
        return None
    wanted: dict[str, Any] = {}
    for name, value in bag.items():
        try:
            if declared.get(name, _ABSENT) != value:
                wanted |= _entry(name, value, declared.get(name))
        except Exception as error:
            refuse(f"its property {name!r:.80} was not saved: {error}")
            wanted |= {name: saved[name]} if name in saved else {}
    payloads.dump_json(wanted, "properties")  # The limit on size is for all of them together.
    changed = [name for name in wanted.keys() | saved.keys() if wanted.get(name) != saved.get(name)]
    return {
        json.dumps(name): json.dumps(wanted[name]) if name in wanted else None for name in changed
    } or None


def _entry(name: str, value: object, was: object) -> dict[str, Any]:
    """One property as JSON data. A value that holds a date or the like is followed by the note of its types."""
    try:
        text = payloads.dump_json(value, "properties")
    except payloads.PayloadError:
        text = payloads.dump(value, "properties")
    data, types = payloads.load_apart(text)
    entry: dict[str, Any] = json.loads(json.dumps({name: [data, was, types] if types else [data, was]}))
    return entry


def as_saved(bag: Mapping[str, Any]) -> dict[str, Any]:
    """The bag as the next run would get it. Raises PayloadError for a value that cannot be saved."""
    entries = (_entry(name, value, None) for name, value in bag.items())
    return bag_of({}, {name: parts for entry in entries for name, parts in entry.items()})
