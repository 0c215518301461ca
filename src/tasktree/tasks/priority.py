"""The order in which waiting jobs start."""

from __future__ import annotations

import enum

from tasktree.errors import TasktreeError


class PriorityError(TasktreeError, ValueError):
    """A text that names no priority."""


class Priority(enum.IntEnum):
    LOWEST = 0
    BELOW_NORMAL = 1
    NORMAL = 2
    ABOVE_NORMAL = 3
    HIGHEST = 4

    @property
    def label(self) -> str:
        """As people write it: BelowNormal."""
        return self.name.title().replace("_", "")

    @classmethod
    def parse(cls, text: str) -> Priority:
        """A label in any case, with or without spaces, `_` and `-`."""
        key = "".join(char for char in text.lower() if char not in " \t_-")
        for priority in cls:
            if priority.label.lower() == key:
                return priority
        raise PriorityError(f"{text!r} is no priority; use one of {', '.join(each.label for each in cls)}.")
