"""A task scheduler whose commands and schedules are items in a content tree."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tasktree.content.item import Item
    from tasktree.errors import TasktreeError
    from tasktree.jobs.current import RunningJob, ScheduleItem, WorkItem, current_job
    from tasktree.jobs.manager import Job, JobManager
    from tasktree.jobs.options import JobOptions
    from tasktree.jobs.status import JobInfo, JobStatus
    from tasktree.jobs.work_queue import WorkQueue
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
    "jobs.current": ("RunningJob", "ScheduleItem", "WorkItem", "current_job"),
    "jobs.manager": ("Job", "JobManager"),
    "jobs.options": ("JobOptions",),
    "jobs.status": ("JobInfo", "JobStatus"),
    "jobs.work_queue": ("WorkQueue",),
    "store.records": ("Outcome", "State"),
    "tasks.priority": ("Priority",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"tasktree.{module}"), name)
        raise AttributeError(f"module 'tasktree' has no attribute {name!r}")
