"""Users' values as text: parameters, results, properties and work items.

The text is one line of JSON. If the value holds more than JSON can, a second line has the note of its types that
`typed_values` describes.
"""

from __future__ import annotations

import itertools
import json
import re
from typing import Any

from tasktree.errors import TasktreeError
from tasktree.host.late_imports import delaying_forks

MOST_BYTES = 1 << 20
NOT_KEPT = " null"
"""Stored for a result that was refused. It reads as None, and the space tells it from any that `dump` makes."""
_DEEPEST = 200
_LONGEST_NUMBER = 4000
"""Python refuses to read JSON that is far deeper, or has longer numbers, unless its limits have been raised."""
_TEXT = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_BRACKET = re.compile(r"[\[\]{}]")
_DIGITS_AS_ZERO = str.maketrans("123456789", "0" * 9)
_CONVERTED_KEY = re.compile(r'"(?<=[{,]")(?:-?\d[\d.e+-]*+|true|false|null)":')
"""Finds a dict key that `json` may have silently turned into text."""

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class PayloadError(TasktreeError, TypeError, ValueError):
    """A value that cannot be stored, or is too large. It is both errors that `json` itself would raise."""


def dump(value: object, what: str) -> str:
    """The value as ASCII text, for `load`. `what` names it in a refusal."""
    try:
        text = _encode(value)
        if "{" not in text or not _CONVERTED_KEY.search(text):
            return _checked(text, what, value)
    except PayloadError:
        raise
    except (TypeError, ValueError, RecursionError):
        pass
    with delaying_forks():
        from tasktree.api import typed_values

    try:
        data, types = typed_values.split(value)
        lines = (data, types) if types else (data,)
        text = "\n".join(map(_encode, lines))
    except (TypeError, ValueError, RecursionError) as error:
        cause = "it is nested too deeply, or holds itself" if isinstance(error, RecursionError) else error
        raise PayloadError(
            f"The {what} must be JSON (text, numbers, booleans, None, lists and dicts), or a UUID, Decimal, "
            f"date, time, datetime or timedelta: {cause}."
        ) from None
    return _checked(text, what, *lines)


def load(text: str) -> Any:
    """The value as it was given."""
    return joined(*load_apart(text))


def load_apart(text: str) -> tuple[Any, Any]:
    """The value as JSON data, and the note of its types or None."""
    data, _, types = text.partition("\n")
    return json.loads(data), json.loads(types) if types else None


def joined(data: Any, types: Any) -> Any:
    """The value of which `load_apart` gave the two parts."""
    if not types:
        return data
    with delaying_forks():
        from tasktree.api import typed_values

    return typed_values.joined(data, types)


def as_json(text: str) -> str:
    """The JSON to show, in which a date or the like is text."""
    return text.partition("\n")[0]


def dump_json(value: object, what: str) -> str:
    """For properties, which hold only JSON."""
    try:
        text = _encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise PayloadError(
            f"The {what} must be JSON (text, numbers, booleans, None, lists and dicts): {error}."
        ) from None
    return _checked(text, what, value)


def _checked(text: str, what: str, *lines: object) -> str:
    """`lines` are the data of which the text was made."""
    if len(text) > MOST_BYTES:
        unescaped = (json.dumps(each, separators=(",", ":"), ensure_ascii=False) for each in lines)
        size = len("\n".join(unescaped).encode(errors="replace"))
        if size > MOST_BYTES:
            raise PayloadError(
                f"The {what}: {size:,} bytes of JSON is past the limit of 1 MiB. Pass a file's name."
            )
    if len(text) > _LONGEST_NUMBER or (
        len(text) > 2 * _DEEPEST and text.count("[") + text.count("{") > _DEEPEST
    ):
        _check_readable(_TEXT.sub("", text), what)
    return text


def _check_readable(structure: str, what: str) -> None:
    """`structure` is JSON without its texts."""
    steps = (1 if bracket in "[{" else -1 for bracket in _BRACKET.findall(structure))
    if max(itertools.accumulate(steps), default=0) > _DEEPEST:
        raise PayloadError(f"The {what}: lists and dicts are nested more than {_DEEPEST} deep.")
    if "0" * (_LONGEST_NUMBER + 1) in structure.translate(_DIGITS_AS_ZERO):
        raise PayloadError(f"The {what}: a number has more than {_LONGEST_NUMBER:,} digits. Pass it as text.")
