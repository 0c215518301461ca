"""Asking for a one-off job."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from types import ModuleType
from typing import Any

from tasktree.tasks.priority import Priority


@dataclass(slots=True)
class JobOptions:
    """A one-off job. Its attributes are read and checked by `start`, and can be set until then.

    A duration is seconds, a timedelta, or text such as "5m".
    """

    name: str
    """Jobs of one name run one after another."""
    category: str = "job"
    site: str | None = None
    type: str | Callable[..., Any] | ModuleType = ""
    """A function, class, method or module that a worker can import, or its name as a `Type` gives it."""
    method: str | None = None
    parameters: Sequence[Any] | Mapping[str, Any] = ()
    """The method's arguments, as JSON: a list goes by position, a dict by name."""
    _: KW_ONLY
    priority: Priority | str = Priority.NORMAL
    start_at: datetime | None = None
    """An aware time before which it does not start."""
    timeout: float | timedelta | str | None = None
    retries: int = 0
    retry_delay: float | timedelta | str = 10
    mutex: str | None = None
    pool: str | None = None
    """One of the config's `pools`."""
    memory_limit: int | str | None = None
    """Bytes, or text such as "2G"."""
    notify: str | Sequence[str] = ()
    """Addresses, or names from the config, to tell when it ends."""
    notify_on: Sequence[str] = ("success", "failure")
    properties: Mapping[str, Any] = field(default_factory=dict)
