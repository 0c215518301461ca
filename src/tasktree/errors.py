"""The base of every error that tasktree raises, and problems found in users' files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Severity = Literal["error", "warning"]


class TasktreeError(Exception):
    """Its message is written for the user: the place, the value and the remedy."""


@dataclass(frozen=True, slots=True)
class Problem:
    """Something wrong at a place in a file. Lines count from 1."""

    file: Path | None
    line: int | None
    message: str
    severity: Severity = "error"

    def __str__(self) -> str:
        if self.file is None:
            return self.message
        line = f":{self.line}" if self.line else ""
        return f"{short_path(self.file)}{line}: {self.message}"


class ProblemsError(TasktreeError):
    """Every problem of one input, at once."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n".join(map(str, self.problems)))


def short_path(file: Path) -> str:
    """The path as a person in the current folder would type it."""
    try:
        return str(file).removeprefix(os.getcwd() + os.sep)
    except OSError:  # The current folder was deleted.
        return str(file)
