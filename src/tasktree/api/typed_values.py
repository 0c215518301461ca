"""Values that JSON has no place for. They are stored as text, with a note of their types beside the data.

The data is never marked, so no plain JSON can be mistaken for one of them. The note of a single value is the name of
its type, followed by its time zone if that has a name. The note of a list or dict is a dict, with the note of each
entry that needs one under its position, and under "keys" the positions of the keys that are whole numbers.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec

_READERS: dict[str, Callable[[str], Any]] = {
    "uuid": UUID,
    "decimal": Decimal,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda text: msgspec.convert(text, timedelta),
}


def split(value: Any) -> tuple[Any, Any]:
    """The value as JSON data, and the note of its types, which is None if it needs none. Raises TypeError."""
    if value is None or isinstance(value, str | int | float):
        return value, None
    if not isinstance(value, dict | list | tuple):
        return _split_single(value)
    entries, note = [], dict[str, Any]()
    for place, each in enumerate(value.values() if isinstance(value, dict) else value):
        data, types = split(each)
        entries.append(data)
        if types:
            note[str(place)] = types
    if not isinstance(value, dict):
        return entries, note or None
    keys = list(value)
    for place, key in enumerate(keys):
        if not isinstance(key, str):
            keys[place] = _as_text(key, value)
            note.setdefault("keys", []).append(place)
    return dict(zip(keys, entries, strict=True)), note or None


def _as_text(key: object, holder: dict[Any, Any]) -> str:
    if isinstance(key, bool) or not isinstance(key, int):
        raise TypeError(f"the dict key {key!r:.80} is neither text nor a whole number")
    text = str(int(key))
    while text in holder:  # A dict may have both 1 and "1".
        text += " "
    return text


def _split_single(value: object) -> tuple[str, str]:
    if isinstance(value, UUID):
        return str(value), "uuid"
    if isinstance(value, Decimal):
        return str(value), "decimal"
    if isinstance(value, datetime | time):
        kind = "datetime" if isinstance(value, datetime) else "time"
        if isinstance(value.tzinfo, ZoneInfo) and value.tzinfo.key:
            kind += f" {value.fold} {value.tzinfo.key}"
        return value.isoformat(), kind
    if isinstance(value, date):
        return value.isoformat(), "date"
    if isinstance(value, timedelta):
        return msgspec.to_builtins(timedelta.__pos__(value)), "timedelta"  # msgspec takes no subclass.
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def joined(data: Any, note: Any) -> Any:
    """The value that `split` was given, with lists for its tuples."""
    if isinstance(note, str):
        kind, *zone = note.split(" ", 2)
        value = _READERS[kind](data)
        return value.replace(fold=int(zone[0]), tzinfo=ZoneInfo(zone[1])) if zone else value
    entries = list(data.values() if isinstance(data, dict) else data)
    for place, types in note.items():
        if place != "keys":
            entries[int(place)] = joined(entries[int(place)], types)
    if not isinstance(data, dict):
        return entries
    keys = list(data)
    for place in note.get("keys", ()):
        keys[place] = int(keys[place])
    return dict(zip(keys, entries, strict=True))
