"""The few unquoted YAML values that are not text to a method: true, false, null and plain numbers."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Annotated, Any

AsTyped = Annotated[Any, "as typed"]
"""The annotation of a parameter that reads its value as text itself, and so gets each `Word` as it is."""

_Place = tuple[str | int, ...]
_WORDS = {"true": True, "false": False, "null": None}
_MARK = "\0word"
_NUMBER = re.compile(r"-?[0-9]{1,100}(\.[0-9]{1,100})?(e[+-][0-9]{2,3})?")


class Word(str):
    """An unquoted True, FALSE, Null or the like. It stays as typed until it is known whether text is wanted."""

    @property
    def meaning(self) -> bool | None:
        return _WORDS[self.lower()]


def literal(text: str) -> str | bool | int | float | None:
    """What the unquoted text stands for. `010` and `1.10` stay text, because a number would print otherwise."""
    if text in _WORDS:
        return _WORDS[text]
    if text.lower() in _WORDS and (text.istitle() or text.isupper()):
        return Word(text)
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


def packed(value: Any) -> Any:
    """Parameters as JSON data, in which each `Word` is a small map so that it is not taken for quoted text."""
    if isinstance(value, dict):
        return {name: packed(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [packed(each) for each in value]
    return {_MARK: str(value)} if isinstance(value, Word) else value


def unpacked(value: Any) -> Any:
    if isinstance(value, dict):
        return Word(value[_MARK]) if _MARK in value else {k: unpacked(each) for k, each in value.items()}
    return [unpacked(each) for each in value] if isinstance(value, list) else value


def as_typed(value: object) -> str:
    """The text from which `literal` made the value."""
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)
