"""Users' values as JSON: parameters, results, properties and work items."""

from __future__ import annotations

import json

from tasktree.errors import TasktreeError

MOST_BYTES = 1 << 20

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
    return text
