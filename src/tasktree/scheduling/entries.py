"""A schedule with what the agent holds of it."""

from __future__ import annotations

from dataclasses import dataclass

from tasktree.content.names import fold
from tasktree.planner import Situation
from tasktree.store.records import NewJob
from tasktree.tasks.schedule import Schedule


@dataclass(slots=True)
class Entry:
    schedule: Schedule
    series: str
    situation: Situation
    """Without what the store says of its jobs."""
    templates: list[NewJob] | None = None

    def turn(self) -> tuple[int, str]:
        return -self.schedule.priority, fold(self.schedule.path)
