"""The long values of a large file stay in the file until they are asked for.

Every agent reads every item, and would otherwise hold hundreds of megabytes that no schedule uses.
"""

from __future__ import annotations

from collections import UserDict
from collections.abc import Callable
from typing import Any

from tasktree.content.formats.record import Value

ReadLater = Callable[[str], Value]
"""Reads the field of this name from the file."""

LONGEST_KEPT = 1 << 15
"""Characters of one value."""
MOST_KEPT = 1 << 20
"""Characters of all values. After that, only those as short as ALWAYS_KEPT are kept."""
ALWAYS_KEPT = 256


class PartlyReadFields(UserDict[str, Any]):
    """Fields in which a function stands for each value that was left in the file."""

    def __getitem__(self, name: str) -> Value:
        value: Value | ReadLater = self.data[name]
        return value(name) if callable(value) else value
