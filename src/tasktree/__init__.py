"""A task scheduler whose commands and schedules are items in a content tree."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tasktree.api.arguments import UsageError
    from tasktree.api.current import Retry, RunningJob, ScheduleItem, WorkItem, current_job
    from tasktree.api.manager import Job, JobManager
    from tasktree.api.options import JobOptions
    from tasktree.api.payloads import PayloadError
    from tasktree.api.status import JobFailure, JobInfo, JobStatus, ReadOnlyError
    from tasktree.api.waiting import DeadlockError, WaitTimeoutError
    from tasktree.api.work_queue import WorkQueue
    from tasktree.commands.options import OptionError
    from tasktree.content.edit.items import ItemExistsError
    from tasktree.content.edit.safe_files import BusyError
    from tasktree.content.edit.splice import SpliceError
    from tasktree.content.edit.writing import ConflictError
    from tasktree.content.item import Item
    from tasktree.content.query.expressions import QueryError
    from tasktree.errors import ProblemsError, TasktreeError
    from tasktree.host.accounts import AccountError
    from tasktree.host.web import ProxySettingError
    from tasktree.notify.sending import RefusedError
    from tasktree.recurrence.text import RecurrenceError
    from tasktree.site.tree.saving import SavedSchedule, ScheduleManager
    from tasktree.store.database import LockTimeoutError, StoreError
    from tasktree.store.records import Outcome, State
    from tasktree.tasks.naming import UnknownScheduleError
    from tasktree.tasks.priority import Priority, PriorityError
    from tasktree.tasks.saved import ScheduleError
    from tasktree.worker.binding import ParameterError
    from tasktree.worker.loading import MissingMethodError

__all__ = [
    "AccountError",
    "BusyError",
    "ConflictError",
    "DeadlockError",
    "Item",
    "ItemExistsError",
    "Job",
    "JobFailure",
    "JobInfo",
    "JobManager",
    "JobOptions",
    "JobStatus",
    "LockTimeoutError",
    "MissingMethodError",
    "OptionError",
    "Outcome",
    "ParameterError",
    "PayloadError",
    "Priority",
    "PriorityError",
    "ProblemsError",
    "ProxySettingError",
    "QueryError",
    "ReadOnlyError",
    "RecurrenceError",
    "RefusedError",
    "Retry",
    "RunningJob",
    "SavedSchedule",
    "ScheduleError",
    "ScheduleItem",
    "ScheduleManager",
    "SpliceError",
    "State",
    "StoreError",
    "TasktreeError",
    "UnknownScheduleError",
    "UsageError",
    "WaitTimeoutError",
    "WorkItem",
    "WorkQueue",
    "current_job",
]

# Imported on first use: a worker that needs only `current_job` should not wait for SQLAlchemy.
_HOMES = {
    "host.accounts": ("AccountError",),
    "api.arguments": ("UsageError",),
    "api.current": ("RunningJob", "ScheduleItem", "WorkItem", "current_job"),
    "api.manager": ("Job", "JobManager"),
    "api.options": ("JobOptions",),
    "api.payloads": ("PayloadError",),
    "api.retry": ("Retry",),
    "api.status": ("JobFailure", "JobInfo", "JobStatus", "ReadOnlyError"),
    "api.waiting": ("DeadlockError", "WaitTimeoutError"),
    "api.work_queue": ("WorkQueue",),
    "commands.options": ("OptionError",),
    "content.edit.items": ("ItemExistsError",),
    "content.edit.safe_files": ("BusyError",),
    "content.edit.splice": ("SpliceError",),
    "content.edit.writing": ("ConflictError",),
    "content.item": ("Item",),
    "content.query.expressions": ("QueryError",),
    "errors": ("ProblemsError", "TasktreeError"),
    "notify.sending": ("RefusedError",),
    "recurrence.text": ("RecurrenceError",),
    "site.tree.saving": ("SavedSchedule", "ScheduleManager"),
    "store.database": ("LockTimeoutError", "StoreError"),
    "store.records": ("Outcome", "State"),
    "tasks.naming": ("UnknownScheduleError",),
    "tasks.priority": ("Priority", "PriorityError"),
    "tasks.saved": ("ScheduleError",),
    "host.web": ("ProxySettingError",),
    "worker.binding": ("ParameterError",),
    "worker.loading": ("MissingMethodError",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"tasktree.{module}"), name)
        raise AttributeError(f"module 'tasktree' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
