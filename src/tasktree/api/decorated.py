"""Functions that another task queue's decorator has wrapped."""

from __future__ import annotations

import inspect
from typing import Any


def undecorated(target: Any) -> Any:
    """The function inside a task of huey, Dramatiq or `django.tasks`. Anything else is returned as it is.

    Calling such a task would queue it, fail, or hide its parameters. Those of Celery and RQ run when they are called.
    """
    for kind in type(target).__mro__:
        match kind.__module__, kind.__name__:
            case ("huey.api", "TaskWrapper") | ("django.tasks.base" | "django_tasks.base", "Task"):
                return target.func
            case "dramatiq.actor", "Actor":
                # The wrapper that it puts around an async function works only in Dramatiq's own worker.
                inner = getattr(target.fn, "__wrapped__", None)
                return inner if inspect.iscoroutinefunction(inner) else target.fn
    return target
