"""Users' values as JSON: parameters, results, properties and work items."""

from __future__ import annotations

import itertools
import json
import re

from tasktree.errors import TasktreeError

MOST_BYTES = 1 << 20
NOT_KEPT = " null"
"""Stored for a result that was refused. It reads as None, and the space tells it from any that `dump` makes."""
_DEEPEST = 200
_LONGEST_NUMBER = 4000
"""Python refuses to read JSON that is far deeper, or has longer numbers, unless its limits have been raised."""
_TEXT = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_BRACKET = re.compile(r"[\[\]{}]")
_LONG_NUMBER = re.compile(rf"(?<!\d)\d{{{_LONGEST_NUMBER + 1}}}")

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class PayloadError(TasktreeError, TypeError, ValueError):
    """A value that is not JSON, or too large. It is both errors that `json` itself would raise."""


def dump(value: object, what: str) -> str:
    """The value as ASCII JSON. `what` names it in a refusal."""
    try:
        text = _encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise PayloadError(
            f"The {what} must be JSON (text, numbers, booleans, None, lists and dicts): {error}."
        ) from None
    if len(text) > MOST_BYTES:
        size = len(json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode(errors="replace"))
        if size > MOST_BYTES:
            raise PayloadError(
                f"The {what}: {size:,} bytes of JSON is past the limit of 1 MiB. Pass a file's name."
            )
    if len(text) > 2 * _DEEPEST:
        _check_readable(_TEXT.sub("", text), what)
    return text


def _check_readable(structure: str, what: str) -> None:
    """`structure` is JSON without its texts."""
    steps = (1 if bracket in "[{" else -1 for bracket in _BRACKET.findall(structure))
    if max(itertools.accumulate(steps), default=0) > _DEEPEST:
        raise PayloadError(f"The {what}: lists and dicts are nested more than {_DEEPEST} deep.")
    if _LONG_NUMBER.search(structure):
        raise PayloadError(f"The {what}: a number has more than {_LONGEST_NUMBER:,} digits. Pass it as text.")
