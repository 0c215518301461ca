"""Asking for a job."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tasktree.tasks.priority import Priority

if TYPE_CHECKING:
    from tasktree.api.status import JobInfo

ExceptionKind = type[BaseException] | str
"""A class, or its dotted name."""


@dataclass(slots=True)
class JobOptions:
    """A job to start: by its `task`, or else by a `name` and a `type`.

    Its attributes are read and checked by `start`, and can be set until then. With a task, an option that is None
    is left to the task's file. A duration is seconds, a timedelta, or text such as "5m".
    """

    name: str = ""
    """Jobs of one name run one after another."""
    category: str | None = None
    site: str | None = None
    type: str | Callable[..., Any] | ModuleType = ""
    """A function, class, method or module that a worker can import, or its name as a `Type` gives it."""
    method: str | None = None
    parameters: Sequence[Any] | Mapping[str, Any] = ()
    """The method's arguments: a list goes by position, a dict by name."""
    _: KW_ONLY
    task: str | Callable[..., Any] | None = None
    """A function, or the name of a schedule."""
    kwargs: Mapping[str, Any] | None = None
    """Named arguments, beside a list of `parameters`."""
    key: str | int | None = None
    """While a job of this task and key has not begun, it is returned. Two of one key never run at once."""
    unique_for: float | timedelta | str | None = None
    """A job of the key that was started so recently is returned too, unless it failed or was cancelled."""
    after: JobInfo | str | Sequence[JobInfo | str] = ()
    """Jobs, or their handles, that must succeed first."""
    server: str | None = None
    """A server's name or tag."""
    connection: Any = None
    """A psycopg, Django or SQLAlchemy connection to the store's database, whose transaction the job joins."""
    priority: Priority | str | None = None
    start_at: datetime | None = None
    """An aware time before which it does not start."""
    expires: float | timedelta | str | None = None
    """It is cancelled if it has not begun so long after its time."""
    timeout: float | timedelta | str | None = None
    retries: int | None = None
    retry_delay: float | timedelta | str | None = None
    max_retry_delay: float | timedelta | str | None = None
    """The most that the delay doubles to."""
    retry_on: ExceptionKind | Sequence[ExceptionKind] | None = None
    """Only these exceptions and their subclasses are retried, besides timeouts and interruptions."""
    mutex: str | None = None
    pool: str | None = None
    """One of the config's `pools`."""
    memory_limit: int | str | None = None
    """Bytes, or text such as "2G"."""
    notify: str | Sequence[str] = ()
    """Addresses, or names from the config, to tell when it ends."""
    notify_on: Sequence[str] = ("success", "failure")
    properties: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.task is None:
            self.category = "job" if self.category is None else self.category
            self.priority = Priority.NORMAL if self.priority is None else self.priority
            self.retries = 0 if self.retries is None else self.retries
            self.retry_delay = 10 if self.retry_delay is None else self.retry_delay
