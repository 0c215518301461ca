"""The few unquoted YAML values that are not text to a method: true, false, null and plain numbers."""

from __future__ import annotations

import json
import re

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


def as_typed(value: object) -> str:
    """The text from which `literal` made the value."""
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)
