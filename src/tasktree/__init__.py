"""A task scheduler whose commands and schedules are items in a content tree."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tasktree.api.current import RunningJob, ScheduleItem, WorkItem, current_job
    from tasktree.api.manager import Job, JobManager
    from tasktree.api.options import JobOptions
    from tasktree.api.status import JobInfo, JobStatus
    from tasktree.api.work_queue import WorkQueue
    from tasktree.content.item import Item
    from tasktree.errors import TasktreeError
    from tasktree.store.records import Outcome, State
    from tasktree.tasks.priority import Priority

__all__ = [
    "Item",
    "Job",
    "JobInfo",
    "JobManager",
    "JobOptions",
    "JobStatus",
    "Outcome",
    "Priority",
    "RunningJob",
    "ScheduleItem",
    "State",
    "TasktreeError",
    "WorkItem",
    "WorkQueue",
    "current_job",
]

# Imported on first use: a worker that needs only `current_job` should not wait for SQLAlchemy.
_HOMES = {
    "content.item": ("Item",),
    "errors": ("TasktreeError",),
    "api.current": ("RunningJob", "ScheduleItem", "WorkItem", "current_job"),
    "api.manager": ("Job", "JobManager"),
    "api.options": ("JobOptions",),
    "api.status": ("JobInfo", "JobStatus"),
    "api.work_queue": ("WorkQueue",),
    "store.records": ("Outcome", "State"),
    "tasks.priority": ("Priority",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"tasktree.{module}"), name)
        raise AttributeError(f"module 'tasktree' has no attribute {name!r}")
