"""The backend for `django.tasks`: `TASKS = {"default": {"BACKEND": "tasktree.django.Backend"}}`.

Django imports this wherever a task is defined, so the store's modules are imported only when they are needed.
"""

from __future__ import annotations

import functools
import importlib
import os
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tasktree.api import payloads
from tasktree.api.options import JobOptions
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.protocol.specs import CallerValues, Enqueued
from tasktree.store.records import Outcome, State
from tasktree.tasks.priority import Priority
from tasktree.worker import django_tasks
from tasktree.worker.django_tasks import PACKAGE, Result, Status, moment, update

if TYPE_CHECKING:
    from tasktree.api.manager import Job, JobManager

__all__ = ["Backend"]

_backends: Any = importlib.import_module(f"{PACKAGE}.backends.base")
_exceptions: Any = importlib.import_module(f"{PACKAGE}.exceptions")
_checks: Any = importlib.import_module("django.core.checks")
_connections: Any = importlib.import_module("django.db").connections
_Lazy: Any = importlib.import_module("django.utils.functional").Promise
_settings: Any = importlib.import_module("django.conf").settings
_timezone: Any = importlib.import_module("django.utils.timezone")

_OPTIONS = "config", "database", "servers"
_FAR_FROM_NORMAL = 50


class Backend(_backends.BaseTaskBackend):  # type: ignore[misc]
    """Starts each task as `jobs.start` would start its function."""

    supports_defer = True
    supports_async_task = True
    supports_get_result = True
    supports_priority = True

    @property
    def _jobs(self) -> JobManager:
        return _manager(self.options.get("config"), getattr(_settings, "BASE_DIR", None))

    def enqueue(self, task: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Result:
        """Whatever can be refused is refused here, and not when the transaction commits."""
        from tasktree.api.client import stand_ins

        self.validate_task(task)
        if problem := next(self._wrong_options(), None):
            raise TasktreeError(problem)
        try:
            result = django_tasks.new_result(task, secrets.token_hex(16), *_translated([args, kwargs]))
        except TypeError as error:
            raise payloads.PayloadError(
                f"The arguments of {task.module_path} must be JSON, as django.tasks demands: {error}. "
                "Give a primary key or a text."
            ) from None
        # A unit test has a throwaway store, which is in none of Django's databases.
        alias = None if stand_ins else self.options.get("database")
        connection = _connections[alias] if alias else None
        write = self._prepare(result, connection)

        def queue() -> None:
            write()
            update(result, enqueued_at=moment(clock.now()))
            django_tasks.send("task_enqueued", type(self), result)

        if connection:
            queue()
            # Remember the result, so that `get_result` finds it before the commit.
            if connection.in_atomic_block:
                _Uncommitted(result, [connection], lambda: None)
        elif transactions := _open_transactions(is_isolated=bool(stand_ins)):
            _Uncommitted(result, transactions, queue)
        else:
            queue()
        return result

    def _prepare(self, result: Result, connection: Any) -> Callable[[], object]:
        task, jobs = result.task, self._jobs
        start_at = task.run_after
        if start_at and _timezone.is_naive(start_at):
            start_at = _timezone.make_aware(start_at, _timezone.get_default_timezone())
        options = JobOptions(
            task=task.func,
            parameters=result.args,
            kwargs=result.kwargs,
            category=task.queue_name,
            server=self.options.get("servers", {}).get(task.queue_name),
            priority=_priority_of(task.priority),
            start_at=start_at,
        )
        (request,) = jobs._requests([options])
        enqueued = Enqueued(
            id=result.id,
            function=django_tasks.name_of(task.func),
            backend=self.alias,
            queue_name=task.queue_name,
            priority=task.priority,
            run_after=start_at and start_at.timestamp(),
            settings=os.environ.get("DJANGO_SETTINGS_MODULE"),
        )
        given = CallerValues.load(request.job.overrides)
        assert given
        job = request.job._replace(overrides=given._replace(enqueued=enqueued).dump(), result_id=result.id)
        return functools.partial(jobs._queue, [request._replace(job=job)], connection, None)

    def get_job(self, result_id: str) -> Job | None:
        """The job of a result, to wait for it, cancel it or read its progress. None until it is committed."""
        from tasktree.api.manager import Job
        from tasktree.store.finished import history

        jobs = self._jobs
        with jobs._store.read() as tx:
            record = history.by_result_id(tx, str(result_id))
        return record and Job(record, jobs._store, jobs._settings)

    def get_result(self, result_id: str) -> Result:
        from tasktree.api.waiting import read_status
        from tasktree.store.finished import history

        store = self._jobs._store
        with store.read() as tx:
            if record := history.by_result_id(tx, str(result_id)):
                status = read_status(store, tx, record.id)
                given = CallerValues.load(history.details(tx, record.id).overrides)
        if not record:
            if waiting := _Uncommitted.find(result_id):
                return waiting
            raise _exceptions.TaskResultDoesNotExist(result_id)
        assert given and given.enqueued
        enqueued = Enqueued(*given.enqueued)
        values = payloads.joined([given.arguments, given.keywords], given.types)
        result = django_tasks.new_result(django_tasks.task_of(enqueued), enqueued.id, *values)
        is_running = status.state in (State.RUNNING, State.UNKNOWN)
        has_begun = is_running or (status.outcome is not None and status.started is not None)
        started = moment(record.started)
        update(result, enqueued_at=moment(record.created), started_at=started, last_attempted_at=started)
        update(result, worker_ids=[record.server or ""] * (status.attempt - (not has_begun)))
        if status.outcome is None:
            update(result, status=Status.RUNNING if is_running else Status.READY)
            return result
        update(result, finished_at=moment(record.ended))
        if status.outcome is Outcome.SUCCEEDED:
            try:
                returned = status.result
            except payloads.PayloadError as error:
                returned = error
            update(result, status=Status.SUCCESSFUL, _return_value=returned)
            return result
        kind = "builtins.TimeoutError" if status.outcome is Outcome.TIMED_OUT else "tasktree.TasktreeError"
        kind, text = (status.error.type, status.error.traceback) if status.error else (kind, "")
        text = text or status.reason or status.outcome.value
        update(result, status=Status.FAILED, errors=[django_tasks.error_of(kind, text)])
        return result

    def check(self, **_: Any) -> Iterator[Any]:
        """For `manage.py check`. It opens no store."""
        for problem in self._wrong_options():
            yield _checks.Error(problem, id="tasktree.E001")

    def _wrong_options(self) -> Iterator[str]:
        place = f"TASKS[{self.alias!r}]['OPTIONS']"
        for name in self.options.keys() - _OPTIONS:
            yield f"{place} has {name!r}; the options are {', '.join(_OPTIONS)}."
        if (alias := self.options.get("database")) and alias not in _settings.DATABASES:
            yield f"{place}['database'] is {alias!r}, which is not in DATABASES."
        if not isinstance(servers := self.options.get("servers", {}), Mapping):
            yield f"{place}['servers'] is {servers!r}; give a dict from a queue's name to a server's tag."
        elif self.queues:
            for queue in servers.keys() - self.queues:
                yield f"{place}['servers'] has the queue {queue!r}, which is not in QUEUES."


@functools.cache
def _manager(config: str | os.PathLike[str] | None, base: str | os.PathLike[str] | None) -> JobManager:
    """One manager for each config, shared by the backends that Django makes for each thread and async request."""
    from tasktree.api.current import current_job_or_none
    from tasktree.api.manager import JobManager
    from tasktree.settings import CONFIG_NAME

    if config is None and base and not (os.environ.get("TASKTREE_CONFIG") or current_job_or_none()):
        # A web server's working folder is often not the project's.
        folder = Path(base).absolute()
        config = next(filter(Path.is_file, (each / CONFIG_NAME for each in (folder, *folder.parents))), None)
    return JobManager(config)


def _translated(value: Any) -> Any:
    """The value with its lazy texts, as from `gettext_lazy`, translated. Django would refuse them as arguments."""
    if isinstance(value, dict):
        return {key: _translated(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_translated(each) for each in value]
    return str(value) if isinstance(value, _Lazy) else value


def _priority_of(priority: int) -> Priority | None:
    """Django's default, 0, leaves it to the task's file."""
    if priority > 0:
        return Priority.HIGHEST if priority >= _FAR_FROM_NORMAL else Priority.ABOVE_NORMAL
    if priority < 0:
        return Priority.LOWEST if priority <= -_FAR_FROM_NORMAL else Priority.BELOW_NORMAL
    return None


def _open_transactions(*, is_isolated: bool) -> list[Any]:
    """This thread's connections whose commit a task waits for.

    The transaction that Django's `TestCase` puts around a test never commits. It holds a task back only if that
    would otherwise reach a real store.
    """
    found = [
        each
        for each in _connections.all(initialized_only=True)
        if each.in_atomic_block or (each.connection is not None and not each.autocommit)
    ]
    own = [each for each in found if not (each.atomic_blocks and each.atomic_blocks[-1]._from_testcase)]
    return own if own or is_isolated else found


class _Uncommitted:
    """Calls `then` once all of these connections have committed. Django forgets it at a rollback."""

    def __init__(self, result: Result, connections: list[Any], then: Callable[[], None]) -> None:
        self._result = result
        self._left = len(connections)
        self._then = then
        for each in connections:
            each.on_commit(self)

    def __call__(self) -> None:
        self._left -= 1
        if not self._left:
            self._then()

    @staticmethod
    def find(result_id: str) -> Result | None:
        for connection in _connections.all(initialized_only=True):
            for _, callback, *_ in connection.run_on_commit:
                if isinstance(callback, _Uncommitted) and callback._result.id == result_id:
                    return callback._result
        return None
