"""What the scheduler keeps in memory of each schedule."""

from __future__ import annotations

from dataclasses import dataclass

from tasktree.content.names import fold
from tasktree.planner import Situation
from tasktree.store.records import NewJob, Stage
from tasktree.tasks.schedule import Schedule


@dataclass(slots=True)
class RegisteredSchedule:
    schedule: Schedule
    series: str
    situation: Situation
    """Its `running`, `queued` and `has_work` are not filled in: those are read from the store at each planning."""
    templates: list[NewJob] | None = None

    def turn(self) -> tuple[int, str]:
        return -self.schedule.priority, fold(self.schedule.path)


def busy(stages: dict[int, int]) -> tuple[bool, bool]:
    """Whether a job is running, and whether one is queued. A step that waits for its `After` is neither."""
    queued = any(Stage.UPSTREAM < stage < Stage.CLAIMED for stage in stages)
    return any(stage >= Stage.CLAIMED for stage in stages), queued
