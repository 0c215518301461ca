"""A job as `django.tasks` sees it: its result, its context and its signals. Importing this imports Django."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import operator
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from tasktree.api.current import RunningJob, current_job, current_job_or_none
from tasktree.api.payloads import PayloadError
from tasktree.host import clock
from tasktree.protocol.specs import Enqueued
from tasktree.store import policy
from tasktree.store.records import Outcome
from tasktree.worker import job_logging

_PACKAGES = "django.tasks", "django_tasks"
PACKAGE = _PACKAGES[importlib.import_module("django").VERSION < (6,)]
"""Django's own where it has one, and otherwise the backport."""
api: Any = importlib.import_module(PACKAGE)
_base: Any = importlib.import_module(f"{PACKAGE}.base")
_timezone: Any = importlib.import_module("django.utils.timezone")
_signals: Any = importlib.import_module(f"{PACKAGE}.signals")

Status: Any = api.TaskResultStatus


class Result(api.TaskResult):  # type: ignore[misc]
    __slots__ = ()

    @property
    def return_value(self) -> Any:
        if isinstance(value := super().return_value, PayloadError):  # It could not be kept.
            raise value
        return value


def new_result(task: Any, result_id: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Result:
    """The result of a task that is not queued yet. Raises TypeError for arguments that Django does not allow."""
    return Result(
        task=task,
        id=result_id,
        status=Status.READY,
        enqueued_at=None,
        started_at=None,
        finished_at=None,
        last_attempted_at=None,
        args=args,
        kwargs=kwargs,
        backend=task.backend,
        errors=[],
        worker_ids=[],
    )


def update(result: Any, **values: Any) -> None:
    """Results and tasks are frozen dataclasses, which Django's own backends also change in this way."""
    for name, value in values.items():
        object.__setattr__(result, name, value)


def moment(seconds: float | None) -> datetime | None:
    """As `timezone.now()` gives it: naive and local in a project without `USE_TZ`."""
    if seconds is None:
        return None
    aware = datetime.fromtimestamp(seconds, UTC)
    return (
        aware if _timezone.settings.USE_TZ else _timezone.make_naive(aware, _timezone.get_default_timezone())
    )


def name_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__}:{function.__qualname__}"


def task_of(enqueued: Enqueued) -> Any:
    """The task as it was enqueued. It is not validated again, since a deploy may have dropped its queue."""
    module, _, name = enqueued.function.partition(":")
    found = operator.attrgetter(name)(importlib.import_module(module))
    if not isinstance(found, _base.Task):
        found = _base.Task(func=found, backend=enqueued.backend, queue_name=enqueued.queue_name)
    task = object.__new__(type(found))
    update(task, **{each.name: getattr(found, each.name) for each in dataclasses.fields(found)})
    update(task, backend=enqueued.backend, queue_name=enqueued.queue_name, priority=enqueued.priority)
    update(task, run_after=moment(enqueued.run_after))
    return task


@functools.lru_cache(maxsize=1)
def _kept_task(enqueued: Enqueued, _function: object) -> Any:
    """Cached, since a worker's jobs are all of one function and nearly all are enqueued alike."""
    return task_of(enqueued)


def error_of(type_name: str, text: str) -> Any:
    return _base.TaskError(exception_class_path=type_name, traceback=text)


def send(signal: str, sender: type | None, result: Result) -> None:
    """A receiver's error is logged by Django and changes nothing. A project may use both packages at once."""
    for package in _PACKAGES:
        if signals := sys.modules.get(f"{package}.signals"):
            getattr(signals, signal).send_robust(sender, task_result=result)


def context_for(task: Any) -> Any:
    """For `takes_context`. A job that a schedule or `jobs.start` made has its handle as the result's id."""
    if (job := current_job_or_none()) is None:  # Its parameters are only being checked.
        return None
    return api.TaskContext(task_result=_started(new_result(task, job.handle, (), {}), job))


def _started(result: Result, job: RunningJob) -> Result:
    now = moment(clock.now())
    update(result, status=Status.RUNNING, started_at=now, last_attempted_at=now)
    update(result, enqueued_at=moment(job._record.created), worker_ids=[job.settings.server] * job.attempt)
    return result


def attempt(
    enqueued: Enqueued, function: Callable[..., Any], call: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Run the function through `call`, with Django's signals. Its task's file may have named another function."""
    job = current_job()
    task = _kept_task(enqueued._replace(id="", function=name_of(function)), function)
    result = _started(new_result(task, enqueued.id, args, kwargs), job)
    context = [api.TaskContext(task_result=result)] if task.takes_context else []
    backends = api.task_backends
    sender = type(backends[enqueued.backend]) if enqueued.backend in backends.settings else None

    def finish(status: Any) -> None:
        if not job.cancel_requested:  # Otherwise only the agent knows how it ends.
            update(result, status=status, finished_at=moment(clock.now()))
            send("task_finished", sender, result)

    job_logging.skip_unwanted_records(_signals.logger)
    send("task_started", sender, result)
    try:
        returned = call(task.func, *context, *args, **kwargs)
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code:
            finish(Status.SUCCESSFUL)
        elif not _will_retry(job, error):
            name = f"{type(error).__module__}.{type(error).__qualname__}"
            result.errors.append(error_of(name, "".join(traceback.format_exception(error))))
            finish(Status.FAILED)
        raise
    update(result, _return_value=returned)
    finish(Status.SUCCESSFUL)
    return returned


def _will_retry(job: RunningJob, error: BaseException) -> bool:
    from tasktree.scheduling.endings import transitions
    from tasktree.worker import failures

    raised = failures.describe(error, policy.load(job._record.policy).retry_on)
    return transitions.will_retry(job._record, Outcome.FAILED, transitions.error_reason("", raised))
