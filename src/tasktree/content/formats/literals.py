"""The few unquoted YAML values that are not text to a method: true, false, null and plain numbers."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any

from tasktree.content.formats.record import Place

AsTyped = Annotated[Any, "as typed"]
"""The annotation of a parameter that reads its value as text itself, and so gets each `Word` as it is."""

_WORDS = {"true": True, "false": False, "null": None}
_SWITCH_WORDS = {"yes": True, "on": True, "no": False, "off": False}
_MEANINGS = _WORDS | _SWITCH_WORDS
_NUMBER = re.compile(r"-?[0-9]{1,100}(\.[0-9]{1,100})?(e[+-][0-9]{2,3})?")


class Word(str):
    """An unquoted True, Null, no or the like. It stays as typed until it is known whether text is wanted."""

    @property
    def meaning(self) -> bool | None:
        return _MEANINGS[self.lower()]

    @property
    def is_ambiguous(self) -> bool:
        """`no` may be a switch or Norway, and `on` a switch or a word."""
        return self.lower() in _SWITCH_WORDS


class WithVariables(str):
    """Text from a file's `Parameters` that holds a ${. Only such text is filled in from the environment."""


_MARKS: dict[str, type[str]] = {"\0word": Word, "\0variables": WithVariables}
_MARK_OF = {kind: mark for mark, kind in _MARKS.items()}


def literal(text: str) -> str | bool | int | float | None:
    """What the unquoted text stands for. `010` and `1.10` stay text, because a number would print otherwise."""
    if text in _WORDS:
        return _WORDS[text]
    if text.lower() in _MEANINGS and (text.islower() or text.istitle() or text.isupper()):
        return Word(text)
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match.lastindex else int(text)
        if repr(number) == text:
            return number
    return text


def with_literals(value: Any, at: Place, quoted: Collection[Place], nulls: Collection[Place] = ()) -> Any:
    """A list or map that stands `at` a place in its file, with `literal` applied to all but the quoted values."""
    if isinstance(value, dict):
        return {name: with_literals(each, (*at, name), quoted, nulls) for name, each in value.items()}
    if isinstance(value, list):
        return [with_literals(each, (*at, index), quoted, nulls) for index, each in enumerate(value)]
    if value is None or at in nulls:
        return None
    return value if at in quoted else literal(value)


def with_texts(value: Any, change: Callable[[str, str], Any], under: str = "") -> Any:
    """The value with each text changed. `change` also gets the name under which the text stands."""
    if isinstance(value, Mapping):
        return {name: with_texts(each, change, str(name)) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts(each, change, under) for each in value]
    return change(value, under) if isinstance(value, str) else value


def packed(value: Any) -> Any:
    """Parameters as JSON data, in which a `Word` or a `WithVariables` becomes a map with one special key."""
    if isinstance(value, dict):
        # Escape keys that look like those special keys, or `--with` could have an environment variable read.
        return {"\0" + k if k.startswith("\0") else k: packed(each) for k, each in value.items()}
    if isinstance(value, list | tuple):
        return [packed(each) for each in value]
    return {_MARK_OF[type(value)]: str(value)} if type(value) in _MARK_OF else value


def unpacked(value: Any) -> Any:
    if isinstance(value, dict):
        if (mark := next(iter(value), "")) in _MARKS:
            return _MARKS[mark](value[mark])
        return {name.removeprefix("\0"): unpacked(each) for name, each in value.items()}
    return [unpacked(each) for each in value] if isinstance(value, list) else value


def as_typed(value: object) -> str:
    """The text from which `literal` made the value."""
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)
