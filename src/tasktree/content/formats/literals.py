"""The few unquoted YAML values that are not text to a method: true, false, null and plain numbers."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Any

_Place = tuple[str | int, ...]
_WORDS = {"true": True, "false": False, "null": None}
_NUMBER = re.compile(r"-?[0-9]{1,100}(\.[0-9]{1,100})?(e[+-][0-9]{2,3})?")


def literal(text: str) -> str | bool | int | float | None:
    """What the unquoted text stands for. `010` and `1.10` stay text, because a number would print otherwise."""
    if text in _WORDS:
        return _WORDS[text]
    if _NUMBER.fullmatch(text):
        number = int(text) if text.lstrip("-").isdigit() else float(text)
        if repr(number) == text:
            return number
    return text


def with_literals(value: Any, at: _Place, quoted: Collection[_Place], nulls: Collection[_Place] = ()) -> Any:
    """A list or map that stands `at` a place in its file, with `literal` applied to all but the quoted values."""
    if isinstance(value, dict):
        return {name: with_literals(each, (*at, name), quoted, nulls) for name, each in value.items()}
    if isinstance(value, list):
        return [with_literals(each, (*at, index), quoted, nulls) for index, each in enumerate(value)]
    if value is None or at in nulls:
        return None
    return value if at in quoted else literal(value)


def as_typed(value: object) -> str:
    """The text from which `literal` made the value."""
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)
